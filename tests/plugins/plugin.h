/* What a plugin exports, under the name `plugin`. The library's functions are there as the plugin
 * is linked to them. */
#ifndef PLUGIN_H
#define PLUGIN_H

#include "prof.h"

typedef struct plugin_api {
    /* Makes a call of "plugin" and, inside it, of the plugin's own name, which calls `inside`. */
    void (*work)(void (*inside)(void));
    int (*dump)(int fd, const char *request);
    int (*dump_on_signal)(int signo, const char *path);
    int (*serve)(const char *address, const char *token);
    void (*tick)(void);
} plugin_api;

#endif
