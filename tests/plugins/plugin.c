/* A plugin, built with hidden visibility under several names, with and without the library. */
#include "plugin.h"

static void work(void (*inside)(void))
{
    const prof_section own = prof_section_named(NAME, sizeof NAME - 1);
    PROF_scope(plugin);
    prof_note(NAME, sizeof NAME - 1);
    prof_start(own);
    if (inside)
        inside();
    prof_stop(own);
}

__attribute__((constructor)) static void begin(void)
{
    PROF_scope(plugin.load);
}

__attribute__((destructor)) static void end(void)
{
    PROF_scope(plugin.unload);
}

__attribute__((visibility("default")))
const plugin_api plugin = {work, prof_dump, prof_dump_on_signal, prof_serve, prof_tick};
