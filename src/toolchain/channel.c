// Fields into messages, and messages into packets. It is part of both the library and the worker.
#include "toolchain/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

enum { PACKET_BYTES = 8192, MILLISECONDS_BETWEEN_LOOKS = 10 };

// A packet's first byte.
enum { MORE, LAST, ENDING };

void tc_put_number(base_text *message, uint64_t number) {
  base_text_add_bytes(message, &number, sizeof number);
}

void tc_put_bytes(base_text *message, const void *bytes, size_t size) {
  tc_put_number(message, size);
  base_text_add_bytes(message, bytes, size);
  base_text_add_bytes(message, "", 1);
}

void tc_put_string(base_text *message, const char *string) {
  tc_put_bytes(message, string, strlen(string));
}

uint64_t tc_get_number(tc_reader *reader) {
  uint64_t number = 0;
  if ((size_t)(reader->end - reader->at) < sizeof number) return 0;
  memcpy(&number, reader->at, sizeof number);
  reader->at += sizeof number;
  return number;
}

const char *tc_get_bytes(tc_reader *reader, size_t *size) {
  *size = tc_get_number(reader);
  const char *bytes = reader->at;
  if (*size >= (size_t)(reader->end - bytes) || bytes[*size]) {
    *size = 0;
    return "";
  }
  reader->at += *size + 1;
  return bytes;
}

const char *tc_get_string(tc_reader *reader) {
  size_t size;
  return tc_get_bytes(reader, &size);
}

// Whoever sets `*stop` may be a signal handler, and wakes nobody. False if it is set.
static bool await(int socket, short events, const atomic_bool *stop) {
  struct pollfd watched = {.fd = socket, .events = events};
  while (!(stop && *stop))
    if (poll(&watched, 1, stop ? MILLISECONDS_BETWEEN_LOOKS : -1) >= 0 && watched.revents)
      return true;
  return false;
}

static int64_t milliseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool tc_stays_silent(int socket, int milliseconds, const atomic_bool *stop) {
  struct pollfd watched = {.fd = socket, .events = POLLIN};
  for (int64_t end = milliseconds_now() + milliseconds; milliseconds_now() < end;)
    if (poll(&watched, 1, MILLISECONDS_BETWEEN_LOOKS) > 0 || (stop && *stop)) return false;
  return true;
}

typedef struct {
  alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
} attachment;

static bool send_packet(int socket, char kind, const void *bytes, size_t size, int folder) {
  struct iovec parts[] = {{&kind, 1}, {(void *)bytes, size}};
  struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};
  attachment attached = {0};
  if (folder >= 0) {
    packet.msg_control = attached.bytes;
    packet.msg_controllen = sizeof attached.bytes;
    struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    header->cmsg_len = CMSG_LEN(sizeof folder);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &folder, sizeof folder);
  }
  return sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

tc_delivery tc_send(int socket, const base_text *message, int folder, const atomic_bool *stop) {
  for (size_t sent = 0; await(socket, POLLOUT, stop);) {
    bool is_last = message->length - sent <= PACKET_BYTES;
    size_t size = is_last ? message->length - sent : PACKET_BYTES;
    if (send_packet(socket, is_last ? LAST : MORE, message->data + sent, size,
                    is_last ? folder : -1)) {
      if (is_last) return TC_DELIVERED;
      sent += size;
    } else if (errno != EAGAIN && errno != EINTR) {
      return TC_CLOSED;
    }
  }
  return TC_STOPPED;
}

void tc_send_ending(int socket, const tc_ending *ending) {
  await(socket, POLLOUT, NULL);
  send_packet(socket, ENDING, ending, sizeof *ending, -1);
}

tc_delivery tc_receive(int socket, base_text *message, int *folder, tc_ending *ending,
                       const atomic_bool *stop) {
  while (await(socket, POLLIN, stop)) {
    char bytes[1 + PACKET_BYTES];
    attachment attached;
    struct msghdr packet = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                            .msg_iovlen = 1,
                            .msg_control = folder ? attached.bytes : NULL,
                            .msg_controllen = folder ? sizeof attached.bytes : 0};
    ssize_t size = recvmsg(socket, &packet, MSG_DONTWAIT);
    // ECONNRESET comes once if the other end left a request unread. Its report is still to be had.
    if (size < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNRESET)) continue;
    if (size <= 0) return TC_CLOSED;
    if (bytes[0] == ENDING) {
      if (ending) memcpy(ending, bytes + 1, sizeof *ending);
      return TC_ENDED;
    }
    if (folder && CMSG_FIRSTHDR(&packet))
      memcpy(folder, CMSG_DATA(CMSG_FIRSTHDR(&packet)), sizeof *folder);
    base_text_add_bytes(message, bytes + 1, (size_t)size - 1);
    if (bytes[0] == LAST) return TC_DELIVERED;
  }
  return TC_STOPPED;
}
