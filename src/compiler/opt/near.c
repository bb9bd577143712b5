// On a GPU one test serves several conversions of floats. If it shows that they are all near zero,
// their checks pass and their twins need no clamp. Only a thread that fails it does the rest:
//
//   i, j = floor(x), floor(y)      if x * x + y * y < 2^58 then i', j' = floor(x), floor(y)
//                                  else CHECK x; CHECK y; i', j' = the clamped twins
//
// A check is moved down only past values that have no effect, and whatever needs its conversion
// moves with it. So the same check faults. A lone conversion that is then an index needs no test
// but the index's.
#include "compiler/opt/saturate.h"

#include <math.h>

enum { NEAR = COMPILER_SMALL / 2, MAX_GROUP = 4, MAX_GAP = 48 };

typedef struct {
  saturate_root *const *roots;
  int count;
  ir_value *last;  // the test goes in its place: the last root's check, or else `index`
  ir_value *index; // NULL, or the check of a lone twin as an index
} group;

static ir_value *float_of(const saturate_root *root) { return root->whole->args[0]; }

static ir_value *append(ir_kernel *kernel, ir_block *block, const ir_value *like, ir_op op,
                        ir_type type, ir_value *a, ir_value *b) {
  return saturate_put(block, NULL, like, ir_new(kernel, op, type, b ? 2 : 1, (ir_value *[]){a, b}));
}

static ir_value *join(ir_kernel *kernel, ir_block *block, const ir_value *like, ir_value *first,
                      ir_value *second) {
  ir_value *phi = ir_new(kernel, IR_PHI, IR_I64, 2, (ir_value *[]){first, second});
  phi->name = like->name;
  return saturate_put(block, block->first, like, phi);
}

static bool checks_index(const ir_value *check, const saturate_root *root) {
  return check->op == IR_CHECK && check->count == 3 && check->args[1] == root->wide &&
         check->args[0]->op == IR_BELOW && check->args[0]->args[0] == root->twin;
}

// `needs` tells, by id, the first root of the group whose checks a value needs to have passed.
static group find_group(saturate_root *const *roots, int count, const saturate_root **needs) {
  group found = {roots, 1, roots[0]->check, NULL};
  int gap = 0;
  for (ir_value *value = found.last->next; value && gap++ < MAX_GAP; value = value->next) {
    const saturate_root *next = found.count < count ? roots[found.count] : NULL;
    if (next && value == next->check && found.count < MAX_GROUP &&
        float_of(next)->type == float_of(roots[0])->type && needs[float_of(next)->id] != roots[0]) {
      found.count++;
      found.last = value;
      continue;
    }
    if (found.count == 1 && checks_index(value, roots[0]) &&
        needs[ir_resolve(value->args[2])->id] != roots[0])
      found.last = found.index = value;
    bool is_needy = value->op == IR_TRUNCATE && value->no_wrap;
    for (int i = 0; i < value->count; i++)
      is_needy |= needs[ir_resolve(value->args[i])->id] == roots[0];
    if (ir_has(value, IR_EFFECTS) || (is_needy && !ir_has(value, IR_PURE))) break;
    if (is_needy) needs[value->id] = roots[0];
  }
  return found;
}

static ir_value *test_sizes(ir_kernel *kernel, const group *g, ir_block *head) {
  ir_value *x = float_of(g->roots[0]), *size = NULL;
  if (g->count == 1) size = append(kernel, head, g->last, IR_ABS, x->type, x, NULL);
  for (int i = 0; g->count > 1 && i < g->count; i++) {
    ir_value *y = float_of(g->roots[i]);
    ir_value *square = append(kernel, head, g->last, IR_MUL, x->type, y, y);
    size = size ? append(kernel, head, g->last, IR_ADD, x->type, size, square) : square;
  }
  ir_value *limit = ir_number(kernel, x->type, g->count == 1 ? NEAR : (double)NEAR * NEAR);
  return append(kernel, head, g->last, IR_LT, IR_BOOL, size, limit);
}

static ir_value *convert(ir_kernel *kernel, ir_block *block, const saturate_root *root,
                         ir_value *x) {
  ir_value *whole = saturate_put(block, NULL, root->wide, ir_copy(kernel, root->whole));
  whole->args[0] = x;
  ir_value *integer = append(kernel, block, root->wide, IR_TRUNCATE, IR_I64, whole, NULL);
  integer->dtype = BASE_I32;
  return integer;
}

// Its test is made again there, so that the usual path need not.
static void move_check(ir_kernel *kernel, ir_value *check, ir_block *to) {
  ir_value *test = ir_copy(kernel, check->args[0]);
  for (int i = 0; test->op == IR_AND && i < 2; i++)
    test->args[i] = saturate_put(to, NULL, check, ir_copy(kernel, test->args[i]));
  check->args[0] = saturate_put(to, NULL, check, test);
  ir_remove(check);
  ir_insert(to, NULL, check);
}

// MAX makes -1 of a NaN. A thread that goes to `far` faults there, at one check or the other.
static void branch_on_index(ir_kernel *kernel, const group *g, ir_block *head, ir_block *far,
                            ir_block *rest) {
  saturate_root *root = g->roots[0];
  ir_value *x = float_of(root), *check = g->index;
  x = append(kernel, head, root->wide, IR_MAX, x->type, x, ir_number(kernel, x->type, -1));
  ir_value *twin = convert(kernel, head, root, x);
  twin->name = root->twin->name;
  ir_value *inside = append(kernel, head, check, IR_BELOW, IR_BOOL, twin, check->args[2]);
  ir_replace(root->twin, twin);
  for (saturate_residue *r = root->residues; r; r = r->next) ir_replace(r->placeholder, twin);
  check->args[0] = ir_integer(kernel, IR_BOOL, false);
  check->args[1] = saturate_put(far, NULL, root->wide, ir_copy(kernel, root->wide));
  ir_remove(check);
  ir_insert(far, NULL, check);
  far->exit = IR_RETURN;
  ir_branch(kernel, head, inside, rest, far);
}

// It is in [-divisor, 0], or [-1, 0] for a divisor of 0, which faults before it is used.
static ir_value *far_residue(ir_kernel *kernel, ir_block *far, const saturate_root *root,
                             const saturate_residue *residue) {
  const ir_value *at = root->wide;
  ir_value *k = saturate_put(far, NULL, at, ir_copy(kernel, at));
  ir_value *less = ir_integer(kernel, IR_I64, residue->for_less);
  ir_value *n =
      append(kernel, far, at, IR_MAX, IR_I64, residue->divisor, ir_integer(kernel, IR_I64, 1));
  ir_value *rest = append(kernel, far, at, IR_FLOOR_MOD, IR_I64,
                          append(kernel, far, at, IR_SUB, IR_I64, k, less), n);
  return append(kernel, far, at, IR_ADD, IR_I64, append(kernel, far, at, IR_SUB, IR_I64, rest, n),
                less);
}

static void branch_on_sizes(ir_kernel *kernel, const group *g, ir_block *head, ir_block *far,
                            ir_block *rest) {
  ir_block *near = ir_new_block(kernel);
  ir_branch(kernel, head, test_sizes(kernel, g, head), near, far);
  ir_jump(kernel, near, rest);
  ir_jump(kernel, far, rest);
  for (int i = 0; i < g->count; i++) {
    const saturate_root *root = g->roots[i];
    ir_value *plain = convert(kernel, near, root, float_of(root));
    pass_bound_truncation(plain, fmin(fmax(root->all.low, -NEAR), NEAR),
                          fmax(fmin(root->all.high, NEAR), -NEAR));
    if (root->twin)
      ir_replace(root->twin,
                 join(kernel, rest, root->wide, plain, saturate_clamp(kernel, root, far, NULL)));
    for (const saturate_residue *r = root->residues; r; r = r->next)
      ir_replace(r->placeholder,
                 join(kernel, rest, root->wide, plain, far_residue(kernel, far, root, r)));
  }
}

static void branch(ir_kernel *kernel, const group *g, const saturate_root *const *needs) {
  ir_block *head = g->last->block, *far = ir_new_block(kernel);
  ir_value *first = g->roots[0]->check;
  ir_block *rest = ir_split_before(kernel, g->last);
  for (ir_value *value = first, *next; value && first != g->last; value = next) {
    next = value->next;
    if (needs[value->id] != g->roots[0]) continue;
    ir_remove(value);
    ir_insert(rest, g->last, value);
  }
  for (int i = 0; i < g->count; i++) move_check(kernel, g->roots[i]->check, far);
  head->location = far->location = g->last->location;
  (g->index ? branch_on_index : branch_on_sizes)(kernel, g, head, far, rest);
}

// The code that a check moves to needs the rounded float. That usually comes first, but not if the
// check is left from an earlier conversion of the same float.
static void round_before_check(const saturate_root *root) {
  for (const ir_value *value = root->check; value != root->wide; value = value->next) {
    if (value != root->whole) continue;
    ir_remove(root->whole);
    ir_insert(root->check->block, root->check, root->whole);
    return;
  }
}

void saturate_branch(ir_kernel *kernel, saturate_root *const *roots, int count) {
  const saturate_root **needs = IR_NEW(kernel, const saturate_root *, kernel->value_count);
  group *groups = IR_NEW(kernel, group, count);
  int group_count = 0;
  for (int i = 0; i < count; i++) round_before_check(roots[i]);
  for (int i = 0; i < count; i += groups[group_count++].count)
    groups[group_count] = find_group(roots + i, count - i, needs);
  while (group_count--) { // from the last, so that splitting blocks takes linear time
    const group *g = &groups[group_count];
    if (g->count > 1 || g->roots[0]->twin || g->roots[0]->residues) branch(kernel, g, needs);
  }
}
