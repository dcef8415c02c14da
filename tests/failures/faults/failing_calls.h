#ifndef TESTS_FAILING_CALLS_H
#define TESTS_FAILING_CALLS_H

/* In place of a function's name: the process is killed in the middle of init. */
#define THE_PROCESS "the process"

/* From now on the library's calls of the named function fail. */
void make_fail(const char *function);

#endif
