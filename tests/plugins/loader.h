/* Loading the plugins, which are built beside the host. */
#ifndef LOADER_H
#define LOADER_H

#include "../support/process.h"
#include "plugin.h"

#include <dlfcn.h>

typedef struct module {
    const char *file;
    void *handle;
    const plugin_api *api;
} module;

/* `scope` is RTLD_LOCAL or RTLD_GLOBAL. */
module load(const char *file, int scope);

/* Asserts that its code is really gone. */
void unload(module loaded);

/* The shared mappings with no file, of which a host here has no others. */
size_t arenas_mapped(void);

/* The calls of a section in the profile that this prof_dump reports, or 0. */
uint64_t calls_from(int (*dump)(int, const char *), const char *name);

#endif
