#include "core/events.h"

#include <string.h>

#include "base/clock.h"
#include "base/hot.h"
#include "base/thread.h"

#define DRAWING_PATIENCE (2 * EVT_MS)

static GArray *new_list(void)
{
    return g_array_new(FALSE, FALSE, sizeof(CUevent));
}

void evt_events_init(struct evt_events *events, CUcontext context)
{
    *events = (struct evt_events){context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                                  new_list()};
}

void evt_events_clear(struct evt_events *events)
{
    g_array_unref(events->spare);
}

static void take_spare(struct evt_events *events, struct evt_handful *handful)
{
    pthread_mutex_lock(&events->lock);

    GArray *spare = events->spare;

    handful->count = MIN(handful->last_drawn, spare->len);
    if (handful->count) {
        guint left = spare->len - handful->count;

        memcpy(handful->events, &g_array_index(spare, CUevent, left),
               handful->count * sizeof(CUevent));
        g_array_set_size(spare, left);
    }
    pthread_mutex_unlock(&events->lock);
}

static void create(const struct evt_events *events, struct evt_handful *handful)
{
    struct evt_cuda_scope scope;

    if (!evt_cuda_enter(&scope, events->context))
        return;
    while (handful->count < handful->last_drawn &&
           evt_cuda.event_create(&handful->events[handful->count], CU_EVENT_DEFAULT) ==
               CUDA_SUCCESS)
        handful->count++;
    evt_cuda_leave(&scope);
}

/* Threads that run out meanwhile wait here, and so let the one that creates into the driver. */
EVT_COLD bool evt_events_draw(struct evt_events *events, struct evt_handful *handful)
{
    bool locked = evt_lock_within(&events->drawing, DRAWING_PATIENCE);

    handful->last_drawn = CLAMP(2 * handful->last_drawn, 1, EVT_HANDFUL);
    take_spare(events, handful);
    if (!handful->count)
        create(events, handful);
    if (locked)
        pthread_mutex_unlock(&events->drawing);
    return handful->count > 0;
}

void evt_events_return(struct evt_events *events, struct evt_handful *handful)
{
    if (!handful->count)
        return;
    pthread_mutex_lock(&events->lock);
    g_array_append_vals(events->spare, handful->events, handful->count);
    pthread_mutex_unlock(&events->lock);
    handful->count = 0;
}

void evt_events_gather(struct evt_events *events, struct evt_handful *handful, CUevent *event)
{
    if (!*event)
        return;
    handful->events[handful->count++] = g_steal_pointer(event);
    if (handful->count == EVT_HANDFUL)
        evt_events_return(events, handful);
}

void evt_events_trim(struct evt_events *events)
{
    g_autoptr(GArray) doomed = NULL;

    pthread_mutex_lock(&events->lock);
    if (events->spare->len) {
        doomed = events->spare;
        events->spare = new_list();
    }
    pthread_mutex_unlock(&events->lock);
    for (guint i = 0; doomed && i < doomed->len; i++)
        evt_cuda.event_destroy(g_array_index(doomed, CUevent, i));
}
