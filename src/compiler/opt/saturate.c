// Gives `math.floor(x)` a twin of 32 bits. Nothing bounds that integer, but most of its uses cannot
// tell one huge number from another:
//
//   k = math.floor(x)                   k' = x, clamped a little outside the window, and floored
//   if k + 1 < #t then                  if k' + 1 < #t then
//     use(t[math.max(k, 0)])              use(t[math.max(k', 0)])
//
// The invariant: a value and its twin are equal, or both are outside the window on the same side.
// Small sums, minima, maxima and choices keep it. A use takes the twin if the value is known to be
// inside the window there, or is only compared with something inside. Any other use keeps the i64.
//
// Taking 1 from the lowest i64 wraps, and a float can be that. So its twin is the lowest i32.
//
// On a GPU, `(k + d) % n` likewise takes a residue in place of k: k itself if that is small, and
// otherwise a small number with the same remainder.
#include "compiler/opt/saturate.h"

#include <math.h>

enum { WINDOW = COMPILER_SMALL + (1 << 28), CLAMP = COMPILER_SMALL + (1 << 29) };

// The most that may be added in all. No other float is that close to the ends of an i64.
enum { MAX_SLACK_F32 = 1 << 27, MAX_SLACK_F64 = 1023 };

enum { MAX_CHECK_DISTANCE = 8, MAX_TERMS = 3, MAX_RESIDUES = 4 };

// A value that can have a twin.
typedef struct {
  saturate_root *root; // NULL if it cannot
  int64_t slack;       // the most that has been added to the root
  bool rises, falls;   // it is a sum that may be above its operand, or below
  bool is_inside;      // it is always in the window, so the twin can replace it
  bool is_wanted;
  ir_value *twin;
} member;

// `(root + terms) % divisor`, where the terms' sum is within `offset`.
typedef struct {
  ir_value *value;
  saturate_root *root;
  range offset;
} remainder_use;

typedef struct {
  ir_value *user;
  int index;
} use;

typedef struct {
  ir_kernel *kernel;
  bool on_gpu;
  range_state *everywhere; // ranges that hold wherever a value is computed
  member *members;         // by id
  ir_value **found;        // those that have a root, in the order of the walk
  use *uses;               // that can take a twin
  remainder_use *remainders;
  int found_count, use_count, remainder_count;
  uint32_t use_capacity, remainder_capacity;
} finder;

static bool is_inside(range_state *state, const ir_value *value) {
  return value->type == IR_I64 && range_within(range_of(state, value), (range){-WINDOW, WINDOW});
}

static const member *member_of(const finder *f, const ir_value *value) {
  const member *found = &f->members[value->id];
  return found->root && !found->is_inside ? found : NULL;
}

static ir_value *find_check(const ir_value *wide) {
  ir_value *at = wide->previous;
  for (int n = 0; at && n < MAX_CHECK_DISTANCE && at->op != IR_TRUNCATE; at = at->previous, n++)
    if (ir_has(at, IR_EFFECTS))
      return at->op == IR_CHECK && pass_float_tested(at->args[0]) == wide->args[0]->args[0] ? at
                                                                                            : NULL;
  return NULL;
}

static member as_root(const finder *f, range_state *state, ir_value *value) {
  if (!value->no_wrap || value->dtype != BASE_I64 || !pass_is_rounding(value->args[0]))
    return (member){0};
  saturate_root *root = IR_NEW(f->kernel, saturate_root, 1);
  *root = (saturate_root){.wide = value,
                          .whole = value->args[0],
                          .check = f->on_gpu ? find_check(value) : NULL,
                          .all = float_range_of(state, value->args[0], value->block)};
  return (member){.root = root};
}

static member as_sum(const member *of, ir_op op, range added) {
  int64_t most = of->root->whole->type == IR_F32 ? MAX_SLACK_F32 : MAX_SLACK_F64;
  if (!range_within(added, (range){of->slack - most, most - of->slack})) return (member){0};
  range_arithmetic(op, (range){0, 0}, added, &added);
  return (member){.root = of->root,
                  .slack = of->slack + range_max(added.high, -added.low),
                  .rises = added.high > 0,
                  .falls = added.low < 0};
}

// What a value is, if one operand is outside the window and has a twin.
static member as_member(const finder *f, range_state *state, const ir_value *value, int index) {
  const member *of = member_of(f, value->args[index]);
  switch (value->op) {
  case IR_ADD: return as_sum(of, IR_ADD, range_of(state, value->args[!index]));
  case IR_SUB:
    return index == 0 ? as_sum(of, IR_SUB, range_of(state, value->args[1])) : (member){0};
  case IR_MIN:
  case IR_MAX:
  case IR_SELECT: {
    const ir_value *other = value->args[value->op == IR_SELECT ? 3 - index : !index];
    return is_inside(state, other) ? (member){.root = of->root, .slack = of->slack} : (member){0};
  }
  default: return (member){0};
  }
}

// An operand that comes round the loop must be inside, as a counter's next value is.
static member as_phi(const finder *f, const ir_value *phi) {
  member made = {0};
  for (int i = 0; i < phi->count; i++) {
    const member *of = member_of(f, phi->args[i]);
    if (of ? made.root && made.root != of->root : !is_inside(f->everywhere, phi->args[i]))
      return (member){0};
    if (of) made = (member){.root = of->root, .slack = range_max(made.slack, of->slack)};
  }
  return made;
}

// Twins compare as their values do, unless both are outside the window on one side.
static bool compares_alike(const finder *f, range_state *state, const ir_value *test, int index) {
  const ir_value *other = test->args[!index];
  if (is_inside(state, other)) return true;
  if (!member_of(f, other) || test->op == IR_BELOW) return false;
  range a = range_of(state, test->args[0]), b = range_of(state, test->args[1]);
  return range_min(a.high, b.high) <= WINDOW && range_max(a.low, b.low) >= -WINDOW;
}

// A test of `k + 1 < n` bounds k by a relation, which its interval does not show.
static bool is_proved_inside(const finder *f, range_state *state, const ir_value *value) {
  return range_proves(state, ir_integer(f->kernel, IR_I64, -WINDOW), 0, value) &&
         range_proves(state, value, 0, ir_integer(f->kernel, IR_I64, WINDOW));
}

// A failed index check reports the i64, which is not computed until then.
static bool takes_twin(const finder *f, range_state *state, const ir_value *user, int index) {
  if (is_proved_inside(f, state, user->args[index])) return true;
  if (ir_has(user, IR_COMPARES) || user->op == IR_BELOW)
    return compares_alike(f, state, user, index);
  return user->op == IR_CHECK_INDEX && index == 0 && is_inside(state, user->args[1]);
}

// The operand of a sum that leads to a root within so many terms, or -1.
static int side_of_root(const finder *f, const ir_value *sum, int terms) {
  int sides = sum->op == IR_ADD ? 2 : sum->op == IR_SUB;
  for (int i = 0; terms > 0 && i < sides; i++) {
    const ir_value *part = sum->args[i];
    if (part->op == IR_TRUNCATE ? member_of(f, part) != NULL
                                : side_of_root(f, part, terms - 1) >= 0)
      return i;
  }
  return -1;
}

// A residue lies in [-2^30, 2^29], so these offsets leave its sum an i32.
static bool note_remainder(finder *f, range_state *state, ir_value *value) {
  const ir_value *x = value->args[0], *by = value->args[1];
  range offset = {0, 0};
  for (int side; (side = side_of_root(f, x, MAX_TERMS)) >= 0; x = x->args[side])
    if (!range_arithmetic(x->op, offset, range_of(state, x->args[!side]), &offset)) return false;
  if (x->op != IR_TRUNCATE || !member_of(f, x)) return false;
  saturate_root *root = member_of(f, x)->root;
  range allowed = root->whole->type == IR_F32 ? (range){-COMPILER_SMALL / 2, WINDOW}
                                              : (range){-MAX_SLACK_F64, MAX_SLACK_F64};
  bool is_earlier = !by->block || (by->block != x->block && ir_dominates(by->block, x->block));
  if (!root->check || !is_earlier || !range_within(offset, allowed) ||
      is_inside(state, value->args[0]) ||
      !range_within(range_of(f->everywhere, by), (range){0, COMPILER_SMALL}))
    return false;
  IR_PUSH(f->kernel, f->remainders, f->remainder_count, f->remainder_capacity,
          ((remainder_use){value, root, offset}));
  return true;
}

static member note_operands(finder *f, range_state *state, ir_value *value) {
  member made = {0};
  for (int i = 0; i < value->count; i++) {
    if (!member_of(f, value->args[i])) continue;
    if (takes_twin(f, state, value, i))
      IR_PUSH(f->kernel, f->uses, f->use_count, f->use_capacity, ((use){value, i}));
    else if (!made.root)
      made = as_member(f, state, value, i);
  }
  return made;
}

static void visit(range_state *state, ir_value *value, void *context) {
  finder *f = context;
  bool is_remainder = value->op == IR_FLOOR_MOD && value->type == IR_I64;
  if (is_remainder && note_remainder(f, state, value)) return;
  member made = value->op == IR_TRUNCATE ? as_root(f, state, value)
                : value->op == IR_PHI    ? as_phi(f, value)
                                         : note_operands(f, state, value);
  if (!made.root) return;
  made.is_wanted = made.is_inside = is_inside(state, value);
  f->members[value->id] = made;
  f->found[f->found_count++] = value;
}

ir_value *saturate_put(ir_block *block, ir_value *before, const ir_value *like, ir_value *value) {
  value->location = like->location;
  ir_insert(block, before, value);
  return value;
}

typedef struct {
  ir_kernel *kernel;
  ir_block *block;
  ir_value *before;
  const ir_value *like;
} place;

static ir_value *put(const place *at, ir_op op, ir_type type, int count, ir_value *const *args) {
  return saturate_put(at->block, at->before, at->like, ir_new(at->kernel, op, type, count, args));
}

static ir_value *wrap(const place *at, ir_value *sum) {
  ir_value *wrapped = put(at, IR_NARROW, IR_I64, 1, &sum);
  wrapped->dtype = BASE_I32;
  return wrapped;
}

// `a op b and yes or no`
static ir_value *choose(const place *at, ir_op op, ir_value *a, ir_value *b, ir_value *yes,
                        ir_value *no) {
  ir_value *test = put(at, op, IR_BOOL, 2, (ir_value *[]){a, b});
  return put(at, IR_SELECT, yes->type, 3, (ir_value *[]){test, yes, no});
}

// A GPU's conversion saturates, so only a sum needs room beyond the clamp.
static ir_value *clamp_integer(const place *at, const saturate_root *root) {
  ir_value *twin = put(at, IR_TRUNCATE, IR_I64, 1, &root->whole);
  twin->dtype = BASE_I32;
  ir_value *low = ir_integer(at->kernel, IR_I64, -CLAMP);
  ir_value *high = ir_integer(at->kernel, IR_I64, CLAMP);
  if (root->may_fall && root->all.low < -CLAMP)
    twin = put(at, IR_MAX, IR_I64, 2, (ir_value *[]){twin, low});
  if (root->may_rise && root->all.high > CLAMP)
    twin = put(at, IR_MIN, IR_I64, 2, (ir_value *[]){twin, high});
  return twin;
}

static ir_value *clamp_float(const place *at, const saturate_root *root) {
  ir_value *x = root->whole;
  ir_value *low = ir_number(at->kernel, x->type, -CLAMP);
  ir_value *high = ir_number(at->kernel, x->type, CLAMP);
  if (root->all.low < -CLAMP) x = choose(at, IR_LT, low, x, x, low);
  if (root->all.high > CLAMP) x = choose(at, IR_LT, x, high, x, high);
  ir_value *twin = put(at, IR_TRUNCATE, IR_I64, 1, &x);
  pass_bound_truncation(twin, fmin(fmax(root->all.low, -CLAMP), CLAMP),
                        fmax(fmin(root->all.high, CLAMP), -CLAMP));
  return twin;
}

ir_value *saturate_clamp(ir_kernel *kernel, const saturate_root *root, ir_block *block,
                         ir_value *before) {
  const place at = {kernel, block, before, root->wide};
  bool on_gpu = kernel->request->target == COMPILER_CUDA;
  ir_value *twin = on_gpu ? clamp_integer(&at, root) : clamp_float(&at, root);
  if (!root->may_fall || root->all.low > -0x1p63) return twin;
  return choose(&at, IR_EQ, root->whole, ir_number(kernel, root->whole->type, -0x1p63),
                ir_integer(kernel, IR_I64, INT32_MIN), twin);
}

static void mark_wanted(finder *f) {
  for (int i = 0; i < f->use_count; i++)
    f->members[f->uses[i].user->args[f->uses[i].index]->id].is_wanted = true;
  for (int i = f->found_count - 1; i >= 0; i--) {
    const ir_value *value = f->found[i];
    const member *of = &f->members[value->id];
    if (!of->is_wanted) continue;
    of->root->may_rise |= of->rises;
    of->root->may_fall |= of->falls;
    for (int a = 0; a < value->count; a++) f->members[value->args[a]->id].is_wanted = true;
  }
}

static ir_value *make_twin(finder *f, ir_value *value) {
  saturate_root *root = f->members[value->id].root;
  const place at = {f->kernel, value->block, value->next, value};
  if (value == root->wide && !root->check)
    return saturate_clamp(f->kernel, root, at.block, at.before);
  if (value == root->wide) return root->twin = put(&at, IR_CONVERT, IR_I64, 1, &value);
  ir_value *twin = put(&at, value->op, IR_I64, value->count, value->args);
  for (int i = 0; i < value->count; i++)
    if (f->members[value->args[i]->id].twin) twin->args[i] = f->members[value->args[i]->id].twin;
  return ir_has(value, IR_WRAPS) ? wrap(&at, twin) : twin;
}

static void check_twin(ir_kernel *kernel, ir_value *check, ir_value *twin) {
  ir_value **args = IR_NEW(kernel, ir_value *, 3);
  args[0] = pass_insert(kernel, check, IR_BELOW, IR_BOOL, twin, check->args[1]);
  args[1] = check->args[0];
  args[2] = check->args[1];
  check->op = IR_CHECK;
  check->args = args;
  check->count = 3;
}

static void use_twins(finder *f) {
  for (int i = 0; i < f->use_count; i++) {
    use at = f->uses[i];
    ir_value *twin = f->members[at.user->args[at.index]->id].twin;
    if (at.user->op == IR_CHECK_INDEX && at.index == 0)
      check_twin(f->kernel, at.user, twin);
    else
      at.user->args[at.index] = twin;
  }
}

static ir_value *residue_of(ir_kernel *kernel, saturate_root *root, ir_value *divisor,
                            bool for_less) {
  saturate_residue *r = root->residues;
  for (int n = 0; r && n < MAX_RESIDUES; r = r->next, n++)
    if (ir_same(r->divisor, divisor) && r->for_less == for_less) return r->placeholder;
  const place at = {kernel, root->wide->block, root->wide->next, root->wide};
  r = IR_NEW(kernel, saturate_residue, 1);
  *r = (saturate_residue){root->residues, divisor, for_less,
                          put(&at, IR_CONVERT, IR_I64, 1, &root->wide)};
  root->residues = r;
  return r->placeholder;
}

static void use_residue(finder *f, remainder_use found) {
  ir_value *value = found.value, *x = value->args[0], *zero = ir_integer(f->kernel, IR_I64, 0);
  const place at = {f->kernel, value->block, value, value};
  ir_value *offset = zero;
  for (int side; (side = side_of_root(f, x, MAX_TERMS)) >= 0; x = x->args[side])
    offset = put(&at, x->op, IR_I64, 2, (ir_value *[]){offset, x->args[!side]});
  ir_value *residue = residue_of(f->kernel, found.root, value->args[1], found.offset.high < 0);
  if (found.offset.low < 0 && found.offset.high >= 0)
    residue = choose(&at, IR_LT, offset, zero,
                     residue_of(f->kernel, found.root, value->args[1], true), residue);
  value->args[0] = wrap(&at, put(&at, IR_ADD, IR_I64, 2, (ir_value *[]){residue, offset}));
}

static void branch_for_gpu(finder *f) {
  saturate_root **roots = IR_NEW(f->kernel, saturate_root *, f->found_count);
  int count = 0;
  for (int i = 0; i < f->found_count; i++) {
    saturate_root *root = f->members[f->found[i]->id].root;
    if (root->wide == f->found[i] && root->check) roots[count++] = root;
  }
  saturate_branch(f->kernel, roots, count);
}

static bool converts_widely(const ir_kernel *kernel) {
  IR_EACH_VALUE(kernel, value)
    if (value->op == IR_TRUNCATE && value->no_wrap && value->dtype == BASE_I64) return true;
  return false;
}

bool pass_saturate(ir_kernel *kernel) {
  if (!converts_widely(kernel)) return false;
  finder f = {.kernel = kernel,
              .on_gpu = kernel->request->target == COMPILER_CUDA,
              .everywhere = range_walk(kernel, NULL, NULL),
              .members = IR_NEW(kernel, member, kernel->value_count),
              .found = IR_NEW(kernel, ir_value *, kernel->value_count)};
  range_walk(kernel, visit, &f);
  for (int i = 0; i < f.remainder_count; i++) use_residue(&f, f.remainders[i]);
  mark_wanted(&f);
  for (int i = 0; i < f.found_count; i++) {
    member *of = &f.members[f.found[i]->id];
    if (!of->is_wanted) continue;
    of->twin = make_twin(&f, f.found[i]);
    of->twin->name = f.found[i]->name;
  }
  use_twins(&f);
  for (int i = 0; i < f.found_count; i++) {
    const member *of = &f.members[f.found[i]->id];
    if (of->is_inside) ir_replace(f.found[i], of->twin);
  }
  if (f.on_gpu) branch_for_gpu(&f);
  return true;
}
