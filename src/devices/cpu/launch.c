// Shares a launch's blocks among threads, and takes their faults and prints.
#include "devices/cpu/launch.h"

#include "devices/cpu/tiles.h"
#include "runtime/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  STOP_FAILURE = ABI_STOP_INTERRUPT + 1, // ours alone: it is cleared before the launch returns
  CHUNKS_EACH = 16,
  TRIAL_PARTS = 4, // of a chunk, of which each schedule runs one
  KEPT_SCRATCH_BYTES = 4 << 20,
};

// A launch that takes less than this gains nothing from waking other threads.
static const double ALONE_SECONDS = 10e-6;
// An estimate, until it has been timed, of what one thread of a kernel without loops takes.
static const double THREAD_SECONDS = 1e-9;

void cpu_unravel(uint64_t number, const uint32_t size[3], uint32_t index[3]) {
  index[0] = (uint32_t)(number % size[0]);
  number /= size[0];
  index[1] = (uint32_t)(number % size[1]);
  index[2] = (uint32_t)(number / size[1]);
}

// Whoever changes `stop` from 0 owns the rest of the fault, and writes it with plain stores. Nobody
// reads those until the pool has finished. To the other threads `stop` is only a hint to return,
// which brings no data with it, so they read it relaxed, or in generated code as a volatile.
static bool swap_stop(abi_report *report, uint32_t from, uint32_t to) {
  return __atomic_compare_exchange_n(&report->stop, &from, to, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_RELAXED);
}

bool cpu_claim_failure(cpu_launch *launch) {
  if (!swap_stop(launch->workers->report, 0, STOP_FAILURE)) return false;
  launch->failed = true;
  return true;
}

void cpu_fail_thread(const mw_task *task, int thread, const char *format, ...) {
  cpu_launch *launch = task->launch;
  if (!cpu_claim_failure(launch)) return;
  char text[256];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  const mw_pause *pause = &launch->kernel->code->pauses[task->threads[thread].at - 1];
  const abi_site *site = &launch->kernel->program->sites[pause->site];
  uint32_t at[3];
  cpu_unravel((uint64_t)thread, launch->request->block, at);
  base_fail_at(launch->error, BASE_FAULT, site->file, site->line,
               "%s (block %u,%u,%u thread %u,%u,%u)", text, task->index[0], task->index[1],
               task->index[2], at[0], at[1], at[2]);
}

static void record_fault(const mw_task *task, int thread, int site, long long first,
                         long long second) {
  const cpu_launch *launch = task->launch;
  abi_report *report = launch->workers->report;
  if (!swap_stop(report, 0, ABI_STOP_FAULT)) return;
  report->site = (uint32_t)site;
  report->program = launch->kernel->program->id;
  memcpy(report->block, task->index, sizeof report->block);
  cpu_unravel((uint64_t)thread, launch->request->block, report->thread);
  report->values[0] = first;
  report->values[1] = second;
}

static void record_print(const mw_task *task, int site, int count, const long long *values) {
  const cpu_launch *launch = task->launch;
  abi_report *report = launch->workers->report;
  uint64_t words = (uint64_t)count + 2;
  uint64_t at = __atomic_fetch_add(&report->log_used, words, __ATOMIC_RELAXED);
  if (at + words > ABI_LOG_WORDS) {
    if (at < ABI_LOG_WORDS) report->log[at] = 0;
    return;
  }
  report->log[at++] = (int64_t)launch->kernel->program->id;
  report->log[at++] = site;
  for (int i = 0; i < count; i++) report->log[at++] = values[i];
}

void cpu_place_frame(const cpu_launch *launch, mw_task *task, char *frame) {
  task->frame = frame;
  task->dynamic_shared = frame + cpu_round_up(launch->kernel->code->frame_bytes);
  task->scratch = (char *)task->dynamic_shared + cpu_round_up(launch->request->shared);
}

char *cpu_reserve_scratch(cpu_workers *workers, int worker, size_t bytes) {
  cpu_scratch *scratch = &workers->scratch[worker];
  if (scratch->bytes < bytes + 64) {
    free(scratch->memory);
    scratch->memory = calloc(bytes + 64, 1);
    scratch->bytes = scratch->memory ? bytes + 64 : 0;
  }
  return scratch->memory ? cpu_align(scratch->memory) : NULL;
}

static bool start_task(cpu_launch *launch, int worker, mw_task *task) {
  char *frame = cpu_reserve_scratch(launch->workers, worker, launch->frame_bytes);
  if (!frame) {
    if (cpu_claim_failure(launch)) base_fail_memory(launch->error);
    return false;
  }
  *task = launch->task;
  cpu_place_frame(launch, task, frame);
  return true;
}

static void end_task(const cpu_launch *launch, int worker) {
  cpu_scratch *scratch = &launch->workers->scratch[worker];
  if (scratch->bytes <= KEPT_SCRATCH_BYTES) return;
  free(scratch->memory);
  *scratch = (cpu_scratch){0};
}

// Takes up to `count` blocks and runs them. Returns how many it took, or 0 if the launch has
// stopped.
static uint64_t run_chunk_by(cpu_launch *launch, mw_task *task, uint64_t count, int schedule) {
  uint64_t first = atomic_fetch_add_explicit(&launch->next, count, memory_order_relaxed);
  if (first >= launch->units) return 0;
  if (count > launch->units - first) count = launch->units - first;
  uint64_t taken = count;
  while (count && !cpu_stopped(launch)) {
    cpu_unravel(first, task->grid, task->index);
    uint32_t in_line = task->grid[0] - task->index[0];
    task->count = count < in_line ? (uint32_t)count : in_line;
    first += task->count;
    count -= task->count;
    launch->kernel->code->runs[schedule](task);
  }
  return cpu_stopped(launch) ? 0 : taken;
}

static bool run_chunk(cpu_launch *launch, mw_task *task, uint64_t count) {
  int schedule = atomic_load_explicit(&launch->schedule, memory_order_relaxed);
  return run_chunk_by(launch, task, count, schedule) > 0;
}

// Runs a chunk as a trial of both schedules, if one is due.
static bool run_timed_chunk(cpu_launch *launch, mw_task *task, uint64_t count) {
  cpu_trials *trials = &launch->kernel->trials;
  double start = rt_clock();
  if (!cpu_trial_is_due(trials)) {
    bool more = run_chunk(launch, task, count);
    cpu_trials_pass_time(trials, rt_clock() - start);
    return more;
  }
  uint64_t each = count / TRIAL_PARTS + 1;
  double seconds[2];
  for (int turn = 0; turn < 2; turn++) {
    int schedule = cpu_trials_best(trials) ^ turn;
    if (run_chunk_by(launch, task, each, schedule) < each) return false;
    seconds[schedule] = rt_clock() - start;
    start += seconds[schedule];
  }
  cpu_trials_add(trials, seconds);
  atomic_store_explicit(&launch->schedule, cpu_trials_best(trials), memory_order_relaxed);
  return true;
}

// Chunks shrink toward the end, so that the threads finish together.
static void run_blocks(void *data, int worker) {
  cpu_launch *launch = data;
  mw_task task;
  if (!start_task(launch, worker, &task)) return;
  bool (*run)(cpu_launch *, mw_task *, uint64_t) =
      launch->kernel->code->runs[1] && worker == 0 ? run_timed_chunk : run_chunk;
  uint64_t shares = 2 * (uint64_t)launch->workers->pool.size, count = 0;
  do {
    uint64_t taken = atomic_load_explicit(&launch->next, memory_order_relaxed);
    count = taken < launch->units ? (launch->units - taken) / shares + 1 : 1;
  } while (run(launch, &task, count < launch->chunk ? count : launch->chunk));
  end_task(launch, worker);
}

// Runs a launch that should be brief on this thread, unless it turns out not to be.
static void run_alone(cpu_launch *launch, double start) {
  mw_task task;
  if (!start_task(launch, 0, &task)) return;
  uint64_t count = launch->kernel->code->loops ? launch->units / 4 + 1 : launch->units;
  while (run_chunk(launch, &task, count) && launch->next < launch->units &&
         rt_clock() - start < 2 * ALONE_SECONDS)
    continue;
  end_task(launch, 0);
}

static void describe(cpu_launch *launch) {
  const rt_launch *request = launch->request;
  const mw_code *code = launch->kernel->code;
  const rt_attribute *cluster = rt_launch_attribute(request, RT_ATTRIBUTE_cluster);
  bool clustered = cluster && (launch->kernel->program->flags & ABI_USES_CLUSTER);
  launch->units = 1;
  launch->block_size = launch->cluster_size = 1;
  for (int axis = 0; axis < 3; axis++) {
    launch->task.grid[axis] = request->grid[axis];
    launch->task.block[axis] = request->block[axis];
    launch->cluster[axis] = clustered ? cluster->size[axis] : 1;
    launch->units *= request->grid[axis] / launch->cluster[axis];
    launch->block_size *= (int)request->block[axis];
    launch->cluster_size *= (int)launch->cluster[axis];
  }
  launch->chunk = launch->units / ((uint64_t)launch->workers->pool.size * CHUNKS_EACH) + 1;
  launch->frame_bytes = cpu_round_up(code->frame_bytes) + cpu_round_up(request->shared);
  if (launch->kernel->program->flags & ABI_USES_TILES)
    launch->frame_bytes += CPU_TILE_SCRATCH_BYTES;
  cpu_meeting_init(&launch->meeting, launch->units);
}

static uint64_t unit_bytes(const cpu_launch *launch) {
  return launch->kernel->code->pauses ? cpu_cluster_bytes(launch) : launch->frame_bytes + 64;
}

uint64_t cpu_least_bytes(cpu_workers *workers, const rt_launch *request) {
  cpu_launch launch = {.request = request, .kernel = request->function, .workers = workers};
  describe(&launch);
  uint64_t together = launch.kernel->program->flags & ABI_USES_GRID ? launch.units : 1, bytes;
  return __builtin_mul_overflow(unit_bytes(&launch), together, &bytes) ? UINT64_MAX : bytes;
}

// Chooses between this thread and the pool, by what a block took the last time. A wrong estimate
// costs only time, and code that does not pause calls in the pool as soon as it proves slow.
static void distribute(cpu_launch *launch, cpu_kernel *kernel) {
  const mw_code *code = kernel->code;
  cpu_pool *pool = &launch->workers->pool;
  cpu_job job = code->pauses ? cpu_run_clusters : run_blocks;
  if (launch->units == 1 || pool->size == 1) {
    job(launch, 0);
    return;
  }
  double blocks = (double)launch->units * launch->cluster_size, each = kernel->block_seconds;
  if (each == 0) each = code->loops ? ALONE_SECONDS : THREAD_SECONDS * launch->block_size;
  bool brief = each * blocks < ALONE_SECONDS;
  double start = rt_clock();
  if (brief && !code->pauses) run_alone(launch, start);
  uint64_t threads = 1;
  bool stays_alone = brief && code->pauses; // clusters that have begun cannot change threads
  if (launch->next < launch->units) {
    if (!stays_alone) threads = launch->units - launch->next;
    uint64_t fitting = launch->room / unit_bytes(launch);
    if (threads > fitting) threads = fitting;
    cpu_pool_run(pool, threads, job, launch);
  }
  // The cost of waking the pool is counted as work here, but only once it has been paid: halving
  // the figure lets a launch that is mostly that cost find its way back to one thread.
  kernel->block_seconds = (rt_clock() - start) / blocks * (threads > 1 ? 0.5 : 1);
}

bool cpu_run(cpu_workers *workers, cpu_kernel *kernel, const rt_launch *request,
             base_error *error) {
  cpu_launch launch = {.request = request, .kernel = kernel, .workers = workers, .error = error};
  launch.task = (mw_task){.params = request->params,
                          .stop = &workers->report->stop,
                          .count = 1,
                          .fault = record_fault,
                          .print = record_print,
                          .reduce = cpu_reduce,
                          .scan = cpu_scan,
                          .product = cpu_tile_product,
                          .launch = &launch};
  describe(&launch);
  atomic_init(&launch.schedule, cpu_trials_best(&kernel->trials));
  launch.room = workers->room ? workers->room : UINT64_MAX;
  workers->room = 0;
  if ((kernel->program->flags & ABI_USES_GRID) && !cpu_fits_at_once(&launch)) return false;
  distribute(&launch, kernel);
  if (launch.failed) swap_stop(workers->report, STOP_FAILURE, 0);
  return !launch.failed;
}
