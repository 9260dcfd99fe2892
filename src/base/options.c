#include "base/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define KIND_LIST "kernel, memcpy, memset, prefetch, hostfunc, graph, discard, decompress or sync"

static const char *parse_output(struct evt_options *options, const char *value)
{
    options->output = g_canonicalize_filename(value, NULL); /* the program may change folder */
    return NULL;
}

static const char *parse_run(struct evt_options *options, const char *value)
{
    size_t length = strlen(value);

    if (length > 64 || strspn(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-") != length)
        return "at most 64 letters, digits, '.', '_' and '-'";
    options->run = g_strdup(value);
    return NULL;
}

static const char *parse_hook(struct evt_options *options, const char *value)
{
    if (g_str_equal(value, "cupti"))
        options->hook = EVT_HOOK_CUPTI;
    else if (g_str_equal(value, "preload"))
        options->hook = EVT_HOOK_PRELOAD;
    else if (!g_str_equal(value, "auto"))
        return "auto, cupti or preload";
    return NULL;
}

static const char *parse_cupti(struct evt_options *options, const char *value)
{
    options->cupti = g_strdup(value);
    return NULL;
}

static bool parse_switch(bool *result, const char *value, const char *yes, const char *no)
{
    *result = g_str_equal(value, yes);
    return *result || g_str_equal(value, no);
}

static const char *parse_boundaries(struct evt_options *options, const char *value)
{
    return parse_switch(&options->share_boundaries, value, "shared", "pairs") ? NULL
                                                                              : "shared or pairs";
}

static const char *parse_calibrate(struct evt_options *options, const char *value)
{
    return parse_switch(&options->calibrate, value, "on", "off") ? NULL : "on or off";
}

static const char *parse_capture_range(struct evt_options *options, const char *value)
{
    return parse_switch(&options->profiler_range, value, "cudaProfilerApi", "none")
               ? NULL
               : "none or cudaProfilerApi";
}

static const char *parse_sample(struct evt_options *options, const char *value)
{
    guint64 number;

    if (!g_ascii_string_to_unsigned(value, 10, 1, 1000000, &number, NULL))
        return "a whole number from 1 to 1000000";
    options->sample = (uint32_t)number;
    return NULL;
}

static const char *parse_exit_timeout(struct evt_options *options, const char *value)
{
    char *end;
    double seconds = g_ascii_strtod(value, &end);

    if (*end || !(seconds >= 0 && seconds <= 86400))
        return "a number of seconds from 0 to 86400";
    options->exit_timeout_ns = (int64_t)(seconds * (double)EVT_SECOND);
    return NULL;
}

static const char *parse_kinds(struct evt_options *options, const char *value)
{
    g_auto(GStrv) names = g_strsplit(value, ",", -1);

    options->kinds = 0;
    for (char **name = names; *name; name++) {
        unsigned kind = EVT_KIND_KERNEL;

        g_strstrip(*name);
        while (kind <= EVT_KIND_SYNC && !g_str_equal(*name, evt_kind_name(kind)))
            kind++;
        if (kind > EVT_KIND_SYNC)
            return "a comma-separated list of " KIND_LIST;
        options->kinds |= 1U << kind;
    }
    return NULL;
}

static const char *parse_pattern(regex_t **pattern, const char *value)
{
    *pattern = g_new(regex_t, 1);
    if (regcomp(*pattern, value, REG_EXTENDED | REG_NOSUB) == 0)
        return NULL;
    g_clear_pointer(pattern, g_free);
    return "an extended regular expression, such as 'gemm|conv.*fprop'";
}

static const char *parse_include(struct evt_options *options, const char *value)
{
    return parse_pattern(&options->include, value);
}

static const char *parse_exclude(struct evt_options *options, const char *value)
{
    return parse_pattern(&options->exclude, value);
}

const struct evt_option evt_option_table[] = {
    {"output", "EVTRACE_OUTPUT", "DIR", "Folder for the traces (default: a new evtrace-N)", 0,
     parse_output},
    {"run", "EVTRACE_RUN", "NAME", "Name that groups this run's traces (default: a new one)", 0,
     parse_run},
    {"hook", "EVTRACE_HOOK", "HOOK", "auto (default), cupti or preload", 0, parse_hook},
    {"cupti", "EVTRACE_CUPTI", "FILE", "The libcupti to use, or none (default: search)", 0,
     parse_cupti},
    {"boundaries", "EVTRACE_BOUNDARIES", "MODE",
     "shared (default): kernels in a row share an event; pairs: two each", 0, parse_boundaries},
    {"sample", "EVTRACE_SAMPLE", "N", "Count every launch, and time about one in N", 0,
     parse_sample},
    {"include", "EVTRACE_INCLUDE", "REGEX", "Record only kernels whose name matches", '|',
     parse_include},
    {"exclude", "EVTRACE_EXCLUDE", "REGEX", "Leave out kernels whose name matches", '|',
     parse_exclude},
    {"kinds", "EVTRACE_KINDS", "LIST", "Record only these kinds, such as kernel,memcpy", ',',
     parse_kinds},
    {"capture-range", "EVTRACE_CAPTURE_RANGE", "RANGE",
     "cudaProfilerApi: record between cudaProfilerStart and Stop", 0, parse_capture_range},
    {"calibrate", "EVTRACE_CALIBRATE", "on|off", "Measure this GPU's event bias (default: on)", 0,
     parse_calibrate},
    {"exit-timeout", "EVTRACE_EXIT_TIMEOUT", "SECONDS",
     "Longest wait for unfinished GPU work at exit (default: 5)", 0, parse_exit_timeout},
    {0},
};

char *evt_options_from_environment(struct evt_options *options)
{
    *options = (struct evt_options){
        .share_boundaries = true,
        .calibrate = true,
        .sample = 1,
        .kinds = UINT32_MAX,
        .exit_timeout_ns = 5 * EVT_SECOND,
        .summary = g_string_new(NULL),
    };
    for (const struct evt_option *option = evt_option_table; option->flag; option++) {
        const char *value = secure_getenv(option->variable);

        if (!value || !*value)
            continue;

        const char *wanted = option->parse(options, value);

        if (wanted)
            return g_strdup_printf("--%s (%s) cannot be '%s'; give %s", option->flag,
                                   option->variable, value, wanted);
        if (option->parse != parse_output && option->parse != parse_run)
            g_string_append_printf(options->summary, "%s--%s %s", options->summary->len ? " " : "",
                                   option->flag, value);
    }
    return NULL;
}

static void free_pattern(regex_t *pattern)
{
    if (pattern)
        regfree(pattern);
    g_free(pattern);
}

void evt_options_clear(struct evt_options *options)
{
    g_free(options->output);
    g_free(options->run);
    g_free(options->cupti);
    free_pattern(options->include);
    free_pattern(options->exclude);
    g_string_free(options->summary, TRUE);
}
