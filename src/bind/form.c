// Makes a kernel's forms and their variants, when a launch finds none that will do.
//
// A kernel has a form for each list of argument types, and within that for each shape of the tables
// that it reads. A form is valid while its captures hold. It has a variant for each device and set
// of facts, valid for the launches of which its premises hold.
//
//   k:launch(config, x32)            analyses a form, and builds its first variant
//   k:launch(config, x32:slice(1))   the same form; a second variant, if alignment matters to it
//   k:launch(config, x64)            a second form
#include "bind/kernel.h"

#include "bind/pack.h"
#include "bind/waiter.h"

enum {
  CHANGES_BEFORE_WARNING = 4,
  FORMS_BEFORE_WARNING = 8,
  FUNCTION_WEIGHT = 64 << 10, // what the collector is told that loaded code costs
};

static int given_count(const bind_call *call) { return call->given + call->top - call->first + 1; }

// Pushes a list of the arguments that the compiler reads for itself, or nil if there are none.
static void push_values(lua_State *L, const bind_call *call) {
  lua_pushnil(L);
  for (int n = call->given; n < given_count(call); n++) {
    if (call->types[n].kind != COMPILER_VALUE) continue;
    if (lua_isnil(L, -1)) {
      lua_pop(L, 1);
      lua_newtable(L);
    }
    lua_pushvalue(L, bind_call_place(call, n));
    lua_rawseti(L, -2, n + 1);
  }
}

static compiler_request request_for(const bind_call *call, int language) {
  const bind_kernel *kernel = call->kernel;
  const rt_config *over = call->config && call->config->is_over ? call->config : NULL;
  return (compiler_request){.target = language,
                            .name = kernel->name,
                            .checks = kernel->checks,
                            .fast_math = kernel->fast_math,
                            .exact = kernel->exact,
                            .float32 = kernel->float32,
                            .max_registers = kernel->max_registers,
                            .specific_arch = kernel->specific_arch,
                            .no_files = call->state->restricted,
                            .arg_count = given_count(call),
                            .over_rank = over ? over->cover_rank : 0,
                            .args = call->types,
                            .inspect = bind_inspect};
}

// Pushes the captures, unless it fails and returns NULL.
static abi_program *try_compile(lua_State *L, const bind_call *call, compiler_request *request,
                                base_error *error) {
  bind_kernel *kernel = call->kernel;
  luaL_checkstack(L, 10, NULL);
  push_values(L, call);
  request->values = lua_gettop(L);
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  abi_program *program = NULL;
  if (!compiler_compile(L, lua_gettop(L), request, &program, error)) {
    lua_pop(L, 2);
    return NULL;
  }
  lua_replace(L, request->values);
  lua_pop(L, 1);
  if (program->warning && !kernel->has_warned) bind_warn(call->state, program->warning);
  kernel->has_warned |= program->warning != NULL;
  return program;
}

static abi_program *compile_form(lua_State *L, const bind_call *call, int language,
                                 compiler_facts facts, int64_t *measures, bind_purpose purpose,
                                 base_error *error) {
  compiler_request request = request_for(call, language);
  request.listing = purpose != BIND_TO_BUILD;
  request.uncorrected = purpose == BIND_TO_NAME;
  request.trims = call->form->sources.trims;
  request.fixes_false = call->form->sources.fixes_false;
  request.has_tiles = call->form->flags & ABI_USES_TILES;
  request.gpu = call->gpu;
  request.facts = facts;
  if (request.uncorrected) request.facts.aligned &= ~call->form->pairs;
  request.measures = measures;
  return try_compile(L, call, &request, error);
}

abi_program *bind_call_try_compile(lua_State *L, const bind_call *call, int language,
                                   compiler_facts facts, int64_t *measures, base_error *error) {
  return compile_form(L, call, language, facts, measures, BIND_TO_BUILD, error);
}

abi_program *bind_call_compile(lua_State *L, const bind_call *call, int language,
                               compiler_facts facts, const rt_launch *launch,
                               bind_purpose purpose) {
  int64_t measures[ABI_MEASURE_COUNT] = {0};
  if (launch) bind_call_measure(call, launch, measures);
  base_error error;
  abi_program *program =
      compile_form(L, call, language, facts, launch ? measures : NULL, purpose, &error);
  if (!program) bind_raise(L, &error);
  return program;
}

// Finds out how the call must be compiled, and pushes the captures.
static abi_program *analyse(lua_State *L, const bind_call *call) {
  compiler_request request = request_for(call, COMPILER_ANALYSE);
  base_error error;
  bool found_false = false;
  request.found_false = &found_false;
  abi_program *program = try_compile(L, call, &request, &error);
  // Such a field may stand for an absent value, as in `t.mask and t.mask[i]`.
  if (!program && error.status == BASE_COMPILE && found_false) {
    request.fixes_false = true;
    program = try_compile(L, call, &request, &error);
  }
  if (program && !(program->flags & ABI_USES_INDEX) && bind_call_trims(call)) {
    abi_program_free(program);
    lua_pop(L, 1);
    request.trims = true;
    program = try_compile(L, call, &request, &error);
  }
  if (!program) bind_raise(L, &error);
  return program;
}

static void check_count(lua_State *L, const bind_call *call) {
  lua_Debug function;
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  lua_getinfo(L, ">u", &function);
  if (!function.isvararg && function.nparams != given_count(call))
    bind_error(L, "kernel '%s' takes %d argument%s, got %d", call->kernel->name, function.nparams,
               function.nparams == 1 ? "" : "s", given_count(call));
}

void bind_form_analyse(lua_State *L, const bind_call *call, bind_form *form) {
  check_count(L, call);
  abi_program *program = analyse(L, call);
  int all = program->arg_count;
  int group = program->pitfalls.group, kept_axes = program->pitfalls.kept_axes;
  unsigned flags = program->flags;
  uint64_t written = 0, vectors = 0, pairs = 0, tiled = 0;
  for (int i = 0; i < all; i++) {
    if (program->args[i].access & ABI_VECTORS) vectors |= UINT64_C(1) << i;
    if (program->args[i].access & ABI_PAIRS) pairs |= UINT64_C(1) << i;
    if (program->args[i].access & ABI_TILES) tiled |= UINT64_C(1) << i;
    if (program->args[i].access & ABI_WRITES) written |= UINT64_C(1) << i;
  }
  abi_program_free(program);
  int count = given_count(call);
  if (!form) form = bind_form_new(L, 1, call->kernel);
  const compiler_sources *sources = compiler_captures_sources(L, -1);
  lua_getiuservalue(L, 1, BIND_KERNEL_STORE);
  lua_insert(L, -2);
  lua_rawseti(L, -2, form->slot);
  bind_form_clear(form);
  form->sources = *sources;
  form->is_picky = sources->found || sources->over_rank;
  form->last_used = ++call->kernel->uses;
  call->kernel->analyses++;
  form->arg_count = count;
  form->hidden_count = all - count;
  form->flags = flags;
  form->group = group;
  form->kept_axes = kept_axes;
  form->written = written;
  form->vectors = vectors;
  form->pairs = pairs & ~vectors;
  form->tiled = tiled;
}

static void warn_of_compiling(lua_State *L, const bind_call *call, const char *what,
                              const char *name, const char *advice) {
  lua_Debug function;
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  lua_getinfo(L, ">S", &function);
  const char *format =
      "%s:%d: kernel '%s' keeps being compiled again because its %s '%s' changes; %s";
  bind_warn(call->state, lua_pushfstring(L, format, function.short_src, function.linedefined,
                                         call->kernel->name, what, name, advice));
}

void bind_form_renew(lua_State *L, const bind_call *call, bind_form *form, const char *capture) {
  if (++call->kernel->changes == CHANGES_BEFORE_WARNING)
    warn_of_compiling(L, call, "capture", capture,
                      "pass it as an argument, or make it an mw.param");
  bind_form_analyse(L, call, form);
}

void bind_form_another(lua_State *L, const bind_call *call, const char *path) {
  bind_kernel *kernel = call->kernel;
  bind_form **oldest = NULL;
  int count = 0;
  for (bind_form **link = &kernel->forms; *link; link = &(*link)->next) {
    if (!bind_form_has_types(*link, call, given_count(call))) continue;
    if (!oldest || (*link)->last_used < (*oldest)->last_used) oldest = link;
    count++;
  }
  bind_form *form = count >= BIND_MAX_FORMS ? *oldest : NULL;
  // The newest form goes first, since it may be the stricter of two that take the same arguments.
  if (form) {
    *oldest = form->next;
    form->next = kernel->forms;
    kernel->forms = form;
  }
  if (path && count >= FORMS_BEFORE_WARNING && !kernel->has_many_forms) {
    kernel->has_many_forms = true;
    warn_of_compiling(L, call, "argument", path,
                      "each string, function and shape of table is compiled for, so pass what "
                      "varies as numbers, and make functions once");
  }
  bind_form_analyse(L, call, form);
}

static bool build(const bind_call *call, const rt_device *device, const abi_program *program,
                  tc_binary *binary, base_error *error) {
  const base_error *refusal = bind_compiler_refusal(device);
  if (refusal)
    *error = *refusal;
  else if (tc_build(program, rt_device_details(device)->target, bind_waiter(call->state), binary,
                    error))
    return true;
  if (!refusal && error->status != BASE_UNAVAILABLE) return false;
  return tc_fail_unpacked(call->state->pack, "kernel", program->name, error);
}

// As build_and_load, for code that a pack has.
static bool load_packed(rt_device *device, abi_program *program, const tc_item *item,
                        const tc_machine *machine, rt_function **function, base_error *error) {
  tc_binary binary;
  if (!rt_device_ready(device, error) ||
      !tc_packed_binary(item, program, &machine->target, &binary, error)) {
    abi_program_free(program);
    return false;
  }
  bool loaded = rt_function_load(device, program, &binary, function, error);
  tc_binary_free(&binary);
  if (loaded) return true;
  if (!machine->nvrtc || error->status == BASE_NO_MEMORY || rt_device_is_lost(device)) return false;
  return base_fail(error, error->status, "%s; the pack's code for %s was made by NVRTC %u.%u",
                   error->message, machine->target.arch, machine->nvrtc / 1000,
                   machine->nvrtc % 1000 / 10);
}

// It takes the program, even when it fails. Nothing is built for a device that could not load it.
static bool build_and_load(lua_State *L, const bind_call *call, rt_device *device,
                           abi_program *program, rt_function **function, base_error *error) {
  if (!rt_device_details(device)->target)
    return rt_function_load(device, program, NULL, function, error);
  tc_binary binary;
  if (!rt_device_ready(device, error) || !build(call, device, program, &binary, error)) {
    abi_program_free(program);
    return false;
  }
  if (binary.kind == TC_CUBIN) bind_warn_of_remarks(L, call, program, binary.block);
  bool loaded = rt_function_load(device, program, &binary, function, error);
  tc_binary_free(&binary);
  return loaded;
}

void bind_form_build(lua_State *L, bind_call *call, rt_device *device, int language,
                     compiler_facts facts, const rt_launch *launch) {
  bind_form *form = call->form;
  uint64_t analyses = call->kernel->analyses;
  double start = rt_clock();
  void **guard = bind_guard(L, bind_free_program);
  tc_item packed;
  tc_machine machine;
  abi_program *program = *guard =
      bind_find_packed(L, call, device, language, facts, launch, &packed, &machine);
  bool is_packed = program != NULL;
  call->gpu = bind_gpu_of(device);
  if (!is_packed)
    program = *guard = bind_call_compile(L, call, language, facts, launch, BIND_TO_BUILD);
  // A finalizer may have changed a capture since the form was checked.
  if (!program || analyses != call->kernel->analyses) return;
  if (form->is_picky && !compiler_arguments_alike(L, -1, bind_call_captures(call))) {
    bind_form_another(L, call, NULL);
    return;
  }
  if (program->arg_count != call->count) return;
  if (language == COMPILER_ANALYSE) {
    lua_getiuservalue(L, 1, BIND_KERNEL_STORE);
    lua_rawgeti(L, -1, form->slot);
    bind_interpreter_register(L, program);
    if (analyses != call->kernel->analyses) return;
  }
  *guard = NULL;
  rt_function *function = NULL;
  base_error error;
  if (is_packed ? !load_packed(device, program, &packed, &machine, &function, &error)
                : !build_and_load(L, call, device, program, &function, &error)) {
    bind_retry(L, &error, &call->tries);
    return;
  }
  bind_form_add(form, (bind_variant){device, facts, function, program});
  rt_context_trace_compile(device, call->kernel->name, start);
  bind_charge(L, call->state, FUNCTION_WEIGHT);
}
