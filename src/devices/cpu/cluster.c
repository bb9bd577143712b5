// Schedules the clusters of code that pauses. Without a cluster size, each block is a cluster.
//
// A worker, which is a thread of the pool, admits whole clusters in order. A cluster stays with its
// worker to the end, so all that workers share is the next number and the count at sync_grid. One
// resident cluster is enough unless it waits for another; then the worker admits more, and gives
// each a turn in each round. The invariant is that every cluster that has started keeps getting
// turns, so a block may wait for an earlier one, as on a GPU.
//
//   cluster 0 polls a flag that cluster 3 will set    resident: 0
//   some rounds pass and none finishes                resident: 0 1
//   and again, so the worker doubles them             resident: 0 1 2 3, and all four finish
#include "devices/cpu/launch.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum {
  MOST_IDLE_ROUNDS = 16, // rounds of polling before a worker looks for other work
  // A launch that is not cooperative can count on no more being resident than an H100 holds.
  RESIDENT_BLOCKS = 132 * 32,
  RESIDENT_THREADS = 132 * 2048,
  NEGLIGIBLE_BYTES = 16 << 20, // that any machine can spare
};

typedef struct cluster {
  struct cluster *next;
  bool at_grid;     // it waits in sync_grid
  uint64_t meeting; // the number of the one that it waits in
  struct member {
    cpu_block block;
    cpu_progress progress;
  } members[];
} cluster;

typedef struct {
  cpu_launch *launch;
  cluster *resident, **end; // a list, oldest first, and its last link
  cluster *spare;           // finished ones, whose memory is used again
  uint64_t count;           // of the resident ones
  bool cooperative;
} worker;

static size_t block_bytes(const cpu_launch *launch) {
  return launch->frame_bytes + cpu_round_up((size_t)launch->block_size * sizeof(mw_thread));
}

// Memory is handed out before it exists, so allocation alone would not stop a launch in time.
static double share_of_memory(const cpu_launch *launch, uint64_t clusters) {
  double bytes = (double)(block_bytes(launch) + sizeof(struct member)) * launch->cluster_size;
  bytes *= (double)clusters;
  if (bytes < NEGLIGIBLE_BYTES) return 0;
  return bytes / (double)sysconf(_SC_PAGESIZE) / (double)sysconf(_SC_PHYS_PAGES);
}

bool cpu_fits_at_once(const cpu_launch *launch) {
  return share_of_memory(launch, launch->units) <= 0.5 ||
         base_fail(launch->error, BASE_NO_MEMORY,
                   "not enough memory: sync_grid needs all %llu blocks at once, which would take "
                   "over half of this machine's; use fewer, and a loop in each",
                   (unsigned long long)launch->units * (unsigned)launch->cluster_size);
}

static size_t head_bytes(const cpu_launch *launch) {
  return sizeof(cluster) + (size_t)launch->cluster_size * sizeof(struct member);
}

size_t cpu_cluster_bytes(const cpu_launch *launch) {
  return head_bytes(launch) + 64 + (size_t)launch->cluster_size * block_bytes(launch);
}

// Counts one more cluster's memory, if the launch has room for it. It is kept to the end.
static bool take_room(cpu_launch *launch) {
  uint64_t bytes = cpu_cluster_bytes(launch);
  uint64_t before = atomic_fetch_add_explicit(&launch->taken, bytes, memory_order_relaxed);
  return before + bytes <= launch->room;
}

static cluster *make_cluster(const cpu_launch *launch) {
  size_t blocks = (size_t)launch->cluster_size;
  size_t head = head_bytes(launch), each = block_bytes(launch);
  cluster *own = calloc(cpu_cluster_bytes(launch), 1);
  for (size_t i = 0; own && i < blocks; i++) {
    char *memory = cpu_align((char *)own + head) + i * each;
    mw_task *task = &own->members[i].block.task;
    *task = launch->task;
    cpu_place_frame(launch, task, memory);
    task->threads = (mw_thread *)(memory + launch->frame_bytes);
    task->cluster_rank = (unsigned)i;
  }
  return own;
}

static void start_cluster(const cpu_launch *launch, cluster *own, uint64_t number) {
  uint32_t clusters[3], place[3], within[3];
  for (int axis = 0; axis < 3; axis++)
    clusters[axis] = launch->task.grid[axis] / launch->cluster[axis];
  cpu_unravel(number, clusters, place);
  for (int i = 0; i < launch->cluster_size; i++) {
    struct member *member = &own->members[i];
    cpu_unravel((uint64_t)i, launch->cluster, within);
    for (int axis = 0; axis < 3; axis++)
      member->block.task.index[axis] = place[axis] * launch->cluster[axis] + within[axis];
    cpu_block_start(&member->block, launch->block_size);
    member->progress = CPU_POLLING;
  }
}

// Takes the next cluster, if there is one and it has room.
static bool admit(worker *self) {
  cpu_launch *launch = self->launch;
  uint64_t blocks = self->count * (uint64_t)launch->cluster_size;
  bool full = blocks >= RESIDENT_BLOCKS ||
              blocks * (uint64_t)launch->block_size >= RESIDENT_THREADS ||
              share_of_memory(launch, self->count) * launch->workers->pool.size > 0.25;
  bool has_room = !full || self->cooperative; // which must all be resident at once
  if (!has_room || launch->next >= launch->units) return false;
  if (!self->spare && !take_room(launch)) {
    // With sync_grid there is room for all, so other workers hold it and will take the rest.
    bool is_stuck =
        self->cooperative && self->count && !(launch->kernel->program->flags & ABI_USES_GRID);
    if (is_stuck && cpu_claim_failure(launch)) base_fail_memory(launch->error);
    return false;
  }
  if (!self->spare) self->spare = make_cluster(launch);
  if (!self->spare) {
    if (cpu_claim_failure(launch)) base_fail_memory(launch->error);
    return false;
  }
  uint64_t number = atomic_fetch_add_explicit(&launch->next, 1, memory_order_relaxed);
  if (number >= launch->units) return false;
  cluster *own = self->spare;
  self->spare = own->next;
  own->next = NULL;
  start_cluster(launch, own, number);
  *self->end = own;
  self->end = &own->next;
  self->count++;
  return true;
}

static void release(const cpu_launch *launch, cluster *own, mw_wait wait) {
  for (int i = 0; i < launch->cluster_size; i++) {
    if (own->members[i].progress == CPU_DONE) continue;
    cpu_block_release(&own->members[i].block, wait);
    own->members[i].progress = CPU_POLLING;
  }
}

// Gives each block a turn, and returns what they have in common.
static cpu_progress take_turns(const cpu_launch *launch, cluster *own) {
  const struct member *waiting = NULL;
  bool polling = false, agree = true;
  for (int i = 0; i < launch->cluster_size; i++) {
    struct member *member = &own->members[i];
    if (member->progress == CPU_POLLING) member->progress = cpu_block_advance(&member->block);
    if (member->progress == CPU_STUCK) cpu_block_deadlock(&member->block);
    polling |= member->progress == CPU_POLLING;
    if (member->progress == CPU_DONE || member->progress == CPU_POLLING) continue;
    if (!waiting) waiting = member;
    agree &= member->progress == waiting->progress;
  }
  if (!agree) cpu_block_deadlock(&waiting->block);
  if (polling) return CPU_POLLING;
  return waiting ? waiting->progress : CPU_DONE;
}

static cpu_progress advance(cpu_launch *launch, cluster *own) {
  if (own->at_grid) {
    if (!cpu_meeting_has_ended(&launch->meeting, own->meeting)) return CPU_AT_GRID;
    release(launch, own, MW_SYNC_GRID);
  }
  cpu_progress progress = take_turns(launch, own);
  for (; progress == CPU_AT_CLUSTER && !cpu_stopped(launch); progress = take_turns(launch, own))
    release(launch, own, MW_SYNC_CLUSTER);
  own->at_grid = progress == CPU_AT_GRID;
  bool meets = launch->kernel->program->flags & ABI_USES_GRID;
  if (meets && (own->at_grid || progress == CPU_DONE))
    own->meeting = cpu_meeting_arrive(&launch->meeting, progress == CPU_DONE);
  return progress;
}

// Advances each resident cluster, and returns whether one finished. One that arrives at sync_grid
// cannot go on until all have started, so it brings in the next.
static bool run_round(worker *self) {
  bool finished = false;
  for (cluster **link = &self->resident; *link && !cpu_stopped(self->launch);) {
    cluster *own = *link;
    if (advance(self->launch, own) != CPU_DONE) {
      if (own->at_grid && !own->next) admit(self);
      link = &own->next;
      continue;
    }
    *link = own->next;
    if (!*link) self->end = link;
    own->next = self->spare;
    self->spare = own;
    self->count--;
    finished = true;
    if (self->cooperative && !*link) admit(self);
  }
  return finished;
}

static void free_clusters(cluster *own) {
  while (own) {
    cluster *next = own->next;
    free(own);
    own = next;
  }
}

void cpu_run_clusters(void *data, int worker_number) {
  (void)worker_number;
  cpu_launch *launch = data;
  worker self = {.launch = launch, .end = &self.resident};
  self.cooperative = (launch->kernel->program->flags & ABI_USES_GRID) ||
                     rt_launch_attribute(launch->request, RT_ATTRIBUTE_cooperative);
  for (int idle = 0; !cpu_stopped(launch) && (self.resident || admit(&self));) {
    if (run_round(&self)) {
      idle = 0;
    } else if (++idle == MOST_IDLE_ROUNDS) {
      // Doubling reaches a far block in few rounds.
      for (uint64_t more = self.count; more && admit(&self);) more--;
      sched_yield();
      idle = 0;
    }
  }
  free_clusters(self.resident);
  free_clusters(self.spare);
}
