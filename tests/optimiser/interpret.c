// The interpreter. It follows the blocks and notes the effects; arithmetic.c does the rest.
#include "optimiser/interpret.h"

#include "optimiser/arithmetic.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const ir_kernel *kernel;
  const inputs *given;
  scalar *values; // by id, and then as many again for a block's next phis
  trace trace;
  int writes[ABI_MAX_ARGS + 1]; // see memory_of
} thread;

uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t x = (a ^ a >> 31) * 0x9E3779B97F4A7C15U + b + 1;
  x = (x ^ x >> 29) * 0xBF58476D1CE4E5B9U;
  return x ^ x >> 32;
}

static scalar number(ir_type type, int64_t whole) {
  return ir_is_float(type) ? number_of(type, (double)whole / 4) : integer_of(type, whole);
}

// One of the steps that pass_formulas has left to the host.
static scalar run_step(const thread *t, int place) {
  static const ir_op ops[] = {[ABI_STEP_ADD] = IR_ADD,           [ABI_STEP_SUBTRACT] = IR_SUB,
                              [ABI_STEP_MULTIPLY] = IR_MUL,      [ABI_STEP_NEGATE] = IR_NEG,
                              [ABI_STEP_MAGNITUDE] = IR_ABS,     [ABI_STEP_FLOAT] = IR_CONVERT,
                              [ABI_STEP_DIVIDE] = IR_DIV,        [ABI_STEP_INTEGER] = IR_TRUNCATE,
                              [ABI_STEP_MIN] = IR_MIN,           [ABI_STEP_MAX] = IR_MAX,
                              [ABI_STEP_FUNCTION] = IR_MATH,     [ABI_STEP_SHIFT] = IR_SHIFT,
                              [ABI_STEP_QUOTIENT] = IR_FLOOR_DIV};
  const abi_step *step = &t->kernel->steps[place];
  ir_type type = step->is_float ? IR_F64 : IR_I64;
  if (step->op == ABI_STEP_CONSTANT) return (scalar){type, .integer = step->bits};
  if (step->op == ABI_STEP_PARAM)
    return number(type, t->given->args[step->param.arg][step->param.axis]);
  scalar args[3] = {run_step(t, step->operands[0]), run_step(t, step->operands[1])}, result;
  if (step->op == ABI_STEP_LESSER) return args[args[1].number < args[0].number];
  if (step->op == ABI_STEP_GREATER) return args[args[0].number < args[1].number];
  if (step->op == ABI_STEP_QUOTIENT && !args[1].integer) return args[1];
  ir_value operation = {.op = ops[step->op], .type = type, .count = ir_ops[ops[step->op]].operands};
  if (operation.op == IR_TRUNCATE) operation.dtype = BASE_I64;
  if (operation.op == IR_MATH) {
    operation.math = (ir_math)step->function.which;
    operation.count = ir_maths[operation.math].operands;
  }
  if (!evaluate(&operation, args, &result)) abort();
  return result;
}

static scalar get(const thread *t, const ir_value *value) {
  if (!ir_has(value, IR_LEAF)) return t->values[value->id];
  if (ir_is_constant(value)) return constant_of(value);
  if (value->type == IR_POINTER) return (scalar){IR_POINTER, .pointer = value};
  if (value->op == IR_PARAM && value->param.kind == ABI_PARAM_FORMULA)
    return number_of(value->type, run_step(t, value->param.axis).number);
  return number(value->type, value->op == IR_PARAM
                                 ? t->given->args[value->param.arg][value->param.axis]
                                 : t->given->queries[value->op - IR_THREAD_IDX][value->axis]);
}

static bool is_inside(const thread *t, const ir_value *pointer, int64_t index) {
  if (index < 0) return false;
  if (pointer->op == IR_ADDRESS) return index < pointer->array->count;
  int64_t size = 1;
  for (int axis = 0; axis < t->kernel->args[pointer->param.arg].rank; axis++)
    size *= t->given->args[pointer->param.arg][axis];
  return index < size;
}

static uint64_t address(const ir_value *pointer, int64_t index) {
  return mix((uint64_t)pointer->id, (uint64_t)index);
}

// The programs' tables hold only integers.
static int64_t table_element(const ir_value *table, int64_t index) {
  int64_t bits = 0, size = base_dtypes[table->dtype].size;
  memcpy(&bits, (const char *)table->array->elements + index * size, (size_t)size);
  return element_integer(table->dtype, bits);
}

// Buffers that may overlap count as one memory, and so do the kernel's own arrays.
static int memory_of(const thread *t, const ir_value *pointer) {
  if (pointer->op != IR_PARAM) return ABI_MAX_ARGS;
  return t->kernel->request->facts.distinct ? pointer->param.arg : 0;
}

static scalar load(const thread *t, ir_type type, const ir_value *pointer, int64_t index) {
  if (pointer->space == IR_TABLE) return number(type, table_element(pointer, index));
  uint64_t hash = mix(address(pointer, index), (uint64_t)t->writes[memory_of(t, pointer)]);
  uint64_t near = (hash >> 8) % 12 - 2;
  uint64_t bits = hash % 8 < 5 ? near : hash % 8 < 7 ? (uint64_t)t->given->landmark + near : hash;
  if (t->given->calm && (hash >> 16) % 16) bits = (hash >> 8) % 4;
  return number(type,
                ir_is_float(type) ? (int64_t)near : element_integer(pointer->dtype, (int64_t)bits));
}

static uint64_t stored(base_dtype dtype, scalar value) {
  if (!ir_is_float(value.type)) return (uint64_t)element_integer(dtype, value.integer);
  return bits_of(number_of(IR_F64, element_number(dtype, value.number)));
}

static bool finish(thread *t, int end) {
  t->trace.end = end;
  return false;
}

static bool note(thread *t, const ir_value *value, uint64_t detail) {
  t->trace.events[t->trace.count++] = mix((uint64_t)value->location.line, detail);
  return t->trace.count < MAX_EVENTS || finish(t, CUT_SHORT);
}

static bool fault(thread *t, const ir_value *check, const scalar *args) {
  uint64_t detail = (uintptr_t)check->site;
  for (int i = check->op == IR_CHECK; i < check->count; i++)
    detail = mix(detail, (uint64_t)args[i].integer);
  note(t, check, detail);
  return finish(t, FAULTED);
}

// As the emitters test it: in one unsigned comparison.
static bool is_index(scalar index, scalar length) {
  uint64_t mask = index.type == IR_I64 ? UINT64_MAX : UINT32_MAX;
  return ((uint64_t)index.integer & mask) < ((uint64_t)length.integer & mask);
}

static bool access(thread *t, const ir_value *value, const scalar *args) {
  const ir_value *pointer = args[0].pointer;
  int64_t index = args[1].integer;
  if (value->args[0]->op == IR_ADVANCE)
    index += get(t, value->args[0]->args[1]).integer / base_dtypes[pointer->dtype].size;
  if (!pointer || !is_inside(t, pointer, index)) return finish(t, UNDEFINED);
  if (value->type != IR_VOID) t->values[value->id] = load(t, value->type, pointer, index);
  t->writes[memory_of(t, pointer)] += value->op != IR_LOAD;
  return value->op == IR_LOAD ||
         note(t, value, mix(address(pointer, index), stored(pointer->dtype, args[2])));
}

// Returns whether the thread goes on.
static bool execute(thread *t, const ir_value *value) {
  scalar args[4] = {0};
  for (int i = 0; i < value->count; i++) args[i] = get(t, value->args[i]);
  t->trace.line = value->location.line;
  switch (value->op) {
  case IR_CHECK: return args[0].integer || fault(t, value, args);
  case IR_CHECK_INDEX: return is_index(args[0], args[1]) || fault(t, value, args);
  case IR_LOAD:
  case IR_STORE:
  case IR_ATOMIC: return access(t, value, args);
  case IR_SHUFFLE: t->values[value->id] = args[0]; return true;
  case IR_POLL: return true;
  case IR_ADVANCE: t->values[value->id] = args[0]; return true; // an access adds the bytes
  case IR_BYTES:
    t->values[value->id] = integer_of(IR_I64, args[0].integer * args[1].integer);
    return true;
  case IR_BARRIER: return note(t, value, 0);
  default: return evaluate(value, args, &t->values[value->id]) || finish(t, UNDEFINED);
  }
}

// Sets a block's phis all at once, and returns the value after them.
static const ir_value *enter(thread *t, const ir_block *from, const ir_block *block) {
  scalar *next = t->values + t->kernel->value_count;
  const ir_value *value = block->first;
  for (; value && value->op == IR_PHI; value = value->next)
    next[value->id] = get(t, value->args[ir_edge_index(from, block)]);
  for (const ir_value *phi = block->first; phi != value; phi = phi->next)
    t->values[phi->id] = next[phi->id];
  return value;
}

static bool run_block(thread *t, const ir_block *from, const ir_block *block) {
  for (const ir_value *value = enter(t, from, block); value; value = value->next)
    if (!execute(t, value)) return false;
  return block->exit != IR_RETURN || finish(t, RETURNED);
}

trace interpret(const ir_kernel *kernel, const inputs *given, int fuel) {
  thread t = {kernel, given, .trace.end = CUT_SHORT};
  t.values = calloc(2 * (size_t)kernel->value_count, sizeof *t.values);
  if (!t.values) abort();
  const ir_block *from = NULL, *block = kernel->blocks[0];
  while (fuel-- > 0 && run_block(&t, from, block)) {
    from = block;
    block = block->successors[block->exit == IR_BRANCH && !get(&t, block->condition).integer];
  }
  free(t.values);
  return t.trace;
}

static ir_value *copy_value(ir_kernel *kernel, ir_value **copies, ir_value *value) {
  if (!value || ir_has(value, IR_LEAF)) return value;
  if (!copies[value->id]) copies[value->id] = IR_NEW(kernel, ir_value, 1);
  return copies[value->id];
}

// Unlike ir_copy_blocks, which is under test, it keeps every id and leaves the kernel as it is.
const ir_kernel *snapshot(ir_kernel *kernel) {
  ir_kernel *copy = IR_NEW(kernel, ir_kernel, 1);
  ir_block *blocks = IR_NEW(kernel, ir_block, kernel->block_count);
  ir_value **values = IR_NEW(kernel, ir_value *, kernel->value_count);
  *copy = *kernel;
  copy->blocks = IR_NEW(kernel, ir_block *, kernel->block_count);
  for (int b = 0; b < kernel->block_count; b++) {
    const ir_block *from = kernel->blocks[b];
    ir_block *to = copy->blocks[b] = &blocks[b];
    *to = *from;
    to->first = copy_value(kernel, values, from->first);
    to->condition = copy_value(kernel, values, from->condition);
    to->predecessors = IR_NEW(kernel, ir_block *, from->predecessor_count);
    for (int p = 0; p < from->predecessor_count; p++)
      to->predecessors[p] = &blocks[from->predecessors[p]->id];
    for (int s = 0; s < ir_successor_count(from); s++)
      to->successors[s] = &blocks[from->successors[s]->id];
    for (ir_value *value = from->first; value; value = value->next) {
      ir_value *twin = copy_value(kernel, values, value);
      *twin = *value;
      twin->next = copy_value(kernel, values, value->next);
      twin->args = IR_NEW(kernel, ir_value *, value->count);
      for (int i = 0; i < value->count; i++)
        twin->args[i] = copy_value(kernel, values, value->args[i]);
    }
  }
  return copy;
}
