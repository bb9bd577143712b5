// Unrolls the counted loops that still have checks, which NVRTC will not, as each check is a way
// out. A copy that takes several turns at once goes ahead of the loop. It loads the indices of all
// those turns first, and tests them together:
//
//   while j + 3 < n do                                while j < n do
//     a, b, c, d = at[j], ..., at[j + 3]                check at[j]
//     if max(a, b, c, d) >= #x then break end           x[at[j]] = 1
//     x[a], x[b], x[c], x[d] = 1, 1, 1, 1               j = j + 1
//     j = j + 4                                       end
//   end
//
// The invariant: the copy leaves only between turns, having done nothing of the next. So the loop
// itself, which takes the turns left over, also finds any fault, and reports it as it always did.
//
// An early load must be safe before the checks of the turns that it overtakes. Whatever proved it
// safe rests on the checks before it in its own turn, which are tested before it here too, and on
// the counter's range. So that range must owe nothing to the checks: see trip.c.
#include "compiler/opt/batch.h"
#include "compiler/opt/trip.h"

// Sizes count values. A loop of up to TINY takes 8 turns at once while it can, and then 4.
enum { TINY = 16, MAX_SIZE = 64, MAX_WHOLE = 400, MAX_GROWTH = 4000 };
enum { MAX_TURNS = 16, MAX_BATCHES = 4, MAX_EARLY_DEPTH = 8, MAX_UNROLLED_BY_NVRTC = 256 };

typedef struct {
  ir_block *header, **blocks;
  int block_count, size;
  uint32_t block_capacity;
  trip trip;
  bool writes, branches, has_side_exit, uses_local_array;
  batch batches[MAX_BATCHES]; // those that are tested early
  int batch_count;
  bool is_whole; // its one copy takes all its turns
  int widths[2]; // the turns that each copy takes at once, or 0
} loop;

typedef struct {
  ir_kernel *kernel;
  ir_copier copier;
  ir_value ***early; // by id, and then by turn: a value of the loop as the tests computed it
  ir_block *tail;    // the open block to which code is being added
} unroller;

// Returns whether the loop is innermost, has checks, and is fit to be copied.
static bool survey(ir_kernel *kernel, ir_block *const *order, loop *l) {
  bool has_checks = false;
  for (ir_block *block = l->header; block; block = pass_next_in_loop(order, l->header, block)) {
    if (block->loop != l->header || l->block_count == MAX_SIZE) return false;
    IR_PUSH(kernel, l->blocks, l->block_count, l->block_capacity, block);
    l->branches |= block != l->header && block->exit == IR_BRANCH;
    for (int s = 0; block != l->header && s < ir_successor_count(block); s++)
      l->has_side_exit |= !ir_in_loop(block->successors[s], l->header);
    for (const ir_value *value = ir_first_statement(block); value; value = value->next) {
      if (++l->size > MAX_SIZE || ir_has(value, IR_COLLECTIVE)) return false;
      if (block == l->header && !ir_has(value, IR_PURE)) return false;
      has_checks |= ir_has(value, IR_CHECKS);
      l->writes |= ir_has(value, IR_WRITES | IR_ORDERS);
      l->uses_local_array |= ir_has(value, IR_ACCESS) && value->args[0]->space == IR_LOCAL;
    }
  }
  return has_checks;
}

static bool runs_every_turn(const loop *l, const ir_block *block) {
  return ir_dominates(block, l->header->predecessors[!l->trip.counter.entry]);
}

static bool can_be_early(const ir_kernel *kernel, const loop *l, const ir_value *value, int depth) {
  if (!value || value == l->trip.phi || ir_is_invariant(value, l->header)) return true;
  bool is_fixed =
      ir_has(value, IR_PURE) ||
      (value->op == IR_LOAD && (!l->writes || pass_is_read_only(kernel, value->args[0])));
  if (depth == 0 || !is_fixed || !runs_every_turn(l, value->block)) return false;
  for (int i = 0; i < value->count; i++)
    if (!can_be_early(kernel, l, value->args[i], depth - 1)) return false;
  return true;
}

static bool can_test_early(const ir_kernel *kernel, const loop *l, const batch *found) {
  for (const batch_term *term = found->terms; term < found->terms + found->term_count; term++)
    if (!can_be_early(kernel, l, term->base, MAX_EARLY_DEPTH) ||
        !can_be_early(kernel, l, term->length, MAX_EARLY_DEPTH))
      return false;
  return found->term_count * MAX_TURNS <= BATCH_MAX_TERMS;
}

// A batch under an `if` can be tested early all the same, at the risk of a needless trip to the
// slower loop. That pays if the `if` looks at its one index: for a sentinel, which the test then
// lets by, or for another index, as in `if j ~= i`.
static bool suit_guard(const ir_kernel *kernel, batch *found) {
  const ir_block *block = found->checks[0]->block, *head = block->dominator;
  batch_term *term = found->terms;
  if (block->predecessor_count != 1 || head->exit != IR_BRANCH || found->term_count != 1 ||
      !term->length || !ir_has(head->condition, IR_COMPARES))
    return false;
  const ir_value *test = head->condition;
  batch_guard guard;
  if (batch_find_guard(test, block == head->successors[0], term, &guard))
    return batch_excuse(kernel, term, guard);
  int side = test->args[1] == term->base;
  return test->args[side] == term->base && !ir_has(test->args[!side], IR_LEAF);
}

// Takes batches up to the first that runs on every turn and cannot be tested early. Past a `break`,
// a correct kernel may have left its indices unwritten, so such a loop reads none early.
static void choose_batches(const ir_kernel *kernel, loop *l) {
  l->batch_count = 0;
  if (!l->header->steady || l->has_side_exit) return;
  for (int i = 0; i < l->block_count; i++) {
    bool is_certain = runs_every_turn(l, l->blocks[i]);
    for (ir_value *value = l->blocks[i]->first; value; value = value->next) {
      if (!ir_has(value, IR_CHECKS)) continue;
      if (l->batch_count == MAX_BATCHES) return;
      batch *found = &l->batches[l->batch_count];
      batch_find(kernel, value, found);
      bool is_taken = can_test_early(kernel, l, found) && (is_certain || suit_guard(kernel, found));
      if (!is_taken && is_certain) return;
      value = found->checks[found->check_count - 1];
      l->batch_count += is_taken;
    }
  }
}

// NVRTC unrolls whole a loop with constant bounds, and can then keep a local array in registers.
static bool choose_widths(loop *l) {
  int64_t turns = trip_count(&l->trip);
  bool is_short = turns >= 0 && turns <= MAX_UNROLLED_BY_NVRTC;
  if (!l->trip.counter.gain && !l->batch_count) return false;
  if (is_short && (l->uses_local_array || !l->batch_count || turns < 2)) return false;
  if (is_short && turns <= MAX_TURNS && turns * l->size <= MAX_WHOLE) {
    l->widths[0] = (int)turns;
    l->is_whole = true;
  } else {
    bool is_long = l->trip.counter.gain == 1 || l->trip.counter.gain == -1; // else threads share it
    // Rows from data are often short and uneven, and a warp pays for each copy that a lane enters.
    if (l->branches && l->trip.counter.start->op == IR_LOAD) is_long = false;
    l->widths[0] = l->batch_count && l->size <= TINY && is_long ? 8 : 0;
    l->widths[1] = TRIP_MAX_STRIDED_TURNS;
  }
  return true;
}

static ir_value **early_slot(unroller *u, const ir_value *value, int turn) {
  if (!u->early[value->id]) u->early[value->id] = IR_NEW(u->kernel, ir_value *, MAX_TURNS);
  return &u->early[value->id][turn];
}

// What a value will be on a turn. One that does not follow the counter is computed only once.
static ir_value *compute_early(unroller *u, const loop *l, ir_value *value, int turn) {
  if (!value || ir_is_invariant(value, l->header)) return value;
  ir_value **slot = early_slot(u, value, turn);
  if (*slot) return *slot;
  ir_value *copy = ir_copy(u->kernel, value), *first = *early_slot(u, value, 0);
  // A promise may rest on a check that this now comes before.
  if (copy->promise && copy->type == IR_I64) copy->no_wrap = false;
  copy->promise = 0;
  bool is_same = first != NULL;
  for (int i = 0; i < value->count; i++) {
    copy->args[i] = compute_early(u, l, value->args[i], turn);
    is_same = is_same && copy->args[i] == first->args[i];
  }
  if (!is_same) ir_insert(u->tail, NULL, copy);
  return *slot = is_same ? first : copy;
}

static ir_value *append(unroller *u, ir_op op, ir_type type, ir_value *a, ir_value *b) {
  return pass_append(u->kernel, u->tail, op, type, a, b);
}

static void branch(unroller *u, ir_value *test, ir_block *otherwise) {
  ir_block *next = ir_new_block(u->kernel);
  next->location = u->tail->location;
  ir_branch(u->kernel, u->tail, test, next, otherwise);
  u->tail = next;
}

// Whether a value is an i32 that has been widened, and is the same on every turn.
static bool is_fixed_i32(const loop *l, const ir_value *value) {
  return value->op == IR_CONVERT && value->args[0]->type == IR_I32 &&
         ir_is_invariant(value->args[0], l->header);
}

// Finds the row in a flat index, `row * width + column`, if the other two do not change.
static ir_value *find_row(const loop *l, const ir_value *index, ir_value **width,
                          ir_value **column) {
  if (index->op != IR_ADD || index->type != IR_I64) return NULL;
  int side = index->args[1]->op == IR_MUL;
  const ir_value *product = index->args[side];
  if (product->op != IR_MUL) return NULL;
  *column = index->args[!side];
  side = is_fixed_i32(l, product->args[0]);
  *width = product->args[!side];
  const ir_value *row = product->args[side];
  bool is_flat = is_fixed_i32(l, *width) && is_fixed_i32(l, *column) && row->op == IR_CONVERT;
  return is_flat && row->args[0]->type == IR_I32 ? row->args[0] : NULL;
}

// If such an index is good in row 0 and in the greatest row, it is good in those between. A
// negative row counts as 2^31 or more, which is past a small length unless the rows are all one.
static ir_value *test_rows(unroller *u, const loop *l, const batch_term *term, int turns) {
  ir_value *width, *column, *row = find_row(l, term->base, &width, &column), *greatest = NULL;
  if (!row || !batch_is_small(u->kernel, term->length)) return NULL;
  for (int turn = 0; turn < turns; turn++) {
    ir_value *next = append(u, IR_CONVERT, IR_U32, compute_early(u, l, row, turn), NULL);
    greatest = greatest ? append(u, IR_MAX, IR_U32, greatest, next) : next;
  }
  ir_value *first = compute_early(u, l, column, 0), *length = compute_early(u, l, term->length, 0);
  ir_value *offset = append(u, IR_MUL, IR_I64, append(u, IR_CONVERT, IR_I64, greatest, NULL),
                            compute_early(u, l, width, 0));
  ir_value *last = append(u, IR_ADD, IR_I64, offset, first);
  return append(u, IR_AND, IR_BOOL, append(u, IR_BELOW, IR_BOOL, first, length),
                append(u, IR_BELOW, IR_BOOL, last, length));
}

static ir_value *test_early(unroller *u, const loop *l, const batch *tested, int width) {
  bool is_one_index = tested->term_count == 1 && tested->terms->length;
  ir_value *rows = is_one_index ? test_rows(u, l, tested->terms, width) : NULL;
  if (rows) return rows;
  batch_term terms[BATCH_MAX_TERMS];
  int count = 0;
  for (int turn = 0; turn < width; turn++) {
    for (int i = 0; i < tested->term_count; i++, count++) {
      terms[count] = tested->terms[i];
      terms[count].base = compute_early(u, l, terms[count].base, turn);
      terms[count].length = compute_early(u, l, terms[count].length, turn);
    }
  }
  return batch_test(u->kernel, u->tail, NULL, terms, count);
}

// Adds a turn that starts with `carried`, a value for each phi, and leaves there those for the
// next.
// After the last turn of a whole loop, the header's copy leaves it.
static void add_turn(unroller *u, const loop *l, int turn, ir_value **carried) {
  ir_copy_blocks(&u->copier, l->blocks, l->block_count);
  ir_block *header = ir_copied_block(&u->copier, l->header), *end = ir_new_block(u->kernel);
  int back = !l->trip.counter.entry, count = 0;
  ir_block *latch = header->predecessors[back];
  latch->successors[latch->successors[0] == header ? 0 : 1] = end;
  ir_add_predecessor(u->kernel, end, latch);
  end->location = header->location;
  header->counted = header->iterates = false;
  bool ends = l->is_whole && turn == l->widths[0];
  header->condition =
      ir_integer(u->kernel, IR_BOOL, ir_in_loop(l->header->successors[0], l->header) != ends);
  header->predecessor_count = 0;
  ir_jump(u->kernel, u->tail, header);
  u->tail = end;

  IR_EACH_PHI(l->header, phi) {
    ir_replace(ir_copied_value(&u->copier, phi), carried[count]);
    carried[count++] = ir_copied_value(&u->copier, phi->args[back]);
  }
  for (int i = 0; i < l->block_count && !ends; i++)
    for (ir_value *value = ir_first_statement(l->blocks[i]); value; value = value->next)
      if (u->early[value->id] && u->early[value->id][turn])
        ir_replace(ir_copied_value(&u->copier, value), u->early[value->id][turn]);
  for (const batch *tested = l->batches; tested < l->batches + l->batch_count; tested++)
    for (int i = 0; i < tested->check_count; i++)
      ir_remove(ir_copied_value(&u->copier, tested->checks[i]));
}

static int forget_early(unroller *u, const loop *l) {
  int phi_count = 0;
  IR_EACH_PHI(l->header, phi) phi_count++;
  for (int i = 0; i < l->block_count; i++)
    for (const ir_value *value = l->blocks[i]->first; value; value = value->next)
      u->early[value->id] = NULL;
  return phi_count;
}

// Puts on the way into the loop a copy that takes `width` turns at once.
static void add_copy(unroller *u, const loop *l, int width) {
  ir_kernel *kernel = u->kernel;
  const trip *t = &l->trip;
  int entry = t->counter.entry, count = forget_early(u, l);
  ir_block *before = ir_split_edge(kernel, l->header->predecessors[entry], l->header, NULL);
  ir_block *after = ir_split_edge(kernel, before, l->header, NULL), *header = ir_new_block(kernel);
  ir_remove_edge(before, after);
  ir_value *limit = trip_limit_for(kernel, before, t, width), *counter = NULL;
  ir_jump(kernel, before, header);
  header->location = l->header->location;
  u->tail = header;

  ir_value **carried = IR_NEW(kernel, ir_value *, count), **next = carried;
  IR_EACH_PHI(l->header, phi) {
    ir_value *own = *next++ = pass_new_phi(kernel, header, phi);
    own->args[0] = phi->args[entry];
    phi->args[entry] = own;
    if (phi == t->phi) counter = own;
  }
  ir_value *compared = counter;
  if (t->compared != t->phi)
    compared = pass_append(kernel, header, IR_CONVERT, t->compared->type, counter, NULL);
  bool rises = t->rises;
  branch(u,
         pass_append(kernel, header, IR_LT, IR_BOOL, rises ? compared : limit,
                     rises ? limit : compared),
         after);

  // A step past these, or in a loop that is not steady, may rely on its turn not to overflow.
  for (int turn = 0; turn < width && l->batch_count; turn++)
    *early_slot(u, t->phi, turn) = turn ? compute_early(u, l, t->counter.next, turn - 1) : counter;
  for (int i = 0; i < l->batch_count; i++)
    branch(u, test_early(u, l, &l->batches[i], width), after);
  for (int turn = 0; turn < width + l->is_whole; turn++) add_turn(u, l, turn, carried);
  ir_jump(kernel, u->tail, header);
  IR_EACH_PHI(header, own) ir_add_phi_operand(kernel, own, *carried++);
}

static bool choose(ir_kernel *kernel, ir_block *const *order, loop *l) {
  if (l->header->cold || !trip_find(l->header, &l->trip) || !survey(kernel, order, l)) return false;
  choose_batches(kernel, l);
  return choose_widths(l);
}

bool pass_unroll(ir_kernel *kernel) {
  if (!kernel->request->checks || !pass_has_checks(kernel)) return false;
  ir_block **order = pass_preorder(kernel),
           **headers = IR_NEW(kernel, ir_block *, kernel->block_count);
  loop *loops = NULL;
  int count = 0, growth = 0;
  uint32_t capacity = 0;
  for (int i = 0; i < kernel->block_count && growth < MAX_GROWTH; i++) {
    if (!ir_is_header(kernel->blocks[i])) continue;
    loop l = {.header = kernel->blocks[i]};
    if (!choose(kernel, order, &l)) continue;
    growth += (l.widths[0] + l.widths[1]) * l.size;
    headers[count] = l.header;
    IR_PUSH(kernel, loops, count, capacity, l);
  }
  if (!count) return false;
  pass_close_loops(kernel, headers, count);
  unroller u = {.kernel = kernel,
                .copier = ir_new_copier(kernel),
                .early = IR_NEW(kernel, ir_value **, kernel->value_count)};
  for (loop *l = loops; l < loops + count; l++) {
    // What comes from an earlier loop now comes through a phi.
    if (!trip_find(l->header, &l->trip)) continue;
    choose_batches(kernel, l);
    for (int i = 0; i < 2; i++)
      if (l->widths[i]) add_copy(&u, l, l->widths[i]);
  }
  return true;
}
