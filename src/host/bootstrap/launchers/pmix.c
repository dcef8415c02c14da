/* PMIx: Open MPI's mpirun, and srun --mpi=pmix. The library is loaded on first use, so that nothing links it. */
#include <dlfcn.h>
#include <pmix.h>

#include "host/bootstrap/launchers/launcher.h"

static void *library;
static pmix_proc_t self;

#define FUNCTION(name) ((__typeof__(name) *)rs_launcher_symbol(library, #name))
#define PMIX(name, ...) RS_TRY(check(FUNCTION(name)(__VA_ARGS__), #name))

static enum rs_status check(pmix_status_t status, const char *name) {
  if (status == PMIX_SUCCESS) return RS_OK;
  return RS_FAILURE("%s failed: %s; if a launcher did not start this very process, set ROC_SHMEM_BOOTSTRAP=none", name,
                    FUNCTION(PMIx_Error_string)(status));
}

static enum rs_status get(pmix_rank_t rank, const char *key, pmix_value_t **value) {
  pmix_proc_t owner = self;
  owner.rank = rank;
  PMIX(PMIx_Get, &owner, key, NULL, 0, value);
  return RS_OK;
}

static enum rs_status open_pmix(int *rank, int *size) {
  static const char *const names[] = {"libpmix.so.2", RS_PMIX_FOLDER "/libpmix.so.2"};
  /* Its plug-ins need its symbols. */
  for (size_t i = 0; i < RS_LENGTH(names) && !library; i++) library = dlopen(names[i], RTLD_NOW | RTLD_GLOBAL);
  if (!library)
    return RS_FAILURE("the launcher speaks PMIx, but %s; install libpmix2, or use srun --mpi=pmi2", dlerror());
  PMIX(PMIx_Init, &self, NULL, 0);
  RS_AUTO_FREE pmix_value_t *value = NULL;
  RS_TRY(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, &value));
  *rank = (int)self.rank;
  *size = (int)value->data.uint32;
  return RS_OK;
}

static enum rs_status broadcast(const char *key, int rank, struct rs_text *text) {
  if (rank == 0) {
    PMIX(PMIx_Put, PMIX_GLOBAL, key, &(pmix_value_t){.type = PMIX_STRING, .data.string = text->chars});
    PMIX(PMIx_Commit, );
  }
  const pmix_info_t collects = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
  PMIX(PMIx_Fence, NULL, 0, &collects, 1);
  if (rank == 0) return RS_OK;
  RS_AUTO_FREE pmix_value_t *value = NULL;
  RS_TRY(get(0, key, &value));
  rs_text_add(text, "%s", value->data.string);
  free(value->data.string);
  return RS_OK;
}

static void close_pmix(void) { FUNCTION(PMIx_Finalize)(NULL, 0); }

const struct rs_launcher rs_pmix_launcher = {open_pmix, broadcast, close_pmix};
