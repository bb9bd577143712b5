// Kernels: making them, keeping their forms and variants, and showing their code and resources.
#include "bind/kernel.h"

#include "bind/config.h"
#include "bind/module.h"
#include "bind/pack.h"
#include "bind/waiter.h"
#include "toolchain/nvrtc.h"
#include "toolchain/target.h"

#include <stdlib.h>
#include <string.h>

static void release_oldest(bind_form *form) {
  form->recent[0].device = form->recent[1].device = NULL;
  rt_release(form->variants[--form->variant_count].function);
}

void bind_form_clear(bind_form *form) {
  while (form->variant_count) release_oldest(form);
  bind_forget_packed(form);
}

static int collect_form(lua_State *L) {
  (bind_is_open(L) ? bind_form_clear : bind_forget_packed)(lua_touserdata(L, 1));
  return 0;
}

bind_form *bind_form_new(lua_State *L, int index, bind_kernel *kernel) {
  static const luaL_Reg metamethods[] = {{"__gc", collect_form}, {NULL, NULL}};
  static const bind_type type = {.name = "form", .metamethods = metamethods};
  lua_getiuservalue(L, index, BIND_KERNEL_STORE);
  bind_form *form = bind_new(L, &type, sizeof *form, 1);
  lua_pushvalue(L, index);
  lua_setiuservalue(L, -2, 1);
  form->slot = ++kernel->form_count;
  form->arg_count = -1;
  lua_rawseti(L, -2, -form->slot);
  lua_pop(L, 1);
  form->next = kernel->forms;
  return kernel->forms = form;
}

void bind_form_add(bind_form *form, bind_variant variant) {
  if (form->variant_count == BIND_MAX_VARIANTS) release_oldest(form);
  memmove(form->variants + 1, form->variants, form->variant_count++ * sizeof *form->variants);
  form->variants[0] = variant;
}

bind_kernel *bind_kernel_new(lua_State *L) {
  bind_kernel *kernel = bind_new(L, &bind_kernel_type, sizeof *kernel, BIND_KERNEL_VALUES);
  lua_rotate(L, -3, 1);
  kernel->name = lua_tostring(L, -1);
  lua_setiuservalue(L, -3, BIND_KERNEL_NAME);
  lua_setiuservalue(L, -2, BIND_KERNEL_CODE);
  lua_newtable(L);
  lua_setiuservalue(L, -2, BIND_KERNEL_STORE);
  return kernel;
}

static void push_name(lua_State *L) {
  if (lua_getfield(L, 2, "name") != LUA_TNIL) {
    bind_check_text(L, -1, "a kernel's name");
    return;
  }
  lua_Debug function;
  lua_copy(L, 1, -1);
  lua_getinfo(L, ">S", &function);
  const char *slash = *function.source == '@' ? strrchr(function.short_src, '/') : NULL;
  lua_pushfstring(L, "%s:%d", slash ? slash + 1 : function.short_src, function.linedefined);
}

static bool read_float_option(lua_State *L) {
  static const char *const types[] = {"f64", "f32", NULL};
  int type = lua_getfield(L, 2, "float") == LUA_TNIL ? 0 : bind_find_name(L, -1, types);
  if (type < 0) bind_error(L, "the kernel option 'float' must be \"f32\" or \"f64\"");
  lua_pop(L, 1);
  return type == 1;
}

static int read_register_option(lua_State *L) {
  int type = lua_getfield(L, 2, "max_registers");
  lua_Integer count = type == LUA_TNUMBER ? lua_tointeger(L, -1) : 0;
  if (type != LUA_TNIL && (count < 24 || count > 255))
    bind_error(L, "the kernel option 'max_registers' must be a whole number from 24 to 255");
  lua_pop(L, 1);
  return (int)count;
}

int bind_read_arch_option(lua_State *L, int table) {
  int type = lua_getfield(L, table, "arch");
  int number = type == LUA_TSTRING ? tc_specific_arch(bind_check_text(L, -1, "'arch'")) : 0;
  if (type != LUA_TNIL && !number)
    bind_error(
        L,
        "the option 'arch' must name the instructions of one GPU alone, as \"sm_90a\" does, got %s",
        bind_push_found(L, -1));
  lua_pop(L, 1);
  return number;
}

static int make_kernel(lua_State *L) {
  static const char *const keys[] = {"name",  "checks",        "fast_math", "exact",
                                     "float", "max_registers", "arch",      NULL};
  const bind_state *state = bind_get_state(L);
  if (!lua_isfunction(L, 1) || lua_iscfunction(L, 1))
    bind_error(L, "mw.kernel takes a Lua function, got %s%s",
               lua_iscfunction(L, 1) ? "a C function" : bind_push_found(L, 1),
               lua_type(L, 1) == LUA_TSTRING ? "; for CUDA C++, use mw.module" : "");
  lua_settop(L, 2);
  if (lua_isnil(L, 2)) {
    lua_newtable(L);
    lua_replace(L, 2);
  }
  bind_check_keys(L, 2, "kernel option", keys);
  lua_pushvalue(L, 1);
  push_name(L);
  bind_kernel *kernel = bind_kernel_new(L);
  kernel->checks = bind_flag_field(L, 2, "checks", true);
  kernel->fast_math = bind_flag_field(L, 2, "fast_math", false);
  kernel->exact = bind_flag_field(L, 2, "exact", false);
  kernel->float32 = read_float_option(L);
  kernel->max_registers = read_register_option(L);
  kernel->specific_arch = bind_read_arch_option(L, 2);
  if (state->restricted && !kernel->checks)
    bind_error(L, "checks = false is not allowed in restricted mode");
  return 1;
}

// For showing code. That of CUDA C++ does not depend on its arguments, so its structs are not read.
static void begin_example(lua_State *L, bind_call *call, int first) {
  call->state = bind_get_state(L);
  call->kernel = bind_check(L, 1, &bind_kernel_type);
  call->config = NULL;
  call->gpu = bind_gpu_named("sm_90");
  call->first = first;
  call->given = call->tries = 0;
  call->top = lua_gettop(L);
}

void bind_call_begin(lua_State *L, bind_call *call, int first) {
  begin_example(L, call, first);
  if (call->kernel->from_module) bind_module_read_structs(L, first);
  call->top = lua_gettop(L);
}

void bind_free_program(void *program) { abi_program_free(program); }

// C is made for one block. With no config, that is the block of a cover with one axis.
static void assume_block(lua_State *L, const bind_call *call, compiler_facts *facts) {
  rt_launch launch;
  base_error error;
  if (!rt_config_resolve(&(rt_config){.cover = {1, 1, 1}, .cover_rank = 1},
                         bind_current_device(L, call->state), call->form->flags, &launch, &error))
    bind_error(L, "%s; pass a config before the arguments", error.message);
  for (int axis = 0; axis < 3; axis++) facts->block[axis] = (uint16_t)launch.block[axis];
}

// How many values the call has beyond the parameters of its Lua function. 0 if that takes any more.
static int count_spare(lua_State *L, const bind_call *call) {
  lua_Debug function;
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  lua_getinfo(L, ">u", &function);
  return function.isvararg ? 0 : call->top - call->first + 1 - function.nparams;
}

// A table before example arguments is a config if it is one value too many, or could be launched.
static bool starts_with_config(lua_State *L, const bind_call *call) {
  if (!lua_istable(L, call->first))
    return bind_match(L, call->first, call->state->config_metatable);
  return count_spare(L, call) > 0 || bind_resembles_config(L, call->first);
}

// Compiles for example arguments, and for a config if one comes before them. A name depends on no
// more of that than the axes of its `over`. The guard that it returns owns the program.
static void **compile_example(lua_State *L, bind_call *call, int language, bind_purpose purpose) {
  rt_config scratch;
  if (starts_with_config(L, call))
    call->config = bind_check_config(L, call->state, call->first++, &scratch);
  bind_call_read(L, call);
  bool has_config = call->config && purpose != BIND_TO_NAME;
  rt_launch launch;
  base_error error;
  if (has_config &&
      !rt_config_resolve(call->config, bind_current_device(L, call->state),
                         call->form->flags & (ABI_USES_INDEX | ABI_USES_TILES), &launch, &error))
    bind_raise(L, &error);
  compiler_facts facts = bind_call_facts(call, language, has_config ? &launch : NULL);
  if (language == COMPILER_C && !has_config && !(call->form->flags & ABI_USES_TILES))
    assume_block(L, call, &facts);
  void **guard = bind_guard(L, bind_free_program);
  *guard = bind_call_compile(L, call, language, facts, has_config ? &launch : NULL, purpose);
  call->config = NULL;
  return guard;
}

static int push_source(lua_State *L, void **guard) {
  lua_pushstring(L, ((const abi_program *)*guard)->source);
  bind_unguard(guard);
  return 1;
}

static int refuse_compiled(lua_State *L, const bind_kernel *kernel) {
  return bind_error(L, "kernel '%s' came already compiled, so it has no source", kernel->name);
}

void bind_kernel_push_tuning_name(lua_State *L) {
  bind_call call;
  begin_example(L, &call, 2);
  push_source(L, compile_example(L, &call, COMPILER_CUDA, BIND_TO_NAME));
}

void bind_kernel_push_digest(lua_State *L) {
  bind_call call;
  begin_example(L, &call, 2);
  void **guard = compile_example(L, &call, COMPILER_CUDA, BIND_TO_NAME);
  tc_cache_key digest = tc_program_digest(*guard);
  bind_unguard(guard);
  lua_pushlstring(L, (const char *)&digest, sizeof digest);
}

static int show_source(lua_State *L) {
  bind_call call;
  begin_example(L, &call, 2);
  if (call.state->device) call.gpu = bind_gpu_of(call.state->device);
  if (!call.kernel->from_module)
    return push_source(L, compile_example(L, &call, COMPILER_CUDA, BIND_TO_READ));
  return bind_module_push_text(L, 1) ? 1 : refuse_compiled(L, call.kernel);
}

static int show_c_source(lua_State *L) {
  bind_call call;
  begin_example(L, &call, 2);
  if (call.kernel->from_module)
    bind_error(L, "kernel '%s' is CUDA C++, so it has no C", call.kernel->name);
  return push_source(L, compile_example(L, &call, COMPILER_C, BIND_TO_READ));
}

static void push_compiled(lua_State *L, const tc_cuda_code *code, bool binary) {
  lua_pushlstring(L, binary ? code->cubin : code->ptx, binary ? code->cubin_size : code->ptx_size);
}

// The current GPU's, if it takes a cubin; else an H100's.
static const char *usual_arch(lua_State *L, bind_state *state) {
  const tc_target *target = rt_device_details(bind_current_device(L, state))->target;
  return target && target->kind == TC_CUBIN ? target->arch : "sm_90";
}

// A string before example arguments is an architecture if it is one value too many, or is spelt so.
static bool starts_with_arch(lua_State *L, const bind_call *call) {
  if (lua_type(L, call->first) != LUA_TSTRING) return false;
  const char *text = lua_tostring(L, call->first);
  return call->kernel->from_module || count_spare(L, call) > 0 || !strncmp(text, "sm_", 3) ||
         !strncmp(text, "compute_", 8);
}

static int show_compiled(lua_State *L, bool binary) {
  bind_call call;
  begin_example(L, &call, 2);
  bool has_arch = starts_with_arch(L, &call);
  call.first += has_arch;
  const char *arch =
      has_arch ? bind_check_text(L, 2, "the architecture") : usual_arch(L, call.state);
  if (binary && strncmp(arch, "sm_", 3) != 0)
    bind_error(L, "a cubin needs a real architecture, such as \"sm_90\", got '%s'", arch);
  if (call.kernel->from_module) {
    const tc_cuda_code *code = bind_module_compile(L, 1, arch);
    if (!code) return refuse_compiled(L, call.kernel);
    push_compiled(L, code, binary);
    return 1;
  }
  call.gpu = bind_gpu_named(arch);
  void **program = compile_example(L, &call, COMPILER_CUDA, BIND_TO_BUILD),
       **code = bind_guard(L, free);
  base_error error;
  *code = tc_nvrtc_compile_program(*program, arch, bind_waiter(call.state), &error);
  if (*code && binary) bind_warn_of_remarks(L, &call, *program, *code);
  bind_unguard(program);
  if (!*code) return bind_raise(L, &error);
  push_compiled(L, *code, binary);
  bind_unguard(code);
  return 1;
}

static int show_ptx(lua_State *L) { return show_compiled(L, false); }

static int show_cubin(lua_State *L) { return show_compiled(L, true); }

static const char *const fields[] = {"name", NULL};

static int index_kernel(lua_State *L) {
  bind_check(L, 1, &bind_kernel_type);
  return bind_find_name(L, 2, fields) == 0 && lua_getiuservalue(L, 1, BIND_KERNEL_NAME);
}

static int spell_kernel(lua_State *L) {
  const bind_kernel *kernel = bind_check(L, 1, &bind_kernel_type);
  lua_pushfstring(L, "kernel %s%s", kernel->name, kernel->from_module ? " (CUDA C++)" : "");
  return 1;
}

static int refuse_call(lua_State *L) {
  return bind_error(L, "a kernel is not called but launched: k:launch({cover = n}, ...)");
}

static const luaL_Reg methods[] = {
    {"launch", bind_kernel_launch},
    {"source", show_source},
    {"c_source", show_c_source},
    {"ptx", show_ptx},
    {"cubin", show_cubin},
    {"info", bind_kernel_info},
    {NULL, NULL},
};
static const luaL_Reg metamethods[] = {
    {"__tostring", spell_kernel}, {"__call", refuse_call}, {NULL, NULL}};
const bind_type bind_kernel_type = {"kernel", methods, metamethods, index_kernel, fields, NULL};

void bind_open_kernel(lua_State *L) {
  static const luaL_Reg functions[] = {{"kernel", make_kernel}, {NULL, NULL}};
  bind_find_state(L)->kernel_metatable = bind_define(L, &bind_kernel_type);
  bind_functions(L, functions);
}
