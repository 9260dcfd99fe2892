#include "collector/sink.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "base/warn.h"

enum {
    MOST_WAITING = 24 << 20
};

struct evt_sink {
    struct evt_store store; /* a file belongs to the thread; memory is under the lock */
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t wanted;
    GQueue waiting; /* GBytes */
    int references;
    atomic_size_t waiting_bytes;
    atomic_bool created;
    atomic_bool failed;
};

static void check(struct evt_sink *sink, bool succeeded)
{
    if (succeeded)
        return;
    evt_warn(EVT_WARN_WRITE, "cannot write %s: %s; tracing stops and the program runs on; %s",
             sink->store.path ? sink->store.path : "the trace", strerror(errno),
             sink->has_thread ? "record to another folder with -o" : "record to a folder");
    sink->failed = true;
}

static void destroy(struct evt_sink *sink)
{
    evt_store_clear(&sink->store);
    pthread_mutex_destroy(&sink->lock);
    pthread_cond_destroy(&sink->wanted);
    g_free(sink);
}

/* NULL once nothing more can come. */
static GBytes *await_segment(struct evt_sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    while (g_queue_is_empty(&sink->waiting) && sink->references > 0)
        pthread_cond_wait(&sink->wanted, &sink->lock);

    GBytes *bytes = g_queue_pop_head(&sink->waiting);

    pthread_mutex_unlock(&sink->lock);
    return bytes;
}

static void *run(void *pointer)
{
    struct evt_sink *sink = pointer;

    check(sink, evt_store_create(&sink->store));
    sink->created = true;
    for (GBytes *bytes; (bytes = await_segment(sink)); g_bytes_unref(bytes)) {
        gsize length;
        const void *data = g_bytes_get_data(bytes, &length);

        if (!sink->failed)
            check(sink, evt_store_append(&sink->store, data, length));
        sink->waiting_bytes -= length;
    }
    destroy(sink);
    return NULL;
}

struct evt_sink *evt_sink_new(struct evt_store store)
{
    struct evt_sink *sink = g_new0(struct evt_sink, 1);

    sink->store = store;
    sink->has_thread = store.base != NULL;
    sink->references = 1;
    pthread_mutex_init(&sink->lock, NULL);
    pthread_cond_init(&sink->wanted, NULL);
    if (!sink->has_thread) {
        check(sink, evt_store_create(&sink->store));
        sink->created = true;
    } else if (!evt_thread_spawn("evtrace-write", run, sink)) {
        g_clear_pointer(&sink, destroy);
    }
    return sink;
}

struct evt_sink *evt_sink_ref(struct evt_sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    sink->references++;
    pthread_mutex_unlock(&sink->lock);
    return sink;
}

void evt_sink_unref(struct evt_sink *sink)
{
    pthread_mutex_lock(&sink->lock);

    bool is_ours = --sink->references == 0 && !sink->has_thread;

    pthread_cond_signal(&sink->wanted);
    pthread_mutex_unlock(&sink->lock);
    if (is_ours)
        destroy(sink);
}

bool evt_sink_write(struct evt_sink *sink, uint8_t *data, size_t length)
{
    bool has_room = sink->waiting_bytes + length <= MOST_WAITING;

    pthread_mutex_lock(&sink->lock);
    if (sink->has_thread && has_room) {
        sink->waiting_bytes += length;
        g_queue_push_tail(&sink->waiting, g_bytes_new_with_free_func(data, length, free, data));
        pthread_cond_signal(&sink->wanted);
    } else {
        if (sink->store.memory && !sink->failed)
            check(sink, evt_store_append(&sink->store, data, length));
        free(data);
    }
    pthread_mutex_unlock(&sink->lock);
    return has_room;
}

static bool is_idle(void *pointer)
{
    const struct evt_sink *sink = pointer;

    return sink->created && sink->waiting_bytes == 0;
}

bool evt_sink_await(struct evt_sink *sink, int64_t deadline_ns)
{
    return evt_poll_until(is_idle, sink, deadline_ns);
}

bool evt_sink_has_failed(struct evt_sink *sink)
{
    return sink->failed;
}

const char *evt_sink_path(struct evt_sink *sink)
{
    return sink->store.path;
}

GBytes *evt_sink_steal(struct evt_sink *sink)
{
    pthread_mutex_lock(&sink->lock);

    GBytes *bytes = evt_store_steal(&sink->store);

    pthread_mutex_unlock(&sink->lock);
    return bytes;
}
