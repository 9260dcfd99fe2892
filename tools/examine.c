#include "examine.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void take_line(struct examination *examination, const char *line)
{
    if (g_str_has_prefix(line, "gpu "))
        g_ptr_array_add(examination->gpus, g_strdup(line + strlen("gpu ")));
    else if (g_str_has_prefix(line, "driver ") && !examination->driver)
        examination->driver = g_strdup(line + strlen("driver "));
    else if (g_str_has_prefix(line, "error ") && !examination->failure)
        examination->failure = g_strdup(line + strlen("error "));
    else if (g_str_equal(line, "confidential on"))
        examination->confidential = true;
}

static char *describe_end(int wait_status, char *errors)
{
    int status = WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);

    if (status == 128 + SIGALRM)
        return g_strdup("the probe hung");
    if (status > 128)
        return g_strdup_printf("the probe crashed (%s)", strsignal(status - 128));
    g_strdelimit(g_strstrip(errors), "\n", '\0');
    if (g_str_has_prefix(errors, "evtrace: "))
        errors += strlen("evtrace: ");
    return status ? g_strdup_printf("%s", *errors ? errors : "the probe failed") : NULL;
}

static void run(struct examination *examination, const char *const *argv)
{
    g_autofree char *printed = NULL, *errors = NULL;
    g_autoptr(GError) error = NULL;
    int status;

    if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &printed, &errors,
                      &status, &error)) {
        examination->failure = g_strdup(error->message);
        return;
    }

    g_auto(GStrv) lines = g_strsplit(printed, "\n", -1);

    for (char **line = lines; *line; line++)
        take_line(examination, *line);
    if (!examination->failure)
        examination->failure = describe_end(status, errors);
}

/* The traces stay open, and so readable. */
static void remove_folder(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        g_unlink(path);
    }
    g_rmdir(folder);
}

void examine(struct examination *examination, const char *hook)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autoptr(GError) error = NULL;

    *examination = (struct examination){.gpus = g_ptr_array_new_with_free_func(g_free)};
    if (!self) {
        examination->failure = g_strdup("/proc is not mounted");
        return;
    }
    if (!hook) {
        run(examination, (const char *[]){self, "probe", NULL});
        return;
    }

    g_autofree char *folder = g_dir_make_tmp("evtrace-XXXXXX", &error);

    if (!folder) {
        examination->failure = g_strdup(error->message);
        return;
    }
    run(examination, (const char *[]){self, "record", "-q", "-o", folder, "--hook", hook, "--",
                                      self, "probe", "work", NULL});
    examination->recording = evt_recording_open((char *[]){folder, NULL}, NULL, NULL);
    if (examination->recording && examination->recording->traces->len == 0)
        g_clear_pointer(&examination->recording, evt_recording_free);
    remove_folder(folder);
}

void examination_clear(struct examination *examination)
{
    g_free(examination->failure);
    g_free(examination->driver);
    g_ptr_array_unref(examination->gpus);
    g_clear_pointer(&examination->recording, evt_recording_free);
}
