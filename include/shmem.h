/* OpenSHMEM 1.6 on the host, for C11 and C++. */
#ifndef ROC_SHMEM_SHMEM_H
#define ROC_SHMEM_SHMEM_H

#include <roc_shmem/openshmem/sets.h>
#include <roc_shmem/operations.h>
#include <roc_shmem/types.h>
#include <roc_shmem/version.h>

#define SHMEM_MAJOR_VERSION ROC_SHMEM_MAJOR_VERSION
#define SHMEM_MINOR_VERSION ROC_SHMEM_MINOR_VERSION
#define SHMEM_MAX_NAME_LEN ROC_SHMEM_MAX_NAME_LEN
#define SHMEM_VENDOR_STRING ROC_SHMEM_VENDOR_STRING

#define SHMEM_THREAD_SINGLE 0
#define SHMEM_THREAD_FUNNELED 1
#define SHMEM_THREAD_SERIALIZED 2
#define SHMEM_THREAD_MULTIPLE 3

/* The same type as the HIP API's team, so that one team serves both. */
typedef rs_team_handle shmem_team_t;
typedef struct {
  int num_contexts;
} shmem_team_config_t;
#define SHMEM_TEAM_WORLD RS_TEAM_WORLD
#define SHMEM_TEAM_SHARED RS_TEAM_SHARED
#define SHMEM_TEAM_INVALID ((shmem_team_t)0)
#define SHMEM_TEAM_NUM_CONTEXTS 1L

typedef rs_context_handle shmem_ctx_t;
typedef struct {
  size_t total_ops;
} shmem_ctx_session_config_t;
#define SHMEM_CTX_DEFAULT RS_CONTEXT_DEFAULT
#define SHMEM_CTX_INVALID ((shmem_ctx_t)0)
#define SHMEM_CTX_NOSTORE 1L
#define SHMEM_CTX_SERIALIZED 2L
#define SHMEM_CTX_PRIVATE 4L
#define SHMEM_CTX_SESSION_BATCH 1L
#define SHMEM_CTX_SESSION_TOTAL_OPS 1L

#define SHMEM_MALLOC_ATOMICS_REMOTE 1L
#define SHMEM_MALLOC_SIGNAL_REMOTE 2L

#define SHMEM_SIGNAL_SET ((int)RS_SIGNAL_SET)
#define SHMEM_SIGNAL_ADD ((int)RS_SIGNAL_ADD)
#define SHMEM_CMP_EQ ((int)RS_CMP_EQ)
#define SHMEM_CMP_NE ((int)RS_CMP_NE)
#define SHMEM_CMP_GT ((int)RS_CMP_GT)
#define SHMEM_CMP_GE ((int)RS_CMP_GE)
#define SHMEM_CMP_LT ((int)RS_CMP_LT)
#define SHMEM_CMP_LE ((int)RS_CMP_LE)

/* Deprecated. Active-set calls never touch pSync or pWrk, so any size would do. */
#define SHMEM_SYNC_VALUE 0L
#define SHMEM_SYNC_SIZE 16
#define SHMEM_BARRIER_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_BCAST_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_COLLECT_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_REDUCE_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_ALLTOALL_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_ALLTOALLS_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_REDUCE_MIN_WRKDATA_SIZE 16

#define _SHMEM_MAJOR_VERSION SHMEM_MAJOR_VERSION
#define _SHMEM_MINOR_VERSION SHMEM_MINOR_VERSION
#define _SHMEM_MAX_NAME_LEN SHMEM_MAX_NAME_LEN
#define _SHMEM_VENDOR_STRING SHMEM_VENDOR_STRING
#define _SHMEM_CMP_EQ SHMEM_CMP_EQ
#define _SHMEM_CMP_NE SHMEM_CMP_NE
#define _SHMEM_CMP_GT SHMEM_CMP_GT
#define _SHMEM_CMP_GE SHMEM_CMP_GE
#define _SHMEM_CMP_LT SHMEM_CMP_LT
#define _SHMEM_CMP_LE SHMEM_CMP_LE
#define _SHMEM_SYNC_VALUE SHMEM_SYNC_VALUE
#define _SHMEM_BARRIER_SYNC_SIZE SHMEM_BARRIER_SYNC_SIZE
#define _SHMEM_BCAST_SYNC_SIZE SHMEM_BCAST_SYNC_SIZE
#define _SHMEM_COLLECT_SYNC_SIZE SHMEM_COLLECT_SYNC_SIZE
#define _SHMEM_REDUCE_SYNC_SIZE SHMEM_REDUCE_SYNC_SIZE
#define _SHMEM_REDUCE_MIN_WRKDATA_SIZE SHMEM_REDUCE_MIN_WRKDATA_SIZE

/* The build writes these files from codegen/openshmem, with each call's description above it. */
#include <roc_shmem/openshmem/flat_functions.h>
#if defined(__cplusplus)
#include <roc_shmem/openshmem/flat_overloads.hpp>
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L && !defined(RS_NO_GENERICS)
#include <roc_shmem/openshmem/flat_generics.h>
#endif

#endif
