// Writes the IR's operations as C expressions, each of exactly the C type of its value.
#include "compiler/emit/emit.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  CHOICE = 3,
  EITHER,
  BOTH,
  BIT_OR,
  BIT_XOR,
  BIT_AND,
  EQUALITY,
  ORDER,
  SHIFT,
  SUM,
  PRODUCT,
  PREFIX,
  POSTFIX
};
_Static_assert((int)PREFIX == (int)EMIT_TIGHT, "a cast is a prefix operator");

static void put(emitter *e, const char *text) { base_text_add(e->out, text); }

const char *emit_type(ir_type type) {
  if (type == IR_VOID) return "void";
  return type == IR_BOOL ? "bool" : base_dtypes[ir_type_dtype(type)].c_name;
}

static void write_integer(emitter *e, ir_type type, int64_t value) {
  const char *suffix = type == IR_I64 ? "LL" : type == IR_U32 ? "u" : "";
  bool is_mask = value >= 0xffff && ((uint64_t)value & ((uint64_t)value + 1)) == 0;
  if (type == IR_BOOL)
    put(e, value ? "true" : "false");
  else if (value == (type == IR_I64 ? INT64_MIN : INT32_MIN))
    base_text_printf(e->out, "(%" PRId64 "%s - 1)", value + 1, suffix);
  else if (is_mask)
    base_text_printf(e->out, "0x%" PRIx64 "%s", (uint64_t)value, suffix);
  else
    base_text_printf(e->out, "%" PRId64 "%s", value, suffix);
}

// The fewest digits that read back as the same number, with a point whatever the locale's is.
static void write_number(emitter *e, ir_type type, double value) {
  const char *suffix = type == IR_F32 ? "f" : "";
  if (!isfinite(value)) {
    base_text_printf(e->out, "%smw_%s_%s", value < 0 ? "-" : "", isnan(value) ? "nan" : "inf",
                     base_dtypes[ir_type_dtype(type)].name);
    return;
  }
  char digits[48];
  for (int count = type == IR_F32 ? 6 : 15; count <= 17; count++) {
    snprintf(digits, sizeof digits, "%.*g", count, value);
    if ((type == IR_F32 ? strtof(digits, NULL) : strtod(digits, NULL)) == value) break;
  }
  size_t whole = strspn(digits, "-0123456789");
  const char *rest = digits + whole + strcspn(digits + whole, "0123456789e");
  base_text_printf(e->out, "%.*s.%s%s%s", (int)whole, digits, *rest && *rest != 'e' ? "" : "0",
                   rest, suffix);
}

void emit_operand(emitter *e, const ir_value *value, int precedence) {
  if (!ir_is_constant(value)) {
    e->operand(e, value, precedence);
    return;
  }
  bool is_float = ir_is_float(value->type);
  bool bracket = precedence >= PREFIX && (is_float ? signbit(value->number) : value->integer < 0);
  if (bracket) put(e, "(");
  if (is_float)
    write_number(e, value->type, value->number);
  else
    write_integer(e, value->type, value->integer);
  if (bracket) put(e, ")");
}

void emit_table(emitter *e, const ir_array *array) {
  const char *element = array->elements;
  put(e, "{");
  for (int64_t i = 0; i < array->count; i++, element += base_dtypes[array->dtype].size) {
    if (i) put(e, i % 8 ? ", " : ",\n    ");
    if (base_dtypes[array->dtype].is_float)
      write_number(e, ir_loaded_type(array->dtype), base_load_float(array->dtype, element));
    else
      write_integer(e, array->dtype == BASE_I64 ? IR_I64 : IR_I32,
                    base_load_integer(array->dtype, element));
  }
  put(e, "}");
}

// A part of one of CUDA's vector types tells NVRTC how it is aligned, which lets that join the
// accesses to its neighbours.
static bool write_aligned_element(emitter *e, const ir_value *access) {
  static const char *const integers[] = {
      [1] = "char", [2] = "short", [4] = "int", [8] = "longlong"};
  const ir_value *pointer = access->args[0];
  const ir_value *start = pointer->op == IR_RECAST ? pointer->args[0] : pointer;
  const base_dtype_info *type = &base_dtypes[pointer->dtype];
  if (start->op != IR_ADVANCE || start->element <= type->size ||
      (access->op != IR_LOAD && access->op != IR_STORE))
    return false;
  int width = start->element == 2 * type->size ? 2 : 4;
  int64_t index = access->args[1]->integer, part = index & (width - 1);
  if (type->is_float && !emit_is_half(pointer->dtype))
    base_text_printf(e->out, "((%s%d *)", type->c_name, width);
  else
    base_text_printf(e->out, "((%s%s%d *)", type->is_integer && type->is_signed ? "" : "u",
                     integers[type->size], width);
  emit_operand(e, pointer, PREFIX);
  base_text_printf(e->out, ")[%" PRId64 "].%c", (index - part) / width, "xyzw"[part]);
  return true;
}

void emit_element(emitter *e, const ir_value *access) {
  if (write_aligned_element(e, access)) return;
  emit_operand(e, access->args[0], POSTFIX);
  put(e, "[");
  emit_operand(e, access->args[1], EMIT_ANY);
  put(e, "]");
}

static void write_cast(emitter *e, const char *type, const ir_value *value) {
  base_text_printf(e->out, "(%s)", type);
  emit_operand(e, value, PREFIX);
}

void emit_stored(emitter *e, base_dtype dtype, const ir_value *value) {
  if (emit_is_half(dtype)) {
    const compiler_request *request = e->kernel->request;
    bool is_ptx = dtype == BASE_BF16 && value->type == IR_F32 && request->target == COMPILER_CUDA &&
                  !request->uncorrected;
    base_text_printf(e->out, "mw_%s%s_from_%s(", is_ptx ? "ptx_" : "", base_dtypes[dtype].name,
                     base_dtypes[ir_type_dtype(value->type)].name);
    emit_operand(e, value, EMIT_ANY);
    put(e, ")");
  } else if (dtype == ir_type_dtype(value->type)) {
    emit_operand(e, value, CHOICE);
  } else {
    write_cast(e, base_dtypes[dtype].c_name, value);
  }
}

// Returns what closes it.
static const char *open_load(emitter *e, base_dtype dtype, ir_type type) {
  if (emit_is_half(dtype)) {
    base_text_printf(e->out, "mw_%s_to_f32(", base_dtypes[dtype].name);
    return ")";
  }
  if (dtype != ir_type_dtype(type)) base_text_printf(e->out, "(%s)", emit_type(type));
  return "";
}

void emit_loaded(emitter *e, base_dtype dtype, ir_type type, const char *element) {
  const char *close = open_load(e, dtype, type);
  put(e, element);
  put(e, close);
}

static void write_arguments(emitter *e, const ir_value *value) {
  for (int i = 0; i < value->count; i++) {
    put(e, i ? ", " : "(");
    emit_operand(e, value->args[i], EMIT_ANY);
  }
  put(e, ")");
}

static bool may_wrap(const ir_value *value) {
  return (value->type == IR_I32 || value->type == IR_I64) && !value->no_wrap;
}

// Writes the name of the function that does the operation, if it takes one.
static bool write_function(emitter *e, const ir_value *value) {
  static const char *const helpers[IR_OP_COUNT] = {
      [IR_ADD] = "add",         [IR_SUB] = "sub",
      [IR_MUL] = "mul",         [IR_NEG] = "neg",
      [IR_SHL] = "shl",         [IR_SHR] = "shr",
      [IR_ABS] = "abs",         [IR_FLOOR_DIV] = "div",
      [IR_FLOOR_MOD] = "mod",   [IR_ADD_OVERFLOWS] = "overflows",
      [IR_BITCAST] = "bits_of", [IR_ROUND_TO_ODD] = "odd_float_of",
      [IR_EQ] = "eq",           [IR_NE] = "ne",
      [IR_LT] = "lt",           [IR_LE] = "le"};
  const char *own = e->function ? e->function(e, value) : NULL;
  if (!own) own = emit_arithmetic_function(e, value);
  if (own) {
    put(e, own);
    return true;
  }
  ir_type type = value->args[0]->type;
  const char *single = value->type == IR_F32 ? "f" : "";
  switch (value->op) {
  case IR_MATH: base_text_printf(e->out, "%s%s", ir_maths[value->math].name, single); return true;
  case IR_MIN:
  case IR_MAX:
    base_text_printf(e->out, "%s%s%s", ir_is_float(type) ? "f" : "",
                     value->op == IR_MIN ? "min" : "max", single);
    return true;
  case IR_ABS:
    if (type == IR_U32) return true;
    if (!ir_is_float(type)) break;
    base_text_printf(e->out, "fabs%s", single);
    return true;
  case IR_BITCAST:
    if (ir_is_float(type)) break;
    base_text_printf(e->out, "mw_%s_of_bits", base_dtypes[ir_type_dtype(value->type)].name);
    return true;
  case IR_ADD:
  case IR_SUB:
  case IR_MUL:
  case IR_NEG:
  case IR_SHL:
    if (!may_wrap(value)) return false;
    break;
  case IR_SHR:
    if (type == IR_U32) return false;
    break;
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE:
    if (ir_is_float(type) == ir_is_float(value->args[1]->type)) return false;
    break;
  default:
    if (!helpers[value->op]) return false;
  }
  base_text_printf(e->out, "mw_%s_%s", helpers[value->op], base_dtypes[ir_type_dtype(type)].name);
  return true;
}

static int binding(const emitter *e, const ir_value *value) {
  // On a CPU the short-circuit forms would be branches in a vector loop.
  bool logical = value->type == IR_BOOL && e->kernel->request->target != COMPILER_C;
  switch (value->op) {
  case IR_SELECT: return CHOICE;
  case IR_OR: return logical ? EITHER : BIT_OR;
  case IR_AND: return logical ? BOTH : BIT_AND;
  case IR_XOR: return BIT_XOR;
  case IR_EQ:
  case IR_NE: return EQUALITY;
  case IR_LT:
  case IR_LE:
  case IR_BELOW: return ORDER;
  case IR_SHL:
  case IR_SHR:
  case IR_SAR: return SHIFT;
  case IR_ADD:
  case IR_DISTANCE:
  case IR_SUB: return SUM;
  case IR_MUL:
  case IR_DIV:
  case IR_QUOTIENT:
  case IR_REMAINDER: return PRODUCT;
  default: return PREFIX;
  }
}

static void write_unsigned(emitter *e, const ir_value *value, bool wide) {
  if (ir_is_constant(value) && value->integer >= 0)
    base_text_printf(e->out, "%" PRId64 "%s", value->integer, wide ? "ULL" : "u");
  else if (value->type == IR_U32 && !wide)
    emit_operand(e, value, SHIFT);
  else
    write_cast(e, wide ? "unsigned long long" : "unsigned", value);
}

static void write_unsigned_comparison(emitter *e, const ir_value *value, const char *symbol) {
  bool wide = value->args[0]->type == IR_I64 || value->args[0]->type != value->args[1]->type;
  write_unsigned(e, value->args[0], wide);
  put(e, symbol);
  write_unsigned(e, value->args[1], wide);
}

// People write `i < n` and `i > 0`, with what does not change on the right.
static bool reads_better_turned(const ir_value *a, const ir_value *b) {
  return ir_is_constant(a) || (a->op == IR_PARAM && b->op != IR_PARAM && !ir_is_constant(b));
}

static void write_infix(emitter *e, const ir_value *value, int level) {
  // Few remember how the bitwise operators bind, so their operands are bracketed.
  bool obscure = (level >= BIT_OR && level <= BIT_AND) || level == SHIFT;
  bool compares = level == EQUALITY || level == ORDER;
  const ir_value *right = value->args[1];
  if (value->op == IR_ADD && ir_is_constant(right) && ir_is_integer(right->type) &&
      right->integer < 0 && right->integer > INT32_MIN) {
    emit_operand(e, value->args[0], level);
    put(e, " - ");
    write_integer(e, right->type, -right->integer);
    return;
  }
  bool turned = level == ORDER && reads_better_turned(value->args[0], right);
  const char *symbol = !turned ? ir_ops[value->op].symbol : value->op == IR_LT ? ">" : ">=";
  emit_operand(e, value->args[turned], obscure ? PREFIX : compares ? SHIFT : level);
  base_text_printf(e->out, " %s%s ", symbol, level == EITHER || level == BOTH ? symbol : "");
  emit_operand(e, value->args[!turned], obscure ? PREFIX : compares ? SHIFT : level + 1);
}

static void write_conversion(emitter *e, const ir_value *value) {
  const ir_value *x = value->args[0];
  const base_dtype_info *to = &base_dtypes[value->dtype];
  if (value->op == IR_NARROW && to->is_float) {
    base_text_printf(e->out, "mw_%s_to_f32(", to->name);
    emit_stored(e, value->dtype, x);
    put(e, ")");
    return;
  }
  if (value->op == IR_HALF_VALUE) {
    base_text_printf(e->out, "mw_%s_to_f32", to->name);
    write_arguments(e, value);
    return;
  }
  base_text_printf(e->out, "(%s)", emit_type(value->type));
  if (value->op == IR_CONVERT) {
    emit_operand(e, x, PREFIX);
  } else if (value->op == IR_HALF_BITS) {
    emit_stored(e, value->dtype, x);
  } else if (value->op == IR_NARROW) {
    write_cast(e, to->c_name, x);
  } else if (value->op == IR_TRUNCATE) {
    emit_truncation(e, value);
  } else {
    base_text_printf(e->out, "mw_%s%d", value->op == IR_CLZ ? "clz" : "popcount",
                     x->type == IR_I64 ? 64 : 32);
    write_arguments(e, value);
  }
}

// For sm_100 and later, NVRTC 12.9 and 13.0 get `!(x < y)` on floats backwards where an earlier
// test settles it. They are right if a function negates it.
static void write_not(emitter *e, const ir_value *x) {
  bool risky = ir_has(x, IR_COMPARES) && !e->names[x->id] && ir_is_float(x->args[0]->type);
  put(e, risky ? "mw_not(" : "!");
  emit_operand(e, x, risky ? EMIT_ANY : PREFIX);
  if (risky) put(e, ")");
}

static void write_recast(emitter *e, const ir_value *value) {
  const ir_value *pointer = value->args[0];
  int size = base_dtypes[value->dtype].size;
  bool rounds = size > base_dtypes[pointer->dtype].size && pointer->op != IR_ADDRESS;
  base_text_printf(e->out, "(%s *)%s(", base_dtypes[value->dtype].c_name,
                   rounds ? "mw_round_down" : "");
  emit_operand(e, pointer, EMIT_ANY);
  if (rounds) base_text_printf(e->out, ", %d", size);
  put(e, ")");
}

// The cast to its type is the dialect's.
static void write_advance(emitter *e, const ir_value *value) {
  put(e, "(");
  write_cast(e, "char *", value->args[0]);
  put(e, " + ");
  emit_operand(e, value->args[1], PRODUCT);
  put(e, ")");
}

static void write_operator(emitter *e, const ir_value *value, int level) {
  ir_value *const *args = value->args;
  if (value->op == IR_SELECT) {
    emit_operand(e, args[0], EITHER);
    put(e, " ? ");
    emit_operand(e, args[1], EITHER);
    put(e, " : ");
    emit_operand(e, args[2], CHOICE);
  } else if (value->op == IR_BELOW) {
    write_unsigned_comparison(e, value, " < ");
  } else if (value->op == IR_LOAD) {
    const char *close = open_load(e, args[0]->dtype, value->type);
    emit_element(e, value);
    put(e, close);
  } else if (value->op == IR_RECAST) {
    write_recast(e, value);
  } else if (value->op == IR_ADVANCE) {
    write_advance(e, value);
  } else if (value->op == IR_DISTANCE) {
    write_cast(e, emit_type(IR_I64), args[0]);
    put(e, " - ");
    write_cast(e, emit_type(IR_I64), args[1]);
  } else if (value->op == IR_ALIGNMENT) {
    put(e, "mw_alignment");
    write_arguments(e, value);
  } else if (value->op == IR_NOT && value->type == IR_BOOL) {
    write_not(e, args[0]);
  } else if (value->op == IR_NEG || value->op == IR_NOT) {
    put(e, ir_ops[value->op].symbol);
    emit_operand(e, args[0], args[0]->op == IR_NEG ? POSTFIX : PREFIX);
  } else if (level == PREFIX) {
    write_conversion(e, value);
  } else {
    write_infix(e, value, level);
  }
}

void emit_operation(emitter *e, const ir_value *value, int precedence) {
  if (value->op == IR_BITCAST && !ir_is_float(value->type))
    base_text_printf(e->out, "(%s)", emit_type(value->type));
  if (write_function(e, value)) {
    write_arguments(e, value);
    return;
  }
  int level = binding(e, value);
  if (level < precedence) put(e, "(");
  write_operator(e, value, level);
  if (level < precedence) put(e, ")");
}

static void write_opposite_comparison(emitter *e, const ir_value *test) {
  static const struct {
    const char *straight, *turned;
  } opposites[] = {[IR_EQ] = {" != ", " != "},
                   [IR_NE] = {" == ", " == "},
                   [IR_LT] = {" >= ", " <= "},
                   [IR_LE] = {" > ", " < "}};
  const ir_value *a = test->args[0], *b = test->args[1];
  bool turned = reads_better_turned(a, b);
  emit_operand(e, turned ? b : a, SHIFT);
  put(e, turned ? opposites[test->op].turned : opposites[test->op].straight);
  emit_operand(e, turned ? a : b, SHIFT);
}

// With a NaN, both a comparison of floats and its opposite are false.
static bool has_opposite(const ir_value *test) {
  return ir_has(test, IR_COMPARES) && !ir_is_float(test->args[0]->type) &&
         !ir_is_float(test->args[1]->type);
}

void emit_negation(emitter *e, const ir_value *condition) {
  bool written_here = e->inlined && condition->block && !e->names[condition->id];
  if (written_here && condition->op == IR_NOT)
    emit_operand(e, condition->args[0], EMIT_ANY);
  else if (written_here && condition->op == IR_BELOW)
    write_unsigned_comparison(e, condition, " >= ");
  else if (written_here && has_opposite(condition))
    write_opposite_comparison(e, condition);
  else
    write_not(e, condition);
}

void emit_failure(emitter *e, const ir_value *check) {
  if (check->op == IR_CHECK_INDEX)
    write_unsigned_comparison(e, check, " >= ");
  else
    emit_negation(e, check->args[0]);
}

void emit_reported(emitter *e, const ir_value *value) {
  if (ir_is_float(value->type)) put(e, "mw_bits_of_f64(");
  emit_operand(e, value, CHOICE);
  if (ir_is_float(value->type)) put(e, ")");
}
