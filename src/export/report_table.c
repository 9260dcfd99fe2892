#include <inttypes.h>

#include "export/report.h"
#include "export/text.h"

enum {
    NARROWEST_NAME = 28,
    NUMBER_WIDTH = 9
};

enum section {
    KERNELS,
    TRANSFERS,
    OTHERS,
    SECTION_COUNT
};

static enum section section_of(const struct evt_group *group)
{
    return group->kind == EVT_KIND_KERNEL ? KERNELS : group->bytes > 0 ? TRANSFERS : OTHERS;
}

/* Three digits and a unit. */
static int put_scaled(FILE *out, int width, double value, const char *const units[4])
{
    char text[64];
    int unit = 0;

    for (; value >= 999.5 && unit < 3; unit++)
        value /= 1000;
    snprintf(text, sizeof text, "%.*f %s",
             unit == 0 || value >= 99.95 ? 0
             : value >= 9.995            ? 1
                                         : 2,
             value, units[unit]);
    return fprintf(out, "%*s", width, text);
}

static int put_duration(FILE *out, int width, double ns)
{
    return put_scaled(out, width, ns, (const char *const[]){"ns", "us", "ms", "s"});
}

static int put_stats(FILE *out, const struct evt_summary *summary, const struct evt_stats *stats)
{
    double durations[] = {stats->total, stats->mean, stats->median, stats->min, stats->max};
    int used = stats->timed && summary->total_ns > 0
                   ? fprintf(out, "%5.1f%%", 100 * stats->total / summary->total_ns)
                   : fprintf(out, "%6s", "-");

    used += fprintf(out, " %8" PRId64, stats->count);
    for (size_t i = 0; i < G_N_ELEMENTS(durations); i++) {
        used += stats->timed ? put_duration(out, NUMBER_WIDTH, durations[i])
                             : fprintf(out, "%*s", NUMBER_WIDTH, "-");
        if (i == 0 && evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED))
            used += fprintf(out, " %5.1f%%",
                            stats->total > 0 ? 100 * stats->total_error / stats->total : 0);
    }
    return used;
}

static void put_row(FILE *out, const struct evt_summary *summary, const struct evt_group *group,
                    size_t width)
{
    int used = put_stats(out, summary, &group->stats);

    if (section_of(group) == TRANSFERS) {
        used += put_scaled(out, NUMBER_WIDTH, group->bytes,
                           (const char *const[]){"B", "kB", "MB", "GB"});
        used += group->timed_ns > 0 ? fprintf(out, " %7.1f", group->timed_bytes / group->timed_ns)
                                    : fprintf(out, " %7s", "-");
    }

    size_t room = (size_t)MAX((int64_t)width - used - 2, NARROWEST_NAME);
    g_autofree char *name = width && group->kind == EVT_KIND_KERNEL
                                ? evt_shorten_name(group->name, room)
                                : g_strdup(group->name);

    fputs("  ", out);
    evt_put_plain(out, name);
    fputc('\n', out);
}

static void put_heading(FILE *out, const struct evt_summary *summary, enum section section)
{
    static const char *const titles[] = {"kernel", "copy or memset", "other work"};

    fprintf(out, "\n%6s %8s%9s%s%9s%9s%9s%9s%s  %s\n", "share", "count", "total",
            evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED) ? "    +/-" : "", "mean", "median",
            "min", "max", section == TRANSFERS ? "    bytes    GB/s" : "", titles[section]);
}

static void put_section(FILE *out, const struct evt_summary *summary, enum section section,
                        struct evt_table_style style)
{
    guint rows = 0;

    for (guint i = 0; i < summary->groups->len; i++) {
        if (section_of(summary->groups->pdata[i]) != section)
            continue;
        if (rows++ == 0)
            put_heading(out, summary, section);
        if (!style.top || rows <= style.top)
            put_row(out, summary, summary->groups->pdata[i], style.width);
    }
    if (style.top && rows > style.top)
        fprintf(out, "%15s and %u more\n", "", rows - style.top);
}

/* One line for each way in which the processes were hooked. */
static void put_hooks(FILE *out, const struct evt_recording *recording)
{
    g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < recording->traces->len; i++) {
        const struct evt_process_info *process =
            &((struct evt_trace *)recording->traces->pdata[i])->process;
        char *line = g_strdup_printf("hook: %s (%s)", process->hook, process->hook_reason);

        if (g_hash_table_add(said, line) && *process->hook) {
            evt_put_plain(out, line);
            fputc('\n', out);
        }
    }
}

static void put_totals(FILE *out, const struct evt_summary *summary)
{
    guint processes = summary->recording->traces->len;

    fprintf(out, "%" PRId64 " GPU operation%s in %u process%s", summary->operations,
            summary->operations == 1 ? "" : "s", processes, processes == 1 ? "" : "es");
    if (summary->operations) {
        bool estimated = evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED) > 0;

        fputs(estimated ? ", an estimated " : ", ", out);
        put_duration(out, 0, summary->total_ns);
        if (estimated) {
            fputs(" +/- ", out);
            put_duration(out, 0, summary->total_error_ns);
        }
        fputs(" of GPU time", out);
    }
    fputc('\n', out);
}

void evt_report_warnings(FILE *out, const char *prefix, const GPtrArray *warnings)
{
    for (guint i = 0; i < warnings->len; i++) {
        fputs(prefix, out);
        evt_put_plain(out, warnings->pdata[i]);
        fputc('\n', out);
    }
}

void evt_report_table(FILE *out, const struct evt_summary *summary, struct evt_table_style style)
{
    evt_report_warnings(out, "", summary->findings);
    if (summary->findings->len)
        fputc('\n', out);
    put_totals(out, summary);
    put_hooks(out, summary->recording);
    for (enum section section = KERNELS; section < SECTION_COUNT; section++)
        put_section(out, summary, section, style);
    if (summary->warnings->len)
        fputc('\n', out);
    evt_report_warnings(out, "note: ", summary->warnings);
}
