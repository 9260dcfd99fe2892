#include "export/dictionary.h"

enum {
    MOST_TEXTS = 1 << 16
};

bool evt_dictionary_add(struct evt_dictionary *dictionary, const char *text, int64_t *number)
{
    if (!dictionary->numbers)
        dictionary->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    *number = (intptr_t)g_hash_table_lookup(dictionary->numbers, text);
    if (*number)
        return false;
    if (g_hash_table_size(dictionary->numbers) == MOST_TEXTS)
        g_hash_table_remove_all(dictionary->numbers);
    *number = ++dictionary->last;
    g_hash_table_insert(dictionary->numbers, g_strdup(text), GSIZE_TO_POINTER(*number));
    return true;
}

void evt_dictionary_clear(struct evt_dictionary *dictionary)
{
    g_clear_pointer(&dictionary->numbers, g_hash_table_unref);
}
