#include "common/message.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/job.h"
#include "common/limits.h"

/* A binding may have to take its interpreter's lock to answer. */
#define ASKING_PERIOD (50 * RS_MILLISECOND)

struct rs_job rs_default_job;
_Atomic int rs_failing_status;
RS_THREAD_LOCAL struct rs_thread rs_thread;
void (*_Atomic rs_before_clean_exit)(void);
void (*_Atomic rs_after_message)(enum rs_log_level level, const char *message);

static struct {
  pthread_rwlock_t lock;
  rs_logger *write;
  void *argument;
} logger = {.lock = PTHREAD_RWLOCK_INITIALIZER};

void roc_shmem_host_set_logger(rs_logger *write, void *argument) {
  pthread_rwlock_wrlock(&logger.lock);
  logger.write = write;
  logger.argument = argument;
  pthread_rwlock_unlock(&logger.lock);
}

static const struct rs_job *speaker(void) { return rs_thread.job ? rs_thread.job : &rs_default_job; }

/* Before init only the launcher knows. */
static int own_number(void) {
  static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK", "SLURM_PROCID"};
  if (speaker()->n_pes) return speaker()->pe;
  for (size_t i = 0; i < RS_LENGTH(variables); i++) {
    const char *rank = getenv(variables[i]);
    if (rank) return (int)strtol(rank, NULL, 10);
  }
  return 0;
}

static void say(enum rs_log_level level, const char *words) {
  struct rs_error text;
  char line[sizeof text.message + 64], label[16] = "";
  snprintf(text.message, sizeof text.message, "%.200s%s%s", rs_thread.call ? rs_thread.call : "",
           rs_thread.call ? ": " : "", words);
  /* A warning may be why the call is about to return an error. */
  if (level == RS_LOG_WARNING && rs_thread.attempt && !rs_thread.attempt->status) *rs_thread.attempt->error = text;
  if (!rs_is_default(speaker())) snprintf(label, sizeof label, "job %04x: ", (uint16_t)speaker()->key);
  snprintf(line, sizeof line, "roc_shmem: %sPE %d: %s", label, own_number(), text.message);
  pthread_rwlock_rdlock(&logger.lock);
  if (logger.write)
    logger.write(logger.argument, (int)level, line);
  else /* One write, so that the lines of different PEs do not mix. */
    dprintf(STDERR_FILENO, "%s\n", line);
  pthread_rwlock_unlock(&logger.lock);
  void (*after)(enum rs_log_level, const char *) = rs_after_message;
  if (after && level != RS_LOG_DEBUG) after(level, text.message);
}

void rs_warn(const char *format, ...) {
  char words[RS_MESSAGE_BYTES];
  RS_FORMAT(words, sizeof words, format);
  say(RS_LOG_WARNING, words);
}

void rs_debug(const char *format, ...) {
  if (!speaker()->settings.debug) return;
  char words[RS_MESSAGE_BYTES];
  RS_FORMAT(words, sizeof words, format);
  say(RS_LOG_DEBUG, words);
}

void rs_fatal(const char *format, ...) {
  char words[RS_MESSAGE_BYTES];
  RS_FORMAT(words, sizeof words, format);
  say(RS_LOG_ERROR, words);
  rs_exit_now(rs_failing_status ? rs_failing_status : 1);
}

enum rs_status rs_record_error(enum rs_status status, const char *format, ...) {
  struct rs_outcome unheard, *outcome = rs_thread.outcome ? rs_thread.outcome : &unheard;
  if (rs_status()) return rs_status();
  RS_FORMAT(outcome->text, sizeof outcome->text, format);
  if (outcome == &unheard) rs_fatal("%s", outcome->text);
  return outcome->status = status;
}

bool rs_is_interrupted(void) {
  struct rs_attempt *attempt = rs_thread.attempt;
  if (!attempt || !attempt->is_interrupted) return false;
  const uint64_t now = rs_now();
  if (!attempt->asked_at) attempt->asked_at = now;
  if (now - attempt->asked_at < ASKING_PERIOD) return false;
  attempt->asked_at = now;
  return attempt->is_interrupted(attempt->argument);
}

void rs_exit_now(int status) {
  /* A thread that is blocked inside stdio would hold the flush up for ever. */
  alarm(5);
  fflush(NULL);
  void (*before)(void) = status ? NULL : atomic_exchange(&rs_before_clean_exit, NULL);
  if (before) before();
  _exit(status);
}

void rs_text_add(struct rs_text *text, const char *format, ...) {
  RS_FORMAT(text->chars + text->length, sizeof text->chars - text->length, format);
  text->length += strlen(text->chars + text->length);
}

struct rs_text rs_text_of_size(size_t bytes) {
  static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = (double)bytes;
  size_t unit = 0;
  for (; amount >= 1024; unit++) amount /= 1024;
  struct rs_text text = {0};
  rs_text_add(&text, "%.4g %s", amount, units[unit]);
  return text;
}

static _Noreturn void out_of_memory(size_t count, size_t size) {
  rs_fatal("out of host memory for %zu items of %zu bytes; %s", count, size, rs_advice("use less of it"));
}

void *rs_allocate(size_t count, size_t size) {
  void *memory = calloc(rs_max(count, 1), size);
  if (!memory) out_of_memory(count, size);
  return memory;
}

void *rs_grow(void *array, size_t *capacity, size_t needed, size_t size) {
  if (needed <= *capacity) return array;
  *capacity = rs_max(2 * needed, 8);
  array = reallocarray(array, *capacity, size);
  if (!array) out_of_memory(*capacity, size);
  return array;
}
