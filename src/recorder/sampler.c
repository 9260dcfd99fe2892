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
    uint32_t count;
};

struct evt_sampler {
    uint32_t period;
    uint64_t seed;
    uint64_t launches;
    uint64_t history;
    struct tally shapes[TABLE_SIZE];
    struct tally places[TABLE_SIZE];
};

struct evt_sampler *evt_sampler_new(uint32_t period, uint64_t seed)
{
    struct evt_sampler *sampler = calloc(1, sizeof *sampler);

    if (sampler) {
        sampler->period = period;
        sampler->seed = seed;
    }
    return sampler;
}

static uint64_t hash_shape(const struct evt_op *op)
{
    uint64_t hash = evt_mix((uint64_t)op->kernel << 32 | op->dynamic_shared, op->kind);

    hash = evt_mix(hash, op->bytes << 8 | (unsigned)op->source << 4 | op->destination);
    for (int i = 0; i < 3; i++)
        hash = evt_mix(hash, (uint64_t)op->grid[i] << 32 | op->block[i]);
    return hash;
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

/* Whether launch number `index` of a series is the one drawn from its run. */
static bool drawn(const struct evt_sampler *sampler, uint64_t series, uint32_t index)
{
    uint64_t random = evt_mix(evt_mix(sampler->seed, series), index / sampler->period);

    return (uint32_t)(random >> 32) % sampler->period == index % sampler->period;
}

void evt_sampler_choose(struct evt_sampler *sampler, struct evt_op *op)
{
    uint64_t shape_hash = hash_shape(op);
    uint64_t place_hash = evt_mix(shape_hash, sampler->history);
    struct tally *shape = find(sampler->shapes, shape_hash);
    struct tally *place = find(sampler->places, place_hash);
    bool rare = (op->flags & EVT_FLAG_FIRST) || (shape && shape->count < RARE_LAUNCHES) ||
                (place && place->count == 0);
    /* A program with no pattern fills the tables; its strata then get coarser. */
    uint64_t series = place ? place_hash : shape ? shape_hash : evt_mix(op->kernel, op->kind);
    uint32_t index = place ? place->count : shape ? shape->count : (uint32_t)sampler->launches;

    op->stratum = key_of(series);
    if (!rare)
        op->flags |= drawn(sampler, series, index) ? EVT_FLAG_SAMPLED : EVT_FLAG_SKIPPED;
    if (shape)
        shape->count++;
    if (place)
        place->count++;
    sampler->launches++;
    sampler->history = sampler->history << HISTORY_SHIFT | shape_hash >> (64 - HISTORY_SHIFT);
}
