#include "model/payload.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A field is its name, one of the first two, its value, and the third. */
enum {
    IS_NUMBER = '\x1d',
    IS_TEXT = '\x1f',
    FIELD_END = '\x1e',
};

static const char value_starts[] = {IS_NUMBER, IS_TEXT, '\0'};
static const char separators[] = {IS_NUMBER, IS_TEXT, FIELD_END, '\0'};

static void append_plain(GString *payload, const char *text)
{
    size_t start = payload->len;

    g_string_append(payload, text);
    for (char *at = payload->str + start; (at = strpbrk(at, separators));)
        *at = ' ';
}

static void add(GString *payload, const char *name, char type, const char *value)
{
    append_plain(payload, name);
    g_string_append_c(payload, type);
    append_plain(payload, value);
    g_string_append_c(payload, FIELD_END);
}

void evt_payload_add_text(GString *payload, const char *name, const char *text)
{
    add(payload, name, IS_TEXT, text);
}

void evt_payload_add_signed(GString *payload, const char *name, int64_t value)
{
    char digits[24];

    g_snprintf(digits, sizeof digits, "%" PRId64, value);
    add(payload, name, IS_NUMBER, digits);
}

void evt_payload_add_unsigned(GString *payload, const char *name, uint64_t value)
{
    char digits[24];

    g_snprintf(digits, sizeof digits, "%" PRIu64, value);
    add(payload, name, IS_NUMBER, digits);
}

struct evt_digits evt_real_digits(double value, bool is_float)
{
    struct evt_digits digits;

    g_ascii_formatd(digits.text, sizeof digits.text, is_float ? "%.6g" : "%.15g", value);

    double read = g_ascii_strtod(digits.text, NULL);

    if ((is_float ? (float)read : read) != value)
        g_ascii_formatd(digits.text, sizeof digits.text, is_float ? "%.9g" : "%.17g", value);
    return digits;
}

void evt_payload_add_real(GString *payload, const char *name, double value, bool is_float)
{
    add(payload, name, IS_NUMBER, evt_real_digits(value, is_float).text);
}

/* Where the value of the first such field begins, or NULL. A FIELD_END follows it. */
static const char *find(const char *payload, const char *name, char type)
{
    size_t length = strlen(name);

    for (const char *end; (end = strchr(payload, FIELD_END)); payload = end + 1)
        if (strncmp(payload, name, length) == 0 && payload[length] == type)
            return payload + length + 1;
    return NULL;
}

char *evt_payload_find_text(const char *payload, const char *name)
{
    const char *text = find(payload, name, IS_TEXT);

    return text ? g_strndup(text, (size_t)(strchr(text, FIELD_END) - text)) : NULL;
}

bool evt_payload_find_unsigned(const char *payload, const char *name, uint64_t *value)
{
    const char *digits = find(payload, name, IS_NUMBER);

    if (!digits || digits[strspn(digits, G_CSET_DIGITS)] != FIELD_END)
        return false;
    *value = g_ascii_strtoull(digits, NULL, 10);
    return true;
}

/* The digits are written anew, since those of a damaged trace can be anything. What is no finite
 * number stays text. */
static void read_number(struct evt_field *field)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE], *rest;
    guint64 large;

    field->real = g_ascii_strtod(field->text, &rest);
    if (g_ascii_string_to_signed(field->text, 10, INT64_MIN, INT64_MAX, &field->integer, NULL)) {
        field->type = EVT_FIELD_INTEGER;
        g_snprintf(digits, sizeof digits, "%" PRId64, field->integer);
    } else if (g_ascii_string_to_unsigned(field->text, 10, 0, UINT64_MAX, &large, NULL)) {
        field->type = EVT_FIELD_LARGE;
        g_snprintf(digits, sizeof digits, "%" PRIu64, large);
    } else if (*field->text && !*rest && isfinite(field->real)) {
        field->type = EVT_FIELD_REAL;
        g_strlcpy(digits, evt_real_digits(field->real, false).text, sizeof digits);
    } else {
        return;
    }
    g_free(field->text);
    field->text = g_strdup(digits);
}

/* Takes over `name`. `uses` counts, for each name that was given out, how often it was wanted. */
static char *make_unique(GHashTable *uses, char *name)
{
    void *first, *count;

    while (g_hash_table_lookup_extended(uses, name, &first, &count)) {
        size_t next = GPOINTER_TO_SIZE(count) + 1;

        g_hash_table_insert(uses, first, GSIZE_TO_POINTER(next));
        g_free(name);
        name = g_strdup_printf("%s#%zu", (char *)first, next);
    }
    g_hash_table_insert(uses, name, GSIZE_TO_POINTER(1));
    return name;
}

static void clear_field(void *field)
{
    g_free(((struct evt_field *)field)->name);
    g_free(((struct evt_field *)field)->text);
}

GArray *evt_payload_fields(const char *payload)
{
    GArray *fields = g_array_new(FALSE, FALSE, sizeof(struct evt_field));
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);

    g_array_set_clear_func(fields, clear_field);
    for (const char *end; fields->len < EVT_MOST_FIELDS && (end = strchr(payload, FIELD_END));
         payload = end + 1) {
        const char *type = payload + strcspn(payload, value_starts);

        if (type > end)
            break;

        char *name = type > payload ? g_strndup(payload, (size_t)(type - payload))
                                    : g_strdup(EVT_UNNAMED_FIELD);
        struct evt_field field = {.name = make_unique(uses, name),
                                  .text = g_strndup(type + 1, (size_t)(end - type - 1))};

        if (*type == IS_NUMBER)
            read_number(&field);
        g_array_append_val(fields, field);
    }
    return fields;
}
