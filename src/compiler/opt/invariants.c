// Takes out of a loop the loads and checks that each turn starts with, if they are the same on
// every turn. An index such as row[i] is then checked once, and one such as at[i] + k has bounds.
//
//   for k = 0, n - 1 do                    if 0 < n then r = row[i]; check r end
//     r = row[i]; check r; use(m[r][k])    for k = 0, n - 1 do use(m[r][k]) end
//   end
//
// They run under the loop's own test, and in their own order, so just where the first turn ran
// them.
#include "compiler/opt/pass.h"

enum { MAX_LOOP_VALUES = 400, MAX_HEADER_VALUES = 12 };

typedef struct {
  ir_kernel *kernel;
  ir_copier copier;
  ir_block *header;
  bool writes;
} mover;

static bool survey(mover *m, ir_block *const *order) {
  int size = 0;
  bool has_checks = m->writes = false;
  for (ir_block *block = m->header; block; block = pass_next_in_loop(order, m->header, block)) {
    for (const ir_value *value = block->first; value; value = value->next) {
      if (++size > MAX_LOOP_VALUES) return false;
      has_checks |= ir_has(value, IR_CHECKS);
      m->writes |= ir_has(value, IR_WRITES | IR_ORDERS);
    }
  }
  return has_checks;
}

static bool is_invariant(const mover *m, const ir_value *value) {
  bool is_fixed = value->op == IR_LOAD ? !m->writes || pass_is_read_only(m->kernel, value->args[0])
                                       : ir_has(value, IR_PURE | IR_CHECKS);
  for (int i = 0; is_fixed && i < value->count; i++)
    is_fixed = ir_is_invariant(value->args[i], m->header) || m->copier.values[value->args[i]->id];
  return is_fixed && value->type != IR_POINTER;
}

// Copies to `into` the invariants that precede a block's first other effect. Returns whether there
// is a load or a check among them.
static bool copy_invariants(mover *m, const ir_block *block, ir_block *into) {
  bool is_worthwhile = false;
  for (const ir_value *value = ir_first_statement(block); value; value = value->next) {
    if (is_invariant(m, value)) {
      ir_copy_statement(&m->copier, value, into);
      is_worthwhile |= !ir_has(value, IR_PURE);
    } else if (ir_has(value, IR_EFFECTS)) {
      break;
    }
  }
  return is_worthwhile;
}

static void forget_copies(mover *m, const ir_block *block) {
  for (const ir_value *value = block->first; value; value = value->next)
    m->copier.values[value->id] = NULL;
}

// The block that each turn goes on to, if the header is a short test that is safe to make twice.
static ir_block *find_body(const ir_kernel *kernel, const ir_block *header) {
  int size = 0;
  for (const ir_value *value = ir_first_statement(header); value; value = value->next) {
    bool is_fixed = ir_has(value, IR_PURE) ||
                    (value->op == IR_LOAD && pass_is_read_only(kernel, value->args[0]));
    if (++size > MAX_HEADER_VALUES || !is_fixed) return NULL;
  }
  if (header->exit != IR_BRANCH) return NULL;
  bool truth = ir_in_loop(header->successors[0], header);
  ir_block *body = header->successors[!truth];
  return !ir_in_loop(header->successors[truth], header) && body->predecessor_count == 1 ? body
                                                                                        : NULL;
}

// What `skipping` brings to `join` is never used, as the loop then takes no turn.
static ir_value *merge(ir_kernel *kernel, ir_block *join, const ir_block *skipping,
                       ir_value *value) {
  ir_value *phi = pass_new_phi(kernel, join, value);
  int edge = ir_edge_index(skipping, join);
  phi->args[edge] = ir_is_float(value->type) ? ir_number(kernel, value->type, 0)
                                             : ir_integer(kernel, value->type, 0);
  phi->args[!edge] = value;
  return phi;
}

static void move_from_body(mover *m, ir_block *body, ir_block *copies) {
  ir_kernel *kernel = m->kernel;
  ir_block *header = m->header;
  int entry = ir_sole_entry(header);
  ir_block *guard = ir_split_edge(kernel, header->predecessors[entry], header, NULL);
  ir_block *join = ir_split_edge(kernel, guard, header, NULL);
  IR_EACH_PHI(header, phi) m->copier.values[phi->id] = phi->args[entry];
  ir_copy_statements(&m->copier, header, guard);
  ir_branch_off(kernel, guard, ir_copied_value(&m->copier, header->condition),
                body == header->successors[0], copies);
  ir_jump(kernel, copies, join);
  guard->loop = join->loop = copies->loop = header->outer;
  for (ir_value *value = body->first; value; value = value->next) {
    ir_value *copy = m->copier.values[value->id];
    if (copy && copy->type == IR_VOID) ir_remove(value);
    if (copy && copy->type != IR_VOID) ir_replace(value, merge(kernel, join, guard, copy));
  }
}

static void move_from_header(mover *m, ir_block *copies) {
  ir_block *header = m->header;
  ir_split_edge(m->kernel, header->predecessors[ir_sole_entry(header)], header, copies);
  copies->loop = header->outer;
  for (ir_value *value = header->first; value; value = value->next)
    if (m->copier.values[value->id]) ir_replace(value, m->copier.values[value->id]);
}

// A loop's body is left for another time if its header had something to move.
static bool move_invariants(mover *m) {
  ir_block *header = m->header, *body = find_body(m->kernel, header),
           *copies = ir_new_block(m->kernel);
  bool in_header = copy_invariants(m, header, copies);
  bool in_body = !in_header && body && copy_invariants(m, body, copies);
  if (in_header) move_from_header(m, copies);
  if (in_body) move_from_body(m, body, copies);
  forget_copies(m, header);
  if (body) forget_copies(m, body);
  return in_header || in_body;
}

bool pass_invariants(ir_kernel *kernel) {
  int count = kernel->block_count;
  mover m = {.kernel = kernel};
  ir_block **order = NULL;
  bool *is_outer = IR_NEW(kernel, bool, count), changed = false;
  for (int i = count - 1; i >= 0; i--) {
    m.header = kernel->blocks[i];
    if (!ir_is_header(m.header)) continue;
    if (m.header->outer) is_outer[m.header->outer->id] = true;
    if (!order) order = pass_preorder(kernel);
    if (is_outer[i] || ir_sole_entry(m.header) < 0 || !survey(&m, order)) continue;
    if (!m.copier.kernel) m.copier = ir_new_copier(kernel);
    changed |= move_invariants(&m);
  }
  if (!changed && kernel->block_count > count) ir_analyse_flow(kernel);
  return changed;
}
