/* evtrace start, evtrace stop */
#include <errno.h>
#include <string.h>

#include "base/control.h"
#include "command.h"

static int send_order(const char *folder, const char *run, enum evt_order order)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, &error);
    g_autofree char *wanted = g_strconcat(run ? run : "", EVT_CONTROL_SUFFIX, NULL);
    int sent = 0;

    if (!listing)
        return complain(EXIT_FAILED, "%s; name the folder of 'evtrace record --paused'",
                        error->message);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (run ? !g_str_equal(name, wanted) : !g_str_has_suffix(name, wanted))
            continue;
        if (!evt_control_write(path, order))
            return complain(EXIT_FAILED, "cannot change %s: %s; run this as the user who records",
                            path, strerror(errno));
        sent++;
    }
    if (!sent)
        return complain(EXIT_FAILED,
                        "no paused recording is running in %s; begin one with 'evtrace record "
                        "--paused -o DIR -- COMMAND'",
                        folder);
    evt_sleep(4 * EVT_CONTROL_INTERVAL); /* so that what the caller does next is in the window */
    return EXIT_DONE;
}

static int run_window(char ***argv, const char *summary, enum evt_order order)
{
    g_autofree char *run = NULL;
    const GOptionEntry entries[] = {
        {"run", 0, 0, G_OPTION_ARG_FILENAME, &run, "Only this run (default: all in DIR)", "NAME"},
        {0},
    };

    if (!parse_options(argv, "DIR", summary, entries, false))
        return EXIT_USAGE;
    if (!(*argv)[1] || (*argv)[2])
        return complain(EXIT_USAGE, "name one folder: that of 'evtrace record --paused'");
    return send_order((*argv)[1], run, order);
}

int run_start(char ***argv)
{
    return run_window(argv, "Has the processes of 'evtrace record --paused' record.",
                      EVT_ORDER_START);
}

int run_stop(char ***argv)
{
    return run_window(argv, "Pauses them again. The programs run on.", EVT_ORDER_STOP);
}
