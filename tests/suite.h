/* Runs a list of CUnit tests as a program. */
#ifndef OFFLOAD_TESTS_SUITE_H
#define OFFLOAD_TESTS_SUITE_H

#include <CUnit/Basic.h>

/* clang-format off */
#define TEST(function) {#function, function}
/* For a test that only some runs of its program take. It may depend on the program's arguments, but
 * not on the machine: a test that needs a tool is given NEEDS in CMake. */
#define TEST_IF(applies, function) {#function, (applies) ? (function) : NULL}
/* clang-format on */

/* Returns main's exit status: 0 if at least one assertion ran and none failed. */
#define RUN_TESTS(...) run_tests(__FILE__, (CU_TestInfo[]){__VA_ARGS__, CU_TEST_INFO_NULL})

int run_tests(const char *name, const CU_TestInfo *tests);

#endif
