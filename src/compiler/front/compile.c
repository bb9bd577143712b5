// The compiler from end to end: front end, passes and a dialect, under one protected call.
#include "compiler/emit/emit.h"
#include "compiler/front/argument.h"
#include "compiler/front/host.h"
#include "compiler/front/tiles.h"
#include "compiler/opt/pass.h"

#include <stdlib.h>
#include <string.h>

// Everything that holds memory is here, outside the protected call.
typedef struct {
  ir_kernel kernel; // first, so that `abandon` can find the rest
  lua_State *L;
  abi_program *program;
  base_text text;
  bool abandoned;
  bool wants_bounds;        // see front_call_unpack
  compiler_request request; // the caller's, with the block that tiles have chosen
  bool keeps_bounds;
  front_tiles tiles;
} compilation;

// The stack of the protected call.
enum { COMPILATION = 1, FUNCTION, VALUES };

static void abandon(ir_kernel *kernel) {
  compilation *c = (compilation *)kernel;
  c->abandoned = true;
  lua_settop(c->L, COMPILATION);
  lua_error(c->L);
}

static const char *param_name(front *f, const bytecode_function *code, int index) {
  if (index < code->param_count && index < code->local_count) return code->locals[index].name;
  // The library's own kernels take the inputs of a map or an expression as `...`.
  if (code->has_varargs && front_is_built_in(&(front_frame){.code = code}))
    return ir_format(f->kernel, "input%d", index + 1 - code->param_count);
  return ir_format(f->kernel, "argument %d", index + 1);
}

static front_list take_arguments(front *f, const bytecode_function *code) {
  ir_kernel *kernel = f->kernel;
  int given = kernel->request->arg_count;
  if (code->has_varargs ? given < code->param_count : given != code->param_count) {
    const char *names = "";
    for (int i = 0; i < code->param_count; i++)
      names = ir_format(kernel, "%s%s%s%s", names, i ? ", " : " (", param_name(f, code, i),
                        i + 1 == code->param_count ? ")" : "");
    ir_fail(kernel, BASE_INVALID,
            ir_format(kernel, "kernel '%s' takes %s%d argument%s%s, but was given %d", kernel->name,
                      code->has_varargs ? "at least " : "", code->param_count,
                      code->param_count == 1 ? "" : "s", names, given));
  }
  front_list args = front_new_list(f, given);
  for (int i = 0; i < given; i++) {
    compiler_arg type = kernel->request->args[i];
    if (type.kind == COMPILER_VALUE) lua_rawgeti(f->L, VALUES, i + 1);
    args.values[i] = type.kind == COMPILER_VALUE ? front_argument_value(f, param_name(f, code, i))
                                                 : front_argument(f, type, param_name(f, code, i));
  }
  return args;
}

static void run_front_end(front *f) {
  ir_kernel *kernel = f->kernel;
  front_host_begin(f);
  lua_pushvalue(f->L, FUNCTION);
  front_value function = front_host_value(f, "the kernel");
  if (function.kind != FRONT_FUNCTION)
    ir_fail(kernel, BASE_INVALID, "a kernel must be a function written in Lua");
  const bytecode_function *code = front_host_code(f, function);
  f->location = kernel->location = (ir_location){code->file, code->line};
  const char *folder_end = strrchr(code->file, '/');
  kernel->name =
      kernel->request->name
          ? kernel->request->name
          : ir_format(kernel, "%s:%d", folder_end ? folder_end + 1 : code->file, code->line);
  f->state = IR_NEW(kernel, front_state, 1);
  f->state->block = ir_new_block(kernel);
  front_list args = take_arguments(f, code);
  if (kernel->request->trims) front_trim(f);
  if (kernel->request->has_tiles && kernel->request->target != COMPILER_ANALYSE) {
    front_translate_tiles(f, function, args);
    return;
  }
  front_call(f, function, args);
  front_find_access(kernel);
  if (f->flags & ABI_USES_TILES) front_settle_tiles(f);
}

static int compile(lua_State *L) {
  compilation *c = lua_touserdata(L, COMPILATION);
  ir_kernel *kernel = &c->kernel;
  front f = {.L = L,
             .kernel = kernel,
             .tiles = &c->tiles,
             .keeps_bounds = c->keeps_bounds,
             .wants_bounds = &c->wants_bounds};
  c->program = emit_calloc(kernel, 1, sizeof *c->program);
  run_front_end(&f);
  if (kernel->tiling.threads)
    memcpy(c->request.facts.block, (uint16_t[]){kernel->tiling.threads, 1, 1}, sizeof(uint16_t[3]));
  ir_clean(kernel);
  front_place_deferred(&f);
  ir_renumber(kernel);
  ir_inspect(kernel, "translate");
  front_describe_program(&f, c->program);
  if (kernel->request->target == COMPILER_ANALYSE) {
    // The launch itself refuses `over`, whose own guard would be blamed here.
    if (f.flags & ABI_USES_TILES && !kernel->request->over_rank) front_check_together(&f);
    if (kernel->request->facts.spread == ABI_SPREAD_AXES)
      front_find_pitfalls(&f, &c->program->pitfalls);
  } else {
    pass_optimise(kernel);
    if (kernel->request->target == COMPILER_CUDA && kernel->request->has_tiles)
      front_assign_roles(&f);
    c->program->premises = emit_calloc(kernel, kernel->premise_count, sizeof(abi_premise));
    for (int i = 0; i < kernel->premise_count; i++)
      c->program->premises[c->program->premise_count++] = kernel->premises[i];
    c->program->derivations = emit_calloc(kernel, kernel->derivation_count, sizeof(abi_derivation));
    for (int i = 0; i < kernel->derivation_count; i++)
      c->program->derivations[c->program->derivation_count++] = kernel->derivations[i];
    emitter e = {.kernel = kernel, .program = c->program, .out = &c->text};
    (kernel->request->target == COMPILER_C ? emit_c : emit_cuda)(&e);
  }
  front_host_finish(&f);
  return 1;
}

// On failure the stack is as it was, and `c` holds no memory.
static bool attempt(compilation *c, int index) {
  lua_State *L = c->L;
  int values = c->kernel.request->values;
  base_error *error = c->kernel.error;
  lua_pushcfunction(L, compile);
  lua_pushlightuserdata(L, c);
  lua_pushvalue(L, index);
  lua_pushvalue(L, values ? values : index);
  int status = lua_pcall(L, VALUES, 1, 0);
  ir_free(&c->kernel);
  base_text_free(&c->text);
  if (status == LUA_OK) return true;
  if (!c->abandoned)
    base_fail(error, status == LUA_ERRMEM ? BASE_NO_MEMORY : BASE_INVALID, "%s",
              lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the compiler was stopped");
  lua_pop(L, 1);
  abi_program_free(c->program);
  return false;
}

bool compiler_compile(lua_State *L, int index, const compiler_request *request,
                      abi_program **program, base_error *error) {
  index = lua_absindex(L, index);
  front_economy economy = {0};
  for (bool keeps_bounds = false;;) {
    compilation c = {
        .kernel = {.inspection = getenv("MOONWARP_IR"), .error = error, .abandon = abandon},
        .L = L,
        .request = *request,
        .keeps_bounds = keeps_bounds,
        .tiles = {.economy = economy}};
    c.kernel.request = &c.request;
    if (attempt(&c, index)) {
      *program = c.program;
      return true;
    }
    if (c.tiles.retries)
      economy = c.tiles.economy;
    else if (!keeps_bounds && c.wants_bounds && error->status == BASE_COMPILE)
      keeps_bounds = true;
    else
      return false;
  }
}
