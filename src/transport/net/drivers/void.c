/* The driver of a network that is not open, or whose job has failed. */
#include "transport/net/drivers/driver.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
static void drop_message(struct rs_worker *worker, struct rs_message *message) { message->sent.done(&message->sent); }

static void drop_rdma(struct rs_worker *worker, const struct rs_rdma *rdma, struct rs_callback *done) {
  done->done(done);
}
static bool enroll(struct rs_worker *worker, struct rs_segment *own, struct rs_span *room) { return false; }
static void forget(struct rs_worker *worker, struct rs_key *key) {}
static void drop_flush(struct rs_worker *worker, int pe, unsigned gpus, struct rs_callback *done) { done->done(done); }
static bool progress(struct rs_worker *worker) { return false; }
static int arm(struct rs_worker *worker) { return -1; }
static void close_worker(struct rs_worker *worker) {}
// NOLINTEND(misc-unused-parameters)

const struct rs_driver rs_void_driver = {.name = "void",
                                         .send = drop_message,
                                         .send_afresh = drop_message,
                                         .enroll = enroll,
                                         .forget = forget,
                                         .rdma = drop_rdma,
                                         .flush = drop_flush,
                                         .progress = progress,
                                         .arm = arm,
                                         .close = close_worker};
