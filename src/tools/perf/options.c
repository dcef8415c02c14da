#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "perf.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

static const char usage[] =
    "usage: roc_shmem-perf [COLLECTIVE] [OPTIONS]\n"
    "COLLECTIVE is all_reduce (the default), reduce_scatter, all_gather, broadcast, alltoall, scan or experts.\n"
    "  -b, --minbytes SIZE     the first size, of the larger buffer (8); K, M and G are powers of 1024\n"
    "  -e, --maxbytes SIZE     the last (32M)\n"
    "  -f, --stepfactor N      multiply by this between sizes (2)\n"
    "  -i, --stepbytes SIZE    add this instead\n"
    "  -n, --iters N           timed calls (20)\n"
    "  -w, --warmup_iters N    calls before those (5)\n"
    "  -d, --datatype TYPE     int8, uint8, int32, uint32, int64, uint64, half, bfloat16, float or double (float)\n"
    "  -o, --op OP             sum, prod, min, max or avg (sum)\n"
    "  -r, --root PE           of a broadcast (0)\n"
    "  -c, --check 0|1         count wrong elements (1)\n"
    "  -G, --cudagraph N       capture the timed calls in a graph, and launch it N times (0)\n"
    "  -R, --local_register 0|1  take buffers from the symmetric heap, not from hipMalloc (0)\n"
    "  -g, --ngpus 1           a PE has one GPU\n"
    "  -x, --compare WITH      rccl, mpi, none, or the path of an RCCL library (rccl if it is installed, else mpi)\n"
    "experts times dispatch and combine in each mode. It takes -n, -w, -G and these:\n"
    "  -T, --num-tokens N      of each PE (128 for low latency, 4096 for throughput)\n"
    "  -H, --hidden N          elements of a token (7168)\n"
    "  -K, --num-topk N        experts that a token chooses (8)\n"
    "  -E, --num-experts N     of all PEs (288 for low latency, 256 for throughput; rounded up to a multiple of the "
    "PEs)\n";

static const struct element elements[] = {
    {"float", RS_FLOAT, 4}, {"double", RS_DOUBLE, 8}, {"half", RS_HALF, 2},   {"bfloat16", RS_BFLOAT16, 2},
    {"int8", RS_INT8, 1},   {"uint8", RS_UINT8, 1},   {"int32", RS_INT32, 4}, {"uint32", RS_UINT32, 4},
    {"int64", RS_INT64, 8}, {"uint64", RS_UINT64, 8}};

struct word {
  const char *name;
  int value;
};
static const struct word collectives[] = {{"all_reduce", RS_REDUCE},   {"reduce_scatter", RS_REDUCE_SCATTER},
                                          {"all_gather", RS_FCOLLECT}, {"broadcast", RS_BROADCAST_TO_OTHERS},
                                          {"alltoall", RS_ALLTOALL},   {"scan", RS_INSCAN}};
static const struct word operators[] = {
    {"sum", RS_OP_SUM}, {"prod", RS_OP_PROD}, {"min", RS_OP_MIN}, {"max", RS_OP_MAX}, {"avg", RS_OP_AVG}};

static bool is_speaker;

static _Noreturn void refuse(const char *text, const char *problem) {
  if (is_speaker) fprintf(stderr, "roc_shmem-perf: \"%s\" %s; --help lists the options\n", text, problem);
  exit(2);
}

static int find_word(const struct word *words, size_t count, const char *text, const char *problem) {
  for (size_t i = 0; i < count; i++)
    if (!strcmp(words[i].name, text)) return words[i].value;
  refuse(text, problem);
}

static const struct element *find_element(const char *text) {
  for (size_t i = 0; i < LENGTH(elements); i++)
    if (!strcmp(elements[i].name, text)) return &elements[i];
  refuse(text, "is not a type");
}

static size_t number(const char *text, size_t least) {
  static const char units[] = "KMGkmg";
  char *end;
  const unsigned long long value = strtoull(text, &end, 10);
  const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
  const int shift = unit ? 10 * (int)((unit - units) % 3 + 1) : 0;
  if (end == text || (*end && !unit) || value >> (48 - shift)) refuse(text, "is not a number in range");
  if (value << shift < least) refuse(text, "is too small");
  return value << shift;
}

static size_t extent(const char *text) {
  if (number(text, 1) >> 30) refuse(text, "is too large");
  return number(text, 1);
}

struct options read_options(int argc, char **argv, bool speaks) {
  static const struct option names[] = {{"minbytes", 1, NULL, 'b'},   {"maxbytes", 1, NULL, 'e'},
                                        {"stepfactor", 1, NULL, 'f'}, {"stepbytes", 1, NULL, 'i'},
                                        {"iters", 1, NULL, 'n'},      {"warmup_iters", 1, NULL, 'w'},
                                        {"datatype", 1, NULL, 'd'},   {"op", 1, NULL, 'o'},
                                        {"root", 1, NULL, 'r'},       {"check", 1, NULL, 'c'},
                                        {"cudagraph", 1, NULL, 'G'},  {"local_register", 1, NULL, 'R'},
                                        {"ngpus", 1, NULL, 'g'},      {"compare", 1, NULL, 'x'},
                                        {"num-tokens", 1, NULL, 'T'}, {"hidden", 1, NULL, 'H'},
                                        {"num-topk", 1, NULL, 'K'},   {"num-experts", 1, NULL, 'E'},
                                        {"help", 0, NULL, 'h'},       {0}};
  struct options options = {.collective = "all_reduce",
                            .op_name = "sum",
                            .element = elements,
                            .least_bytes = 8,
                            .most_bytes = 32 << 20,
                            .step_factor = 2,
                            .iterations = 20,
                            .warmups = 5,
                            .hidden = 7168,
                            .top_k = 8,
                            .checks = 1};
  is_speaker = speaks;
  opterr = 0;
  for (int letter; (letter = getopt_long(argc, argv, "b:e:f:i:n:w:d:o:r:c:G:R:g:x:T:H:K:E:h", names, NULL)) >= 0;) {
    switch (letter) {
      case 'b': options.least_bytes = number(optarg, 1); break;
      case 'e': options.most_bytes = number(optarg, 1); break;
      case 'f': options.step_factor = number(optarg, 2), options.step_bytes = 0; break;
      case 'i': options.step_bytes = number(optarg, 1); break;
      case 'n': options.iterations = number(optarg, 1); break;
      case 'w': options.warmups = number(optarg, 0); break;
      case 'd': options.element = find_element(optarg); break;
      case 'o': options.op_name = optarg; break;
      case 'r': options.root = number(optarg, 0); break;
      case 'c': options.checks = number(optarg, 0); break;
      case 'G': options.graph_launches = number(optarg, 0); break;
      case 'R': options.uses_heap = number(optarg, 0); break;
      case 'x': options.rival = optarg; break;
      case 'T': options.tokens = extent(optarg); break;
      case 'H': options.hidden = extent(optarg); break;
      case 'K': options.top_k = extent(optarg); break;
      case 'E': options.experts = extent(optarg); break;
      case 'g':
        if (number(optarg, 1) > 1) refuse(optarg, "GPUs need as many PEs");
        break;
      case 'h':
        if (speaks) fputs(usage, stdout);
        exit(0);
      default: refuse(argv[optind - 1], "is no option, or lacks its value");
    }
  }
  if (optind < argc) options.collective = argv[optind++];
  if (optind < argc) refuse(argv[optind], "is a second collective");
  if ((options.is_experts = !strcmp(options.collective, "experts"))) return options;
  options.kind =
      (enum rs_collective_kind)find_word(collectives, LENGTH(collectives), options.collective, "is not a collective");
  options.op = (enum rs_operator)find_word(operators, LENGTH(operators), options.op_name, "is not an operator");
  if (options.op == RS_OP_AVG && options.element->type < RS_FLOAT) refuse("avg", "takes a floating type");
  if (options.op != RS_OP_SUM && options.kind == RS_INSCAN) refuse("scan", "takes only sum");
  if (options.least_bytes > options.most_bytes) refuse("--minbytes", "is above --maxbytes");
  return options;
}
