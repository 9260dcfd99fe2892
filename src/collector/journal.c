#include "collector/journal.h"

#include <string.h>

#include "base/warn.h"
#include "core/registry.h"
#include "core/state.h"
#include "driver/calls.h"
#include "trace/segment.h"

enum {
    FULL_SEGMENT = 1 << 20,
    NEARBY_ANCHORS = 4
};

/* The anchors around a context's operations. */
struct anchors {
    struct evt_anchor recent[NEARBY_ANCHORS];
    unsigned count;
    unsigned still_wanted;
};

struct evt_journal {
    struct evt_sink *sink;
    const struct evt_process_info *process;
    struct evt_segment segment;
    uint64_t sequence;
    int64_t finished_ops; /* in this segment */
    struct evt_counts written_counts;
    int written_warnings;
    GHashTable *streams; /* struct evt_stream_info, by stream object */
    GHashTable *anchors; /* struct anchors, by context id */
    /* For each kind of record, the ids that this segment describes. */
    GHashTable *described[EVT_RECORD_COUNT];
    int64_t last_asked[EVT_RECORD_COUNT];
};

struct evt_journal *evt_journal_new(struct evt_sink *sink, const struct evt_process_info *process)
{
    struct evt_journal *journal = g_new0(struct evt_journal, 1);

    journal->sink = sink;
    journal->process = process;
    journal->streams = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    journal->anchors = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (int i = 0; i < EVT_RECORD_COUNT; i++)
        journal->described[i] = g_hash_table_new(NULL, NULL);
    return journal;
}

/* True the first time that it is asked about this id in this segment. */
static bool is_new(struct evt_journal *journal, enum evt_record record, int64_t id)
{
    if (journal->last_asked[record] == id + 1)
        return false;
    journal->last_asked[record] = id + 1;
    return g_hash_table_add(journal->described[record], GSIZE_TO_POINTER(id + 1));
}

static bool describe(struct evt_journal *journal, enum evt_record record, const void *description)
{
    if (!is_new(journal, record, *(const int64_t *)description))
        return false;
    evt_segment_describe(&journal->segment, record, description);
    return true;
}

static struct anchors *anchors_of(struct evt_journal *journal, int64_t context)
{
    struct anchors *anchors = g_hash_table_lookup(journal->anchors, GSIZE_TO_POINTER(context));

    if (!anchors) {
        anchors = g_new0(struct anchors, 1);
        g_hash_table_insert(journal->anchors, GSIZE_TO_POINTER(context), anchors);
    }
    return anchors;
}

void evt_journal_add_anchor(struct evt_journal *journal, const struct evt_anchor *anchor)
{
    struct anchors *anchors = anchors_of(journal, anchor->context);

    anchors->recent[anchors->count++ % NEARBY_ANCHORS] = *anchor;
    if (g_hash_table_contains(journal->described[EVT_RECORD_CONTEXT],
                              GSIZE_TO_POINTER(anchor->context + 1)))
        anchors->still_wanted = NEARBY_ANCHORS;
    if (anchors->still_wanted) {
        anchors->still_wanted--;
        evt_segment_describe(&journal->segment, EVT_RECORD_ANCHOR, anchor);
    }
}

static void describe_context(struct evt_journal *journal, const struct evt_context *context)
{
    if (!describe(journal, EVT_RECORD_CONTEXT, &context->info))
        return;
    describe(journal, EVT_RECORD_DEVICE, &context->device);

    struct anchors *anchors = anchors_of(journal, context->info.id);

    for (unsigned i = 0; i < MIN(anchors->count, NEARBY_ANCHORS); i++)
        evt_segment_describe(&journal->segment, EVT_RECORD_ANCHOR, &anchors->recent[i]);
    anchors->still_wanted = NEARBY_ANCHORS;
}

static uint32_t describe_stream(struct evt_journal *journal, const struct evt_stream *stream)
{
    struct evt_stream_info *info = g_hash_table_lookup(journal->streams, stream);

    if (!info) {
        info = g_new(struct evt_stream_info, 1);
        *info =
            (struct evt_stream_info){stream->number, stream->context->info.id, stream->kind, ""};
        g_hash_table_insert(journal->streams, (void *)stream, info);
    }
    if (describe(journal, EVT_RECORD_STREAM, info))
        describe_context(journal, stream->context);
    return (uint32_t)info->id;
}

/* Parents come first. */
static void describe_label(struct evt_journal *journal, const struct evt_label *label)
{
    const struct evt_label *missing[EVT_MAX_LABEL_DEPTH];
    int count = 0;

    for (; label && count < EVT_MAX_LABEL_DEPTH; label = label->parent) {
        if (!is_new(journal, EVT_RECORD_LABEL, label->info.id))
            break;
        missing[count++] = label;
    }
    while (count > 0)
        evt_segment_describe(&journal->segment, EVT_RECORD_LABEL, &missing[--count]->info);
}

static void describe_caller(struct evt_journal *journal, const struct evt_op *op)
{
    if (op->call)
        describe(journal, EVT_RECORD_CALL,
                 &(struct evt_name_info){op->call, evt_calls[op->call - 1].symbol});
    if (is_new(journal, EVT_RECORD_THREAD, op->tid)) {
        char name[EVT_THREAD_NAME_SIZE];

        evt_registry_thread_name(op->tid, name);
        evt_segment_describe(&journal->segment, EVT_RECORD_THREAD,
                             &(struct evt_name_info){op->tid, name});
    }
}

void evt_journal_add(struct evt_journal *journal, const struct evt_stream *stream,
                     struct evt_slot *slot, bool finished)
{
    struct evt_op op = slot->op;

    if (stream->context)
        op.stream = describe_stream(journal, stream);
    if (slot->kernel)
        describe(journal, EVT_RECORD_KERNEL, slot->kernel);
    describe_label(journal, slot->label);
    describe_caller(journal, &op);
    if (!finished)
        op.flags &= ~(uint32_t)EVT_FLAG_TIMED;
    evt_segment_add_op(&journal->segment, finished ? EVT_RECORD_OP : EVT_RECORD_PENDING, &op);
    journal->finished_ops += finished;
    if (journal->segment.length >= FULL_SEGMENT)
        evt_journal_flush(journal, false);
}

void evt_journal_forget_stream(struct evt_journal *journal, const struct evt_stream *stream)
{
    g_hash_table_remove(journal->streams, stream);
}

void evt_journal_forget_context(struct evt_journal *journal, const struct evt_context *context)
{
    g_hash_table_remove(journal->anchors, GSIZE_TO_POINTER(context->info.id));
}

static int count_warnings(void)
{
    int count = 0;

    for (int code = 0; code < EVT_WARN_COUNT; code++)
        count += evt_warning_text(code) != NULL;
    return count;
}

static void describe_recording(struct evt_journal *journal, const struct evt_counts *counts)
{
    journal->written_counts = *counts;
    journal->written_warnings = count_warnings();
    evt_segment_describe(&journal->segment, EVT_RECORD_PROCESS, journal->process);
    evt_segment_describe(&journal->segment, EVT_RECORD_COUNTS, counts);
    for (int code = 0; code < EVT_WARN_COUNT; code++) {
        struct evt_name_info warning = {code, evt_warning_text(code)};

        if (warning.name)
            evt_segment_describe(&journal->segment, EVT_RECORD_WARNING, &warning);
    }
}

void evt_journal_flush(struct evt_journal *journal, bool last)
{
    struct evt_counts counts = {evt_state.dropped, evt_state.filtered, evt_state.captured};
    size_t length = 0;

    if (!last && journal->sequence > 0 && journal->segment.length == 0 &&
        journal->written_warnings == count_warnings() &&
        memcmp(&counts, &journal->written_counts, sizeof counts) == 0)
        return;
    describe_recording(journal, &counts);
    if (last)
        evt_segment_describe(&journal->segment, EVT_RECORD_END, &counts);

    uint8_t *data = evt_segment_finish(&journal->segment, journal->sequence++, &length);

    if (!data || !evt_sink_write(journal->sink, data, length))
        evt_state.dropped += journal->finished_ops;
    journal->finished_ops = 0;
    memset(journal->last_asked, 0, sizeof journal->last_asked);
    for (int i = 0; i < EVT_RECORD_COUNT; i++)
        g_hash_table_remove_all(journal->described[i]);
}
