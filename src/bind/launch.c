// The path of a launch: arguments, their form, the variant for the device, and the runtime.
//
// Nothing on the usual path allocates. Whatever does (analysing, compiling, noting for a plan) may
// run finalizers, which may free a buffer or launch this kernel, so the path then starts again.
//
// call.c reads the arguments and finds their form, and form.c makes what is missing.
#include "bind/kernel.h"

#include "bind/module.h"
#include "bind/pack.h"
#include "toolchain/target.h"

#include <stdlib.h>
#include <string.h>

// Whether its count, its extent in parts of elements, and each length and stride are small.
static bool is_small(const rt_view *view) {
  bool is_dense = view->layout == ABI_DENSE;
  if (is_dense && view->bytes > 0 && view->bytes < COMPILER_SMALL) return true; // whatever its type
  rt_extent extent = rt_view_extent(view);
  uint64_t most = extent.high - extent.low > view->bytes ? extent.high - extent.low : view->bytes;
  uint64_t lengths = 0; // an empty buffer may still have a long axis
  for (int axis = 0; axis < view->rank; axis++) {
    lengths |= (uint64_t)view->shape[axis];
    uint64_t stride = (uint64_t)llabs(view->strides[axis]);
    if (!is_dense && stride > most) most = stride;
  }
  return lengths < COMPILER_SMALL &&
         most < (uint64_t)base_dtypes[base_type_unit(rt_view_type(view))].size * COMPILER_SMALL;
}

// Alignment is claimed for all that need it for vectors or for none, and likewise for pairs of
// halves, so slices make few variants.
compiler_facts bind_call_facts(const bind_call *call, int language, const rt_launch *launch) {
  compiler_facts facts = {.small_grid = true, .distinct = true};
  rt_address lows[ABI_MAX_ARGS], highs[ABI_MAX_ARGS], low_bits = 0, pairs_bits = 0;
  int buffers = 0;
  uint64_t bit = 1;
  for (int i = 0; i < call->count; i++, bit <<= 1) {
    const rt_arg *arg = &call->args[i];
    if (arg->kind == RT_ARG_BUFFER) {
      if (is_small(arg->view)) facts.small |= bit;
      rt_extent extent = rt_view_extent(arg->view);
      lows[buffers] = rt_view_lowest(arg->view);
      if (call->form->vectors & bit) low_bits |= lows[buffers];
      if (call->form->pairs & bit) pairs_bits |= lows[buffers];
      highs[buffers] = lows[buffers] + (extent.high - extent.low);
      buffers++;
    } else if (arg->kind == RT_ARG_INTEGER && !call->live[i] && !call->kernel->is_sealed) {
      if (arg->integer >= 0 && arg->integer < COMPILER_SMALL) facts.small |= bit;
      if (arg->integer < 0 && arg->integer > -COMPILER_SMALL) facts.negative |= bit;
    }
  }
  for (int i = 1; i < buffers; i++)
    for (int other = 0; other < i; other++)
      if (lows[i] < highs[other] && lows[other] < highs[i]) facts.distinct = false;
  if (low_bits % 16 == 0 && language == COMPILER_CUDA) facts.aligned = call->form->vectors;
  if (pairs_bits % 16 == 0 && language == COMPILER_CUDA) facts.aligned |= call->form->pairs;
  // What it only reads may be written while it runs, by the kernel that it waits for.
  if (call->form->flags & ABI_USES_PRIMARY) facts.distinct = false;
  bool has_tiles = call->form->flags & ABI_USES_TILES;
  if (has_tiles) bind_add_tile_facts(call, language, &facts);
  if (!launch) return facts;
  facts.spread = launch->spread;
  const uint32_t *grid = launch->grid, *block = launch->block;
  uint64_t blocks = (uint64_t)grid[0] * grid[1] * grid[2];
  facts.small_grid =
      blocks < COMPILER_SMALL && blocks * block[0] * block[1] * block[2] < COMPILER_SMALL;
  // Elsewhere the block proves little, and would cost a compilation for each.
  bool by_block = !has_tiles && (language == COMPILER_C || call->form->flags & ABI_USES_SHARED);
  for (int axis = 0; by_block && axis < 3; axis++) facts.block[axis] = (uint16_t)block[axis];
  return facts;
}

// What the compiler is to write for a device.
static int language_for(const rt_device *device) {
  const tc_target *target = rt_device_details(device)->target;
  if (!target) return COMPILER_ANALYSE;
  return target->kind == TC_SHARED_LIBRARY ? COMPILER_C : COMPILER_CUDA;
}

static rt_function *find_variant(lua_State *L, bind_call *call, rt_device *device,
                                 const rt_launch *launch) {
  if (call->form->group | call->form->kept_axes && bind_warn_of_pitfalls(L, call, launch))
    return NULL;
  bool from_module = call->kernel->from_module;
  int language = from_module ? COMPILER_ANALYSE : language_for(device);
  compiler_facts facts = {0};
  if (language != COMPILER_ANALYSE)
    facts = bind_call_facts(call, language, launch);
  else if (call->form->flags & ABI_USES_TILES)
    bind_add_tile_facts(call, language, &facts);
  // The oldest goes first, since later ones may have kept checks that it does without.
  int misses = 0;
  for (int i = call->form->variant_count - 1; i >= 0; i--) {
    const bind_variant *variant = &call->form->variants[i];
    if (variant->device != device || memcmp(&variant->facts, &facts, sizeof facts) != 0 ||
        rt_is_dead(variant->function))
      continue;
    if (bind_premises_hold(variant->program, call, launch)) return variant->function;
    misses++;
  }
  if (from_module)
    bind_module_load_kernel(L, 1, call->kernel, device);
  else
    bind_form_build(L, call, device, language, facts, misses < BIND_MAX_MISSES ? launch : NULL);
  return NULL;
}

// All that the choice of a variant may depend on. A buffer's userdata stands for its view.
static int64_t key_of(const rt_arg *arg) { return arg->kind == RT_ARG_FLOAT ? 0 : arg->integer; }

static bool repeats(const bind_recent *recent, const bind_call *call, const rt_device *device,
                    const rt_launch *launch) {
  if (recent->device != device || recent->buffers_made != call->state->buffers_made) return false;
  uint64_t differences = recent->shared ^ launch->shared;
  for (int axis = 0; axis < 3; axis++)
    differences |=
        (recent->grid[axis] ^ launch->grid[axis]) | (recent->block[axis] ^ launch->block[axis]);
  for (int i = 0; i < call->count; i++)
    differences |= (uint64_t)(recent->keys[i] ^ key_of(&call->args[i]));
  return !differences && !rt_is_dead(recent->function);
}

// Loops repeat a launch, or two that swap their buffers, and need not choose a variant each time.
static rt_function *recall_variant(lua_State *L, bind_call *call, rt_device *device,
                                   const rt_launch *launch) {
  bind_recent *recent = call->form->recent;
  if (call->has_live || call->count > BIND_RECENT_ARGS)
    return find_variant(L, call, device, launch);
  for (int i = 0; i < 2; i++)
    if (repeats(&recent[i], call, device, launch)) return recent[i].function;
  rt_function *function = find_variant(L, call, device, launch);
  if (!function) return NULL;
  call->form->latest ^= 1; // replaces the older of the two
  recent += call->form->latest;
  recent->device = device;
  recent->function = function;
  recent->buffers_made = call->state->buffers_made;
  recent->shared = launch->shared;
  for (int axis = 0; axis < 3; axis++) {
    recent->grid[axis] = launch->grid[axis];
    recent->block[axis] = launch->block[axis];
  }
  for (int i = 0; i < call->count; i++) recent->keys[i] = key_of(&call->args[i]);
  return function;
}

// Lua code has run since a table was read as the config. False if it may need another form.
static bool read_again(lua_State *L, bind_state *state, rt_config *scratch) {
  rt_config before = *scratch;
  bind_check_config(L, state, 2, scratch);
  return before.is_over == scratch->is_over && before.cover_rank == scratch->cover_rank &&
         before.block[0] == scratch->block[0] &&
         memcmp(before.cover, scratch->cover, sizeof before.cover) == 0;
}

rt_function *bind_call_prepare(lua_State *L, bind_call *call, const rt_config **config,
                               rt_config *scratch, rt_launch *launch) {
  bind_state *state = call->state;
  rt_device *device = state->device ? state->device : bind_current_device(L, state);
  for (int attempt = 0;; bind_call_restart(L, call, attempt++)) {
    call->config = *config = bind_check_config(L, state, 2, scratch);
    if (!bind_call_try_read(L, call)) continue;
    if (call->form->sources.copies && *config == scratch && !read_again(L, state, scratch))
      continue;
    base_error error;
    if (!rt_config_resolve(*config, device, call->form->flags, launch, &error))
      bind_raise(L, &error);
    rt_function *function = recall_variant(L, call, device, launch);
    if (!function) continue;
    if (call->form->flags & ABI_USES_TILES) rt_launch_fit(launch, function);
    return function;
  }
}

static void note_for_plan(lua_State *L, const bind_call *call) {
  const bind_form *form = call->form;
  for (int n = call->given; n < call->count; n++)
    if (call->live[n]) bind_plan_keep(L, bind_call_place(call, n));
  if (call->kernel->is_sealed && !form->is_picky) {
    bind_plan_keep(L, 1);
  } else if (!call->kernel->from_module) {
    // What was found in the arguments is not watched, so the captures go above it.
    int captures = lua_gettop(L) - form->sources.captured;
    lua_copy(L, bind_call_captures(call), captures);
    bind_plan_watch(L, 1, captures);
  }
  lua_settop(L, call->top);
}

// An interpreted kernel is Lua code, during which anything may be collected. An expression's inputs
// are not on the stack, and a finalizer that computes it lets go of them.
static bool launch_in_lua(lua_State *L, rt_context *context, rt_function *function,
                          const rt_config *config, rt_launch *launch, const rt_arg *const *live,
                          base_error *error) {
  rt_config held = *config;
  bind_config_visit(&held, rt_retain);
  rt_retain(function);
  rt_memory *memories[ABI_MAX_ARGS];
  int count = 0;
  for (const rt_arg *arg = launch->args; arg < launch->args + launch->arg_count; arg++)
    if (arg->kind == RT_ARG_BUFFER) rt_retain(memories[count++] = arg->view->memory);
  lua_State *outer = bind_interpreter_enter(context, L);
  bool done = rt_function_launch(function, &held, launch, live, error);
  bind_interpreter_enter(context, outer);
  while (count) rt_release(memories[--count]);
  rt_release(function);
  bind_config_visit(&held, rt_release);
  return done;
}

// Computes the pending results that read what the call may write, if there are any.
static bool settle_written(lua_State *L, const bind_call *call) {
  uint64_t written = call->kernel->from_module ? UINT64_MAX : call->form->written;
  for (int i = call->given; i < call->count; i++)
    if (call->args[i].kind == RT_ARG_BUFFER && written >> i & 1 &&
        bind_settle_readers(L, call->state, call->args[i].view))
      return true;
  return false;
}

// False if it has failed before any of the kernel has run. It raises any other failure.
static bool submit(lua_State *L, bind_call *call, rt_function *function, const rt_config *config,
                   rt_launch *launch, base_error *error) {
  launch->args = call->args;
  launch->arg_count = call->count;
  const rt_arg *const *live = call->has_live ? call->live : NULL;
  const rt_backend *backend = rt_device_backend(rt_device_of(function));
  if (backend->checker && !launch->origin.file) {
    rt_origin here = bind_find_origin(L, rt_device_of(function));
    launch->origin = (rt_origin){here.file, here.line, launch->origin.only_copies};
  }
  if (backend->interprets)
    return launch_in_lua(L, call->state->context, function, config, launch, live, error) ||
           bind_raise(L, error);
  if (rt_function_launch(function, config, launch, live, error)) return true;
  return rt_function_has_started(function) && bind_raise(L, error);
}

static bool try_launch(lua_State *L, bind_call *call, base_error *error) {
  const rt_config *config;
  rt_config scratch;
  rt_launch launch;
  launch.origin = (rt_origin){.only_copies = call->kernel->only_copies};
  rt_function *function = bind_call_prepare(L, call, &config, &scratch, &launch);
  if (rt_plan_is_recording(call->state->context)) {
    note_for_plan(L, call);
    function = bind_call_prepare(L, call, &config, &scratch, &launch);
  }
  while (call->state->pending_count && settle_written(L, call)) {
    lua_settop(L, call->top);
    function = bind_call_prepare(L, call, &config, &scratch, &launch);
  }
  return submit(L, call, function, config, &launch, error);
}

bool bind_call_try(lua_State *L, bind_call *call, rt_device *device, const rt_config *config,
                   bind_progress *progress) {
  lua_settop(L, 1);
  call->config = config;
  call->first = 2;
  call->top = 1;
  call->count = call->given;
  call->has_live = false;
  call->tries = progress->tries;
  for (int i = 0; i < call->given; i++) {
    const rt_arg *arg = &call->args[i];
    call->types[i] =
        arg->kind == RT_ARG_BUFFER ? bind_buffer_arg(arg->view) : bind_scalar_type(arg);
    call->has_live |= call->live[i] != NULL;
  }
  if (!bind_call_find_form(L, call) || settle_written(L, call)) return false;
  if (bind_is_rehearsing(call->state)) {
    bind_pack_call(L, call, call->state->packing->posed);
    return true;
  }
  rt_launch launch;
  launch.origin = progress->origin;
  base_error error;
  if (!rt_config_resolve(config, device, call->form->flags, &launch, &error)) bind_raise(L, &error);
  rt_function *function = find_variant(L, call, device, &launch);
  if (function && !progress->is_noted && rt_plan_is_recording(call->state->context)) {
    note_for_plan(L, call);
    progress->is_noted = true;
  } else if (function) {
    if (call->form->flags & ABI_USES_TILES) rt_launch_fit(&launch, function);
    if (submit(L, call, function, config, &launch, &error)) return true;
    bind_retry(L, &error, &call->tries);
  }
  progress->tries = call->tries;
  return false;
}

// Packs a launch once its own device has accepted it, but before it runs, since it may fault there
// and not elsewhere. False if it is only a rehearsal.
static bool pack_first(lua_State *L, bind_call *call) {
  bool is_real = !bind_is_rehearsing(call->state);
  const rt_config *config;
  rt_config scratch;
  rt_launch launch;
  if (is_real) bind_call_prepare(L, call, &config, &scratch, &launch);
  lua_settop(L, call->top);
  bind_pack_launch(L, call->state);
  return is_real;
}

int bind_kernel_launch(lua_State *L) {
  bind_call call;
  call.state = bind_get_state(L);
  call.kernel = bind_match(L, 1, call.state->kernel_metatable);
  if (!call.kernel) call.kernel = bind_check(L, 1, &bind_kernel_type);
  call.first = 3;
  if (call.kernel->from_module) bind_module_read_structs(L, call.first);
  call.top = lua_gettop(L);
  call.given = call.tries = 0;
  if (call.state->packing && !pack_first(L, &call)) return 0;
  for (base_error error; !try_launch(L, &call, &error); lua_settop(L, call.top))
    bind_retry(L, &error, &call.tries);
  return 0;
}
