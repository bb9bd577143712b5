// Threads that help the caller with a job. None is started until a job asks for help.
#ifndef DEVICES_CPU_POOL_H
#define DEVICES_CPU_POOL_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { CPU_MAX_THREADS = 1024 };

// `worker` is 0 on the calling thread, and differs between the threads of one job.
typedef void (*cpu_job)(void *data, int worker);

typedef struct {
  int size; // the threads that share a job, the caller included
  int started;
  struct cpu_helper *helpers;
  pthread_mutex_t lock;
  pthread_cond_t work, done;
  cpu_job job;
  void *data;
  int places; // how many more helpers may join the job
  bool closing;
  atomic_uint generation; // of jobs; it and `busy` change under the lock, and are watched without
  atomic_uint busy;
} cpu_pool;

// How many threads to use: MOONWARP_THREADS, or else the cores that this thread may run on, within
// its container's quota.
bool cpu_count_threads(int *count, base_error *error);

void cpu_pool_init(cpu_pool *pool, int size);
void cpu_pool_close(cpu_pool *pool);

// Calls `job` here and on up to `threads` - 1 helpers, and returns when all of the calls have. A
// helper may come late or not at all, so each call must take work until there is none left.
void cpu_pool_run(cpu_pool *pool, uint64_t threads, cpu_job job, void *data);

#endif
