// Usage: rival NAME RUNS GRID_X GRID_Y BLOCK_X BLOCK_Y OUTPUT ARG...
// An argument is i:INTEGER, f:FLOAT, b:FILE, or r:FILE for the buffer that goes to OUTPUT after the
// first run. Then it prints the seconds of each of RUNS more.
#include "rival.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { HUGE_PAGE = 2 << 20, FIXED_WORDS = 8 };

void rival_fail(const char *what) {
  fprintf(stderr, "rival: %s\n", what);
  exit(1);
}

bool rival_is(const rival_job *job, const char *name) { return strcmp(job->name, name) == 0; }

__attribute__((weak)) void rival_prepare(rival_job *job) { (void)job; }

__attribute__((weak)) void rival_fetch(const rival_job *job, int arg) { (void)job, (void)arg; }

// The memory is in huge pages, as the product's is. It ends in a NUL.
void *rival_read(const char *path, size_t *bytes) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0) rival_fail(path);
  *bytes = (size_t)ftell(file);
  size_t room = (*bytes / HUGE_PAGE + 1) * HUGE_PAGE;
  char *data = aligned_alloc(HUGE_PAGE, room);
  if (!data) rival_fail("no memory");
  madvise(data, room, MADV_HUGEPAGE);
  if (fseek(file, 0, SEEK_SET) != 0 || fread(data, 1, *bytes, file) != *bytes) rival_fail(path);
  data[*bytes] = 0;
  fclose(file);
  return data;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int number(const char *word) { return (int)strtol(word, NULL, 10); }

int main(int count, char **words) {
  static rival_job job;
  job.count = count - FIXED_WORDS;
  if (job.count < 1 || job.count > 8) rival_fail("wrong arguments");
  job.name = words[1];
  for (int axis = 0; axis < 2; axis++) {
    job.grid[axis] = (size_t)number(words[3 + axis]);
    job.block[axis] = (size_t)number(words[5 + axis]);
  }
  int result = 0;
  for (int i = 0; i < job.count; i++) {
    const char *word = words[FIXED_WORDS + i];
    rival_arg *arg = &job.args[i];
    if (*word == 'r') result = i;
    *arg = (rival_arg){*word, number(word + 2), strtof(word + 2, NULL), NULL, 0};
    if (*word == 'r') arg->kind = 'b';
    if (arg->kind == 'b') arg->data = rival_read(word + 2, &arg->bytes);
  }
  rival_prepare(&job);
  rival_run(&job);
  rival_fetch(&job, result);
  FILE *output = fopen(words[7], "wb");
  if (!output || fwrite(job.args[result].data, job.args[result].bytes, 1, output) != 1 ||
      fclose(output) != 0)
    rival_fail(words[7]);
  for (int run = number(words[2]); run > 0; run--) {
    double start = now();
    rival_run(&job);
    printf("%.9f\n", now() - start);
  }
  return 0;
}
