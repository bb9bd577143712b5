// What a device that watches its kernels has seen: their mistakes, and counts for each source line.
#ifndef RUNTIME_CHECKER_H
#define RUNTIME_CHECKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A thread at a source line.
typedef struct {
  const char *file;
  int line;
  uint32_t block[3], thread[3];
} rt_thread_place;

// The first occurrence of a mistake, and how often it was made.
typedef struct {
  const char *kind; // "data race"
  const char *kernel, *message;
  rt_thread_place at, other; // `other` has no file unless the mistake has a second party
  const char *buffer;        // NULL if it is not about memory
  int64_t index;
  uint64_t count;
  bool is_gap; // it is no mistake, but something that the checker could not judge
} rt_finding;

enum { RT_MAX_COUNTERS = 32 };

// The totals of one source line, over every launch of the kernels of one name.
typedef struct {
  const char *kernel, *file;
  int line, counter_count;
  bool is_built_in; // they are of Moonwarp's own code, which that line of the script asked for
  const char *const *names;
  uint64_t counts[RT_MAX_COUNTERS];
} rt_line_counts;

// `self` is the backend's. `finding` and `counts` copy out the nth record, or return false past the
// last. The strings in a record last as long as the device.
typedef struct {
  bool (*finding)(void *self, size_t n, rt_finding *finding);
  void (*clear_findings)(void *self);
  bool (*counts)(void *self, size_t n, rt_line_counts *counts);
  void (*clear_counts)(void *self);
  // A copy that lasts as long as the device, or NULL if there is no memory for one.
  const char *(*keep)(void *self, const char *text);
} rt_checker;

#endif
