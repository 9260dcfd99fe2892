#include "metrics/metrics_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/liveness.h"
#include "util/file_write.h"
#include "util/warn.h"

/* The first line says who writes the file: "# evtrace running|ended HOST PID", with a hash for the
 * host. Prometheus takes it for a comment. */
#define SIGNATURE "# evtrace "
#define RUNNING SIGNATURE "running "

enum {
    ABANDONED_AFTER_S = 15,
};

struct evt_metrics_file {
    char *wanted_path;
    char *path;
    bool was_written;
    bool has_moved;
    atomic_bool has_complained;
};

struct evt_metrics_file *evt_metrics_file_new(const char *path)
{
    struct evt_metrics_file *file = g_new0(struct evt_metrics_file, 1);

    file->wanted_path = g_strdup(path);
    file->path = g_strdup(path);
    return file;
}

void evt_metrics_file_free(struct evt_metrics_file *file)
{
    g_free(file->wanted_path);
    g_free(file->path);
    g_free(file);
}

struct writer {
    bool is_running;
    uint64_t host;
    int64_t pid;
};

/* False if no process of evtrace's has written the file. */
static bool read_writer(const char *path, struct writer *writer)
{
    char line[80] = "", *rest;
    struct stat status;

    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);

    if (fd < 0 || !evt_close_after(fd, pread(fd, line, sizeof line - 1, 0) > 0) ||
        !g_str_has_prefix(line, SIGNATURE) || !(rest = strchr(line + strlen(SIGNATURE), ' ')))
        return false;
    writer->is_running =
        g_str_has_prefix(line, RUNNING) && time(NULL) - status.st_mtime < ABANDONED_AFTER_S;
    writer->host = g_ascii_strtoull(rest, &rest, 16);
    writer->pid = g_ascii_strtoll(rest, NULL, 10);
    return true;
}

static bool is_taken(const struct evt_metrics_file *file, const struct evt_totals *totals)
{
    struct writer other;

    if (!read_writer(file->path, &other))
        return false;

    bool is_local = other.host == g_str_hash(totals->host);

    if (is_local && other.pid == totals->pid)
        return false;
    if (file->was_written) /* both found the name free at the same moment */
        return true;
    return other.is_running && (!is_local || evt_pid_exists(other.pid));
}

/* The name still has to end in .prom. */
static void move_aside(struct evt_metrics_file *file, int64_t pid)
{
    g_autofree char *taken = file->path;
    const char *ending = g_str_has_suffix(taken, ".prom") ? ".prom" : "";

    file->path = g_strdup_printf("%.*s.%" PRId64 "%s", (int)(strlen(taken) - strlen(ending)), taken,
                                 pid, ending);
    file->has_moved = true;

    g_autofree char *note = g_strdup_printf("another process writes %s, so this one's metrics go "
                                            "to %s; put %%p or %%q{RANK} in the name",
                                            taken, file->path);

    evt_say(note);
}

void evt_metrics_file_write(struct evt_metrics_file *file, const struct evt_metrics *metrics)
{
    const struct evt_totals *totals = &metrics->totals;
    g_autoptr(GString) text = g_string_new(totals->ended ? SIGNATURE "ended " : RUNNING);

    g_string_append_printf(text, "%x %" PRId64 "\n", g_str_hash(totals->host), totals->pid);
    evt_prometheus_append(text, metrics);
    if (!file->has_moved && is_taken(file, totals))
        move_aside(file, totals->pid);
    if (evt_replace_file(file->path, text->str, text->len))
        file->was_written = true;
    else
        evt_metrics_file_complain(file,
                                  errno == EEXIST ? "it is not a regular file" : strerror(errno));
}

void evt_metrics_file_complain(struct evt_metrics_file *file, const char *cause)
{
    if (atomic_exchange(&file->has_complained, true))
        return;

    g_autofree char *text =
        g_strdup_printf("cannot write the metrics to %s: %s; the program and its trace go on",
                        file->wanted_path, cause);

    evt_say(text);
}
