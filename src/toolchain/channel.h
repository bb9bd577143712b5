// What the library and its worker say to each other, over a socket that keeps packets whole.
//
// A message is a list of fields, sent in as many packets as it takes. The worker's monitor writes
// to the same socket, but only one packet, so its report is never mistaken for part of a reply that
// a crash cut short.
#ifndef TOOLCHAIN_CHANNEL_H
#define TOOLCHAIN_CHANNEL_H

#include "base/text.h"

#include <stdatomic.h>
#include <stdint.h>

// A request's first field. Its second is NVRTC's file. A reply starts with why that file cannot be
// used, and ends there unless the reason is "".
typedef enum {
  // Reply: the file's real path, the major and minor version, and a counted list of architectures.
  TC_DESCRIBE,
  // Request: the text, its name, and counted lists of options, headers (a name and a text each) and
  // expressions. Reply: the nvrtcResult and the log; and after success the cubin, the PTX and each
  // expression's lowered name.
  TC_COMPILE,
} tc_request;

// How the program that the monitor ran came to its end.
typedef struct {
  int start_error;   // an errno, if it never ran
  int status;        // as waitpid gives it
  char output[2000]; // the start of what it wrote to stdout and stderr
} tc_ending;

void tc_put_number(base_text *message, uint64_t number);
void tc_put_bytes(base_text *message, const void *bytes, size_t size);
void tc_put_string(base_text *message, const char *string);

typedef struct {
  const char *at, *end;
} tc_reader;

static inline tc_reader tc_read(const base_text *message) {
  return (tc_reader){message->data, message->data + message->length};
}

// Past the end of a message these give 0 and "". Bytes have a NUL after them.
uint64_t tc_get_number(tc_reader *reader);
const char *tc_get_bytes(tc_reader *reader, size_t *size);
const char *tc_get_string(tc_reader *reader);

typedef enum {
  TC_DELIVERED,
  TC_ENDED,   // the monitor's report came in place of a message
  TC_CLOSED,  // nobody is at the other end
  TC_STOPPED, // `*stop` became true
} tc_delivery;

// Both wait, and raise no SIGPIPE. `stop` may be NULL. A descriptor of a folder can go with the
// message: -1 stands for none. A receiver that expects no folder or no report passes NULL for it.
tc_delivery tc_send(int socket, const base_text *message, int folder, const atomic_bool *stop);
tc_delivery tc_receive(int socket, base_text *message, int *folder, tc_ending *ending,
                       const atomic_bool *stop);

// Waits for up to `milliseconds`. True if nothing has come by then, and `*stop` is still false.
bool tc_stays_silent(int socket, int milliseconds, const atomic_bool *stop);

void tc_send_ending(int socket, const tc_ending *ending);

#endif
