#include "hooks/cupti_find.h"

#include <glib.h>
#include <glob.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "hooks/soname.h"

/* Loading 10.2 or 11.0 beside a current driver crashes; 11.4 is the oldest seen to work. */
enum {
    OLDEST_SAFE = 1104
};

struct search {
    char *loaded;       /* the process's own libcupti */
    GPtrArray *folders; /* patterns, best first */
};

/* 1104 for libcupti.so.11.4; 0 for anything that is no libcupti. */
static long version_of(const char *path)
{
    g_autofree char *soname = evt_soname(path);
    char *rest = soname && g_str_has_prefix(soname, "libcupti") ? strstr(soname, ".so.") : NULL;

    if (!rest)
        return 0;

    long major = strtol(rest + 4, &rest, 10);

    return 100 * CLAMP(major, 0, 999) + (*rest == '.' ? strtol(rest + 1, NULL, 10) % 100 : 0);
}

static void add_wheels(GPtrArray *folders, const char *site_packages)
{
    g_ptr_array_add(folders, g_strconcat(site_packages, "/nvidia/cu[0-9]*/lib", NULL));
    g_ptr_array_add(folders, g_strconcat(site_packages, "/nvidia/cuda_cupti/lib", NULL));
}

static void add_prefix(GPtrArray *folders, const char *prefix)
{
    static const char *const below[] = {"extras/CUPTI/lib64", "lib64", "lib", "targets/*/lib"};

    if (!prefix || !*prefix)
        return;

    g_autofree char *site_packages = g_strconcat(prefix, "/lib/python3*/site-packages", NULL);

    add_wheels(folders, site_packages);
    for (size_t i = 0; i < G_N_ELEMENTS(below); i++)
        g_ptr_array_add(folders, g_strconcat(prefix, "/", below[i], NULL));
}

static int look_at_loaded(struct dl_phdr_info *info, size_t size, void *pointer)
{
    struct search *search = pointer;
    const char *path = info->dlpi_name, *slash = strrchr(path, '/');
    const char *packages = g_strrstr(path, "-packages/");

    (void)size;
    if (!search->loaded && g_str_has_prefix(slash ? slash + 1 : path, "libcupti"))
        search->loaded = g_strdup(path);
    if (packages && search->folders->len < 2) {
        g_autofree char *root = g_strndup(path, (size_t)(packages - path) + strlen("-packages"));

        add_wheels(search->folders, root);
    }
    return 0;
}

/* The Python environment's own copy comes first: once ours is loaded, a framework that is imported
 * later gets it too, and may need a newer one than the toolkit's. */
static void add_usual_places(GPtrArray *folders)
{
    g_auto(GStrv) library_path =
        g_strsplit(g_getenv("LD_LIBRARY_PATH") ? g_getenv("LD_LIBRARY_PATH") : "", ":", -1);

    for (char **folder = library_path; *folder; folder++)
        if (**folder)
            g_ptr_array_add(folders, g_strdup(*folder));
    add_prefix(folders, g_getenv("VIRTUAL_ENV"));
    add_prefix(folders, g_getenv("CONDA_PREFIX"));
    add_prefix(folders, g_getenv("CUDA_HOME"));
    add_prefix(folders, g_getenv("CUDA_PATH"));
    add_prefix(folders, "/usr/local/cuda");
    add_prefix(folders, "/opt/cuda");
    g_ptr_array_add(folders, g_strdup("/usr/lib/*-linux-gnu"));
    g_ptr_array_add(folders, g_strdup("/usr/lib64"));
}

/* The newest libcupti in the folders that match `pattern`, or NULL. */
static char *newest_in(const char *pattern, long *version)
{
    g_autofree char *files = g_strconcat(pattern, "/libcupti.so*", NULL);
    char *best = NULL;
    glob_t found;

    *version = 0;
    if (glob(files, 0, NULL, &found) != 0)
        return NULL;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        long candidate = version_of(found.gl_pathv[i]);

        if (candidate > *version) {
            *version = candidate;
            g_free(best);
            best = g_strdup(found.gl_pathv[i]);
        }
    }
    globfree(&found);
    return best;
}

static char *check(const char *path, char **why_not)
{
    long version = version_of(path);

    if (version >= OLDEST_SAFE)
        return g_strdup(path);
    *why_not = version ? g_strdup_printf("%s is CUPTI %ld.%ld, and versions before 11.4 can crash",
                                         path, version / 100, version % 100)
                       : g_strdup_printf("%s is not a readable libcupti", path);
    return NULL;
}

static char *search_folders(const GPtrArray *folders, char **why_not)
{
    g_autofree char *too_old = NULL;

    for (guint i = 0; i < folders->len; i++) {
        long version;
        g_autofree char *path = newest_in(folders->pdata[i], &version);

        if (version >= OLDEST_SAFE)
            return g_steal_pointer(&path);
        if (!too_old)
            too_old = g_steal_pointer(&path);
    }
    if (too_old)
        return check(too_old, why_not);
    *why_not = g_strdup("no libcupti was found");
    return NULL;
}

char *evt_cupti_find(const char *choice, char **why_not)
{
    if (g_strcmp0(choice, "none") == 0) {
        *why_not = g_strdup("--cupti none was given");
        return NULL;
    }
    if (choice)
        return check(choice, why_not);

    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    struct search search = {.folders = folders};

    dl_iterate_phdr(look_at_loaded, &search);

    /* Two copies of CUPTI do not work in one process, so the program's own is the only choice. */
    g_autofree char *loaded = search.loaded;

    if (loaded)
        return check(loaded, why_not);
    add_usual_places(folders);
    return search_folders(folders, why_not);
}
