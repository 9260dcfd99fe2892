/* Trouble inside a traced process: said once on stderr, and kept for the trace. */
#ifndef EVT_BASE_WARN_H
#define EVT_BASE_WARN_H

enum evt_warning {
    EVT_WARN_START,
    EVT_WARN_HOOK,
    EVT_WARN_SLOT_WANTED,
    EVT_WARN_UNKNOWN_ENTRY,
    EVT_WARN_CALIBRATION,
    EVT_WARN_DROPPED,
    EVT_WARN_EVENTS,
    EVT_WARN_FAULT,
    EVT_WARN_UNFINISHED,
    EVT_WARN_WRITE,
    EVT_WARN_COUNT
};

/* Only the first warning of each code counts. Thread-safe; keeps errno. */
void evt_warn(enum evt_warning code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The text given for `code`, or NULL. It lasts as long as the process. */
const char *evt_warning_text(enum evt_warning code);

#endif
