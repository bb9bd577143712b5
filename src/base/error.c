// Fills in failure records.
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool base_fail(base_error *error, base_status status, const char *format, ...) {
  char message[sizeof error->message];
  va_list args;
  va_start(args, format);
  vsnprintf(message, sizeof message, format, args);
  va_end(args);
  memcpy(error->message, message, strlen(message) + 1);
  error->status = status;
  return false;
}

bool base_fail_memory(base_error *error) {
  return base_fail(error, BASE_NO_MEMORY, "not enough memory");
}
