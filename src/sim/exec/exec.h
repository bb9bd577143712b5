// What the parts that run a launch ask of each other.
#ifndef SIM_EXEC_EXEC_H
#define SIM_EXEC_EXEC_H

#include "sim/check/check.h"

// schedule.c
void sim_run_grid(sim_run *run);

// warp.c
void sim_run_warp(sim_run *run, sim_warp *warp);
// Moves some of a strand's lanes to a new one, and returns the strand that has just those lanes.
sim_strand *sim_split(sim_warp *warp, sim_strand *strand, uint32_t lanes);
// Ends some of a strand's threads, and wakes those that were waiting for them.
void sim_retire(sim_run *run, sim_warp *warp, sim_strand *strand, uint32_t lanes);

// special.c
void sim_read_special(sim_run *run, sim_warp *warp, sim_frame *frame, const sim_instr *in,
                      uint32_t lanes);

// call.c
// Gives a frame's lanes fresh local memory and clean registers. False if the run has ended.
bool sim_enter(sim_run *run, sim_warp *warp, sim_frame *frame);
sim_frame *sim_new_frame(sim_run *run, const sim_function *function);
void sim_leave(sim_run *run, sim_frame *frame, uint32_t lanes);
void sim_call(sim_run *run, sim_warp *warp, sim_strand *strand);
void sim_return(sim_run *run, sim_warp *warp, sim_strand *strand);

// print.c: the functions that the driver provides. False if there is none of that name.
bool sim_call_builtin(sim_run *run, sim_warp *warp, sim_strand *strand, const char *name);

// access.c
// Runs a load, a store or an atomic, and returns the lanes that faulted.
uint32_t sim_run_access(sim_run *run, sim_warp *warp, sim_frame *frame, const sim_instr *in,
                        uint32_t lanes);
// Aims `access` at what one lane reaches at a generic address. False if that is out of bounds.
bool sim_aim(sim_run *run, sim_access *access, uint32_t lane, uint64_t address);

// barrier.c and collective.c: a strand arrives at its instruction, or threads have exited.
void sim_arrive(sim_run *run, sim_warp *warp, sim_strand *strand);
void sim_arrive_in_cluster(sim_run *run, sim_warp *warp, sim_strand *strand);
void sim_leave_barriers(sim_run *run, sim_warp *warp, uint32_t lanes);
void sim_settle_collectives(sim_run *run, sim_warp *warp);

#endif
