/* Call paths, shared by all threads. A path is a section under a parent path. Each name holds its
 * paths in a binary trie on the parent, and each path lists the tallies that threads keep of it.
 * Both only gain links, each by one compare-and-swap. */
#pragma once

#include "names.h"

/* Parents that are not paths. Real paths are numbered after them, and after their own parent. */
enum { PROF_TOP_LEVEL, PROF_SPANS, PROF_FIRST_PATH };

typedef struct prof_path {
    uint32_t number, parent;
    prof_section section;
    struct prof_path *branches[2];
    struct prof_tally *tallies;
} prof_path;

static uint32_t *prof_paths_made;

/* Finds or adds a path. NULL when the arena is full. */
static prof_path *prof_path_of(uint32_t parent, prof_section section)
{
    prof_path *made = NULL;
    prof_path **link = &prof_name_of(section)->paths;
    for (uint64_t turns = prof_scatter(parent);; turns <<= 1) {
        prof_path *path = PROF_LOAD(*link);
        if (!path) {
            if (!made) {
                made = PROF_NEW(prof_path, PROF_FOR_COUNTS);
                if (!made)
                    return NULL;
                made->number = PROF_FIRST_PATH + PROF_FETCH_ADD(*prof_paths_made, 1);
                made->parent = parent;
                made->section = section;
            }
            if (PROF_SWAP_IF(*link, path, made))
                return made;
        }
        if (path->parent == parent)
            return path;
        link = &path->branches[turns >> 63];
    }
}
