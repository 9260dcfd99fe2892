/* The summary as CSV and as JSON, with the same columns. New ones go at the end. */
#include <inttypes.h>
#include <math.h>

#include "export/report.h"
#include "export/text.h"

enum {
    NUMBERS = 12
};

static const struct {
    const char *key;
    int decimals;
} columns[NUMBERS] = {
    {"count", 0},     {"total_ns", 0},       {"share", 6},  {"mean_ns", 1},
    {"median_ns", 1}, {"min_ns", 0},         {"max_ns", 0}, {"bytes", 0},
    {"gb_per_s", 3},  {"total_error_ns", 0}, {"timed", 0},  {"upper_bounds", 0},
};

/* NAN stands for an unknown value. */
static void fill(double values[NUMBERS], const struct evt_summary *summary,
                 const struct evt_group *group)
{
    const struct evt_stats *stats = &group->stats;
    double known = stats->timed ? 1 : NAN, moved = group->bytes > 0 ? 1 : NAN;
    const double all[NUMBERS] = {
        (double)stats->count,
        known * stats->total,
        known * stats->total / summary->total_ns,
        known * stats->mean,
        known * stats->median,
        known * stats->min,
        known * stats->max,
        moved * group->bytes,
        moved * group->timed_bytes / group->timed_ns,
        known * stats->total_error,
        (double)stats->timed,
        (double)group->upper_bounds,
    };

    memcpy(values, all, sizeof all);
}

static void put_numbers(FILE *out, const struct evt_summary *summary, const struct evt_group *group,
                        bool json)
{
    double values[NUMBERS];

    fill(values, summary, group);
    for (int i = 0; i < NUMBERS; i++) {
        if (json)
            fprintf(out, ", \"%s\": ", columns[i].key);
        else
            fputc(',', out);
        if (isfinite(values[i]))
            fprintf(out, "%.*f", columns[i].decimals, values[i]);
        else if (json)
            fputs("null", out);
    }
}

static guint row_count(const struct evt_summary *summary, guint top)
{
    return top ? MIN(top, summary->groups->len) : summary->groups->len;
}

void evt_report_csv(FILE *out, const struct evt_summary *summary, guint top)
{
    fputs("kind,name", out);
    for (int i = 0; i < NUMBERS; i++)
        fprintf(out, ",%s", columns[i].key);
    fputc('\n', out);
    for (guint i = 0; i < row_count(summary, top); i++) {
        const struct evt_group *group = summary->groups->pdata[i];

        fprintf(out, "%s,", evt_kind_name(group->kind));
        evt_put_csv(out, group->name);
        put_numbers(out, summary, group, false);
        fputc('\n', out);
    }
}

void evt_report_json(FILE *out, const struct evt_summary *summary, guint top)
{
    fprintf(out,
            "{\"operations\": %" PRId64 ", \"total_ns\": %.0f, \"total_error_ns\": %.0f, "
            "\"estimated\": %s,\n\"warnings\": ",
            summary->operations, summary->total_ns, summary->total_error_ns,
            evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED) ? "true" : "false");
    evt_put_json_list(out, summary->warnings);
    fputs(",\n\"rows\": [", out);
    for (guint i = 0; i < row_count(summary, top); i++) {
        const struct evt_group *group = summary->groups->pdata[i];

        fprintf(out, "%s\n{\"kind\": \"%s\", \"name\": ", i ? "," : "", evt_kind_name(group->kind));
        evt_put_json(out, group->name);
        put_numbers(out, summary, group, true);
        fputc('}', out);
    }
    fputs("]}\n", out);
}
