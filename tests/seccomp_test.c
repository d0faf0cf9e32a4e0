/* Which system calls the library makes, as a real filter sees them. */
#include "support/client.h"
#include "support/counters.h"
#include "support/process.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

static const long *allowed;
static size_t allowed_count;
static void (*confined_work)(void);

/* Any other call but exit_group kills the process. */
static void confine_this_thread(void)
{
    struct sock_filter code[64], *next = code;
    *next++ =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i <= allowed_count; i++) {
        const uint32_t call = (uint32_t)(i < allowed_count ? allowed[i] : SYS_exit_group);
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1);
        *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    }
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    const struct sock_fprog filter = {(unsigned short)(next - code), code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) != 0)
        _exit(1);
}

static void work_confined(void)
{
    confine_this_thread();
    confined_work();
    syscall(SYS_exit_group, 0L);
}

static void work_confined_in_a_new_thread(void)
{
    set_limit(RLIMIT_CORE, 0);
    run_in_thread(work_confined);
}

static pid_t start_confined(void (*work)(void), const long *calls, size_t count)
{
    skip_if(SANITIZED || EMULATED); /* sanitizers make calls of their own */
    confined_work = work;
    allowed = calls;
    allowed_count = count;
    return start_child(work_confined_in_a_new_thread);
}

static void read_kernels_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
}

static void skip_if_the_clock_is_a_system_call(void)
{
    int status = 0;
    waitpid(start_confined(read_kernels_clock, NULL, 0), &status, 0);
    skip_if(WIFSIGNALED(status));
}

enum { ROUNDS = 20000 };

/* Lasts long enough for checks of the clock, and leaves the usual path in every way. */
static void probe_in_every_way(void)
{
    for (int round = 0; round < ROUNDS; round++)
        use_every_probe();
    const int mark = prof_mark();
    for (const char *name = "abcdefghijklmnopqrstuvwxyz0123456789"; *name; name++)
        prof_start(prof_section_named(name, 1));
    prof_stop(prof_section_named("a", 1));
    prof_unwind(mark);
    PROF_stop(never.started);
    prof_enable(0);
    use_every_probe();
    prof_enable(1);
}

static void assert_probes_need_only(const long *calls, size_t count)
{
    skip_if_the_clock_is_a_system_call();
    assert_child_succeeds(start_confined(probe_in_every_way, calls, count));
    assert_child_succeeds(start_confined(probe_in_every_way, calls, count)); /* adopts a shard */
    const json *now = profile("json");
    assert_int_equal(calls_in(section(now, "every.scope")), 2 * ROUNDS);
    assert_int_equal(number(now, "threads.0.earlier_threads"), 1);
}

TEST(probes_make_no_system_call_a_threads_first_included)
{
    assert_probes_need_only(NULL, 0);
}

TEST_WITH(probes_make_no_system_call_on_the_monotonic_clock, "PROF_CLOCK=monotonic")
{
    assert_probes_need_only(NULL, 0);
}

TEST_WITH(probes_with_cpu_time_call_only_clock_gettime, "PROF_CPU_TIME=1")
{
    assert_probes_need_only((const long[]){SYS_clock_gettime}, 1);
    assert_child_dies_of(start_confined(probe_in_every_way, NULL, 0), SIGSYS);
}

static int discard(void *ctx, const char *data, size_t len)
{
    (void)ctx, (void)data, (void)len;
    return 0;
}

static void read_in_every_way(void)
{
    prof_stats stats;
    prof_tick();
    if (prof_render("report", discard, NULL) || prof_render("json?last=1m", discard, NULL) ||
        prof_read(PROF_section(every.scope), &stats))
        _exit(1);
}

TEST(reading_only_maps_and_unmaps_memory)
{
    static const long calls[] = {SYS_mmap, SYS_munmap, SYS_madvise};
    skip_if_the_clock_is_a_system_call();
    use_every_probe();
    assert_child_succeeds(start_confined(read_in_every_way, calls, COUNT_OF(calls)));
}

static void signal_self(void)
{
    raise_twice_at_once(SIGRTMIN);
}

#ifndef SYS_poll
#define SYS_poll SYS_ppoll
#endif

TEST(report_on_a_signal_makes_only_the_listed_calls)
{
    /* The first three are those of raise. */
    static const long calls[] = {SYS_gettid,        SYS_getpid,          SYS_tgkill,
                                 SYS_mmap,          SYS_munmap,          SYS_openat,
                                 SYS_fstat,         SYS_newfstatat,      SYS_poll,
                                 SYS_write,         SYS_close,           SYS_rt_sigprocmask,
                                 SYS_rt_sigpending, SYS_rt_sigtimedwait, SYS_rt_sigreturn,
                                 SYS_timer_create,  SYS_timer_settime,   SYS_timer_delete};
    skip_if_the_clock_is_a_system_call();
    enter_scratch_folder();
    use_every_probe();
    assert_int_equal(prof_dump_on_signal(SIGRTMIN, "report"), 0);
    assert_child_succeeds(start_confined(signal_self, calls, COUNT_OF(calls)));
    assert_contains(read_file("report"), "every.scope");
}
