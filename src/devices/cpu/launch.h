// A launch in progress, and the two ways of running its blocks.
#ifndef DEVICES_CPU_LAUNCH_H
#define DEVICES_CPU_LAUNCH_H

#include "base/block.inc"
#include "devices/cpu/meeting.h"
#include "devices/cpu/pool.h"
#include "devices/cpu/trials.h"
#include "runtime/launch.h"

#include <stddef.h>

typedef struct {
  const abi_program *program; // first, as in a sim_handle
  void *library;
  const mw_code *code;
  double block_seconds; // what a block took in the last launch that was timed, or 0
  cpu_trials trials;
} cpu_kernel;

// Zeroed when it is made, so a kernel that reads what it never wrote sees nothing of the host's.
typedef struct {
  void *memory;
  size_t bytes;
} cpu_scratch;

// What a device keeps from one launch to the next.
typedef struct {
  cpu_pool pool;
  cpu_scratch *scratch; // for each of the pool's threads
  abi_report *report;
  uint64_t room; // the most bytes that the next launch may take, or 0 for any number
} cpu_workers;

// Work is handed out in order, as units: clusters if the code pauses, else blocks.
typedef struct {
  // What the threads change has a cache line to itself, with its limits. Only `meeting` orders
  // other memory. The rest may be relaxed, since no two additions to a word see the same value.
  _Alignas(64) atomic_ullong next; // the first unit that nobody has taken
  cpu_meeting meeting;
  atomic_int schedule; // the one to run, which a trial may change
  atomic_ullong taken; // bytes of clusters
  uint64_t room;       // the most that may be taken
  uint64_t units;

  _Alignas(64) const rt_launch *request;
  cpu_kernel *kernel; // only the first worker changes it
  cpu_workers *workers;
  base_error *error;
  mw_task task; // what each task starts as
  uint32_t cluster[3];
  int block_size, cluster_size;
  bool failed;
  uint64_t chunk;
  size_t frame_bytes; // a block's frame, its dynamic shared memory, and the scratch for its tiles
} cpu_launch;

// Runs a Lua kernel. Its own faults go to the report; a deadlock or a lack of memory fails.
bool cpu_run(cpu_workers *workers, cpu_kernel *kernel, const rt_launch *request, base_error *error);

// The least memory in which the launch can run.
uint64_t cpu_least_bytes(cpu_workers *workers, const rt_launch *request);

// A thread's scratch, aligned to 64 and with at least so many bytes, or NULL.
char *cpu_reserve_scratch(cpu_workers *workers, int worker, size_t bytes);

static inline bool cpu_workers_stopped(const cpu_workers *workers) {
  return __atomic_load_n(&workers->report->stop, __ATOMIC_RELAXED) != 0;
}

static inline bool cpu_stopped(const cpu_launch *launch) {
  return cpu_workers_stopped(launch->workers);
}

static inline size_t cpu_round_up(size_t bytes) { return (bytes + 63) & ~(size_t)63; }

// The first multiple of 64 in memory that has 63 bytes to spare.
static inline char *cpu_align(void *memory) { return (char *)memory + (-(uintptr_t)memory & 63); }

// Points a task at `frame_bytes` of aligned memory.
void cpu_place_frame(const cpu_launch *launch, mw_task *task, char *frame);

// The place of item `number` in a box of `size`, x first.
void cpu_unravel(uint64_t number, const uint32_t size[3], uint32_t index[3]);

// Stops the launch. If nothing else has, it returns true, and the caller sets `launch->error`.
bool cpu_claim_failure(cpu_launch *launch);

// Stops the launch with a fault of a paused thread.
void cpu_fail_thread(const mw_task *task, int thread, const char *format, ...) BASE_PRINTF(3, 4);

// The memory of one cluster of code that pauses.
size_t cpu_cluster_bytes(const cpu_launch *launch);

// Whether there is memory for all of the blocks together. If not, it sets `launch->error`.
bool cpu_fits_at_once(const cpu_launch *launch);

// The job that runs code that pauses.
void cpu_run_clusters(void *data, int worker);

// A block whose code pauses. Each set of threads has a bit for each, and a word for each warp.
typedef struct {
  mw_task task;
  unsigned live[MW_MAX_WARPS], waiting[MW_WAIT_COUNT][MW_MAX_WARPS];
  int warps;
} cpu_block;

typedef enum {
  CPU_DONE,
  CPU_POLLING,    // some thread is in a loop that may be waiting for another
  CPU_AT_CLUSTER, // every thread that is left waits in sync_cluster
  CPU_AT_GRID,
  CPU_STUCK,
} cpu_progress;

// Makes all of the block's threads ready to start, given its task.
void cpu_block_start(cpu_block *block, int size);

// Runs the block until it needs another, or until the launch is stopped.
cpu_progress cpu_block_advance(cpu_block *block);

// Lets go the threads that wait for `wait`.
void cpu_block_release(cpu_block *block, mw_wait wait);

// Reports that the block's first live thread can never go on.
void cpu_block_deadlock(const cpu_block *block);

// An mw_task's `reduce` and `scan`.
mw_value cpu_reduce(mw_combination how, mw_type type, const void *values, const unsigned *lanes,
                    int warps);
mw_value cpu_scan(mw_combination how, mw_type type, const void *values, const unsigned *lanes,
                  int warps, int width, mw_scan_result wanted, void *results);

#endif
