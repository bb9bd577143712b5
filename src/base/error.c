// Fills in failure records.
#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

// Works in a record of its own, as any argument may point into `error`.
static void record(base_error *error, base_status status, const char *file, int line,
                   const char *format, va_list args) {
  base_error made;
  made.status = status;
  made.place.line = line;
  made.cause = 0;
  snprintf(made.place.file, sizeof made.place.file, "%s", file ? file : "");
  if (file && line > 0)
    made.cause = snprintf(made.message, sizeof made.message, "%.1024s:%d: ", file, line);
  else if (file)
    made.cause = snprintf(made.message, sizeof made.message, "%.1024s:?: ", file);
  vsnprintf(made.message + made.cause, sizeof made.message - (size_t)made.cause, format, args);
  memcpy(error, &made, offsetof(base_error, message) + strlen(made.message) + 1);
}

bool base_fail(base_error *error, base_status status, const char *format, ...) {
  va_list args;
  va_start(args, format);
  record(error, status, NULL, 0, format, args);
  va_end(args);
  return false;
}

bool base_fail_at(base_error *error, base_status status, const char *file, int line,
                  const char *format, ...) {
  va_list args;
  va_start(args, format);
  record(error, status, file, line, format, args);
  va_end(args);
  return false;
}

bool base_fail_memory(base_error *error) {
  return base_fail(error, BASE_NO_MEMORY, "not enough memory");
}
