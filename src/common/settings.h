/* The one table of settings, which each job reads from the environment as it starts. */
#ifndef RS_SETTINGS_H
#define RS_SETTINGS_H

#include <roc_shmem/host.h>
#include <stdio.h>

#include "common/message.h"

enum rs_device_memory { RS_FINE_GRAINED, RS_UNCACHED };
enum rs_tristate { RS_AUTO, RS_ON, RS_OFF };
enum rs_network_choice { RS_NETWORK_AUTO, RS_NETWORK_UCX, RS_NETWORK_OFI };
enum rs_proxy_wait { RS_WAIT_AUTO, RS_WAIT_SPIN, RS_WAIT_SLEEP };
enum rs_atomics_choice { RS_ATOMICS_AUTO, RS_ATOMICS_DIRECT };
enum rs_bootstrap_choice {
  RS_BOOTSTRAP_AUTO,
  RS_BOOTSTRAP_MPI,
  RS_BOOTSTRAP_PMIX,
  RS_BOOTSTRAP_PMI,
  RS_BOOTSTRAP_LIBPMI2,
  RS_BOOTSTRAP_TORCHRUN,
  RS_BOOTSTRAP_NONE
};
enum rs_failure_choice { RS_FAILURE_EXIT, RS_FAILURE_RETURN };

#define RS_WHITESPACE " \t\r\n"
#define RS_DEFAULT_TRACE "roc_shmem-trace.json"

/* X(field, NAME, form, scope, default, least, most, choices, help). The variable is ROC_SHMEM_NAME or ROCSHMEM_NAME.
 * A JOB setting must be the same on all PEs. A number whose default is empty is -1 when unset. */
/* clang-format off */
#define RS_SETTINGS(X) \
  X(heap, HEAP, CHOICE, JOB, "auto", 0, 0, "auto|device|host", "where the symmetric heap lives") \
  X(heap_size, HEAP_SIZE, SIZE, JOB, "", 0, (int64_t)1 << 41, "", "bytes of a heap that is one segment, for each PE; also SHMEM_SYMMETRIC_SIZE; unset, the heap grows as it is asked") \
  X(device_memory, HEAP_ALLOCATOR_TYPE, CHOICE, PE, "finegrained", 0, 0, "finegrained|uncached", "the kind of memory in a device heap") \
  X(gpu, GPU, COUNT, PE, "", 0, 1023, "", "the HIP device to use; unset, the current one, or one each if a host's PEs all have the same") \
  X(network, NETWORK, CHOICE, JOB, "auto", 0, 0, "auto|ucx|ofi", "the library between nodes; auto is UCX, but libfabric between hosts that have Slingshot or EFA") \
  X(nic, NIC, TEXT, PE, "", 0, 0, "", "network devices, as for UCX_NET_DEVICES; unset, an active RDMA port, by link layer, rate and distance from the GPU") \
  X(rdma, RDMA, CHOICE, JOB, "auto", 0, 0, "auto|on|off", "whether bulk data between nodes goes by RDMA") \
  X(rdma_threshold, RDMA_THRESHOLD, SIZE, PE, "", 0, INT64_MAX, "", "bytes from which a transfer does; unset, 1K where the CPU would read a discrete GPU, else 64K") \
  X(proxy_threads, PROXY_THREADS, COUNT, JOB, "1", 1, 16, "", "threads that serve kernels' requests, each with its own rings and its own worker") \
  X(proxy_wait, PROXY_WAIT, CHOICE, PE, "auto", 0, 0, "auto|spin|sleep", "how an idle proxy waits; auto spins if kernels use it and it has a core to itself") \
  X(atomics, ATOMICS, CHOICE, JOB, "auto", 0, 0, "auto|direct", "direct promises that no word is updated from inside and outside its node at once, and keeps a node's atomics on its GPUs") \
  X(pes_per_node, PES_PER_NODE, COUNT, JOB, "", 1, INT32_MAX, "", "treat each so many consecutive PEs of a host as a node") \
  X(no_ipc, DISABLE_MIXED_IPC, FLAG, JOB, "off", 0, 0, "", "in a job on several hosts, use the network inside a host too") \
  X(ring_slots, RING_SLOTS, COUNT, PE, "512", 2, 1 << 20, "", "requests in each ring from kernels to the proxy, rounded up to a power of two") \
  X(max_teams, MAX_NUM_TEAMS, COUNT, JOB, "320", 1, 16384, "", "teams alive on a PE, counting the world team") \
  X(stage_size, STAGE_SIZE, SIZE, JOB, "", 0, (int64_t)1 << 31, "", "bytes of each team's stage, through which collectives in kernels and on streams pass; unset, 4M for each member, up to 64M") \
  X(channels, CHANNELS, COUNT, JOB, "", 1, 64, "", "the most workgroups that share one large collective; unset, a quarter of the compute units, up to 64") \
  X(piece_size, PIECE_SIZE, SIZE, JOB, "", 128, 1 << 30, "", "bytes for each member that make another workgroup worth using; unset, 4K in a node and 32K beyond") \
  X(exchange_size, EXCHANGE_SIZE, SIZE, JOB, "", 0, INT64_MAX, "", "the largest reduction between nodes that goes as a small one; unset, all that fits") \
  X(packet_size, PACKET_SIZE, SIZE, JOB, "", 0, INT64_MAX, "", "the most that one member sends another in packets, inside a node; unset, by the cost model") \
  X(one_shot_size, ONE_SHOT_SIZE, SIZE, JOB, "", 0, INT64_MAX, "", "the largest reduction or broadcast that is sent whole to every member; unset, by the cost model") \
  X(stream_order, STREAM_ORDER, FLAG, PE, "on", 0, 0, "", "order a team's stream calls across streams and graphs, by an event; off promises that the program does") \
  X(max_contexts, MAX_NUM_CONTEXTS, COUNT, PE, "1024", 1, 65000, "", "contexts alive in kernels") \
  X(max_host_contexts, MAX_NUM_HOST_CONTEXTS, COUNT, PE, "1024", 1, 65000, "", "contexts alive on the host") \
  X(hang_report, HANG_REPORT, SECONDS, PE, "60", 0, 0, "", "seconds in one wait before it is reported; 0 for never") \
  X(timeout, TIMEOUT, SECONDS, PE, "0", 0, 0, "", "seconds in one wait before the job reports and ends; 0 for never") \
  X(link_timeout, LINK_TIMEOUT, SECONDS, PE, "27", 0, 0, "", "seconds that another host may stay silent before the job ends; 0 for ever") \
  X(on_failure, ON_FAILURE, CHOICE, JOB, "exit", 0, 0, "exit|return", "what a lost peer or a timeout does: end the process, or fail the job and let its calls return") \
  X(bootstrap, BOOTSTRAP, CHOICE, PE, "auto", 0, 0, "auto|mpi|pmix|pmi|libpmi2|torchrun|none", "how the PEs find each other; auto goes by the launcher's variables, and none makes a job of one PE") \
  X(bootstrap_port, BOOTSTRAP_PORT, COUNT, PE, "", 1, 65535, "", "under torchrun's variables, the port at which rank 0 listens; unset, one from 20000 to 29000") \
  X(bootstrap_timeout, BOOTSTRAP_TIMEOUT, SECONDS, PE, "120", 0, 0, "", "seconds for all ranks to join a job that starts without MPI; 0 for ever") \
  X(bootstrap_interface, BOOTSTRAP_SOCKET_IFNAME, TEXT, PE, "", 0, 0, "", "how the name starts of the interface at which the maker of a unique id listens") \
  X(check, CHECK, FLAG, JOB, "off", 0, 0, "", "check every host call against the allocations, and collectives against each other") \
  X(stats, STATS, FLAG, PE, "off", 0, 0, "", "count host calls and proxy traffic, and print them at finalize; PE 0 decides") \
  X(trace, TRACE, TEXT, PE, "", 0, 0, "", "a file for a timeline of the same, which Perfetto opens, or on for " RS_DEFAULT_TRACE "; PE 0 decides, and writes it") \
  X(trace_events, TRACE_EVENTS, COUNT, PE, "200000", 1, 1 << 26, "", "how many of its latest events each PE keeps for the trace; PE 0 decides") \
  X(chaos, CHAOS, COUNT, JOB, "0", 0, INT64_MAX, "", "a seed for delaying and reordering all that the standard allows; 0 for off") \
  X(debug, DEBUG, FLAG, PE, "off", 0, 0, "", "say what init chose; also SHMEM_DEBUG") \
  X(version, VERSION, FLAG, PE, "off", 0, 0, "", "print the version at init; also SHMEM_VERSION") \
  X(info, INFO, FLAG, PE, "off", 0, 0, "", "print these settings at init; also SHMEM_INFO")
/* clang-format on */

/* SECONDS are held as nanoseconds, a CHOICE as its position, and unset TEXT as "". */
#define RS_SETTING_CHOICE int64_t
#define RS_SETTING_SIZE int64_t
#define RS_SETTING_COUNT int64_t
#define RS_SETTING_SECONDS int64_t
#define RS_SETTING_FLAG int64_t
#define RS_SETTING_TEXT const char *
#define RS_SETTING_FIELD(field, name, form, ...) RS_SETTING_##form field;
struct rs_settings {
  RS_SETTINGS(RS_SETTING_FIELD)
};

enum rs_setting_form { RS_FORM_CHOICE, RS_FORM_SIZE, RS_FORM_COUNT, RS_FORM_SECONDS, RS_FORM_FLAG, RS_FORM_TEXT };
enum rs_setting_scope { RS_SCOPE_PE, RS_SCOPE_JOB };

struct rs_setting {
  const char *name, *fallback, *choices, *help;
  enum rs_setting_form form;
  enum rs_setting_scope scope;
  int64_t least, most;
  size_t offset;
};
extern const struct rs_setting rs_setting_table[];
extern const size_t rs_setting_count;

/* The position of `text` among the words of `list`, which bars divide, or -1. Case and outer spaces do not count. */
int rs_setting_find_word(const char *list, const char *text);
/* Reads digits with at most one decimal point. Returns what follows them and any spaces, or null if there are none. */
const char *rs_read_decimal(const char *text, long double *number);
/* Parses one number-valued setting. On failure says in `problem` what was expected. */
bool rs_setting_parse(const struct rs_setting *setting, const char *text, int64_t *value, struct rs_text *problem);
/* Finds and parses one number-valued setting, which need not be in the table. On failure it leaves `value` alone, and
 * adds to `problem` a whole sentence that names the variable. */
bool rs_setting_read(const struct rs_setting *setting, int64_t *value, struct rs_text *problem);
/* The text in force for a setting: the environment's, or the default. */
const char *rs_setting_text(const struct rs_setting *setting);

/* Fills `settings` from the environment. `on_failure` is the choice to make if the environment makes none. */
enum rs_status rs_settings_read(struct rs_settings *settings, enum rs_failure_choice on_failure);
/* Warns of ROC_SHMEM_* variables that mean nothing, and of AMD's that have no effect here. */
void rs_settings_warn_unknown(void);
/* Whether the JOB settings of PE `pe` are this one's too. */
enum rs_status rs_settings_compare(const struct rs_settings *own, const struct rs_settings *other, int pe);
void rs_settings_print(FILE *stream);

#endif
