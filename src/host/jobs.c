#include "host/jobs.h"

#include "transport/local/segments.h"

enum { MOST_JOBS = 1024 };
#define IS_NOT_DEFAULT ((uint64_t)1 << 63)

/* A name is a serial number, which also gives the entry. A job takes the lowest free one, so that searches are short.
 */
static struct {
  pthread_mutex_t lock;
  _Atomic uint32_t last_serial;
  atomic_int count;
  struct entry {
    _Atomic uint64_t name; /* zero unless the job is listed */
    atomic_int holders;
    struct rs_job *job;
  } entries[MOST_JOBS];
  /* The latest jobs that had a heap and have ended, so that an address in one can be refused as that. */
  struct ended {
    const void *handle;
    struct rs_span heap;
  } ended[16];
  size_t ended_count;
} jobs;

static struct entry *entry_of(uint64_t name) { return &jobs.entries[(name >> 32) % MOST_JOBS]; }

enum rs_status rs_jobs_name(struct rs_job *job) {
  pthread_mutex_lock(&jobs.lock);
  const bool has_room = rs_is_default(job) || jobs.count < MOST_JOBS;
  jobs.last_serial |= MOST_JOBS - 1;
  do job->name = (uint64_t)++jobs.last_serial << 32 & ~IS_NOT_DEFAULT;
  while (!rs_is_default(job) && has_room && entry_of(job->name)->job);
  if (!rs_is_default(job) && has_room) {
    job->name |= IS_NOT_DEFAULT;
    entry_of(job->name)->job = job;
    jobs.count++;
  }
  pthread_mutex_unlock(&jobs.lock);
  return has_room ? RS_OK : rs_set_error(RS_ERROR_STATE, "this process is in %d jobs already; destroy some", MOST_JOBS);
}

void rs_jobs_list(struct rs_job *job) { entry_of(job->name)->name = job->name; }

void rs_jobs_remove(struct rs_job *job, struct rs_span heap) {
  struct entry *entry = entry_of(job->name);
  entry->name = 0;
  while (entry->holders) rs_sleep(50 * RS_MICROSECOND);
  pthread_mutex_lock(&jobs.lock);
  entry->job = NULL;
  jobs.count--;
  if (heap.base) jobs.ended[jobs.ended_count++ % RS_LENGTH(jobs.ended)] = (struct ended){rs_handle_of(job), heap};
  pthread_mutex_unlock(&jobs.lock);
}

struct rs_job *rs_jobs_hold(const void *handle) {
  const uint64_t name = (uintptr_t)handle & RS_NAME_MASK;
  struct entry *entry = entry_of(name);
  /* rs_jobs_remove writes the name before it reads the count, so one of us sees the other. */
  entry->holders++;
  if (entry->name == name) return entry->job;
  entry->holders--;
  return NULL;
}

void rs_jobs_let_go(const struct rs_job *job) { entry_of(job->name)->holders--; }
int rs_jobs_holders(const struct rs_job *job) { return entry_of(job->name)->holders; }

const void *rs_jobs_find(bool (*test)(struct rs_job *job, const void *subject), const void *subject) {
  const void *handle = RS_JOB_DEFAULT;
  if (!jobs.count) return handle;
  pthread_mutex_lock(&jobs.lock);
  const struct entry *entry = jobs.entries;
  for (int unseen = jobs.count; unseen && handle == RS_JOB_DEFAULT; unseen -= entry++->job != NULL)
    if (entry->name && (!test || test(entry->job, subject))) handle = rs_handle_of(entry->job);
  pthread_mutex_unlock(&jobs.lock);
  return handle;
}

bool rs_is_symmetric_in(struct rs_job *job, const void *address) {
  return job->phase == RS_RUNNING && rs_symmetric_holding(job, address);
}

/* Null if there is none. The addresses may since have been given to other memory. */
static const void *find_ended(const void *address) {
  const void *handle = NULL;
  pthread_mutex_lock(&jobs.lock);
  for (const struct ended *ended = jobs.ended; ended < jobs.ended + RS_LENGTH(jobs.ended); ended++)
    if (rs_span_holds(ended->heap, address, 1)) handle = ended->handle;
  pthread_mutex_unlock(&jobs.lock);
  return handle;
}

const void *rs_jobs_find_heap(const void *address) {
  if (rs_is_symmetric_in(&rs_default_job, address)) return RS_JOB_DEFAULT;
  const void *handle = rs_jobs_find(rs_is_symmetric_in, address);
  const void *ended = handle == RS_JOB_DEFAULT && rs_default_job.phase != RS_RUNNING ? find_ended(address) : NULL;
  return ended ? ended : handle;
}

struct other_job {
  const struct rs_job *job;
  const void *address;
  bool is_attached;
};

static bool shares_address(struct rs_job *job, const void *subject) {
  const struct other_job *search = subject;
  return job != search->job && job->phase == RS_RUNNING &&
         (search->is_attached ? rs_regions_hold(job, search->address, 1) : rs_is_symmetric_in(job, search->address));
}

enum rs_status rs_check_one_job(struct rs_job *job, const void *address) {
  if (!jobs.count) return RS_OK;
  const struct rs_segment *segment = rs_symmetric_holding(job, address);
  if (segment ? !segment->is_registered : rs_span_holds(job->globals, address, 1) || !rs_regions_hold(job, address, 1))
    return RS_OK;
  const struct other_job search = {job, address, !segment};
  if (!shares_address(&rs_default_job, &search) && rs_jobs_find(shares_address, &search) == RS_JOB_DEFAULT)
    return RS_OK;
  return rs_set_error(
      RS_ERROR_ARGUMENT,
      "%p is %s several jobs, and this call finds its job by that address; use memory, or a signal, that "
      "is in only one",
      address, segment ? "registered with" : "attached to");
}

enum rs_status rs_refuse_foreign_address(const void *address, const char *advice) {
  if (rs_is_symmetric_in(&rs_default_job, address) || rs_jobs_find(rs_is_symmetric_in, address) != RS_JOB_DEFAULT)
    return rs_set_error(RS_ERROR_ARGUMENT, "%p is in the heap of another job; %s", address, advice);
  return find_ended(address) ? rs_set_error(RS_ERROR_ARGUMENT,
                                            "%p is not symmetric: it was in the heap of a job that has ended", address)
                             : RS_OK;
}

enum rs_status rs_refuse_handle(const struct rs_job *job, const char *kind, const void *handle) {
  const uint64_t name = (uintptr_t)handle & RS_NAME_MASK;
  const bool is_ours = name == job->name || (!name && rs_is_default(job));
  const bool is_live = rs_names_default_job(handle)
                           ? rs_default_job.phase == RS_RUNNING && (!name || name == rs_default_job.name)
                           : entry_of(name)->name == name;
  const bool was_named = (name & ~IS_NOT_DEFAULT) >> 32 <= jobs.last_serial;
  return rs_set_error(RS_ERROR_STALE, "the %s handle %p %s", kind, handle,
                      is_ours || !was_named ? "is stale or was never valid"
                      : is_live             ? "belongs to another job"
                                            : "belongs to a job that has ended");
}
