/* The driver of a failed job. */
#include "transport/net/drivers/driver.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
static void drop_message(struct rs_worker *worker, struct rs_message *message) { message->sent.done(&message->sent); }

static void drop_rdma(struct rs_worker *worker, int pe, uint64_t offset, void *local, size_t bytes,
                      struct rs_callback *done) {
  done->done(done);
}

static void drop_flush(struct rs_worker *worker, int pe, unsigned gpus, struct rs_callback *done) { done->done(done); }
static bool progress(struct rs_worker *worker) { return false; }
static int arm(struct rs_worker *worker) { return -1; }
static void close_worker(struct rs_worker *worker) {}
// NOLINTEND(misc-unused-parameters)

const struct rs_driver rs_void_driver = {.name = "void",
                                         .send = drop_message,
                                         .send_afresh = drop_message,
                                         .put = drop_rdma,
                                         .get = drop_rdma,
                                         .flush = drop_flush,
                                         .progress = progress,
                                         .arm = arm,
                                         .close = close_worker};
