#ifndef TESTS_FUZZ_REQUIRE_H
#define TESTS_FUZZ_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

/* libFuzzer keeps the input only if the process crashes or calls exit. */
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "FAILED %s\n", #condition), abort()))

#endif
