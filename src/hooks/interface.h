/* How the copies of evtrace in one process find each other. Injection, preloading and a linked
 * library can each bring one; all forward to the core that EVTRACE_LIBRARY names.
 *
 * A program may have linked an older copy, so members are only ever added at the end. */
#ifndef EVT_HOOKS_INTERFACE_H
#define EVT_HOOKS_INTERFACE_H

#include <stddef.h>
#include <stdint.h>

#define EVT_CORE_SONAME "libevtrace.so.1"
#define EVT_PRELOAD_SONAME "libevtrace-preload.so"
#define EVT_LIBRARY_VARIABLE "EVTRACE_LIBRARY"
#define EVT_BEGAN_VARIABLE "EVTRACE_BEGAN" /* nanoseconds on the wall clock, for --delay */
#define EVT_EXPORT __attribute__((visibility("default")))

struct evt_core {
    size_t size;
    /* Starts the recording that the environment asks for, once. `init_result` is cuInit's. */
    void (*start)(int init_result);
    int (*range_push)(const char *name);
    int (*range_pop)(void);
};

EVT_EXPORT extern const struct evt_core evtrace_core_v1;

/* What the preloaded wrappers report to. Any member may be NULL. */
struct evt_listener {
    /* Returns NULL, or a token to pass to exit(). `words` stay valid until then. */
    void *(*enter)(unsigned call, const uint64_t *words);
    void (*exit)(void *token, int result);
    void (*subscribe_refused)(void);
    void (*unknown_entry)(const char *name);
};

struct evt_preload {
    size_t size;
    unsigned call_count; /* both sides must come from the same call table */
    void *(*real_dlsym)(void *handle, const char *name);
    /* `listener` must last as long as the process. */
    void (*listen)(const struct evt_listener *listener);
};

EVT_EXPORT extern const struct evt_preload evtrace_preload_v1;

#endif
