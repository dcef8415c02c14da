/* NVSHMEM's API, on the host in C, and on the host and in kernels in HIP. See docs/nvshmem.md. */
#ifndef ROC_SHMEM_NVSHMEM_H
#define ROC_SHMEM_NVSHMEM_H

#include <hip/hip_runtime_api.h>
#include <roc_shmem/embedding.h>

#define NVSHMEM_MAJOR_VERSION ROC_SHMEM_MAJOR_VERSION
#define NVSHMEM_MINOR_VERSION ROC_SHMEM_MINOR_VERSION
#define NVSHMEM_MAX_NAME_LEN ROC_SHMEM_MAX_NAME_LEN
#define NVSHMEM_VENDOR_STRING ROC_SHMEM_VENDOR_STRING
/* The release of NVSHMEM whose API this offers. Programs compare it with a minimum. */
#define NVSHMEM_VENDOR_MAJOR_VERSION 3
#define NVSHMEM_VENDOR_MINOR_VERSION 3
#define NVSHMEM_VENDOR_PATCH_VERSION 0
#define NVSHMEM_VENDOR_VERSION 30300

enum { NVSHMEM_THREAD_SINGLE, NVSHMEM_THREAD_FUNNELED, NVSHMEM_THREAD_SERIALIZED, NVSHMEM_THREAD_MULTIPLE };
enum { NVSHMEM_SIGNAL_SET = RS_SIGNAL_SET, NVSHMEM_SIGNAL_ADD = RS_SIGNAL_ADD };
enum {
  NVSHMEM_CMP_EQ = RS_CMP_EQ,
  NVSHMEM_CMP_NE = RS_CMP_NE,
  NVSHMEM_CMP_GT = RS_CMP_GT,
  NVSHMEM_CMP_GE = RS_CMP_GE,
  NVSHMEM_CMP_LT = RS_CMP_LT,
  NVSHMEM_CMP_LE = RS_CMP_LE
};

typedef rs_team_handle nvshmem_team_t;
#define NVSHMEM_TEAM_WORLD RS_TEAM_WORLD
#define NVSHMEM_TEAM_SHARED RS_TEAM_SHARED
#define NVSHMEMX_TEAM_NODE RS_TEAM_SHARED
#define NVSHMEM_TEAM_INVALID ((nvshmem_team_t)0)
#define NVSHMEM_TEAM_NUM_CONTEXTS 1L

/* The build writes the flat files from codegen, with each call's description above it. */
#ifdef __cplusplus
extern "C++" {
#include <roc_shmem/api/calls.hpp>
#if RS_HAS_KERNELS && !RS_IS_HOST_PASS
#include <roc_shmem/api/warps.hpp>
#endif
#include <roc_shmem/api/flat_nvshmem.hpp>
using namespace rocshmem::nvidia;
using nvshmem_team_config_t = rocshmem::detail::TeamConfig;
#include <roc_shmem/nvshmem/host_calls.h>
}
#else
typedef struct {
  int num_contexts;
} nvshmem_team_config_t;
#include <roc_shmem/openshmem/flat_nvshmem.h>
/* After the above. */
#include <roc_shmem/nvshmem/host_calls.h>
#endif

#endif
