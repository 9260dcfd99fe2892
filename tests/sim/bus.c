/* The bus between host and GPU. An event is written to host memory, so it queues with the traffic
 * of another stream's copy. A copy slows only what gets its times after the copy did. */
#include "sim.h"

enum {
    SMALLEST_LOAD = 1 << 20, /* bytes */
    UPLOAD_DELAY_NS = 8500,
    UPLOAD_DELAY_AFTER_KERNEL_NS = 7300,
    UPLOAD_STORE_DELAY_NS = 4100, /* of a kernel that stores to host memory */
    DOWNLOAD_DELAY_AFTER_KERNEL_NS = 4000,
    MEMORY_NS = 10000000, /* work behind a gate gets its times late */
};

static struct load {
    enum sim_command direction;
    int device, stream;
    int64_t start, end;
} * loads;
static size_t load_count;

static void add_load(const struct sim_item *copy)
{
    int64_t forgotten = sim_now() - MEMORY_NS;
    size_t kept = 0;

    for (size_t i = 0; i < load_count; i++)
        if (loads[i].end > forgotten)
            loads[kept++] = loads[i];
    load_count = kept;
    *SIM_APPEND(loads, load_count) = (struct load){copy->command, copy->device, copy->stream,
                                                   copy->start, copy->start + copy->duration};
}

static const struct load *load_beside(const struct sim_item *item, enum sim_command direction)
{
    for (const struct load *load = loads; load_count && load < loads + load_count; load++)
        if (load->direction == direction && load->device == item->device &&
            load->stream != item->stream && load->start <= item->start && item->start < load->end)
            return load;
    return NULL;
}

/* On some hosts, the GPU cannot fetch an idle stream's command until a download has ended. */
static int64_t wait_for_download(const struct sim_item *event)
{
    static long is_starved = -1;

    if (is_starved < 0)
        is_starved = sim_setting("SIM_DOWNLOADS_STARVE", 0);

    const struct load *load = is_starved ? load_beside(event, SIM_DOWNLOAD) : NULL;

    return load ? load->end - event->start : 0;
}

int64_t sim_bus_use(const struct sim_item *item)
{
    bool follows_kernel = item->follows == SIM_KERNEL;

    if ((item->command == SIM_UPLOAD || item->command == SIM_DOWNLOAD) &&
        item->bytes >= SMALLEST_LOAD)
        add_load(item);
    if (item->stores_to_host && load_beside(item, SIM_UPLOAD))
        return UPLOAD_STORE_DELAY_NS;
    if (item->command != SIM_EVENT)
        return 0;
    if (load_beside(item, SIM_UPLOAD))
        return follows_kernel ? UPLOAD_DELAY_AFTER_KERNEL_NS : UPLOAD_DELAY_NS;
    if (!follows_kernel)
        return wait_for_download(item);
    return load_beside(item, SIM_DOWNLOAD) ? DOWNLOAD_DELAY_AFTER_KERNEL_NS : 0;
}
