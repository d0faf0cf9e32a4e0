/* A host that knows nothing of prof: it loads the plugin that is named, and runs its main. */
#include "expect.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!plugin) {
        fprintf(stderr, "cannot load the plugin: %s\n", dlerror());
        return 1;
    }
    int (*plugin_main)(void) = (int (*)(void))dlsym(plugin, "main");
    EXPECT(plugin_main && plugin_main() == 0);
    return dlclose(plugin);
}
