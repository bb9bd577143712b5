// A launch under way: its clusters, blocks, warps and call frames, and the parts that run them.
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include "sim/ptx/program.h"

// The bad bits of a value, and the event (from 1, in the run's `origins`) that made them bad.
typedef struct {
  uint64_t bits;
  uint32_t origin;
} sim_taint;

// The registers of the lanes that made one call together.
typedef struct sim_frame {
  char *rows[2]; // its own, and the module's constants
  const sim_function *function;
  struct sim_frame *parent;
  const sim_instr *call;
  uint32_t lanes, depth;
  uint32_t local_base, local_top; // in each lane's stack
  bool has_taint;                 // whether any register has had a mark
  uint32_t *tainted_lanes;        // for each row, the lanes whose `marks` count
  sim_taint (*taints)[SIM_LANES];
} sim_frame;

// Lanes of a warp that are at the same place. One that waits stays at its instruction.
typedef struct {
  const sim_instr *pc;
  sim_frame *frame;
  uint32_t lanes;
  enum { SIM_READY, SIM_AT_BARRIER, SIM_AT_CLUSTER_BARRIER, SIM_AT_COLLECTIVE } state;
  uint8_t barrier;
  bool yielded; // it seems to be spinning, so the warp's other splits go first
} sim_split;

typedef struct {
  struct sim_block *block;
  uint64_t first_thread; // a thread's number is its block's, shifted, plus its place in the block
  uint32_t index, live, cluster_arrived, split_count;
  bool runnable, polled, has_polled_in_turn;
  int fuel, idle_polls; // loop iterations left in this turn; those in a row that only polled
  uint64_t changes_seen;
  sim_frame *root;
  sim_region stack; // each lane has `stack_stride` bytes
  size_t stack_stride;
  // Ordering: when all its lanes last met, and nodes (see order.c) for what each lane knows to be
  // in its past, what its fences have made ready to hand on, and what it last acquired.
  uint32_t sync_time, known[SIM_LANES], released[SIM_LANES], acquired[SIM_LANES];
  bool has_nodes;
  uint32_t thread_index[3][SIM_LANES];
  sim_split splits[SIM_LANES];
} sim_warp;

// A thread at an instruction.
typedef struct {
  const sim_instr *instr;
  uint64_t thread;
} sim_actor;

enum { SIM_BARRIERS = 16, SIM_RESERVED_SHARED_BYTES = 1024 };

typedef struct {
  uint32_t arrived, true_count, expected; // threads; `expected` is 0 for all that are live
  uint32_t node;
  sim_actor first;
  uint32_t lanes[SIM_LANES]; // by warp
} sim_barrier;

// What a search has so far found in the past of one node.
typedef struct {
  uint32_t root, visits;
  uint32_t hub; // the newest of its nodes that an atomic has handed on
  sim_map times;
  BASE_ARRAY(uint32_t) heap;
} sim_search;

typedef struct sim_block {
  struct sim_cluster *cluster;
  uint64_t number;
  uint32_t index[3], ctarank, live;
  sim_warp *warps;
  sim_region shared;
  uint32_t start_time, barrier_time, busy_barriers;
  sim_barrier *barriers[SIM_BARRIERS];
  sim_search search;
  sim_map equal_stores;
  struct {
    sim_actor actor;
    uint64_t address;
    uint32_t time, size;
  } remote_access; // the last access to its shared memory from another block
} sim_block;

// Blocks start and end a cluster at a time. A launch without clusters has one block in each.
typedef struct sim_cluster {
  struct sim_cluster *next, *next_allocated;
  uint32_t index[3], live, pending; // threads; those yet to arrive at the cluster's barrier
  uint32_t arriving, released;      // nodes, of this phase of the barrier and of the last
  sim_block blocks[];
} sim_cluster;

typedef enum {
  SIM_NO_DETAIL,
  // What a bad value does.
  SIM_DECIDES_BRANCH,
  SIM_DECIDES_ADDRESS,
  SIM_IS_STORED,
  SIM_IS_PRINTED,
  // Other causes.
  SIM_BLOCK_GONE,
  SIM_NOT_IN_MASK,
  SIM_SPINS,
  SIM_DETAIL_COUNT
} sim_detail;

// A mistake, or the origin of a bad value, which is a mistake only once it is used.
typedef struct {
  sim_kind kind;
  sim_detail detail;
  sim_actor at, other;
  uint64_t address; // generic; the lane that was read, for SIM_INACTIVE_LANE
  uint32_t size;    // of the access, or 0 if there is none
  uint64_t count;
} sim_event;

typedef struct {
  uint64_t low;
  size_t size;
  sim_region *region;
  bool read_only;
} sim_bound_view;

// Reads that a later write was not ordered after. Only a second run can tell if they mattered.
typedef struct {
  sim_map index, per_site;
  BASE_ARRAY(sim_actor) writers;
} sim_racy_reads;

// The past of some lanes at a fence, or, with no lanes, the union of its parents.
typedef struct {
  uint64_t first_thread;
  uint32_t parents[2], time, lanes, sync_time, barrier_time;
  bool block_scope, is_acquired;
} sim_node;

typedef struct sim_run {
  const sim_config *config;
  const sim_function *kernel;
  sim_module *module;
  base_arena arena;
  bool checked, replaying, halted;
  base_error *failure; // its status is BASE_OK until something fails
  sim_fault fault;
  uint64_t (*counts)[SIM_COUNTER_COUNT]; // or NULL

  uint32_t threads, warp_count, thread_shift; // in a block
  uint32_t cluster_size[3], cluster_blocks, clusters[3];
  uint64_t cluster_count, started, resident;
  bool explicit_cluster;
  sim_cluster *running, **last_running, *spare, *allocated;
  sim_frame **spare_frames; // by function
  sim_region params;
  sim_bound_view *views;
  int view_count;
  uint64_t workspace, cycles;

  // Progress: a count of changes to memory and of exits, and the round's first look at a value that
  // another thread may change.
  uint64_t changes;
  bool polled;
  sim_event first_poll;

  BASE_ARRAY(sim_event) findings, origins;
  sim_map finding_index, origins_made;

  // Races. A stamp packs a time, a thread, a site and a kind of access, from high bits to low.
  uint32_t clock, last_time, stamp_thread_shift, stamp_time_shift;
  sim_region *touched;
  void *spare_planes[4];
  BASE_ARRAY(uint64_t) block_stamps; // those of blocks' first threads, for short stamps
  uint32_t *last_block_stamps;       // by site
  sim_racy_reads *racy_reads;
  BASE_ARRAY(sim_node) nodes;
  sim_search common_search;
  sim_map released_at; // an address to the node that its value carries
} sim_run;

// One element of an access, for those of its lanes that fall in one region.
typedef struct {
  sim_warp *warp;
  sim_frame *frame;
  const sim_instr *instr;
  sim_region *region;
  sim_space space;
  sim_block *owner; // of shared memory
  bool read_only;
  uint32_t lanes, size, element;
  uint32_t changed, racing;      // lanes that stored a new value; lanes whose `origins` are set
  uint64_t end;                  // the address past what may be accessed
  uint64_t addresses[SIM_LANES]; // of the first element
  size_t offsets[SIM_LANES];     // in the region
  uint32_t origins[SIM_LANES];
} sim_access;

static inline void *sim_row_of(const sim_frame *frame, sim_operand operand) {
  return frame->rows[operand & SIM_CONSTANT] + (operand & -(uint32_t)SIM_ROW);
}

static inline uint32_t sim_true_lanes(const sim_frame *frame, sim_operand predicate) {
  return *(sim_u32 *)sim_row_of(frame, predicate) ^ (predicate & SIM_NEGATED ? SIM_ALL_LANES : 0);
}

static inline uint64_t sim_get(const sim_frame *frame, sim_operand operand, uint32_t lane) {
  if (operand & SIM_PREDICATE) return sim_true_lanes(frame, operand) >> lane & 1;
  void *row = sim_row_of(frame, operand);
  return operand & SIM_WIDE ? ((sim_u64 *)row)[lane] : ((sim_u32 *)row)[lane];
}

static inline void sim_put(sim_frame *frame, sim_operand operand, uint32_t lane, uint64_t value) {
  sim_u32 *row = sim_row_of(frame, operand);
  if (operand & SIM_PREDICATE)
    *row = (*row & ~(1u << lane)) | (uint32_t)(value & 1) << lane;
  else if (operand & SIM_WIDE)
    ((sim_u64 *)row)[lane] = value;
  else
    row[lane] = (uint32_t)value;
}

static inline uint32_t sim_tainted_lanes(const sim_frame *frame, sim_operand operand,
                                         uint32_t lanes) {
  return frame->has_taint && !(operand & SIM_CONSTANT)
             ? frame->tainted_lanes[operand / SIM_ROW] & lanes
             : 0;
}

static inline void sim_untaint(sim_frame *frame, sim_operand operand, uint32_t lanes) {
  if (frame->has_taint) frame->tainted_lanes[operand / SIM_ROW] &= ~lanes;
}

static inline sim_taint sim_taint_of(const sim_frame *frame, sim_operand operand, uint32_t lane) {
  return sim_tainted_lanes(frame, operand, 1u << lane) ? frame->taints[operand / SIM_ROW][lane]
                                                       : (sim_taint){0};
}

static inline sim_actor sim_actor_of(const sim_warp *warp, const sim_instr *instr, uint32_t lane) {
  return (sim_actor){instr, warp->first_thread + lane};
}

static inline uint64_t sim_address_of(const sim_access *access, uint32_t lane) {
  return access->addresses[lane] + (uint64_t)access->element * access->size;
}

// An event about one lane's part in an access.
static inline sim_event sim_access_event(const sim_access *access, sim_kind kind, uint32_t lane) {
  return (sim_event){.kind = kind,
                     .at = sim_actor_of(access->warp, access->instr, lane),
                     .address = sim_address_of(access, lane),
                     .size = access->size};
}

// Zeroed memory that lasts for the run, or NULL, which ends it.
void *sim_run_take(sim_run *run, size_t size);
// Passes on whether an allocation worked, and ends the run if not.
bool sim_have_memory(sim_run *run, bool allocated);

// Where a shared variable lies in a block's memory. Its size is 0 if the kernel has none such.
sim_shared_variable sim_shared_layout(const sim_run *run, uint32_t variable);

#endif
