/* Robust estimates from a few noisy values. */
#ifndef EVT_BENCH_STATISTICS_H
#define EVT_BENCH_STATISTICS_H

#include <stddef.h>

/* The median of at least one value, in any order. From eight on it is the mean of the middle two
 * fifths, which is finer than the timer's step. */
double evt_middle(const double *values, size_t count);

/* Of so many values, how many it leaves out at either end. */
size_t evt_middle_skips(size_t count);

/* Half the width of a 99% confidence interval for evt_middle(). Infinite for a single value. */
double evt_middle_error(const double *values, size_t count);

#endif
