// The thread pool. The caller posts a job as a new generation, with a number of places for helpers,
// and starts on it at once. When its own share ends it withdraws the places that are left, and
// waits only for helpers that took one. So a helper that wakes late never sees a job that has gone.
//
// The lock alone orders memory. A helper takes it after the caller has posted the job, and the
// caller takes it after each helper has left. So a job sees all that came before it, and is seen by
// all that follows, on any processor. What is read without the lock only decides when to stop
// spinning.
#include "devices/cpu/pool.h"

#include "base/mode.h"
#include "devices/cpu/quota.h"
#include "runtime/device.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

// Sleeping and waking cost about this much, so a thread looks for news that long before it sleeps.
static const double WATCH_SECONDS = 50e-6;

struct cpu_helper {
  cpu_pool *pool;
  pthread_t thread;
};

bool cpu_count_threads(int *count, base_error *error) {
  const char *text = getenv("MOONWARP_THREADS");
  long number = 0;
  if (text && *text) {
    char *end = NULL;
    number = strtol(text, &end, 10);
    if (*end || number < 1 || number > CPU_MAX_THREADS)
      return base_fail(error, BASE_INVALID,
                       "MOONWARP_THREADS must be a whole number from 1 to %d, not '%s'",
                       CPU_MAX_THREADS, text);
  } else {
    cpu_set_t cores;
    bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    number = known ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    long quota = number > 1 ? cpu_quota("/proc/self") : 0;
    if (quota && quota < number) number = quota;
  }
  *count = number < 1 ? 1 : number > CPU_MAX_THREADS ? CPU_MAX_THREADS : (int)number;
  return true;
}

static unsigned peek(const atomic_uint *word) {
  return atomic_load_explicit(word, memory_order_relaxed);
}

// Each only saves a sleep. The caller then waits properly, under the lock.
static void watch_for_job(const cpu_pool *pool, unsigned seen) {
  double end = rt_clock() + WATCH_SECONDS;
  while (peek(&pool->generation) == seen && rt_clock() < end) sched_yield();
}

static void watch_for_helpers(const cpu_pool *pool) {
  double end = rt_clock() + WATCH_SECONDS;
  while (peek(&pool->busy) && rt_clock() < end) sched_yield();
}

static void *help(void *argument) {
  struct cpu_helper *self = argument;
  cpu_pool *pool = self->pool;
  base_make_floats_standard(); // a thread starts with its maker's
  for (unsigned seen = 0;;) {
    watch_for_job(pool, seen);
    pthread_mutex_lock(&pool->lock);
    while (pool->generation == seen) pthread_cond_wait(&pool->work, &pool->lock);
    seen = pool->generation;
    bool closing = pool->closing;
    if (pool->places > 0) {
      pool->places--;
      pool->busy++;
      pthread_mutex_unlock(&pool->lock);
      pool->job(pool->data, (int)(self - pool->helpers) + 1);
      pthread_mutex_lock(&pool->lock);
      if (--pool->busy == 0) pthread_cond_signal(&pool->done);
    }
    pthread_mutex_unlock(&pool->lock);
    if (closing) return NULL;
  }
}

// A helper that cannot be started only costs time. Helpers take none of the host's signals.
static void start_helpers(cpu_pool *pool, int count) {
  if (!pool->helpers) pool->helpers = calloc((size_t)pool->size, sizeof *pool->helpers);
  if (!pool->helpers) return;
  sigset_t all, before;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV); // these two come from the thread's own accesses
  sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; pool->started < count; pool->started++) {
    struct cpu_helper *helper = &pool->helpers[pool->started];
    helper->pool = pool;
    if (pthread_create(&helper->thread, NULL, help, helper) != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void cpu_pool_init(cpu_pool *pool, int size) {
  *pool = (cpu_pool){.size = size,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .work = PTHREAD_COND_INITIALIZER,
                     .done = PTHREAD_COND_INITIALIZER};
}

void cpu_pool_close(cpu_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->closing = true;
  pool->generation++;
  pthread_cond_broadcast(&pool->work);
  pthread_mutex_unlock(&pool->lock);
  for (int i = 0; i < pool->started; i++) pthread_join(pool->helpers[i].thread, NULL);
  free(pool->helpers);
  pthread_cond_destroy(&pool->work);
  pthread_cond_destroy(&pool->done);
  pthread_mutex_destroy(&pool->lock);
}

void cpu_pool_run(cpu_pool *pool, uint64_t threads, cpu_job job, void *data) {
  int helpers = (threads < (uint64_t)pool->size ? (int)threads : pool->size) - 1;
  if (helpers < 1) {
    job(data, 0);
    return;
  }
  if (pool->started < helpers) start_helpers(pool, helpers);
  pthread_mutex_lock(&pool->lock);
  pool->job = job;
  pool->data = data;
  pool->places = helpers;
  pool->generation++;
  pthread_mutex_unlock(&pool->lock);
  pthread_cond_broadcast(&pool->work);

  job(data, 0);

  watch_for_helpers(pool);
  pthread_mutex_lock(&pool->lock);
  pool->places = 0;
  while (pool->busy) pthread_cond_wait(&pool->done, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
}
