/* The library's identity. The build reads its version from here. */
#ifndef ROC_SHMEM_VERSION_H
#define ROC_SHMEM_VERSION_H

#define ROC_SHMEM_VENDOR_MAJOR_VERSION 0
#define ROC_SHMEM_VENDOR_MINOR_VERSION 1
#define ROC_SHMEM_VENDOR_PATCH_VERSION 0

#define RS_SPELL_(text) #text
#define RS_SPELL(macro) RS_SPELL_(macro)
#define ROC_SHMEM_VERSION                  \
  RS_SPELL(ROC_SHMEM_VENDOR_MAJOR_VERSION) \
  "." RS_SPELL(ROC_SHMEM_VENDOR_MINOR_VERSION) "." RS_SPELL(ROC_SHMEM_VENDOR_PATCH_VERSION)
#define ROC_SHMEM_VENDOR_STRING "roc_shmem " ROC_SHMEM_VERSION

/* The version of OpenSHMEM that the library implements. */
#define ROC_SHMEM_MAJOR_VERSION 1
#define ROC_SHMEM_MINOR_VERSION 6
#define ROC_SHMEM_MAX_NAME_LEN 64

#endif
