#include "recorder/sampler.h"

#include <stdlib.h>

#include "recorder/cache.h"

enum {
    TABLE_SIZE = 1 << 14,
    LONGEST_PROBE = 8,
    RARE_LAUNCHES = 4,
    /* Each shape shifts the history by this much, so 64 bits remember the last eight. */
    HISTORY_SHIFT = 8,
};

struct tally {
    uint32_t key;
    uint32_t count; /* of its first few launches */
    uint32_t left;  /* launches in the current run */
    uint32_t drawn; /* the value of `left` at the one to time */
};

struct evt_sampler {
    uint32_t period;
    uint64_t random;
    struct tally others;
    uint64_t history;
    struct tally shapes[TABLE_SIZE];
    struct tally places[TABLE_SIZE];
};

struct evt_sampler *evt_sampler_new(uint32_t period, uint64_t seed)
{
    struct evt_sampler *sampler = calloc(1, sizeof *sampler);

    if (sampler) {
        sampler->period = period;
        sampler->random = seed;
    }
    return sampler;
}

/* The parts are mixed side by side, not in a chain: this runs on every launch. */
static uint64_t hash_shape(const struct evt_op *op)
{
    uint64_t hash = evt_mix((uint64_t)op->kernel << 32 | op->dynamic_shared, op->kind) +
                    3 * evt_mix(op->bytes << 8 | (unsigned)op->source << 4 | op->destination, 0);

    for (uint64_t i = 0; i < 3; i++)
        hash += (2 * i + 5) * evt_mix((uint64_t)op->grid[i] << 32 | op->block[i], 0);
    return evt_mix(hash, 0);
}

static uint32_t key_of(uint64_t hash)
{
    return (uint32_t)(hash >> 36) | 1; /* never 0, and four bytes as a varint */
}

/* NULL when the table is too full. */
static struct tally *find(struct tally *table, uint64_t hash)
{
    for (uint64_t i = 0; i < LONGEST_PROBE; i++) {
        struct tally *tally = &table[(hash + i) % TABLE_SIZE];

        if (tally->key == 0)
            tally->key = key_of(hash);
        if (tally->key == key_of(hash))
            return tally;
    }
    return NULL;
}

/* Whether this launch is the one drawn from its run. */
static bool draw(struct evt_sampler *sampler, struct tally *series)
{
    if (series->left == 0) {
        sampler->random = evt_mix(sampler->random, UINT64_C(0x5851f42d4c957f2d));
        series->left = sampler->period;
        series->drawn = (uint32_t)((sampler->random >> 32) * sampler->period >> 32);
    }
    return --series->left == series->drawn;
}

static bool is_among_first(struct tally *tally, uint32_t count)
{
    if (!tally || tally->count >= count)
        return false;
    tally->count++;
    return true;
}

void evt_sampler_choose(struct evt_sampler *sampler, struct evt_op *op)
{
    uint64_t shape_hash = hash_shape(op);
    struct tally *shape = find(sampler->shapes, shape_hash);
    struct tally *place = find(sampler->places, evt_mix(shape_hash, sampler->history));
    bool new_shape = is_among_first(shape, RARE_LAUNCHES), new_place = is_among_first(place, 1);
    /* A program with no pattern fills the tables; its strata then get coarser. */
    struct tally *series = place ? place : shape ? shape : &sampler->others;

    op->stratum = series->key | 1;
    if (!new_shape && !new_place && !(op->flags & EVT_FLAG_FIRST))
        op->flags |= draw(sampler, series) ? EVT_FLAG_SAMPLED : EVT_FLAG_SKIPPED;
    sampler->history = sampler->history << HISTORY_SHIFT | shape_hash >> (64 - HISTORY_SHIFT);
}
