#include "transport/atomics.h"

#include "common/job.h"
#include "transport/local/gpu.h"

struct rs_agents {
  enum rs_agent of[RS_DOMAINS];
};

void rs_atomics_choose(struct rs_job *job, bool has_discrete_gpus, bool all_have_gpus, int nodes, bool is_held_back) {
  RS_JOB_NEW(job, job->agents);
  const enum rs_agent fallback = has_discrete_gpus ? RS_AGENT_OWNER : RS_AGENT_CALLER;
  const enum rs_agent within_node = has_discrete_gpus && job->gpu->is_open && !is_held_back ? RS_AGENT_GPU : fallback;
  job->agents->of[RS_DOMAIN_NODE] = within_node;
  job->agents->of[RS_DOMAIN_JOB] = all_have_gpus && nodes == 1 ? within_node : fallback;
  job->agents->of[RS_DOMAIN_PROGRAM] =
      all_have_gpus && job->settings.atomics == RS_ATOMICS_DIRECT ? within_node : job->agents->of[RS_DOMAIN_JOB];
}

enum rs_agent rs_agent_for(struct rs_job *job, enum rs_domain domain) { return job->agents->of[domain]; }

/* A GPU that joins after init finds CPUs performing the atomics. Unless it is coherent with them, it leaves it so. */
bool rs_kernels_may_update(struct rs_job *job, enum rs_domain domain) {
  return job->agents->of[domain] == RS_AGENT_GPU ||
         (job->agents->of[domain] == RS_AGENT_CALLER && job->gpu->is_coherent);
}

const char *rs_atomics_agent(struct rs_job *job) {
  static const char *const names[] = {"whoever has the word mapped", "GPUs", "the owner's CPU"};
  return job->agents->of[RS_DOMAIN_PROGRAM] == job->agents->of[RS_DOMAIN_JOB]
             ? names[job->agents->of[RS_DOMAIN_JOB]]
             : "GPUs in a node, and the owner's CPU between nodes";
}
