#include "driver/calls.h"

#include <string.h>

#define ROLES_1(a) EVT_ARG_##a
#define ROLES_2(a, ...) EVT_ARG_##a, ROLES_1(__VA_ARGS__)
#define ROLES_3(a, ...) EVT_ARG_##a, ROLES_2(__VA_ARGS__)
#define ROLES_4(a, ...) EVT_ARG_##a, ROLES_3(__VA_ARGS__)
#define ROLES_5(a, ...) EVT_ARG_##a, ROLES_4(__VA_ARGS__)
#define ROLES_6(a, ...) EVT_ARG_##a, ROLES_5(__VA_ARGS__)
#define ROLES_7(a, ...) EVT_ARG_##a, ROLES_6(__VA_ARGS__)
#define ROLES_8(a, ...) EVT_ARG_##a, ROLES_7(__VA_ARGS__)
#define ROLES_9(a, ...) EVT_ARG_##a, ROLES_8(__VA_ARGS__)
#define ROLES_10(a, ...) EVT_ARG_##a, ROLES_9(__VA_ARGS__)
#define ROLES_11(a, ...) EVT_ARG_##a, ROLES_10(__VA_ARGS__)

const struct evt_call evt_calls[EVT_CALL_COUNT] = {
#define EVT_SYMBOL(symbol, per_thread, action, ...) \
    {#symbol, per_thread, EVT_DO_##action, {EVT_BY_ARITY(ROLES_, __VA_ARGS__)(__VA_ARGS__)}},
#include "driver/calls.def"
#undef EVT_SYMBOL
};

static const uint8_t sizes[EVT_ROLE_COUNT] = {
#define X(role, size) size,
    EVT_ROLES(X)
#undef X
};

void evt_args_from_words(struct evt_args *args, const struct evt_call *call, const uint64_t *words)
{
    uint64_t present = 0;

    for (const uint8_t *role = call->roles; *role != EVT_ARG_VOID; role++, words++) {
        /* The bits above a narrow argument are unspecified. */
        args->values[*role] = *words & UINT64_MAX >> (64 - 8 * sizes[*role]);
        present |= UINT64_C(1) << *role;
    }
    args->present = present;
}

uint64_t evt_args_from_struct(struct evt_args *args, const struct evt_call *call,
                              const void *members)
{
    uint64_t words[EVT_MAX_ARGS] = {0};
    uint64_t offset = 0;

    for (int i = 0; call->roles[i] != EVT_ARG_VOID; i++) {
        uint64_t size = sizes[call->roles[i]];

        offset = (offset + size - 1) & ~(size - 1);
        memcpy(&words[i], (const char *)members + offset, size);
        offset += size;
    }
    evt_args_from_words(args, call, words);
    return offset;
}
