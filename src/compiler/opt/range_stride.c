// The gaps between the numbers that a value can be: a multiple of 4 that is below 8 is at most 4.
#include "compiler/opt/range.h"

enum { MAX_ZEROS = 32 };

int range_zeros(range_state *state, const ir_value *value) {
  if (!ir_is_constant(value)) return range_info_of(state, value)->zeros;
  return __builtin_ctzll((uint64_t)value->integer | UINT64_C(1) << MAX_ZEROS);
}

static int fewest_zeros(range_state *state, const ir_value *value, int first) {
  int64_t zeros = MAX_ZEROS;
  for (int i = first; i < value->count; i++)
    zeros = range_min(zeros, range_zeros(state, ir_resolve(value->args[i])));
  return (int)zeros;
}

// A counter keeps the zeros that its start and its step share, even if it wraps.
static int zeros_of_counter(range_state *state, const ir_value *phi) {
  ir_counter counter;
  if (!ir_find_counter(phi, &counter)) return 0;
  const ir_value *start = ir_resolve(counter.start), *step = ir_resolve(counter.step);
  if (!ir_is_invariant(step, phi->block)) return 0;
  return (int)range_min(range_zeros(state, start), range_zeros(state, step));
}

int range_find_zeros(range_state *state, const ir_value *value) {
  if (value->type != IR_I64) return 0;
  ir_value *const *args = value->args;
  switch (value->op) {
  case IR_PHI:
    return ir_is_header(value->block) ? zeros_of_counter(state, value)
                                      : fewest_zeros(state, value, 0);
  case IR_SELECT: return fewest_zeros(state, value, 1);
  case IR_ADD:
  case IR_SUB:
  case IR_NEG:
  case IR_OR:
  case IR_XOR:
  case IR_MIN:
  case IR_MAX:
  case IR_FLOOR_MOD:
  case IR_REMAINDER: return fewest_zeros(state, value, 0);
  case IR_AND: return (int)range_max(range_zeros(state, args[0]), range_zeros(state, args[1]));
  case IR_MUL:
    return (int)range_min(MAX_ZEROS, range_zeros(state, args[0]) + range_zeros(state, args[1]));
  case IR_SHL: {
    int64_t by = ir_is_constant(args[1]) ? args[1]->integer & 63 : 0;
    return (int)range_min(MAX_ZEROS, range_zeros(state, args[0]) + by);
  }
  default: return 0;
  }
}

range range_snap(const range_info *info, range all) {
  __int128 mask = ((int64_t)1 << info->zeros) - 1, low = all.low, high = all.high;
  if (info->stride) {
    low += (((info->start - low) % info->stride) + info->stride) % info->stride;
    high -= (((high - info->start) % info->stride) + info->stride) % info->stride;
  } else {
    low = (low + mask) & ~mask;
    high &= ~mask;
  }
  return low <= high ? (range){(int64_t)low, (int64_t)high} : all;
}
