/* Preloaded, it lets a program skip hours. While one thread is inside fast_forward(), each timed
 * sleep of the others returns at once, and moves CLOCK_MONOTONIC_RAW on by a stride. A background
 * thread so lives through the whole time, tick by tick, and the simulated GPU drifts along. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum {
    STRIDE_SECONDS = 4,
    SHORTEST_TICK_NS = 1000000,
    PATIENCE_US = 1000,
    MOST_IDLE_ROUNDS = 1000,
};

static atomic_long skipped, wanted; /* seconds */
static __typeof__(clock_gettime) *real_clock;
static __typeof__(syscall) *real_syscall;

/* Other libraries' constructors may come first, but no thread does. */
__attribute__((constructor)) static void find_functions(void)
{
    real_clock = REAL(clock_gettime);
    real_syscall = REAL(syscall);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORT int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (!real_clock)
        find_functions();

    int result = real_clock(clock, now);

    if (clock == CLOCK_MONOTONIC_RAW)
        now->tv_sec += skipped;
    return result;
}

static bool skip(const struct timespec *span)
{
    if (skipped >= wanted || !span || (!span->tv_sec && span->tv_nsec < SHORTEST_TICK_NS))
        return false;
    skipped += STRIDE_SECONDS;
    return true;
}

EXPORT int nanosleep(const struct timespec *span, struct timespec *left)
{
    return skip(span) ? 0 : REAL(nanosleep)(span, left);
}

EXPORT long syscall(long number, ...)
{
    long words[6];
    va_list list;

    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_futex && (int)words[1] == FUTEX_WAIT_PRIVATE &&
        skip((const struct timespec *)words[3])) {
        errno = ETIMEDOUT;
        return -1;
    }
    if (!real_syscall)
        find_functions();
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* False if no other thread sleeps, so that the time cannot pass. */
EXPORT bool fast_forward(long seconds);
bool fast_forward(long seconds)
{
    wanted = skipped + seconds;
    for (long seen = -1, idle = 0; skipped < wanted; usleep(PATIENCE_US)) {
        idle = seen == skipped ? idle + 1 : 0;
        seen = skipped;
        if (idle == MOST_IDLE_ROUNDS)
            return false;
    }
    return true;
}
