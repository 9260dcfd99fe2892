/* The options of a recording. Each is a flag of `evtrace record` and an EVTRACE_* variable, and
 * both are parsed here. */
#ifndef EVT_BASE_OPTIONS_H
#define EVT_BASE_OPTIONS_H

#include <glib.h>
#include <regex.h>

#include "base/model.h"

enum evt_hook {
    EVT_HOOK_AUTO,
    EVT_HOOK_CUPTI,
    EVT_HOOK_PRELOAD,
};

struct evt_options {
    char *output; /* NULL: do not record */
    char *run;
    enum evt_hook hook;
    char *cupti; /* a path, "none", or NULL to search */
    bool share_boundaries;
    bool calibrate;
    bool profiler_range; /* record only between cuProfilerStart and cuProfilerStop */
    uint32_t sample;
    uint32_t kinds; /* a bit for each enum evt_kind */
    regex_t *include;
    regex_t *exclude;
    int64_t exit_timeout_ns;
    GString *summary; /* the options that were set, as flags */
};

struct evt_option {
    const char *flag;
    const char *variable;
    const char *argument;
    const char *help;
    char joiner; /* joins the values of a repeated flag; with none, the last one wins */
    /* Returns NULL, or what the value should have been. */
    const char *(*parse)(struct evt_options *options, const char *value);
};

/* Ends with a NULL flag. */
extern const struct evt_option evt_option_table[];

/* Reads the variables, except in a setuid program. Returns NULL, or a message to g_free(). Either
 * way, release `options` with evt_options_clear(). */
char *evt_options_from_environment(struct evt_options *options);
void evt_options_clear(struct evt_options *options);

#endif
