// Warns, once for each kernel, when a launch makes one of the mistakes in abi_pitfalls.
#include "bind/kernel.h"

// Whether the edge of `over` passes through a group of consecutive threads.
static bool splits_group(const rt_config *config, const rt_launch *launch, int group) {
  uint64_t lengths[3] = {1, 1, 1}, stride = 1;
  int last = launch->spread == ABI_SPREAD_THREADS ? 0 : 2;
  for (int axis = config->cover_rank - 1, along = 0; axis >= 0; axis--, along += along < last)
    lengths[along] *= config->cover[axis];
  for (int axis = 0; axis < 3; stride *= launch->block[axis++]) {
    uint64_t inside = lengths[axis] % launch->block[axis] * stride;
    if (inside && (inside % group || launch->block[axis] * stride % group)) return true;
  }
  return false;
}

static bool repeats_indices(const rt_config *config, int kept_axes) {
  for (int axis = kept_axes; axis < config->cover_rank; axis++)
    if (config->cover[axis] > 1) return true;
  return false;
}

static const char *push_sharing(lua_State *L, const abi_pitfalls *pitfalls) {
  bool stages = pitfalls->group == ABI_WHOLE_BLOCK;
  return lua_pushfstring(L,
                         "%s: the shape of 'over' is not a multiple of the block, and threads that "
                         "end at its edge, as in mw.index, never %s; launch with 'cover', and "
                         "guard each use of the index with an 'if'",
                         pitfalls->shares_line,
                         stages ? "fill their slots of shared memory"
                                : "give their values to this shuffle");
}

static const char *push_dropping(lua_State *L, const abi_pitfalls *pitfalls, int rank) {
  return lua_pushfstring(
      L,
      "%s: mw.index gives %d indices here, one for each axis of 'over', but only "
      "%d %s kept, so many threads do the same work; keep them all, or launch "
      "over fewer axes, as with {over = #buffer}",
      pitfalls->drops_line, rank, pitfalls->kept_axes, pitfalls->kept_axes == 1 ? "is" : "are");
}

bool bind_warn_of_pitfalls(lua_State *L, const bind_call *call, const rt_launch *launch) {
  bind_kernel *kernel = call->kernel;
  int group = call->form->group, kept_axes = call->form->kept_axes, rank = call->config->cover_rank;
  if (!launch->grid[0]) return false;
  bool shares = group && !kernel->has_split_group && splits_group(call->config, launch, group);
  bool drops = kept_axes && !kernel->has_dropped_axes && repeats_indices(call->config, kept_axes);
  if (!shares && !drops) return false;
  kernel->has_split_group |= shares;
  kernel->has_dropped_axes |= drops;
  // The lines are wanted so seldom that a form does not keep them.
  void **guard = bind_guard(L, bind_free_program);
  const abi_program *program = *guard =
      bind_call_compile(L, call, COMPILER_ANALYSE, (compiler_facts){0}, NULL, BIND_TO_BUILD);
  const abi_pitfalls *pitfalls = &program->pitfalls;
  if (shares && pitfalls->shares_line) bind_warn(call->state, push_sharing(L, pitfalls));
  if (drops && pitfalls->drops_line) bind_warn(call->state, push_dropping(L, pitfalls, rank));
  bind_unguard(guard);
  return true;
}
