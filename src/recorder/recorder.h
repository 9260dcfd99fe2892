/* What every hook calls around a driver call:
 *
 *     thread = evt_recorder_claim(call);   if NULL, do nothing more
 *     point thread->args.words at the arguments, until the exit
 *     evt_recorder_enter(thread);
 *     the driver's call
 *     evt_recorder_exit(thread, result);
 *
 * The hook keeps errno. */
#ifndef EVT_RECORDER_RECORDER_H
#define EVT_RECORDER_RECORDER_H

#include "base/options.h"
#include "recorder/thread.h"

/* `options` must last as long as the process. Calls are ignored until evt_state.mode is set. */
void evt_recorder_configure(const struct evt_options *options);

struct evt_thread *evt_recorder_claim(const struct evt_call *call);
void evt_recorder_enter(struct evt_thread *thread);
void evt_recorder_exit(struct evt_thread *thread, CUresult result);

#endif
