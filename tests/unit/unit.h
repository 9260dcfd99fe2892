/* TEST(suite, name) defines a CUnit test that registers itself. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <CUnit/Basic.h>

#define TEST(suite, name)                                               \
    static void suite##_##name(void);                                   \
    __attribute__((constructor)) static void add_##suite##_##name(void) \
    {                                                                   \
        add_test(#suite, #name, suite##_##name);                        \
    }                                                                   \
    static void suite##_##name(void)

#define ASSERT_NEAR(actual, expected, tolerance) CU_ASSERT_DOUBLE_EQUAL(actual, expected, tolerance)

void add_test(const char *suite, const char *name, CU_TestFunc function);

#endif
