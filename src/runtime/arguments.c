// Converts a launch's arguments to the parameters of a Lua kernel's code or of a C++ signature.
#include "runtime/arguments.h"

#include "runtime/internal.h"
#include "runtime/tensor_map.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static uint64_t pack_scalar(const rt_arg *arg, base_dtype type) {
  bool is_float = arg->kind == RT_ARG_FLOAT;
  uint64_t bits = 0;
  if (type == BASE_F32) {
    float value = is_float ? (float)arg->number : (float)arg->integer;
    memcpy(&bits, &value, sizeof value);
  } else if (base_dtypes[type].is_float) {
    base_store_float(type, &bits, is_float ? arg->number : base_round_integer(type, arg->integer));
  } else {
    bits = (uint64_t)arg->integer;
  }
  return bits;
}

// A kernel indexes a buffer by the unit of its type.
static uint64_t in_parts(const rt_view *view, int64_t bytes) {
  return (uint64_t)(bytes / base_dtypes[base_type_unit(rt_view_type(view))].size);
}

typedef union {
  uint64_t bits;
  double number;
} step_result;

static bool is_below(double a, double b) { return a < b || (a == b && signbit(a)); }

static double compute_float(const abi_step *step, const step_result *results) {
  const uint8_t *at = step->operands;
  double a = results[at[0]].number, b = results[at[1]].number;
  switch (step->op) {
  case ABI_STEP_ADD: return a + b;
  case ABI_STEP_SUBTRACT: return a - b;
  case ABI_STEP_MULTIPLY: return a * b;
  case ABI_STEP_NEGATE: return -a;
  case ABI_STEP_DIVIDE: return a / b;
  case ABI_STEP_MAGNITUDE: return fabs(a);
  case ABI_STEP_FUNCTION: return step->function.evaluate(step->function.which, (double[]){a, b});
  case ABI_STEP_MIN: return isnan(a) || is_below(b, a) ? b : a;
  case ABI_STEP_MAX: return isnan(a) || is_below(a, b) ? b : a;
  case ABI_STEP_LESSER: return b < a ? b : a;
  case ABI_STEP_GREATER: return a < b ? b : a;
  default: return (double)(int64_t)results[at[0]].bits;
  }
}

static uint64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return (uint64_t)a * (uint64_t)b;
  return (uint64_t)(a / b - ((a ^ b) < 0 && a % b != 0));
}

static uint64_t compute_integer(const abi_step *step, const step_result *results) {
  uint64_t a = results[step->operands[0]].bits, b = results[step->operands[1]].bits;
  switch (step->op) {
  case ABI_STEP_ADD: return a + b;
  case ABI_STEP_SUBTRACT: return a - b;
  case ABI_STEP_MULTIPLY: return a * b;
  case ABI_STEP_MIN: return (int64_t)a < (int64_t)b ? a : b;
  case ABI_STEP_MAX: return (int64_t)a < (int64_t)b ? b : a;
  case ABI_STEP_QUOTIENT: return floor_quotient((int64_t)a, (int64_t)b);
  case ABI_STEP_SHIFT: return b < 64 ? a << b : -b < 64 ? a >> -b : 0;
  case ABI_STEP_INTEGER:
    return (uint64_t)base_truncate(BASE_I64, results[step->operands[0]].number);
  default: return 0 - a;
  }
}

static void run_steps(const abi_program *program, const rt_arg *args, step_result *results) {
  for (int i = 0; i < program->step_count; i++) {
    const abi_step *step = &program->steps[i];
    const abi_param *param = &step->param;
    if (step->op == ABI_STEP_CONSTANT)
      results[i].bits = (uint64_t)step->bits;
    else if (step->op == ABI_STEP_PARAM && param->kind == ABI_PARAM_DIM)
      results[i].bits = (uint64_t)args[param->arg].view->shape[param->axis];
    else if (step->op == ABI_STEP_PARAM && param->kind == ABI_PARAM_STRIDE)
      results[i].bits =
          in_parts(args[param->arg].view, args[param->arg].view->strides[param->axis]);
    else if (step->op == ABI_STEP_PARAM)
      results[i].bits = pack_scalar(&args[param->arg], param->type);
    else if (step->is_float)
      results[i].number = compute_float(step, results);
    else
      results[i].bits = compute_integer(step, results);
  }
}

// Returns its bytes, which the function keeps; or NULL.
static void *pack_map(const rt_function *function, int number, const rt_view *view,
                      const step_result *results, base_error *error) {
  const abi_map *map = &function->program->tiling.maps[number];
  int64_t sizes[] = {(int64_t)results[map->rows].bits, (int64_t)results[map->columns].bits,
                     (int64_t)results[map->stride].bits};
  rt_kept_map *kept = &function->maps[number];
  return rt_tensor_map_renew(kept, map, view, sizes, error) ? kept->bytes : NULL;
}

// The host is little-endian, so a narrow parameter is the start of its 64-bit value.
static bool pack_program(const rt_function *function, const rt_launch *launch, rt_address scratch,
                         rt_packed *packed, base_error *error) {
  const abi_param *params = function->program->params;
  step_result results[ABI_MAX_STEPS];
  run_steps(function->program, launch->args, results);
  for (int i = 0, count = function->program->param_count; i < count; i++) {
    const rt_arg *arg = &launch->args[params[i].arg];
    uint64_t value = 0;
    switch (params[i].kind) {
    case ABI_PARAM_POINTER:
      value = arg->view->memory->address + rt_view_extent(arg->view).low;
      break;
    case ABI_PARAM_STRIDE: value = in_parts(arg->view, arg->view->strides[params[i].axis]); break;
    case ABI_PARAM_ORIGIN:
      value = in_parts(arg->view, (int64_t)(arg->view->offset - rt_view_extent(arg->view).low));
      break;
    case ABI_PARAM_DIM: value = (uint64_t)arg->view->shape[params[i].axis]; break;
    case ABI_PARAM_SCALAR: value = pack_scalar(arg, params[i].type); break;
    case ABI_PARAM_REPORT: value = function->object.device->info.report_address; break;
    case ABI_PARAM_SCRATCH: value = scratch; break;
    case ABI_PARAM_SHARED_BYTES: value = launch->shared - function->program->tiling.shared; break;
    case ABI_PARAM_MAP:
      packed->pointers[i] = pack_map(function, params[i].axis, arg->view, results, error);
      if (!packed->pointers[i]) return false;
      continue;
    case ABI_PARAM_FORMULA:
      value = pack_scalar(&(rt_arg){RT_ARG_FLOAT, .number = results[params[i].axis].number},
                          params[i].type);
      break;
    }
    packed->values[i] = value;
    packed->pointers[i] = &packed->values[i];
  }
  return true;
}

static bool refuse(const rt_arg *arg, const char *advice, base_error *error) {
  char got[RT_VIEW_SPELLING + 16], shape[RT_VIEW_SPELLING];
  switch (arg->kind) {
  case RT_ARG_INTEGER: snprintf(got, sizeof got, "%" PRId64, arg->integer); break;
  case RT_ARG_FLOAT: snprintf(got, sizeof got, "%.14g", arg->number); break;
  case RT_ARG_BOOLEAN: snprintf(got, sizeof got, "a boolean"); break;
  case RT_ARG_BYTES: snprintf(got, sizeof got, "a string of %zu bytes", arg->bytes.size); break;
  case RT_ARG_BUFFER:
    rt_view_spell(arg->view, shape);
    snprintf(got, sizeof got, "a buffer of %s", shape);
    break;
  }
  return base_fail(error, BASE_INVALID, "got %s%s", got, advice);
}

static bool convert_number(const rt_arg *arg, base_dtype type, uint64_t *value, base_error *error) {
  if (arg->kind != RT_ARG_INTEGER && arg->kind != RT_ARG_FLOAT) return refuse(arg, "", error);
  if (base_dtypes[type].is_float) {
    *value = pack_scalar(arg, type);
    return true;
  }
  // A negative integer is how Lua spells the top half of u64; a negative float is just negative.
  int64_t integer = arg->integer;
  if (arg->kind == RT_ARG_FLOAT) {
    if (arg->number != floor(arg->number)) return refuse(arg, ", which is not whole", error);
    bool is_u64 = type == BASE_U64;
    double low = is_u64 ? 0 : -0x1p63, end = is_u64 ? 0x1p64 : 0x1p63;
    if (arg->number < low || arg->number >= end)
      return refuse(arg, ", which is out of its range", error);
    integer = base_truncate(is_u64 ? BASE_U64 : BASE_I64, arg->number);
  }
  *value = (uint64_t)integer;
  return base_wrap(type, integer) == integer || refuse(arg, ", which is out of its range", error);
}

static const char HAS_GAPS[] =
    ", a view with gaps, which a pointer cannot describe; pass its :contiguous()";

// Whether both are complex, or both floats of one byte.
static bool are_akin(base_dtype a, base_dtype b) {
  const base_dtype_info *x = &base_dtypes[a], *y = &base_dtypes[b];
  if (x->encoding == BASE_COMPLEX) return y->encoding == BASE_COMPLEX;
  return x->is_float && y->is_float && x->size == 1 && y->size == 1;
}

// A pointer to a struct takes any buffer, unless that is surely a mistake for the struct's own
// type.
static bool points_to(const abi_formal *formal, base_dtype given) {
  if (formal->has_own && given == formal->own) return true;
  if (!formal->typed) return !formal->has_own || !are_akin(given, formal->own);
  return given == formal->type || (formal->takes_u8 && given == BASE_U8);
}

// Whether it is nothing but numbers of the type that a pointer has.
static bool is_made_of(const base_compound *compound, const abi_formal *formal) {
  uint64_t bytes = 0;
  for (int i = 0; i < compound->field_count; i++) {
    base_type type = compound->fields[i].type;
    if (type.compound ? !is_made_of(type.compound, formal) : !points_to(formal, type.dtype))
      return false;
    bytes += base_field_size(&compound->fields[i]);
  }
  return bytes == compound->size;
}

// A pointer to a vector steps over whole elements, or over the rows of matrices. The binding checks
// a pointer to a struct, whose size the signature does not have.
static bool check_compound(const rt_arg *arg, const abi_formal *formal, base_error *error) {
  const base_compound *compound = arg->view->compound;
  if (!formal->typed) return true;
  const base_dtype_info *number = &base_dtypes[formal->type];
  uint32_t step = formal->lanes * number->size;
  const base_compound *row = compound->class_name ? compound->fields->type.compound : NULL;
  char advice[128];
  if (!is_made_of(compound, formal))
    snprintf(advice, sizeof advice, "; it needs elements that hold only %s, with no padding",
             number->name);
  else if (step && step != compound->size && !(row && step == row->size))
    snprintf(advice, sizeof advice, ", whose elements have %u bytes; it points to %u",
             compound->size, step);
  else
    return true;
  return refuse(arg, advice, error);
}

static bool convert_pointer(const rt_arg *arg, const abi_formal *formal, uint64_t *value,
                            base_error *error) {
  if (arg->kind != RT_ARG_BUFFER) return refuse(arg, "", error);
  if (arg->view->layout != ABI_DENSE) return refuse(arg, HAS_GAPS, error);
  base_dtype given = arg->view->dtype;
  char advice[64];
  if (arg->view->compound && !check_compound(arg, formal, error)) return false;
  if (!arg->view->compound && !points_to(formal, given)) {
    snprintf(advice, sizeof advice, "; it needs %s%s%s",
             formal->typed ? base_dtypes[formal->type].name : "",
             formal->typed && formal->has_own ? " or " : "",
             formal->has_own ? base_dtypes[formal->own].name : "");
    return refuse(arg, advice, error);
  }
  *value = rt_view_address(arg->view);
  unsigned align =
      formal->has_own && given == formal->own ? base_dtypes[given].size : formal->align;
  if (!align || *value % align == 0) return true;
  snprintf(advice, sizeof advice, ", which is not aligned to %u bytes", align);
  return refuse(arg, advice, error);
}

// For an integer parameter whose sign is not known, and which therefore takes either range.
static bool convert_either_sign(const rt_arg *arg, uint32_t size, uint64_t *value,
                                base_error *error) {
  bool positive = arg->kind == RT_ARG_FLOAT ? arg->number > 0 : arg->integer > 0;
  base_dtype type;
  if (!base_dtype_with(positive ? BASE_UNSIGNED : BASE_SIGNED, size, &type))
    return refuse(arg, "", error);
  return convert_number(arg, type, value, error);
}

// With only a size to go by, each kind of value stands for itself.
static bool convert_unknown(const rt_arg *arg, uint32_t size, uint64_t *value, base_error *error) {
  bool is_scalar_size = size == 1 || size == 2 || size == 4 || size == 8;
  if (!is_scalar_size) return refuse(arg, "; pass a string.pack string", error);
  if (arg->kind == RT_ARG_BUFFER) {
    if (arg->view->layout != ABI_DENSE) return refuse(arg, HAS_GAPS, error);
    *value = rt_view_address(arg->view);
    return size == 8 || refuse(arg, "", error);
  }
  if (arg->kind == RT_ARG_FLOAT)
    return size >= 4 ? convert_number(arg, size == 4 ? BASE_F32 : BASE_F64, value, error)
                     : refuse(arg, "", error);
  *value = (uint64_t)arg->integer;
  return arg->kind == RT_ARG_BOOLEAN || convert_either_sign(arg, size, value, error);
}

static bool convert(const rt_arg *arg, const abi_formal *formal, uint64_t *value, void **pointer,
                    base_error *error) {
  *pointer = value;
  bool is_raw = formal->kind == ABI_FORMAL_BYTES ||
                (formal->kind == ABI_FORMAL_UNKNOWN && arg->kind == RT_ARG_BYTES);
  if (is_raw) {
    if (arg->kind == RT_ARG_BYTES && arg->bytes.size == formal->size) {
      *pointer = (void *)arg->bytes.data;
      return true;
    }
    char advice[80];
    snprintf(advice, sizeof advice, "; it needs %sa string.pack string of %u bytes",
             formal->kind == ABI_FORMAL_BYTES ? "a table, or " : "", formal->size);
    return refuse(arg, advice, error);
  }
  switch (formal->kind) {
  case ABI_FORMAL_NUMBER:
    return formal->typed ? convert_number(arg, formal->type, value, error)
                         : convert_either_sign(arg, formal->size, value, error);
  case ABI_FORMAL_POINTER: return convert_pointer(arg, formal, value, error);
  case ABI_FORMAL_UNKNOWN: return convert_unknown(arg, formal->size, value, error);
  default:
    *value = (uint64_t)arg->integer;
    return arg->kind == RT_ARG_BOOLEAN || refuse(arg, "", error);
  }
}

bool rt_argument_convert(const rt_arg *arg, const abi_formal *formal, void *bytes,
                         base_error *error) {
  uint64_t value = 0;
  void *converted;
  if (!convert(arg, formal, &value, &converted, error)) return false;
  memcpy(bytes, converted, formal->size);
  return true;
}

bool rt_signature_check_count(const abi_signature *signature, const char *name, int given,
                              base_error *error) {
  int wanted = signature->count;
  if (given < wanted)
    return base_fail(error, BASE_INVALID,
                     "argument %d (%s) of kernel '%s' is missing: it takes %d, got %d", given + 1,
                     signature->formals[given].spelling, name, wanted, given);
  if (given > wanted)
    return base_fail(error, BASE_INVALID,
                     "argument %d of kernel '%s' is one too many: it takes %d, got %d", wanted + 1,
                     name, wanted, given);
  return true;
}

// The buffers that the members of a struct point to follow the parameters' own arguments.
static int count_own_arguments(const abi_signature *signature, const rt_launch *launch) {
  for (int i = 0; launch->arg_count > signature->count && i < signature->count; i++)
    if (launch->args[i].kind == RT_ARG_BYTES) return signature->count;
  return launch->arg_count;
}

static bool pack_signature(const rt_function *function, const rt_launch *launch, rt_packed *packed,
                           base_error *error) {
  const abi_signature *signature = function->signature;
  int given = count_own_arguments(signature, launch);
  if (!rt_signature_check_count(signature, function->name, given, error)) return false;
  for (int i = 0; i < given; i++) {
    const abi_formal *formal = &signature->formals[i];
    if (!convert(&launch->args[i], formal, &packed->values[i], &packed->pointers[i], error))
      return base_fail(error, BASE_INVALID, "argument %d of kernel '%s' is %s, but %s", i + 1,
                       function->name, formal->spelling, error->message);
  }
  return true;
}

bool rt_arguments_pack(const rt_function *function, rt_launch *launch, rt_address scratch,
                       rt_packed *packed, base_error *error) {
  launch->params = packed->pointers;
  if (function->program) {
    launch->param_count = function->program->param_count;
    return pack_program(function, launch, scratch, packed, error);
  }
  launch->param_count = function->signature ? function->signature->count : 0;
  return !function->signature || pack_signature(function, launch, packed, error);
}
