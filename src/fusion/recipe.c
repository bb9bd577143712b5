// Makes recipes: checks an operator's operands, and merges their steps.
#include "fusion/recipe.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONG_STEPS = 64, LONG_INPUTS = 32 };

void fusion_start(fusion_draft *draft) {
  draft->recipe = (fusion_recipe){.steps = draft->steps, .inputs = draft->inputs};
  draft->is_full = false;
}

bool fusion_is_long(const fusion_draft *draft) {
  const fusion_recipe *recipe = &draft->recipe;
  return draft->is_full || recipe->step_count > LONG_STEPS || recipe->input_count > LONG_INPUTS;
}

static bool same_input(const fusion_input *a, const fusion_input *b) {
  if (a->arg.kind != b->arg.kind) return false;
  if (a->arg.kind != RT_ARG_BUFFER) return a->serial == b->serial;
  const rt_view *x = a->arg.view, *y = b->arg.view;
  return x->memory == y->memory && x->dtype == y->dtype && rt_view_same_places(x, y);
}

// This and add_step give the place of an equal one if there is one, and any place if it is full.
static uint8_t add_input(fusion_draft *draft, const fusion_input *input) {
  int place = 0, count = draft->recipe.input_count;
  while (place < count && !same_input(&draft->inputs[place], input)) place++;
  if (place == FUSION_MAX_INPUTS)
    draft->is_full = true;
  else if (place == count)
    draft->inputs[draft->recipe.input_count++] = *input;
  return draft->is_full ? 0 : (uint8_t)place;
}

// A step is compared as one word. That is made by shifts, since a processor stalls if it loads at
// once what it has just stored in pieces.
static uint8_t add_step(fusion_draft *draft, uint64_t op, uint64_t type, uint64_t work, uint64_t a,
                        uint64_t b, uint64_t c) {
  _Static_assert(sizeof(fusion_step) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "one word");
  uint64_t step = op | type << 8 | work << 16 | a << 24 | b << 32 | c << 40;
  int place = 0, count = draft->recipe.step_count;
  while (place < count && memcmp(&draft->steps[place], &step, sizeof step) != 0) place++;
  if (place == FUSION_MAX_STEPS)
    draft->is_full = true;
  else if (place == count)
    memcpy(&draft->steps[draft->recipe.step_count++], &step, sizeof step);
  return draft->is_full ? 0 : (uint8_t)place;
}

static uint8_t add_leaf(fusion_draft *draft, fusion_op op, base_dtype type,
                        const fusion_input *input) {
  return add_step(draft, op, type, type, add_input(draft, input), 0, 0);
}

static uint8_t add_buffer(fusion_draft *draft, const fusion_operand *operand) {
  const fusion_recipe *recipe = operand->recipe;
  if (!recipe)
    return add_leaf(draft, FUSION_element, operand->type,
                    &(fusion_input){.arg = {RT_ARG_BUFFER, .view = operand->view}});
  uint8_t places[FUSION_MAX_STEPS], last = 0;
  for (int i = 0; i < recipe->step_count; i++) {
    const fusion_step *old = &recipe->steps[i];
    int operands = fusion_operators[old->op].operands;
    uint8_t a = operands ? places[old->args[0]] : add_input(draft, &recipe->inputs[old->args[0]]);
    uint8_t b = operands > 1 ? places[old->args[1]] : 0,
            c = operands > 2 ? places[old->args[2]] : 0;
    last = places[i] = add_step(draft, old->op, old->type, old->work, a, b, c);
  }
  return last;
}

// `op` is FUSION_argument, or FUSION_number for one that is cast to `type` or its part.
static uint8_t add_number(fusion_draft *draft, const fusion_operand *operand, fusion_op op,
                          base_dtype type) {
  base_dtype part = base_dtype_part(type);
  fusion_input input = operand->number;
  // Then 2 and 2.5 need one kernel between them.
  if (input.arg.kind == RT_ARG_INTEGER && base_dtypes[part].is_float && !input.param)
    input.arg = (rt_arg){RT_ARG_FLOAT, .number = base_round_integer(part, input.arg.integer)};
  uint8_t real = add_leaf(draft, op, part, &input);
  if (operand->type != BASE_C128) return real;
  input.arg.number = operand->imaginary;
  input.serial++;
  return add_step(draft, FUSION_complex, type, part, real, add_leaf(draft, op, part, &input), 0);
}

int fusion_add_operand(fusion_draft *draft, const fusion_operand *operand) {
  return operand->view ? add_buffer(draft, operand)
                       : add_number(draft, operand, FUSION_argument, operand->type);
}

bool fusion_add_cast(fusion_draft *draft, const fusion_operand *operand, base_dtype type,
                     base_error *error) {
  if (fusion_kind(operand->type) == FUSION_IS_COMPLEX &&
      fusion_kind(type) & (FUSION_IS_INTEGER | FUSION_IS_FLOAT))
    return base_fail(error, BASE_INVALID,
                     "cannot convert %s to %s, which would lose the imaginary parts; take its "
                     ":field(\"re\") or mw.abs",
                     base_dtypes[operand->type].name, base_dtypes[type].name);
  if (!operand->view) {
    add_number(draft, operand, FUSION_number, type);
    return true;
  }
  uint8_t value = add_buffer(draft, operand);
  if (type != operand->type) add_step(draft, FUSION_astype, type, type, value, 0, 0);
  return true;
}

static base_dtype promote_all(const fusion_operand *operands, int count) {
  base_dtype type = BASE_BOOL;
  for (int i = 0; i < count; i++)
    if (operands[i].view) type = fusion_promote(type, operands[i].type);
  for (int i = 0; i < count; i++)
    if (!operands[i].view) type = fusion_promote_number(type, operands[i].type);
  return type;
}

static const char *spell_type(const fusion_operand *operand) {
  if (operand->view) return base_dtypes[operand->type].name;
  return operand->type == BASE_BOOL  ? "a boolean"
         : operand->type == BASE_I64 ? "an integer"
         : operand->type == BASE_F64 ? "a float"
                                     : "a complex number";
}

static bool refuse_types(const fusion_operator *row, const fusion_operand *operands,
                         base_dtype promoted, base_error *error) {
  bool are_integers = true;
  for (int i = 0; i < row->operands; i++) are_integers &= base_dtypes[operands[i].type].is_integer;
  const char *advice = promoted == BASE_BOOL          ? "use '~', or astype"
                       : are_integers                 ? "no integer type holds both, so use astype"
                       : row->takes == FUSION_IS_BITS ? "it takes integers and bool"
                                                      : "it takes real numbers";
  bool has_more = row->operands > 1;
  return base_fail(error, BASE_INVALID, "cannot apply %s to %s%s%s: %s", row->spelling,
                   spell_type(&operands[0]), has_more ? " and " : "",
                   has_more ? spell_type(&operands[row->operands - 1]) : "", advice);
}

// As in Lua, a float with a whole value will do for an integer in a bitwise operation.
static void make_whole(fusion_operand *operand) {
  if (operand->view || operand->type != BASE_F64 || operand->number.param) return;
  double value = operand->number.arg.number;
  if (value != floor(value) || value < -0x1p63 || value >= 0x1p63) return;
  operand->type = BASE_I64;
  operand->number.arg = (rt_arg){RT_ARG_INTEGER, .integer = (int64_t)value};
}

// Every Lua integer fits u64, as its bit pattern.
static bool check_range(const fusion_operator *row, int64_t value, base_dtype type,
                        base_error *error) {
  if (base_wrap(type, value) == value) return true;
  int64_t span = INT64_C(1) << 8 * base_dtypes[type].size;
  if (row->integer_rule == FUSION_INTEGER_PATTERN && value >= -span && value < span) return true;
  return base_fail(error, BASE_INVALID,
                   "cannot apply %s to %s and %" PRId64 ", which is out of its range; widen the "
                   "buffer with astype",
                   row->spelling, base_dtypes[type].name, value);
}

// Floats narrower than f32 compute in f32.
static base_dtype work_type(base_dtype type) {
  return base_dtypes[type].is_float && base_dtypes[type].size < 4 ? BASE_F32 : type;
}

// Adds a number that is operand `place` of an operator whose type is `type`.
static bool add_weak_number(fusion_draft *draft, const fusion_operator *row, int place,
                            const fusion_operand *number, base_dtype type, uint8_t *step,
                            base_error *error) {
  bool is_free = row->integer_rule == FUSION_INTEGER_EXACT ||
                 (row->integer_rule == FUSION_INTEGER_COUNT && place == 1);
  if (base_dtypes[type].is_integer && base_dtypes[type].size < 8 && is_free) type = BASE_I64;
  if (base_dtypes[type].is_integer && !check_range(row, number->number.arg.integer, type, error))
    return false;
  // An 8-bit float would leave nothing of most numbers.
  if (base_dtypes[type].size == 1) type = work_type(type);
  *step = add_number(draft, number, FUSION_number, type);
  return true;
}

bool fusion_add_operation(fusion_draft *draft, fusion_op op, fusion_operand *operands,
                          base_dtype *result, base_error *error) {
  const fusion_operator *row = &fusion_operators[op];
  unsigned kinds = 0;
  for (int i = 0; i < row->operands; i++) {
    if (row->takes == FUSION_IS_BITS) make_whole(&operands[i]);
    kinds |= fusion_kind(operands[i].type);
  }
  int first = row->type_rule == FUSION_TYPE_CHOSEN;
  base_dtype promoted = promote_all(operands + first, row->operands - first);
  if (!(row->takes & fusion_kind(promoted))) return refuse_types(row, operands, promoted, error);
  base_dtype type = fusion_operator_type(row, promoted), work = work_type(type);
  // Neither of these converts an integer: promotion could change its value.
  if (row->integer_rule == FUSION_INTEGER_COUNT ||
      (row->integer_rule == FUSION_INTEGER_EXACT && !(kinds & ~FUSION_IS_BITS)))
    work = BASE_I64;
  *result = fusion_result_type(row, type);
  uint8_t args[FUSION_MAX_OPERANDS] = {0};
  for (int i = 0; i < row->operands; i++) {
    const fusion_operand *operand = &operands[i];
    if (operand->view || i < first)
      args[i] = (uint8_t)fusion_add_operand(draft, operand);
    else if (!add_weak_number(draft, row, i, operand, type, &args[i], error))
      return false;
  }
  add_step(draft, op, *result, work, args[0], args[1], args[2]);
  return true;
}

bool fusion_broadcast(const fusion_operand *operands, int count, base_dtype type, rt_view *result,
                      base_error *error) {
  // The lengths are kept by their places from the last axis, with the view that gave each.
  int64_t lengths[BASE_MAX_RANK] = {1, 1, 1, 1, 1, 1};
  _Static_assert(BASE_MAX_RANK == 6, "each length starts at 1");
  const rt_view *givers[BASE_MAX_RANK] = {0};
  int rank = 0;
  for (int i = 0; i < count; i++) {
    const rt_view *view = operands[i].view;
    if (view && view->rank > rank) rank = view->rank;
    for (int axis = 0; view && axis < view->rank; axis++) {
      int place = BASE_MAX_RANK - view->rank + axis;
      if (view->shape[axis] == 1 || view->shape[axis] == lengths[place]) continue;
      if (givers[place]) {
        char one[RT_VIEW_SPELLING], other[RT_VIEW_SPELLING];
        rt_view_spell(givers[place], one);
        rt_view_spell(view, other);
        return base_fail(error, BASE_INVALID,
                         "cannot broadcast %s with %s: counting from the last axis, their lengths "
                         "must be equal or 1",
                         one, other);
      }
      lengths[place] = view->shape[axis];
      givers[place] = view;
    }
  }
  return rt_view_describe(result, base_type_of(type), rank, lengths + BASE_MAX_RANK - rank, error);
}
