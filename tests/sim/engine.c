#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "sim.h"

enum {
    NEWS_DELAY_NS = 3600 /* until the host can see that something has ended */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sim_item *waiting, **waiting_end = &waiting;

int64_t sim_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

long sim_setting(const char *variable, long otherwise)
{
    const char *text = getenv(variable);

    return text ? strtol(text, NULL, 10) : otherwise;
}

/* ThreadSanitizer must not see the lock: it would take any two threads that call the driver for
 * synchronized, and miss the races between them. */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreSyncBegin(const char *file, int line);
void AnnotateIgnoreSyncEnd(const char *file, int line);
void AnnotateIgnoreWritesBegin(const char *file, int line); /* and reads */
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define HIDE(edge) \
    (AnnotateIgnoreSync##edge(__FILE__, __LINE__), AnnotateIgnoreWrites##edge(__FILE__, __LINE__))
#else
#define HIDE(edge) (void)0
#endif

void sim_lock(void)
{
    HIDE(Begin);
    pthread_mutex_lock(&lock);
}

void sim_unlock(void)
{
    pthread_mutex_unlock(&lock);
    HIDE(End);
}

void sim_spend(int64_t ns)
{
    int64_t until = sim_now() + ns;

    sim_unlock();
    while (sim_now() < until)
        continue;
    sim_lock();
}

void sim_die(const char *why)
{
    fprintf(stderr, "simulator: %s\n", why);
    abort();
}

struct sim_item *sim_item_new(int64_t latency, int64_t gap, int64_t duration)
{
    static int64_t correlation;
    struct sim_item *item = calloc(1, sizeof *item);

    if (!item)
        sim_die("out of memory");
    item->references = 1;
    item->earliest = latency;
    item->gap = gap;
    item->duration = duration;
    item->correlation = ++correlation;
    return item;
}

void sim_item_set(struct sim_item **holder, struct sim_item *item)
{
    if (item)
        item->references++;
    if (*holder && --(*holder)->references == 0) {
        for (size_t i = 0; i < (*holder)->waits; i++)
            sim_item_set(&(*holder)->waits_for[i], NULL);
        free((*holder)->waits_for);
        free(*holder);
    }
    *holder = item;
}

void sim_item_wait_for(struct sim_item *item, struct sim_item *other)
{
    if (other && other->end > item->after)
        item->after = other->end;
    if (!other || other->end)
        return;
    *SIM_APPEND(item->waits_for, item->waits) = other;
    other->references++;
}

static atomic_bool reference_off;

void rival_switch(int on)
{
    reference_off = !on;
}

/* In the format of tests/reference, so that one test serves both. */
static void write_reference(const struct sim_item *item)
{
    static FILE *file;
    static const char *prefix = "";

    if (prefix && !file && (prefix = getenv("REFERENCE_CSV"))) {
        char path[4096];

        snprintf(path, sizeof path, "%s.%d", prefix, getpid());
        file = fopen(path, "we");
    }
    if (file)
        fprintf(file, "%s,%" PRId64 ",%d,%" PRId64 ",%" PRId64 ",%" PRIu64 ",%s\n", item->kind,
                item->correlation, item->stream, item->end - item->duration, item->duration,
                item->bytes, item->name ? item->name : "");
}

static bool dependencies_known(struct sim_item *item)
{
    for (; item->waits; item->waits--) {
        struct sim_item **other = &item->waits_for[item->waits - 1];

        if (!(*other)->end)
            return false;
        sim_item_wait_for(item, *other);
        sim_item_set(other, NULL);
    }
    return true;
}

static bool resolve(struct sim_item *item, bool on_worker)
{
    if (!dependencies_known(item))
        return false;

    int64_t start =
        item->after + item->gap > item->earliest ? item->after + item->gap : item->earliest;

    if (item->host_function || item->value) {
        if (!on_worker || sim_now() < start)
            return false;
        sim_effects_apply(sim_now());
        if (item->value && __atomic_load_n(item->value, __ATOMIC_ACQUIRE) < item->wanted)
            return false;
        pthread_mutex_unlock(&lock); /* still hidden, since only the stream orders the function */
        if (item->host_function)
            item->host_function(item->host_data);
        pthread_mutex_lock(&lock);
        start = sim_now();
    }
    item->end = start + item->duration;
    if (item->faults && !item->faults->fault_ns)
        item->faults->fault_ns = item->end;
    if (item->effect)
        sim_effect_queue(item);
    if (item->kind && !reference_off)
        write_reference(item);
    return true;
}

static void *work(void *unused)
{
    for (;; usleep(50)) {
        sim_lock();
        for (struct sim_item **link = &waiting; *link;) {
            struct sim_item *item = *link;

            if (!resolve(item, true)) {
                link = &item->next;
                continue;
            }
            if (!(*link = item->next))
                waiting_end = link;
            sim_item_set(&item, NULL);
        }
        sim_unlock();
    }
    return unused;
}

static void start_worker(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, work, NULL) != 0)
        sim_die("cannot start a thread");
    pthread_detach(thread);
}

void sim_item_schedule(struct sim_item *item)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    item->earliest = item->earliest == SIM_ON_GPU ? 0 : item->earliest + sim_now();
    if (resolve(item, false))
        return;
    pthread_once(&once, start_worker);
    sim_item_set(waiting_end, item);
    waiting_end = &item->next;
}

bool sim_item_is_done(const struct sim_item *item)
{
    int64_t now = sim_now();

    sim_effects_apply(now);
    return !item || (item->end && item->end + NEWS_DELAY_NS <= now);
}

void sim_item_await(struct sim_item *item)
{
    struct sim_item *held = NULL;

    sim_item_set(&held, item);
    while (!sim_item_is_done(held)) {
        bool is_near = held->end && held->end - sim_now() < 300000;

        sim_unlock();
        if (is_near)
            sched_yield();
        else
            usleep(100);
        sim_lock();
    }
    sim_item_set(&held, NULL);
}
