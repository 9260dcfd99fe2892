/* Memory changes in the order in which work ends, and no sooner, so that a reader who does not wait
 * sees old data as on a GPU. */
#include "sim.h"

static struct sim_item **heap; /* the earliest end first */
static size_t count, capacity;

void sim_effect_queue(struct sim_item *item)
{
    size_t place = count++;

    if (count > capacity) {
        capacity = 2 * count;
        heap = sim_resize(heap, capacity * sizeof(struct sim_item *));
    }
    for (; place && heap[(place - 1) / 2]->end > item->end; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = item;
    item->references++;
}

static struct sim_item *take_earliest(void)
{
    struct sim_item *earliest = heap[0], *last = heap[--count];
    size_t place = 0;

    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && heap[child + 1]->end < heap[child]->end;
        if (heap[child]->end >= last->end)
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return earliest;
}

void sim_effects_apply(int64_t until)
{
    while (count && heap[0]->end <= until) {
        struct sim_item *item = take_earliest();

        item->effect(item);
        sim_item_set(&item, NULL);
    }
}
