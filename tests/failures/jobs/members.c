#include "members.h"

static struct {
  pthread_mutex_t lock;
  char lines[8192];
  int count;
} heard = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void keep_line(void *unused, int level, const char *line) {
  (void)unused, (void)level;
  fprintf(stderr, "%s\n", line);
  pthread_mutex_lock(&heard.lock);
  const size_t used = strlen(heard.lines) < sizeof heard.lines / 2 ? strlen(heard.lines) : 0;
  snprintf(heard.lines + used, sizeof heard.lines - used, "%s\n", line);
  heard.count++;
  pthread_mutex_unlock(&heard.lock);
}

void expect_message(const char *text) {
  pthread_mutex_lock(&heard.lock);
  CHECK_THAT(strstr(heard.lines, text), "process %d was not told \"%s\"", self, text);
  heard.lines[0] = '\0';
  pthread_mutex_unlock(&heard.lock);
}

int message_count(void) {
  pthread_mutex_lock(&heard.lock);
  const int count = heard.count;
  pthread_mutex_unlock(&heard.lock);
  return count;
}

shmemx_uniqueid_t share_id(const char *processes) {
  shmemx_uniqueid_t id;
  shmemx_set_logger(keep_line, NULL);
  if (processes[0] - '0' == self) {
    CHECK(!shmemx_get_uniqueid(&id));
    for (const char *digit = processes; *digit; digit++) tell(*digit - '0', &id, sizeof id);
  }
  hear(processes[0] - '0', &id, sizeof id);
  return id;
}

shmemx_job_options_t usual_options(void) {
  shmemx_job_options_t options = SHMEMX_JOB_OPTIONS_INITIALIZER;
  options.timeout = 60;
  options.heap_size = 4 << 20;
  return options;
}

struct member join_with(const char *processes, shmemx_job_options_t options) {
  const char *own = strchr(processes, '0' + self);
  if (!own) return (struct member){0};
  const int rank = (int)(own - processes), size = (int)strlen(processes);
  struct member member = {.rank = rank, .size = size, .next = (rank + 1) % size, .previous = (rank + size - 1) % size};
  const shmemx_uniqueid_t id = share_id(processes);
  CHECK_EQUAL(shmemx_job_create(&id, rank, size, &options, &member.job), 0);
  member.team = shmemx_job_team(member.job);
  member.ctx = shmemx_job_ctx(member.job);
  CHECK((member.words = shmemx_job_calloc(member.job, WORDS + 1, sizeof(long))));
  member.signal = (uint64_t *)(member.words + WORDS);
  /* A member that went on to fail the job could otherwise fail another's allocation. */
  for (const char *digit = processes; *digit; digit++) tell(*digit - '0', "", 1);
  for (const char *digit = processes; *digit; digit++) hear(*digit - '0', &(char){0}, 1);
  return member;
}

void leave(struct member member) { CHECK_EQUAL(shmemx_job_destroy(member.job), 0); }

void start_default_job(void) {
  const shmemx_uniqueid_t id = share_id("012");
  shmemx_init_attr_t attributes;
  CHECK(!shmemx_set_attr_uniqueid_args(self, PROCESSES, &id, &attributes));
  CHECK(!shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes));
}

hipStream_t new_stream(void) {
  hipStream_t stream;
  CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

/* On the host for a null stream. The terms differ from call to call, so that an earlier result cannot pass. */
void check_sum_on(struct member member, hipStream_t stream) {
  if (!member.job) return;
  long *sum = member.words + WORDS - 1, *term = sum - 1;
  const long base = *sum % 1000 + 1;
  *term = base + member.rank;
  if (stream) {
    CHECK_EQUAL(shmemx_long_sum_reduce_on_stream(member.team, sum, term, 1, stream), 0);
    CHECK_HIP(hipStreamSynchronize(stream));
  } else {
    CHECK_EQUAL(shmem_long_sum_reduce(member.team, sum, term, 1), 0);
  }
  CHECK_EQUAL(*sum, member.size * base + member.size * (member.size - 1) / 2);
}

void check_sum(struct member member) { check_sum_on(member, NULL); }

void expect_failure(struct member member, const char *cause) {
  AWAIT(shmemx_job_failure(member.job));
  CHECK_THAT(strstr(shmemx_job_failure(member.job), cause), "the cause is \"%s\", not \"%s\"",
             shmemx_job_failure(member.job), cause);
}

struct mappings mappings_of(const char *name) {
  struct mappings found = {0};
  FILE *file = fopen("/proc/self/maps", "r");
  CHECK(file);
  for (char line[512], *end; fgets(line, sizeof line, file);) {
    if (!strstr(line, name)) continue;
    const unsigned long start = strtoul(line, &end, 16);
    found.count++;
    found.bytes += (long)(strtoul(end + 1, NULL, 16) - start);
  }
  fclose(file);
  return found;
}
