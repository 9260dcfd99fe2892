/* The library's entry points: the public API, and the driver's injection. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "evtrace.h"
#include "hooks/interface.h"
#include "recorder/ranges.h"
#include "session.h"

const struct evt_core evtrace_core_v1 = {
    .size = sizeof evtrace_core_v1,
    .start = evt_session_start,
    .range_push = evt_ranges_push,
    .range_pop = evt_ranges_pop,
};

static const struct evt_core *shared_core = &evtrace_core_v1;

static void find_core(void)
{
    const char *path = secure_getenv(EVT_LIBRARY_VARIABLE);
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    const struct evt_core *found = library ? dlsym(library, "evtrace_core_v1") : NULL;

    if (found && found->size >= sizeof *found)
        shared_core = found;
    else if (path)
        dlerror();
}

static const struct evt_core *core(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_core);
    return shared_core;
}

/* The driver calls this from cuInit when CUDA_INJECTION64_PATH names the library. */
EVT_EXPORT int InitializeInjection(void);
int InitializeInjection(void)
{
    core()->start(0);
    return 1;
}

EVT_EXPORT const char *evtrace_version(void)
{
    return EVTRACE_VERSION;
}

EVT_EXPORT const char *evtrace_status_message(int status)
{
    switch (status) {
    case EVTRACE_OK:
        return "success";
    case EVTRACE_ERROR_ARGUMENT:
        return "an argument is NULL or out of range";
    case EVTRACE_ERROR_MEMORY:
        return "out of memory";
    case EVTRACE_ERROR_UNBALANCED:
        return "this thread has no open range";
    case EVTRACE_ERROR_TOO_DEEP:
        return "ranges are nested too deeply";
    default:
        return "unknown status";
    }
}

EVT_EXPORT int evtrace_range_push(const char *name)
{
    return core()->range_push(name);
}

EVT_EXPORT int evtrace_range_pop(void)
{
    return core()->range_pop();
}
