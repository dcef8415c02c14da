/* The macros that every table in this folder may use. Only what follows RS_BEGIN goes into a header. */
#include <roc_shmem/layouts.h>
#include <roc_shmem/openshmem/sets.h>

RS_BEGIN
