// Prepares loops to be copied, by sending each value that is used after its loop through a phi.
//
// A loop's *landings* are the blocks outside it whose immediate dominator is inside. Only there can
// paths from the loop and from a copy first meet, and every later use of a value is below one:
//
//   H: j = PHI(...)    B: if found       H -> L1,  B -> L2,  L1 and L2 -> L3: use(j)
//   L1: j1 = PHI(j)    L2: j2 = PHI(j)   L3: j3 = PHI(j1, j2);  use(j3)
//
// Each landing gets a phi for each such value that reaches it. ir_clean drops those left unused.
#include "compiler/opt/pass.h"

typedef struct {
  ir_block **landings;
  int count;
  uint32_t capacity;
} way_out;

typedef struct {
  ir_kernel *kernel;
  ir_block **loop_of; // by block: the header of the listed loop that holds it, or NULL
  way_out *ways_out;  // by header
  ir_value ***phis;   // by value, and then by landing
  bool *is_wanted;    // by value: it is used after its loop
} closer;

static void find_loops(closer *c, ir_block *const *headers, int count) {
  ir_analyse_flow(c->kernel);
  c->loop_of = IR_NEW(c->kernel, ir_block *, c->kernel->block_count);
  for (int i = 0; i < count; i++) c->loop_of[headers[i]->id] = headers[i];
  for (int i = 0; i < c->kernel->block_count; i++) {
    const ir_block *block = c->kernel->blocks[i];
    const ir_block *around = ir_is_header(block) ? block->outer : block->loop;
    if (around && !c->loop_of[i]) c->loop_of[i] = c->loop_of[around->id];
  }
}

static void split_exits(closer *c) {
  for (int i = 0, count = c->kernel->block_count; i < count; i++) {
    ir_block *block = c->kernel->blocks[i];
    for (int s = 0; c->loop_of[i] && s < ir_successor_count(block); s++)
      if (c->loop_of[block->successors[s]->id] != c->loop_of[i])
        ir_split_edge(c->kernel, block, block->successors[s], NULL);
  }
}

static void find_landings(closer *c) {
  c->ways_out = IR_NEW(c->kernel, way_out, c->kernel->block_count);
  for (int i = 1; i < c->kernel->block_count; i++) {
    ir_block *block = c->kernel->blocks[i], *header = c->loop_of[block->dominator->id];
    if (!header || c->loop_of[i] == header) continue;
    way_out *out = &c->ways_out[header->id];
    IR_PUSH(c->kernel, out->landings, out->count, out->capacity, block);
  }
}

// What stands for a value at the end of a block that it dominates.
static ir_value *seen_from(const closer *c, ir_value *value, const ir_block *block) {
  const ir_block *header = c->loop_of[value->block->id];
  if (c->loop_of[block->id] == header) return value;
  int at = 0;
  while (!ir_dominates(c->ways_out[header->id].landings[at], block)) at++;
  return c->phis[value->id][at];
}

static void add_phis(closer *c, ir_value *value, const way_out *out) {
  ir_value **phis = c->phis[value->id] = IR_NEW(c->kernel, ir_value *, out->count);
  for (int i = 0; i < out->count; i++) {
    ir_block *landing = out->landings[i];
    if (!ir_dominates(value->block, landing)) continue;
    phis[i] = pass_new_phi(c->kernel, landing, value);
  }
  for (int i = 0; i < out->count; i++)
    for (int p = 0; phis[i] && p < phis[i]->count; p++)
      phis[i]->args[p] = seen_from(c, value, out->landings[i]->predecessors[p]);
}

static bool escapes(const closer *c, const ir_value *value, const ir_block *user) {
  const ir_block *header = value->block ? c->loop_of[value->block->id] : NULL;
  return header && c->loop_of[user->id] != header;
}

static void note_use(closer *c, ir_value **use, const ir_block *user) {
  if (escapes(c, *use, user)) c->is_wanted[(*use)->id] = true;
}

static void close_use(closer *c, ir_value **use, const ir_block *user) {
  if (escapes(c, *use, user)) *use = seen_from(c, *use, user);
}

static void visit_uses(closer *c, void (*visit)(closer *, ir_value **, const ir_block *)) {
  for (int i = 0; i < c->kernel->block_count; i++) {
    ir_block *block = c->kernel->blocks[i];
    for (ir_value *value = block->first; value; value = value->next)
      for (int a = 0; a < value->count; a++)
        visit(c, &value->args[a], value->op == IR_PHI ? block->predecessors[a] : block);
    if (block->exit == IR_BRANCH) visit(c, &block->condition, block);
  }
}

void pass_close_loops(ir_kernel *kernel, ir_block *const *headers, int count) {
  closer c = {.kernel = kernel};
  find_loops(&c, headers, count);
  split_exits(&c);
  find_loops(&c, headers, count);
  find_landings(&c);
  int value_count = kernel->value_count;
  c.phis = IR_NEW(kernel, ir_value **, value_count);
  c.is_wanted = IR_NEW(kernel, bool, value_count);
  visit_uses(&c, note_use);
  IR_EACH_VALUE(kernel, value)
    if (value->id < value_count && c.is_wanted[value->id])
      add_phis(&c, value, &c.ways_out[c.loop_of[value->block->id]->id]);
  visit_uses(&c, close_use);
}

ir_value *pass_new_phi(ir_kernel *kernel, ir_block *block, const ir_value *like) {
  ir_value *phi = ir_new(kernel, IR_PHI, like->type, block->predecessor_count, NULL);
  phi->dtype = like->dtype;
  phi->space = like->space;
  phi->name = like->name;
  ir_insert(block, ir_first_statement(block), phi);
  return phi;
}
