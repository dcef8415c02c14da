/* A message stays in its pipe until some receive waits for that sender. One that this receive does not match is then
 * copied aside, so that it holds up no other. */
#include "host/messages/matching.h"

#include "common/failure.h"
#include "common/hash.h"
#include "host/messages/pipes.h"
#include "transport/copy.h"

struct header {
  uint64_t bytes, team;
  int64_t tag, rank;
};
_Static_assert(sizeof(struct header) == RS_PIPE_GRAIN, "a header moves whole");

struct queue {
  struct rs_posting *first, *last;
};

struct peer {
  struct rs_pipe_ends ends;
  struct queue sends, receives;
  struct queue early; /* messages that came before their receives; each is allocated with its data */
  bool has_sent_header;
  bool is_out_of_step;         /* a message was dropped halfway, so the rest of the pipe means nothing */
  struct rs_posting *arriving; /* a receive, or the last of the early ones */
};

struct rs_matching {
  pthread_mutex_t lock;
  struct peer *peers;
  struct queue from_any;
  uint64_t serial;
};

void rs_matching_open(struct rs_job *job) {
  RS_JOB_NEW(job, job->matching)->peers = rs_job_allocate(job, (size_t)job->n_pes, sizeof(struct peer));
}

static void append(struct queue *queue, struct rs_posting *posting) {
  posting->next = NULL;
  *(queue->first ? &queue->last->next : &queue->first) = posting;
  queue->last = posting;
}

/* `before` is null for the first. */
static struct rs_posting *take_after(struct queue *queue, struct rs_posting *before) {
  struct rs_posting **link = before ? &before->next : &queue->first, *taken = *link;
  if (!(*link = taken->next)) queue->last = before;
  return taken;
}

static struct rs_posting *find(const struct queue *queue, uint64_t team, int64_t tag, struct rs_posting **before) {
  *before = NULL;
  struct rs_posting *posting = queue->first;
  while (posting && (posting->team != team || posting->tag != tag)) *before = posting, posting = posting->next;
  return posting;
}

/* Its owner may free it at once. */
static void end(struct rs_posting *posting, enum rs_posting_state state) {
  __atomic_store_n(&posting->state, (int)state, __ATOMIC_RELEASE);
}

/* Returns whether the receive fits the message. */
static bool accept(struct rs_job *job, struct rs_posting *receive, int pe, size_t bytes, int rank) {
  receive->message.pe = rank;
  if (bytes == receive->message.bytes) return true;
  job->matching->peers[pe].is_out_of_step = true;
  rs_fail(job, RS_NO_PE, "PE %d sends %zu bytes, but PE %d receives %zu; the lengths must be equal", pe, bytes, job->pe,
          receive->message.bytes);
  end(receive, RS_DROPPED);
  return false;
}

static bool take_early(struct rs_job *job, int pe, struct rs_posting *receive) {
  struct peer *peer = &job->matching->peers[pe];
  struct rs_posting *before;
  if (!find(&peer->early, receive->team, receive->tag, &before)) return false;
  RS_AUTO_FREE struct rs_posting *early = take_after(&peer->early, before);
  const bool fits = accept(job, receive, pe, early->message.bytes, early->rank), is_whole = peer->arriving != early;
  if (!is_whole) peer->arriving = fits ? receive : NULL;
  if (!fits) return true;
  rs_copy(job, receive->message.buffer, early->message.buffer, receive->moved = early->moved);
  if (is_whole) end(receive, RS_DELIVERED);
  return true;
}

static uint64_t identity_of(const struct rs_team *team) {
  uint64_t hash = 0;
  for (int rank = 0; rank < team->shape.size; rank++)
    hash = rs_hash(hash, (int32_t[]){team->members[rank].pe, team->members[rank].index}, 2 * sizeof(int32_t));
  return hash;
}

static void post(const struct rs_team *team, struct rs_posting *posting) {
  struct rs_job *job = team->job;
  const int rank = posting->message.pe;
  if (rank == RS_ANY_SENDER) {
    for (int other = 0; other < team->shape.size; other++)
      if (take_early(job, team->members[other].pe, posting)) return;
    append(&job->matching->from_any, posting);
    return;
  }
  struct peer *peer = &job->matching->peers[team->members[rank].pe];
  if (posting->message.is_send || !take_early(job, team->members[rank].pe, posting))
    append(posting->message.is_send ? &peer->sends : &peer->receives, posting);
}

void rs_matching_post(const struct rs_team *team, struct rs_posting *postings, size_t count) {
  struct rs_matching *matching = team->job->matching;
  const uint64_t identity = identity_of(team);
  pthread_mutex_lock(&matching->lock);
  for (struct rs_posting *posting = postings; posting < postings + count; posting++) {
    *posting = (struct rs_posting){
        posting->message, posting->tag, RS_UNDER_WAY, team->shape.rank, identity, matching->serial++, 0, NULL};
    post(team, posting);
  }
  pthread_mutex_unlock(&matching->lock);
}

static void send_to(struct rs_job *job, int pe, struct peer *peer) {
  for (struct rs_posting *send; (send = peer->sends.first);) {
    const struct rs_team_message *message = &send->message;
    const struct header header = {message->bytes, send->team, send->tag, send->rank};
    if (!peer->has_sent_header && !rs_pipe_write(job, pe, &peer->ends, &header, sizeof header)) break;
    send->moved +=
        rs_pipe_write(job, pe, &peer->ends, (char *)message->buffer + send->moved, message->bytes - send->moved);
    if ((peer->has_sent_header = send->moved < message->bytes)) break;
    if (!send->next) rs_pipe_flush(job, pe, &peer->ends);
    end(take_after(&peer->sends, NULL), RS_DELIVERED);
  }
  rs_pipe_flush(job, pe, &peer->ends);
}

/* Null if the lengths differ. */
static struct rs_posting *place_for(struct rs_job *job, int pe, const struct header *header) {
  struct rs_matching *matching = job->matching;
  struct peer *peer = &matching->peers[pe];
  struct rs_posting *before, *before_any, *receive = find(&peer->receives, header->team, header->tag, &before),
                                          *any = find(&matching->from_any, header->team, header->tag, &before_any);
  if (receive || any) {
    receive = receive && (!any || receive->serial < any->serial) ? take_after(&peer->receives, before)
                                                                 : take_after(&matching->from_any, before_any);
    return accept(job, receive, pe, header->bytes, (int)header->rank) ? receive : NULL;
  }
  struct rs_posting *early = rs_allocate(1, sizeof *early + header->bytes);
  *early = (struct rs_posting){.message = {early + 1, header->bytes, 0, false},
                               .tag = header->tag,
                               .rank = (int)header->rank,
                               .team = header->team};
  append(&peer->early, early);
  return early;
}

static void receive_from(struct rs_job *job, int pe, struct peer *peer) {
  while (peer->arriving || peer->receives.first || job->matching->from_any.first) {
    struct header header;
    if (!peer->arriving && !rs_pipe_read(job, pe, &peer->ends, &header, sizeof header)) return;
    if (!peer->arriving && !(peer->arriving = place_for(job, pe, &header))) return;
    struct rs_posting *receive = peer->arriving;
    receive->moved += rs_pipe_read(job, pe, &peer->ends, (char *)receive->message.buffer + receive->moved,
                                   receive->message.bytes - receive->moved);
    if (receive->moved < receive->message.bytes) return;
    peer->arriving = NULL;
    rs_flush_writes(job);
    end(receive, RS_DELIVERED);
  }
}

static void drop_all(struct queue *queue) {
  while (queue->first) end(take_after(queue, NULL), RS_DROPPED);
}

static void drop_postings(struct rs_job *job) {
  drop_all(&job->matching->from_any);
  for (struct peer *peer = job->matching->peers; peer < job->matching->peers + job->n_pes; peer++) {
    drop_all(&peer->sends);
    drop_all(&peer->receives);
    if (!peer->arriving || peer->arriving == peer->early.last) continue;
    end(peer->arriving, RS_DROPPED);
    peer->arriving = NULL;
    peer->is_out_of_step = true;
  }
}

bool rs_matching_move(struct rs_job *job) {
  bool has_moved = false;
  pthread_mutex_lock(&job->matching->lock);
  const bool had_failed = rs_has_failed(job);
  for (int pe = 0; pe < job->n_pes; pe++) {
    struct peer *peer = &job->matching->peers[pe];
    const uint64_t before = peer->ends.written + peer->ends.read;
    if (peer->sends.first && !had_failed) send_to(job, pe, peer);
    if (!peer->is_out_of_step) receive_from(job, pe, peer);
    has_moved |= peer->ends.written + peer->ends.read != before;
  }
  if (had_failed) drop_postings(job);
  pthread_mutex_unlock(&job->matching->lock);
  return has_moved;
}

void rs_matching_close(struct rs_job *job) {
  drop_postings(job);
  for (struct peer *peer = job->matching->peers; peer < job->matching->peers + job->n_pes; peer++)
    while (peer->early.first) free(take_after(&peer->early, NULL));
}
