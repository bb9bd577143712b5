// Elements: how a Lua value is kept in memory, and the casts to each type. Memory holds *parts*: a
// complex number has two, a boolean is a byte, and any other element is its own part.
#include "compiler/front/array.h"

static bool is_boolean(base_dtype dtype) { return base_dtypes[dtype].encoding == BASE_BOOLEAN; }

front_value front_element_of(front *f, base_dtype dtype, const front_value *parts) {
  if (front_part_count(dtype) == 2) return front_complex(f, parts[0], parts[1]);
  if (!is_boolean(dtype)) return parts[0];
  return front_scalar(front_op2(f, IR_NE, IR_BOOL, parts[0].ir, front_i64(f, 0)));
}

front_value front_as_loaded(front *f, base_dtype dtype, ir_value *part) {
  if (is_boolean(dtype)) return front_scalar(part);
  return front_cast(f, base_dtype_part(dtype), front_scalar(part));
}

static ir_value *storable_number(front *f, base_dtype dtype, front_value number) {
  const base_dtype_info *type = &base_dtypes[dtype];
  if (type->is_integer) return number.ir;
  // The store makes the same rounding as this cast. Wider types keep both, for their tuning keys.
  if (type->size == 1 && number.ir->op == IR_NARROW && number.ir->dtype == dtype)
    return number.ir->args[0];
  bool is_small = type->size < sizeof(float);
  if (is_small && number.ir->type == IR_I64) return front_integer_for_half(f, number.ir, dtype);
  if (!is_small || number.ir->type != IR_F64)
    return front_convert(f, number, dtype == BASE_F64 ? FRONT_F64 : FRONT_F32);
  // Going through f32 would round twice.
  return front_is_constant(number)
             ? ir_number(f->kernel, IR_F32, base_round(dtype, number.ir->number))
             : number.ir;
}

static _Noreturn void refuse_store(front *f, const front_array *array, front_value value) {
  const char *type = base_dtypes[array->dtype].name, *advice = front_complex_advice(f, value);
  if (is_boolean(array->dtype) && (front_is_number(value) || *advice))
    advice = "; compare it, or use the cast mw.bool";
  else if (front_is_boolean(value))
    advice = ir_format(f->kernel, "; write 'b and 1 or 0', or use the cast mw.%s", type);
  front_refuse(f, "cannot store %s in '%s', which holds %s%s", front_describe(f, value),
               front_name_of(array), type, advice);
}

// In `a < b and c < d or nil` only nil is a fault: false is a value that the array can hold.
static ir_value *storable_boolean(front *f, const front_array *array, front_value value) {
  front_value held = front_if_present(value);
  if (held.kind != FRONT_ANY && !front_is_boolean(held)) refuse_store(f, array, held);
  if (front_may_be_nil(value)) value = front_present(f, value, "store");
  return front_op1(f, IR_CONVERT, IR_I64, front_truth(f, value));
}

void front_storable(front *f, const front_array *array, front_value value, ir_value **parts) {
  base_dtype dtype = array->dtype;
  const char *type = base_dtypes[dtype].name;
  if (array->read_only)
    front_refuse(f, "'%s' is read-only here, as it comes from expand", front_name_of(array));
  if (is_boolean(dtype)) {
    parts[0] = storable_boolean(f, array, value);
    return;
  }
  front_value numbers[2] = {value = front_present(f, value, "store")};
  int count = front_part_count(dtype);
  if (count == 2) front_parts_of(f, value, numbers);
  if (!front_is_number(numbers[0])) refuse_store(f, array, value);
  if (base_dtypes[dtype].is_integer && value.ir->type != IR_I64)
    front_refuse(f,
                 "cannot store a float in '%s', which holds %s; use //, math.floor or a cast "
                 "such as mw.%s",
                 front_name_of(array), type, type);
  for (int i = 0; i < count; i++) parts[i] = storable_number(f, base_dtype_part(dtype), numbers[i]);
}

static ir_value *is_not_zero(front *f, front_value number) {
  number.weak = false; // or `float = "f32"` would round a tiny double to zero
  return front_not(f, front_compare(f, LUA_OPEQ, number, front_scalar(front_i64(f, 0))));
}

front_value front_cast_element(front *f, base_dtype dtype, const char *name, front_list args) {
  front_value value = front_item(args, 0), parts[2];
  value = front_present(f, value, "compute with");
  if (front_is_boolean(value) && is_boolean(dtype)) return value;
  if (front_is_boolean(value)) value = front_scalar(front_op1(f, IR_CONVERT, IR_I64, value.ir));
  bool takes_complex = is_boolean(dtype) || front_part_count(dtype) == 2;
  if (!takes_complex || !front_is_complex(f, value))
    value = front_number_arg(f, args.count ? front_one(f, value) : args, 0, name);
  if (!takes_complex) return front_cast(f, dtype, value);
  int count = front_parts_of(f, value, parts);
  if (is_boolean(dtype)) {
    ir_value *truth = is_not_zero(f, parts[0]);
    if (count == 2) truth = front_op2(f, IR_OR, IR_BOOL, truth, is_not_zero(f, parts[1]));
    return front_scalar(truth);
  }
  for (int i = 0; i < 2; i++) parts[i] = front_cast(f, base_dtype_part(dtype), parts[i]);
  return front_complex(f, parts[0], parts[1]);
}
