/* evtrace record */
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "base/control.h"
#include "child.h"
#include "command.h"
#include "export/report.h"
#include "hooks/interface.h"
#include "setup.h"

enum {
    SUMMARY_ROWS = 12
};

/* Asked only afterwards: a launcher can run on a machine that has no GPU itself. */
static int explain_no_trace(const char *command)
{
    if (evt_is_disabled())
        return complain(EXIT_DONE, "no trace was written, because EVTRACE_DISABLE is set");
    if (!dlopen("libcuda.so.1", RTLD_LAZY))
        return complain(EXIT_FAILED,
                        "nothing was traced: no NVIDIA driver (libcuda.so.1) was found; "
                        "install it, or start the container with --gpus all");
    return complain(EXIT_DONE,
                    "no trace was written: '%s' made no CUDA call, or made them in a "
                    "process that did not inherit its environment",
                    command);
}

static bool any_hook_failed(const struct evt_recording *recording)
{
    for (guint i = 0; i < recording->traces->len; i++)
        if (g_str_equal(((struct evt_trace *)recording->traces->pdata[i])->process.hook, "none"))
            return true;
    return false;
}

static void print_summary(const struct evt_recording *recording, const char *folder)
{
    struct evt_summary *summary = evt_summary_new(recording, false);
    g_autofree char *quoted =
        strpbrk(folder, " '\"$&;()*?\\") ? g_shell_quote(folder) : g_strdup(folder);

    fputs("\nevtrace: ", stderr);
    evt_report_table(stderr, summary,
                     (struct evt_table_style){terminal_width(stderr), SUMMARY_ROWS});
    if (summary->operations)
        fprintf(stderr,
                "\nall rows:  evtrace report %s\n"
                "timeline:  evtrace export -o timeline.json %s   (open it in ui.perfetto.dev)\n",
                quoted, quoted);
    evt_summary_free(summary);
}

/* Returns the status to exit with if the command itself succeeded. */
static int summarize(char *folder, const char *command, bool quiet)
{
    g_autoptr(GError) error = NULL;
    int status = EXIT_DONE;

    signal(SIGPIPE, SIG_IGN); /* a closed stderr must not replace the command's status */
    allow_many_files();

    struct evt_recording *recording =
        evt_recording_open((char *[]){folder, NULL}, g_getenv("EVTRACE_RUN"), &error);

    if (!recording)
        return complain(EXIT_FAILED, "%s", error->message);
    if (recording->traces->len == 0) {
        evt_report_warnings(stderr, "evtrace: ", recording->notes);
        status = explain_no_trace(command);
    } else if (any_hook_failed(recording)) {
        status = EXIT_FAILED;
    }
    if (recording->traces->len && !quiet)
        print_summary(recording, folder);
    evt_recording_free(recording);
    return status;
}

/* A name of the user's joins the recordings that share it, as the ranks of a job do. */
static void note_earlier_traces(char *folder)
{
    const char *run = g_getenv("EVTRACE_RUN");
    struct evt_recording *earlier = evt_recording_open((char *[]){folder, NULL}, run, NULL);

    if (!earlier)
        return;
    if (earlier->traces->len)
        complain(EXIT_DONE,
                 "note: %s already holds traces of run %s, which count with these; "
                 "another --run keeps them apart",
                 folder, run);
    evt_recording_free(earlier);
}

/* The control file is there from the beginning, so that `evtrace start` works before CUDA does. */
static bool run_command(char *const *command, int *status)
{
    struct evt_options options;
    g_autofree char *began = g_strdup_printf("%" G_GINT64_FORMAT, evt_clock_read(CLOCK_REALTIME));

    g_free(evt_options_read(&options, NULL));

    g_autofree char *control =
        options.choices.paused ? evt_control_path(options.output, options.run) : NULL;

    evt_options_clear(&options);
    g_setenv(EVT_BEGAN_VARIABLE, began, TRUE);
    if (control)
        evt_control_create(control);

    bool ran = child_run(command, status);

    if (control)
        unlink(control);
    return ran;
}

int run_record(char ***argv)
{
    gboolean quiet = FALSE;
    GOptionEntry quiet_option = {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print no summary",
                                 NULL};
    bool created;

    if (!setup_parse(
            argv, "-- COMMAND [ARGUMENT...]",
            "Traces a command and its children, one .evt file each, prints a summary on "
            "stderr,\nand exits as the command did. Each option but -q is also a variable: "
            "EVTRACE_HOOK and so on.",
            &quiet_option))
        return EXIT_USAGE;

    char *const *command = *argv + 1;
    bool named = g_getenv("EVTRACE_RUN") != NULL;

    if (!command[0])
        return complain(EXIT_USAGE,
                        "no command was given; try 'evtrace record -- python3 train.py'");

    int status = setup_libraries();
    g_autofree char *folder = status == EXIT_DONE ? setup_folder(&created) : NULL;

    if (!folder)
        return status == EXIT_DONE ? EXIT_FAILED : status;
    if (named)
        note_earlier_traces(folder);
    if (run_command(command, &status)) {
        int own_status = summarize(folder, command[0], quiet);

        status = status ? status : own_status;
    }
    if (created)
        rmdir(folder); /* if it is empty */
    return status;
}
