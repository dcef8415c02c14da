/* The TCP sockets of the socket bootstrap. A forked child does not keep them, since it would hide its parent's death.
 */
#ifndef RS_SOCKETS_H
#define RS_SOCKETS_H

#include <netinet/in.h>

#include "common/message.h"

union rs_socket_address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
};
struct rs_text rs_text_of_socket_address(const union rs_socket_address *address);

/* An address of that host, by IPv4 if it has one. Returns null, or why there is none. */
const char *rs_socket_resolve(const char *host, union rs_socket_address *address);
void rs_socket_set_port(union rs_socket_address *address, uint16_t port);
/* An address of the best interface whose name starts with `prefix`: not a container's bridge, and loopback last. */
bool rs_socket_choose_address(const char *prefix, union rs_socket_address *address);

/* These return a socket, or -1 with errno set. Listening fills in the port. */
int rs_socket_listen(union rs_socket_address *address);
int rs_socket_accept(int listener);
int rs_socket_connect(const union rs_socket_address *address, uint64_t timeout);
void rs_socket_close(int socket);

/* The longest that connecting, sending or receiving may make no progress, in nanoseconds; zero for ever. */
void rs_socket_set_timeout(int socket, uint64_t timeout);
/* Has the kernel break the connection once the other host has been silent for a little longer than this; zero for
 * never. */
void rs_socket_keep_alive(int socket, uint64_t timeout);
/* All of the bytes, or false. */
bool rs_socket_send(int socket, const void *data, size_t bytes);
bool rs_socket_receive(int socket, void *data, size_t bytes);

#endif
