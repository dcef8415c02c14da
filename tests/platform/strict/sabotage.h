/* Makes the library that a test is linked with break a rule, or UCX refuse it something; and logs its RDMA. */
#ifndef TESTS_SABOTAGE_H
#define TESTS_SABOTAGE_H

#ifdef __cplusplus
extern "C" {
#endif

enum sabotage { NOTHING, TRUST_IMPORTS, SKIP_FLUSHES, LOCK_THE_BUS, JOIN_IN_AN_IOV, REFUSE_REGISTRATION, HIDE_ROCM };
void sabotage(enum sabotage kind);

/* A letter for each call of UCX since the last: P and G for data, f for a fence, and p and g for a word. */
const char *take_rdma_log(void);

#ifdef __cplusplus
}
#endif

#endif
