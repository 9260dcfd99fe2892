#include "analysis/shape_history.h"

#include <math.h>
#include <string.h>

#include "analysis/stats.h"
#include "timeline/places.h"
#include "util/clock.h"
#include "util/id_map.h"

enum {
    MOST_SHAPES = 4096,   /* the launches of further ones are passed over */
    MOST_NAMES = 1 << 16, /* of kernels and graphs; past that they are worked out anew */
    PERIODS = 8,          /* a period has this part of the launches so far, or is a long one */
    /* However sparse the sample, a period goes on until it has so many timed launches. */
    FEWEST_TIMED = 32,
    FEWEST_TIMED_PER_SHAPE = 4,
    STREAM_HISTORIES = 16, /* streams that share one only get more places */
};

#define LONG_PERIOD (30 * EVT_SECOND)

/* With any of these, the duration says little about the GPU's speed. */
#define MISLEADING \
    (EVT_FLAG_FIRST | EVT_FLAG_UPPER_BOUND | EVT_FLAG_INTERLEAVED | EVT_FLAG_SHARED_GPU)

/* Or a place of one. Any stretch of launches is the difference of two copies of the running sums.
 */
struct shape {
    struct shape *next_place; /* a shape's first, or a place's next */
    struct evt_shape_sums all;
    struct evt_shape_sums at_doubling[2]; /* of the GPU's launches: the last but one, the last */
    struct evt_shape_sums at_period[2];   /* likewise */
};

/* What stands for a kernel or a graph in every process. */
struct name {
    uint64_t hash;
    bool may_wait;
};

struct evt_shape_history {
    struct evt_id_map *names;  /* by the kernel's id, or the graph's above it */
    struct evt_id_map *by_key; /* struct shape */
    GPtrArray *shapes;
    /* Under --monitor. An item's own place will not do: it begins anew with each piece. */
    struct evt_id_map *known_places;
    struct evt_id_map *places; /* struct shape */
    uint64_t before[STREAM_HISTORIES];
    uint64_t model;
    uint64_t launches;
    uint64_t period_launches; /* when the current period began, like the next */
    int64_t period_ns;
    uint64_t period_timed; /* its timed launches so far */
};

struct evt_shape_history *evt_shape_history_new(void)
{
    struct evt_shape_history *history = g_new0(struct evt_shape_history, 1);

    history->names = evt_id_map_new(g_free);
    history->by_key = evt_id_map_new(NULL);
    history->known_places = evt_id_map_new(NULL);
    history->places = evt_id_map_new(g_free);
    history->shapes = g_ptr_array_new_with_free_func(g_free);
    return history;
}

void evt_shape_history_free(struct evt_shape_history *history)
{
    evt_id_map_free(history->names);
    evt_id_map_free(history->by_key);
    evt_id_map_free(history->known_places);
    evt_id_map_free(history->places);
    g_ptr_array_unref(history->shapes);
    g_free(history);
}

static uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;

    for (; *text; text++)
        hash = evt_mix(hash, (unsigned char)*text);
    return hash;
}

/* A kernel that waits for other ranks takes longest on the fastest GPU. Reports count only NCCL's
 * as communication unless they are told more, but a score must not rest on the others either. */
static struct name name_of_kernel(const struct evt_kernel_info *kernel)
{
    static const char *const signs[] = {
        "nccl",      "nvshmem",    "deep_ep",        "cross_device_reduce", "userbuffers",
        "allreduce", "all_reduce", "reducescatter",  "allgather",           "all_gather",
        "alltoall",  "all_to_all", "reduce_scatter",
    };

    if (!kernel)
        return (struct name){.may_wait = true};

    g_autofree char *lower = g_ascii_strdown(kernel->name, -1);
    struct name name = {.hash = hash_text(kernel->name)};

    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        name.may_wait |= strstr(lower, signs[i]) != NULL;
    return name;
}

/* Graphs for different batch sizes hold the same kernels. Their ids tell them apart, and agree
 * between ranks that build them in the same order. */
static struct name name_of_graph(const struct evt_trace *trace, uint32_t id)
{
    const struct evt_graph_contents *graph = evt_catalog_graph(trace->catalog, id);
    struct name name = {.hash = id, .may_wait = !graph || !graph->part_count};

    for (size_t i = 0; graph && i < graph->part_count; i++) {
        struct name part =
            name_of_kernel(evt_trace_find(trace, EVT_RECORD_KERNEL, graph->parts[i].kernel));

        name.hash += evt_mix(part.hash, (uint64_t)graph->parts[i].count); /* in any order */
        name.may_wait |= part.may_wait;
    }
    return name;
}

static const struct name *name_of(struct evt_shape_history *history, const struct evt_item *item)
{
    bool is_graph = item->op.kind == EVT_KIND_GRAPH;
    uint64_t id = is_graph ? (uint64_t)item->op.graph << 32 : item->op.kernel;
    struct name *name = evt_id_map_get(history->names, id);

    if (name)
        return name;
    if (g_hash_table_size(history->names->table) == MOST_NAMES)
        evt_id_map_remove_all(history->names);
    name = EVT_ID_MAP_ENSURE(history->names, id, struct name);
    *name = is_graph ? name_of_graph(item->trace, item->op.graph) : name_of_kernel(item->kernel);
    return name;
}

/* NULL past the limit. */
static struct shape *shape_of(struct evt_shape_history *history, uint64_t name,
                              const struct evt_op *op)
{
    uint64_t key = evt_mix(name, op->dynamic_shared);

    for (int i = 0; i < 3; i++)
        key = evt_mix(key, (uint64_t)op->grid[i] << 32 | op->block[i]);

    struct shape *shape = evt_id_map_get(history->by_key, key);

    if (!shape && history->shapes->len < MOST_SHAPES) {
        shape = g_new0(struct shape, 1);
        shape->all.key = key;
        evt_id_map_put(history->by_key, key, shape);
        g_ptr_array_add(history->shapes, shape);
    }
    return shape;
}

/* NULL past the limit. */
static struct shape *place_of(struct evt_shape_history *history, struct shape *shape,
                              uint32_t stream)
{
    uint32_t id = evt_place_of(history->known_places, &history->before[stream % STREAM_HISTORIES],
                               (uint32_t)shape->all.key);

    if (!id)
        return NULL;

    struct shape *place = EVT_ID_MAP_ENSURE(history->places, id, struct shape);

    if (place->all.launches == 0) {
        place->all.key = shape->all.key;
        place->next_place = shape->next_place;
        shape->next_place = place;
    }
    return place->all.key == shape->all.key ? place : NULL;
}

static void keep_copies(struct shape *shape, bool doubled, bool period_ends)
{
    for (; shape; shape = shape->next_place) {
        if (doubled) {
            shape->at_doubling[0] = shape->at_doubling[1];
            shape->at_doubling[1] = shape->all;
        }
        if (period_ends) {
            shape->at_period[0] = shape->at_period[1];
            shape->at_period[1] = shape->all;
        }
    }
}

static void count_launch(struct evt_shape_history *history, int64_t now_ns)
{
    uint64_t launches = ++history->launches, in_period = launches - history->period_launches;
    bool doubled = (launches & (launches - 1)) == 0;
    bool period_ends =
        history->period_timed >= MAX(FEWEST_TIMED, FEWEST_TIMED_PER_SHAPE * history->shapes->len) &&
        (in_period >= launches / PERIODS || now_ns - history->period_ns > LONG_PERIOD);

    for (guint i = 0; (doubled || period_ends) && i < history->shapes->len; i++)
        keep_copies(history->shapes->pdata[i], doubled, period_ends);
    if (period_ends) {
        history->period_launches = launches;
        history->period_ns = now_ns;
        history->period_timed = 0;
    }
}

/* A part of a GPU, as under MIG, has the name of the whole. */
static uint64_t model_of(const struct evt_item *item)
{
    const struct evt_device_info *device =
        evt_trace_find(item->trace, EVT_RECORD_DEVICE, item->device);

    if (!device)
        return 0;
    return evt_mix(evt_mix(hash_text(device->name), (uint64_t)device->multiprocessors),
                   (uint64_t)device->major << 32 | (uint32_t)device->minor);
}

static bool tells_speed(const struct evt_item *item)
{
    if (!evt_op_has_duration(&item->op) || item->op.flags & MISLEADING || item->duration_ns <= 0)
        return false;

    const struct evt_stream_info *stream =
        evt_trace_find(item->trace, EVT_RECORD_STREAM, item->op.stream);

    return !stream || !stream->is_green;
}

static void add_launch(struct evt_shape_sums *sums, const struct evt_item *item, bool is_timed)
{
    sums->launches++;
    if (!is_timed)
        return;

    double log_ns = log((double)item->duration_ns);

    sums->timed++;
    sums->logs += log_ns;
    sums->squared_logs += log_ns * log_ns;
    sums->bars += (double)item->error_ns / (double)item->duration_ns;
}

void evt_shape_history_add(struct evt_shape_history *history, const struct evt_item *item)
{
    if (item->op.kind != EVT_KIND_KERNEL && item->op.kind != EVT_KIND_GRAPH)
        return;

    const struct name *name = name_of(history, item);
    struct shape *shape = name->may_wait ? NULL : shape_of(history, name->hash, &item->op);

    if (!shape)
        return;
    if (!history->model)
        history->model = model_of(item);

    bool is_timed = tells_speed(item);
    struct shape *place =
        item->trace->process.is_monitored ? place_of(history, shape, item->op.stream) : NULL;

    add_launch(&shape->all, item, is_timed);
    if (place)
        add_launch(&place->all, item, is_timed);
    history->period_timed += is_timed;
    count_launch(history, item->start_ns);
}

typedef struct evt_shape_sums stretch_of(const struct shape *shape);

static struct evt_shape_sums all_of(const struct shape *shape)
{
    return shape->all;
}

static struct evt_shape_sums recent_of(const struct shape *shape)
{
    const struct evt_shape_sums *all = &shape->all, *before = &shape->at_period[0];

    return (struct evt_shape_sums){all->key,
                                   all->launches - before->launches,
                                   all->timed - before->timed,
                                   all->logs - before->logs,
                                   all->squared_logs - before->squared_logs,
                                   all->bars - before->bars};
}

/* It ends before the recent launches begin. */
static struct evt_shape_sums past_of(const struct shape *shape)
{
    return shape->at_period[0].launches < shape->at_doubling[0].launches ? shape->at_period[0]
                                                                         : shape->at_doubling[0];
}

/* What the places of a shape add up to. Each weighs by its share of the shape's launches. */
struct strata {
    double sampled; /* the weight of those that have a timed launch */
    double log;     /* the weighted sum of their means */
    double squares; /* of the deviations within them */
    double freedom;
    double in_place;  /* times the variance within a place, it is that of `log` */
    double unsampled; /* the others' squared weights */
};

static struct strata strata_of(const struct shape *shape, stretch_of *stretch, double launches)
{
    struct strata strata = {0};

    for (const struct shape *place = shape->next_place; place; place = place->next_place) {
        struct evt_shape_sums sums = stretch(place);
        double weight = sums.launches / launches;

        if (sums.timed == 0) {
            strata.unsampled += weight * weight;
            continue;
        }
        strata.sampled += weight;
        strata.log += weight * sums.logs / sums.timed;
        strata.squares += evt_squared_deviations(&sums);
        strata.freedom += sums.timed - 1;
        strata.in_place += weight * weight / sums.timed;
    }
    return strata;
}

/* Where a shape's places differ, a small sample's mean tells mostly which of them were drawn. So
 * this gives the sums the mean and the standard error of an estimate place by place, if that is the
 * surer one. */
static struct evt_shape_sums sums_of(const struct shape *shape, stretch_of *stretch)
{
    struct evt_shape_sums sums = stretch(shape);

    if (!shape->next_place || sums.timed < 2)
        return sums;

    struct strata strata = strata_of(shape, stretch, sums.launches);
    double overall = evt_squared_deviations(&sums) / (sums.timed - 1), rest = 1 - strata.sampled;
    /* A few launches can be alike by chance, so the spread of all counts until there are many. */
    double within = (strata.squares + overall / (1 + strata.freedom / 4)) / (strata.freedom + 1);
    double variance =
        within * strata.in_place + overall * (strata.unsampled + rest * rest / sums.timed);
    double mean = strata.log + rest * sums.logs / sums.timed;

    if (variance * sums.timed < overall) {
        sums.logs = mean * sums.timed;
        sums.squared_logs = mean * sums.logs + variance * sums.timed * (sums.timed - 1);
    }
    return sums;
}

static int compare_times(const void *left, const void *right)
{
    const struct evt_shape_sums *a = left, *b = right;
    double more = log(a->launches / b->launches) + a->logs / a->timed - b->logs / b->timed;

    return (more < 0) - (more > 0);
}

GArray *evt_shape_history_sums(const struct evt_shape_history *history, enum evt_shape_span span,
                               guint most)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct evt_shape_sums));

    for (guint i = 0; i < history->shapes->len; i++) {
        const struct shape *shape = history->shapes->pdata[i];
        struct evt_shape_sums sums = sums_of(shape, span == EVT_ALL_LAUNCHES ? all_of : recent_of);

        if (sums.timed > 0)
            g_array_append_val(list, sums);
    }
    if (list->len > most) {
        g_array_sort(list, compare_times);
        g_array_set_size(list, most);
    }
    return list;
}

struct evt_score evt_shape_history_past_score(const struct evt_shape_history *history)
{
    guint count = history->shapes->len;
    struct evt_shape_sums *recent = g_new(struct evt_shape_sums, count);
    struct evt_shape_sums *past = g_new(struct evt_shape_sums, count);

    for (guint i = 0; i < count; i++) {
        const struct shape *shape = history->shapes->pdata[i];

        recent[i] = sums_of(shape, recent_of);
        past[i] = sums_of(shape, past_of);
    }

    struct evt_score score = evt_score_against_past(recent, past, count);

    g_free(recent);
    g_free(past);
    return score;
}

uint64_t evt_shape_history_model(const struct evt_shape_history *history)
{
    return history->model;
}
