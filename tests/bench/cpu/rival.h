// A program that times one kernel written some other way. rival.c is its `main`.
#ifndef BENCH_RIVAL_H
#define BENCH_RIVAL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  char kind; // 'i', 'f', or 'b' for a buffer
  int integer;
  float number;
  void *data;
  size_t bytes;
} rival_arg;

typedef struct {
  const char *name;
  size_t grid[2], block[2];
  int count;
  rival_arg args[8];
} rival_job;

bool rival_is(const rival_job *job, const char *name);

// Each of these ends the process if it fails. A rival that works on `data` itself needs only
// rival_run.
void rival_prepare(rival_job *job);
void rival_run(const rival_job *job);
void rival_fetch(const rival_job *job, int arg); // brings a buffer's `data` up to date
void *rival_read(const char *path, size_t *bytes);
_Noreturn void rival_fail(const char *what);

#endif
