#include "analysis/gpu_scores.h"

#include <glib.h>
#include <math.h>

#include "analysis/noise.h"
#include "timeline/correct.h"
#include "util/hash.h"
#include "util/median.h"

enum {
    FEWEST_OF_SHAPE = 3, /* timed launches */
    FEWEST_IN_ALL = 8,
    FEWEST_FOR_SPREAD = 8, /* GPUs */
    STANDARD_ERRORS = 3,
    LARGEST_LOG = 45, /* of a duration: a thousand years */
};

#define LEAST_SLOWDOWN 0.05 /* healthy GPUs of one model differ by a few percent */
#define LEAST_COVERAGE 0.1  /* of a GPU's kernel time must be comparable */
#define ASSUMED_SPREAD 0.1  /* of a shape's launches; it counts as one more of them */
#define FAIR_ERROR 0.05     /* a shape whose ratio is this unsure has half its weight */
#define LEAST_IDLING 0.05   /* of the elapsed time, like the next */
#define LEAST_WAITING 0.02
/* Standard errors of a host's idle time. It takes seven like gaps: any host stalls now and then. */
#define IDLING_ERRORS 2.5
/* Where most shapes differ, so do the problems, and a kernel with a fixed grid has more to do. */
#define SURE_COVERAGE 0.4
#define QUARTILE_DEVIATIONS 0.6745 /* from a normal distribution's median to its quartiles */

/* A shape's usual duration on one GPU, or on its peers. */
struct level {
    double log;
    double variance; /* of `log`, as an estimate */
    double bar;
};

/* One shape on one GPU, against what it is compared with. */
struct comparison {
    double weight;
    double log_ratio;
    double variance;
    double bar;
    double own_ns;
    double timed;
};

static bool is_valid(const struct evt_shape_sums *sums)
{
    return sums->timed >= 1 && sums->launches >= sums->timed && sums->launches < 1e18 &&
           sums->logs >= 0 && sums->logs <= LARGEST_LOG * sums->timed &&
           sums->squared_logs <= LARGEST_LOG * sums->logs && sums->bars >= 0 && sums->bars < 1e18;
}

static bool is_comparable(const struct evt_shape_sums *sums)
{
    return is_valid(sums) && sums->timed >= FEWEST_OF_SHAPE;
}

static double time_of(const struct evt_shape_sums *sums)
{
    return is_valid(sums) ? sums->launches * exp(sums->logs / sums->timed) : 0;
}

double evt_squared_deviations(const struct evt_shape_sums *sums)
{
    return MAX(sums->squared_logs - sums->logs * sums->logs / sums->timed, 0);
}

/* How the launches of one shape scatter, on all who ran it: a few can be alike by chance. */
struct scatter {
    double squares;
    double freedom;
};

static void add_scatter(struct scatter *scatter, const struct evt_shape_sums *sums)
{
    scatter->squares += evt_squared_deviations(sums);
    scatter->freedom += sums->timed - 1;
}

/* A bar's allowance for the kernel's own variation is left out, since that is what is measured. */
static struct level level_of(const struct evt_shape_sums *sums, const struct scatter *pooled)
{
    struct scatter own = {0};

    add_scatter(&own, sums);

    double variance = MAX(own.squares / own.freedom,
                          (pooled->squares + pow(ASSUMED_SPREAD, 2)) / (pooled->freedom + 1));

    return (struct level){sums->logs / sums->timed, variance / sums->timed,
                          MAX(sums->bars / sums->timed - 1.0 / EVT_DURATION_PER_ERROR, 0)};
}

static struct comparison compare(const struct evt_shape_sums *sums, struct level own,
                                 struct level other)
{
    double bar = MAX(own.bar, other.bar), variance = own.variance + other.variance;

    return (struct comparison){
        .weight =
            sums->launches * exp(other.log) / (1 + (bar * bar + variance) / pow(FAIR_ERROR, 2)),
        .log_ratio = own.log - other.log,
        .variance = variance,
        .bar = bar,
        .own_ns = time_of(sums),
        .timed = sums->timed,
    };
}

struct outcome {
    struct evt_score score;
    bool is_longer; /* beyond doubt, if only in a few kernels */
};

static double weight_beyond(const struct comparison *shapes, size_t count, double log_ratio)
{
    double weight = 0;

    for (size_t i = 0; i < count; i++)
        weight += shapes[i].log_ratio > log_ratio ? shapes[i].weight : 0;
    return weight;
}

/* `whole_ns` also has the shapes that could not be compared. */
static struct outcome combine(const struct comparison *shapes, size_t count, double whole_ns)
{
    struct comparison sum = {0};

    for (const struct comparison *shape = shapes; shape < shapes + count; shape++) {
        sum.weight += shape->weight;
        sum.log_ratio += shape->weight * shape->log_ratio;
        sum.variance += shape->weight * shape->weight * shape->variance;
        sum.bar += shape->weight * shape->bar;
        sum.own_ns += shape->own_ns;
        sum.timed += shape->timed;
    }
    if (sum.timed < FEWEST_IN_ALL || sum.own_ns < LEAST_COVERAGE * whole_ns || !(sum.weight > 0))
        return (struct outcome){.score.ratio = NAN};

    double log_ratio = sum.log_ratio / sum.weight, ratio = exp(log_ratio);
    double chance = STANDARD_ERRORS * sqrt(sum.variance) / sum.weight, bar = sum.bar / sum.weight;
    bool is_longer = log_ratio - chance > MAX(log1p(LEAST_SLOWDOWN), EVT_KERNEL_DRIFT + bar);
    double slower = weight_beyond(shapes, count, MAX(LEAST_SLOWDOWN / 2, log_ratio / 4));
    bool is_broad = slower > sum.weight / 2 && sum.own_ns > SURE_COVERAGE * whole_ns;

    return (struct outcome){{ratio, ratio * (chance + bar), is_longer && is_broad}, is_longer};
}

struct evt_score evt_score_against_past(const struct evt_shape_sums *recent,
                                        const struct evt_shape_sums *past, size_t count)
{
    struct comparison *shapes = g_new(struct comparison, count + 1);
    size_t compared = 0;
    double whole_ns = 0;

    for (size_t i = 0; i < count; i++) {
        struct scatter pooled = {0};

        whole_ns += time_of(&recent[i]);
        if (!is_comparable(&recent[i]) || !is_comparable(&past[i]))
            continue;
        add_scatter(&pooled, &recent[i]);
        add_scatter(&pooled, &past[i]);
        shapes[compared++] =
            compare(&recent[i], level_of(&recent[i], &pooled), level_of(&past[i], &pooled));
    }

    struct evt_score score = combine(shapes, compared, whole_ns).score;

    g_free(shapes);
    return score;
}

/* One figure of all the GPUs that have it. */
struct field {
    double *sorted;
    size_t count;
};

/* `values` has NAN for the GPUs without. Free `sorted` with g_free(). */
static struct field field_of(const double *values, size_t count)
{
    struct field field = {g_new(double, count + 1), 0};

    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            field.sorted[field.count++] = values[i];
    evt_sort_doubles(field.sorted, field.count);
    return field;
}

static double other_at(struct field field, size_t place, double own)
{
    return field.sorted[place + (field.sorted[place] >= own)];
}

/* `own` is one of the field. NAN if it is unknown, or the only one. */
static double median_of_others(struct field field, double own)
{
    if (field.count < 2 || !isfinite(own))
        return NAN;
    return (other_at(field, (field.count - 2) / 2, own) +
            other_at(field, (field.count - 1) / 2, own)) /
           2;
}

/* How far above the median the highest may well be, by the spread to the first or third quartile.
 */
static double reach_by_quartile(struct field field, size_t quartile)
{
    if (field.count < FEWEST_FOR_SPREAD)
        return 0;

    size_t last = field.count - 1;
    double spread = fabs(field.sorted[last / 2] - field.sorted[last * quartile / 4]);

    return spread / QUARTILE_DEVIATIONS * (sqrt(2 * log((double)field.count)) + 0.75);
}

/* Slow GPUs do not widen the lower half. */
static double healthy_reach(struct field field)
{
    return reach_by_quartile(field, 1);
}

/* One shape on one GPU. */
struct entry {
    uint64_t group; /* its model and shape */
    const struct evt_shape_sums *sums;
    size_t gpu;
};

/* What a GPU's shapes add up to. */
struct tally {
    GArray *comparisons;
    double heaviest;
};

static int compare_groups(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return a->group != b->group ? (a->group > b->group) - (a->group < b->group)
                                : (a->gpu > b->gpu) - (a->gpu < b->gpu);
}

static GArray *entries_by_group(const struct evt_gpu_figures *gpus, size_t count)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));

    for (size_t gpu = 0; gpu < count; gpu++) {
        for (size_t i = 0; i < gpus[gpu].shape_count; i++) {
            const struct evt_shape_sums *sums = &gpus[gpu].shapes[i];
            struct entry entry = {evt_mix(evt_mix(0, gpus[gpu].model), sums->key), sums, gpu};

            if (is_comparable(sums))
                g_array_append_val(entries, entry);
        }
    }
    g_array_sort(entries, compare_groups);
    return entries;
}

/* Compares each of at least two GPUs that ran a shape with the median of the others. */
static void compare_group(const struct entry *group, size_t count, struct tally *tallies,
                          struct evt_gpu_verdict *verdicts)
{
    struct level *levels = g_new(struct level, count);
    double *logs = g_new(double, count);
    struct scatter pooled = {0};
    struct level sum = {0};
    double others = (double)count - 1;

    for (size_t i = 0; i < count; i++)
        add_scatter(&pooled, group[i].sums);
    for (size_t i = 0; i < count; i++) {
        levels[i] = level_of(group[i].sums, &pooled);
        logs[i] = levels[i].log;
        sum.variance += levels[i].variance;
        sum.bar += levels[i].bar;
    }

    struct field field = field_of(logs, count);
    double of_median = count > 3 ? G_PI / 2 : 1; /* it varies more than a mean */

    for (size_t i = 0; i < count; i++) {
        struct level peers = {median_of_others(field, logs[i]),
                              of_median * MAX(sum.variance - levels[i].variance, 0) / others /
                                  others,
                              (sum.bar - levels[i].bar) / others};
        struct comparison comparison = compare(group[i].sums, levels[i], peers);
        struct tally *tally = &tallies[group[i].gpu];

        g_array_append_val(tally->comparisons, comparison);
        if (comparison.weight > tally->heaviest) {
            tally->heaviest = comparison.weight;
            verdicts[group[i].gpu].peer_count = count - 1;
        }
    }
    g_free(levels);
    g_free(logs);
    g_free(field.sorted);
}

static void conclude(const struct evt_gpu_figures *gpu, const GArray *comparisons,
                     struct evt_gpu_verdict *verdict)
{
    double whole_ns = 0;

    for (size_t i = 0; i < gpu->shape_count; i++)
        whole_ns += time_of(&gpu->shapes[i]);

    struct outcome outcome = {.score.ratio = NAN};

    if (comparisons->len)
        outcome = combine((struct comparison *)comparisons->data, comparisons->len, whole_ns);
    verdict->peers = outcome.score;
    if (isnan(outcome.score.ratio))
        verdict->peer_count = 0;
    else
        verdict->state = outcome.score.is_slow ? EVT_GPU_SLOW
                         : outcome.is_longer   ? EVT_GPU_UNEVEN
                                               : EVT_GPU_OK;
}

static void score_against_peers(const struct evt_gpu_figures *gpus, size_t count,
                                struct evt_gpu_verdict *verdicts)
{
    g_autoptr(GArray) all = entries_by_group(gpus, count);
    const struct entry *entries = (struct entry *)all->data;
    struct tally *tallies = g_new0(struct tally, count);

    for (size_t i = 0; i < count; i++)
        tallies[i].comparisons = g_array_new(FALSE, FALSE, sizeof(struct comparison));
    for (size_t first = 0, end = 0; first < all->len; first = end) {
        while (end < all->len && entries[end].group == entries[first].group)
            end++;
        if (end - first > 1)
            compare_group(&entries[first], end - first, tallies, verdicts);
    }
    for (size_t i = 0; i < count; i++) {
        conclude(&gpus[i], tallies[i].comparisons, &verdicts[i]);
        g_array_unref(tallies[i].comparisons);
    }
    g_free(tallies);
}

/* Among many GPUs that differ widely, some are far from the median by chance. */
static void acquit_within_spread(struct evt_gpu_verdict *verdicts, size_t count)
{
    double *logs = g_new(double, count);

    for (size_t i = 0; i < count; i++)
        logs[i] = log(verdicts[i].peers.ratio);

    struct field field = field_of(logs, count);
    double reach = healthy_reach(field);

    for (size_t i = 0; i < count; i++) {
        if (logs[i] <= reach) {
            verdicts[i].peers.is_slow = false;
            verdicts[i].state = EVT_GPU_OK;
        }
    }
    g_free(logs);
    g_free(field.sorted);
}

/* If all have slowed alike, it is the work that has changed, or they have all warmed up. */
static void judge_pasts(const struct evt_gpu_figures *gpus, size_t count,
                        struct evt_gpu_verdict *verdicts)
{
    double *logs = g_new(double, count);

    for (size_t i = 0; i < count; i++)
        logs[i] = log(gpus[i].past.ratio);

    struct field field = field_of(logs, count);
    double least = MAX(log1p(LEAST_SLOWDOWN), healthy_reach(field));

    for (size_t i = 0; i < count; i++) {
        if (!isfinite(logs[i]))
            continue;

        bool stands_out = field.count == 1 || logs[i] - median_of_others(field, logs[i]) > least;

        verdicts[i].state = MAX(verdicts[i].state,
                                gpus[i].past.is_slow && stands_out ? EVT_GPU_SLOWED : EVT_GPU_OK);
    }
    g_free(logs);
    g_free(field.sorted);
}

/* A figure of each GPU per nanosecond of its elapsed time, and the field of those. */
struct rates {
    double *of;
    struct field field;
};

static struct rates rates_of(const struct evt_gpu_figures *gpus, size_t count, size_t member)
{
    struct rates rates = {.of = g_new(double, count)};

    for (size_t i = 0; i < count; i++) {
        const double *figure = G_STRUCT_MEMBER_P(&gpus[i], member);

        rates.of[i] = gpus[i].elapsed_ns > 0 ? *figure / gpus[i].elapsed_ns : NAN;
    }
    rates.field = field_of(rates.of, count);
    return rates;
}

static void free_rates(struct rates rates)
{
    g_free(rates.of);
    g_free(rates.field.sorted);
}

static double above_others(const struct rates *rates, size_t gpu)
{
    return rates->of[gpu] - median_of_others(rates->field, rates->of[gpu]);
}

/* An estimate must differ twice as much. */
static double doubt_of(const struct evt_gpu_figures *gpu)
{
    return gpu->is_estimated ? 2 : 1;
}

/* A rank that waits in a barrier of the host's has an idle GPU too. So the others must wait for it
 * in their collectives, or else it must get through the same kernels more slowly. */
static void judge_hosts(const struct evt_gpu_figures *gpus, size_t count,
                        const struct rates *communication, struct evt_gpu_verdict *verdicts)
{
    struct rates idle = rates_of(gpus, count, offsetof(struct evt_gpu_figures, host_idle_ns));
    struct rates pace = rates_of(gpus, count, offsetof(struct evt_gpu_figures, operations));
    double reach = healthy_reach(idle.field);
    /* Where nobody waits, the evidence is weaker, and busy hosts scatter far more upward. */
    double upward_reach = reach_by_quartile(idle.field, 3);

    for (size_t i = 0; i < count; i++) {
        struct evt_gpu_verdict *verdict = &verdicts[i];
        double least = LEAST_IDLING * doubt_of(&gpus[i]);

        verdict->extra_host_idle = above_others(&idle, i);
        verdict->extra_communication = above_others(communication, i);

        bool falls_behind = gpus[i].communication_ns > 0
                                ? -verdict->extra_communication > verdict->extra_host_idle / 2
                                : verdict->peer_count &&
                                      -above_others(&pace, i) > least * pace.of[i] &&
                                      verdict->extra_host_idle > upward_reach;
        bool recurs = verdict->extra_host_idle * gpus[i].elapsed_ns >
                      IDLING_ERRORS * gpus[i].host_idle_error_ns;

        if (verdict->extra_host_idle > MAX(least, reach) && falls_behind && recurs)
            verdict->state = MAX(verdict->state, EVT_GPU_SLOW_HOST);
    }
    free_rates(idle);
    free_rates(pace);
}

static void find_waiters(const struct evt_gpu_figures *gpus, size_t count,
                         const struct rates *communication, struct evt_gpu_verdict *verdicts)
{
    double of_culprit = INFINITY;

    for (size_t i = 0; i < count; i++)
        if (verdicts[i].state > EVT_GPU_WAITS && communication->of[i] > 0)
            of_culprit = MIN(of_culprit, communication->of[i]);
    for (size_t i = 0; i < count; i++)
        if (communication->of[i] - of_culprit > LEAST_WAITING * doubt_of(&gpus[i]))
            verdicts[i].state = MAX(verdicts[i].state, EVT_GPU_WAITS);
}

void evt_judge_gpus(const struct evt_gpu_figures *gpus, size_t count,
                    struct evt_gpu_verdict *verdicts)
{
    struct rates communication =
        rates_of(gpus, count, offsetof(struct evt_gpu_figures, communication_ns));

    for (size_t i = 0; i < count; i++)
        verdicts[i] = (struct evt_gpu_verdict){.state = EVT_GPU_UNKNOWN};
    score_against_peers(gpus, count, verdicts);
    acquit_within_spread(verdicts, count);
    judge_pasts(gpus, count, verdicts);
    judge_hosts(gpus, count, &communication, verdicts);
    find_waiters(gpus, count, &communication, verdicts);
    free_rates(communication);
}

const char *evt_gpu_state_name(enum evt_gpu_state state)
{
    static const char *const names[] = {
        [EVT_GPU_OK] = "ok",         [EVT_GPU_WAITS] = "waits",
        [EVT_GPU_UNEVEN] = "uneven", [EVT_GPU_SLOW_HOST] = "slow host",
        [EVT_GPU_SLOWED] = "slowed", [EVT_GPU_SLOW] = "slow GPU",
    };

    return names[state];
}
