#include "host/bootstrap/sockets.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static struct {
  pthread_mutex_t lock;
  int *items;
  size_t count, capacity;
} sockets = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) { pthread_mutex_lock(&sockets.lock); }
static void unlock(void) { pthread_mutex_unlock(&sockets.lock); }

static void close_in_child(void) {
  while (sockets.count) close(sockets.items[--sockets.count]);
  unlock();
}

static void watch_forks(void) { pthread_atfork(lock, unlock, close_in_child); }

static int adopt(int socket) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (socket < 0) return -1;
  pthread_once(&once, watch_forks);
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  lock();
  sockets.items = rs_grow(sockets.items, &sockets.capacity, sockets.count + 1, sizeof socket);
  sockets.items[sockets.count++] = socket;
  unlock();
  return socket;
}

void rs_socket_close(int socket) {
  const int error = errno;
  lock();
  for (size_t i = 0; i < sockets.count; i++)
    if (sockets.items[i] == socket) sockets.items[i] = sockets.items[--sockets.count];
  close(socket);
  unlock();
  errno = error;
}

static socklen_t length_of(const struct sockaddr *address) {
  return address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

struct rs_text rs_text_of_socket_address(const union rs_socket_address *address) {
  char host[INET6_ADDRSTRLEN] = "?", port[8] = "?";
  getnameinfo(&address->any, length_of(&address->any), host, sizeof host, port, sizeof port,
              NI_NUMERICHOST | NI_NUMERICSERV);
  struct rs_text text = {0};
  rs_text_add(&text, "%s port %s", host, port);
  return text;
}

const char *rs_socket_resolve(const char *host, union rs_socket_address *address) {
  struct addrinfo *found;
  const int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
  if (error) return gai_strerror(error);
  const struct addrinfo *best = found;
  while (best->ai_family != AF_INET && best->ai_next) best = best->ai_next;
  if (best->ai_family != AF_INET) best = found;
  *address = (union rs_socket_address){0};
  memcpy(address, best->ai_addr, best->ai_addrlen);
  freeaddrinfo(found);
  return NULL;
}

void rs_socket_set_port(union rs_socket_address *address, uint16_t port) {
  *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) = htons(port);
}

static bool starts_with(const char *text, const char *prefix) { return !strncmp(text, prefix, strlen(prefix)); }

/* Zero if other processes cannot use it. */
static int merit_of(const struct ifaddrs *interface) {
  const union rs_socket_address *address = (const union rs_socket_address *)interface->ifa_addr;
  if (!address || !(interface->ifa_flags & IFF_RUNNING)) return 0;
  const bool is_v4 = address->any.sa_family == AF_INET;
  if (!is_v4 && (address->any.sa_family != AF_INET6 || IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))) return 0;
  const bool is_bridge = starts_with(interface->ifa_name, "docker") || starts_with(interface->ifa_name, "virbr");
  return (interface->ifa_flags & IFF_LOOPBACK ? 1 : is_bridge ? 3 : 5) + is_v4;
}

bool rs_socket_choose_address(const char *prefix, union rs_socket_address *address) {
  struct ifaddrs *interfaces;
  if (getifaddrs(&interfaces) != 0) return false;
  int best = 0;
  for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
    if (!starts_with(interface->ifa_name, prefix) || merit_of(interface) <= best) continue;
    best = merit_of(interface);
    memcpy(address, interface->ifa_addr, length_of(interface->ifa_addr));
  }
  freeifaddrs(interfaces);
  return best > 0;
}

int rs_socket_listen(union rs_socket_address *address) {
  socklen_t length = length_of(&address->any);
  const int listener = adopt(socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (listener < 0) return -1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
  if (bind(listener, &address->any, length) == 0 && listen(listener, SOMAXCONN) == 0 &&
      getsockname(listener, &address->any, &length) == 0)
    return listener;
  rs_socket_close(listener);
  return -1;
}

int rs_socket_accept(int listener) { return adopt(accept4(listener, NULL, NULL, SOCK_CLOEXEC)); }

int rs_socket_connect(const union rs_socket_address *address, uint64_t timeout) {
  const int connection = adopt(socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connection < 0) return -1;
  rs_socket_set_timeout(connection, timeout);
  if (TEMP_FAILURE_RETRY(connect(connection, &address->any, length_of(&address->any))) == 0) return connection;
  if (errno == EINPROGRESS) errno = ETIMEDOUT;
  rs_socket_close(connection);
  return -1;
}

void rs_socket_set_timeout(int socket, uint64_t timeout) {
  const struct timeval span = {(time_t)(timeout / RS_SECOND), (suseconds_t)(timeout % RS_SECOND / RS_MICROSECOND)};
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &span, sizeof span);
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &span, sizeof span);
}

void rs_socket_keep_alive(int socket, uint64_t timeout) {
  if (!timeout) return;
  const int period = (int)rs_min(timeout / RS_SECOND / 8 + 1, 60);
  /* The kernel counts from the last answer, which may be a period older than the silence, and asks only once a period.
   */
  const unsigned milliseconds = (unsigned)rs_min(timeout / RS_MILLISECOND + 2000 * (size_t)period, INT32_MAX);
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &period, sizeof period);
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &period, sizeof period);
  setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
}

bool rs_socket_send(int socket, const void *data, size_t bytes) {
  for (ssize_t sent; bytes; data = (const char *)data + sent, bytes -= (size_t)sent)
    if ((sent = TEMP_FAILURE_RETRY(send(socket, data, bytes, MSG_NOSIGNAL))) <= 0) return false;
  return true;
}

bool rs_socket_receive(int socket, void *data, size_t bytes) {
  for (ssize_t got; bytes; data = (char *)data + got, bytes -= (size_t)got)
    if ((got = TEMP_FAILURE_RETRY(recv(socket, data, bytes, 0))) <= 0) return false;
  return true;
}
