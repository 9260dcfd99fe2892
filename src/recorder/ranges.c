#include "recorder/ranges.h"

#include "evtrace.h"
#include "recorder/thread.h"

int evt_ranges_push(const char *name)
{
    struct evt_thread *thread = evt_thread_get();

    if (!name)
        return EVTRACE_ERROR_ARGUMENT;
    if (!thread)
        return EVTRACE_ERROR_MEMORY;

    /* A push that fails is still counted, so that its pop does not close the range around it. */
    bool too_deep = thread->label && thread->label->depth >= EVTRACE_MAX_RANGE_DEPTH;
    struct evt_label *label =
        too_deep || thread->failed_pushes ? NULL : evt_label_new(thread->label, name);

    if (!label) {
        thread->failed_pushes++;
        return too_deep ? EVTRACE_ERROR_TOO_DEEP : EVTRACE_ERROR_MEMORY;
    }
    thread->label = label;
    return EVTRACE_OK;
}

int evt_ranges_pop(void)
{
    struct evt_thread *thread = evt_thread_get();

    if (thread && thread->failed_pushes) {
        thread->failed_pushes--;
        return EVTRACE_OK;
    }
    if (!thread || !thread->label)
        return EVTRACE_ERROR_UNBALANCED;

    struct evt_label *label = thread->label;

    if (evt_mode() == EVT_MODE_RECORDING)
        evt_thread_add_span(thread, EVT_KIND_RANGE, label->opened_ns);
    thread->label = evt_label_ref(label->parent);
    evt_label_unref(label);
    return EVTRACE_OK;
}
