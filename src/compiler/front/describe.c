// What the binding learns of a kernel before any code is written: what it does to each buffer, the
// memory that it needs, and whether it deserves a warning.
#include "compiler/emit/emit.h"
#include "compiler/front/compound.h"
#include "compiler/front/tiles.h"
#include "compiler/opt/pass.h"

// Notes `access` for every buffer that an operation with `trait` may be given.
static void mark_access(ir_kernel *kernel, unsigned trait, unsigned access) {
  ir_walk pointers = ir_begin_walk(kernel);
  IR_EACH_VALUE(kernel, value)
    for (int i = 0; ir_has(value, trait) && i < value->count; i++)
      if (value->args[i]->type == IR_POINTER) ir_walk_add(&pointers, value->args[i]);
  for (const ir_value *pointer; (pointer = ir_walk_next(&pointers));) {
    if (pointer->op == IR_PARAM) kernel->access[pointer->param.arg] |= access;
    for (int i = 0; i < pointer->count; i++) ir_walk_add(&pointers, pointer->args[i]);
  }
}

// This is done before anything is folded away, so that every target reports the same.
void front_find_access(ir_kernel *kernel) {
  mark_access(kernel, IR_READS, ABI_READS);
  mark_access(kernel, IR_WRITES, ABI_WRITES);
}

static void note_loads(base_type type, bool loads[IR_TYPE_COUNT]) {
  if (!type.compound) loads[ir_loaded_type(base_dtype_part(type.dtype))] = true;
  for (int i = 0; type.compound && i < type.compound->field_count; i++)
    note_loads(type.compound->fields[i].type, loads);
}

// Whether the kernel's data has floats, none of them a double, and it never asks for one.
static bool data_is_f32(const front *f) {
  bool loads[IR_TYPE_COUNT] = {0};
  for (int i = 0; i < f->kernel->arg_count; i++)
    if (f->kernel->args[i].kind == COMPILER_BUFFER)
      note_loads((base_type){f->kernel->args[i].dtype, f->kernel->args[i].compound}, loads);
  for (const ir_array *array = f->kernel->arrays; array; array = array->next)
    if (array->space != IR_TABLE) note_loads((base_type){array->element, array->compound}, loads);
  return loads[IR_F32] && !loads[IR_F64] && !f->asks_f64;
}

// The memory that a kernel turns out to need, and the first arithmetic on doubles that its threads
// do.
typedef struct {
  bool reduces_block;
  int64_t local_bytes;
  const ir_value *doubles;
} survey;

static survey take_survey(ir_kernel *kernel) {
  survey found = {0};
  bool *goes_away = pass_find_formulas(kernel);
  pass_mark_quotients(kernel, goes_away);
  bool *seen = ir_scratch(kernel, (size_t)kernel->value_count, sizeof(bool));
  IR_EACH_VALUE(kernel, value) {
    ir_op op = value->op;
    bool computes = op == IR_ADD || op == IR_SUB || op == IR_MUL || op == IR_DIV ||
                    op == IR_FLOOR_MOD || op == IR_MATH;
    if (computes && value->type == IR_F64 && !goes_away[value->id] && !found.doubles)
      found.doubles = value;
    found.reduces_block |= op == IR_REDUCE && value->intrinsic->scope == SCOPE_BLOCK;
    for (int i = 0; i < value->count; i++) {
      const ir_value *arg = value->args[i];
      if (arg->op != IR_ADDRESS || arg->space != IR_LOCAL || seen[arg->id]) continue;
      seen[arg->id] = true;
      found.local_bytes += arg->array->count * base_dtypes[arg->dtype].size;
    }
  }
  return found;
}

// Most of what was made for compound elements is gone by now, and should cost nothing.
static void settle_elements(front *f) {
  f->kernel->has_compounds = true;
  front_settle_barriers(f);
  IR_EACH_VALUE(f->kernel, value) {
    if (value->op == IR_RECAST) f->kernel->recasts |= 1U << value->space;
    // A thread's arrays must then be plain bytes, as they must to be recast.
    if (value->op == IR_DISTANCE && value->args[0]->space == IR_LOCAL)
      f->kernel->recasts |= 1U << IR_LOCAL;
  }
}

void front_describe_program(front *f, abi_program *program) {
  ir_kernel *kernel = f->kernel;
  const compiler_request *request = kernel->request;
  if (f->elements) settle_elements(f);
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
  program->specific_arch =
      f->tiles->specific_arch ? f->tiles->specific_arch : request->specific_arch;
  program->tiling = kernel->tiling;
  program->name = emit_copy(kernel, kernel->name);
  program->args = emit_calloc(kernel, kernel->arg_count, sizeof *program->args);
  program->arg_count = kernel->arg_count;
  for (int i = 0; i < kernel->arg_count; i++)
    program->args[i] = (abi_arg){emit_copy(kernel, kernel->arg_names[i]), kernel->access[i]};
  if (f->tiles->warning)
    program->warning = emit_copy(kernel, f->tiles->warning);
  else if (found.doubles && data_is_f32(f))
    program->warning = emit_copy(
        kernel, ir_format(kernel,
                          "%s: this is computed in doubles, though the kernel's data is f32, "
                          "and GPUs do that slowly; cast an operand with mw.f32, give the "
                          "kernel float = \"f32\", or say that it is meant with mw.f64",
                          front_place(f, found.doubles->location)));
}
