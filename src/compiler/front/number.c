// Lua's arithmetic and comparisons on numbers, and the rule that picks a float's precision.
#include "compiler/front/tiles.h"

front_precision front_precision_of(front_value number) {
  if (number.ir->type == IR_F32) return FRONT_F32;
  if (number.ir->type != IR_F64) return FRONT_INTEGER;
  return number.weak ? FRONT_WEAK : FRONT_F64;
}

ir_type front_type_for(front_precision precision) {
  if (precision == FRONT_INTEGER) return IR_I64;
  return precision == FRONT_F32 ? IR_F32 : IR_F64;
}

front_value front_number(ir_value *ir, front_precision precision) {
  return (front_value){.kind = FRONT_SCALAR, .weak = precision == FRONT_WEAK, .ir = ir};
}

static ir_value *convert(front *f, ir_value *x, ir_type type) {
  if (x->op != IR_LOAD || x->type != IR_F64 || x->args[0]->space != IR_TABLE)
    return front_op1(f, IR_CONVERT, type, x);
  // A captured array of floats is followed by its copy in f32.
  ir_value *copy = ir_address(f->kernel, x->args[0]->array->next);
  return front_op2(f, IR_LOAD, IR_F32, copy, x->args[1]);
}

ir_value *front_convert(front *f, front_value number, front_precision precision) {
  ir_value *x = number.ir;
  ir_type type = front_type_for(precision);
  if (x->type == type) return x;
  if (x->op != IR_NEG || x->type != IR_F64) return convert(f, x, type);
  return front_op1(f, IR_NEG, type, convert(f, x->args[0], type));
}

ir_value *front_integer_for_half(front *f, ir_value *integer, base_dtype dtype) {
  // An integer that an f32 cannot hold is past the range of the others, however it is rounded.
  bool rounds_twice = dtype == BASE_BF16 && !f->kernel->request->uncorrected;
  return front_op1(f, rounds_twice ? IR_ROUND_TO_ODD : IR_CONVERT, IR_F32, integer);
}

front_precision front_common_precision(front *f, const front_value *numbers, int count,
                                       front_precision least) {
  bool constant = true;
  for (int i = 0; i < count; i++) {
    if (front_precision_of(numbers[i]) > least) least = front_precision_of(numbers[i]);
    constant &= front_is_constant(numbers[i]);
  }
  return least == FRONT_WEAK && !constant && f->kernel->request->float32 ? FRONT_F32 : least;
}

front_value front_math(front *f, ir_math function, const front_value *numbers, int count) {
  front_precision precision = front_common_precision(f, numbers, count, FRONT_WEAK);
  ir_value *call =
      ir_new(f->kernel, IR_MATH, precision == FRONT_F32 ? IR_F32 : IR_F64, count, NULL);
  call->math = function;
  for (int i = 0; i < count; i++) call->args[i] = front_convert(f, numbers[i], precision);
  // Lua squares by multiplying.
  if (function == IR_MATH_pow && ir_is_constant(call->args[1]) && call->args[1]->number == 2)
    return front_number(front_op2(f, IR_MUL, call->type, call->args[0], call->args[0]), precision);
  return front_number(front_add(f, call), precision);
}

ir_value *front_fits_integer(front *f, ir_value *number) {
  ir_value *low = ir_number(f->kernel, number->type, -0x1p63);
  ir_value *high = ir_number(f->kernel, number->type, 0x1p63);
  ir_value *above = front_op2(f, IR_LE, IR_BOOL, low, number);
  return front_op2(f, IR_AND, IR_BOOL, above, front_op2(f, IR_LT, IR_BOOL, number, high));
}

ir_value *front_truncate(front *f, ir_value *number, base_dtype dtype) {
  ir_value *cast = ir_new(f->kernel, IR_TRUNCATE, IR_I64, 1, &number);
  cast->dtype = dtype;
  return front_add(f, cast);
}

front_value front_cast(front *f, base_dtype dtype, front_value value) {
  if (dtype == BASE_F32 || dtype == BASE_F64) {
    f->asks_f64 |= dtype == BASE_F64;
    return front_scalar(front_convert(f, value, dtype == BASE_F32 ? FRONT_F32 : FRONT_F64));
  }
  bool from_integer = value.ir->type == IR_I64, to_float = base_dtypes[dtype].is_float;
  if (!from_integer && !to_float) return front_scalar(front_truncate(f, value.ir, dtype));
  if (base_dtypes[dtype].size == 8) return value;
  if (from_integer && to_float) value.ir = front_integer_for_half(f, value.ir, dtype);
  ir_value *narrow = ir_new(f->kernel, IR_NARROW, to_float ? IR_F32 : IR_I64, 1, &value.ir);
  narrow->dtype = dtype;
  return front_scalar(front_add(f, narrow));
}

ir_value *front_exact_integer(front *f, front_value number) {
  if (number.ir->type == IR_I64) return number.ir;
  number.weak = false;
  ir_value *whole =
      front_op2(f, IR_EQ, IR_BOOL, front_math(f, IR_MATH_floor, &number, 1).ir, number.ir);
  front_check(f, front_op2(f, IR_AND, IR_BOOL, whole, front_fits_integer(f, number.ir)),
              "number has no integer representation", NULL, NULL);
  return front_truncate(f, number.ir, BASE_I64);
}

static ir_value *bitwise(front *f, int op, ir_value *a, ir_value *b) {
  switch (op) {
  case LUA_OPBAND: return front_op2(f, IR_AND, IR_I64, a, b);
  case LUA_OPBOR: return front_op2(f, IR_OR, IR_I64, a, b);
  case LUA_OPBXOR: return front_op2(f, IR_XOR, IR_I64, a, b);
  case LUA_OPBNOT: return front_op1(f, IR_NOT, IR_I64, a);
  default: break;
  }
  if (ir_is_constant(b) && b->integer >= 0 && b->integer < 64)
    return front_op2(f, op == LUA_OPSHL ? IR_SHL : IR_SHR, IR_I64, a, b);
  return front_op2(f, IR_SHIFT, IR_I64, a, op == LUA_OPSHL ? b : front_op1(f, IR_NEG, IR_I64, b));
}

static ir_value *divide_integers(front *f, int op, ir_value *a, ir_value *b) {
  ir_value *zero = front_i64(f, 0);
  front_check(f, front_op2(f, IR_NE, IR_BOOL, b, zero),
              op == LUA_OPMOD ? "attempt to perform 'n%%0'" : "attempt to divide by zero", NULL,
              NULL);
  if (ir_same(b, zero)) return zero;
  return front_op2(f, op == LUA_OPMOD ? IR_FLOOR_MOD : IR_FLOOR_DIV, IR_I64, a, b);
}

front_value front_arithmetic(front *f, int op, front_value a, front_value b) {
  front_value both[] = {a, b};
  if (op >= LUA_OPBAND && op != LUA_OPUNM) {
    ir_value *x = front_exact_integer(f, a);
    return front_scalar(bitwise(f, op, x, op == LUA_OPBNOT ? x : front_exact_integer(f, b)));
  }
  if (op == LUA_OPPOW) return front_math(f, IR_MATH_pow, both, 2);
  front_precision precision =
      front_common_precision(f, both, 2, op == LUA_OPDIV ? FRONT_WEAK : FRONT_INTEGER);
  ir_value *x = front_convert(f, a, precision);
  if (op == LUA_OPUNM) {
    // No double is a negation of a negation, so front_convert need look through only one.
    bool cancels = x->op == IR_NEG && x->type == IR_F64;
    return front_number(cancels ? x->args[0] : front_op1(f, IR_NEG, x->type, x), precision);
  }
  ir_value *y = front_convert(f, b, precision);
  if (precision == FRONT_INTEGER && (op == LUA_OPMOD || op == LUA_OPIDIV))
    return front_scalar(divide_integers(f, op, x, y));
  static const ir_op ops[] = {
      [LUA_OPADD] = IR_ADD,       [LUA_OPSUB] = IR_SUB, [LUA_OPMUL] = IR_MUL,
      [LUA_OPMOD] = IR_FLOOR_MOD, [LUA_OPDIV] = IR_DIV, [LUA_OPIDIV] = IR_DIV};
  front_value result = front_number(front_op2(f, ops[op], x->type, x, y), precision);
  return op == LUA_OPIDIV ? front_math(f, IR_MATH_floor, &result, 1) : result;
}

// An integer beside a double stays an integer, for an exact comparison, unless converting it or
// the other operand loses nothing.
static ir_value *comparand(front *f, front_value number, front_value other,
                           front_precision precision) {
  if (precision == FRONT_F32 || precision == FRONT_INTEGER)
    return front_convert(f, number, precision);
  const ir_value *x = number.ir;
  if (x->type == IR_I64) {
    bool exact = ir_is_constant(x) && x->integer >= -(1LL << 53) && x->integer <= 1LL << 53;
    return exact ? front_convert(f, number, precision) : number.ir;
  }
  if (other.ir->type == IR_I64 && !front_is_constant(other) && ir_is_constant(x) &&
      x->number > -0x1p62 && x->number < 0x1p62 && (double)(int64_t)x->number == x->number)
    return front_i64(f, (int64_t)x->number);
  return front_convert(f, number, precision);
}

ir_value *front_compare(front *f, int op, front_value a, front_value b) {
  front_precision precision = front_common_precision(f, (front_value[]){a, b}, 2, FRONT_INTEGER);
  ir_value *x = comparand(f, a, b, precision), *y = comparand(f, b, a, precision);
  return front_op2(f, op == LUA_OPEQ ? IR_EQ : op == LUA_OPLT ? IR_LT : IR_LE, IR_BOOL, x, y);
}

front_value front_number_arg(front *f, front_list args, int index, const char *name) {
  front_value value = front_present(f, front_item(args, index), "compute with");
  if (!front_is_number(value))
    front_refuse(f, "bad argument #%d to '%s' (number expected, got %s)%s", index + 1, name,
                 index < args.count ? front_describe(f, value) : "no value",
                 front_is_tile(f, value) ? "; reach its elements with :map"
                                         : front_complex_advice(f, value));
  value.unroll = false;
  return value;
}

ir_value *front_integer_arg(front *f, front_list args, int index, const char *name) {
  front_value value = front_number_arg(f, args, index, name);
  if (value.ir->type == IR_I64) return value.ir;
  if (front_is_constant(value)) {
    ir_value *whole = front_truncate(f, value.ir, BASE_I64);
    if ((double)whole->integer == value.ir->number && value.ir->number < 0x1p63) return whole;
  }
  front_refuse(f,
               "bad argument #%d to '%s' (integer expected, got a float); use //, math.floor "
               "or a cast such as mw.i32",
               index + 1, name);
}
