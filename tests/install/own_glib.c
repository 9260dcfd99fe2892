/* Linked into the example: a program's own GLib, and its own function with the name of one inside
 * evtrace. The archive must neither clash with them nor use them. */
#include <glib.h>
#include <stdlib.h>

char *evt_demangle(const char *symbol);
char *evt_demangle(const char *symbol)
{
    (void)symbol;
    abort();
}

__attribute__((constructor)) static void use_glib(void)
{
    g_autoptr(GHashTable) table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    g_hash_table_add(table, g_strdup_printf("%d", 1));
    if (!g_hash_table_contains(table, "1"))
        abort();
}
