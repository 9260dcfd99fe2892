/* The calibration's experiments. */
#ifndef EVT_CALIBRATE_MEASURE_H
#define EVT_CALIBRATE_MEASURE_H

#include "core/gpu_clock.h"

/* Takes a few milliseconds on the clock's private stream, whose context is current. Returns NULL,
 * or why `bias` cannot be trusted. */
const char *evt_measure_bias(struct evt_gpu_clock *clock, struct evt_bias *bias);

#endif
