#include "analysis/occupancy.h"

#include <math.h>

enum {
    WARP = 32,
    REGISTER_UNIT = 256, /* a warp's registers are allocated in these */
    SCHEDULERS = 4,      /* each has its own part of the register file */
    SHARED_UNIT = 128,
    SHARED_RESERVED = 1024, /* for each block, from compute capability 8 on */
};

static double round_up(double value, double unit)
{
    return ceil(value / unit) * unit;
}

static double volume(const uint32_t size[3])
{
    return (double)size[0] * size[1] * size[2];
}

static double resident_blocks(const struct evt_device_info *device,
                              const struct evt_kernel_info *kernel, const struct evt_op *op,
                              double warps)
{
    double blocks = fmin(floor((double)device->threads_per_multiprocessor / WARP / warps),
                         (double)device->blocks_per_multiprocessor);
    double shared = (double)kernel->static_shared + op->dynamic_shared +
                    (device->major >= 8 ? SHARED_RESERVED : 0);

    if (kernel->registers > 0) {
        double each = floor((double)device->registers_per_multiprocessor / SCHEDULERS /
                            round_up((double)kernel->registers * WARP, REGISTER_UNIT));

        blocks = fmin(blocks, floor(each * SCHEDULERS / warps));
    }
    if (shared > 0)
        blocks = fmin(blocks, floor((double)device->shared_per_multiprocessor /
                                    round_up(shared, SHARED_UNIT)));
    return blocks;
}

struct evt_occupancy evt_occupancy(const struct evt_device_info *device,
                                   const struct evt_kernel_info *kernel, const struct evt_op *op)
{
    if (!device || !kernel || device->multiprocessors <= 0 ||
        device->threads_per_multiprocessor <= 0 || volume(op->block) == 0)
        return (struct evt_occupancy){0};

    double warps = ceil(volume(op->block) / WARP);
    double blocks = volume(op->grid) / (double)device->multiprocessors;
    double resident = resident_blocks(device, kernel, op, warps);
    double share_of_block = warps * WARP / (double)device->threads_per_multiprocessor;

    return (struct evt_occupancy){blocks, blocks * volume(op->block) / WARP,
                                  resident * share_of_block,
                                  fmin(resident, blocks) * share_of_block};
}
