/* A launcher only gives each process its place, and carries one unique id from rank 0 to the rest. The hub of that id
 * does all else. */
#ifndef RS_LAUNCHER_H
#define RS_LAUNCHER_H

#include "common/job.h"

struct rs_launcher {
  /* Called once in a process. */
  enum rs_status (*open)(int *rank, int *size);
  /* Collective, with a new key each time. Rank 0 gives the text, and the others get it. It has no space or `=`. */
  enum rs_status (*broadcast)(const char *key, int rank, struct rs_text *text);
  /* Without this a launcher takes an exit with status zero for a fault. */
  void (*close)(void);
};

extern const struct rs_launcher rs_pmix_launcher; /* only with RS_HAS_PMIX */
extern const struct rs_launcher rs_pmi_launcher;
extern const struct rs_launcher rs_pmi2_library_launcher;

/* Under torchrun's variables nothing carries an id, so every rank derives the same. */
enum rs_status rs_torchrun_place(int *rank, int *size);
struct rs_torchrun_job {
  uint64_t variables; /* their hash */
  uint64_t key;       /* the job's */
};
/* `last` is the job that this process last started in this way, or zeros. */
enum rs_status rs_bootstrap_with_torchrun(struct rs_job *job, struct rs_torchrun_job last, uint64_t *variables);

/* The value of a launcher's variable, or -1 if it is unset or blank. Anything but a number from zero up sets the error
 * too. */
int rs_launcher_number(const char *variable);
/* Empty if the variable is not set. */
const char *rs_launcher_text(const char *variable);
/* A function of a launcher's library. */
void *rs_launcher_symbol(void *library, const char *name);

#endif
