#include "bench/candidate.h"

#include <math.h>

#include "bench/statistics.h"
#include "bench/text.h"
#include "marks/own_kernels.h"
#include "util/clock.h"
#include "util/median.h"

#define ROUND_TIME (1.0 * EVT_MS) /* for the host, and again for the GPU */
#define SAMPLE_TIME (100.0 * EVT_US)
#define FLUSH_TIME (50.0 * EVT_US)
#define QUICK_CALL (2 * EVT_MS)
#define FINEST_NS 30.0       /* no precision asks for more, */
#define FINEST_COLD_NS 100.0 /* and cache misses scatter the samples */
#define COARSE_STEP_NS 100.0
#define LEAST_DRIFT 0.02
#define LEAST_DRIFT_NS 100.0

/* What the correction can be off by: see docs/timing-kernels.md. */
#define BAR_NS 400.0
#define BAR_SHARE 0.04     /* the activity API itself slows a kernel of many blocks by so much */
#define SETUP_BAR_NS 300.0 /* each call then runs on a GPU that has been idle */
#define BAR_FOR_EACH_GAP_NS 200.0
#define ODD_GAP_BAR_NS 400.0 /* a dependent launch leaves none */
#define NO_KERNEL_BAR_NS 3000.0
#define INDIRECT_BAR_NS 6000.0 /* for a sample */
#define UNSURE_GAP_BAR_NS 1500.0
#define LONE_SAMPLE_SHARE 0.05
/* And by how much that can differ between two functions. */
#define TIE_NS 80.0
#define TIE_SHARE 0.005

enum {
    MOST_CALLS = 16,
    MOST_SAMPLES = 32,
    MOST_COMMANDS = 400, /* in a round; well below what a stream's queue holds */
    OWN_COMMANDS = 6,    /* for each sample */
    FEWEST_IN_A_THIRD = 4,
    FEWEST_TO_COMPARE = 3,
    MOST_NAME = 4096,
};

static void clear_kernel(void *kernel)
{
    g_free((char *)((struct evtrace_kernel_timing *)kernel)->name);
}

void evt_candidate_init(struct evt_candidate *candidate, const struct evtrace_call *call,
                        const char *default_name, const struct evtrace_bench_options *options)
{
    *candidate = (struct evt_candidate){
        .subject = {.call = *call, .setup = options->setup, .setup_data = options->setup_data},
        .is_cold = options->cold,
        .samples = g_array_new(FALSE, FALSE, sizeof(double)),
        .odd_launches = g_array_new(FALSE, FALSE, sizeof(double)),
        .rounds = g_array_new(FALSE, FALSE, sizeof(double)),
        .host = g_array_new(FALSE, FALSE, sizeof(double)),
        .name = g_strndup(call->name ? call->name : default_name, MOST_NAME),
        .kernels = g_array_new(FALSE, FALSE, sizeof(struct evtrace_kernel_timing)),
    };
    candidate->subject.call.name = evt_shorten_plainly(candidate->name);
    g_array_set_clear_func(candidate->kernels, clear_kernel);
}

void evt_candidate_clear(struct evt_candidate *candidate)
{
    g_array_unref(candidate->samples);
    g_array_unref(candidate->odd_launches);
    g_array_unref(candidate->rounds);
    g_array_unref(candidate->host);
    g_array_unref(candidate->kernels);
    g_free((char *)candidate->subject.call.name);
    g_free(candidate->name);
}

static unsigned clamped(double count, unsigned most)
{
    return (unsigned)CLAMP(count, 1, most);
}

static void size_rounds(struct evt_candidate *candidate)
{
    bool is_cold = candidate->is_cold;
    double launches = (double)MAX(candidate->survey.launches, 1);
    double gpu_ns = fmax(candidate->survey.gpu_ns, 0) + launches * EVT_US;
    double host_ns = (double)MAX(candidate->subject.host_ns, EVT_US);
    double most_calls = fmin(ROUND_TIME / host_ns, MOST_COMMANDS / 2.0 / launches);
    const struct evt_bench_place *place = candidate->survey.place;
    /* Single calls are more exact, unless what the stamps add is poorly known. */
    bool is_batched = !is_cold && !candidate->subject.setup &&
                      (evt_place_is_indirect(place) || place->step_ns > COARSE_STEP_NS);
    unsigned calls = is_batched ? clamped(fmin(SAMPLE_TIME / gpu_ns, most_calls), MOST_CALLS) : 1;
    double sample_ns = fmax(calls * host_ns, calls * gpu_ns + (is_cold ? FLUSH_TIME : 0));

    candidate->calls = calls;
    candidate->round_length =
        clamped(fmin(ROUND_TIME / sample_ns, MOST_COMMANDS / (calls * launches + OWN_COMMANDS)),
                MOST_SAMPLES);
}

bool evt_candidate_prepare(struct evt_bench *bench, struct evt_places *places,
                           struct evt_candidate *candidate)
{
    struct evt_subject *subject = &candidate->subject;

    /* The second call can still be slow, as when a framework compiles the function anew. */
    if (!evt_call_freely(bench, subject, &candidate->wall_ns) ||
        ((candidate->wall_ns < QUICK_CALL || subject->host_ns > QUICK_CALL) &&
         !evt_call_freely(bench, subject, &candidate->wall_ns)) ||
        !evt_places_survey(bench, places, subject, candidate->wall_ns, &candidate->survey))
        return false;
    size_rounds(candidate);
    return true;
}

static void append(GArray *array, double value)
{
    g_array_append_val(array, value);
}

bool evt_candidate_sample(struct evt_bench *bench, struct evt_candidate *candidate)
{
    const struct evt_survey *survey = &candidate->survey;
    struct evt_round round = evt_place_round(survey->place);

    round.samples = candidate->round_length;
    round.calls = candidate->calls;
    round.is_cold = candidate->is_cold;
    round.has_lead_in = !round.is_cold && survey->gpu_ns < QUICK_CALL &&
                        candidate->subject.host_ns < QUICK_CALL && survey->launches < MOST_COMMANDS;
    if (!evt_round_run(bench, &candidate->subject, &round))
        return false;
    candidate->calls = round.calls;
    for (unsigned i = 0; i < round.samples; i++) {
        double ns =
            evt_place_correct(survey->place, &round, (double)round.spans_ns[i], survey->launches);

        append(candidate->samples, ns);
        append(candidate->odd_launches,
               fabs((double)round.launches[i] / round.calls - (double)survey->launches));
    }
    append(candidate->rounds,
           evt_middle(evt_doubles(candidate->samples) + candidate->samples->len - round.samples,
                      round.samples));
    append(candidate->host, (double)round.host_ns);
    return true;
}

void evt_candidate_forget_samples(struct evt_candidate *candidate)
{
    g_array_set_size(candidate->samples, 0);
    g_array_set_size(candidate->rounds, 0);
    g_array_set_size(candidate->host, 0);
    g_array_set_size(candidate->odd_launches, 0);
}

static double middle_of(const GArray *array)
{
    return evt_middle(evt_doubles(array), array->len);
}

double evt_candidate_odd_launches(const struct evt_candidate *candidate)
{
    return middle_of(candidate->odd_launches);
}

/* From the rounds, since the samples of one are more alike than others. */
static double noise_ns(const struct evt_candidate *candidate)
{
    return evt_middle_error(evt_doubles(candidate->rounds), candidate->rounds->len);
}

bool evt_candidate_is_narrow(const struct evt_candidate *candidate, double precision)
{
    double finest_ns = fmax(candidate->survey.place->step_ns / candidate->calls,
                            candidate->is_cold ? FINEST_COLD_NS : FINEST_NS);

    return noise_ns(candidate) <= fmax(precision * middle_of(candidate->rounds), finest_ns);
}

double evt_candidate_drift_ns(const struct evt_candidate *candidate)
{
    size_t third = candidate->rounds->len / 3;

    if (third < FEWEST_IN_A_THIRD)
        return 0;

    const double *first = evt_doubles(candidate->rounds);
    const double *last = first + candidate->rounds->len - third;
    double before = evt_middle(first, third), change = evt_middle(last, third) - before;
    double noise = fmin(evt_middle_error(first, third), evt_middle_error(last, third));

    return fabs(change) > fmax(fmax(LEAST_DRIFT * before, LEAST_DRIFT_NS), noise) ? change : 0;
}

/* What more samples would not remove, and a function that is timed in the best way does not have.
 */
static double extra_error_ns(const struct evt_candidate *candidate)
{
    const struct evt_survey *survey = &candidate->survey;
    bool is_indirect = evt_place_is_indirect(survey->place);
    double for_a_sample = survey->place->step_ns / 2 + (is_indirect ? INDIRECT_BAR_NS : 0);
    /* Other streams lengthen the gaps, and their launches are counted too. */
    double unsure_gaps = is_indirect || survey->has_work_elsewhere ? (double)survey->launches : 0;

    return for_a_sample / candidate->calls +
           (unsure_gaps + evt_candidate_odd_launches(candidate)) * UNSURE_GAP_BAR_NS;
}

static double error_of_gaps_ns(int64_t launches)
{
    if (launches <= 1)
        return launches ? 0 : NO_KERNEL_BAR_NS;
    return ODD_GAP_BAR_NS + (double)(launches - 1) * BAR_FOR_EACH_GAP_NS;
}

static double error_ns(const struct evt_candidate *candidate, double median_ns)
{
    double noise = noise_ns(candidate);

    return BAR_NS + BAR_SHARE * median_ns + (candidate->subject.setup ? SETUP_BAR_NS : 0) +
           error_of_gaps_ns(candidate->survey.launches) + extra_error_ns(candidate) +
           fabs(evt_candidate_drift_ns(candidate)) / 2 +
           (isfinite(noise) ? noise : LONE_SAMPLE_SHARE * median_ns);
}

/* Where calls differ in length, the mean of the middle samples can be far from each of them, and
 * yet be the same in every round. */
static void allow_for_scatter(struct evt_candidate *candidate)
{
    struct evtrace_timing *timing = &candidate->timing;
    size_t skipped = evt_middle_skips(timing->samples);
    double reach_us = fmax(timing->median_us - timing->samples_us[skipped],
                           timing->samples_us[timing->samples - 1 - skipped] - timing->median_us);

    candidate->is_scattered =
        reach_us > timing->error_us + candidate->survey.place->step_ns / EVT_US;
    if (candidate->is_scattered)
        timing->error_us += reach_us;
}

void evt_candidate_conclude(struct evt_candidate *candidate,
                            const struct evtrace_bench_options *options)
{
    double *samples = evt_doubles(candidate->samples);
    double excess_ns = evt_place_excess_ns(candidate->survey.place) / candidate->calls;

    for (guint i = 0; i < candidate->samples->len; i++)
        samples[i] = fmax(samples[i] - excess_ns, EVT_KERNEL_EDGES_NS);

    double median_ns = middle_of(candidate->samples);

    candidate->timing = (struct evtrace_timing){
        .name = candidate->name,
        .median_us = median_ns / EVT_US,
        .error_us = error_ns(candidate, median_ns) / EVT_US,
        .host_us = middle_of(candidate->host) / EVT_US,
        .bytes_per_second = options->bytes > 0 ? options->bytes * EVT_SECOND / median_ns : NAN,
        .flops_per_second = options->flops > 0 ? options->flops * EVT_SECOND / median_ns : NAN,
        .samples_us = samples,
        .samples = candidate->samples->len,
        .calls_per_sample = candidate->calls,
        .launches = (size_t)candidate->survey.launches,
    };
    evt_sort_doubles(samples, candidate->samples->len);
    for (guint i = 0; i < candidate->samples->len; i++)
        samples[i] /= EVT_US;
    allow_for_scatter(candidate);
}

/* Round by round, so that what affects both alike drops out. */
static double difference_error_us(const struct evt_candidate *a, const struct evt_candidate *b)
{
    size_t count = a->rounds->len;
    double gaps = (double)llabs(a->survey.launches - b->survey.launches);
    bool only_one_has_kernels = !a->survey.launches != !b->survey.launches;

    if (count < FEWEST_TO_COMPARE || only_one_has_kernels || a->is_scattered || b->is_scattered)
        return a->timing.error_us + b->timing.error_us;

    double *differences = g_new(double, count);

    for (size_t i = 0; i < count; i++)
        differences[i] = evt_doubles(a->rounds)[i] - evt_doubles(b->rounds)[i];

    double noise = evt_middle_error(differences, count);
    double bias = TIE_NS + gaps * BAR_FOR_EACH_GAP_NS + fmax(extra_error_ns(a), extra_error_ns(b));

    g_free(differences);
    return (noise + bias) / EVT_US + TIE_SHARE * b->timing.median_us;
}

const struct evt_candidate *evt_candidates_rank(struct evt_candidate *candidates, size_t count)
{
    struct evt_candidate *best = candidates;

    for (size_t i = 1; i < count; i++)
        if (candidates[i].timing.median_us < best->timing.median_us)
            best = &candidates[i];
    best->timing.is_fastest = true;
    for (struct evt_candidate *other = candidates; other < candidates + count; other++) {
        other->timing.ratio = other->timing.median_us / best->timing.median_us;
        if (other == best)
            continue;
        other->timing.ratio_error = difference_error_us(other, best) / best->timing.median_us;
        if (other->timing.ratio - 1 <= other->timing.ratio_error)
            best->timing.is_fastest = false;
    }
    return best;
}
