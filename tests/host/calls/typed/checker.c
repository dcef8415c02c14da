/* Checks transfers, atomics and collectives. Each call gets a slot of its own on every PE, so that hundreds of calls
 * share two barriers. A slot starts out full of known bytes, which serve as old values and as guards. */
#include "checker.h"

#include <complex.h>
#include <float.h>

#include "../common.h"

enum { SLOTS = 256, MAX_PES = 8, COUNT = 3, DATA = 32, FETCHED = 1632, SIGNAL = 1680, AREA = 1712 };
_Static_assert(DATA + MAX_PES * COUNT * DEST_STRIDE * 16 < FETCHED, "the widest alltoalls must fit");

struct slot {
  _Alignas(16) uint8_t dest[AREA];
  _Alignas(16) uint8_t source[AREA];
  _Alignas(16) uint8_t work[16 * (SHMEM_REDUCE_MIN_WRKDATA_SIZE + COUNT)];
  long sync[SHMEM_SYNC_SIZE];
};

struct record {
  _Alignas(16) uint8_t expected[AREA];
  const char *text;
  struct element element;
  size_t numbers;             /* elements at DATA that travelled as values rather than as bytes */
  size_t ready_at, ready_end; /* the bytes that must be right as soon as the call returns */
  bool frees_source;
};

struct element element;
bool uses_context;
struct call call;

static struct slot *slots;
static struct record records[SLOTS];
static size_t used, serial;

static void first_dest(void *area, int pe) { fill(area, AREA, pe, 2 * used); }
static void first_source(void *area, int pe) { fill(area, AREA, pe, 2 * used + 1); }

static void reset_slots(size_t count) {
  for (used = 0; used < count; used++) {
    first_dest(slots[used].dest, my_pe());
    first_source(slots[used].source, my_pe());
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++) slots[used].sync[i] = SHMEM_SYNC_VALUE;
  }
  used = 0;
  shmem_sync_all();
}

void open_checker(void) {
  CHECK(n_pes() <= MAX_PES);
  slots = allocate(SLOTS * sizeof(*slots), 0);
  call.team = reversed_team();
  CHECK(!shmem_team_create_ctx(call.team, 0, &call.ctx));
  reset_slots(SLOTS);
}

void close_checker(void) {
  shmem_ctx_destroy(call.ctx);
  shmem_team_destroy(call.team);
  shmem_free(slots);
}

/* Removes the differences between equal numbers: the padding of a long double, and the sign of a complex zero. */
static void normalize(uint8_t *area, const struct record *record) {
  const size_t size = record->element.size;
  for (uint8_t *at = area + DATA; at < area + DATA + record->numbers * size; at += size) {
    if (record->element.kind == REAL && size > 8 && LDBL_MANT_DIG == 64) memset(at + 10, 0, size - 10);
    if (record->element.kind != COMPLEX) continue;
    for (int part = 0; part < 2; part++) {
      if (size == 8) ((float *)at)[part] += 0.0f;
      if (size == 16) ((double *)at)[part] += 0.0;
    }
  }
}

static void compare(size_t index, size_t from, size_t to, const char *when) {
  struct record *record = &records[index];
  _Alignas(16) uint8_t actual[AREA] = {0};
  memcpy(actual + from, slots[index].dest + from, to - from);
  normalize(actual, record);
  normalize(record->expected, record);
  for (size_t i = from; i < to; i++) {
    CHECK_THAT(actual[i] == record->expected[i], "PE %d, %s: %s: byte %d of dest is %#x, not %#x", my_pe(), when,
               record->text, (int)i - DATA, actual[i], record->expected[i]);
  }
}

void settle(void) {
  shmem_ctx_quiet(call.ctx);
  shmem_barrier_all();
  for (size_t i = 0; i < used; i++) compare(i, 0, AREA, "once complete");
  reset_slots(used);
}

static uint64_t load(const void *at, size_t size) {
  uint64_t value = 0;
  memcpy(&value, at, size);
  return value;
}

static void copy_blocks(uint8_t *dest, const uint8_t *source, size_t block, size_t count) {
  const size_t size = element.size;
  for (size_t i = 0; i < count; i++) {
    memcpy(dest + i * DEST_STRIDE * size, source + i * SOURCE_STRIDE * size, block * size);
  }
}

static void expect_signal(struct record *record, bool adds) {
  uint64_t *signal = (uint64_t *)(record->expected + SIGNAL);
  call.signal_op = adds ? SHMEM_SIGNAL_ADD : SHMEM_SIGNAL_SET;
  call.signal_value = mix(my_pe(), serial);
  *signal = (adds ? *signal : 0) + mix(previous_pe(), serial);
}

static void expect_transfer(struct record *record, enum operation operation, unsigned flags) {
  const bool gets = operation == GET || operation == GET_ONE || operation == GET_STRIDED || operation == GET_BLOCKS;
  uint8_t source[AREA], *dest = record->expected + DATA;
  first_source(source, gets ? next_pe() : previous_pe());
  switch (operation) {
    case PUT_ONE:
    case GET_ONE: record->numbers = call.count = 1; break;
    case PUT_SIGNAL: expect_signal(record, mix(serial, 0) & 1); break;
    default: break;
  }
  switch (operation) {
    case PUT_STRIDED:
    case GET_STRIDED: copy_blocks(dest, source + DATA, 1, call.count); break;
    case PUT_BLOCKS:
    case GET_BLOCKS: copy_blocks(dest, source + DATA, BLOCK, call.count); break;
    default: memcpy(dest, source + DATA, call.count * element.size);
  }
  if (flags & NONBLOCKING) return;
  record->frees_source = !gets;
  record->ready_end = gets ? AREA : 0;
}

/* Its sign is the opposite of the old value's, so that no signed sum overflows. */
static uint64_t operand_for(uint64_t old, int origin) {
  const uint64_t sign = (uint64_t)1 << (8 * element.size - 1);
  return (mix(origin, serial) & ~sign) | (~old & sign);
}

static void expect_atomic(struct record *record, enum operation operation, unsigned flags) {
  static uint64_t operand, condition;
  uint8_t target[AREA];
  first_dest(target, next_pe());
  const uint64_t theirs = load(target + DATA, element.size);
  operand = operand_for(theirs, my_pe());
  /* Only the top byte differs, which a comparison of the wrong width would miss. */
  condition = operation == COMPARE_EQUAL ? theirs : theirs ^ (uint64_t)1 << (8 * element.size - 2);
  call.operand = &operand;
  call.condition = &condition;

  uint64_t value = load(record->expected + DATA, element.size);
  const uint64_t incoming = operand_for(value, previous_pe());
  switch (operation) {
    case SET:
    case COMPARE_EQUAL: value = incoming; break;
    case INCREMENT: value++; break;
    case ADD: value += incoming; break;
    case AND: value &= incoming; break;
    case OR: value |= incoming; break;
    case XOR: value ^= incoming; break;
    default: break;
  }
  memcpy(record->expected + DATA, &value, element.size);
  if (!(flags & FETCHES)) return;
  memcpy(record->expected + FETCHED, &theirs, element.size);
  record->ready_at = FETCHED;
  record->ready_end = flags & NONBLOCKING ? FETCHED : SIGNAL;
}

/* Maps a rank to its PE, and back: the team is the world reversed, and the active set is the world. */
static int member(int rank, unsigned flags) { return flags & ACTIVE_SET ? rank : last_pe() - rank; }

static void expect_move(struct record *record, enum operation operation, unsigned flags) {
  const int rank = member(my_pe(), flags);
  const size_t bytes = COUNT * element.size;
  uint8_t area[AREA], *source = area + DATA, *dest = record->expected + DATA;
  call.root = (int)(mix(serial, 1) % n_pes());
  if (operation == COLLECT) call.count = (rank + 2) % 4;
  for (int from = 0; from < n_pes(); from++) {
    first_source(area, member(from, flags));
    switch (operation) {
      case BROADCAST:
        if (from == call.root && !(flags & ACTIVE_SET && rank == from)) memcpy(dest, source, bytes);
        break;
      case COLLECT:
        memcpy(dest, source, (from + 2) % 4 * element.size);
        dest += (from + 2) % 4 * element.size;
        break;
      case FCOLLECT: memcpy(dest + from * bytes, source, bytes); break;
      case ALLTOALL: memcpy(dest + from * bytes, source + rank * bytes, bytes); break;
      default: copy_blocks(dest + from * bytes * DEST_STRIDE, source + rank * bytes * SOURCE_STRIDE, 1, COUNT);
    }
  }
  record->ready_end = AREA;
  record->frees_source = true;
}

static struct record *take_slot(const char *text) {
  if (used == SLOTS) settle();
  struct slot *slot = &slots[used];
  struct record *record = &records[used];
  *record = (struct record){.text = text, .element = element};
  first_dest(record->expected, my_pe());
  call.dest = slot->dest + DATA;
  call.source = slot->source + DATA;
  call.fetched = slot->dest + FETCHED;
  call.signal = (uint64_t *)(slot->dest + SIGNAL);
  call.work = slot->work;
  call.sync = slot->sync;
  call.count = COUNT;
  call.pe = uses_context ? last_pe() - next_pe() : next_pe();
  call.members = n_pes();
  call.status = 0;
  return record;
}

void begin_call(enum operation operation, unsigned flags, const char *text) {
  struct record *record = take_slot(text);
  if (operation == SIGNAL_SET || operation == SIGNAL_ADD) {
    expect_signal(record, operation == SIGNAL_ADD);
  } else if (operation < FETCH) {
    expect_transfer(record, operation, flags);
  } else if (operation < BROADCAST) {
    expect_atomic(record, operation, flags);
  } else {
    expect_move(record, operation, flags);
  }
}

/* A number of any type: integers use the first member, extended to 64 bits, and the rest use the second. */
struct number {
  uint64_t bits;
  double complex real;
};

/* As wide as the type allows, short of a signed overflow or a rounding. */
static struct number contribution(enum rs_operator op, int rank, size_t index) {
  const uint64_t random = mix(mix(rank, index), serial);
  const int spare = 64 - 8 * (int)element.size;
  const double small = (double)(random % 7) - 3.5;
  if (element.kind == COMPLEX) return (struct number){.real = small + ((double)(random >> 8 & 3) - 1) * I};
  if (element.kind == REAL) return (struct number){.real = small};
  if (element.kind == UNSIGNED) return (struct number){.bits = (random >> spare) | (op == RS_OP_PROD)};
  if (op == RS_OP_PROD) return (struct number){.bits = (uint64_t)((random & 1 ? -1 : 1) * (rank < 3 ? rank + 2 : 1))};
  return (struct number){.bits = (uint64_t)((int64_t)random >> (spare + (op == RS_OP_SUM ? 3 : 0)))};
}

static struct number combine(enum rs_operator op, struct number a, struct number b) {
  const bool less = element.kind == REAL     ? creal(a.real) < creal(b.real)
                    : element.kind == SIGNED ? (int64_t)a.bits < (int64_t)b.bits
                                             : a.bits < b.bits;
  switch (op) {
    case RS_OP_AND: return (struct number){.bits = a.bits & b.bits};
    case RS_OP_OR: return (struct number){.bits = a.bits | b.bits};
    case RS_OP_XOR: return (struct number){.bits = a.bits ^ b.bits};
    case RS_OP_MIN: return less ? a : b;
    case RS_OP_MAX: return less ? b : a;
    case RS_OP_SUM: return (struct number){a.bits + b.bits, a.real + b.real};
    default: return (struct number){a.bits * b.bits, a.real * b.real};
  }
}

static void store(void *array, size_t index, struct number number) {
  void *at = (char *)array + index * element.size;
  if (element.kind == COMPLEX && element.size == sizeof(float complex)) {
    *(float complex *)at = (float complex)number.real;
  } else if (element.kind == COMPLEX) {
    *(double complex *)at = number.real;
  } else if (element.kind != REAL) {
    memcpy(at, &number.bits, element.size);
  } else if (element.size == sizeof(float)) {
    *(float *)at = (float)creal(number.real);
  } else if (element.size == sizeof(double)) {
    *(double *)at = creal(number.real);
  } else {
    *(long double *)at = creal(number.real);
  }
}

void begin_reduction(enum operation operation, enum rs_operator op, unsigned flags, const char *text) {
  struct record *record = take_slot(text);
  const int rank = member(my_pe(), flags);
  const int terms = operation == REDUCE ? n_pes() : operation == INSCAN ? rank + 1 : rank;
  record->numbers = call.count = 9;
  for (size_t i = 0; i < call.count; i++) {
    struct number result = terms ? contribution(op, 0, i) : (struct number){0};
    for (int from = 1; from < terms; from++) result = combine(op, result, contribution(op, from, i));
    store(record->expected + DATA, i, result);
    store(call.source, i, contribution(op, rank, i));
  }
  record->ready_end = AREA;
  record->frees_source = true;
}

void end_call(void) {
  const struct record *record = &records[used];
  CHECK_THAT(call.status == 0, "%s returned %d", record->text, call.status);
  if (record->frees_source) memset(slots[used].source, GUARD, AREA);
  compare(used, record->ready_at, record->ready_end, "on return");
  used++;
  serial++;
}
