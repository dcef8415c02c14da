/* The wire protocol of PMI 1.1: MPICH's mpiexec, and srun --mpi=pmi2. Neither comes with a library that is sure to be
 * installed. A request is a line of words `name=value`, and so is its answer. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "host/bootstrap/launchers/launcher.h"
#include "host/bootstrap/sockets.h"

static struct {
  int socket;
  ino_t inode;
  struct rs_text answer; /* with a space before each word */
  struct rs_text space;  /* the name of the job's keys */
} pmi;

static struct rs_text field(const char *name) {
  struct rs_text start = {0}, value = {0};
  rs_text_add(&start, " %s=", name);
  const char *found = strstr(pmi.answer.chars, start.chars);
  if (found) rs_text_add(&value, "%.*s", (int)strcspn(found + start.length, " "), found + start.length);
  return value;
}

static int number_in(const char *name) { return (int)strtol(field(name).chars, NULL, 10); }

/* A byte at a time, since the program's MPI may use the socket too. */
static bool read_answer(void) {
  pmi.answer = (struct rs_text){1, " "};
  for (char byte; rs_socket_receive(pmi.socket, &byte, 1); rs_text_add(&pmi.answer, "%c", byte))
    if (byte == '\n') return true;
  return false;
}

/* After an error, this and the next do nothing but return it. */
static enum rs_status expect(const char *command) {
  if (!rs_status() && !read_answer())
    RS_FAILURE(
        "the launcher's PMI connection is closed; if it did not start this very process, set "
        "ROC_SHMEM_BOOTSTRAP=none");
  if (strcmp(field("cmd").chars, command) != 0 || number_in("rc"))
    RS_FAILURE("the launcher answers \"%s\" where PMI calls for %s", pmi.answer.chars + 1, command);
  return rs_status();
}

RS_PRINTF(2) static enum rs_status ask(const char *answer, const char *format, ...) {
  char line[1024];
  RS_FORMAT(line, sizeof line, format);
  if (!rs_status()) rs_socket_send(pmi.socket, line, strlen(line));
  return expect(answer);
}

/* Zero unless it is a socket. */
static ino_t inode_of(int socket) {
  struct stat status;
  return fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static enum rs_status connect_to_port(const char *place, int *rank, int *size) {
  const char *colon = strrchr(place, ':');
  struct rs_text host = {0};
  union rs_socket_address address;
  if (colon) rs_text_add(&host, "%.*s", (int)(colon - place), place);
  if (!colon || rs_socket_resolve(host.chars, &address))
    return RS_FAILURE("PMI_PORT is \"%s\", which is no known host:port", place);
  rs_socket_set_port(&address, (uint16_t)strtol(colon + 1, NULL, 10));
  if ((pmi.socket = rs_socket_connect(&address, 0)) < 0)
    return RS_FAILURE("cannot reach the launcher at PMI_PORT, %s: %s", place, strerror(errno));
  ask("initack", "cmd=initack pmiid=%d\n", rs_launcher_number("PMI_ID"));
  expect("set");
  *size = number_in("size");
  expect("set");
  *rank = number_in("rank");
  return expect("set");
}

static enum rs_status open_pmi(int *rank, int *size) {
  const char *port = getenv("PMI_PORT");
  *rank = rs_launcher_number("PMI_RANK");
  *size = rs_launcher_number("PMI_SIZE");
  if ((pmi.socket = rs_launcher_number("PMI_FD")) < 0 && port) RS_TRY(connect_to_port(port, rank, size));
  if (!(pmi.inode = inode_of(pmi.socket)))
    return RS_FAILURE(
        "PMI_FD names no socket, and there is no PMI_PORT; whatever stands between the launcher and this process "
        "must keep that descriptor open");
  ask("response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n");
  ask("my_kvsname", "cmd=get_my_kvsname\n");
  pmi.space = field("kvsname");
  return rs_status();
}

static enum rs_status broadcast(const char *key, int rank, struct rs_text *text) {
  if (inode_of(pmi.socket) != pmi.inode)
    return RS_FAILURE("the launcher's PMI connection is closed; call MPI_Finalize later");
  if (rank == 0) ask("put_result", "cmd=put kvsname=%s key=%s value=%s\n", pmi.space.chars, key, text->chars);
  ask("barrier_out", "cmd=barrier_in\n");
  if (rank == 0) return rs_status();
  ask("get_result", "cmd=get kvsname=%s key=%s\n", pmi.space.chars, key);
  *text = field("value");
  return rs_status();
}

/* The program's MPI may have done so. */
static void close_pmi(void) {
  static const char request[] = "cmd=finalize\n";
  if (inode_of(pmi.socket) == pmi.inode && rs_socket_send(pmi.socket, request, sizeof request - 1)) read_answer();
}

const struct rs_launcher rs_pmi_launcher = {open_pmi, broadcast, close_pmi};
