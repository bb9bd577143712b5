// Has the accesses at one index share its offset in bytes, in a kernel that has checks.
//
// Each check ends one of NVRTC's blocks. NVRTC then widens an index in one block and scales it
// again in each of the others, and the assembler no longer sees a multiplication that it can join
// to the pointer's addition: three instructions for one. An IR_BYTES is opaque to it, and stays
// whole:
//
//   check v; x[v], y[v + 1]        check v; b = BYTES(v, 4); ADVANCE(x, b)[0], ADVANCE(y, b)[1]
//
// An index into a small buffer is known from its low 32 bits, as is what it adds a constant to.
#include "compiler/opt/range.h"

enum { MAX_DEPTH = 5, SIZES = 4 };

// A segment is a run of statements with no check among them.
typedef struct {
  int segment, used_in;   // where it is computed; where it was last a base, or 0
  bool is_split;          // NVRTC would scale it more than once
  ir_value *bytes[SIZES]; // the latest, by the log of the element's size
} index_info;

typedef struct {
  ir_kernel *kernel;
  index_info *infos;  // by id
  bool *stays_rolled; // by header: it has a second way out, and no constant limit
} sharer;

static bool is_candidate(const ir_kernel *kernel, const ir_value *value) {
  return (value->op == IR_LOAD || value->op == IR_STORE || value->op == IR_ATOMIC) &&
         value->args[0]->op == IR_PARAM && range_is_small(kernel, value->args[0]);
}

// Whether NVRTC may do better, by stepping a pointer through a loop or by unrolling it.
static bool follows_counter(const ir_value *value, int depth) {
  if (value->op == IR_PHI) return ir_is_header(value->block);
  if (!ir_has(value, IR_PURE)) return false;
  for (int i = 0; i < value->count; i++)
    if (depth == 0 || follows_counter(value->args[i], depth - 1)) return true;
  return false;
}

static bool is_shareable(const sharer *s, const ir_value *base) {
  if (!base->block) return ir_has(base, IR_QUERY);
  if (base->op == IR_PHI && ir_is_header(base->block)) return s->stays_rolled[base->block->id];
  return !base->block->loop || !follows_counter(base, MAX_DEPTH);
}

static bool has_constant_limit(const ir_block *header) {
  const ir_value *test = header->condition;
  return header->exit == IR_BRANCH && (test->op == IR_LT || test->op == IR_LE) &&
         (ir_is_constant(test->args[0]) || ir_is_constant(test->args[1]));
}

static void survey(sharer *s) {
  int segment = 0;
  for (int b = 0; b < s->kernel->block_count; b++) {
    const ir_block *block = s->kernel->blocks[b], *loop = block->loop;
    bool leaves = false;
    segment++;
    for (const ir_value *value = block->first; value; value = value->next) {
      segment += ir_has(value, IR_CHECKS);
      leaves |= ir_has(value, IR_CHECKS);
      s->infos[value->id].segment = segment;
      if (!is_candidate(s->kernel, value)) continue;
      const ir_value *base = pass_place_of(value->args[1]).base;
      index_info *info = &s->infos[base->id];
      int before = info->used_in ? info->used_in : base->op == IR_LOAD ? info->segment : segment;
      const ir_value *index = value->args[1];
      bool may_wrap = index != base && ir_has(index, IR_WRAPS) && !index->no_wrap;
      info->is_split |= before != segment || may_wrap;
      info->used_in = segment;
    }
    for (int i = 0; loop && loop != block && i < ir_successor_count(block); i++)
      leaves |= !ir_in_loop(block->successors[i], loop);
    if (loop && leaves && !has_constant_limit(loop)) s->stays_rolled[loop->id] = true;
  }
}

static bool share(sharer *s, ir_value *access) {
  ir_kernel *kernel = s->kernel;
  ir_value *pointer = access->args[0];
  pass_place at = pass_place_of(access->args[1]);
  index_info *info = &s->infos[at.base->id];
  int size = base_dtypes[pointer->dtype].size;
  if (!info->is_split || !is_shareable(s, at.base)) return false;
  if (at.base->op == IR_LOAD && at.base->type == IR_I64) return false; // it needs no widening
  ir_value **bytes = &info->bytes[__builtin_ctz((unsigned)size)];
  if (!*bytes || !ir_dominates((*bytes)->block, access->block)) {
    // NVRTC would not take it out of a loop.
    if (access->block->loop != (at.base->block ? at.base->block->loop : NULL)) return false;
    *bytes = pass_insert(kernel, access, IR_BYTES, IR_I64,
                         at.base->type == IR_I32
                             ? at.base
                             : pass_insert(kernel, access, IR_CONVERT, IR_I32, at.base, NULL),
                         ir_integer(kernel, IR_I32, size));
    (*bytes)->name = at.base->name ? ir_format(kernel, "%s_bytes", at.base->name) : "bytes";
  }
  ir_value *moved = pass_insert(kernel, access, IR_ADVANCE, IR_POINTER, pointer, *bytes);
  moved->dtype = pointer->dtype;
  moved->space = pointer->space;
  moved->element = size;
  access->args[0] = moved;
  access->args[1] = ir_integer(kernel, IR_I32, at.offset);
  return true;
}

bool pass_addresses(ir_kernel *kernel) {
  if (!pass_has_checks(kernel)) return false;
  sharer s = {kernel, IR_NEW(kernel, index_info, kernel->value_count),
              IR_NEW(kernel, bool, kernel->block_count)};
  survey(&s);
  bool changed = false;
  IR_EACH_VALUE(kernel, value)
    if (is_candidate(kernel, value)) changed |= share(&s, value);
  return changed;
}
