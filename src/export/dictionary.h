/* Numbers strings, for the formats that write each once and then refer to it. */
#ifndef EVT_EXPORT_DICTIONARY_H
#define EVT_EXPORT_DICTIONARY_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts out zeroed. */
struct evt_dictionary {
    GHashTable *numbers;
    int64_t last;
};

/* Sets the text's number, from 1. True if that is new, and the caller has to define it. A program
 * can make up names without end, so a full dictionary forgets, and then numbers a text anew. */
bool evt_dictionary_add(struct evt_dictionary *dictionary, const char *text, int64_t *number);

void evt_dictionary_clear(struct evt_dictionary *dictionary);

#endif
