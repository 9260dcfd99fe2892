#ifndef EVT_UTIL_MEDIAN_H
#define EVT_UTIL_MEDIAN_H

#include <stddef.h>
#include <stdint.h>

/* A qsort() comparison of int64_t values, or of structs that begin with one. */
int evt_compare_int64(const void *left, const void *right);

/* Sorts `values`, of which there is at least one, and returns the middle one. */
int64_t evt_median(int64_t *values, size_t count);

void evt_sort_doubles(double *values, size_t count);

#endif
