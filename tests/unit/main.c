#include "unit.h"

void add_test(const char *suite, const char *name, CU_TestFunc function)
{
    if (!CU_registry_initialized())
        CU_initialize_registry();

    CU_pSuite known = CU_get_suite(suite);

    CU_add_test(known ? known : CU_add_suite(suite, NULL, NULL), name, function);
}

int main(void)
{
    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();

    unsigned failures = CU_get_number_of_failure_records();

    CU_cleanup_registry();
    return failures != 0;
}
