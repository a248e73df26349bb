// For LD_PRELOAD. It refuses each name lookup, connection and datagram that is meant for another computer, and adds
// a line about it to the file that CONNECTIONS_LOG names. Only 127.0.0.1, ::1 and localhost count as this computer,
// so a test can stand in for another one with 127.0.0.2.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define ORIGINAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static void log_attempt(const char *call, const char *host) {
  const char *path = getenv("CONNECTIONS_LOG");
  int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
  if (file < 0) abort();  // an attempt that left no trace would pass the test
  dprintf(file, "%s %s\n", call, host);
  close(file);
}

static int refuses_name(const char *call, const char *name) {
  if (!name || !strcmp(name, "localhost") || !strcmp(name, "127.0.0.1") || !strcmp(name, "::1")) return 0;
  log_attempt(call, name);
  return 1;
}

static int refuses_address(const char *call, const struct sockaddr *address) {
  if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return 0;
  const void *number = address->sa_family == AF_INET ? (const void *)&((const struct sockaddr_in *)address)->sin_addr
                                                     : (const void *)&((const struct sockaddr_in6 *)address)->sin6_addr;
  char host[INET6_ADDRSTRLEN];
  inet_ntop(address->sa_family, number, host, sizeof host);
  if (!strcmp(host, "::ffff:127.0.0.1") || !refuses_name(call, host)) return 0;
  errno = ENETUNREACH;
  return 1;
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
  return refuses_name("getaddrinfo", name) ? EAI_NONAME : ORIGINAL(getaddrinfo)(name, service, hints, found);
}

struct hostent *gethostbyname(const char *name) {
  return refuses_name("gethostbyname", name) ? NULL : ORIGINAL(gethostbyname)(name);
}

int gethostbyname_r(const char *name, struct hostent *entry, char *buffer, size_t size, struct hostent **found,
                    int *error) {
  if (!refuses_name("gethostbyname_r", name)) return ORIGINAL(gethostbyname_r)(name, entry, buffer, size, found, error);
  *found = NULL;
  *error = HOST_NOT_FOUND;
  return 0;
}

int connect(int socket, const struct sockaddr *address, socklen_t length) {
  return refuses_address("connect", address) ? -1 : ORIGINAL(connect)(socket, address, length);
}

ssize_t sendto(int socket, const void *data, size_t size, int flags, const struct sockaddr *address, socklen_t length) {
  return refuses_address("sendto", address) ? -1 : ORIGINAL(sendto)(socket, data, size, flags, address, length);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
  return refuses_address("sendmsg", message->msg_name) ? -1 : ORIGINAL(sendmsg)(socket, message, flags);
}

int sendmmsg(int socket, struct mmsghdr *messages, unsigned count, int flags) {
  for (unsigned at = 0; at < count; ++at)
    if (refuses_address("sendmmsg", messages[at].msg_hdr.msg_name)) return -1;
  return ORIGINAL(sendmmsg)(socket, messages, count, flags);
}
