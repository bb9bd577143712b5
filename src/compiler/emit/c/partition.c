// Cuts each block into segments, and decides which values need an array.
//
// All threads finish one segment before any starts the next, and within one the lanes of a row run
// in any order. So a block is cut wherever threads must see each other's work (a collective, or a
// load that may follow a store), and between work that vectorises and work that does not:
//   v = x[i] * 2 | s = sin(v) | y[i] = s + ...        vector | scalar | vector
// A value that crosses a cut is stored in an array with an element for each thread, unless it is
// cheaper to make again. That costs time, so a short run stays with its neighbour.
#include "compiler/emit/c/lockstep.h"
#include "compiler/emit/c/maths.h"

enum {
  MAX_REMADE = 32,  // values, for one that is made again wherever it is needed
  WORTH_A_LOOP = 8, // operations that repay a segment of their own
  MAX_STORES = 16,
  GATHER_COST = 3, // these two are in operations for each thread
  SHARED_LINE_SAVING = 8,
  NEAR_STRIDE = 4, // in elements
  TURNS = 8,       // an estimate of those of any loop
};

typedef struct {
  lockstep *l;
  const ir_block *block;
  cgen_segment *segment;
  const ir_value *stores[MAX_STORES]; // the segment's
  int store_count;
  bool checks; // its threads make some
  bool fenced; // it holds a barrier, which only pure values may follow
} partitioner;

static cgen_variation operand_variation(const lockstep *l, const ir_value *value, int which) {
  return cgen_variation_at(l, value->args[which], value->block);
}

// Whether it could crash in a lane that is not in the group.
static bool is_guarded(const lockstep *l, const ir_value *value) {
  if (cgen_is_speculated(l, value)) return false;
  if (cgen_is_load(value)) return true;
  if (!ir_has(value, IR_DIVIDES) || ir_is_float(value->type)) return false;
  return !ir_is_constant(value->args[1]) || value->args[1]->integer <= 0;
}

// Integers and booleans that come from the thread's indices and from scalars are cheaper to make
// again than to store, and then the C compiler can see how they step.
static int remaking_cost(const lockstep *l, const ir_value *value) {
  if (!ir_has(value, IR_PURE) || is_guarded(l, value) || value->op == IR_COPY) return 0;
  int remake_cost = 1;
  for (int i = 0; i < value->count; i++) {
    const ir_value *operand = value->args[i];
    if (cgen_outlives_loop(l, operand, value->block)) return 0;
    if (ir_has(operand, IR_LEAF) || cgen_is_uniform(l, operand)) continue;
    if (!cgen_value_of(l, operand)->remake_cost) return 0;
    remake_cost += cgen_value_of(l, operand)->remake_cost;
  }
  return remake_cost <= MAX_REMADE && !ir_is_float(value->type) ? remake_cost : 0;
}

bool cgen_is_threads_work(const lockstep *l, const ir_value *value) {
  return value->op != IR_PHI && value->op != IR_BARRIER && !cgen_is_uniform(l, value) &&
         !cgen_value_of(l, value)->remake_cost;
}

bool cgen_checks_row(const lockstep *l, const ir_value *check) {
  if (operand_variation(l, check, 0).level != CGEN_VARYING && check->op == IR_CHECK) return true;
  return check->op == IR_CHECK_INDEX && operand_variation(l, check, 0).linear &&
         operand_variation(l, check, 1).level != CGEN_VARYING;
}

// The elements between one lane's access and the next's, or -1 if that is not one number.
static int64_t access_stride(const lockstep *l, const ir_value *access) {
  cgen_variation index = operand_variation(l, access, 1);
  if (operand_variation(l, access, 0).level == CGEN_VARYING || !index.linear) return -1;
  if (access->args[0]->space == IR_LOCAL && !l->interleaved) return index.stride ? -1 : 1;
  return index.stride < 0 ? -index.stride : index.stride;
}

static bool is_scalar_only(const lockstep *l, const ir_value *value) {
  if (ir_has(value, IR_CHECKS)) return !cgen_checks_row(l, value);
  if (value->op == IR_STORE) return access_stride(l, value) < 1;
  if (cgen_is_load(value)) return operand_variation(l, value, 0).level == CGEN_VARYING;
  if (ir_has(value, IR_PURE) && cgen_value_of(l, value)->variation.level == CGEN_BY_ROW)
    return false;
  return value->op == IR_ATOMIC || value->op == IR_PRINT || cgen_calls_library(value) ||
         is_guarded(l, value);
}

static bool needs_own_segment(const ir_value *value) {
  return (ir_has(value, IR_COLLECTIVE) && value->op != IR_SHUFFLE) || value->op == IR_FENCE ||
         value->op == IR_SCANNED;
}

static bool may_overlap(const lockstep *l, const ir_value *a, const ir_value *b) {
  if (a->space != b->space) return false;
  if (a == b || !ir_has(a, IR_LEAF) || !ir_has(b, IR_LEAF)) return true;
  if (a->op == IR_PARAM) return !l->c->kernel->request->facts.distinct;
  return a->array->count == 0 && b->array->count == 0; // dynamic shared arrays overlay
}

static const ir_value *without_offset(const ir_value *index) {
  return index->op == IR_ADD && ir_is_constant(index->args[1]) ? index->args[0] : index;
}

// Scalar loads go ahead of a segment, and a C compiler that is told that lanes are independent may
// regroup strided accesses, so neither may follow a store that it could overlap.
static bool follows_store(const partitioner *p, const ir_value *access) {
  for (int i = 0; i < p->store_count; i++) {
    const ir_value *store = p->stores[i];
    if (!may_overlap(p->l, store->args[0], access->args[0])) continue;
    if (cgen_is_uniform(p->l, access)) return true;
    if (p->segment->kind == CGEN_SCALAR) continue;
    bool in_step = access_stride(p->l, store) == 1 && access_stride(p->l, access) == 1;
    if (in_step && !p->l->c->kernel->recasts) continue; // whose elements may differ in size
    // Stores to x[k], x[k + 1] and so on fill one record, in whatever order.
    bool same_record = access->op == IR_STORE && store->args[0] == access->args[0] &&
                       without_offset(store->args[1]) == without_offset(access->args[1]);
    if (!same_record) return true;
  }
  return false;
}

// The operations from `value` on that could be one vector segment.
static int vector_run(const lockstep *l, const ir_value *value) {
  int weight = 0;
  for (; value && weight < WORTH_A_LOOP && !needs_own_segment(value); value = value->next) {
    if (!cgen_is_threads_work(l, value)) continue;
    if (is_scalar_only(l, value)) break;
    weight++;
  }
  return weight;
}

static void open_segment(partitioner *p, const ir_value *first) {
  cgen_segment *segment = IR_NEW(p->l->c->kernel, cgen_segment, 1);
  *segment = (cgen_segment){.block = p->block, .first = first};
  if (p->segment) p->segment->end = first;
  *(p->segment ? &p->segment->next : &cgen_block_of(p->l, p->block)->segments) = segment;
  p->segment = segment;
  p->store_count = 0;
  p->checks = p->fenced = false;
}

static bool must_cut(const partitioner *p, const ir_value *value) {
  const lockstep *l = p->l;
  const cgen_segment *segment = p->segment;
  if (value->op == IR_BARRIER) return false;
  if (p->fenced && !ir_has(value, IR_PURE)) return true;
  if (segment->kind == CGEN_COLLECTIVE || needs_own_segment(value) || value->op == IR_SHUFFLE)
    return true;
  if (ir_has(value, IR_ACCESS) && (p->store_count == MAX_STORES || follows_store(p, value)))
    return true;
  // A scalar access may be safe only because of a check that the threads make before it.
  if (cgen_is_uniform(l, value)) {
    if (value->op == IR_STORE) return segment->weight > 0;
    return p->checks && is_guarded(l, value);
  }
  if (!cgen_is_threads_work(l, value)) return false;
  if (is_scalar_only(l, value))
    return segment->kind != CGEN_SCALAR && segment->weight >= WORTH_A_LOOP;
  bool gathers = cgen_is_load(value) && access_stride(l, value) < 0;
  return segment->kind == CGEN_SCALAR && !gathers && vector_run(l, value) >= WORTH_A_LOOP;
}

static void add_value(partitioner *p, const ir_value *value) {
  lockstep *l = p->l;
  cgen_value *info = cgen_value_of(l, value);
  if (!cgen_is_uniform(l, value)) info->remake_cost = remaking_cost(l, value);
  if (must_cut(p, value)) open_segment(p, value);
  cgen_segment *segment = p->segment;
  info->segment = segment;
  info->speculates = info->variation.speculative;
  for (int i = 0; info->remake_cost && i < value->count; i++)
    info->speculates |= cgen_value_of(l, value->args[i])->speculates;
  segment->speculates |= info->speculates && !info->remake_cost;
  info->spilled = value->op == IR_COPY;
  if (value->op == IR_BARRIER) {
    p->fenced = true;
  } else if (needs_own_segment(value)) {
    segment->kind = CGEN_COLLECTIVE;
    info->spilled = value->type != IR_VOID && !cgen_is_uniform(l, value);
  } else if (cgen_is_threads_work(l, value)) {
    segment->weight++;
    if (is_scalar_only(l, value))
      segment->kind = CGEN_SCALAR;
    else if (segment->kind == CGEN_PURE &&
             (ir_has(value, IR_WRITES | IR_STOPS) || is_guarded(l, value)))
      segment->kind = CGEN_VECTOR;
    p->checks |= ir_has(value, IR_STOPS);
    if (ir_has(value, IR_WRITES)) p->stores[p->store_count++] = value;
  }
}

static void add_exit(partitioner *p) {
  lockstep *l = p->l;
  const ir_block *block = p->block;
  int moves = 0;
  if (block->exit == IR_JUMP && !cgen_block_of(l, block->successors[0])->finishes)
    IR_EACH_PHI(block->successors[0], phi) moves += !cgen_is_uniform(l, phi);
  bool tests =
      block->condition && cgen_variation_at(l, block->condition, block).level != CGEN_UNIFORM;
  // A test that bounds can settle has a segment to itself, so that it can be skipped. A shuffle's
  // operand is safe from the moves, since it is a copy.
  if (p->segment->kind == CGEN_COLLECTIVE || (tests && cgen_has_bounds(l, block->condition)))
    open_segment(p, NULL);
  p->segment->moves = moves > 0;
  p->segment->tests = tests;
  p->segment->weight += moves + tests;
}

static void use(lockstep *l, const ir_value *value, cgen_segment *segment) {
  cgen_value *info = cgen_value_of(l, value);
  segment->speculates |= info->speculates;
  if (!value->block || cgen_is_uniform(l, value) || info->remake_cost) return;
  info->spilled |= info->segment != segment;
}

static void find_spills(lockstep *l, const ir_block *block) {
  cgen_segment *last = cgen_block_of(l, block)->segments;
  while (last->next) last = last->next;
  for (const ir_value *value = block->first; value; value = value->next) {
    if (value->op == IR_PHI) cgen_value_of(l, value)->spilled = !cgen_is_uniform(l, value);
    for (int i = 0; value->op != IR_PHI && i < value->count; i++)
      use(l, value->args[i], cgen_value_of(l, value)->segment);
  }
  if (last->tests) use(l, block->condition, last);
  if (!last->moves) return;
  int edge = ir_edge_index(block, block->successors[0]);
  IR_EACH_PHI(block->successors[0], phi) use(l, phi->args[edge], last);
}

// What the segment saves over scalar code, in operations for each thread. Neighbouring accesses in
// a loop count most, since one thread at a time would use one element of each cache line.
static int saving(const lockstep *l, const cgen_segment *segment) {
  int total = segment->kind == CGEN_SCALAR ? -1 : segment->weight;
  for (const ir_value *value = segment->first; value != segment->end; value = value->next) {
    if (segment->kind == CGEN_SCALAR) total -= cgen_value_of(l, value)->spilled;
    if (!ir_has(value, IR_ACCESS) || cgen_is_uniform(l, value)) continue;
    int64_t stride = access_stride(l, value);
    // The fields of large records are moved a lane at a time too.
    bool is_far = stride < 0 || (stride > NEAR_STRIDE && l->c->kernel->has_compounds);
    if (is_far && segment->kind != CGEN_SCALAR) total -= GATHER_COST;
    bool shares_lines = stride > 0 && stride <= NEAR_STRIDE && value->args[0]->space == IR_GLOBAL;
    if (shares_lines && value->block->loop) total += SHARED_LINE_SAVING;
  }
  return total;
}

bool cgen_partition(lockstep *l) {
  for (int place = 0; place < l->length; place++) {
    partitioner p = {.l = l, .block = l->layout[place]};
    const ir_value *value = ir_first_statement(p.block);
    for (open_segment(&p, value); value; value = value->next) add_value(&p, value);
    add_exit(&p);
  }
  for (int place = 0; place < l->length; place++) find_spills(l, l->layout[place]);
  IR_EACH_VALUE(l->c->kernel, value) {
    if (ir_has(value, IR_COLLECTIVE)) return true;
  }
  double total = 0;
  for (int place = 0; place < l->length; place++) {
    const ir_block *block = l->layout[place];
    double turns = 1;
    for (const ir_block *loop = block->loop; loop; loop = loop->outer) turns *= TURNS;
    for (const cgen_segment *s = cgen_block_of(l, block)->segments; s; s = s->next) {
      if (s->weight) total += turns * saving(l, s);
    }
  }
  return total > 0;
}
