#include "core/presence.h"

#include <pthread.h>
#include <sched.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GQueue threads;

void evt_presence_add(struct evt_presence *presence)
{
    presence->link = (GList){.data = presence};
    pthread_mutex_lock(&lock);
    g_queue_push_tail_link(&threads, &presence->link);
    pthread_mutex_unlock(&lock);
}

void evt_presence_remove(struct evt_presence *presence)
{
    pthread_mutex_lock(&lock);
    g_queue_unlink(&threads, &presence->link);
    pthread_mutex_unlock(&lock);
}

void evt_presence_keep_only(struct evt_presence *own)
{
    pthread_mutex_init(&lock, NULL);
    g_queue_init(&threads);
    if (own) {
        own->label_locked = false;
        evt_presence_add(own);
    }
}

/* Held for one load or store, and cheaper than a mutex on the way out. */
static void lock_label(struct evt_presence *presence)
{
    while (atomic_exchange_explicit(&presence->label_locked, true, memory_order_acquire))
        sched_yield();
}

static void unlock_label(struct evt_presence *presence)
{
    atomic_store_explicit(&presence->label_locked, false, memory_order_release);
}

struct evt_label *evt_presence_swap_label(struct evt_presence *presence, struct evt_label *label)
{
    struct evt_label *before = presence->label;

    lock_label(presence);
    presence->label = label;
    unlock_label(presence);
    return before;
}

int64_t evt_presence_oldest_call(bool with_syncs)
{
    int64_t oldest = INT64_MAX;

    pthread_mutex_lock(&lock);
    for (const GList *link = threads.head; link; link = link->next) {
        const struct evt_presence *presence = link->data;
        const struct evt_call *call = presence->call;
        int64_t began = presence->call_ns;

        if (call && (with_syncs || call->action != EVT_DO_SYNC))
            oldest = MIN(oldest, began);
    }
    pthread_mutex_unlock(&lock);
    return oldest;
}

void evt_presence_each(void (*visit)(const struct evt_sighting *, void *), void *data)
{
    pthread_mutex_lock(&lock);
    for (const GList *link = threads.head; link; link = link->next) {
        struct evt_presence *presence = link->data;

        lock_label(presence);

        struct evt_label *label = evt_label_ref(presence->label);

        unlock_label(presence);

        visit(&(struct evt_sighting){presence->call, label}, data);
        evt_label_unref(label);
    }
    pthread_mutex_unlock(&lock);
}
