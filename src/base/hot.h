/* Keeps the path of a launch short and in one piece. The driver's own work evicts it from the
 * instruction cache on every call, so its cost is mostly the lines and the jumps in it. */
#ifndef EVT_BASE_HOT_H
#define EVT_BASE_HOT_H

#define EVT_HOT __attribute__((hot, flatten))    /* takes in all that it calls, but for... */
#define EVT_COLD __attribute__((cold, noinline)) /* ...what most kernel launches do not reach */
#define EVT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define EVT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    EVT_CACHE_LINE = 64
};

/* On x86 the compiler's prefetch leaves the line shared, and the first store still waits for the
 * other core. A processor that lacks this instruction ignores it. */
static inline void evt_prefetch_to_write(const void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

#endif
