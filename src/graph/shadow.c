#include "graph/shadow.h"

#include "graph/topology.h"
#include "timer/graph_timer.h"

/* In a chain, one node in this many gets a stamp before it that it does not need. The time from the
 * stamp before to that one shows how quickly this graph's nodes follow one another. */
enum {
    SENSING_PERIOD = 16,
    FIRST_SENSING_NODE = 2,
};

/* A node of the clone, with the stamps that now stand at its ends. */
struct vertex {
    CUgraphNode handle;
    CUgraphNode in;
    CUgraphNode out;
    struct evt_node *node; /* NULL if it is not timed */
    const struct vertex *predecessor;
    unsigned ins;
    unsigned outs;
};

struct edges {
    GArray *from; /* CUgraphNode */
    GArray *to;
};

/* After the first error, EVT_TRY() skips every later call. */
struct builder {
    struct evt_shadow *shadow;
    struct evt_contents *contents;
    CUresult error;
};

#define HANDLES(array) ((CUgraphNode *)(void *)(array)->data)

static void add_edge(const struct edges *edges, CUgraphNode from, CUgraphNode to)
{
    g_array_append_vals(edges->from, &from, 1);
    g_array_append_vals(edges->to, &to, 1);
}

/* Removes the edges. A programmatic edge, which lets two kernels overlap, is later restored as a
 * plain one: slower, but always correct. */
static void take_edges(struct builder *builder, CUgraph graph, struct evt_edges *edges)
{
    EVT_TRY(builder->error, evt_edges_read(edges, graph));
    EVT_TRY(builder->error, evt_edges_remove(edges, graph));
    for (size_t i = 0; i < edges->count; i++) {
        struct evt_node *node =
            edges->types[i] ? evt_contents_find(builder->contents, edges->to[i]) : NULL;

        if (node)
            node->op.flags |= EVT_FLAG_DEPENDENT;
    }
}

/* Each node owns two fixed stamp indexes, so that replacing a child graph renumbers no others. */
static uint32_t add_stamp(struct builder *builder, CUgraph graph, const struct evt_node *node,
                          bool after, CUgraphNode *stamp)
{
    uint32_t index = 2 * (node->op.node - 1) + after;
    CUcontext green = builder->contents->green;

    /* Beside its node: in another part of the GPU it could wait for that part's work. */
    EVT_TRY(builder->error, evt_graph_timer_add_stamp(
                                builder->shadow->written, index,
                                green && node->context ? node->context : green, graph, stamp));
    return index;
}

/* In a chain, the stamp after one node is the stamp before the next. */
static void add_stamps(struct builder *builder, CUgraph graph, struct vertex *vertices, guint count,
                       const struct edges *edges)
{
    for (struct vertex *vertex = vertices; vertex < vertices + count; vertex++) {
        if (vertex->node) {
            vertex->node->after = add_stamp(builder, graph, vertex->node, true, &vertex->out);
            add_edge(edges, vertex->handle, vertex->out);
        }
    }
    for (struct vertex *vertex = vertices; vertex < vertices + count; vertex++) {
        const struct vertex *before = vertex->predecessor;
        struct evt_node *node = vertex->node;
        bool is_link = vertex->ins == 1 && before && before->node && before->outs == 1;

        if (!node)
            continue;
        if (is_link && node->op.node % SENSING_PERIOD != FIRST_SENSING_NODE) {
            node->before = before->node->after;
        } else {
            node->before = add_stamp(builder, graph, node, false, &vertex->in);
            add_edge(edges, vertex->in, vertex->handle);
        }
        node->preceding = is_link ? before->node->after : node->before;
    }
}

static void add_gatherer(struct builder *builder, const struct vertex *vertices, guint count,
                         const struct edges *edges)
{
    struct evt_shadow *shadow = builder->shadow;

    EVT_TRY(builder->error, evt_graph_timer_add_gatherer(shadow->written, builder->contents->green,
                                                         shadow->clone, &shadow->gatherer));
    for (const struct vertex *vertex = vertices; vertex < vertices + count; vertex++)
        if (vertex->outs == 0)
            add_edge(edges, vertex->out, shadow->gatherer);
}

static void rewire(struct builder *builder, CUgraph graph, struct vertex *vertices, guint count,
                   GHashTable *by_handle)
{
    struct evt_edges old = {0};
    struct edges new = {g_array_new(FALSE, FALSE, sizeof(CUgraphNode)),
                        g_array_new(FALSE, FALSE, sizeof(CUgraphNode))};

    take_edges(builder, graph, &old);
    for (size_t i = 0; i < old.count && !builder->error; i++) {
        struct vertex *from = g_hash_table_lookup(by_handle, old.from[i]);
        struct vertex *to = g_hash_table_lookup(by_handle, old.to[i]);

        from->outs++;
        to->ins++;
        to->predecessor = from;
    }
    add_stamps(builder, graph, vertices, count, &new);
    for (size_t i = 0; i < old.count && !builder->error; i++)
        add_edge(&new, ((struct vertex *)g_hash_table_lookup(by_handle, old.from[i]))->out,
                 ((struct vertex *)g_hash_table_lookup(by_handle, old.to[i]))->in);
    if (graph == builder->shadow->clone)
        add_gatherer(builder, vertices, count, &new);
    if (new.from->len)
        EVT_TRY(builder->error,
                evt_cuda.add_edges(graph, HANDLES(new.from), HANDLES(new.to), new.from->len));
    evt_edges_clear(&old);
    g_array_unref(new.from);
    g_array_unref(new.to);
}

static void instrument(struct builder *builder, CUgraph graph)
{
    g_autoptr(GArray) handles = evt_graph_list_nodes(graph);
    g_autoptr(GHashTable) by_handle = g_hash_table_new(NULL, NULL);
    guint count = handles ? handles->len : 0;
    struct vertex *vertices = g_new0(struct vertex, count + 1);

    EVT_TRY(builder->error, handles ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN);
    for (guint i = 0; i < count; i++) {
        CUgraphNode handle = HANDLES(handles)[i];
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        CUgraph child = NULL;

        vertices[i] = (struct vertex){handle, handle, handle,
                                      .node = evt_contents_find(builder->contents, handle)};
        g_hash_table_insert(by_handle, handle, &vertices[i]);
        EVT_TRY(builder->error, evt_cuda.node_type(handle, &type));
        if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
            !EVT_TRY(builder->error, evt_cuda.child_graph(handle, &child)))
            instrument(builder, child);
    }
    if (!builder->error)
        rewire(builder, graph, vertices, count, by_handle);
    g_free(vertices);
}

const char *evt_shadow_build(struct evt_shadow *shadow, struct evt_contents *contents,
                             const struct evt_context *context, uint64_t flags)
{
    struct builder builder = {shadow, contents, CUDA_SUCCESS};

    shadow->written = evt_graph_timer_reserve(context, 2 * contents->nodes->len);
    if (!shadow->written)
        return "the graphs have too many nodes in all";
    instrument(&builder, shadow->clone);
    if (builder.error)
        return "the driver refused to add stamps to a copy of it";
    if (evt_cuda.instantiate(&shadow->exec, shadow->clone,
                             flags & ~(uint64_t)EVT_INSTANTIATE_UPLOAD) != CUDA_SUCCESS) {
        shadow->exec = NULL;
        return "the driver refused to instantiate a copy of it";
    }
    for (guint i = 0; i < contents->handles->len; i++) {
        CUgraphNode handle = contents->handles->pdata[i];
        const struct evt_node *node = evt_contents_find(contents, handle);

        if (node && node->disabled)
            EVT_TRY(builder.error, evt_cuda.enable_node(shadow->exec, handle, 0));
    }
    return builder.error ? "the driver refused to disable a node of its copy" : NULL;
}

CUresult evt_shadow_replace_child(struct evt_shadow *shadow, CUgraphNode holder, CUgraph child,
                                  struct evt_contents *contents)
{
    struct builder builder = {shadow, contents, CUDA_SUCCESS};

    instrument(&builder, child);
    return EVT_TRY(builder.error, evt_cuda.set_child(shadow->exec, holder, child));
}

CUresult evt_shadow_mirror(const struct evt_shadow *shadow, const struct evt_args *args,
                           CUgraphNode twin)
{
    CUresult (*set)(CUgraphExec, CUgraphNode, uint64_t, uint64_t) =
        evt_cuda_find(args->call->symbol);
    bool has_fourth = args->call->roles[3] != EVT_ARG_VOID;

    if (!set)
        return CUDA_ERROR_NOT_SUPPORTED;
    return set(shadow->exec, twin, args->words[2], has_fourth ? args->words[3] : 0);
}

void evt_shadow_clear(struct evt_shadow *shadow, bool alive)
{
    if (alive && shadow->exec)
        evt_cuda.exec_destroy(shadow->exec);
    if (alive && shadow->clone)
        evt_cuda.graph_destroy(shadow->clone);
    evt_stamps_unref(shadow->written);
    *shadow = (struct evt_shadow){0};
}
