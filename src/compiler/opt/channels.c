// Makes a short last axis a constant, where each thread takes a whole run of it, as in rgb[y][x][c]
// or points[i][2]. The threads of a row are then a known distance apart, so a CPU can load their
// elements as vectors. The length becomes a premise.
#include "compiler/opt/measure.h"

enum { MAX_CHANNELS = 4, MIN_RUNS = 256, MAX_DEPTH = 5 };

static bool is_last_axis(const ir_kernel *kernel, const ir_value *value) {
  return value->op == IR_PARAM && value->param.kind == ABI_PARAM_DIM && value->param.axis > 0 &&
         value->param.axis == kernel->args[value->param.arg].rank - 1;
}

// The last axis that every term of a sum is a multiple of, or NULL.
static ir_value *common_factor(const ir_kernel *kernel, ir_value *sum, int depth) {
  if (is_last_axis(kernel, sum)) return sum;
  if (!depth || (sum->op != IR_ADD && sum->op != IR_MUL)) return NULL;
  ir_value *left = common_factor(kernel, sum->args[0], depth - 1);
  ir_value *right = common_factor(kernel, sum->args[1], depth - 1);
  if (sum->op == IR_MUL) return right ? right : left;
  return left == right ? left : NULL;
}

static bool is_channel(const ir_value *value) {
  ir_counter counter;
  return ir_is_constant(ir_find_counter(value, &counter) ? counter.start : value);
}

// The length that an index is a multiple of, but for a constant or a loop's counter; or NULL.
static ir_value *run_length(const ir_kernel *kernel, ir_value *index) {
  for (int side = 0; index->op == IR_ADD && side < 2; side++)
    if (is_channel(index->args[side])) return common_factor(kernel, index->args[!side], MAX_DEPTH);
  return common_factor(kernel, index, MAX_DEPTH);
}

// Small matrices come in many shapes, and are not worth a variant for each.
static bool has_many_runs(const ir_kernel *kernel, const ir_value *length) {
  const int64_t *axis = &kernel->request->measures[range_measure(kernel, length)];
  int64_t runs = 1;
  for (int before = 1; before <= length->param.axis && runs < MIN_RUNS; before++)
    runs *= range_min(axis[-before], MIN_RUNS);
  return runs >= MIN_RUNS;
}

static bool assume(ir_kernel *kernel, int measure, int64_t size) {
  measure_proposal proposed;
  measure_begin_proposal(kernel, &proposed);
  for (int sign = -1; sign <= 1; sign += 2)
    proposed.premises[proposed.count++] = (abi_premise){
        .constant = -sign * size, .count = 1, .terms = {{sign, 1, {(uint16_t)measure}}}};
  return measure_adopt(kernel, &proposed);
}

bool pass_channels(ir_kernel *kernel) {
  if (!kernel->request->measures) return false;
  bool changed = false;
  IR_EACH_VALUE(kernel, access) {
    ir_value *length = ir_has(access, IR_ACCESS) ? run_length(kernel, access->args[1]) : NULL;
    int measure = length && !length->replacement ? range_measure(kernel, length) : -1;
    if (measure < 0) continue;
    int64_t channels = kernel->request->measures[measure];
    if (channels < 1 || channels > MAX_CHANNELS || !has_many_runs(kernel, length)) continue;
    if (!assume(kernel, measure, channels)) continue;
    length->replacement = ir_integer(kernel, length->type, channels);
    changed = true;
  }
  return changed;
}
