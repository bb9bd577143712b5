// Integer, bit and predicate instructions, one lane at a time.
#include "sim/ptx/opcodes.h"

#define SCALAR(name) static void name(const sim_instr *in, const uint64_t *s, uint64_t *d)

// An instruction whose result is an expression of its first two sources, extended by their type.
#define SIMPLE(name, expression)                                                                   \
  SCALAR(name) {                                                                                   \
    uint64_t a = sim_extend(in->type, s[0]), b = sim_extend(in->type, s[1]);                       \
    (void)b;                                                                                       \
    d[0] = sim_extend(in->type, expression);                                                       \
  }

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

static bool less(sim_type type, uint64_t a, uint64_t b) {
  return sim_is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
}

static int128 widen(sim_type type, uint64_t bits) {
  bits = sim_extend(type, bits);
  return sim_is_signed(type) ? (int128)(int64_t)bits : (int128)bits;
}

static uint64_t saturate(sim_type type, int128 value) {
  int128 high = sim_low_bits(sim_type_bits(type) - sim_is_signed(type));
  int128 low = sim_is_signed(type) ? -high - 1 : 0;
  return (uint64_t)(value < low ? low : value > high ? high : value);
}

SIMPLE(move, a)
SIMPLE(bit_and, a &b)
SIMPLE(bit_or, a | b)
SIMPLE(bit_xor, a ^ b)
SIMPLE(bit_not, ~a)
SIMPLE(logical_not, !a)
SIMPLE(negate, -a)
SIMPLE(magnitude, (int64_t)a < 0 ? -a : a)
SIMPLE(choose, s[2] ? a : b)
SIMPLE(distance, s[2] + (less(in->type, a, b) ? b - a : a - b))
SIMPLE(count_ones, (uint64_t)__builtin_popcountll(a))
SIMPLE(count_zeros, sim_type_bits(in->type) - (a ? 64 - (unsigned)__builtin_clzll(a) : 0))
SIMPLE(shift_left, (uint32_t)s[1] < 64 ? a << (uint32_t)s[1] : 0)
SIMPLE(shift_right, (uint64_t)(widen(in->type, a) >> ((uint32_t)s[1] < 64 ? (uint32_t)s[1] : 64)))
// PTX leaves division by zero to the machine; here every bit is set.
SIMPLE(divide, b ? (uint64_t)(widen(in->type, a) / widen(in->type, b)) : UINT64_MAX)
SIMPLE(modulo, b ? (uint64_t)(widen(in->type, a) % widen(in->type, b)) : UINT64_MAX)

static uint64_t rectify(const sim_instr *in, uint64_t value) {
  return in->flags & SIM_RELU && (int64_t)value < 0 ? 0 : value;
}

SIMPLE(minimum, rectify(in, less(in->type, a, b) ? a : b))
SIMPLE(maximum, rectify(in, less(in->type, a, b) ? b : a))

// Adds, or subtracts if `sign` is -1, with a carry in and out.
static void accumulate(const sim_instr *in, uint64_t a, uint64_t b, int sign, uint64_t carry,
                       uint64_t *d) {
  unsigned bits = sim_type_bits(in->type);
  int128 sum = (a & sim_low_bits(bits)) + sign * ((int128)(b & sim_low_bits(bits)) + carry);
  d[0] = in->flags & SIM_SAT ? saturate(in->type, widen(in->type, a) + sign * widen(in->type, b))
                             : sim_extend(in->type, (uint64_t)sum);
  d[1] = (uint64_t)((uint128)sum >> bits) & 1;
}

SCALAR(add) { accumulate(in, s[0], s[1], 1, s[2], d); }
SCALAR(subtract) { accumulate(in, s[0], s[1], -1, s[2], d); }

static uint64_t on_halves(const sim_instr *in, const uint64_t *s, sim_scalar *operation) {
  sim_instr half = {.type = in->type == SIM_S16X2 ? SIM_S16 : SIM_U16, .flags = in->flags};
  uint64_t low[2], high[2];
  operation(&half, (uint64_t[3]){s[0], s[1]}, low);
  operation(&half, (uint64_t[3]){s[0] >> 16, s[1] >> 16}, high);
  return (uint16_t)low[0] | (uint32_t)high[0] << 16;
}

SCALAR(add_halves) { d[0] = on_halves(in, s, add); }
SCALAR(minimum_halves) { d[0] = on_halves(in, s, minimum); }
SCALAR(maximum_halves) { d[0] = on_halves(in, s, maximum); }

SCALAR(multiply_add) {
  uint128 product = (uint128)widen(in->type, s[0]) * (uint128)widen(in->type, s[1]);
  if (in->mode == SIM_HI) product >>= sim_type_bits(in->type);
  if (in->mode == SIM_WIDEN)
    d[0] = (uint64_t)product + s[2];
  else
    accumulate(in, (uint64_t)product, s[2], 1, s[3], d);
}

// The field of `count` bits at `first`, extended as `type` is.
static int64_t field(sim_type type, uint64_t value, unsigned first, unsigned count) {
  int64_t bits = (int64_t)(value >> first & sim_low_bits(count));
  return sim_is_signed(type) && bits >> (count - 1) ? bits - (INT64_C(1) << count) : bits;
}

SCALAR(multiply_add_24) {
  uint64_t product = (uint64_t)(field(in->type, s[0], 0, 24) * field(in->type, s[1], 0, 24));
  accumulate(in, in->mode == SIM_HI ? product >> 16 : product, s[2], 1, 0, d);
}

SCALAR(dot_product) {
  unsigned count = in->mode ? 2 : 4, bits = 32 / count, skipped = in->mode == SIM_HI ? 2 : 0;
  d[0] = s[2];
  for (unsigned i = 0; i < count; i++)
    d[0] += (uint64_t)(field(in->type, s[0], i * bits, bits) *
                       field(in->from, s[1], (i + skipped) * 8, 8));
}

SCALAR(reverse) {
  d[0] = 0;
  for (unsigned i = 0; i < sim_type_bits(in->type); i++) d[0] = d[0] << 1 | (s[0] >> i & 1);
}

SCALAR(find_top_bit) {
  uint64_t a = sim_extend(in->type, s[0]);
  if (less(in->type, a, 0)) a = ~a;
  unsigned top = a ? 63 - (unsigned)__builtin_clzll(a) : UINT32_MAX;
  d[0] = a && in->flags & SIM_SHIFT_AMOUNT ? sim_type_bits(in->type) - 1 - top : top;
}

SCALAR(find_nth_bit) {
  (void)in;
  int64_t left = (int32_t)s[2], step = (left > 0) - (left < 0);
  d[0] = UINT32_MAX;
  for (int64_t at = (uint32_t)s[1]; at >= 0 && at < 32; at += step) {
    if (s[0] >> at & 1 && !(left -= step)) d[0] = (uint64_t)at;
    if (!left) return;
  }
}

SCALAR(extract_bits) {
  unsigned first = s[1] & 0xFF, count = s[2] & 0xFF;
  uint64_t shifted = (uint64_t)(widen(in->type, s[0]) >> (first < 64 ? first : 64));
  uint64_t mask = sim_low_bits(count);
  bool negative = sim_is_signed(in->type) && shifted & (mask ^ mask >> 1);
  d[0] = negative ? shifted | ~mask : shifted & mask;
}

SCALAR(insert_bits) {
  unsigned first = s[2] & 0xFF;
  uint64_t mask = first < 64 ? sim_low_bits(s[3] & 0xFF) << first : 0;
  d[0] = sim_extend(in->type, (s[1] & ~mask) | (s[0] << first % 64 & mask));
}

// A shift amount of a 32-bit instruction that says .clamp or .wrap.
static unsigned amount(const sim_instr *in, uint64_t value) {
  return in->flags & SIM_CLAMP && (uint32_t)value > 31 ? 32 : value & 31;
}

SCALAR(make_mask) { d[0] = (uint32_t)(sim_low_bits(amount(in, s[1])) << amount(in, s[0])); }

SCALAR(extend_field) {
  unsigned count = amount(in, s[1]);
  d[0] = count ? (uint64_t)field(in->type, s[0], 0, count) : 0;
}

SCALAR(funnel_shift) {
  uint64_t both = s[1] << 32 | (uint32_t)s[0];
  d[0] = in->mode == SIM_LEFT ? both << amount(in, s[2]) >> 32 : both >> amount(in, s[2]);
}

SCALAR(permute) {
  (void)in;
  uint64_t both = s[1] << 32 | (uint32_t)s[0];
  d[0] = 0;
  for (unsigned i = 0; i < 4; i++) {
    uint64_t selector = s[2] >> 4 * i, byte = both >> 8 * (selector & 7) & 0xFF;
    d[0] |= (selector & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
}

SCALAR(truth_table) {
  (void)in;
  d[0] = 0;
  for (unsigned row = 0; row < 8; row++)
    if (s[3] >> row & 1)
      d[0] |= (row & 4 ? s[0] : ~s[0]) & (row & 2 ? s[1] : ~s[1]) & (row & 1 ? s[2] : ~s[2]);
}

void sim_pack(const sim_instr *in, const uint64_t *s, uint64_t *d) {
  unsigned bits = sim_type_bits(in->type) / in->sources;
  d[0] = 0;
  for (unsigned i = 0; i < in->sources; i++) d[0] |= (s[i] & sim_low_bits(bits)) << i * bits;
}

void sim_unpack(const sim_instr *in, const uint64_t *s, uint64_t *d) {
  unsigned bits = sim_type_bits(in->type) / in->dests;
  for (unsigned i = 0; i < in->dests; i++) d[i] = s[0] >> i * bits & sim_low_bits(bits);
}

void sim_convert_integer(const sim_instr *in, const uint64_t *s, uint64_t *d) {
  int128 value = widen(in->from, s[0]);
  d[0] = in->flags & SIM_SAT ? saturate(in->type, value) : sim_extend(in->type, (uint64_t)value);
}

static uint64_t window(const sim_instr *in) {
  static const uint32_t slots[] = {
      [SIM_SHARED] = SIM_SLOT_SHARED, [SIM_LOCAL] = SIM_SLOT_LOCAL, [SIM_PARAM] = SIM_SLOT_PARAM};
  return slots[in->space] ? sim_slot_address(slots[in->space]) : 0;
}

SIMPLE(convert_address, in->flags &SIM_TO ? a - window(in) : a + window(in))

SCALAR(in_space) {
  uint64_t slot = s[0] >> SIM_SLOT_SHIFT;
  d[0] = window(in) ? slot == window(in) >> SIM_SLOT_SHIFT
                    : slot < SIM_SLOT_SHARED || slot >= SIM_SLOT_GLOBAL;
}

SCALAR(map_to_block) {
  (void)in;
  uint64_t rank = (uint32_t)s[1] < 30 ? (uint32_t)s[1] + 1 : 31;
  d[0] = (s[0] & ~(UINT64_C(31) << SIM_SHARED_RANK_SHIFT)) | rank << SIM_SHARED_RANK_SHIFT;
}

bool sim_compare(const sim_instr *in, sim_type type, uint64_t a, uint64_t b) {
  a = sim_extend(type, a), b = sim_extend(type, b);
  bool below = less(type, a, b), above = less(type, b, a), same = a == b;
  if (sim_is_float(type)) {
    double x = sim_real_value(type, a), y = sim_real_value(type, b);
    double tiny = !(in->flags & SIM_FTZ)                           ? 0
                  : sim_type_bits(type) == 16 || type == SIM_F16X2 ? 0x1p-14
                                                                   : 0x1p-126;
    if (x < tiny && x > -tiny) x = 0;
    if (y < tiny && y > -tiny) y = 0;
    below = x<y, above = x> y, same = x == y;
  }
  switch (in->mode) {
  case SIM_EQ: return same;
  case SIM_NE: return below || above;
  case SIM_LT:
  case SIM_LO: return below;
  case SIM_LE:
  case SIM_LS: return below || same;
  case SIM_GT:
  case SIM_HI: return above;
  case SIM_GE:
  case SIM_HS: return above || same;
  case SIM_EQU: return !below && !above;
  case SIM_NEU: return !same;
  case SIM_LTU: return !above && !same;
  case SIM_LEU: return !above;
  case SIM_GTU: return !below && !same;
  case SIM_GEU: return !below;
  case SIM_NUM: return below || above || same;
  default: return !below && !above && !same;
  }
}

static bool join(const sim_instr *in, bool result, bool other) {
  if (in->combine == SIM_AND) return result && other;
  return in->combine == SIM_OR ? result || other : result != other;
}

static bool is_packed(sim_type type) { return type == SIM_F16X2 || type == SIM_BF16X2; }

SCALAR(set_predicate) {
  bool first = sim_compare(in, in->type, s[0], s[1]);
  bool second = is_packed(in->type) ? sim_compare(in, in->type, s[0] >> 16, s[1] >> 16) : !first;
  d[0] = join(in, first, s[2]);
  d[1] = join(in, second, s[2]);
}

SCALAR(set_value) {
  uint64_t yes = sim_is_float(in->type) ? sim_real_bits(in->type, 1, SIM_NEAREST) : UINT64_MAX;
  d[0] = join(in, sim_compare(in, in->from, s[0], s[1]), s[2]) ? yes : 0;
  if (!is_packed(in->from)) return;
  bool high = join(in, sim_compare(in, in->from, s[0] >> 16, s[1] >> 16), s[2]);
  d[0] = (d[0] & 0xFFFF) | (high ? yes << 16 : 0);
}

SCALAR(choose_by_sign) {
  sim_instr test = {.mode = SIM_GE, .flags = in->flags};
  d[0] = sim_compare(&test, in->from, s[2], 0) ? s[0] : s[1];
}

uint64_t sim_combine(const sim_instr *in, uint64_t old, uint64_t b, uint64_t c) {
  old = sim_extend(in->type, old), b = sim_extend(in->type, b);
  if (in->mode == SIM_EXCH) return b;
  if (in->mode == SIM_CAS) return old == b ? sim_extend(in->type, c) : old;
  if (sim_is_float(in->type)) return sim_combine_reals(in, old, b);
  switch (in->mode) {
  case SIM_AND: return old & b;
  case SIM_OR: return old | b;
  case SIM_XOR: return old ^ b;
  case SIM_MIN: return less(in->type, old, b) ? old : b;
  case SIM_MAX: return less(in->type, old, b) ? b : old;
  case SIM_INC: return old >= b ? 0 : old + 1;
  case SIM_DEC: return old == 0 || old > b ? b : old - 1;
  default: return sim_extend(in->type, old + b);
  }
}

#define COMPARISONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz "
#define SPACES "global const local shared shared::cta shared::cluster param param::entry "
#define ROW(name, operands, types, words, scalar, flow)                                            \
  { name, operands, types, words, scalar, flow, SIM_OP_SCALAR }

enum { LOGIC = SIM_INTEGERS | 1 << SIM_PRED, HALVES = 3 << SIM_U16X2 };

const sim_opcode sim_integer_opcodes[] = {
    ROW("mov", "t=t", SIM_VALUES | LOGIC, "", move, SIM_MOVES_1),
    ROW("add", "tk=tt", SIM_INTEGERS, "sat cc ", add, SIM_CARRIES),
    ROW("addc", "tk=ttc", SIM_WORDS, "cc ", add, SIM_SMEARS),
    ROW("sub", "tk=tt", SIM_INTEGERS, "sat cc ", subtract, SIM_CARRIES),
    ROW("subc", "tk=ttc", SIM_WORDS, "cc ", subtract, SIM_SMEARS),
    ROW("mul", "w=tt", SIM_INTEGERS, "lo hi wide ", multiply_add, SIM_SMEARS),
    ROW("mad", "wk=ttw", SIM_INTEGERS, "lo hi wide sat cc ", multiply_add, SIM_SMEARS),
    ROW("madc", "tk=tttc", SIM_WORDS, "lo hi cc ", multiply_add, SIM_SMEARS),
    ROW("mul24", "t=tt", SIM_WORDS_32, "lo hi ", multiply_add_24, SIM_SMEARS),
    ROW("mad24", "t=ttt", SIM_WORDS_32, "lo hi sat ", multiply_add_24, SIM_SMEARS),
    ROW("dp4a", "t=ttt", SIM_WORDS_32, "", dot_product, SIM_SMEARS),
    ROW("dp2a", "t=ttt", SIM_WORDS_32, "lo hi ", dot_product, SIM_SMEARS),
    ROW("sad", "t=ttt", SIM_INTEGERS, "", distance, SIM_SMEARS),
    ROW("div", "t=tt", SIM_INTEGERS, "", divide, SIM_SMEARS),
    ROW("rem", "t=tt", SIM_INTEGERS, "", modulo, SIM_SMEARS),
    ROW("abs", "t=t", SIM_INTEGERS, "", magnitude, SIM_SMEARS),
    ROW("neg", "t=t", SIM_INTEGERS, "", negate, SIM_SMEARS),
    ROW("min", "t=tt", SIM_INTEGERS, "relu ", minimum, SIM_SMEARS),
    ROW("max", "t=tt", SIM_INTEGERS, "relu ", maximum, SIM_SMEARS),
    ROW("add", "t=tt", HALVES, "", add_halves, SIM_SMEARS),
    ROW("min", "t=tt", HALVES, "relu ", minimum_halves, SIM_SMEARS),
    ROW("max", "t=tt", HALVES, "relu ", maximum_halves, SIM_SMEARS),
    ROW("and", "t=tt", LOGIC, "", bit_and, SIM_ANDS),
    ROW("or", "t=tt", LOGIC, "", bit_or, SIM_ORS),
    ROW("xor", "t=tt", LOGIC, "", bit_xor, SIM_MERGES),
    ROW("not", "t=t", LOGIC, "", bit_not, SIM_MERGES),
    ROW("cnot", "t=t", SIM_INTEGERS, "", logical_not, SIM_SMEARS),
    ROW("lop3", "t=tttu", SIM_WORDS_32, "", truth_table, SIM_MERGES),
    ROW("shl", "t=tu", SIM_INTEGERS, "", shift_left, SIM_MOVES_1),
    ROW("shr", "t=tu", SIM_INTEGERS, "", shift_right, SIM_MOVES_1),
    ROW("shf", "t=ttu", SIM_WORDS_32, "l r clamp wrap ", funnel_shift, SIM_MOVES_2),
    ROW("prmt", "t=ttu", SIM_WORDS_32, "", permute, SIM_MOVES_2),
    ROW("popc", "u=t", SIM_WORDS, "", count_ones, SIM_SMEARS),
    ROW("clz", "u=t", SIM_WORDS, "", count_zeros, SIM_SMEARS),
    ROW("brev", "t=t", SIM_WORDS, "", reverse, SIM_MOVES_1),
    ROW("bfind", "u=t", SIM_WORDS, "shiftamt ", find_top_bit, SIM_SMEARS),
    ROW("fns", "t=tuu", SIM_WORDS_32, "", find_nth_bit, SIM_SMEARS),
    ROW("bfe", "t=tuu", SIM_WORDS, "", extract_bits, SIM_MOVES_1),
    ROW("bfi", "t=ttuu", SIM_WORDS, "", insert_bits, SIM_MOVES_2),
    ROW("bmsk", "t=uu", SIM_WORDS_32, "clamp wrap ", make_mask, SIM_SMEARS),
    ROW("szext", "t=tu", SIM_WORDS_32, "clamp wrap ", extend_field, SIM_MOVES_1),
    ROW("selp", "t=ttp", SIM_VALUES, "", choose, SIM_MOVES_2),
    ROW("slct", "t=ttf", SIM_VALUES, "ftz ", choose_by_sign, SIM_MOVES_2),
    ROW("setp", "p?p=tt?p", SIM_VALUES, COMPARISONS, set_predicate, SIM_SMEARS),
    ROW("set", "t=ff?p", SIM_VALUES, COMPARISONS, set_value, SIM_SMEARS),
    ROW("cvta", "t=t", SIM_WORDS, "to " SPACES, convert_address, SIM_SMEARS),
    ROW("isspacep", "p=t", SIM_UNTYPED, "global local shared shared::cta ", in_space, SIM_SMEARS),
    ROW("mapa", "t=tu", SIM_WORDS, "shared::cluster ", map_to_block, SIM_SMEARS),
    {0},
};
