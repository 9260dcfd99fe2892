#include "analysis/cadence.h"

#include <math.h>

#include "analysis/lookup.h"

enum {
    FEWEST_STEPS = 3,
    FEWEST_BARE_WAITS = 5,
    LONGEST_NAME = 60,
};

#define WIDEST_SPREAD 0.5 /* of the steps' lengths, relative to their mean */
#define MOSTLY 0.8

/* A kind of launch, or the host's waits. Positions count launches, from 1. */
struct beat {
    char *name;
    bool is_named; /* by the user */
    int64_t count;
    int64_t first;
    int64_t last;
    int64_t last_length;
    int64_t wait_before_first;
    int64_t waits; /* intervals that hold one */
    double squares;
};

enum rule {
    LEARNING,
    NO_STEPS,
    BEGINS_WITH_NAMED,
    BEGINS_WITH_BEAT,
    ENDS_WITH_WAIT, /* the first one after the beat */
};

struct evt_cadence {
    const regex_t *first_kernel;
    GHashTable *beats;
    struct beat waits;
    enum rule rule;
    const struct beat *beat;
    char *words;
    /* Of the current pass. */
    int64_t position;
    int64_t graph_launch;
    uint32_t steps;
    bool inside;
    bool beat_seen;
};

static void free_beat(void *beat)
{
    g_free(((struct beat *)beat)->name);
    g_free(beat);
}

struct evt_cadence *evt_cadence_new(const regex_t *first_kernel)
{
    struct evt_cadence *cadence = g_new0(struct evt_cadence, 1);

    cadence->first_kernel = first_kernel;
    cadence->beats = g_hash_table_new_full(NULL, NULL, NULL, free_beat);
    return cadence;
}

void evt_cadence_free(struct evt_cadence *cadence)
{
    g_hash_table_unref(cadence->beats);
    g_free(cadence->words);
    g_free(cadence);
}

/* A graph is one launch, whether or not this replay was timed node by node. NULL for its other
 * nodes. */
static struct beat *advance(struct evt_cadence *cadence, const struct evt_item *item)
{
    const struct evt_op *op = &item->op;
    bool is_node = op->flags & EVT_FLAG_NODE && !cadence->first_kernel;
    gsize key = is_node || op->kind == EVT_KIND_GRAPH
                    ? EVT_KIND_GRAPH
                    : (gsize)op->kernel << 24 | op->source << 16 | op->destination << 8 | op->kind;

    if (is_node && op->correlation == cadence->graph_launch)
        return NULL;
    if (is_node)
        cadence->graph_launch = op->correlation;
    cadence->position++;

    struct beat *beat = EVT_LOOKUP(cadence->beats, key, struct beat);

    if (!beat->name) {
        beat->name = g_utf8_make_valid(is_node ? "Graph launch" : item->name, -1);
        beat->is_named =
            cadence->first_kernel && !regexec(cadence->first_kernel, item->name, 0, NULL, 0);
    }
    return beat;
}

static void note(struct beat *beat, int64_t position, int64_t last_wait)
{
    if (beat->count++ == 0) {
        beat->first = position;
        beat->wait_before_first = last_wait;
    } else {
        beat->last_length = position - beat->last;
        beat->squares += pow((double)beat->last_length, 2);
        beat->waits += last_wait > beat->last;
    }
    beat->last = position;
}

void evt_cadence_learn(struct evt_cadence *cadence, const struct evt_item *item, bool after_wait)
{
    struct beat *beat = advance(cadence, item);

    if (beat && after_wait)
        note(&cadence->waits, cadence->position, cadence->position);
    if (beat)
        note(beat, cadence->position, cadence->waits.last);
}

/* It comes at even distances through most of the run. */
static bool is_regular(const struct beat *beat, int64_t launches, int fewest)
{
    double intervals = (double)beat->count - 1, reach = (double)(beat->last - beat->first);

    if (beat->count < fewest)
        return false;

    double mean = reach / intervals;

    return reach + mean >= (double)launches / 2 &&
           beat->squares / intervals - mean * mean <= pow(WIDEST_SPREAD * mean, 2);
}

static void choose(struct evt_cadence *cadence)
{
    g_autoptr(GList) beats = g_hash_table_get_values(cadence->beats);
    const struct beat *rarest = NULL, *waiting = NULL;
    /* Waits after most launches say nothing about steps. */
    bool waits_tell = cadence->waits.count < cadence->position / 2;

    for (const GList *link = beats; link; link = link->next) {
        const struct beat *beat = link->data;

        if (beat->is_named)
            cadence->rule = BEGINS_WITH_NAMED;
        if (!is_regular(beat, cadence->position, FEWEST_STEPS))
            continue;
        if (!rarest || beat->count < rarest->count ||
            (beat->count == rarest->count && beat->first < rarest->first))
            rarest = beat;
        if (waits_tell && (double)beat->waits >= MOSTLY * (double)(beat->count - 1) &&
            (!waiting || beat->count > waiting->count ||
             (beat->count == waiting->count && beat->first > waiting->first)))
            waiting = beat;
    }
    if (cadence->first_kernel)
        return;
    if (!waiting && waits_tell && is_regular(&cadence->waits, cadence->position, FEWEST_BARE_WAITS))
        waiting = &cadence->waits;
    cadence->beat = waiting ? waiting : rarest;
    cadence->rule = waiting ? ENDS_WITH_WAIT : rarest ? BEGINS_WITH_BEAT : NO_STEPS;
}

static char *put_in_words(const struct evt_cadence *cadence)
{
    if (cadence->rule == BEGINS_WITH_NAMED)
        return g_strdup("each begins with a kernel that --step-kernel names");
    if (cadence->beat == &cadence->waits)
        return g_strdup("each ends when the host waits for the GPU");
    if (!cadence->beat)
        return NULL;

    const char *name = cadence->beat->name;
    g_autofree char *brief = g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), LONGEST_NAME));

    return g_strconcat(cadence->rule == ENDS_WITH_WAIT ? "each ends when the host waits after "
                                                       : "each begins with ",
                       brief, strlen(brief) < strlen(name) ? ".." : "", NULL);
}

const char *evt_cadence_rewind(struct evt_cadence *cadence)
{
    if (cadence->rule == LEARNING) {
        cadence->rule = NO_STEPS;
        choose(cadence);
        cadence->words = put_in_words(cadence);
    }
    cadence->position = cadence->graph_launch = 0;
    cadence->steps = 0;
    cadence->inside = cadence->beat_seen = false;
    return cadence->words;
}

static void begin_step(struct evt_cadence *cadence)
{
    cadence->steps++;
    cadence->inside = true;
    cadence->beat_seen = false;
}

static void follow_waits(struct evt_cadence *cadence, const struct beat *beat, bool after_wait)
{
    const struct beat *chosen = cadence->beat;
    bool is_bare = chosen == &cadence->waits;
    int64_t opening = is_bare ? chosen->first - chosen->last_length : chosen->wait_before_first;

    if (cadence->position == MAX(opening, 1)) {
        begin_step(cadence);
    } else if (after_wait && cadence->inside && (cadence->beat_seen || is_bare)) {
        begin_step(cadence);
        cadence->inside = cadence->position <= chosen->last;
    }
    cadence->beat_seen |= beat == chosen;
}

uint32_t evt_cadence_step(struct evt_cadence *cadence, const struct evt_item *item, bool after_wait)
{
    const struct beat *beat = advance(cadence, item), *chosen = cadence->beat;

    if (beat && cadence->rule == ENDS_WITH_WAIT)
        follow_waits(cadence, beat, after_wait);
    else if (beat && (beat->is_named || beat == chosen))
        begin_step(cadence);
    if (chosen && cadence->position >= chosen->last + chosen->last_length)
        cadence->inside = false;
    return cadence->inside ? cadence->steps : 0;
}
