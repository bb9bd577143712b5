// Regroups the threads of a kernel to which its blocks mean nothing. A strip is one line of threads
// along x, through several blocks side by side. It walks memory in order, and its rows are full
// whatever the shape of the block. A kernel with loops keeps its blocks' other axes, whose threads
// reuse what they load, and joins only enough blocks to fill a row, unless each line has its own
// turns.
#include "compiler/emit/c/cgen.h"

enum { STRIP_THREADS = 512, MAX_THREADS = 1024, MAX_BLOCKS = 160, WIDE_ENOUGH = 128 };

// What a value is of `block_idx_x * block_dim_x + thread_idx_x`.
typedef enum { UNRELATED, THREAD, BLOCK, BLOCK_START, MISUSED } part;

static part part_of(const part *parts, const ir_value *value) {
  if (value->op != IR_THREAD_IDX && value->op != IR_BLOCK_IDX) return parts[value->id];
  if (value->axis != 0) return UNRELATED;
  return value->op == IR_THREAD_IDX ? THREAD : BLOCK;
}

static int64_t factor_of(const ir_value *value) {
  const ir_value *by = ir_last_operand(value);
  if (!ir_is_constant(by)) return 0;
  if (value->op == IR_SHL) return by->integer < 31 ? 1 << by->integer : 0;
  return value->op == IR_MUL ? by->integer : 0;
}

// The whole sum is UNRELATED again, since a strip gives each thread the same one.
static part find_part(const cgen *c, const part *parts, const ir_value *value) {
  bool has[MISUSED + 1] = {0}, related = false;
  for (int i = 0; i < value->count; i++) {
    part operand = part_of(parts, value->args[i]);
    has[operand] = true;
    related |= operand != UNRELATED;
  }
  if (!related) return UNRELATED;
  part first = part_of(parts, value->args[0]);
  if (value->op == IR_CONVERT && ir_is_integer(value->type)) return first;
  if (value->op == IR_ADD && has[THREAD] && has[BLOCK_START]) return UNRELATED;
  return first == BLOCK && factor_of(value) == c->size[0] ? BLOCK_START : MISUSED;
}

static bool ignores_blocks(const cgen *c) {
  for (const ir_array *array = c->kernel->arrays; array; array = array->next)
    if (array->space == IR_SHARED) return false;
  part *parts = IR_NEW(c->kernel, part, c->kernel->value_count);
  IR_EACH_VALUE(c->kernel, value) {
    if (value->op == IR_PRINT || ir_has(value, IR_COLLECTIVE)) return false;
    for (int i = 0; i < value->count; i++)
      if (value->args[i]->op == IR_CLUSTER_RANK) return false;
    parts[value->id] = find_part(c, parts, value);
    if (parts[value->id] == MISUSED) return false;
  }
  IR_EACH_VALUE(c->kernel, phi) { // whose operands may come later
    if (phi->op == IR_PHI && find_part(c, parts, phi) != UNRELATED) return false;
  }
  return true;
}

// The last strip of a line may be short.
static void guard_entry(ir_kernel *kernel) {
  ir_block *entry = kernel->blocks[0], *past = ir_new_block(kernel), *guard = ir_new_block(kernel);
  kernel->blocks[guard->id] = entry;
  kernel->blocks[0] = guard;
  past->exit = IR_RETURN;
  ir_value *args[] = {ir_query(kernel, IR_THREAD_IDX, IR_I32, 0),
                      ir_query(kernel, IR_STRIP, IR_I32, 0)};
  ir_value *inside = ir_new(kernel, IR_LT, IR_BOOL, 2, args);
  ir_insert(guard, NULL, inside);
  ir_branch(kernel, guard, inside, entry, past);
}

// Whether some loop takes a number of turns that differs between lines, and not within one.
static bool loops_by_line(const cgen *c) {
  for (int i = 0; i < c->kernel->block_count; i++) {
    const ir_block *header = c->kernel->blocks[i];
    if (!ir_is_header(header) || !header->condition) continue;
    bool follows[3] = {0};
    ir_walk walk = ir_begin_walk(c->kernel);
    ir_walk_add(&walk, header->condition);
    for (const ir_value *value; (value = ir_walk_next(&walk));) {
      if (value->op == IR_THREAD_IDX) follows[value->axis] = true;
      for (int a = 0; a < value->count; a++) ir_walk_add(&walk, value->args[a]);
    }
    if (!follows[0] && (follows[1] || follows[2])) return true;
  }
  return false;
}

// The blocks to put side by side, or 0 to leave them alone.
static int count_blocks(const cgen *c, bool one_line) {
  int width = c->size[0], count = 1;
  if (width == 1) return 0;
  if (one_line) {
    bool is_strip = width == c->threads && width >= WIDE_ENOUGH && width % CGEN_WARP == 0;
    return is_strip ? 0 : STRIP_THREADS / width;
  }
  while (count * width % CGEN_WARP) count *= 2;
  return count > 1 && count * c->threads <= MAX_THREADS ? count : 0;
}

void cgen_make_strips(cgen *c) {
  ir_kernel *kernel = c->kernel;
  bool one_line = !c->loops || (kernel->block_count <= MAX_BLOCKS && loops_by_line(c));
  int count = count_blocks(c, one_line);
  if (!count || !ignores_blocks(c)) return;
  for (int i = 0; i < kernel->leaf_count && one_line; i++) {
    ir_value *leaf = kernel->leaves[i];
    if (leaf->op == IR_THREAD_IDX && leaf->axis && !leaf->replacement)
      ir_replace(leaf, ir_query(kernel, IR_STRIP, leaf->type, leaf->axis));
  }
  guard_entry(kernel);
  ir_clean(kernel);
  ir_inspect(kernel, "strips");
  c->strip_blocks = count;
  c->size[0] *= count;
  if (one_line) c->size[1] = c->size[2] = 1;
  c->threads = c->size[0] * c->size[1] * c->size[2];
}
