#include "trace/liveness.h"

#include <errno.h>
#include <signal.h>
#include <sys/utsname.h>

#include "util/clock.h"

/* Allows for the clocks of different hosts, and for a busy one. */
#define GRACE (2 * EVT_SECOND)

static int64_t wall_time(const struct evt_trace *trace, int64_t ns)
{
    return trace->process.start_unix_ns + ns - trace->process.start_ns;
}

int64_t evt_trace_heartbeat_unix_ns(const struct evt_trace *trace)
{
    return wall_time(trace, trace->heartbeat.now_ns);
}

bool evt_trace_is_silent_at(const struct evt_trace *trace, int64_t unix_ns)
{
    return wall_time(trace, trace->heartbeat.next_ns) + GRACE < unix_ns;
}

static bool is_pid(int64_t pid)
{
    return pid > 0 && pid <= INT32_MAX;
}

bool evt_pid_exists(int64_t pid)
{
    return is_pid(pid) && (kill((pid_t)pid, 0) == 0 || errno == EPERM);
}

bool evt_process_may_exist(const char *host, int64_t pid)
{
    struct utsname own;

    if (!is_pid(pid) || uname(&own) != 0)
        return false;
    return !g_str_equal(host, own.nodename) || evt_pid_exists(pid);
}

bool evt_trace_was_running_at(const struct evt_trace *trace, int64_t unix_ns)
{
    return trace->heartbeat.now_ns && !evt_trace_is_silent_at(trace, unix_ns) &&
           evt_process_may_exist(trace->process.host, trace->process.pid);
}
