// Runs one block of code that pauses, and holds the meetings of its threads.
//
// No thread has a stack: the generated code runs each `ready` thread to its next pause, and notes
// in `at` which that is. The invariant is that each live thread is in exactly one set: `ready`, or
// `waiting` for one kind of meeting. A meeting takes place when none of the live threads that it
// names is missing, and makes them ready. So a thread that has returned is never waited for.
//
//   run    threads 0-31 pause at a shuffle, and 32-63 at sync_threads
//   meet   warp 0 is whole, so it shuffles and is ready. The block is not, so warp 1 waits
//   run    threads 0-31 pause at sync_threads. Now all wait there, and all become ready
//
// With none ready and no meeting due, the block needs other blocks (cluster.c), or is deadlocked.
#include "devices/cpu/launch.h"

#include <string.h>

#define EACH_LANE(lane, bits)                                                                      \
  for (unsigned rest_ = (bits), (lane) = 0; rest_ && ((lane) = (unsigned)__builtin_ctz(rest_), 1); \
       rest_ &= rest_ - 1)

static const mw_code *code_of(const cpu_block *block) {
  return ((const cpu_launch *)block->task.launch)->kernel->code;
}

static const mw_pause *pause_of(const cpu_block *block, const mw_thread *thread) {
  return &code_of(block)->pauses[thread->at - 1];
}

static mw_thread *lanes_of(const cpu_block *block, int warp) {
  return block->task.threads + (size_t)warp * MW_WARP;
}

void cpu_block_start(cpu_block *block, int size) {
  block->warps = (size + MW_WARP - 1) / MW_WARP;
  for (int thread = 0; thread < size; thread++) block->task.threads[thread].at = 0;
  for (int warp = 0; warp < block->warps; warp++) {
    int lanes = size - warp * MW_WARP;
    block->task.ready[warp] = block->live[warp] = lanes < MW_WARP ? (1U << lanes) - 1 : ~0U;
  }
}

void cpu_block_release(cpu_block *block, mw_wait wait) {
  for (int warp = 0; warp < block->warps; warp++) {
    block->task.ready[warp] |= block->waiting[wait][warp];
    block->waiting[wait][warp] = 0;
  }
}

void cpu_block_deadlock(const cpu_block *block) {
  int warp = 0;
  while (!block->live[warp]) warp++;
  int thread = warp * MW_WARP + __builtin_ctz(block->live[warp]);
  cpu_fail_thread(&block->task, thread, "deadlock: %s waits for threads that are waiting elsewhere",
                  pause_of(block, &block->task.threads[thread])->name);
}

// Files the threads that have just run under what they now wait for.
static void sort_threads(cpu_block *block, int warp) {
  const mw_pause *pauses = code_of(block)->pauses;
  const mw_thread *lanes = lanes_of(block, warp);
  for (unsigned ran = block->task.ready[warp]; ran;) {
    int at = lanes[__builtin_ctz(ran)].at;
    unsigned together = 0;
    EACH_LANE(lane, ran) together |= (unsigned)(lanes[lane].at == at) << lane;
    if (at == MW_RETURNED)
      block->live[warp] &= ~together;
    else
      block->waiting[pauses[at - 1].wait][warp] |= together;
    ran &= ~together;
  }
  block->task.ready[warp] = 0;
}

// A number for each thread, side by side.
typedef union {
  unsigned narrow[MW_MAX_WARPS * MW_WARP];
  long long wide[MW_MAX_WARPS * MW_WARP];
} numbers;

// The threads of one warp or block that are at a reduction or a scan. There is at least one.
typedef struct {
  mw_thread *threads;
  const unsigned *present;
  int warps;
  mw_type type;
  numbers values;
} meeting;

static bool is_wide(mw_type type) { return type == MW_I64 || type == MW_F64; }

static void gather(meeting *m, const cpu_block *block, mw_thread *threads, const unsigned *present,
                   int warps) {
  int first = 0;
  while (!present[first]) first++;
  m->threads = threads;
  m->present = present;
  m->warps = warps;
  m->type = pause_of(block, &threads[first * MW_WARP + __builtin_ctz(present[first])])->type;
  for (size_t warp = 0; warp < (size_t)warps; warp++) {
    EACH_LANE(lane, present[warp]) {
      size_t thread = warp * MW_WARP + lane;
      if (is_wide(m->type))
        m->values.wide[thread] = threads[thread].value.i64;
      else
        m->values.narrow[thread] = threads[thread].value.u32;
    }
  }
}

static void reduce(const meeting *m, mw_combination how) {
  mw_value result = cpu_reduce(how, m->type, &m->values, m->present, m->warps);
  for (size_t warp = 0; warp < (size_t)m->warps; warp++)
    EACH_LANE(lane, m->present[warp]) m->threads[warp * MW_WARP + lane].value = result;
}

// Gives the threads in `takers` their result within runs of `width`, as `scanned[place]`.
static void scan(const meeting *m, mw_combination how, int width, mw_scan_result wanted,
                 const unsigned *takers, int place) {
  numbers results;
  cpu_scan(how, m->type, &m->values, m->present, m->warps, width, wanted, &results);
  for (size_t warp = 0; warp < (size_t)m->warps; warp++) {
    EACH_LANE(lane, takers[warp]) {
      size_t thread = warp * MW_WARP + lane;
      if (is_wide(m->type))
        m->threads[thread].scanned[place].i64 = results.wide[thread];
      else
        m->threads[thread].scanned[place].u32 = results.narrow[thread];
    }
  }
}

static void scan_all_ways(const meeting *m, int width, const unsigned *takers) {
  for (mw_scan_result wanted = 0; wanted < MW_SCAN_RESULTS; wanted++)
    scan(m, MW_SUM, width, wanted, takers, (int)wanted);
}

// The lanes of one group give the same width, but those of another may not.
static void combine_in_warp(const cpu_block *block, mw_thread *lanes, mw_wait wait,
                            unsigned present) {
  meeting m;
  gather(&m, block, lanes, &present, 1);
  mw_combination how = (mw_combination)(wait - MW_WARP_SUM);
  for (unsigned rest = present; rest;) {
    int width = lanes[__builtin_ctz(rest)].width;
    if (!width && wait != MW_WARP_SCAN) {
      reduce(&m, how);
      return;
    }
    unsigned takers = 0;
    EACH_LANE(lane, rest) takers |= (unsigned)(lanes[lane].width == width) << lane;
    if (wait == MW_WARP_SCAN)
      scan_all_ways(&m, mw_group_width(width), &takers);
    else
      scan(&m, how, mw_group_width(width), MW_TOTAL, &takers, 0);
    rest &= ~takers;
  }
}

static void combine_in_block(const cpu_block *block, mw_wait wait) {
  meeting m;
  gather(&m, block, block->task.threads, block->live, block->warps);
  if (wait == MW_BLOCK_SCAN)
    scan_all_ways(&m, block->warps * MW_WARP, block->live);
  else
    reduce(&m, (mw_combination)(wait - MW_BLOCK_SUM));
}

static void exchange(const cpu_block *block, mw_thread *lanes, mw_wait wait, unsigned present) {
  if (wait == MW_SHUFFLE) {
    mw_value values[MW_WARP];
    EACH_LANE(lane, present) values[lane] = lanes[lane].value;
    EACH_LANE(lane, present) {
      if (present >> lanes[lane].source & 1) lanes[lane].value = values[lanes[lane].source];
    }
  } else if (wait == MW_VOTE || wait == MW_ACTIVE_MASK) {
    unsigned ballot = 0;
    EACH_LANE(lane, present) ballot |= lanes[lane].value.u32 << lane;
    EACH_LANE(lane, present) {
      lanes[lane].value.u32 = ballot;
      lanes[lane].mask = present;
    }
  } else if (wait != MW_SYNC_WARP) {
    combine_in_warp(block, lanes, wait, present);
  }
}

// Lanes meet if they name the same mask, and nobody in it is missing. Those that ask for the
// active mask are the ones that reached that very call in the same turn.
static void meet_in_warp(cpu_block *block, int warp, mw_wait wait) {
  mw_thread *lanes = lanes_of(block, warp);
  for (unsigned rest = block->waiting[wait][warp]; rest;) {
    const mw_thread *first = &lanes[__builtin_ctz(rest)];
    unsigned present = 0;
    if (wait == MW_ACTIVE_MASK) {
      EACH_LANE(lane, rest) present |= (unsigned)(lanes[lane].at == first->at) << lane;
    } else {
      EACH_LANE(lane, rest) present |= (unsigned)(lanes[lane].mask == first->mask) << lane;
    }
    rest &= ~present;
    if (present & ~first->mask) {
      int lane = __builtin_ctz(present & ~first->mask);
      cpu_fail_thread(&block->task, warp * MW_WARP + lane,
                      "the mask 0x%08x of %s leaves out the calling lane", first->mask,
                      pause_of(block, &lanes[lane])->name);
    } else if (wait == MW_ACTIVE_MASK || present == (first->mask & block->live[warp])) {
      exchange(block, lanes, wait, present);
      block->waiting[wait][warp] &= ~present;
      block->task.ready[warp] |= present;
    }
  }
}

static bool all_wait(const cpu_block *block, mw_wait wait) {
  return memcmp(block->waiting[wait], block->live, (size_t)block->warps * sizeof(unsigned)) == 0;
}

static bool meet_in_block(cpu_block *block) {
  for (mw_wait wait = MW_SYNC_BLOCK; wait <= MW_BLOCK_SCAN; wait++) {
    if (!all_wait(block, wait)) continue;
    if (wait != MW_SYNC_BLOCK) combine_in_block(block, wait);
    cpu_block_release(block, wait);
    return true;
  }
  return false;
}

cpu_progress cpu_block_advance(cpu_block *block) {
  while (!cpu_stopped(block->task.launch)) {
    code_of(block)->runs[0](&block->task);
    if (cpu_stopped(block->task.launch)) break;
    unsigned live = 0, ready = 0, polling = 0;
    for (int warp = 0; warp < block->warps; warp++) {
      sort_threads(block, warp);
      for (mw_wait wait = MW_SYNC_WARP; wait < MW_WAIT_COUNT; wait++)
        if (block->waiting[wait][warp]) meet_in_warp(block, warp, wait);
      live |= block->live[warp];
      ready |= block->task.ready[warp];
      polling |= block->waiting[MW_POLL][warp];
    }
    if (!live) break;
    if (polling) {
      cpu_block_release(block, MW_POLL);
      return CPU_POLLING;
    }
    if (ready || meet_in_block(block)) continue;
    if (all_wait(block, MW_SYNC_CLUSTER)) return CPU_AT_CLUSTER;
    return all_wait(block, MW_SYNC_GRID) ? CPU_AT_GRID : CPU_STUCK;
  }
  return CPU_DONE;
}
