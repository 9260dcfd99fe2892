/* The panels and rows of a scene, made and named as they are first needed. */
#ifndef EVT_EXPORT_ROWS_H
#define EVT_EXPORT_ROWS_H

#include "export/export.h"

/* The host side of a process, or its work on one GPU. */
struct evt_panel {
    const struct evt_trace *trace;
    const struct evt_device_info *device; /* NULL for the host, and if the trace lacks it */
    int64_t ordinal;                      /* in the process; -1 for the host, like the next */
    int64_t gpu;                          /* in the recording */
    int64_t serial;                       /* from 1; no other panel or row has it */
    int64_t pid;                          /* the process's or the GPU's, unless that is taken */
    int64_t order;
    char *name;
    void *own; /* the painter's */
};

enum evt_row_kind {
    EVT_ROW_THREAD,
    EVT_ROW_STREAM,
    /* Lanes, for the spans that do not nest in a thread. */
    EVT_ROW_STEPS,
    EVT_ROW_RANGES,
    EVT_ROW_PAUSES,
    EVT_ROW_KINDS
};

struct evt_row {
    struct evt_panel *panel;
    enum evt_row_kind kind;
    int64_t serial;
    int64_t tid; /* the thread's or the stream's id; for a lane, one that no thread has */
    int64_t order;
    char *name;
    int64_t end_ns; /* of its last span or operation */
    GArray *covers; /* the scene's */
    void *own;      /* the painter's */
};

struct evt_row_painter {
    void (*panel)(void *data, struct evt_panel *panel);
    void (*row)(void *data, struct evt_row *row);
};

struct evt_rows;

struct evt_rows *evt_rows_new(const struct evt_recording *recording,
                              const struct evt_row_painter *painter, void *data);
void evt_rows_free(struct evt_rows *rows);

/* Turns to the next process, and frees the panels and rows of the last one. */
void evt_rows_begin(struct evt_rows *rows, const struct evt_trace *trace);

struct evt_panel *evt_rows_host(struct evt_rows *rows);
struct evt_panel *evt_rows_gpu(struct evt_rows *rows, int64_t ordinal);
struct evt_row *evt_rows_thread(struct evt_rows *rows, uint32_t tid);
struct evt_row *evt_rows_stream(struct evt_rows *rows, const struct evt_item *item);

/* The first lane of that kind that is free for the span, which it then holds. */
struct evt_row *evt_rows_lane(struct evt_rows *rows, enum evt_row_kind kind, int64_t start_ns,
                              int64_t end_ns);

/* The process's rows of one kind so far. */
const GPtrArray *evt_rows_list(const struct evt_rows *rows, enum evt_row_kind kind);

#endif
