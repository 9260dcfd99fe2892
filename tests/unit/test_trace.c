#include <string.h>

#include "builder.h"
#include "trace/reader.h"
#include "unit.h"

enum {
    SEGMENTS = 4,
    OPS_IN_SEGMENT = 10,
    OPS = SEGMENTS * OPS_IN_SEGMENT
};

static int64_t random_time(GRand *random)
{
    return (int64_t)g_rand_int(random) << g_rand_int_range(random, 0, 22);
}

static void make_op(GRand *random, struct evt_op *op)
{
    memset(op, 0, sizeof *op);
    op->kind = (uint8_t)g_rand_int_range(random, EVT_KIND_KERNEL, EVT_KIND_COUNT);
    op->flags = g_rand_int(random) & EVT_STORED_FLAGS;
    op->correlation = random_time(random);
    op->enter_ns = random_time(random);
    op->call_ns = op->enter_ns + random_time(random);
    op->return_ns = op->call_ns + random_time(random);
    op->leave_ns = op->return_ns + random_time(random);
    op->start_gpu = op->flags & EVT_FLAG_TIMED ? -random_time(random) : 0;
    op->stop_gpu = op->flags & EVT_FLAG_TIMED ? random_time(random) : 0;
    op->stream = g_rand_int(random);
    op->tid = g_rand_int(random);
    op->stratum = g_rand_boolean(random) ? g_rand_int(random) : 0;
    if (op->kind == EVT_KIND_KERNEL) {
        op->kernel = op->dynamic_shared = g_rand_int(random);
        for (int i = 0; i < 3; i++)
            op->block[i] = ~(op->grid[i] = g_rand_int(random));
    } else {
        op->bytes = UINT64_MAX - g_rand_int(random);
        op->source = (uint8_t)g_rand_int_range(random, 0, EVT_MEMORY_COUNT);
    }
}

/* Sets `ends` to where each segment ends. */
static GByteArray *random_trace(guint32 seed, struct evt_op ops[OPS], size_t ends[SEGMENTS])
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct builder builder = builder_new();

    for (int i = 0; i < OPS; i++) {
        make_op(random, &ops[i]);
        evt_segment_add_op(&builder.segment, EVT_RECORD_OP, &ops[i]);
        if (i % OPS_IN_SEGMENT == OPS_IN_SEGMENT - 1) {
            builder_flush(&builder, i == OPS - 1);
            ends[i / OPS_IN_SEGMENT] = builder.bytes->len;
        }
    }
    return builder.bytes;
}

static bool same_op(const struct evt_op *a, const struct evt_op *b)
{
    return memcmp(a, b, offsetof(struct evt_op, destination) + 1) == 0;
}

static size_t read_all(struct evt_trace *trace, struct evt_op *ops, size_t most)
{
    struct evt_reader *reader = evt_reader_new(trace);
    struct evt_range *range;
    size_t count = 0;

    for (; count < most && evt_reader_next(reader, &ops[count], &range); count++)
        evt_range_unref(range);
    evt_reader_free(reader);
    return count;
}

TEST(trace, operations_come_back_as_they_were_written)
{
    for (guint32 seed = 0; seed < 50; seed++) {
        struct evt_op written[OPS], read[OPS + 1];
        size_t ends[SEGMENTS];
        g_autoptr(GByteArray) bytes = random_trace(seed, written, ends);
        struct evt_trace *trace = open_bytes(bytes, bytes->len, NULL);

        CU_ASSERT(trace->complete && trace->warnings->len == 0);
        CU_ASSERT_EQUAL_FATAL(read_all(trace, read, OPS + 1), OPS);
        for (int i = 0; i < OPS; i++)
            CU_ASSERT(same_op(&read[i], &written[i]));
        evt_trace_free(trace);
    }
}

TEST(trace, a_cut_at_any_byte_leaves_the_whole_segments)
{
    struct evt_op ops[OPS];
    size_t ends[SEGMENTS], whole = 0;
    g_autoptr(GByteArray) bytes = random_trace(1, ops, ends);

    for (size_t length = sizeof(struct evt_file_header); length < bytes->len; length++) {
        struct evt_trace *trace = open_bytes(bytes, length, NULL);

        whole += length == ends[whole];
        CU_ASSERT_EQUAL(read_all(trace, ops, OPS), whole * OPS_IN_SEGMENT);
        CU_ASSERT(!trace->complete && trace->warnings->len > 0);
        evt_trace_free(trace);
    }
}

TEST(trace, damage_to_any_byte_costs_one_segment)
{
    struct evt_op ops[OPS];
    size_t ends[SEGMENTS];
    g_autoptr(GByteArray) bytes = random_trace(2, ops, ends);

    for (size_t at = sizeof(struct evt_file_header); at < bytes->len; at++) {
        bytes->data[at] ^= 0x10;

        struct evt_trace *trace = open_bytes(bytes, bytes->len, NULL);

        CU_ASSERT_EQUAL(read_all(trace, ops, OPS), OPS - OPS_IN_SEGMENT);
        CU_ASSERT(!trace->complete);
        evt_trace_free(trace);
        bytes->data[at] ^= 0x10;
    }
}

TEST(trace, a_newer_major_version_is_refused_and_a_newer_minor_one_is_read)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GByteArray) bytes = builder_new().bytes;

    bytes->data[offsetof(struct evt_file_header, minor)] = 9;

    struct evt_trace *trace = open_bytes(bytes, bytes->len, NULL);

    CU_ASSERT_PTR_NOT_NULL(trace);
    evt_trace_free(trace);
    bytes->data[offsetof(struct evt_file_header, major)]++;
    CU_ASSERT_PTR_NULL(open_bytes(bytes, bytes->len, &error));
    CU_ASSERT(error && strstr(error->message, "upgrade"));
}

TEST(trace, unknown_records_and_fields_are_skipped)
{
    /* A record of kind 99; then a kernel with one number and one string too many. */
    static const uint8_t records[] = {99, 2,   7, 7,  EVT_RECORD_KERNEL, 9, 4, 2, 64, 0, 8,
                                      1,  'k', 1, 'x'};
    struct evt_cursor cursor = {records, records + sizeof records}, fields;
    g_autoptr(GStringChunk) strings = g_string_chunk_new(64);
    union evt_description read;
    uint64_t kind;

    CU_ASSERT(evt_decode_record(&cursor, &kind, &fields) && kind == 99);
    CU_ASSERT_FATAL(evt_decode_record(&cursor, &kind, &fields));
    evt_decode_description(fields, EVT_RECORD_KERNEL, strings, &read);
    CU_ASSERT(read.kernel.id == 1 && read.kernel.registers == 32);
    CU_ASSERT_STRING_EQUAL(read.kernel.name, "k");
    CU_ASSERT(!evt_decode_record(&cursor, &kind, &fields));
}

TEST(trace, a_pending_operation_counts_once)
{
    struct builder builder = builder_new();
    struct evt_op ops[3], op = {.kind = EVT_KIND_KERNEL};

    for (op.correlation = 1; op.correlation <= 2; op.correlation++)
        evt_segment_add_op(&builder.segment, EVT_RECORD_PENDING, &op);
    builder_flush(&builder, false);
    op.correlation = 2;
    op.flags = EVT_FLAG_TIMED;
    evt_segment_add_op(&builder.segment, EVT_RECORD_OP, &op);
    builder_flush(&builder, false);

    struct evt_trace *trace = open_bytes(builder.bytes, builder.bytes->len, NULL);

    CU_ASSERT_EQUAL_FATAL(read_all(trace, ops, 3), 2);
    CU_ASSERT(ops[0].correlation == 2 && ops[0].flags == EVT_FLAG_TIMED);
    CU_ASSERT(ops[1].correlation == 1 && ops[1].flags == EVT_FLAG_UNFINISHED);
    evt_trace_free(trace);
    g_byte_array_unref(builder.bytes);
}
