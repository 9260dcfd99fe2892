#include "recorder/thread.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/registry.h"
#include "core/self.h"
#include "core/state.h"

static pthread_key_t destructor_key;

static void drop_stream(void *stream)
{
    evt_stream_unref(stream);
}

static void retire_own_streams(const struct evt_thread *thread)
{
    g_autoptr(GPtrArray) streams = evt_registry_streams();

    for (guint i = 0; i < streams->len; i++) {
        struct evt_stream *stream = streams->pdata[i];

        if (stream->key.owner == thread)
            evt_registry_retire(stream);
    }
}

static void destroy(void *pointer)
{
    struct evt_thread *thread = pointer;

    evt_self.thread = NULL;
    /* In a forked child, the registry's lock may have been held at the fork. */
    if (evt_mode() != EVT_MODE_OFF) {
        retire_own_streams(thread);
        evt_stream_unref(thread->lane);
        evt_cache_clear(&thread->streams, drop_stream);
    }
    evt_cache_clear(&thread->kernels, NULL);
    evt_label_unref(thread->label);
    free(thread->sampler);
    free(thread);
}

static void create_key(void)
{
    pthread_key_create(&destructor_key, destroy);
}

struct evt_thread *evt_thread_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!evt_self.thread && (evt_self.thread = calloc(1, sizeof *evt_self.thread))) {
        pthread_once(&once, create_key);
        pthread_setspecific(destructor_key, evt_self.thread);
    }
    return evt_self.thread;
}

/* Put off until the first record, because a range may be opened before a fork. */
static void introduce(struct evt_thread *thread)
{
    char name[16] = "";

    thread->tid = (uint32_t)syscall(SYS_gettid);
    prctl(PR_GET_NAME, name);
    evt_registry_name_thread(thread->tid, name);
}

void evt_thread_submit(struct evt_thread *thread, struct evt_stream *stream, struct evt_slot *slot)
{
    if (!thread->tid)
        introduce(thread);
    slot->op.tid = thread->tid;
    slot->op.call = thread->call ? (uint32_t)(thread->call - evt_calls) + 1 : 0;
    slot->op.label = thread->label ? (uint64_t)thread->label->info.id : 0;
    slot->label = evt_label_ref(thread->label);
    evt_queue_submit(&stream->queue, slot);
}

static struct evt_stream *lane_of(struct evt_thread *thread)
{
    if (!thread->lane) {
        struct evt_stream_key key = {.owner = thread};
        struct evt_stream *lane = evt_stream_new(&key, NULL, EVT_STREAM_NON_BLOCKING);

        thread->lane = lane ? evt_registry_add_stream(lane) : NULL;
    }
    return thread->lane;
}

void evt_thread_add_span(struct evt_thread *thread, enum evt_kind kind, int64_t start_ns)
{
    int64_t now = evt_now();
    struct evt_stream *lane = lane_of(thread);
    struct evt_slot *slot = lane ? evt_queue_take(&lane->queue, NULL, false) : NULL;

    if (!slot) {
        evt_state.dropped++;
        return;
    }
    slot->op = (struct evt_op){
        .kind = (uint8_t)kind,
        .correlation = ++evt_state.correlation,
        .enter_ns = start_ns,
        .call_ns = start_ns,
        .return_ns = now,
        .leave_ns = now,
    };
    slot->kernel = NULL;
    evt_thread_submit(thread, lane, slot);
}

bool evt_thread_keep_stream(struct evt_thread *thread, struct evt_stream *stream)
{
    struct evt_cache_entry entry = {stream->key.handle, stream->key.current, stream};

    if (thread->visit_count == 1) /* else an earlier visit of this call may be using one */
        evt_cache_bound(&thread->streams, drop_stream);
    if (evt_cache_put(&thread->streams, entry, drop_stream))
        return true;
    evt_stream_unref(stream);
    return false;
}
