// The compiler from end to end: front end, passes and a dialect, under one protected call.
#include "compiler/emit/emit.h"
#include "compiler/front/front.h"

#include <stdlib.h>
#include <string.h>

// Everything that holds memory is here, outside the protected call.
typedef struct {
  ir_kernel kernel; // first, so that `abandon` can find the rest
  lua_State *L;
  abi_program *program;
  base_text text;
  base_error *error;
  bool abandoned;
} compilation;

static void abandon(ir_kernel *kernel, base_status status, const char *message) {
  compilation *c = (compilation *)kernel;
  base_fail(c->error, status, "%s", message);
  c->abandoned = true;
  lua_settop(c->L, 1);
  lua_error(c->L);
}

static const char *param_name(front *f, const bytecode_function *code, int index) {
  return index < code->local_count ? code->locals[index].name
                                   : ir_format(f->kernel, "argument %d", index + 1);
}

static front_list take_arguments(front *f, const bytecode_function *code) {
  ir_kernel *kernel = f->kernel;
  int given = kernel->request->arg_count;
  if (code->has_varargs)
    front_give_up(f, "a kernel cannot use varargs ('...'); name each parameter");
  if (given != code->param_count) {
    const char *names = "";
    for (int i = 0; i < code->param_count; i++)
      names = ir_format(kernel, "%s%s%s%s", names, i ? ", " : " (", param_name(f, code, i),
                        i + 1 == code->param_count ? ")" : "");
    ir_fail(kernel, BASE_INVALID,
            ir_format(kernel, "kernel '%s' takes %d argument%s%s, but was given %d", kernel->name,
                      code->param_count, code->param_count == 1 ? "" : "s", names, given));
  }
  front_list args = front_new_list(f, given);
  for (int i = 0; i < given; i++)
    args.values[i] = front_argument(f, kernel->request->args[i], param_name(f, code, i));
  return args;
}

static void run_front_end(front *f) {
  ir_kernel *kernel = f->kernel;
  front_host_begin(f);
  lua_pushvalue(f->L, 2);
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
  front_call(f, function, take_arguments(f, code));
}

static void mark_access(ir_kernel *kernel, unsigned *marks, const ir_value *pointer,
                        unsigned access) {
  if ((marks[pointer->id] & access) == access) return;
  marks[pointer->id] |= access;
  if (pointer->op == IR_PARAM) kernel->access[pointer->param.arg] |= access;
  for (int i = 0; i < pointer->count; i++) mark_access(kernel, marks, pointer->args[i], access);
}

// This is done before anything is folded away, so that every target reports the same.
static void find_access(ir_kernel *kernel) {
  unsigned *marks = IR_NEW(kernel, unsigned, kernel->value_count);
  for (int b = 0; b < kernel->block_count; b++) {
    for (const ir_value *value = kernel->blocks[b]->first; value; value = value->next) {
      unsigned access =
          (ir_has(value, IR_READS) ? ABI_READS : 0) | (ir_has(value, IR_WRITES) ? ABI_WRITES : 0);
      for (int i = 0; access && i < value->count; i++)
        if (value->args[i]->type == IR_POINTER) mark_access(kernel, marks, value->args[i], access);
    }
  }
}

static bool data_is_f32(const front *f) {
  unsigned types = 0;
  for (int i = 0; i < f->kernel->arg_count; i++)
    if (f->kernel->args[i].kind == COMPILER_BUFFER) types |= 1U << f->kernel->args[i].dtype;
  for (const ir_array *array = f->kernel->arrays; array; array = array->next)
    if (array->space != IR_TABLE) types |= 1U << array->dtype;
  return !f->asks_f64 && !(types >> BASE_F64) && types >> BASE_F16;
}

// The memory that a kernel turns out to need, and the first double arithmetic.
typedef struct {
  bool reduces_block;
  int64_t local_bytes;
  const ir_value *doubles;
} survey;

static survey take_survey(ir_kernel *kernel) {
  survey found = {0};
  bool *seen = ir_scratch(kernel, (size_t)kernel->value_count, sizeof(bool));
  for (int b = 0; b < kernel->block_count; b++) {
    for (const ir_value *value = kernel->blocks[b]->first; value; value = value->next) {
      ir_op op = value->op;
      bool computes = op == IR_ADD || op == IR_SUB || op == IR_MUL || op == IR_DIV ||
                      op == IR_FLOOR_MOD || op == IR_MATH;
      if (computes && value->type == IR_F64 && !found.doubles) found.doubles = value;
      found.reduces_block |= op == IR_REDUCE && value->variant >= INTRINSIC_block_sum;
      for (int i = 0; i < value->count; i++) {
        const ir_value *arg = value->args[i];
        if (arg->op != IR_ADDRESS || arg->space != IR_LOCAL || seen[arg->id]) continue;
        seen[arg->id] = true;
        found.local_bytes += arg->array->count * base_dtypes[arg->dtype].size;
      }
    }
  }
  return found;
}

static void describe(front *f, abi_program *program) {
  ir_kernel *kernel = f->kernel;
  const compiler_request *request = kernel->request;
  survey found = take_survey(kernel);
  int64_t shared = f->shared_bytes + (found.reduces_block ? EMIT_REDUCE_BYTES : 0);
  if (shared > FRONT_MAX_SHARED)
    front_give_up(f,
                  "block reductions need %d bytes of shared memory, which takes the kernel past "
                  "the limit of %d; use mw.dynamic_shared",
                  EMIT_REDUCE_BYTES, FRONT_MAX_SHARED);
  if (found.local_bytes > FRONT_MAX_LOCAL)
    front_give_up(
        f,
        "the kernel's calls of mw.array need %lld bytes in all, and the limit is %d; use a buffer",
        (long long)found.local_bytes, FRONT_MAX_LOCAL);
  program->static_shared = (uint32_t)shared;
  program->flags =
      f->flags | (request->fast_math ? ABI_FAST_MATH : 0) | (request->exact ? ABI_EXACT : 0);
  program->name = emit_copy(kernel, kernel->name);
  program->args = emit_calloc(kernel, kernel->arg_count, sizeof *program->args);
  program->arg_count = kernel->arg_count;
  for (int i = 0; i < kernel->arg_count; i++)
    program->args[i] = (abi_arg){emit_copy(kernel, kernel->arg_names[i]), kernel->access[i]};
  if (found.doubles && data_is_f32(f))
    program->warning = emit_copy(
        kernel, ir_format(kernel,
                          "%s: this is computed in doubles, though the kernel's data is f32, "
                          "and GPUs do that slowly; cast an operand with mw.f32, give the "
                          "kernel float = \"f32\", or say that it is meant with mw.f64",
                          front_place(f, found.doubles->location)));
}

static int compile(lua_State *L) {
  compilation *c = lua_touserdata(L, 1);
  ir_kernel *kernel = &c->kernel;
  front f = {.L = L, .kernel = kernel};
  c->program = emit_calloc(kernel, 1, sizeof *c->program);
  run_front_end(&f);
  find_access(kernel);
  ir_clean(kernel);
  describe(&f, c->program);
  if (kernel->request->target != COMPILER_ANALYSE) {
    ir_optimise(kernel);
    c->program->premises = emit_calloc(kernel, kernel->premise_count, sizeof(abi_premise));
    for (int i = 0; i < kernel->premise_count; i++)
      c->program->premises[c->program->premise_count++] = kernel->premises[i];
    emitter e = {.kernel = kernel, .program = c->program, .out = &c->text};
    (kernel->request->target == COMPILER_C ? emit_c : emit_cuda)(&e);
  }
  front_host_finish(&f);
  return 1;
}

bool compiler_compile(lua_State *L, int index, const compiler_request *request,
                      abi_program **program, base_error *error) {
  compilation c = {.kernel = {.request = request, .abandon = abandon}, .L = L, .error = error};
  index = lua_absindex(L, index);
  lua_pushcfunction(L, compile);
  lua_pushlightuserdata(L, &c);
  lua_pushvalue(L, index);
  int status = lua_pcall(L, 2, 1, 0);
  ir_free(&c.kernel);
  base_text_free(&c.text);
  if (status == LUA_OK) {
    *program = c.program;
    return true;
  }
  if (!c.abandoned)
    base_fail(error, status == LUA_ERRMEM ? BASE_NO_MEMORY : BASE_INVALID, "%s",
              lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the compiler was stopped");
  lua_pop(L, 1);
  abi_program_free(c.program);
  return false;
}
