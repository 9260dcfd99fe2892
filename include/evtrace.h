/* evtrace: a GPU profiler for CUDA programs that needs no CUPTI activity API.
 *
 * Under `evtrace record`, the calls below annotate the recording, whether the program linked the
 * shared library or the static one. Without it they are harmless. None prints, aborts or calls
 * CUDA. */
#ifndef EVTRACE_H
#define EVTRACE_H

#ifdef __cplusplus
extern "C" {
#endif

#define EVTRACE_VERSION "0.1.0"
#define EVTRACE_MAX_RANGE_DEPTH 256

/* What the calls return. Later versions may add codes. */
enum evtrace_status {
    EVTRACE_OK = 0,
    EVTRACE_ERROR_ARGUMENT = 1,
    EVTRACE_ERROR_MEMORY = 2,
    EVTRACE_ERROR_UNBALANCED = 3,
    EVTRACE_ERROR_TOO_DEEP = 4
};

/* The library's version, as a static string. Any thread. */
const char *evtrace_version(void);

/* A static sentence about any status. Any thread. */
const char *evtrace_status_message(int status);

/* Opens a range on the calling thread. Ranges nest, and label every operation that the thread
 * launches inside them. The first 4096 bytes of `name` are copied.
 *
 * EVTRACE_ERROR_ARGUMENT: `name` is NULL, and nothing was opened.
 * EVTRACE_ERROR_TOO_DEEP, EVTRACE_ERROR_MEMORY: the range is not recorded; pop it as usual. */
int evtrace_range_push(const char *name);

/* Closes the calling thread's innermost range.
 *
 * EVTRACE_ERROR_UNBALANCED: none is open. */
int evtrace_range_pop(void);

#ifdef __cplusplus
}
#endif

#endif
