/* The arithmetic of reductions on the CPU. */
#ifndef RS_FOLD_H
#define RS_FOLD_H

#include <roc_shmem/device/abi/team.h>
#include <roc_shmem/operations.h>
#include <stdbool.h>

struct rs_fold {
  enum rs_type type;
  enum rs_operator op;
  size_t size;    /* of an element */
  double divisor; /* of an average */
};

/* Combines the inputs in order, element by element, and writes the result to every output. An output may be one of the
 * inputs. Narrow floats are rounded once. */
void rs_fold(const struct rs_fold *fold, char *const *outputs, int output_count, const char *const *inputs,
             int input_count, size_t bytes);

/* A sum that takes several folds must not be rounded or divided in each. Where `rs_fold_has_finish`, it is widened,
 * folded as `rs_fold_widened` says, and finished. */
bool rs_fold_has_finish(const struct rs_fold *fold);
struct rs_fold rs_fold_widened(const struct rs_fold *fold);
/* The first pass is not scaled. `rs_finish` returns true if an average's sum has overflowed. A second pass then scales
 * the terms down, and replaces only those elements of dest. */
void rs_widen(const struct rs_fold *fold, char *wide, const char *source, size_t count, bool is_scaled);
bool rs_finish(const struct rs_fold *fold, char *dest, const char *wide, size_t count, bool is_scaled);

/* The two folds of a reduction over several nodes. An average is divided in both, since a node's sum might not fit. */
struct rs_fold rs_fold_in_node(const struct rs_fold *fold, const struct rs_team_shape *shape);
struct rs_fold rs_fold_between_nodes(const struct rs_fold *fold, const struct rs_team_shape *shape);

#endif
