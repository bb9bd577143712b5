// The interpreter. A value is held as a constant, and ir_fold does the arithmetic.
#include "optimiser/interpret.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const ir_kernel *kernel;
  const inputs *given;
  ir_kernel scratch; // owns the constants
  ir_value **values; // by id
  trace trace;
} thread;

uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t x = (a ^ a >> 31) * 0x9E3779B97F4A7C15U + b + 1;
  x = (x ^ x >> 29) * 0xBF58476D1CE4E5B9U;
  return x ^ x >> 32;
}

static ir_value *number(thread *t, ir_type type, int64_t whole) {
  if (ir_is_float(type)) return ir_number(&t->scratch, type, (double)whole / 4);
  return ir_integer(&t->scratch, type, whole);
}

static ir_value *get(thread *t, ir_value *value) {
  if (!ir_has(value, IR_LEAF)) return t->values[value->id];
  if (ir_is_constant(value) || value->type == IR_POINTER) return value;
  return number(t, value->type,
                value->op == IR_PARAM
                    ? t->given->args[value->param.arg][value->param.axis]
                    : t->given->queries[value->op - IR_THREAD_IDX][value->axis]);
}

static bool keeps_promises(const ir_value *value, ir_value *const *args, const ir_value *result) {
  if (!result) return false;
  if (!ir_is_integer(value->type)) return true;
  __int128 a = args[0]->integer, b = args[value->count - 1]->integer;
  __int128 lowest = value->type == IR_I64 ? INT64_MIN : INT32_MIN;
  switch (value->op) {
  case IR_ADD: return !value->no_wrap || a + b == result->integer;
  case IR_SUB: return !value->no_wrap || a - b == result->integer;
  case IR_MUL: return !value->no_wrap || a * b == result->integer;
  case IR_NEG: return !value->no_wrap || -a == result->integer;
  case IR_FLOOR_DIV: return value->type == IR_I64 || a != lowest || b != -1;
  case IR_QUOTIENT:
  case IR_REMAINDER: return a != lowest || b != -1;
  case IR_SHL:
  case IR_SHR:
  case IR_SAR:
    if (b < 0 || b >= (value->type == IR_I64 ? 64 : 32)) return false;
    return value->op != IR_SHL || !value->no_wrap || a * ((__int128)1 << b) == result->integer;
  default: return true;
  }
}

static bool is_inside(const thread *t, const ir_value *pointer, int64_t index) {
  if (index < 0) return false;
  if (pointer->op == IR_ADDRESS) return index < pointer->array->count;
  int64_t size = 1;
  for (int axis = 0; axis < t->kernel->args[pointer->param.arg].rank; axis++)
    size *= t->given->args[pointer->param.arg][axis];
  return index < size;
}

static uint64_t address(const ir_value *pointer, const ir_value *index) {
  return mix((uint64_t)pointer->id, (uint64_t)index->integer);
}

static ir_value *load(thread *t, ir_type type, const ir_value *pointer, const ir_value *index) {
  if (pointer->space == IR_TABLE)
    return number(
        t, type,
        base_load_integer(pointer->dtype, (const char *)pointer->array->elements +
                                              index->integer * base_dtypes[pointer->dtype].size));
  uint64_t hash = address(pointer, index), near = (hash >> 8) % 12 - 2;
  uint64_t bits = hash % 8 < 5 ? near : hash % 8 < 7 ? (uint64_t)t->given->landmark + near : hash;
  return number(t, type,
                ir_is_float(type) ? (int64_t)near : base_wrap(pointer->dtype, (int64_t)bits));
}

static uint64_t stored(base_dtype dtype, const ir_value *value) {
  if (!ir_is_float(value->type)) return (uint64_t)base_wrap(dtype, value->integer);
  uint64_t bits = 0;
  base_store_float(dtype, &bits, isnan(value->number) ? NAN : value->number);
  return bits;
}

static bool finish(thread *t, int end) {
  t->trace.end = end;
  return false;
}

static bool note(thread *t, const ir_value *value, uint64_t detail) {
  t->trace.events[t->trace.count++] = mix((uint64_t)value->location.line, detail);
  return t->trace.count < MAX_EVENTS || finish(t, CUT_SHORT);
}

static bool fault(thread *t, const ir_value *check, ir_value *const *args) {
  uint64_t detail = (uintptr_t)check->site;
  for (int i = check->op == IR_CHECK; i < check->count; i++)
    detail = mix(detail, (uint64_t)args[i]->integer);
  note(t, check, detail);
  return finish(t, FAULTED);
}

// As the emitters test it: in one unsigned comparison.
static bool is_index(const ir_value *index, const ir_value *length) {
  uint64_t mask = index->type == IR_I64 ? UINT64_MAX : UINT32_MAX;
  return ((uint64_t)index->integer & mask) < ((uint64_t)length->integer & mask);
}

static bool access(thread *t, const ir_value *value, ir_value *const *args) {
  if (!is_inside(t, args[0], args[1]->integer)) return finish(t, UNDEFINED);
  if (value->type != IR_VOID) t->values[value->id] = load(t, value->type, args[0], args[1]);
  return value->op == IR_LOAD ||
         note(t, value, mix(address(args[0], args[1]), stored(args[0]->dtype, args[2])));
}

// Returns whether the thread goes on.
static bool execute(thread *t, const ir_value *value) {
  ir_value absent = {0}, *args[4] = {&absent, &absent, &absent, &absent}, applied = *value;
  for (int i = 0; i < value->count; i++) args[i] = get(t, value->args[i]);
  applied.args = args;
  t->trace.line = value->location.line;
  switch (value->op) {
  case IR_CHECK: return args[0]->integer || fault(t, value, args);
  case IR_CHECK_INDEX: return is_index(args[0], args[1]) || fault(t, value, args);
  case IR_LOAD:
  case IR_STORE:
  case IR_ATOMIC: return access(t, value, args);
  case IR_SHUFFLE: t->values[value->id] = args[0]; return true;
  case IR_POLL: return true;
  case IR_BARRIER: return note(t, value, 0);
  default:
    t->values[value->id] = ir_fold(&t->scratch, &applied);
    return keeps_promises(value, args, t->values[value->id]) || finish(t, UNDEFINED);
  }
}

// Sets a block's phis all at once, and returns the value after them.
static const ir_value *enter(thread *t, const ir_block *from, const ir_block *block) {
  ir_value **next = t->values + t->kernel->value_count;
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

static void give_up(ir_kernel *kernel, base_status status, const char *message) {
  (void)kernel, (void)status, (void)message;
  abort();
}

trace interpret(const ir_kernel *kernel, const inputs *given, int fuel) {
  thread t = {kernel, given, .scratch.abandon = give_up, .trace.end = CUT_SHORT};
  t.values = IR_NEW(&t.scratch, ir_value *, 2 * kernel->value_count);
  const ir_block *from = NULL, *block = kernel->blocks[0];
  while (fuel-- > 0 && run_block(&t, from, block)) {
    from = block;
    block = block->successors[block->exit == IR_BRANCH && !get(&t, block->condition)->integer];
  }
  ir_free(&t.scratch);
  return t.trace;
}

static ir_value *copy_value(ir_kernel *kernel, ir_value **copies, ir_value *value) {
  if (!value || ir_has(value, IR_LEAF)) return value;
  if (!copies[value->id]) copies[value->id] = IR_NEW(kernel, ir_value, 1);
  return copies[value->id];
}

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
