#include "analysis/merge.h"

#define HAVE_DECL_BASENAME 1
#include <fibheap.h>

struct evt_merge {
    GHashTable *queues; /* a GQueue of items for each stream that has any */
    fibheap_t heads;    /* those queues, by the start of their first item */
    size_t size;
};

struct evt_merge *evt_merge_new(void)
{
    struct evt_merge *merge = g_new0(struct evt_merge, 1);

    merge->queues = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
    merge->heads = fibheap_new();
    return merge;
}

void evt_merge_free(struct evt_merge *merge)
{
    struct evt_item item;

    while (evt_merge_pop(merge, &item))
        evt_range_unref(item.range);
    fibheap_delete(merge->heads);
    g_hash_table_unref(merge->queues);
    g_free(merge);
}

void evt_merge_push(struct evt_merge *merge, const struct evt_item *item)
{
    void *stream = GUINT_TO_POINTER(item->op.stream);
    GQueue *queue = g_hash_table_lookup(merge->queues, stream);
    struct evt_item *copy = g_new(struct evt_item, 1);

    if (!queue) {
        queue = g_queue_new();
        g_hash_table_insert(merge->queues, stream, queue);
        fibheap_insert(merge->heads, item->start_ns, queue);
    }
    *copy = *item;
    g_queue_push_tail(queue, copy);
    merge->size++;
}

size_t evt_merge_size(const struct evt_merge *merge)
{
    return merge->size;
}

bool evt_merge_pop(struct evt_merge *merge, struct evt_item *item)
{
    GQueue *queue = fibheap_extract_min(merge->heads);

    if (!queue)
        return false;

    g_autofree struct evt_item *first = g_queue_pop_head(queue);
    const struct evt_item *second = g_queue_peek_head(queue);

    *item = *first;
    merge->size--;
    if (second)
        fibheap_insert(merge->heads, second->start_ns, queue);
    else
        g_hash_table_remove(merge->queues, GUINT_TO_POINTER(item->op.stream));
    return true;
}
