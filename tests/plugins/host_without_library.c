/* A host that knows nothing of prof, and loads and unloads modules that hold it. */
#include "loader.h"

#include <link.h>

static module current;

static void work(void)
{
    current.api->work(NULL);
}

TEST(plugins_share_the_library_of_a_global_module)
{
    const module holder = load("first_with_library.so", RTLD_GLOBAL);
    current = load("second.so", RTLD_LOCAL);
    holder.api->work(NULL);
    work();
    unload(current);
    assert_int_equal(calls_from(holder.api->dump, "plugin"), 2);
    assert_int_equal(calls_from(holder.api->dump, "second"), 1);
}

TEST(two_global_modules_with_the_library_share_one_profile)
{
    const module first = load("first_with_library.so", RTLD_GLOBAL);
    current = load("second_with_library.so", RTLD_GLOBAL);
    first.api->work(work);
    assert_int_equal(calls_from(current.api->dump, "first"), 1);
    assert_int_equal(arenas_mapped(), 1);
    unload(current);
    assert_int_equal(calls_from(first.api->dump, "second"), 1);
}

TEST(two_local_modules_with_the_library_keep_a_profile_each)
{
    const module first = load("first_with_library.so", RTLD_LOCAL);
    current = load("second_with_library.so", RTLD_LOCAL);
    first.api->work(work);
    assert_int_equal(calls_from(first.api->dump, "plugin"), 1);
    assert_int_equal(calls_from(first.api->dump, "second"), 0);

    assert_int_equal(current.api->dump_on_signal(SIGUSR1, NULL), 0);
    assert_true(first.api->dump_on_signal(SIGUSR1, NULL) == -1 && errno == EBUSY);
    unload(first);
    run_in_child(work);
    assert_int_equal(calls_from(current.api->dump, "second"), 2);
    const int real_stderr = capture_stderr();
    raise(SIGUSR1);
    assert_non_null(strstr(release_stderr(real_stderr), "\nsecond "));
}

static pthread_barrier_t step;

/* Taking a robust mutex writes to the one that the thread took before, which is in the arena. */
static void use_a_robust_mutex(void)
{
    pthread_mutex_t mutex;
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &robust);
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    pthread_mutex_destroy(&mutex);
}

static void work_and_outlive_the_module(void)
{
    work();
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    use_a_robust_mutex();
}

static void signal_and_exit(void)
{
    raise(SIGUSR1);
    exit(0);
}

TEST(unloading_leaves_nothing_that_points_into_the_library)
{
    pthread_barrier_init(&step, NULL, 2);
    current = load("first_with_library.so", RTLD_LOCAL);
    const pthread_t survivor = start_thread(work_and_outlive_the_module);
    pthread_barrier_wait(&step);
    const uint64_t threads = process_status("Threads:");
    assert_int_equal(current.api->dump_on_signal(SIGUSR1, NULL), 0);
    const int port = current.api->serve("127.0.0.1:0", NULL);
    const int idle_client = connect_to_port(port);
    work();
    assert_non_null(strstr(scrape(port, "cpu_profile"), "\nfirst "));
    unload(current);

    assert_true(handler_of(SIGUSR1) == SIG_IGN);
    assert_int_equal(connect_to_port(port), -1);
    read_to_end(idle_client);
    WAIT_UNTIL(process_status("Threads:") == threads);
    pthread_barrier_wait(&step);
    join_thread(survivor);
    use_a_robust_mutex();
    run_in_child(signal_and_exit);
}

enum { RELOADS = 4 };

static void work_once_for_each_load(void)
{
    for (int loads = 0; loads < RELOADS; loads++) {
        pthread_barrier_wait(&step);
        work();
        pthread_barrier_wait(&step);
    }
}

TEST(reloaded_library_starts_afresh_with_the_same_threads_signal_and_port)
{
    char address[32] = "127.0.0.1:0";
    pthread_barrier_init(&step, NULL, 2);
    const pthread_t worker = start_thread(work_once_for_each_load);
    for (int loads = 0; loads < RELOADS; loads++) {
        current = load("first_with_library.so", RTLD_LOCAL);
        assert_int_equal(current.api->dump_on_signal(SIGUSR1, NULL), 0);
        const int port = current.api->serve(address, NULL);
        snprintf(address, sizeof address, "127.0.0.1:%d", port);
        pthread_barrier_wait(&step);
        pthread_barrier_wait(&step);
        run_in_child(work);

        assert_int_equal(calls_from(current.api->dump, "first"), 2);
        assert_non_null(strstr(scrape(port, "cpu_profile"), "\nfirst "));
        const int real_stderr = capture_stderr();
        raise(SIGUSR1);
        assert_non_null(strstr(release_stderr(real_stderr), "\nfirst "));
        unload(current);
    }
    join_thread(worker);
}

/* Static TLS is scarce under dlopen, and a failed load would end the host. */
TEST(library_can_be_reloaded_hundreds_of_times)
{
    const size_t descriptors = entries_in("/proc/self/fd");
    for (int loads = 0; loads < 200; loads++) {
        current = load("first_with_library.so", RTLD_LOCAL);
        work();
        current.api->tick();
        assert_int_equal(calls_from(current.api->dump, "first"), 1);
        unload(current);
    }
    assert_int_equal(entries_in("/proc/self/fd"), descriptors);
}

static int find_tls_size(struct dl_phdr_info *object, size_t size, void *found)
{
    (void)size;
    for (size_t i = 0; strstr(object->dlpi_name, current.file) && i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)found = object->dlpi_phdr[i].p_memsz;
    return 0;
}

TEST(tls_stays_at_two_pointers)
{
    size_t bytes = 0;
    current = load("first_with_library.so", RTLD_LOCAL);
    dl_iterate_phdr(find_tls_size, &bytes);
    assert_in_range(bytes, 1, 2 * sizeof(void *));
}

/* The host has an allocator of its own, which counts. A sanitizer would want to be it. */
#if !SANITIZED
static _Thread_local size_t allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    allocations++;
    return __libc_realloc(block, size);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static size_t allocations_by_the_library, dumps_failed;

static void probe_and_dump(void)
{
    static const char *const pages[] = {EVERY_PAGE("plugin")};
    const int null_device = open("/dev/null", O_WRONLY);
    const size_t before = allocations;
    current.api->work(work);
    current.api->tick();
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        dumps_failed += current.api->dump(null_device, pages[i]) != 0;
    raise(SIGUSR1);
    allocations_by_the_library = allocations - before;
}

TEST(probes_and_dumps_never_call_malloc_even_under_dlopen)
{
    const size_t before = allocations;
    current = load("first_with_library.so", RTLD_LOCAL);
    assert_true(allocations > before); /* the count sees calls from other objects */
    assert_int_equal(current.api->dump_on_signal(SIGUSR1, "/dev/null"), 0);
    run_in_thread(probe_and_dump);
    assert_int_equal(dumps_failed, 0);
    assert_int_equal(allocations_by_the_library, 0);
}
#endif
