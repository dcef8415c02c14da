// The whole HIP API, for the preprocessor alone: header.cmake turns what follows RS_BEGIN into a header.
#include <roc_shmem/layouts.h>

#include <roc_shmem/api/sets.hpp>

#include "forms.inc"

#if RS_IS_AMD_SPELLING
#define RS_API(name) rocshmem_##name
#define RS_APIX(name) rocshmemx_##name
#define RS_CONSTANT(name) ROCSHMEM_##name
#else
#define RS_API(name) roc_shmem_##name
#define RS_APIX(name) roc_shmemx_##name
#define RS_CONSTANT(name) ROC_SHMEM_##name
#endif

// These stay as words in the header: C's meanings are wrong there, and the others read better.
#undef NULL
#undef bool
#undef false
#undef true
#undef RS_CONTEXT_DEFAULT
#undef RS_JOB_DEFAULT
#undef RS_LAYOUT_OF
#undef RS_TEAM_SHARED
#undef RS_TEAM_WORLD

RS_BEGIN
#include "constants.inc"

#include "atomics.inc"
#include "collectives.inc"
#include "embedding.inc"
#include "jobs.inc"
#include "layouts.inc"
#include "messages.inc"
#include "rma.inc"
#include "runtime.inc"
#include "streams.inc"
#include "waits.inc"
