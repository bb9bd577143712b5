// If-conversion: runs a few pure values whichever way a branch goes, and so removes the branch.
#include "compiler/opt/pass.h"

enum { MAX_SPECULATED = 6 }; // values in one arm

static bool can_speculate(const ir_block *arm, const ir_block *head) {
  if (arm->predecessor_count != 1 || arm->loop != head->loop) return false;
  int count = 0;
  for (const ir_value *value = arm->first; value; value = value->next)
    if (++count > MAX_SPECULATED || !pass_can_speculate(value)) return false;
  return true;
}

// What was known of a value held only under the branch.
static void speculate(ir_block *arm, ir_block *head) {
  while (arm->first) {
    ir_value *value = arm->first;
    ir_remove(value);
    value->no_wrap = false;
    ir_insert(head, NULL, value);
  }
}

static ir_value *append(ir_kernel *kernel, ir_block *block, ir_op op, ir_type type, int count,
                        ir_value *const *args) {
  ir_value *value = ir_new(kernel, op, type, count, args);
  value->location = block->location;
  ir_insert(block, NULL, value);
  return value;
}

// A diamond, or a triangle, in which the missing arm is the head itself.
static bool make_selects(ir_kernel *kernel, ir_block *head) {
  ir_block *arms[2], *joins[2];
  for (int s = 0; s < 2; s++) {
    ir_block *next = head->successors[s];
    bool is_arm = next->exit == IR_JUMP && can_speculate(next, head);
    arms[s] = is_arm ? next : head;
    joins[s] = is_arm ? next->successors[0] : next;
  }
  ir_block *join = joins[0];
  if (join != joins[1]) return false;

  for (int s = 0; s < 2; s++)
    if (arms[s] != head) speculate(arms[s], head);
  int yes = ir_edge_index(arms[0], join), no = ir_edge_index(arms[1], join);
  IR_EACH_PHI(join, phi) {
    if (ir_same(phi->args[yes], phi->args[no])) continue;
    ir_value *choice = append(kernel, head, IR_SELECT, phi->type, 3,
                              (ir_value *[]){head->condition, phi->args[yes], phi->args[no]});
    choice->dtype = phi->dtype;
    choice->space = phi->space;
    choice->name = phi->name;
    phi->args[yes] = choice;
  }
  ir_remove_edge(arms[1], join);
  join->predecessors[ir_edge_index(arms[0], join)] = head;
  arms[0]->exit = arms[1]->exit = IR_OPEN;
  head->exit = IR_JUMP;
  head->condition = NULL;
  head->successors[0] = join;
  if (join->predecessor_count == 1) ir_absorb_successor(head);
  return true;
}

static bool phis_agree(const ir_block *block, const ir_block *a, const ir_block *b) {
  if (!block->first || block->first->op != IR_PHI) return true;
  int x = ir_edge_index(a, block), y = ir_edge_index(b, block);
  IR_EACH_PHI(block, phi)
    if (!ir_same(ir_resolve(phi->args[x]), ir_resolve(phi->args[y]))) return false;
  return true;
}

// The head's successor on `side` is a second test that shares its other successor:
//   if a then if b then X else Y end else Y end      becomes      if a & b then X else Y end
// The head of a numeric `for` keeps its own test, by which emitters and pass_version know the loop.
static bool join_tests(ir_kernel *kernel, ir_block *head, int side) {
  ir_block *second = head->successors[side], *common = head->successors[!side];
  if (head->counted || second->exit != IR_BRANCH ||
      (second->successors[0] != common && second->successors[1] != common) ||
      !can_speculate(second, head) || !phis_agree(common, head, second))
    return false;

  speculate(second, head);
  bool aligned = second->successors[!side] == common;
  ir_block *onward = second->successors[aligned ? side : !side];
  ir_value *test = second->condition;
  if (!aligned) test = append(kernel, head, IR_NOT, IR_BOOL, 1, &test);
  head->condition = append(kernel, head, side ? IR_OR : IR_AND, IR_BOOL, 2,
                           (ir_value *[]){head->condition, test});
  ir_remove_edge(second, common);
  onward->predecessors[ir_edge_index(second, onward)] = head;
  head->successors[side] = onward;
  second->exit = IR_OPEN;
  return true;
}

// Lets a branch go straight past an empty block, so that tests with one target are seen to have it.
static bool skip_empty_arm(ir_block *head, int side) {
  ir_block *arm = head->successors[side], *target = arm->successors[0];
  if (arm->first || arm->exit != IR_JUMP || arm->predecessor_count != 1 ||
      target == head->successors[!side] || ir_is_header(target))
    return false;
  target->predecessors[ir_edge_index(arm, target)] = head;
  head->successors[side] = target;
  arm->exit = IR_OPEN;
  return true;
}

bool pass_select(ir_kernel *kernel) {
  bool changed = false;
  for (int i = 0; i < kernel->block_count; i++)
    for (int side = 0; kernel->blocks[i]->exit == IR_BRANCH && side < 2; side++)
      changed |= skip_empty_arm(kernel->blocks[i], side);
  for (int i = 0; i < kernel->block_count; i++) {
    // A block that has been made simpler may now be an arm of the one before it.
    for (ir_block *head = kernel->blocks[i];;) {
      bool simpler = false;
      while (head->exit == IR_BRANCH &&
             (make_selects(kernel, head) || join_tests(kernel, head, 0) ||
              join_tests(kernel, head, 1)))
        simpler = true;
      changed |= simpler;
      if (!simpler || head->predecessor_count != 1) break;
      head = head->predecessors[0];
    }
  }
  return changed;
}
