/* What the recorder was told when the recording began. */
#ifndef EVT_RECORDER_SETTINGS_H
#define EVT_RECORDER_SETTINGS_H

#include "base/options.h"

struct evt_settings {
    const struct evt_options *options;
    bool launches_block; /* CUDA_LAUNCH_BLOCKING=1 */
    bool one_connection; /* CUDA_DEVICE_MAX_CONNECTIONS=1 */
};

extern struct evt_settings evt_settings;

#endif
