// The path of a launch: arguments, their form, the variant for the device, and the runtime.
//
// Nothing on the usual path allocates. Whatever does (analysing, compiling, noting for a plan) may
// run finalizers, which may free a buffer or launch this kernel, so the path then starts again.
//
// A kernel has a form for each list of argument types, valid while its captures hold. A form has a
// variant for each device and set of facts, valid for the launches of which its premises hold.
//
//   k:launch(config, x32)            analyses a form, and builds its first variant
//   k:launch(config, x32:slice(1))   the same form; a second variant, if alignment matters to it
//   k:launch(config, x64)            a second form
#include "bind/kernel.h"

#include "bind/buffer.h"
#include "toolchain/build.h"

#include <stdlib.h>
#include <string.h>

enum {
  MOST_ATTEMPTS = 8,
  CHANGES_BEFORE_WARNING = 4,
  POPPED_TOGETHER = 6,
  WORKING_SLOTS = 12,         // of the stack, beside the hidden arguments
  FUNCTION_WEIGHT = 64 << 10, // what the collector is told that loaded code costs
};

static int refuse_argument(lua_State *L, const bind_call *call, int index, const char *problem) {
  const char *name = call->kernel->name;
  if (index > call->top)
    return bind_error(L, "a buffer that kernel '%s' captures %s", name, problem);
  int position = index - call->first + 1;
  if (problem) return bind_error(L, "argument %d of kernel '%s' %s", position, name, problem);
  return bind_error(
      L, "argument %d of kernel '%s' is %s, but must be a buffer, a number or a boolean%s",
      position, name, bind_push_found(L, index),
      lua_istable(L, index) ? "; make a buffer with mw.buffer" : "");
}

static void read_userdata(lua_State *L, bind_call *call, int index, int n) {
  const rt_arg *param = bind_test(L, index, &bind_param_type);
  if (!param) {
    refuse_argument(L, call, index, NULL);
    return;
  }
  call->has_live = true;
  call->live[n] = param;
  call->args[n] = *param;
  call->types[n] = bind_scalar_type(param);
}

static void read_other(lua_State *L, bind_call *call, int index, int n) {
  rt_arg *arg = &call->args[n];
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER && lua_isinteger(L, index)) {
    arg->kind = RT_ARG_INTEGER;
    arg->integer = lua_tointeger(L, index);
    call->types[n] = (compiler_arg){.kind = COMPILER_INTEGER};
  } else if (type == LUA_TNUMBER) {
    arg->kind = RT_ARG_FLOAT;
    arg->number = lua_tonumber(L, index);
    call->types[n] = (compiler_arg){.kind = COMPILER_FLOAT};
  } else if (type == LUA_TBOOLEAN) {
    arg->kind = RT_ARG_BOOLEAN;
    arg->integer = lua_toboolean(L, index);
    call->types[n] = (compiler_arg){.kind = COMPILER_BOOLEAN};
  } else if (type == LUA_TSTRING && call->kernel->from_module) {
    arg->kind = RT_ARG_BYTES;
    arg->bytes.data = lua_tolstring(L, index, &arg->bytes.size);
  } else {
    read_userdata(L, call, index, n);
  }
}

static void compute_arguments(lua_State *L, const bind_call *call, int first, int last) {
  for (int index = first; index <= last; index++) {
    const bind_buffer *buffer = bind_match(L, index, call->state->buffer_metatable);
    if (buffer) bind_compute(L, buffer);
  }
}

// `last` is the top of the stack. The metatables that tell buffers are popped several at a time.
// False if it has computed pending results instead.
static bool read_arguments(lua_State *L, bind_call *call, int first, int last) {
  const void *buffer_metatable = call->state->buffer_metatable;
  int n = call->count;
  for (int index = first; index <= last; index++, n++) {
    const rt_view *view = lua_touserdata(L, index);
    call->live[n] = NULL;
    if (view && lua_getmetatable(L, index) && lua_topointer(L, -1) == buffer_metatable) {
      const char *problem = bind_buffer_problem(view);
      if (problem && !((const bind_buffer *)view)->pending)
        refuse_argument(L, call, index, problem);
      if (problem) {
        compute_arguments(L, call, index, last);
        return false;
      }
      call->args[n].kind = RT_ARG_BUFFER;
      call->args[n].view = view;
      call->types[n] = bind_buffer_arg(view);
    } else {
      read_other(L, call, index, n);
    }
    if (index == last || n % POPPED_TOGETHER == POPPED_TOGETHER - 1) lua_settop(L, last);
  }
  call->count = n;
  return true;
}

abi_program *bind_call_compile(lua_State *L, const bind_call *call, int language,
                               compiler_facts facts, const rt_launch *launch,
                               bind_purpose purpose) {
  bind_kernel *kernel = call->kernel;
  int64_t measures[ABI_MEASURE_COUNT] = {0};
  if (launch) bind_call_measure(call, launch, measures);
  compiler_request request = {.target = language,
                              .name = kernel->name,
                              .checks = kernel->checks,
                              .fast_math = kernel->fast_math,
                              .exact = kernel->exact,
                              .float32 = kernel->float32,
                              .max_registers = kernel->max_registers,
                              .listing = purpose != BIND_TO_BUILD,
                              .uncorrected = purpose == BIND_TO_NAME,
                              .no_files = call->state->restricted,
                              .arg_count = call->given + call->top - call->first + 1,
                              .args = call->types,
                              .facts = facts,
                              .measures = launch ? measures : NULL,
                              .inspect = bind_inspect};
  luaL_checkstack(L, 8, NULL);
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  abi_program *program = NULL;
  base_error error;
  if (!compiler_compile(L, lua_gettop(L), &request, &program, &error)) bind_raise(L, &error);
  lua_remove(L, -2);
  if (program->warning && !kernel->has_warned) bind_warn(call->state, program->warning);
  kernel->has_warned |= program->warning != NULL;
  return program;
}

static void check_count(lua_State *L, const bind_call *call) {
  lua_Debug function;
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  lua_getinfo(L, ">u", &function);
  if (!function.isvararg && function.nparams != call->count)
    bind_error(L, "kernel '%s' takes %d argument%s, got %d", call->kernel->name, function.nparams,
               function.nparams == 1 ? "" : "s", call->count);
}

// Makes a form for the call's types, or renews `form`, whose captures have changed.
static void analyse(lua_State *L, const bind_call *call, bind_form *form) {
  check_count(L, call);
  abi_program *program =
      bind_call_compile(L, call, COMPILER_ANALYSE, (compiler_facts){0}, NULL, BIND_TO_BUILD);
  int all = program->arg_count;
  unsigned flags = program->flags;
  uint64_t written = 0, vectors = 0;
  for (int i = 0; i < all; i++) {
    if (program->args[i].access & ABI_VECTORS) vectors |= UINT64_C(1) << i;
    if (program->args[i].access & ABI_WRITES) written |= UINT64_C(1) << i;
  }
  abi_program_free(program);
  if (!form) form = bind_form_new(L, 1, call->kernel);
  lua_getiuservalue(L, 1, BIND_KERNEL_STORE);
  lua_insert(L, -2);
  lua_rawseti(L, -2, form->slot);
  bind_form_clear(form);
  memcpy(form->args, call->types, call->count * sizeof *form->args);
  form->arg_count = call->count;
  form->hidden_count = all - call->count;
  form->flags = flags;
  form->written = written;
  form->vectors = vectors;
}

static void note_change(lua_State *L, const bind_call *call, const char *capture) {
  if (++call->kernel->changes != CHANGES_BEFORE_WARNING) return;
  lua_Debug function;
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  lua_getinfo(L, ">S", &function);
  bind_warn(call->state,
            lua_pushfstring(L,
                            "%s:%d: kernel '%s' keeps being compiled again because its capture "
                            "'%s' changes; pass it as an argument, or make it an mw.param",
                            function.short_src, function.linedefined, call->kernel->name, capture));
}

static bool find_form(lua_State *L, bind_call *call) {
  bind_form *form = call->kernel->forms;
  size_t size = call->count * sizeof *call->types;
  while (form && (form->arg_count != call->count || memcmp(form->args, call->types, size) != 0))
    form = form->next;
  if (form && call->kernel->is_sealed) {
    call->form = form;
    return true;
  }
  if (form) {
    int slots = form->hidden_count + WORKING_SLOTS;
    if (slots > LUA_MINSTACK) luaL_checkstack(L, slots, NULL);
    int captures = call->top + 2;
    lua_getiuservalue(L, 1, BIND_KERNEL_STORE);
    lua_rawgeti(L, -1, form->slot);
    const char *changed = compiler_captures_fetch(L, captures, bind_inspect);
    if (!changed) {
      call->form = form;
      return !form->hidden_count ||
             read_arguments(L, call, captures + 1, captures + form->hidden_count);
    }
    note_change(L, call, changed);
  }
  analyse(L, call, form);
  return false;
}

static void start_again(lua_State *L, const bind_call *call, int attempt) {
  if (attempt == MOST_ATTEMPTS)
    bind_error(L, "the captures of kernel '%s' change each time that they are read",
               call->kernel->name);
  lua_settop(L, call->top);
}

static bool try_read(lua_State *L, bind_call *call) {
  if (call->top - call->first >= ABI_MAX_ARGS)
    bind_error(L, "a launch has at most %d arguments, got %d", ABI_MAX_ARGS,
               call->top - call->first + 1);
  call->count = 0;
  call->has_live = false;
  call->form = call->kernel->forms;
  return read_arguments(L, call, call->first, call->top) &&
         (call->kernel->from_module || find_form(L, call));
}

void bind_call_read(lua_State *L, bind_call *call) {
  for (int attempt = 0; !try_read(L, call); attempt++) start_again(L, call, attempt);
}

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

// Alignment is claimed for all that need it or for none, so slices make one more variant at most.
compiler_facts bind_call_facts(const bind_call *call, int language, const rt_launch *launch) {
  compiler_facts facts = {.small_grid = true, .distinct = true};
  rt_address lows[ABI_MAX_ARGS], highs[ABI_MAX_ARGS], low_bits = 0;
  int buffers = 0;
  uint64_t bit = 1;
  for (int i = 0; i < call->count; i++, bit <<= 1) {
    const rt_arg *arg = &call->args[i];
    if (arg->kind == RT_ARG_BUFFER) {
      if (is_small(arg->view)) facts.small |= bit;
      rt_extent extent = rt_view_extent(arg->view);
      lows[buffers] = rt_view_lowest(arg->view);
      if (call->form->vectors & bit) low_bits |= lows[buffers];
      highs[buffers] = lows[buffers] + (extent.high - extent.low);
      buffers++;
    } else if (arg->kind == RT_ARG_INTEGER && (uint64_t)arg->integer < COMPILER_SMALL &&
               !call->live[i] && !call->kernel->is_sealed) {
      facts.small |= bit;
    }
  }
  for (int i = 1; i < buffers; i++)
    for (int other = 0; other < i; other++)
      if (lows[i] < highs[other] && lows[other] < highs[i]) facts.distinct = false;
  if (low_bits % 16 == 0 && language == COMPILER_CUDA) facts.aligned = call->form->vectors;
  // What it only reads may be written while it runs, by the kernel that it waits for.
  if (call->form->flags & ABI_USES_PRIMARY) facts.distinct = false;
  if (!launch) return facts;
  const uint32_t *grid = launch->grid, *block = launch->block;
  uint64_t blocks = (uint64_t)grid[0] * grid[1] * grid[2];
  facts.small_grid =
      blocks < COMPILER_SMALL && blocks * block[0] * block[1] * block[2] < COMPILER_SMALL;
  // Elsewhere the block proves little, and would cost a compilation for each.
  bool by_block = language == COMPILER_C || call->form->flags & ABI_USES_SHARED;
  for (int axis = 0; by_block && axis < 3; axis++) facts.block[axis] = (uint16_t)block[axis];
  return facts;
}

// It takes the program, even when it fails. Nothing is built for a device that could not load it.
static bool build_and_load(rt_device *device, abi_program *program, const atomic_bool *stop,
                           rt_function **function, base_error *error) {
  const tc_target *target = rt_device_details(device)->target;
  if (!target) return rt_function_load(device, program, NULL, function, error);
  tc_binary binary;
  if (!rt_device_ready(device, error) || !tc_build(program, target, stop, &binary, error)) {
    abi_program_free(program);
    return false;
  }
  bool loaded = rt_function_load(device, program, &binary, function, error);
  tc_binary_free(&binary);
  return loaded;
}

static void build_variant(lua_State *L, bind_call *call, rt_device *device, int language,
                          compiler_facts facts, const rt_launch *launch) {
  bind_form *form = call->form;
  int changes = call->kernel->changes;
  double start = rt_clock();
  void **guard = bind_guard(L, bind_free_program);
  abi_program *program = *guard =
      bind_call_compile(L, call, language, facts, launch, BIND_TO_BUILD);
  if (language == COMPILER_ANALYSE) {
    lua_getiuservalue(L, 1, BIND_KERNEL_STORE);
    lua_rawgeti(L, -1, -form->slot);
    bind_interpreter_register(L, program);
  }
  // A finalizer may have changed a capture since the form was checked.
  if (changes != call->kernel->changes || program->arg_count != call->count) return;
  *guard = NULL;
  rt_function *function = NULL;
  base_error error;
  if (!build_and_load(device, program, rt_interrupt_flag(call->state->context), &function,
                      &error)) {
    bind_retry(L, &error, &call->tries);
    return;
  }
  bind_form_add(form, (bind_variant){device, facts, function, program});
  rt_context_trace_compile(device, call->kernel->name, start);
  bind_charge(L, call->state, FUNCTION_WEIGHT);
}

// What the compiler is to write for a device.
static int language_for(const rt_device *device) {
  const tc_target *target = rt_device_details(device)->target;
  if (!target) return COMPILER_ANALYSE;
  return target->kind == TC_SHARED_LIBRARY ? COMPILER_C : COMPILER_CUDA;
}

static rt_function *find_variant(lua_State *L, bind_call *call, rt_device *device,
                                 const rt_launch *launch) {
  bool from_module = call->kernel->from_module;
  int language = from_module ? COMPILER_ANALYSE : language_for(device);
  compiler_facts facts = {0};
  if (language != COMPILER_ANALYSE) facts = bind_call_facts(call, language, launch);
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
    build_variant(L, call, device, language, facts, misses < BIND_MAX_MISSES ? launch : NULL);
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

rt_function *bind_call_prepare(lua_State *L, bind_call *call, const rt_config **config,
                               rt_config *scratch, rt_launch *launch) {
  bind_state *state = call->state;
  rt_device *device = state->device ? state->device : bind_current_device(L, state);
  for (int attempt = 0;; start_again(L, call, attempt++)) {
    *config = bind_check_config(L, state, 2, scratch);
    if (!try_read(L, call)) continue;
    base_error error;
    if (!rt_config_resolve(*config, device, call->form->flags, launch, &error))
      bind_raise(L, &error);
    rt_function *function = recall_variant(L, call, device, launch);
    if (function) return function;
  }
}

static void note_for_plan(lua_State *L, const bind_call *call) {
  for (int index = call->first; index <= call->top; index++)
    if (call->live[index - call->first]) bind_plan_keep(L, index);
  if (call->kernel->is_sealed)
    bind_plan_keep(L, 1);
  else if (!call->kernel->from_module)
    bind_plan_watch(L, 1, call->top + 2);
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
    if (written >> i & 1 && call->args[i].kind == RT_ARG_BUFFER &&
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
  launch.origin = (rt_origin){0};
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
  if (!find_form(L, call) || settle_written(L, call)) return false;
  rt_launch launch;
  launch.origin = progress->origin;
  base_error error;
  if (!rt_config_resolve(config, device, call->form->flags, &launch, &error)) bind_raise(L, &error);
  rt_function *function = find_variant(L, call, device, &launch);
  if (function && !progress->is_noted && rt_plan_is_recording(call->state->context)) {
    note_for_plan(L, call);
    progress->is_noted = true;
  } else if (function) {
    if (submit(L, call, function, config, &launch, &error)) return true;
    bind_retry(L, &error, &call->tries);
  }
  progress->tries = call->tries;
  return false;
}

int bind_kernel_launch(lua_State *L) {
  bind_call call;
  call.state = bind_get_state(L);
  call.kernel = bind_match(L, 1, call.state->kernel_metatable);
  if (!call.kernel) call.kernel = bind_check(L, 1, &bind_kernel_type);
  call.first = 3;
  call.top = lua_gettop(L);
  call.given = call.tries = 0;
  for (base_error error; !try_launch(L, &call, &error); lua_settop(L, call.top))
    bind_retry(L, &error, &call.tries);
  return 0;
}
