#include "collector/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/warn.h"
#include "trace/segment.h"

enum {
    MOST_WAITING = 24 << 20,
    MOST_NAMESAKES = 1000
};

struct evt_sink {
    char *folder;
    char *stem;
    char *path;
    struct stat identity;
    pthread_mutex_t lock;
    pthread_cond_t wanted;
    GQueue waiting; /* GBytes */
    atomic_size_t waiting_bytes;
    atomic_bool failed;
};

static bool write_all(int fd, const uint8_t *data, size_t length)
{
    while (length > 0) {
        ssize_t written = write(fd, data, length);

        if (written < 0 && errno != EINTR)
            return false;
        data += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
    return true;
}

static bool write_and_close(int fd, const void *data, size_t length)
{
    bool written = write_all(fd, data, length);
    int cause = errno;

    if (close(fd) != 0 && written)
        return false;
    errno = cause;
    return written;
}

static bool create_file(struct evt_sink *sink)
{
    struct evt_file_header header = evt_file_header();
    int fd = -1;

    g_mkdir_with_parents(sink->folder, 0777);
    /* A process that execs keeps its pid. */
    for (int n = 0; fd < 0 && n < MOST_NAMESAKES && (n == 0 || errno == EEXIST); n++) {
        g_free(sink->path);
        sink->path = n ? g_strdup_printf("%s/%s.%d.evt", sink->folder, sink->stem, n)
                       : g_strdup_printf("%s/%s.evt", sink->folder, sink->stem);
        fd = open(sink->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    if (fd < 0)
        return false;
    fstat(fd, &sink->identity);
    return write_and_close(fd, &header, sizeof header);
}

/* No descriptor stays open between segments: programs close descriptors that they do not know,
 * and the number would then be theirs. Closing also shows the data to other NFS clients. */
static bool append(const struct evt_sink *sink, GBytes *bytes)
{
    struct stat found;
    int fd = open(sink->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

    if (fd < 0)
        return false;
    if (fstat(fd, &found) != 0 || found.st_ino != sink->identity.st_ino ||
        found.st_dev != sink->identity.st_dev) {
        close(fd);
        errno = ESTALE;
        return false;
    }
    return write_and_close(fd, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static void fail(struct evt_sink *sink)
{
    evt_warn(EVT_WARN_WRITE,
             "cannot write %s: %s; tracing stops and the program runs on; record to another "
             "folder with -o",
             sink->path, strerror(errno));
    sink->failed = true;
}

static void *run(void *pointer)
{
    struct evt_sink *sink = pointer;

    if (!create_file(sink))
        fail(sink);
    for (;;) {
        pthread_mutex_lock(&sink->lock);
        while (g_queue_is_empty(&sink->waiting))
            pthread_cond_wait(&sink->wanted, &sink->lock);
        GBytes *bytes = g_queue_pop_head(&sink->waiting);
        pthread_mutex_unlock(&sink->lock);

        if (!sink->failed && !append(sink, bytes))
            fail(sink);
        sink->waiting_bytes -= g_bytes_get_size(bytes);
        g_bytes_unref(bytes);
    }
    return NULL;
}

struct evt_sink *evt_sink_new(const char *folder, const char *stem)
{
    struct evt_sink *sink = g_new0(struct evt_sink, 1);

    sink->folder = g_strdup(folder);
    sink->stem = g_strdup(stem);
    pthread_mutex_init(&sink->lock, NULL);
    pthread_cond_init(&sink->wanted, NULL);
    if (evt_thread_spawn("evtrace-write", run, sink))
        return sink;
    g_free(sink->folder);
    g_free(sink->stem);
    g_free(sink);
    return NULL;
}

bool evt_sink_write(struct evt_sink *sink, uint8_t *data, size_t length)
{
    if (sink->waiting_bytes + length > MOST_WAITING) {
        free(data);
        return false;
    }
    sink->waiting_bytes += length;
    pthread_mutex_lock(&sink->lock);
    g_queue_push_tail(&sink->waiting, g_bytes_new_with_free_func(data, length, free, data));
    pthread_cond_signal(&sink->wanted);
    pthread_mutex_unlock(&sink->lock);
    return true;
}

bool evt_sink_is_idle(struct evt_sink *sink)
{
    return sink->waiting_bytes == 0;
}

bool evt_sink_has_failed(struct evt_sink *sink)
{
    return sink->failed;
}
