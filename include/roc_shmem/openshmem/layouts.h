/* The part of <shmemx.h> for layouts and attached memory. */
#ifndef ROC_SHMEM_OPENSHMEM_LAYOUTS_H
#define ROC_SHMEM_OPENSHMEM_LAYOUTS_H

#include <roc_shmem/layouts.h>
#include <roc_shmem/openshmem/errors.h>

typedef rs_layout_handle shmemx_layout_t;
typedef struct rs_attachment shmemx_attachment_t;

/* The layout of one element of a C type. It needs no destroying. */
#define SHMEMX_LAYOUT_OF(type) RS_LAYOUT_OF(type)
#define SHMEMX_ORDER_C ((int)RS_ORDER_C)
#define SHMEMX_ORDER_FORTRAN ((int)RS_ORDER_FORTRAN)

/* The build writes this file from codegen/openshmem/layouts.inc. */
#include <roc_shmem/openshmem/flat_layouts.h>

#endif
