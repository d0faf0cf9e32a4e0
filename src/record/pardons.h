/* After a flip of the switch, stops come for starts that were skipped. Those come ever further out,
 * or at least never twice from one place; what does otherwise is a real stray. */
#pragma once

#include "shard.h"

enum { PROF_PARDONS = 256 };

static void prof_pardons_reset(prof_pardons *pardons, bool starts_were_skipped)
{
    memset(pardons, 0, sizeof *pardons);
    pardons->left = starts_were_skipped ? PROF_PARDONS : 0;
}

static bool prof_pardon(prof_pardons *pardons, prof_section section, prof_caller caller)
{
    if (!pardons->left)
        return false;
    if (caller.stack > pardons->shallowest) {
        pardons->shallowest = caller.stack;
        pardons->left = PROF_PARDONS;
    } else if (section == pardons->section && caller.address == pardons->latest.address &&
               caller.stack <= pardons->latest.stack) {
        return false;
    }
    pardons->left--;
    pardons->section = section;
    pardons->latest = caller;
    return true;
}
