#include "analysis/stats.h"

#include <math.h>

#include "analysis/strata.h"

static void add_to_stratum(struct evt_stats *stats, const struct evt_op *op, uint32_t place,
                           double duration, double error)
{
    if (!stats->strata)
        stats->strata = evt_strata_new();
    if (evt_op_has_duration(op)) {
        evt_strata_add_timed(stats->strata, op, place, duration, error);
        if (op->flags & EVT_FLAG_SAMPLED) {
            stats->drawn.count++;
            stats->drawn.ns += duration;
            stats->drawn.error_ns += error;
        }
    } else if (op->flags & EVT_FLAG_SKIPPED) {
        evt_strata_add_skipped(stats->strata, op->stratum, place);
        stats->skipped++;
    }
}

static void add(struct evt_stats *stats, const struct evt_op *op, uint32_t place,
                int64_t duration_ns, double error)
{
    double duration = (double)duration_ns;

    stats->count++;
    if (op->stratum)
        add_to_stratum(stats, op, place, duration, error);
    if (!evt_op_has_duration(op))
        return;
    stats->min = stats->timed ? MIN(stats->min, duration) : duration;
    stats->max = MAX(stats->max, duration);
    if (stats->timed) {
        double before = (double)stats->timed;

        stats->deviations += pow(duration - stats->total / before, 2) * before / (before + 1);
    }
    stats->total += duration;
    stats->timing_error += error;
    stats->timed++;
    if (!stats->totals_only)
        evt_histogram_add(&stats->histogram, duration_ns, error);
}

void evt_stats_add_item(struct evt_stats *stats, const struct evt_item *item)
{
    add(stats, &item->op, item->place, item->duration_ns, (double)item->error_ns);
}

void evt_stats_add(struct evt_stats *stats, const struct evt_op *op, int64_t duration_ns)
{
    add(stats, op, 0, duration_ns, 0);
}

/* The monitor draws too few launches to have one of each shape, and those that it times for being
 * new may include loading their kernel. So all launches by one call make one stratum. */
void evt_stats_add_call(struct evt_stats *stats, const struct evt_item *item)
{
    const struct evt_op *op = &item->op;
    struct evt_op as_timed = {
        .stratum = op->stratum,
        .weight = op->weight,
        .flags = op->flags & EVT_FLAG_SKIPPED ? EVT_FLAG_SKIPPED
                                              : EVT_FLAG_TIMED | (op->flags & EVT_FLAG_SAMPLED),
    };

    if (op->stratum && item->trace->process.is_monitored)
        as_timed.stratum = op->flags & EVT_FLAG_FIRST ? 0 : op->call * 2 + 1;
    evt_stats_add(stats, &as_timed, MAX(evt_call_time(op), 0));
}

void evt_stats_add_value(struct evt_stats *stats, int64_t value)
{
    evt_stats_add(stats, &(struct evt_op){.flags = EVT_FLAG_TIMED}, value);
}

/* `place` counts from 0. A rounded value may lie outside the true ones. */
static double value_at(const struct evt_stats *stats, int64_t place)
{
    const struct evt_histogram_bin *bin = stats->histogram.bins;

    for (; place >= bin->count; bin++)
        place -= bin->count;
    return CLAMP((double)bin->value, stats->min, stats->max);
}

/* The trimmed mean, with its standard error from the winsorized variance (Yuen, 1974). */
static void trim(struct evt_stats *stats)
{
    int64_t tail = stats->timed / 20;
    double low = value_at(stats, tail), high = value_at(stats, stats->timed - 1 - tail);
    double count = (double)stats->timed, kept = count - 2 * (double)tail, sum = 0, squares = 0;
    int64_t place = 0;

    for (guint i = 0; i < stats->histogram.used; i++) {
        const struct evt_histogram_bin *bin = &stats->histogram.bins[i];
        double above = CLAMP((double)bin->value, low, high) - low;
        int64_t inside = MIN(place + bin->count, stats->timed - tail) - MAX(place, tail);

        if (inside > 0)
            stats->trimmed_timing_error +=
                bin->timing_error / (double)bin->count * (double)inside / kept;
        place += bin->count;
        sum += above * (double)bin->count;
        squares += above * above * (double)bin->count;
    }
    stats->trimmed_mean = low + (sum - (double)tail * (high - low)) / kept;
    if (kept > 1)
        stats->trimmed_error = sqrt(MAX(squares - sum * sum / count, 0) / (kept * (kept - 1)));
}

static void describe_spread(struct evt_stats *stats)
{
    int64_t count = stats->timed;

    evt_histogram_sort(&stats->histogram);
    stats->median = (value_at(stats, (count - 1) / 2) + value_at(stats, count / 2)) / 2;
    stats->p99 = value_at(stats, (count * 99 + 99) / 100 - 1);
    stats->deviation = count > 1 ? sqrt(stats->deviations / (double)(count - 1)) : 0;
    trim(stats);
}

/* What is always timed, such as collectives, says little about the rest. */
static struct evt_mean_time overall_mean(const struct evt_stats *stats)
{
    double count = (double)MAX(stats->timed, 1), drawn = stats->drawn.count;
    double variance = stats->deviations / count;

    if (drawn > 0)
        return (struct evt_mean_time){stats->drawn.ns / drawn, stats->drawn.error_ns / drawn,
                                      variance, drawn};
    return (struct evt_mean_time){stats->total / count, stats->timing_error / count, variance, 1};
}

double evt_stats_skipped_mean(const struct evt_stats *stats, uint32_t stratum)
{
    return evt_strata_skipped_mean(stats->strata, stratum, overall_mean(stats));
}

static void estimate_skipped(struct evt_stats *stats)
{
    struct evt_estimate estimate = {stats->total, stats->timing_error, 0};

    evt_strata_add_estimates(stats->strata, overall_mean(stats), &estimate);
    stats->total = estimate.ns;
    stats->timing_error = estimate.timing_error_ns;
    stats->total_error = 1.96 * sqrt(estimate.variance);
}

void evt_stats_finish(struct evt_stats *stats)
{
    if (stats->timed) {
        if (!stats->totals_only)
            describe_spread(stats);
        if (stats->skipped)
            estimate_skipped(stats);
        stats->mean = stats->total / (double)(stats->timed + stats->skipped);
    }
    evt_histogram_clear(&stats->histogram);
    g_clear_pointer(&stats->strata, g_hash_table_unref);
}
