// Passes for kernels that have compound elements. They see an address as
//
//   pointer + stride * record + field        ps[i].id is ps + 28 * i + 24
//
// where the stride and the field are constants, in bytes.
#include "compiler/opt/range.h"

enum { MAX_DEPTH = 8, MAX_CONSTANT = 1 << 28, MAX_SEARCHED = 400, VECTOR_BYTES = 16 };

typedef struct {
  ir_value *pointer;
  int64_t stride, field; // the stride is 0 if the address is a constant
} address;

static int64_t common_factor(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

static int size_of(const ir_value *pointer) { return base_dtypes[pointer->dtype].size; }

// Whether `scale` times the value is a constant that is small enough to add up with others.
static bool is_modest(const ir_value *value, int64_t scale) {
  int64_t product = 0;
  return ir_is_constant(value) && !__builtin_mul_overflow(value->integer, scale, &product) &&
         product > -MAX_CONSTANT && product < MAX_CONSTANT;
}

static bool is_sum(const ir_value *value) { return value->op == IR_ADD || value->op == IR_SUB; }

// A product that wraps is still a multiple of its factor only if that is a power of 2.
static bool is_scaled(const ir_value *value, int64_t scale) {
  return value->op == IR_MUL && is_modest(value->args[1], scale) && value->args[1]->integer &&
         (value->no_wrap || pass_log2(value->args[1]) >= 0);
}

static void add_terms(address *sum, const ir_value *value, int64_t scale, int depth) {
  if (is_modest(value, scale)) {
    sum->field += value->integer * scale;
  } else if (depth && is_sum(value)) {
    add_terms(sum, value->args[0], scale, depth - 1);
    add_terms(sum, value->args[1], value->op == IR_SUB ? -scale : scale, depth - 1);
  } else if (depth && is_scaled(value, scale)) {
    add_terms(sum, value->args[0], scale * value->args[1]->integer, depth - 1);
  } else {
    sum->stride = common_factor(sum->stride, scale);
  }
}

static address address_of(const ir_value *access) {
  address found = {.pointer = access->args[0]};
  add_terms(&found, access->args[1], size_of(found.pointer), MAX_DEPTH);
  while (found.pointer->op == IR_RECAST &&
         size_of(found.pointer) <= size_of(found.pointer->args[0]))
    found.pointer = found.pointer->args[0];
  return found;
}

// --- Loading a field where it is used ---

static int bytes_moved(const ir_value *access) {
  bool is_vector = access->op == IR_LOAD_VECTOR || access->op == IR_STORE_VECTOR;
  return is_vector ? VECTOR_BYTES : size_of(access->args[0]);
}

static bool may_change(const ir_kernel *kernel, const ir_value *write, const ir_value *load) {
  if (ir_has(write, IR_ORDERS)) return true;
  address a = address_of(write), b = address_of(load);
  if (a.pointer != b.pointer) return !pass_are_apart(kernel, a.pointer, b.pointer);
  int64_t stride = common_factor(a.stride, b.stride);
  if (!stride) stride = MAX_CONSTANT;
  int64_t past = ((a.field - b.field) % stride + stride) % stride;
  return past < bytes_moved(load) || stride - past < bytes_moved(write);
}

typedef struct {
  ir_kernel *kernel;
  const ir_value *load;
  int *searched; // by block: the id of the last load whose way went through it, plus one
  const ir_block **pending;
} sinker;

// Whether nothing on any way from the load to the start of a block changes what it would read.
static bool is_way_clear(const sinker *s, const ir_block *to) {
  int budget = MAX_SEARCHED, count = 0, mark = s->load->id + 1;
  for (const ir_block *block = to; block; block = count ? s->pending[--count] : NULL) {
    bool is_first = block == s->load->block;
    const ir_value *value = block == to ? NULL : is_first ? s->load : block->first;
    for (; value; value = value->next)
      if (--budget < 0 ||
          (ir_has(value, IR_WRITES | IR_ORDERS) && may_change(s->kernel, value, s->load)))
        return false;
    for (int p = 0; !is_first && p < block->predecessor_count; p++) {
      const ir_block *from = block->predecessors[p];
      if (--budget < 0) return false;
      if (s->searched[from->id] != mark) s->pending[count++] = from;
      s->searched[from->id] = mark;
    }
  }
  return true;
}

static ir_block *common_dominator(ir_block *a, ir_block *b) {
  while (a && !ir_dominates(a, b))
    a = a->shortcut && !ir_dominates(a->shortcut, b) ? a->shortcut : a->dominator;
  return a ? a : b;
}

// By id, the last block that comes before all the uses of each load.
static ir_block **find_uses(ir_kernel *kernel) {
  ir_block **uses = IR_NEW(kernel, ir_block *, kernel->value_count);
  IR_EACH_VALUE(kernel, user) {
    for (int i = 0; i < user->count; i++) {
      if (user->args[i]->op != IR_LOAD) continue;
      ir_block *at = user->op == IR_PHI ? user->block->predecessors[i] : user->block;
      uses[user->args[i]->id] = common_dominator(uses[user->args[i]->id], at);
    }
  }
  return uses;
}

// A record of 8 or 16 bytes may be a single load on a GPU, so it stays whole.
static bool is_worth_sinking(const ir_kernel *kernel, const ir_value *load) {
  int64_t stride = address_of(load).stride;
  bool is_one_load =
      kernel->request->target == COMPILER_CUDA && stride && VECTOR_BYTES % stride == 0;
  return !is_one_load && load->args[0]->space != IR_LOCAL;
}

bool pass_sink(ir_kernel *kernel) {
  if (!kernel->has_compounds) return false;
  ir_block **uses = find_uses(kernel);
  sinker s = {kernel, .searched = IR_NEW(kernel, int, kernel->block_count),
              .pending = IR_NEW(kernel, const ir_block *, kernel->block_count)};
  bool changed = false;
  for (int b = kernel->block_count - 1; b >= 0; b--) {
    ir_block *block = kernel->blocks[b];
    for (ir_value *load = block->last, *previous; load; load = previous) {
      previous = load->previous;
      ir_block *to = load->op == IR_LOAD ? uses[load->id] : NULL;
      while (to && to != block && (to->loop != block->loop || ir_is_header(to))) to = to->dominator;
      s.load = load;
      if (!to || to == block || !is_worth_sinking(kernel, load) || !is_way_clear(&s, to)) continue;
      ir_remove(load);
      ir_insert(to, ir_first_statement(to), load);
      changed = true;
    }
  }
  return changed;
}

// --- One pointer for all the fields of a record ---

typedef struct {
  ir_kernel *kernel;
  ir_value *at; // new values go before it
} builder;

static ir_value *times(const builder *b, ir_value *value, int64_t factor) {
  if (!value || factor == 1) return value;
  return pass_insert(b->kernel, b->at, IR_MUL, IR_I64, value,
                     ir_integer(b->kernel, IR_I64, factor));
}

// The terms that add_terms finds not to be constants, in units of `stride`; NULL if there are none.
// What it can leave as it is, it does, since others may use that too.
static ir_value *record_of(const builder *b, ir_value *value, int64_t scale, int64_t stride,
                           int depth) {
  if (is_modest(value, scale)) return NULL;
  if (scale != stride && scale % stride == 0 && depth && is_sum(value)) {
    address inner = {0};
    add_terms(&inner, value, scale, depth);
    if (!inner.field) return times(b, value, scale / stride);
  }
  if (depth && is_scaled(value, scale))
    return record_of(b, value->args[0], scale * value->args[1]->integer, stride, depth - 1);
  if (!depth || !is_sum(value)) return times(b, value, scale / stride);
  ir_value *left = record_of(b, value->args[0], scale, stride, depth - 1);
  ir_value *right = record_of(b, value->args[1], scale, stride, depth - 1);
  if (left == value->args[0] && right == value->args[1]) return value;
  if (!right) return left;
  if (left) return pass_insert(b->kernel, b->at, value->op, IR_I64, left, right);
  return times(b, right, value->op == IR_SUB ? -1 : 1);
}

static int alignment_of(const ir_kernel *kernel, address found) {
  const ir_value *pointer = found.pointer;
  bool is_aligned = pointer->op == IR_PARAM
                        ? kernel->request->facts.aligned >> pointer->param.arg & 1
                        : pointer->op == IR_ADDRESS;
  return (int)common_factor(found.stride, is_aligned ? VECTOR_BYTES : size_of(pointer));
}

static void split_access(ir_kernel *kernel, ir_value *access, address found) {
  const builder b = {kernel, access};
  ir_value *typed = access->args[0];
  ir_value *record = record_of(&b, access->args[1], size_of(typed), found.stride, MAX_DEPTH);
  record = pass_regroup(kernel, access, record);
  // It may be a little outside the array, but then not far enough to overflow.
  if (range_is_small(kernel, found.pointer) && found.field > -COMPILER_SMALL &&
      found.field < COMPILER_SMALL) {
    record = pass_insert(kernel, access, IR_CONVERT, IR_I32, record, NULL);
    record = pass_insert(kernel, access, IR_CONVERT, IR_I64, record, NULL);
  }
  ir_value *bytes = times(&b, record, found.stride);
  bytes->no_wrap = true;
  ir_value *start = pass_insert(kernel, access, IR_ADVANCE, IR_POINTER, found.pointer, bytes);
  start->dtype = found.pointer->dtype;
  start->space = typed->space;
  start->element = alignment_of(kernel, found);
  start->name = "element";
  if (start->dtype != typed->dtype) {
    start = pass_insert(kernel, access, IR_RECAST, IR_POINTER, start, NULL);
    start->dtype = typed->dtype;
    start->space = typed->space;
  }
  access->args[0] = start;
  access->args[1] = ir_integer(kernel, IR_I32, found.field / size_of(typed));
}

bool pass_records(ir_kernel *kernel) {
  bool changed = false;
  IR_EACH_VALUE(kernel, access) {
    if (!kernel->has_compounds || !ir_has(access, IR_ACCESS)) continue;
    address found = address_of(access);
    ir_space space = found.pointer->space;
    if (found.stride <= size_of(access->args[0]) || found.stride < size_of(found.pointer) ||
        (space != IR_GLOBAL && space != IR_SHARED) || found.field != (int32_t)found.field)
      continue;
    split_access(kernel, access, found);
    changed = true;
  }
  return changed;
}
