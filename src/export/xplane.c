#include "export/xplane.h"

#include "export/dictionary.h"
#include "export/protobuf.h"

/* Field numbers of xplane.proto, a message on each line. */
/* clang-format off */
enum {
    SPACE_PLANE = 1,
    PLANE_ID = 1, PLANE_NAME = 2, PLANE_LINE = 3, PLANE_EVENT_NAME = 4, PLANE_STAT_NAME = 5,
        PLANE_STAT = 6,
    LINE_ID = 1, LINE_NAME = 2, LINE_EVENT = 4,
    EVENT_NAME = 1, EVENT_OFFSET = 2, EVENT_DURATION = 3, EVENT_STAT = 4,
    STAT_NAME = 1, STAT_DOUBLE = 2, STAT_UNSIGNED = 3, STAT_INT = 4, STAT_TEXT = 5,
    MAP_KEY = 1, MAP_VALUE = 2,
    METADATA_ID = 1, METADATA_NAME = 2,
};
/* clang-format on */

struct evt_xplane {
    struct evt_spool *spool;
    GString *head;
    GString *event;   /* empty unless one is open */
    GPtrArray *lines; /* struct evt_bin */
    struct evt_dictionary event_names;
    struct evt_dictionary stat_names;
    struct evt_bin *metadata;
};

struct evt_xplane *evt_xplane_new(struct evt_spool *spool, int64_t id, const char *name)
{
    struct evt_xplane *plane = g_new(struct evt_xplane, 1);

    *plane = (struct evt_xplane){.spool = spool,
                                 .head = g_string_new(NULL),
                                 .event = g_string_new(NULL),
                                 .lines = g_ptr_array_new(),
                                 .metadata = evt_bin_new(spool)};
    evt_pb_int(plane->head, PLANE_ID, id);
    evt_pb_text(plane->head, PLANE_NAME, name);
    return plane;
}

void evt_xplane_free(struct evt_xplane *plane)
{
    evt_dictionary_clear(&plane->stat_names);
    evt_dictionary_clear(&plane->event_names);
    g_ptr_array_unref(plane->lines);
    g_string_free(plane->event, TRUE);
    g_string_free(plane->head, TRUE);
    g_free(plane);
}

struct evt_bin *evt_xline_new(struct evt_xplane *plane, int64_t id, const char *name)
{
    struct evt_bin *line = evt_bin_new(plane->spool);
    g_autoptr(GString) head = g_string_new(NULL);

    evt_pb_int(head, LINE_ID, id);
    evt_pb_text(head, LINE_NAME, name);
    evt_bin_take(line, head);
    g_ptr_array_add(plane->lines, line);
    return line;
}

static int64_t number_of(struct evt_xplane *plane, unsigned field, const char *name)
{
    int64_t number;

    if (!evt_dictionary_add(field == PLANE_EVENT_NAME ? &plane->event_names : &plane->stat_names,
                            name, &number))
        return number;

    g_autoptr(GString) entry = g_string_new(NULL);

    evt_pb_int(entry, METADATA_ID, number);
    evt_pb_text(entry, METADATA_NAME, name);
    evt_pb_wrap(entry, MAP_VALUE, 0);
    evt_pb_int(entry, MAP_KEY, number);
    evt_pb_wrap(entry, field, 0);
    evt_bin_take(plane->metadata, entry);
    return number;
}

/* Picoseconds since 1970 would overflow, so times count from the origin. */
static int64_t picoseconds(int64_t ns)
{
    return CLAMP(ns, 0, INT64_MAX / 1000) * 1000;
}

void evt_xevent_begin(struct evt_xplane *plane, const char *name, int64_t start_ns,
                      int64_t duration_ns)
{
    evt_pb_int(plane->event, EVENT_NAME, number_of(plane, PLANE_EVENT_NAME, name));
    evt_pb_int(plane->event, EVENT_OFFSET, picoseconds(start_ns));
    evt_pb_int(plane->event, EVENT_DURATION, picoseconds(duration_ns));
}

void evt_xevent_end(struct evt_xplane *plane, struct evt_bin *line)
{
    evt_pb_wrap(plane->event, LINE_EVENT, 0);
    evt_bin_take(line, plane->event);
}

/* Returns where the value goes, before evt_pb_end() with `*begun`. */
static GString *begin_stat(struct evt_xplane *plane, const char *name, size_t *begun)
{
    GString *out = plane->event->len ? plane->event : plane->head;

    *begun = evt_pb_begin(out, plane->event->len ? EVENT_STAT : PLANE_STAT);
    evt_pb_int(out, STAT_NAME, number_of(plane, PLANE_STAT_NAME, name));
    return out;
}

static void put_whole(struct evt_xplane *plane, const char *name, unsigned field, int64_t value)
{
    size_t begun;
    GString *out = begin_stat(plane, name, &begun);

    evt_pb_int(out, field, value);
    evt_pb_end(out, begun);
}

void evt_xstat_int(struct evt_xplane *plane, const char *name, int64_t value)
{
    put_whole(plane, name, STAT_INT, value);
}

void evt_xstat_unsigned(struct evt_xplane *plane, const char *name, int64_t value)
{
    put_whole(plane, name, STAT_UNSIGNED, value);
}

void evt_xstat_double(struct evt_xplane *plane, const char *name, double value)
{
    size_t begun;
    GString *out = begin_stat(plane, name, &begun);

    evt_pb_double(out, STAT_DOUBLE, value);
    evt_pb_end(out, begun);
}

void evt_xstat_text(struct evt_xplane *plane, const char *name, const char *text)
{
    size_t begun;
    GString *out = begin_stat(plane, name, &begun);

    evt_pb_text(out, STAT_TEXT, text);
    evt_pb_end(out, begun);
}

void evt_xplane_write(struct evt_xplane *plane, FILE *out)
{
    int64_t rest = evt_bin_size(plane->metadata) + evt_bins_size(plane->lines, PLANE_LINE);

    evt_pb_wrap(plane->head, SPACE_PLANE, rest);
    evt_pb_flush(plane->head, out);
    evt_bin_write(plane->metadata, out);
    evt_bins_write(plane->lines, PLANE_LINE, out);
}
