/* evtrace export */
#include "export/export.h"

#include "analysis/caveats.h"
#include "command.h"
#include "export/report.h"
#include "output.h"

static const struct format {
    const char *name;
    const char *extension;
    void (*write)(struct evt_export *export);
} formats[] = {
    {"chrome", ".json", evt_export_chrome},
    {"csv", ".csv", evt_export_csv},
};

static const struct format *find_format(const char *name, const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (name ? g_str_equal(name, formats[i].name)
                 : g_str_has_suffix(path, formats[i].extension))
            return &formats[i];
    if (name)
        complain(EXIT_USAGE, "--format cannot be '%s'; give chrome or csv", name);
    else
        complain(EXIT_USAGE, "'%s' does not show the format; add --format chrome or csv", path);
    return NULL;
}

static int write_export(const struct format *format, struct evt_export *export, const char *path)
{
    struct output output;

    if (!output_open(&output, path))
        return EXIT_FAILED;
    export->out = output.file;
    format->write(export);
    if (!output_close(&output))
        return EXIT_FAILED;

    g_autoptr(GPtrArray) caveats = evt_caveats(export->recording, &export->tally);

    evt_report_warnings(stderr, "evtrace: note: ", caveats);
    return EXIT_DONE;
}

int run_export(char ***argv)
{
    g_autofree char *name = NULL, *path = NULL, *run = NULL;
    gboolean raw = FALSE, mangled = FALSE;
    int status = EXIT_FAILED;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &name,
         "chrome or csv (default: by OUT's extension)", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "The file to write, or - for stdout",
         "OUT"},
        {"mangled", 0, 0, G_OPTION_ARG_NONE, &mangled, "Do not demangle names", NULL},
        {"raw", 0, 0, G_OPTION_ARG_NONE, &raw, "Event to event, without correction", NULL},
        RUN_OPTION(&run),
        {0},
    };

    if (!parse_options(argv, "-o OUT TRACE...",
                       "Writes traces as a timeline for Perfetto (chrome), "
                       "or one row for each operation (csv).",
                       entries, false))
        return EXIT_USAGE;
    if (!path)
        return complain(EXIT_USAGE, "no output was named; add -o FILE, or -o - for stdout");

    const struct format *format = find_format(name, path);

    if (!format)
        return EXIT_USAGE;

    struct evt_recording *recording = open_recording(*argv + 1, run, &status);

    if (!recording)
        return status;
    status = write_export(
        format, &(struct evt_export){.recording = recording, .raw = raw, .mangled = mangled}, path);
    evt_recording_free(recording);
    return status;
}
