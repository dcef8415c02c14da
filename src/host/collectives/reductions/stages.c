#include "host/collectives/reductions/stages.h"

#include <stdlib.h>

#include "host/rma/context.h"
#include "host/rma/transfer.h"

void rs_get_from_node(const struct rs_team *team, int node, char *dest, size_t offset, size_t bytes,
                      rs_counter *counter) {
  struct rs_job *job = team->job;
  const int first = team->node_starts[node], locals = team->node_starts[node + 1] - first;
  const struct rs_member *member = &team->members[team->by_node[first + team->shape.local_rank % locals]];
  if (bytes)
    rs_transfer_get(job->library_route,
                    RS_CONTIGUOUS(member->pe, rs_host_scratch_address(job, member->index, offset), dest, bytes),
                    counter);
}

void rs_fold_from_nodes(const struct rs_team *team, const struct rs_fold *fold, char *dest, size_t offset,
                        size_t bytes) {
  struct rs_job *job = team->job;
  const int nodes = team->shape.nodes;
  char *pieces = rs_allocate((size_t)nodes, bytes), **inputs = rs_allocate((size_t)nodes, sizeof *inputs);
  rs_counter counter = 0;
  for (int i = 1; i <= nodes; i++) {
    const int node = (team->shape.node + i) % nodes;
    inputs[node] = pieces + (size_t)node * bytes;
    rs_get_from_node(team, node, inputs[node], offset, bytes, &counter);
  }
  rs_await(job, &counter, RS_ALL_PES);
  rs_fold(fold, &dest, 1, (const char *const *)inputs, nodes, bytes);
  free(inputs);
  free(pieces);
}
