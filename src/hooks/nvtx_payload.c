#include "hooks/nvtx_payload.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "hooks/nvtx_chain.h"
#include "hooks/nvtx_schema.h"
#include "model/payload.h"
#include "objects/counters.h"

enum {
    BYTE_TYPE = 32,
    REFERENCED_TYPE = 1022, /* memory that other payloads point into */
    RAW_TYPE = 1023,
};

/* Nested schemas can describe far more values than a program means to show, so the work and the
 * output are bounded. A range's end can add as much again. */
enum {
    MOST_PAYLOADS = 256,
    MOST_STEPS = 8192,
    MOST_FIELDS = EVT_MOST_FIELDS / 2 - 8,
    FULL_BYTES = 4096,
    MOST_ELEMENTS = 32,
    MOST_SHOWN_BYTES = 64,
    LONGEST_TEXT = 512, /* code units */
    LONGEST_PATH = 256,
    LONGEST_SEARCH = 1 << 20, /* for a terminator */
};

#define BAD SIZE_MAX /* in place of a size: the value does not fit into its payload */

struct bytes {
    const uint8_t *at;
    size_t size;
};

struct reader {
    struct evt_nvtx_event *event;
    const struct evt_nvtx_data *list;
    size_t count;
    GString *out;
    GString *path; /* the name of the value that is being read */
    unsigned steps;
    unsigned fields;
    bool is_cut;
    /* Of the member that is being read. */
    bool is_hidden;
    bool is_message;
    /* What the current payload gives the event, unless it turns out to be bad. */
    char *name;
    uint32_t category;
};

GString *evt_nvtx_event_payload(struct evt_nvtx_event *event)
{
    if (!event->payload)
        event->payload = g_string_sized_new(127);
    return event->payload;
}

void evt_nvtx_event_rename(struct evt_nvtx_event *event, char *name)
{
    g_free(event->own_name);
    event->name = event->own_name = name;
}

void evt_nvtx_event_clear(struct evt_nvtx_event *event)
{
    if (event->payload)
        g_string_free(event->payload, TRUE);
    g_free(event->own_name);
}

static uint64_t load_unsigned(const uint8_t *at, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, at, MIN(size, sizeof value));
    return value;
}

static int64_t load_signed(const uint8_t *at, size_t size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1);

    return (int64_t)((load_unsigned(at, size) ^ sign) - sign);
}

static const void *load_pointer(const uint8_t *at)
{
    const void *pointer;

    memcpy(&pointer, at, sizeof pointer);
    return pointer;
}

static double load_real(const struct evt_nvtx_type *type, const uint8_t *at)
{
    union {
        float small;
        double usual;
        long double large;
    } real = {.large = 0};

    if (type->form == EVT_NVTX_HALF) {
        unsigned bits = (unsigned)load_unsigned(at, 2), fraction = bits & 1023;
        int exponent = bits >> 10 & 31;
        double size = exponent == 31
                          ? (fraction ? NAN : INFINITY)
                          : ldexp(fraction + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);

        return bits >> 15 ? -size : size;
    }
    /* A bfloat16 is the upper half of a float. */
    memcpy((char *)&real + (type->form == EVT_NVTX_BFLOAT ? 2 : 0), at, type->size);
    if (type->size <= sizeof real.small)
        return real.small;
    return type->size == sizeof real.usual ? real.usual : (double)real.large;
}

/* Whether the current value is to become a field. */
static bool takes_field(struct reader *reader)
{
    if (reader->is_hidden)
        return false;
    reader->is_cut |= reader->fields >= MOST_FIELDS || reader->out->len >= FULL_BYTES;
    reader->fields += !reader->is_cut;
    return !reader->is_cut;
}

/* Takes over `text`. */
static void put_text(struct reader *reader, char *text)
{
    if (reader->is_message) {
        g_free(reader->name);
        reader->name = text;
        return;
    }
    if (takes_field(reader))
        evt_payload_add_text(reader->out, reader->path->str, text);
    g_free(text);
}

static void put_address(struct reader *reader, const uint8_t *at)
{
    reader->is_message = false;
    put_text(reader, g_strdup_printf("0x%" PRIx64, load_unsigned(at, sizeof(void *))));
}

/* In code units, up to `most`. */
static size_t text_length(const uint8_t *at, size_t unit, size_t most)
{
    size_t length = 0;

    if (unit == 1) /* XLA attaches a kilobyte of it to each operation */
        return strnlen((const char *)at, most);
    while (length < most && load_unsigned(at + length * unit, unit))
        length++;
    return length;
}

/* Of at most `count` code units, which need not be aligned. */
static char *decode_text(const uint8_t *at, size_t unit, size_t count)
{
    union {
        char narrow[LONGEST_TEXT];
        gunichar2 middle[LONGEST_TEXT];
        gunichar wide[LONGEST_TEXT];
    } units;
    size_t length = text_length(at, unit, MIN(count, LONGEST_TEXT));

    memcpy(&units, at, length * unit);

    g_autofree char *text =
        unit == 1   ? g_strndup(units.narrow, length)
        : unit == 2 ? g_utf16_to_utf8(units.middle, (glong)length, &(glong){0}, NULL, NULL)
                    : g_ucs4_to_utf8(units.wide, (glong)length, NULL, NULL, NULL);
    bool goes_on =
        length == LONGEST_TEXT && count > length && load_unsigned(at + length * unit, unit);

    return g_strconcat(text ? text : "(not Unicode)", goes_on ? "..." : "", NULL);
}

static char *spell_bytes(const uint8_t *at, size_t size)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < MIN(size, MOST_SHOWN_BYTES); i++)
        g_string_append_printf(text, "%02x", at[i]);
    return g_string_free(g_string_append(text, size > MOST_SHOWN_BYTES ? "..." : ""), FALSE);
}

/* Its name, or those of its flags, or else its number. */
static char *spell_constant(const struct evt_nvtx_type *type, uint64_t value)
{
    const struct evt_nvtx_constant *end = type->constants + type->count;

    for (const struct evt_nvtx_constant *at = type->constants; at < end; at++)
        if (at->value == value)
            return g_strdup(at->name);

    GString *text = g_string_new(NULL);

    for (const struct evt_nvtx_constant *at = type->constants; at < end; at++) {
        if (at->is_flag && at->value && (value & at->value) == at->value &&
            text->len < LONGEST_TEXT) {
            g_string_append_printf(text, "%s%s", text->len ? "|" : "", at->name);
            value &= ~at->value;
        }
    }
    if (value || !text->len)
        g_string_append_printf(text, "%s%" PRIu64, text->len ? "|" : "", value);
    return g_string_free(text, FALSE);
}

static void put_scalar(struct reader *reader, const struct evt_nvtx_type *type, const uint8_t *at)
{
    const char *name = reader->path->str;

    switch (type->form) {
    case EVT_NVTX_SIGNED:
        if (takes_field(reader))
            evt_payload_add_signed(reader->out, name, load_signed(at, type->size));
        break;
    case EVT_NVTX_UNSIGNED:
        if (takes_field(reader))
            evt_payload_add_unsigned(reader->out, name, load_unsigned(at, type->size));
        break;
    case EVT_NVTX_REAL:
    case EVT_NVTX_HALF:
    case EVT_NVTX_BFLOAT:
        if (takes_field(reader))
            evt_payload_add_real(reader->out, name, load_real(type, at),
                                 type->size <= sizeof(float));
        break;
    case EVT_NVTX_ADDRESS:
        put_address(reader, at);
        break;
    case EVT_NVTX_BYTES:
        put_text(reader, spell_bytes(at, type->size));
        break;
    case EVT_NVTX_HANDLE:
        put_text(reader,
                 decode_text((const uint8_t *)evt_nvtx_string(load_pointer(at)), 1, SIZE_MAX));
        break;
    case EVT_NVTX_ENUM:
        put_text(reader, spell_constant(type, load_unsigned(at, type->size)));
        break;
    case EVT_NVTX_CATEGORY_NUMBER:
        reader->category = (uint32_t)load_unsigned(at, type->size);
        break;
    default:
        break;
    }
}

static size_t read_struct(struct reader *reader, const struct evt_nvtx_type *type, struct bytes in);

/* This and the next ones return how many bytes the value takes, or BAD. */
static size_t read_value(struct reader *reader, const struct evt_nvtx_type *type, struct bytes in)
{
    if (type->form == EVT_NVTX_STRUCT)
        return read_struct(reader, type, in);
    if (type->size > in.size)
        return BAD;
    put_scalar(reader, type, in.at);
    return type->size;
}

static size_t read_array(struct reader *reader, const struct evt_nvtx_type *type, struct bytes in,
                         uint64_t count)
{
    size_t path_length = reader->path->len;

    if (count > in.size / type->size)
        return BAD;
    if (type->form == EVT_NVTX_TEXT || type->form == EVT_NVTX_BYTES) {
        put_text(reader, type->form == EVT_NVTX_TEXT ? decode_text(in.at, type->size, count)
                                                     : spell_bytes(in.at, count * type->size));
        return count * type->size;
    }
    for (size_t i = 0; i < MIN(count, MOST_ELEMENTS); i++, reader->steps++) {
        g_string_append_printf(reader->path, "[%zu]", i);
        if (read_value(reader, type, (struct bytes){in.at + i * type->size, type->size}) == BAD)
            return BAD;
        g_string_truncate(reader->path, path_length);
    }
    if (count > MOST_ELEMENTS && takes_field(reader)) {
        g_autofree char *rest = g_strdup_printf("%" PRIu64 " more", count - MOST_ELEMENTS);

        evt_payload_add_text(reader->out, g_string_append(reader->path, "[...]")->str, rest);
        g_string_truncate(reader->path, path_length);
    }
    return count * type->size;
}

static bool is_zero(const uint8_t *at, size_t size)
{
    return !*at && memcmp(at, at + 1, size - 1) == 0;
}

static size_t read_terminated(struct reader *reader, const struct evt_nvtx_type *type,
                              struct bytes in)
{
    size_t most = MIN(in.size, LONGEST_SEARCH) / type->size;

    for (size_t count = 0; count < most; count++) {
        if (is_zero(in.at + count * type->size, type->size))
            return read_array(reader, type, in, count) == BAD ? BAD : (count + 1) * type->size;
    }
    return BAD;
}

/* The product of the integers in it, since an array can have several dimensions. */
static uint64_t length_in(const struct evt_nvtx_type *type, struct bytes in)
{
    uint64_t product = 1;

    for (size_t i = 0; i < MIN(in.size / type->size, MOST_ELEMENTS); i++) {
        const uint8_t *at = in.at + i * type->size;
        bool is_negative = type->form == EVT_NVTX_SIGNED && load_signed(at, type->size) < 0;

        if (__builtin_mul_overflow(product, is_negative ? 0 : load_unsigned(at, type->size),
                                   &product))
            return UINT64_MAX;
    }
    return product;
}

/* UINT64_MAX, which fits nowhere, if that payload holds no integers. */
static uint64_t length_in_payload(const struct reader *reader, uint64_t index)
{
    const struct evt_nvtx_data *data = index < reader->count ? &reader->list[index] : NULL;
    const struct evt_nvtx_type *type =
        data && data->bytes ? evt_nvtx_find_type(reader->event->domain, data->type) : NULL;

    if (type && type->form == EVT_NVTX_STRUCT && type->count == 1 && !type->members->is_pointer &&
        !type->members->offset)
        type = type->members->type;
    if (!type || (type->form != EVT_NVTX_SIGNED && type->form != EVT_NVTX_UNSIGNED) ||
        data->size < type->size || data->size == SIZE_MAX)
        return UINT64_MAX;
    return length_in(type, (struct bytes){data->bytes, data->size});
}

/* What may be read through a pointer, or nothing. Without the program's leave to copy, that is only
 * what lies in a payload of the same call. */
static struct bytes follow(const struct reader *reader, const struct evt_nvtx_member *member,
                           const uint8_t *pointer)
{
    for (size_t i = 0; pointer && i < reader->count; i++) {
        const struct evt_nvtx_data *data = &reader->list[i];
        size_t offset = (uintptr_t)pointer - (uintptr_t)data->bytes;

        if (data->bytes && offset < data->size && (data->size != SIZE_MAX || !offset))
            return (struct bytes){pointer, data->size - offset};
    }
    return (struct bytes){member->may_point_anywhere ? pointer : NULL, SIZE_MAX - 1};
}

/* `lengths` has what the earlier members say as a length, and gets this one's. */
static size_t read_member(struct reader *reader, const struct evt_nvtx_member *member,
                          struct bytes in, uint64_t *lengths, size_t index)
{
    const struct evt_nvtx_type *type = member->type;
    struct bytes values = in;
    size_t size;

    lengths[index] = 0;
    if (member->is_pointer) {
        if (in.size < sizeof(void *))
            return BAD;
        values = follow(reader, member, load_pointer(in.at));
    }
    if (!values.at) {
        put_address(reader, in.at);
        return sizeof(void *);
    }
    if (member->extent == EVT_NVTX_ONE)
        size = read_value(reader, type, values);
    else if (member->extent == EVT_NVTX_TERMINATED)
        size = read_terminated(reader, type, values);
    else if (member->extent == EVT_NVTX_FIXED)
        size = read_array(reader, type, values, member->length);
    else
        size = read_array(reader, type, values,
                          member->extent == EVT_NVTX_BY_MEMBER
                              ? lengths[member->length]
                              : length_in_payload(reader, member->length));
    if (size == BAD)
        return BAD;
    if (type->form == EVT_NVTX_SIGNED || type->form == EVT_NVTX_UNSIGNED)
        lengths[index] = length_in(
            type, (struct bytes){values.at,
                                 size - (member->extent == EVT_NVTX_TERMINATED ? type->size : 0)});
    return member->is_pointer ? sizeof(void *) : size;
}

static size_t read_members(struct reader *reader, const struct evt_nvtx_type *type, struct bytes in,
                           uint64_t *lengths)
{
    size_t path_length = reader->path->len, end = 0;
    bool is_hidden = reader->is_hidden, is_message = reader->is_message;

    for (size_t i = 0; i < type->count && ++reader->steps < MOST_STEPS; i++) {
        const struct evt_nvtx_member *member = &type->members[i];
        uint64_t offset = evt_nvtx_member_offset(member, end);

        if (offset > in.size)
            return BAD;
        if (*member->name && path_length < LONGEST_PATH)
            g_string_append(g_string_append(reader->path, path_length ? "." : ""), member->name);
        reader->is_hidden = is_hidden || member->is_hidden;
        reader->is_message = is_message || member->is_message;

        size_t size = read_member(reader, member, (struct bytes){in.at + offset, in.size - offset},
                                  lengths, i);

        if (size == BAD)
            return BAD;
        end = offset + size;
        g_string_truncate(reader->path, path_length);
    }
    reader->is_cut |= reader->steps >= MOST_STEPS;
    reader->is_hidden = is_hidden;
    reader->is_message = is_message;
    return type->size ? type->size : end;
}

static size_t read_struct(struct reader *reader, const struct evt_nvtx_type *type, struct bytes in)
{
    uint64_t *lengths = g_new(uint64_t, type->count);
    size_t size = read_members(reader, type, in, lengths);

    g_free(lengths);
    return size;
}

static bool read_payload(struct reader *reader, const struct evt_nvtx_data *data)
{
    const struct evt_nvtx_type *type =
        evt_nvtx_find_type(reader->event->domain, data->type == RAW_TYPE ? BYTE_TYPE : data->type);
    struct bytes in = {data->bytes, data->size};

    if (!type || !in.at)
        return false;
    g_string_truncate(reader->path, 0);
    reader->is_hidden = false;
    reader->is_message = type->form == EVT_NVTX_TEXT && !reader->event->name;
    if (in.size == SIZE_MAX) { /* the program leaves the size to the tool */
        if (type->form == EVT_NVTX_TEXT)
            return read_terminated(reader, type, in) != BAD;
        in.size = data->type == RAW_TYPE ? 0 : type->size;
    }
    if (type->form != EVT_NVTX_STRUCT && (type->form == EVT_NVTX_TEXT || in.size / type->size > 1))
        return read_array(reader, type, in, in.size / type->size) != BAD;
    return read_value(reader, type, in) != BAD;
}

void evt_nvtx_read_payloads(struct evt_nvtx_event *event, const struct evt_nvtx_data *list,
                            size_t count)
{
    if (!count)
        return;
    if (!list || count > MOST_PAYLOADS) {
        evt_count_ignored_payload();
        return;
    }

    g_autoptr(GString) path = g_string_sized_new(63);
    struct reader reader = {event, list, count, evt_nvtx_event_payload(event), .path = path};

    for (const struct evt_nvtx_data *data = list; data < list + count; data++) {
        size_t length = reader.out->len;

        if (!data->size || data->type == REFERENCED_TYPE)
            continue;
        reader.category = event->category;
        if (read_payload(&reader, data)) {
            event->category = reader.category;
            if (reader.name)
                evt_nvtx_event_rename(event, g_steal_pointer(&reader.name));
        } else {
            g_string_truncate(reader.out, length);
            g_clear_pointer(&reader.name, g_free);
            evt_count_ignored_payload();
        }
    }
    if (reader.is_cut)
        evt_payload_add_text(reader.out, "...", "the rest was left out");
}
