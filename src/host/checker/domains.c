/* A PE records its first update of a word on the word's owner, and then reads the other domain's record there. So the
 * later of any two sees the earlier. */
#include "host/checker/domains.h"

#include "common/job.h"
#include "host/checker/records.h"

/* Each costs a round trip, and a program that mixes domains does so with its first words too. */
enum { WORDS_PER_EPOCH = 64 };

static struct {
  uint64_t epoch; /* counts the whole job's collectives, and below that the others since */
  struct update {
    rs_address word;
    int pe;
    bool is_local;
  } updates[WORDS_PER_EPOCH];
  int count;
} domains;

void rs_domains_forget(void) { memset(&domains, 0, sizeof domains); }

void rs_domains_note_collective(bool is_of_whole_job) {
  domains.epoch = (is_of_whole_job ? domains.epoch | UINT32_MAX : domains.epoch) + 1;
  domains.count = 0;
}

static bool is_new(struct update update) {
  for (const struct update *old = domains.updates; old < domains.updates + domains.count; old++)
    if (old->word == update.word && old->pe == update.pe && old->is_local == update.is_local) return false;
  domains.updates[domains.count++] = update;
  return true;
}

static void warn(const struct rs_checked_call *call, bool is_local, const struct rs_record *other) {
  const bool is_direct = job->settings.atomics == RS_ATOMICS_DIRECT;
  const char *const ways[2][2] = {{"on a context of the whole job", "on a context of TEAM_SHARED"},
                                  {"from another node", "from inside its node"}};
  struct rs_text text = rs_describe_caller(call);
  rs_text_add(&text, ": this updates %s of PE %d %s, and %s of PE %d does so %s, with no collective between; ",
              rs_describe_remote(other->address).chars, call->event.pe, ways[is_direct][is_local], other->name,
              other->pe, ways[is_direct][!is_local]);
  rs_text_add(&text, "these are two domains of atomics, which on discrete GPUs lose each other's updates; %s",
              is_direct ? "give each a word of its own, or unset ROC_SHMEM_ATOMICS" : "use one kind of context");
  rs_find(RS_UNSURE, RS_TWO_DOMAINS, call->name, other->name, &text);
}

void rs_domains_note_update(const struct rs_checked_call *call, rs_address word) {
  const int pe = call->event.pe;
  const bool is_local = call->event.flags & RS_CHECK_SHARED_DOMAIN ||
                        (job->settings.atomics == RS_ATOMICS_DIRECT && rs_is_mapped(job, pe));
  if (!rs_is_like_heap(job, word) || domains.count == WORDS_PER_EPOCH || !is_new((struct update){word, pe, is_local}))
    return;
  const size_t place = rs_digest(&word, sizeof word) % RS_KEPT_WORDS;
  struct rs_record record = rs_record_of(call, word, 0);
  record.serial = domains.epoch;
  rs_record_write(pe, &rs_own_records()->updates[is_local][place], record);
  rs_records_complete(pe);
  rs_records_read(pe, &rs_own_records()->updates[!is_local][place], &record, sizeof record);
  if (rs_record_is_whole(&record) && record.address == word && record.serial == domains.epoch)
    warn(call, is_local, &record);
}
