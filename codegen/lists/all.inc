// The whole HIP API, for the preprocessor alone: header.cmake turns what follows RS_BEGIN into a header.
#include <roc_shmem/layouts.h>

#include <roc_shmem/api/sets.hpp>

#include "forms.inc"

#define RS_JOIN(prefix, name) RS_JOIN_EXPANDED(prefix, name)
#define RS_JOIN_EXPANDED(prefix, name) prefix##name
#define RS_API(name) RS_JOIN(RS_PREFIX, _##name)
#define RS_APIX(name) RS_JOIN(RS_PREFIX, x_##name)
#define RS_CONSTANT(name) RS_JOIN(RS_CAPITAL_PREFIX, _##name)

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
#ifdef RS_ONLY_LIST
#include RS_ONLY_LIST
#else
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
#endif
