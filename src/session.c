#include "session.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/launcher.h"
#include "base/warn.h"
#include "collector/collector.h"
#include "core/registry.h"
#include "evtrace.h"
#include "hooks/cupti.h"
#include "hooks/preload.h"
#include "recorder/lifetime.h"
#include "recorder/recorder.h"

#define WRITE_PATIENCE (5 * EVT_SECOND)

static struct evt_options options;
static struct evt_process_info process;
static int64_t dropped_at_exit;

static void use_preload(const struct evt_preload *preload, char *reason)
{
    evt_preload_attach(preload);
    process.hook = "preload";
    process.hook_reason = reason;
}

static void use_no_hook(char *reason, const char *cure)
{
    process.hook = "none";
    process.hook_reason = reason;
    evt_warn(EVT_WARN_HOOK, "nothing is traced: %s; %s", reason, cure);
}

static void choose_hook(const struct evt_preload *preload, void *(*look_up)(void *, const char *))
{
    bool can_preload = preload && options.choices.hook != EVT_HOOK_CUPTI;
    const char *no_preload = "set the variables that 'evtrace env' prints, LD_PRELOAD included";
    char *detail = NULL;

    if (options.choices.hook == EVT_HOOK_PRELOAD) {
        if (can_preload)
            use_preload(preload, g_strdup("--hook preload was given"));
        else
            use_no_hook(g_strdup(EVT_PRELOAD_SONAME " is not loaded"), no_preload);
    } else if (evt_cupti_attach(options.cupti, can_preload, look_up, &detail)) {
        process.hook = "cupti";
        process.hook_reason = detail;
        if (preload)
            evt_preload_stand_by(preload);
    } else if (can_preload) {
        use_preload(preload, detail);
    } else {
        use_no_hook(detail, options.choices.hook == EVT_HOOK_CUPTI ? "record with --hook preload"
                                                                   : no_preload);
    }
}

static void finish_trace(void)
{
    if (!evt_collector_finish(evt_now() + WRITE_PATIENCE))
        evt_warn(EVT_WARN_WRITE, "the file system did not take the end of the trace in time");
}

/* Registered inside or after cuInit, so it runs while the driver still works. */
static void close_at_exit(void)
{
    if (evt_mode() == EVT_MODE_OFF)
        return;
    evt_state.mode = EVT_MODE_CLOSED;
    if (!evt_registry_drain(NULL, evt_now() + options.choices.exit_timeout_ns))
        evt_warn(EVT_WARN_UNFINISHED,
                 "GPU work was still running %g s after the program's exit; it is marked "
                 "unfinished; --exit-timeout waits longer",
                 (double)options.choices.exit_timeout_ns / (double)EVT_SECOND);
    evt_lifetime_close_all();
    dropped_at_exit = evt_state.dropped;
    finish_trace();
}

/* Exit handlers that were registered before cuInit run after ours, and other threads run on. */
__attribute__((destructor)) static void count_late_work(void)
{
    if (evt_mode() != EVT_MODE_CLOSED || evt_state.dropped == dropped_at_exit)
        return;
    evt_warn(EVT_WARN_DROPPED, "operations that were launched while the process was exiting are "
                               "counted as dropped");
    finish_trace();
}

/* The child has no collector and cannot use CUDA. If it execs, it gets a trace of its own. */
static void forget_in_child(void)
{
    evt_state.mode = EVT_MODE_OFF;
}

static void describe_process(void)
{
    process = (struct evt_process_info){
        .pid = getpid(),
        .start_ns = evt_now(),
        .start_unix_ns = evt_clock_read(CLOCK_REALTIME),
        .sample = options.choices.sample,
        .run = options.run ? options.run : "trace",
        .host = g_get_host_name(),
        .program = g_strdup(program_invocation_short_name), /* arguments can hold secrets */
        .options = options.summary->str,
        .version = EVTRACE_VERSION,
    };
    evt_launcher_describe(&process);
}

static void start(void)
{
    g_autofree char *complaint = evt_options_read(&options, NULL);

    if (complaint)
        evt_warn(EVT_WARN_START, "this process is not traced: %s", complaint);
    if (complaint || !options.output)
        return;

    const struct evt_preload *preload = evt_preload_find();
    void *(*look_up)(void *, const char *) = preload ? preload->real_dlsym : dlsym;
    const char *missing = evt_cuda_load(look_up);

    describe_process();
    evt_recorder_configure(&options);
    if (missing)
        use_no_hook(g_strdup_printf("the driver lacks %s", missing),
                    "evtrace needs a driver for CUDA 11.0 or later");
    else
        choose_hook(preload, look_up);
    if (!evt_collector_start(options.output, &process)) {
        evt_warn(EVT_WARN_START, "this process is not traced: it cannot start a thread");
        return;
    }
    pthread_atfork(NULL, NULL, forget_in_child);
    atexit(close_at_exit);
    evt_state.mode = options.choices.capture_range ? EVT_MODE_PAUSED : EVT_MODE_RECORDING;
}

void evt_session_start(int init_result)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;

    pthread_once(&once, start);
    if (init_result != CUDA_SUCCESS && evt_mode() != EVT_MODE_OFF && evt_cuda.error_name)
        evt_warn(EVT_WARN_START, "the program's cuInit failed with %s; run 'evtrace doctor'",
                 evt_cuda_error((CUresult)init_result));
    errno = saved_errno;
}
