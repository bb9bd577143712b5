// What the files that use packs (pack.c, packed.c, unfuse.c) and make them (packing.c, rehearsal.c)
// share.
#ifndef BIND_PACK_H
#define BIND_PACK_H

#include "bind/buffer.h"
#include "bind/kernel.h"
#include "toolchain/packed.h"
#include "toolchain/packer.h"

// All the packs that the state uses, as one. The first call reads MOONWARP_PACK, and may raise.
const tc_pack *bind_packs(lua_State *L, bind_state *state);
// Adds a file to them, or with no `path` some bytes. One of another release gets a warning, and is
// BASE_UNAVAILABLE.
bool bind_use_pack(bind_state *state, const char *path, const void *bytes, size_t size,
                   base_error *error);
void bind_close_packs(bind_state *state);

// tc_packed_machine, for a device.
const tc_machine *bind_packed_machine(const tc_pack *pack, const rt_device *device,
                                      const tc_machine *after);
// Fails for a GPU that the NVRTC which is there does not suit, unless a pack has code for it.
bool bind_can_serve(lua_State *L, bind_state *state, const rt_device *device, base_error *error);
// Whether a GPU that cannot compile is still of more use than the processor.
bool bind_is_worth_using(lua_State *L, bind_state *state, const rt_device *gpu);
tc_supply bind_supply(lua_State *L, const rt_device *device);

compiler_gpu bind_gpu_of_machine(const tc_machine *machine);
// Those facts, less all that sizes or addresses could make untrue.
compiler_facts bind_weakest_facts(compiler_facts facts);
// Less the block too; or for tiles, whose block is fixed, with any buffer taken to overlap another.
compiler_facts bind_last_resort_facts(const bind_call *call, compiler_facts facts);

// A launch's measures that are not 0, as a pack keeps them.
typedef struct {
  int64_t measure, value;
} bind_sample;

// As bind_call_compile, for a variant whose code a pack has, and which is right for this launch. If
// there is none it pushes nothing, and returns NULL.
abi_program *bind_find_packed(lua_State *L, bind_call *call, const rt_device *device, int language,
                              compiler_facts facts, const rt_launch *launch, tc_item *item,
                              tc_machine *machine);

// A store, or a pending result. It is a userdata, whose user value is the function to map.
typedef struct {
  int purpose, argument_count;
  uint8_t arguments[FUSION_MAX_INPUTS];
  fusion_draft draft;
} bind_outline;

extern const bind_type bind_outline_type;

// Pushes an outline with that recipe; `out`, unless it is NULL; and each buffer that it reads.
bind_outline *bind_push_outline(lua_State *L, const fusion_recipe *recipe, const rt_view *out);

// Whether a store has more than one operation; and whether it must be made one at a time.
bool bind_has_steps(const bind_store *store);
bool bind_must_unfuse(lua_State *L, bind_state *state, const bind_store *store);
void bind_store_by_steps(lua_State *L, bind_state *state, const bind_store *store);
// Computes each pending value from `first` on that the pack's kernels have not been fused with.
void bind_unfuse_arguments(lua_State *L, int first);

// Comes before a call of the library's function that is under its `count` arguments, and leaves
// them. If a pack is being made, it has the call rehearsed.
void bind_before_library(lua_State *L, int count);

// The rest is for a state that is making a pack.

typedef struct {
  const tc_machine *machine;
  rt_context *context; // its own, so that a rehearsal is no part of a plan or a timeline
  rt_device *device;
} bind_pose;

typedef struct bind_packing {
  tc_packer *packer;
  BASE_ARRAY(bind_pose) poses;
  uint64_t programs;      // added so far
  const bind_pose *posed; // the current device's, during a rehearsal
  bool has_other_sizes;   // than the script's own
  bool was_recording;     // a plan, as the rehearsal began
} bind_packing;

static inline bool bind_is_rehearsing(const bind_state *state) {
  return state->packing && state->packing->posed;
}

// Packs what a call, whose form has been found, needs on a pose's machine at these and any other
// sizes. It may run Lua code.
void bind_pack_call(lua_State *L, bind_call *call, const bind_pose *pose);
// The same for every machine, for a launch whose kernel, config and arguments are the whole
// stack. During a rehearsal it takes the place of that launch.
void bind_pack_launch(lua_State *L, bind_state *state);
void bind_forget_packed(bind_form *form);

// Has the rehearsals of a store made, and so runs Lua code.
void bind_rehearse_store(lua_State *L, const bind_store *store);
// Adds a rehearsal's functions to the table on top of the stack.
void bind_open_rehearsal(lua_State *L);

#endif
