// How a failure travels below the Lua binding: a false return, and a message in a caller's record.
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

#define BASE_PRINTF(text, first) __attribute__((format(printf, text, first)))

typedef enum {
  BASE_OK,
  BASE_INVALID,     // the request is wrong, or past a limit
  BASE_NO_MEMORY,   // on the host or on a device; collecting garbage may help
  BASE_COMPILE,     // the message starts with the kernel's own file and line
  BASE_FAULT,       // a kernel faulted; the message starts with its file and line
  BASE_UNAVAILABLE, // a library, tool, device or feature is missing
  BASE_DEVICE,      // the driver or the system refused
  BASE_INTERRUPTED,
} base_status;

enum { BASE_LAST_STATUS = BASE_INTERRUPTED };

// A line of a script or of CUDA C++.
typedef struct {
  char file[256]; // "" for no place
  int line;       // 0 if it is not known, as in stripped code
} base_place;

// The message is for people, and whole: it starts with the place, if there is one. Code asks the
// other fields, and never reads the message back.
typedef struct {
  base_status status;
  base_place place;
  int cause; // where the message goes on after the place
  char message[2048];
} base_error;

// Records a failure with no place and returns false. A long message is cut. An argument may be the
// record's own message, to put context in front of it.
bool base_fail(base_error *error, base_status status, const char *format, ...) BASE_PRINTF(3, 4);

// The same, for a failure at a place. The message becomes "file:line: " and then the rest.
bool base_fail_at(base_error *error, base_status status, const char *file, int line,
                  const char *format, ...) BASE_PRINTF(5, 6);

// Records that the host is out of memory and returns false.
bool base_fail_memory(base_error *error);

#endif
