#include "core/queue.h"

#include <stdlib.h>

/* Bounds the memory of the whole process. The driver blocks launches long before a stream has this
 * many queued, so only a stalled collector gets here. */
enum {
    MOST_SLOTS = 1 << 16
};

static atomic_int slot_count;

static void join(struct evt_slot_list *list, struct evt_slot_list tail)
{
    if (!tail.first)
        return;
    if (list->first)
        list->last->next = tail.first;
    else
        list->first = tail.first;
    list->last = tail.last;
}

void evt_slot_list_append(struct evt_slot_list *list, struct evt_slot *slot)
{
    slot->next = NULL;
    join(list, (struct evt_slot_list){slot, slot});
}

struct evt_slot *evt_slot_list_shift(struct evt_slot_list *list)
{
    struct evt_slot *slot = list->first;

    if (slot)
        list->first = slot->next;
    return slot;
}

static struct evt_slot_list take_all(struct evt_queue *queue, struct evt_slot_list *list)
{
    pthread_mutex_lock(&queue->lock);
    struct evt_slot_list all = *list;
    *list = (struct evt_slot_list){0};
    pthread_mutex_unlock(&queue->lock);
    return all;
}

void evt_queue_init(struct evt_queue *queue)
{
    *queue = (struct evt_queue){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static struct evt_slot *new_slot(void)
{
    struct evt_slot *slot = NULL;

    if (atomic_fetch_add(&slot_count, 1) < MOST_SLOTS)
        slot = calloc(1, sizeof *slot);
    if (!slot)
        atomic_fetch_sub(&slot_count, 1);
    return slot;
}

bool evt_slots_are_used_up(void)
{
    return slot_count >= MOST_SLOTS;
}

void evt_slot_clear(struct evt_slot *slot)
{
    evt_label_unref(slot->label);
    slot->label = NULL;
    if (slot->replay.plan)
        evt_replay_clear(&slot->replay);
}

void evt_spares_add(struct evt_spares *spares, struct evt_slot *slot)
{
    evt_slot_list_append(&spares->lists[slot->stop != NULL], slot);
}

struct evt_slot *evt_queue_take(struct evt_queue *queue, struct evt_spares *reserve,
                                bool with_events)
{
    struct evt_slot_list *shared = &queue->spares.lists[with_events];
    struct evt_slot *slot;

    if (reserve) {
        struct evt_slot_list *own = &reserve->lists[with_events];

        if (!own->first)
            *own = take_all(queue, shared);
        slot = evt_slot_list_shift(own);
        /* The collector's core had it last; fetch it while the driver is busy with this call. */
        for (size_t line = 0; own->first && line < sizeof *slot; line += 64)
            __builtin_prefetch((char *)own->first + line, 1);
    } else {
        pthread_mutex_lock(&queue->lock);
        slot = evt_slot_list_shift(shared);
        pthread_mutex_unlock(&queue->lock);
    }
    return slot ? slot : new_slot();
}

void evt_queue_submit(struct evt_queue *queue, struct evt_slot *slot)
{
    slot->start_read = slot->announced = false;
    pthread_mutex_lock(&queue->lock);
    evt_slot_list_append(&queue->submitted, slot);
    atomic_store_explicit(&queue->submitted_count,
                          atomic_load_explicit(&queue->submitted_count, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    pthread_mutex_unlock(&queue->lock);
}

void evt_queue_put_back(struct evt_queue *queue, struct evt_slot *slot)
{
    evt_slot_clear(slot);
    pthread_mutex_lock(&queue->lock);
    evt_spares_add(&queue->spares, slot);
    pthread_mutex_unlock(&queue->lock);
}

void evt_queue_collect(struct evt_queue *queue, struct evt_slot_list *pending)
{
    join(pending, take_all(queue, &queue->submitted));
}

void evt_queue_recycle(struct evt_queue *queue, struct evt_spares *finished, uint64_t count)
{
    pthread_mutex_lock(&queue->lock);
    for (int kind = 0; kind < EVT_SLOT_KINDS; kind++)
        join(&queue->spares.lists[kind], finished->lists[kind]);
    pthread_mutex_unlock(&queue->lock);
    atomic_fetch_add(&queue->finished_count, count);
}

void evt_spares_free(struct evt_spares *spares, bool events_live)
{
    for (int kind = 0; kind < EVT_SLOT_KINDS; kind++) {
        for (struct evt_slot *slot; (slot = evt_slot_list_shift(&spares->lists[kind]));) {
            if (events_live && slot->start)
                evt_cuda.event_destroy(slot->start);
            if (events_live && slot->stop)
                evt_cuda.event_destroy(slot->stop);
            free(slot);
            atomic_fetch_sub(&slot_count, 1);
        }
    }
}

void evt_queue_trim(struct evt_queue *queue, bool events_live)
{
    struct evt_spares spares;

    for (int kind = 0; kind < EVT_SLOT_KINDS; kind++)
        spares.lists[kind] = take_all(queue, &queue->spares.lists[kind]);
    evt_spares_free(&spares, events_live);
}

void evt_queue_clear(struct evt_queue *queue)
{
    for (struct evt_slot *slot; (slot = evt_slot_list_shift(&queue->submitted));)
        evt_queue_put_back(queue, slot);
    evt_queue_trim(queue, false);
}
