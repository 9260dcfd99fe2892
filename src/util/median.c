#include "util/median.h"

#include <stdlib.h>

enum {
    FEW_VALUES = 64 /* for these, qsort() spends most of its time on calls */
};

int evt_compare_int64(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

static void sort_by_insertion(int64_t *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        int64_t value = values[i];
        size_t place = i;

        for (; place > 0 && values[place - 1] > value; place--)
            values[place] = values[place - 1];
        values[place] = value;
    }
}

int64_t evt_median(int64_t *values, size_t count)
{
    if (count > FEW_VALUES)
        qsort(values, count, sizeof *values, evt_compare_int64);
    else
        sort_by_insertion(values, count);
    return values[count / 2];
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

void evt_sort_doubles(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
}
