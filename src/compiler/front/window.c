// How a matrix that tiles are taken from lies in memory, and its tensor map.
//
// A kernel makes its views as it runs, but their lengths, strides and offsets are mostly plain
// formulas of a buffer's own. Those show whether rows are aligned, and let the host make the map:
//
//   q[b][h]      lengths: q's last two      stride: q's last length      offset: (b * n + h) * ...
//
// Each answer may be a wrong no, which is only slower, and never a wrong yes.
#include "compiler/front/array.h"
#include "compiler/front/tiles.h"
#include "compiler/opt/pass.h"

#include "base/tensor_map.h"

enum { MAX_DEPTH = 12 };

// A matrix in a buffer, and what the launch's facts say of that.
typedef struct {
  const ir_kernel *kernel;
  int arg;
  int dense_axis; // the buffer's, along which its elements are likely to be neighbours
  bool is_packed;
  int64_t unit; // the elements in 16 bytes
} source;

static bool find_source(const front *f, const front_array *view, source *found) {
  const ir_value *base = view->parts[FRONT_BASE];
  if (base->op != IR_PARAM) return false;
  const compiler_facts *facts = &f->kernel->request->facts;
  int arg = base->param.arg;
  const compiler_arg *type = &f->kernel->args[arg];
  f->kernel->access[arg] |= ABI_TILES;
  *found = (source){f->kernel, arg, type->rank - 1 - (int)(facts->turned >> arg & 1),
                    facts->packed >> arg & 1 && type->dtype == view->dtype,
                    BASE_MAP_UNIT / base_dtypes[view->dtype].size};
  return true;
}

static bool is_own(const source *s, const ir_value *value, abi_param_kind kind) {
  return value->op == IR_PARAM && value->param.kind == kind && value->param.arg == s->arg;
}

static bool is_unit_stride(const source *s, const ir_value *stride) {
  return pass_is_integer(stride, 1) ||
         (is_own(s, stride, ABI_PARAM_STRIDE) && stride->param.axis == s->dense_axis);
}

// Whether so many elements of a packed buffer are a multiple of 16 bytes.
static bool is_whole_units(const source *s, const ir_value *count, int depth) {
  const compiler_arg *type = &s->kernel->args[s->arg];
  if (ir_is_constant(count)) return count->integer % s->unit == 0;
  if (is_own(s, count, ABI_PARAM_STRIDE)) return count->param.axis != s->dense_axis;
  if (is_own(s, count, ABI_PARAM_DIM))
    return type->layout == ABI_DENSE && type->rank > 1 && count->param.axis == s->dense_axis;
  if (is_own(s, count, ABI_PARAM_ORIGIN)) return true;
  bool needs_both = count->op == IR_ADD || count->op == IR_SUB || count->op == IR_SELECT;
  if (!depth || (!needs_both && count->op != IR_MUL)) return false;
  bool last = is_whole_units(s, ir_last_operand(count), depth - 1);
  return last == needs_both ? is_whole_units(s, count->args[count->count - 2], depth - 1) : last;
}

// Whether a stride is a product that cannot be negative.
static bool is_natural(const source *s, const ir_value *stride, int depth) {
  if (ir_is_constant(stride)) return stride->integer >= 0 && stride->integer < COMPILER_SMALL;
  return is_own(s, stride, ABI_PARAM_STRIDE) || is_own(s, stride, ABI_PARAM_DIM) ||
         (depth && stride->op == IR_MUL && is_natural(s, stride->args[0], depth - 1) &&
          is_natural(s, stride->args[1], depth - 1));
}

static bool has_packed_lines(front *f, const source *s, const front_array *view, int along) {
  return s->is_packed && is_unit_stride(s, front_stride(f, view, along)) &&
         is_whole_units(s, front_stride(f, view, 1 - along), MAX_DEPTH) &&
         is_whole_units(s, view->parts[FRONT_OFFSET], MAX_DEPTH);
}

// What the kernel writes is known only after its first translation.
static bool may_change(const front *f, const source *s) {
  return f->kernel->access[s->arg] & ABI_WRITES || f->kernel->request->facts.exposed >> s->arg & 1;
}

front_list front_window_layout(front *f, front_list args) {
  const front_array *view = front_array_arg(f, args, 0, "tile");
  source s = {0};
  bool known = find_source(f, view, &s);
  bool is_turned = known && !is_unit_stride(&s, front_stride(f, view, 1)) &&
                   is_unit_stride(&s, front_stride(f, view, 0));
  bool is_packed = known && has_packed_lines(f, &s, view, is_turned ? 0 : 1);
  const ir_value *length = view->parts[FRONT_DIMS + !is_turned];
  front_value answers[] = {
      front_scalar(front_bool(f, is_turned)), front_scalar(front_bool(f, is_packed)),
      front_scalar(front_bool(f, !known || may_change(f, &s))),
      front_scalar(front_bool(f, is_packed && is_whole_units(&s, length, MAX_DEPTH)))};
  return front_list_of(f, 4, answers);
}

static bool is_same_map(const abi_map *a, const abi_map *b) {
  return a->arg == b->arg && a->rows == b->rows && a->columns == b->columns &&
         a->stride == b->stride && a->has_offset == b->has_offset && a->box_rows == b->box_rows &&
         a->box_bytes == b->box_bytes;
}

// Returns its number, or -1 if there is no room.
static int add_map(abi_tiling *tiling, abi_map map) {
  for (int i = 0; i < tiling->map_count; i++)
    if (is_same_map(&tiling->maps[i], &map)) return i;
  if (tiling->map_count == ABI_MAX_MAPS) return -1;
  tiling->maps[tiling->map_count] = map;
  return tiling->map_count++;
}

front_list front_window_map(front *f, front_list args) {
  ir_kernel *kernel = f->kernel;
  const front_array *view = front_array_arg(f, args, 0, "tile");
  front_list none = front_one(f, front_of(FRONT_NIL, 0));
  source s = {0};
  ir_value *stride = front_stride(f, view, 0), *offset = view->parts[FRONT_OFFSET];
  if (!find_source(f, view, &s) || !has_packed_lines(f, &s, view, 1) || may_change(f, &s) ||
      !(kernel->request->facts.small >> s.arg & 1) || !is_natural(&s, stride, MAX_DEPTH))
    return none;
  int steps[] = {pass_add_formula(kernel, view->parts[FRONT_DIMS]),
                 pass_add_formula(kernel, view->parts[FRONT_DIMS + 1]),
                 pass_add_formula(kernel, stride)};
  if (steps[0] < 0 || steps[1] < 0 || steps[2] < 0) return none;
  bool has_offset = !pass_is_integer(offset, 0) && !is_own(&s, offset, ABI_PARAM_ORIGIN);
  int number =
      add_map(&kernel->tiling,
              (abi_map){(uint16_t)s.arg, (uint8_t)steps[0], (uint8_t)steps[1], (uint8_t)steps[2],
                        has_offset, (uint16_t)front_integer_arg(f, args, 1, "tile")->integer,
                        (uint16_t)front_integer_arg(f, args, 2, "tile")->integer});
  if (number < 0) return none;
  abi_param param = {ABI_PARAM_MAP, BASE_I64, (uint16_t)s.arg, (uint8_t)number};
  front_value answers[] = {front_scalar(ir_param(kernel, IR_I64, param)), front_of(FRONT_NIL, 0)};
  if (has_offset)
    answers[1] = front_scalar(
        front_op2(f, IR_SHR, IR_I64, offset, front_i64(f, __builtin_ctzll((uint64_t)s.unit))));
  return front_list_of(f, 2, answers);
}
