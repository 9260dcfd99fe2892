/* The calibration's experiments. */
#ifndef EVT_CALIBRATE_MEASURE_H
#define EVT_CALIBRATE_MEASURE_H

#include "core/context.h"

/* Takes a few milliseconds on the private stream of the context, which is current. Returns NULL,
 * or why `bias` cannot be trusted. */
const char *evt_measure_bias(struct evt_context *context, struct evt_bias *bias);

#endif
