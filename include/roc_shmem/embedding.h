/* The part of the untyped host core that frameworks use: starting without mpirun, and modules loaded at run time. */
#ifndef ROC_SHMEM_EMBEDDING_H
#define ROC_SHMEM_EMBEDDING_H

#include <roc_shmem/host.h>

#define ROC_SHMEM_UNIQUE_ID_BYTES 128
enum rs_init_method { RS_INIT_WITH_MPI_COMM, RS_INIT_WITH_UNIQUEID };

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* These three return nonzero, having said why, for an argument that makes no sense. */
int roc_shmem_host_get_unique_id(const char *call, void *id);
int roc_shmem_host_check_id_arguments(const char *call, int rank, int size, const void *id, const void *attributes);
/* Init with those fields of `options` that the method uses. Null stands for null attributes. It also refuses to
 * nest in a job of other PEs. */
int roc_shmem_host_init_by(const char *call, unsigned method, const struct rs_init_options *options);

/* roc_shmem_host_wait in that job, or with null in the job that has the variables. */
size_t roc_shmem_host_job_wait(const char *call, rs_job_handle job, const struct rs_wait_set *set);

/* Changes how long this PE's waits may last, to a positive time of under 10^9 seconds. */
void roc_shmem_host_set_timeout(const char *call, rs_job_handle job, double seconds);
/* Gives the calling thread's waits such a limit in place of their job's, or with zero takes it away. */
void roc_shmem_host_set_thread_timeout(double seconds);

/* Fine-grained memory on that HIP device, which belongs to no job; or null. Freeing it waits for no kernel. */
void *roc_shmem_host_allocate_on_gpu(const char *call, int device, size_t bytes);
void roc_shmem_host_free_on_gpu(int device, void *memory);

/* The HIP device that runs the job's stream calls, or -1 while it has none. */
int roc_shmem_host_device(const char *call, rs_job_handle job);
/* Has the stream set a word of pinned memory to one, for a binding to learn how far it has got. Returns a hipError_t.
 */
int roc_shmem_host_stream_mark(uint32_t *mark, void *stream);

/* For a binding whose objects may outlive the job: the segment of the heap that holds the block, and this PE's view of
 * the others' copies, stay mapped until each hold has been released. */
struct rs_sharing *roc_shmem_host_hold_segment(const char *call, rs_job_handle job, const void *block);
void roc_shmem_host_release_segment(struct rs_sharing *held);

/* Fills the copy of the device state that hipModuleGetGlobal found, unless it gave an `error`. It does so in the
 * stream's order, or with a null stream before it returns. */
int roc_shmem_host_attach_module(const char *call, int error, void *state, size_t bytes, void *stream);
/* An address in device memory that also serves as the default context's handle. With no job or GPU, the plain handle.
 */
void *roc_shmem_host_context_address(const char *call);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
