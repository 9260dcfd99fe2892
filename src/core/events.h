/* A context's spare events, which all its streams share.
 *
 * cuEventCreate waits until no other thread is inside a launch, which takes milliseconds where
 * several launch without pause. With one pool, it is called only while the context as a whole has
 * more in flight than ever before, however that is spread over its streams. */
#ifndef EVT_CORE_EVENTS_H
#define EVT_CORE_EVENTS_H

#include <glib.h>
#include <pthread.h>

#include "driver/cuda.h"

enum {
    EVT_HANDFUL = 32
};

/* A few events in one thread's hands, to save locking for each. Starts out zeroed. */
struct evt_handful {
    unsigned count;
    unsigned last_drawn; /* doubles, so that a stream with little work holds few */
    CUevent events[EVT_HANDFUL];
};

struct evt_events {
    CUcontext context;
    pthread_mutex_t drawing; /* held while events are created; nobody waits for it for long */
    pthread_mutex_t lock;    /* of `spare`, and never held across a call */
    GArray *spare;
};

void evt_events_init(struct evt_events *events, CUcontext context);

/* No event is touched. */
void evt_events_clear(struct evt_events *events);

/* Fills an empty handful. False if it gets none. */
bool evt_events_draw(struct evt_events *events, struct evt_handful *handful);

/* Empties the handful into the pool. Events may still be pending. */
void evt_events_return(struct evt_events *events, struct evt_handful *handful);

/* Moves `*event`, unless it is NULL, into the handful, and that into the pool when it is full. */
void evt_events_gather(struct evt_events *events, struct evt_handful *handful, CUevent *event);

/* Destroys the spare ones. The context is current. */
void evt_events_trim(struct evt_events *events);

#endif
