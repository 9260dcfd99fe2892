#include "bench/statistics.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "util/median.h"

enum {
    FEWEST_TO_TRIM = 8
};

/* The quantile of Student's t for a 99% interval, to within 3% from 3 degrees of freedom on. */
static double student_99(double freedom)
{
    return 2.576 + 4.9 / freedom + 14 / (freedom * freedom);
}

static double *sorted_copy(const double *values, size_t count)
{
    double *copy = memcpy(g_new(double, count), values, count * sizeof *values);

    evt_sort_doubles(copy, count);
    return copy;
}

size_t evt_middle_skips(size_t count)
{
    return count < FEWEST_TO_TRIM ? (count - 1) / 2 : count * 3 / 10;
}

static double middle_of_sorted(const double *sorted, size_t count)
{
    size_t skipped = evt_middle_skips(count);
    double sum = 0;

    for (size_t i = skipped; i < count - skipped; i++)
        sum += sorted[i];
    return sum / (double)(count - 2 * skipped);
}

double evt_middle(const double *values, size_t count)
{
    g_autofree double *sorted = sorted_copy(values, count);

    return middle_of_sorted(sorted, count);
}

/* The standard error of a trimmed mean, from the winsorized variance. An interval between ranks
 * would never narrow where the values fall into two heaps, as those of stamps do. */
double evt_middle_error(const double *values, size_t count)
{
    if (count < 2)
        return INFINITY;

    g_autofree double *sorted = sorted_copy(values, count);

    if (count < FEWEST_TO_TRIM)
        return sorted[count - 1] - sorted[0];

    size_t skipped = evt_middle_skips(count);
    double middle = middle_of_sorted(sorted, count);
    double kept = (double)(count - 2 * skipped), squares = 0;

    for (size_t i = 0; i < count; i++)
        squares += pow(sorted[CLAMP(i, skipped, count - 1 - skipped)] - middle, 2);
    return student_99(kept - 1) * sqrt(squares / (kept * (kept - 1)));
}
