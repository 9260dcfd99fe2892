#include "base/launcher.h"

#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>

static int64_t first_number(const char *const *variables, int64_t otherwise)
{
    for (guint64 number; *variables; variables++) {
        const char *value = secure_getenv(*variables);

        if (value && g_ascii_string_to_unsigned(value, 10, 0, INT32_MAX, &number, NULL))
            return (int64_t)number;
    }
    return otherwise;
}

void evt_launcher_describe(struct evt_process_info *process)
{
    process->rank = first_number((const char *[]){"RANK", "RANK_ID", "OMPI_COMM_WORLD_RANK",
                                                  "PMI_RANK", "SLURM_PROCID", NULL},
                                 -1);
    process->world_size =
        first_number((const char *[]){"WORLD_SIZE", "RANK_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                      "SLURM_NTASKS", NULL},
                     0);
}

char *evt_launcher_file_stem(const struct evt_process_info *process)
{
    g_autofree char *host = g_strdelimit(g_strdup(process->host), "/", '_');

    if (process->rank < 0)
        return g_strdup_printf("%s-%s-%" PRId64, process->run, host, process->pid);
    return g_strdup_printf("%s-%s-rank%" PRId64 "-%" PRId64, process->run, host, process->rank,
                           process->pid);
}
