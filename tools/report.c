/* evtrace report */
#include "export/report.h"

#include "command.h"
#include "output.h"

static void write_report(FILE *out, const struct evt_summary *summary, const char *format,
                         struct evt_table_style style)
{
    if (g_str_equal(format, "json")) {
        evt_report_json(out, summary, style.top);
    } else if (g_str_equal(format, "csv")) {
        evt_report_csv(out, summary, style.top);
        evt_report_warnings(stderr, "evtrace: note: ", summary->warnings);
    } else {
        evt_report_table(out, summary, style);
    }
}

int run_report(char ***argv)
{
    g_autofree char *chosen = NULL, *path = NULL, *run = NULL;
    gboolean full_names = FALSE, mangled = FALSE;
    int top = 0, status = EXIT_FAILED;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &chosen, "table (default), csv or json", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write to a file", "FILE"},
        {"top", 0, 0, G_OPTION_ARG_INT, &top, "Show only the N largest", "N"},
        {"full-names", 0, 0, G_OPTION_ARG_NONE, &full_names, "Do not shorten names", NULL},
        {"mangled", 0, 0, G_OPTION_ARG_NONE, &mangled, "Do not demangle names", NULL},
        RUN_OPTION(&run),
        {0},
    };

    if (!parse_options(argv, "TRACE...",
                       "Summarizes the kernels and copies of traces, or of "
                       "folders of them.",
                       entries, false))
        return EXIT_USAGE;

    const char *format = chosen ? chosen : "table";

    if (!g_strv_contains((const char *[]){"table", "csv", "json", NULL}, format))
        return complain(EXIT_USAGE, "--format cannot be '%s'; give table, csv or json", format);
    if (top < 0)
        return complain(EXIT_USAGE, "--top cannot be %d; give a number of rows", top);

    struct evt_recording *recording = open_recording(*argv + 1, run, &status);
    struct output output;

    if (!recording)
        return status;
    if (output_open(&output, path)) {
        struct evt_summary *summary = evt_summary_new(recording, mangled);
        struct evt_table_style style = {full_names ? 0 : terminal_width(output.file), (guint)top};

        write_report(output.file, summary, format, style);
        evt_summary_free(summary);
        status = output_close(&output) ? EXIT_DONE : EXIT_FAILED;
    }
    evt_recording_free(recording);
    return status;
}
