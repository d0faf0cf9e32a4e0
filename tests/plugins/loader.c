#include "loader.h"

#include <libgen.h>
#include <limits.h>

module load(const char *file, int scope)
{
    char program[PATH_MAX], place[2 * PATH_MAX];
    snprintf(program, sizeof program, "%s", program_invocation_name);
    snprintf(place, sizeof place, "%s/%s", dirname(program), file);
    void *handle = dlopen(place, RTLD_NOW | scope);
    if (!handle)
        fail_msg("%s", dlerror());
    return (module){file, handle, dlsym(handle, "plugin")};
}

void unload(module loaded)
{
    assert_int_equal(dlclose(loaded.handle), 0);
    char *mappings = read_file("/proc/self/maps");
    assert_null(strstr(mappings, loaded.file));
    free(mappings);
}

size_t arenas_mapped(void)
{
    return occurrences(read_file("/proc/self/maps"), "/dev/zero (deleted)");
}

uint64_t calls_from(int (*dump)(int, const char *), const char *name)
{
    FOR_EACH (row, at(json_parse(dumped_by(dump, "json")), "sections"))
        if (strcmp(string(row, "name"), name) == 0)
            return number(row, "calls");
    return 0;
}
