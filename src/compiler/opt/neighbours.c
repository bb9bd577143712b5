// Makes one access of a thread's two loads, or two stores, of the halves of an aligned word, so
// that pass_halves can compute on both at once:
//
//   y[2 * i] = x[2 * i] * 3                   v = LOAD_VECTOR(x, 2 * i)
//   y[2 * i + 1] = x[2 * i + 1] * 3           STORE_VECTOR(y, 2 * i, v.0 * 3, v.1 * 3)
//
// The second load moves up to the first, and the first store down to the second. Neither passes
// anything that may stop the thread, order it with others, or touch the same element.
#include "compiler/opt/range.h"

enum { MAX_DEPTH = 6, MAX_SEARCHED = 96 };

// It may say no wrongly, never yes.
static bool is_even(const ir_value *value, int depth) {
  if (!ir_is_integer(value->type)) return false;
  if (ir_is_constant(value)) return value->integer % 2 == 0;
  if (depth-- == 0) return false;
  ir_value *const *args = value->args;
  switch (value->op) {
  case IR_ADD:
  case IR_SUB: return is_even(args[0], depth) && is_even(args[1], depth);
  case IR_MUL:
  case IR_AND: return is_even(args[0], depth) || is_even(args[1], depth);
  case IR_SHL: return is_even(args[0], depth) || (ir_is_constant(args[1]) && args[1]->integer > 0);
  case IR_CONVERT: return is_even(args[0], depth);
  default: return false;
  }
}

// A constant index has no base.
static pass_place place_of(const ir_value *access) {
  pass_place at = pass_place_of(access->args[1]);
  if (!ir_is_constant(at.base)) return at;
  return (pass_place){NULL, (int64_t)((uint64_t)at.offset + (uint64_t)at.base->integer)};
}

static bool is_candidate(const ir_kernel *kernel, const ir_value *access) {
  if (access->op != IR_LOAD && access->op != IR_STORE) return false;
  const ir_value *pointer = access->args[0];
  if (pointer->dtype != BASE_F16 && pointer->dtype != BASE_BF16) return false;
  // A thread's own array is left in parts, so that it may become registers.
  bool is_aligned = pointer->op == IR_PARAM
                        ? kernel->request->facts.aligned >> pointer->param.arg & 1
                        : pointer->op == IR_ADDRESS && pointer->space == IR_SHARED;
  if (!is_aligned || !range_is_small(kernel, pointer)) return false;
  const ir_value *base = place_of(access).base;
  return !base || is_even(base, MAX_DEPTH);
}

// Whether two accesses are to single elements, a known distance apart.
static bool are_related(const ir_value *a, const ir_value *b) {
  return (a->op == IR_LOAD || a->op == IR_STORE) && a->args[0] == b->args[0] &&
         place_of(a).base == place_of(b).base;
}

static bool can_pass(const ir_kernel *kernel, const ir_value *moved, const ir_value *other) {
  if (ir_has(other, IR_STOPS | IR_ORDERS)) return false;
  if (!ir_has(other, moved->op == IR_LOAD ? IR_WRITES : IR_READS | IR_WRITES)) return true;
  if (are_related(other, moved))
    return (uint32_t)place_of(other).offset != (uint32_t)place_of(moved).offset;
  return pass_are_apart(kernel, moved->args[0], other->args[0]);
}

// The access to the other half of the word, if that can be moved to this one: a later load, or an
// earlier store.
static ir_value *find_neighbour(const ir_kernel *kernel, const ir_value *access) {
  bool loads = access->op == IR_LOAD;
  int64_t wanted = place_of(access).offset ^ 1;
  ir_value *found = loads ? access->next : access->previous;
  for (int left = MAX_SEARCHED; found; found = loads ? found->next : found->previous) {
    if (left-- == 0) return NULL;
    if (found->op == access->op && are_related(found, access) && place_of(found).offset == wanted)
      break;
  }
  if (!found) return NULL;
  const ir_value *first = loads ? access : found, *last = loads ? found : access;
  for (const ir_value *between = first->next; between != last; between = between->next)
    if (!can_pass(kernel, found, between)) return NULL;
  return found;
}

static void join(ir_kernel *kernel, ir_value *access, ir_value *neighbour) {
  bool loads = access->op == IR_LOAD, is_odd = place_of(access).offset & 1;
  ir_value *halves[] = {is_odd ? neighbour : access, is_odd ? access : neighbour};
  ir_value *index = halves[0]->args[1];
  if (loads && is_odd) {
    ir_value *odd = access->args[1];
    index = pass_insert(kernel, access, IR_SUB, odd->type, odd, ir_integer(kernel, odd->type, 1));
  }
  ir_value *vector = loads ? ir_new(kernel, IR_LOAD_VECTOR, IR_VECTOR, 2, NULL)
                           : ir_new(kernel, IR_STORE_VECTOR, IR_VOID, 4, NULL);
  vector->args[0] = access->args[0];
  vector->args[1] = index;
  vector->dtype = access->args[0]->dtype;
  vector->is_short = true;
  vector->location = access->location;
  ir_insert(access->block, access, vector);
  for (int i = 0; i < 2; i++) {
    if (!loads) {
      vector->args[2 + i] = halves[i]->args[2];
      ir_remove(halves[i]);
      continue;
    }
    pass_rewrite(halves[i], IR_ELEMENT, vector, NULL);
    halves[i]->element = i;
  }
}

static bool join_all(ir_kernel *kernel, ir_op op) {
  bool changed = false;
  for (int b = 0; b < kernel->block_count; b++)
    for (ir_value *access = kernel->blocks[b]->first, *next; access; access = next) {
      next = access->next;
      bool may_join = access->op == op && is_candidate(kernel, access);
      ir_value *neighbour = may_join ? find_neighbour(kernel, access) : NULL;
      if (neighbour) join(kernel, access, neighbour);
      changed |= neighbour != NULL;
    }
  return changed;
}

// Loads go first, since a store may not pass the load that it would leave behind.
bool pass_neighbours(ir_kernel *kernel) {
  bool changed = join_all(kernel, IR_LOAD);
  return join_all(kernel, IR_STORE) || changed;
}
