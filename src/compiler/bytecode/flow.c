// What the front end asks of a function before running it: live registers, loops and names.
#include "compiler/bytecode/bytecode.h"

#include <stdlib.h>
#include <string.h>

static void include(bytecode_registers *set, int first, int count) {
  for (int slot = first; slot < first + count; slot++) set->words[slot / 64] |= 1ULL << (slot % 64);
}

static void include_operand(bytecode_registers *set, const bytecode_operand *operand) {
  if (operand->kind == BYTECODE_REGISTER) include(set, operand->index, 1);
}

static void add_reads(const bytecode_function *function, const bytecode_instruction *in,
                      bytecode_registers *set) {
  include_operand(set, &in->x);
  include_operand(set, &in->y);
  include_operand(set, &in->z);
  switch (in->op) {
  case BYTECODE_SET_LIST:
  case BYTECODE_CALL: include(set, in->a, in->count + 1); break;
  case BYTECODE_RETURN: include(set, in->a, in->count); break;
  case BYTECODE_VARARGS: include(set, BYTECODE_EXTRA_ARGUMENTS, 1); break;
  case BYTECODE_FOR_PREPARE:
  case BYTECODE_FOR_TEST:
  case BYTECODE_FOR_STEP: include(set, in->a, 3); break;
  case BYTECODE_EACH_PREPARE:
  case BYTECODE_EACH_NEXT:
  case BYTECODE_EACH_STEP: include(set, in->a, 4); break;
  case BYTECODE_CLOSURE: {
    const bytecode_function *child = &function->children[in->child];
    for (int i = 0; i < child->upvalue_count; i++)
      if (child->upvalues[i].in_register) include(set, child->upvalues[i].index, 1);
    break;
  }
  default: break;
  }
}

// Those written on the way to the next instruction. TEST_SET writes on its jump instead.
static void add_writes(const bytecode_instruction *in, bytecode_registers *set) {
  switch (in->op) {
  case BYTECODE_MOVE:
  case BYTECODE_GET:
  case BYTECODE_NEW_TABLE:
  case BYTECODE_ARITHMETIC:
  case BYTECODE_NOT:
  case BYTECODE_LENGTH:
  case BYTECODE_CLOSURE:
  case BYTECODE_FOR_STEP: include(set, in->a, 1); break;
  case BYTECODE_SELF: include(set, in->a, 2); break;
  case BYTECODE_CLEAR: include(set, in->a, in->count); break;
  case BYTECODE_VARARGS:
  case BYTECODE_CALL: include(set, in->a, in->results); break;
  case BYTECODE_FOR_TEST: include(set, in->a + 3, 1); break;
  case BYTECODE_EACH_NEXT: include(set, in->a + 4, in->results); break;
  case BYTECODE_EACH_STEP: include(set, in->a + 2, 1); break;
  default: break;
  }
}

static void add_except(bytecode_registers *set, const bytecode_registers *more,
                       const bytecode_registers *except) {
  for (int i = 0; i < 4; i++) set->words[i] |= more->words[i] & ~except->words[i];
}

static bool may_go_on(const bytecode_instruction *in) {
  return in->op != BYTECODE_JUMP && in->op != BYTECODE_EACH_STEP && in->op != BYTECODE_RETURN &&
         in->op != BYTECODE_REFUSED;
}

static void find_live(bytecode_function *function) {
  for (bool again = true; again;) {
    again = false;
    for (int at = function->count - 1; at >= 0; at--) {
      bytecode_instruction *in = &function->code[at];
      bytecode_registers live = {0}, written = {0}, written_on_jump = {0};
      add_writes(in, &written);
      if (in->op == BYTECODE_TEST_SET) include(&written_on_jump, in->a, 1);
      if (may_go_on(in)) add_except(&live, &in[1].live, &written);
      if (in->target >= 0) add_except(&live, &function->code[in->target].live, &written_on_jump);
      add_reads(function, in, &live);
      again |= in->loop_end >= 0 && memcmp(&live, &in->live, sizeof live) != 0;
      in->live = live;
    }
  }
}

// A loop runs from a backward jump's target to the jump. With `goto`, two can overlap; the earlier
// is then stretched over the later.
static void find_loops(bytecode_function *function) {
  bytecode_instruction *code = function->code;
  for (int at = 0; at < function->count; at++)
    if (code[at].target >= 0 && code[at].target <= at) code[code[at].target].loop_end = at;
  for (int head = function->count - 1; head >= 0; head--) {
    for (int at = head + 1; at <= code[head].loop_end; at++) {
      if (code[at].loop_end > code[head].loop_end) code[head].loop_end = code[at].loop_end;
      if (code[at].loop_end >= 0) at = code[at].loop_end;
    }
  }
}

static int compare_locals(const void *left, const void *right) {
  const bytecode_local *a = *(bytecode_local *const *)left, *b = *(bytecode_local *const *)right;
  return a->slot != b->slot ? a->slot - b->slot : (a > b) - (a < b);
}

void bytecode_analyse(ir_kernel *kernel, bytecode_function *function) {
  find_loops(function);
  find_live(function);
  function->by_slot = IR_NEW(kernel, bytecode_local *, function->local_count);
  for (int i = 0; i < function->local_count; i++) function->by_slot[i] = &function->locals[i];
  qsort(function->by_slot, (size_t)function->local_count, sizeof(bytecode_local *), compare_locals);
}

bytecode_registers bytecode_written(const bytecode_function *function, int from, int to) {
  bytecode_registers set = {0};
  for (int at = from; at <= to; at++) {
    add_writes(&function->code[at], &set);
    if (function->code[at].op == BYTECODE_TEST_SET) include(&set, function->code[at].a, 1);
  }
  return set;
}

const char *bytecode_local_name(const bytecode_function *function, int slot, int at) {
  int low = 0, high = function->local_count;
  while (low < high) {
    int middle = (low + high) / 2;
    const bytecode_local *local = function->by_slot[middle];
    if (local->slot < slot || (local->slot == slot && local->from <= at))
      low = middle + 1;
    else
      high = middle;
  }
  const bytecode_local *local = low ? function->by_slot[low - 1] : NULL;
  // Lua's own locals have names such as "(for state)".
  return local && local->slot == slot && at < local->to && local->name[0] != '(' ? local->name
                                                                                 : NULL;
}
