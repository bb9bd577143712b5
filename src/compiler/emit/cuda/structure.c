// Turns the control-flow graph back into ifs and loops, with a goto where nothing else will do.
//
// It walks the dominator tree. A block with one way in is written where it is entered. Any other
// *follows* its dominator, or the loop that it leaves:
//
//   A -> B, C;  B -> D;  C -> D           A; if (...) { B } else { C } D
//
// Each call knows `next`, the block that control reaches by running off the end of what it writes.
// An edge to that needs no text, and one to the loop's head or exit is a `continue` or a `break`.
// Any other is a goto. As the graph is reducible, that leaves scopes and never enters one.
//
// The walk is made twice. The first is dry: it finds the scopes and labels, which decide where each
// variable is declared.
#include "compiler/emit/cuda/cuda.h"

typedef struct scope {
  struct scope *parent;
  int depth;
  int first_goto, last_label; // C++ forbids a jump past an initialiser
} scope;

typedef struct node {
  const ir_block *block;
  struct node *followers, *after_loop, *next;
  struct node *then; // while it waits to be written: the one that waits after it
  bool in_place, labelled;
  int order;                     // in which blocks are written, from 1
  int first_goto;                // the order of the first block with a goto to it
  scope *outside, *inside;       // they differ for a loop's header
  struct variable *early, *late; // declared before the block, and before its exit
} node;

typedef struct variable {
  const ir_value *value;
  struct variable *next;
} variable;

typedef struct {
  emit_writer *w;
  bool dry;
  node *nodes, end;
  scope *scope;
  int order;
  node *loop, *loop_exit;
  scope **reach; // by value id: the innermost scope that holds its definition and its uses
  bool *declared, *deferred;
} structurer;

// From here in, only the lesser arm of an `if` is nested, so the depth grows by a logarithm.
enum { MAX_NESTING = 10 };

static const ir_location NOWHERE = {0};

static void write_tree(structurer *s, node *n, node *waiting, node *next);

static void put(structurer *s, const char *text) {
  if (!s->dry) base_text_add(s->w->e->out, text);
}

static void line(structurer *s, ir_location location, const char *text) {
  if (!s->dry) emit_line(s->w, location, text);
}

static void open_scope(structurer *s) {
  scope *inner = IR_NEW(s->w->e->kernel, scope, 1);
  *inner = (scope){.parent = s->scope, .depth = s->scope ? s->scope->depth + 1 : 0};
  s->scope = inner;
  s->w->indent++;
}

static void close_scope(structurer *s) {
  s->scope = s->scope->parent;
  s->w->indent--;
}

static void place_blocks(structurer *s) {
  const ir_kernel *kernel = s->w->e->kernel;
  for (int i = kernel->block_count - 1; i > 0; i--) {
    const ir_block *block = kernel->blocks[i], *parent = block->dominator, *left = NULL;
    int ways_in = 0;
    for (int p = 0; p < block->predecessor_count; p++) ways_in += block->predecessors[p]->id < i;
    for (const ir_block *loop = parent->loop; loop && !ir_in_loop(block, loop); loop = loop->outer)
      left = loop;
    // A way out that dominates nothing, such as a `return` or a `break`, can stay inside the loop.
    bool is_brief = block->enter == block->leave && parent != left && !ir_is_header(block);
    node *n = &s->nodes[i];
    n->in_place = ways_in == 1 && (!left || is_brief);
    if (n->in_place) continue;
    node **list = left ? &s->nodes[left->id].after_loop : &s->nodes[parent->id].followers;
    n->next = *list;
    *list = n;
  }
}

static bool is_phi(const ir_value *value) { return value && value->op == IR_PHI; }

static bool may_initialise(const node *n) {
  const scope *in = n->inside;
  return !in->first_goto || n->order < in->first_goto || n->order >= in->last_label;
}

// Starts `name = `, declaring the variable if nothing has.
static void start_assignment(structurer *s, const node *n, const ir_value *value, ir_location at) {
  bool declares = !s->declared[value->id];
  s->declared[value->id] = true;
  line(s, at, "");
  if (declares) emit_declarator(s->w, value);
  if (declares && !may_initialise(n)) put(s, "; ");
  if (!declares || !may_initialise(n)) put(s, s->w->e->names[value->id]);
  put(s, " = ");
}

static void declare(structurer *s, const variable *list) {
  for (; list && !s->dry; list = list->next) {
    line(s, NOWHERE, "");
    emit_declarator(s->w, list->value);
    put(s, ";");
  }
}

static void write_statements(structurer *s, const node *n) {
  for (const ir_value *value = n->block->first; value && !s->dry; value = value->next) {
    if (is_phi(value) || s->w->inlined[value->id]) continue;
    if (s->w->e->names[value->id])
      start_assignment(s, n, value, value->location);
    else
      line(s, value->location, "");
    emit_action(s->w, value);
    put(s, ";");
  }
}

// Marks the phis of `phi`'s block that `value` reads and that are assigned before `phi` is.
static bool defer_read_phis(structurer *s, const ir_value *value, const ir_value *phi, int edge) {
  bool any = false;
  if (is_phi(value) && value->block == phi->block && value->args[edge] != value)
    for (const ir_value *later = value->next; is_phi(later) && !any; later = later->next)
      if (later == phi) any = s->deferred[value->id] = true;
  if (value->block && s->w->inlined[value->id])
    for (int i = 0; i < value->count; i++) any |= defer_read_phis(s, value->args[i], phi, edge);
  return any;
}

// Phis take their values all at once, so one that a later one still needs is assigned last.
static void write_copies(structurer *s, const node *from, const ir_block *to) {
  const char **names = s->w->e->names;
  int edge = ir_edge_index(from->block, to);
  bool any_deferred = false;
  IR_EACH_PHI(to, phi) any_deferred |= defer_read_phis(s, phi->args[edge], phi, edge);
  if (any_deferred) {
    line(s, NOWHERE, "{");
    s->w->indent++;
  }
  IR_EACH_PHI(to, phi) {
    const ir_value *source = phi->args[edge];
    if (source == phi) continue;
    ir_location at = source->block && s->w->inlined[source->id] ? source->location : NOWHERE;
    if (s->deferred[phi->id])
      line(
          s, at,
          ir_format(s->w->e->kernel, "decltype(%s) mw_next_%s = ", names[phi->id], names[phi->id]));
    else
      start_assignment(s, from, phi, at);
    emit_assigned(s->w, phi, source);
    put(s, ";");
  }
  IR_EACH_PHI(to, phi) {
    if (s->deferred[phi->id])
      line(s, NOWHERE,
           ir_format(s->w->e->kernel, "%s = mw_next_%s;", names[phi->id], names[phi->id]));
    s->deferred[phi->id] = false;
  }
  if (any_deferred) {
    s->w->indent--;
    line(s, NOWHERE, "}");
  }
}

static bool is_entered(const node *from, const node *to) {
  return to->in_place && to->block->id > from->block->id;
}

// Returns the block to write next in this scope, if the edge enters one.
static node *write_edge(structurer *s, const node *from, node *to, const node *next) {
  if (!s->dry) write_copies(s, from, to->block);
  if (is_entered(from, to)) return to;
  if (to == next) return NULL;
  if (to == s->loop || to == s->loop_exit) {
    line(s, NOWHERE, to == s->loop ? "continue;" : "break;");
    return NULL;
  }
  if (!to->labelled) to->first_goto = from->order;
  to->labelled = true;
  if (!s->dry) line(s, NOWHERE, ir_format(s->w->e->kernel, "goto mw_block_%d;", to->block->id));
  return NULL;
}

static bool has_copies(const node *from, const node *to) {
  IR_EACH_PHI(to->block, phi)
    if (phi->args[ir_edge_index(from->block, to->block)] != phi) return true;
  return false;
}

static bool is_empty_arm(structurer *s, const node *from, const node *to, const node *next) {
  if (!is_entered(from, to)) return to == next && !has_copies(from, to);
  const ir_block *block = to->block;
  if (block->first || to->followers || ir_is_header(block)) return false;
  if (block->exit == IR_JUMP) return is_empty_arm(s, to, &s->nodes[block->successors[0]->id], next);
  return block->exit == IR_RETURN && next == &s->end && !s->w->has_grid;
}

// Whether the arm is short and ends in a jump, so that the other needs no `else`.
static bool is_way_out(structurer *s, const node *from, const node *to, const node *next) {
  if (!is_entered(from, to)) return to != next;
  const ir_block *block = to->block;
  if (block->enter != block->leave || ir_is_header(block)) return false;
  if (block->exit == IR_RETURN) return next != &s->end || !block->first;
  return block->exit == IR_JUMP && &s->nodes[block->successors[0]->id] != next;
}

static void write_condition(structurer *s, const ir_block *block, bool negated) {
  if (s->dry) return;
  if (negated)
    emit_negation(s->w->e, block->condition);
  else
    emit_operand(s->w->e, block->condition, EMIT_ANY);
}

static void write_arm(structurer *s, const node *from, node *to, node *next) {
  open_scope(s);
  write_tree(s, write_edge(s, from, to, next), NULL, next);
  close_scope(s);
}

static bool has_statements(const structurer *s, const ir_block *block) {
  for (const ir_value *value = block->first; value; value = value->next)
    if (!is_phi(value) && !s->w->inlined[value->id]) return true;
  return false;
}

static bool is_else_if(const structurer *s, const node *from, const node *to) {
  const ir_block *block = to->block;
  return is_entered(from, to) && block->exit == IR_BRANCH && !ir_is_header(block) &&
         !to->followers && !is_phi(block->first) && !has_statements(s, block);
}

// How many blocks would be written inside the arm.
static int weight(const node *from, const node *to) {
  return is_entered(from, to) ? to->block->leave - to->block->enter + 1 : 0;
}

typedef struct {
  bool negated; // the `if` holds the arm for false
  enum {
    ONLY_ARM,   // the other arm is empty
    EARLY_EXIT, // it ends in a jump, and the other arm follows the `if`
    IF_ELSE,
  } shape;
} branch_layout;

// `chained` is for the test of an `else if`.
static branch_layout lay_out_branch(structurer *s, const node *n, node *const *arms,
                                    const node *next, bool chained) {
  if (!chained && s->scope->depth >= MAX_NESTING)
    return (branch_layout){weight(n, arms[1]) < weight(n, arms[0]), EARLY_EXIT};
  if (is_empty_arm(s, n, arms[1], next)) return (branch_layout){false, ONLY_ARM};
  if (is_empty_arm(s, n, arms[0], next)) return (branch_layout){true, ONLY_ARM};
  if (!chained && is_way_out(s, n, arms[0], next)) return (branch_layout){false, EARLY_EXIT};
  if (!chained && is_way_out(s, n, arms[1], next)) return (branch_layout){true, EARLY_EXIT};
  return (branch_layout){false, IF_ELSE};
}

static node *write_branch(structurer *s, node *n, node *next) {
  for (bool chained = false;; chained = true) {
    node *arms[] = {&s->nodes[n->block->successors[0]->id], &s->nodes[n->block->successors[1]->id]};
    branch_layout layout = lay_out_branch(s, n, arms, next, chained);
    node *first = arms[layout.negated ? 1 : 0], *second = arms[layout.negated ? 0 : 1];
    line(s, n->block->location, chained ? "} else if (" : "if (");
    write_condition(s, n->block, layout.negated);
    put(s, ") {");
    write_arm(s, n, first, layout.shape == EARLY_EXIT ? NULL : next);
    if (layout.shape != IF_ELSE) {
      line(s, NOWHERE, "}");
      return layout.shape == EARLY_EXIT ? write_edge(s, n, second, next) : NULL;
    }
    if (!is_else_if(s, n, second)) {
      line(s, NOWHERE, "} else {");
      write_arm(s, n, second, next);
      line(s, NOWHERE, "}");
      return NULL;
    }
    // It has no `outside`, so nothing is declared there.
    n = second;
    if (s->dry) {
      n->inside = s->scope;
      n->order = ++s->order;
    }
  }
}

static node *write_exit(structurer *s, node *n, node *next) {
  const ir_block *block = n->block;
  if (block->exit == IR_BRANCH) return write_branch(s, n, next);
  if (block->exit == IR_JUMP) return write_edge(s, n, &s->nodes[block->successors[0]->id], next);
  if (s->w->has_grid)
    line(s, NOWHERE, "return mw_leave_grid(scratch);");
  else if (next != &s->end)
    line(s, NOWHERE, "return;");
  return NULL;
}

// Puts a list of blocks ahead of those that are waiting to be written, and returns the first.
static node *put_ahead(node *list, node *waiting) {
  for (node *n = list; n; n = n->next) n->then = n->next ? n->next : waiting;
  return list ? list : waiting;
}

// Returns the block that it enters, if any. That and then its followers are left to the caller.
static node *write_body(structurer *s, node *n, node *next, node *way_on) {
  if (s->dry) n->inside = s->scope;
  write_statements(s, n);
  declare(s, n->late);
  node *goal = n->followers ? n->followers : next;
  return way_on ? write_edge(s, n, way_on, goal) : write_exit(s, n, goal);
}

// The successor that goes on with the loop, if the header is no more than a test for leaving it.
static int while_arm(structurer *s, const node *n) {
  if (has_statements(s, n->block)) return -1;
  for (int arm = 0; arm < 2 && n->block->exit == IR_BRANCH; arm++) {
    const node *other = &s->nodes[n->block->successors[!arm]->id];
    if (other == s->loop_exit && !has_copies(n, other)) return arm;
  }
  return -1;
}

static void write_loop(structurer *s, node *n, node *next) {
  ir_check_stack(s->w->e->kernel);
  node *outer = s->loop, *outer_exit = s->loop_exit;
  s->loop = n;
  s->loop_exit = n->after_loop ? n->after_loop : next;
  int arm = while_arm(s, n);
  if (n->block->cold || n->block->rolled) line(s, NOWHERE, "#pragma unroll 1");
  line(s, arm < 0 ? NOWHERE : n->block->location, arm < 0 ? "while (true" : "while (");
  if (arm >= 0) write_condition(s, n->block, arm);
  put(s, ") {");
  open_scope(s);
  node *entered = write_body(s, n, n, arm < 0 ? NULL : &s->nodes[n->block->successors[arm]->id]);
  write_tree(s, entered, put_ahead(n->followers, NULL), n);
  close_scope(s);
  line(s, NOWHERE, "}");
  s->loop = outer;
  s->loop_exit = outer_exit;
}

// Widens the part of the scope that gotos jump over.
static void note_label(structurer *s, const node *n) {
  scope *in = s->scope;
  if (!in->first_goto || n->first_goto < in->first_goto) in->first_goto = n->first_goto;
  in->last_label = s->order + 1;
}

// Writes `n`, if there is one, and then the blocks that are `waiting`. `next` is where control goes
// if it runs off the end of them all; NULL if it must not.
static void write_tree(structurer *s, node *n, node *waiting, node *next) {
  while (n || waiting) {
    if (!n) {
      n = waiting;
      waiting = n->then;
    }
    if (s->dry) {
      if (n->labelled) note_label(s, n);
      n->order = ++s->order;
      n->outside = s->scope;
    } else if (n->labelled) {
      line(s, NOWHERE, ir_format(s->w->e->kernel, "mw_block_%d:;", n->block->id));
    }
    declare(s, n->early);
    node *goal = waiting ? waiting : next;
    if (ir_is_header(n->block)) {
      write_loop(s, n, goal);
      waiting = put_ahead(n->after_loop, waiting);
      n = NULL;
    } else {
      waiting = put_ahead(n->followers, waiting);
      n = write_body(s, n, goal, NULL);
    }
  }
}

static void widen(structurer *s, const ir_value *value, scope *to) {
  if (!value->block || !to) return;
  scope **reach = &s->reach[value->id];
  while (*reach && *reach != to) {
    if ((*reach)->depth > to->depth)
      *reach = (*reach)->parent;
    else
      to = to->parent;
  }
  *reach = to;
}

static void find_reach(structurer *s, const node *n) {
  if (n->block->exit == IR_BRANCH) widen(s, n->block->condition, n->inside);
  for (const ir_value *value = n->block->first; value; value = value->next) {
    widen(s, value, is_phi(value) ? n->outside : n->inside);
    for (int i = 0; i < value->count; i++) {
      scope *at = is_phi(value) ? s->nodes[n->block->predecessors[i]->id].inside : n->inside;
      widen(s, value->args[i], at);
      if (is_phi(value)) widen(s, value, at);
    }
  }
}

// A variable that outlives the scope of its first assignment is declared at a dominator outside.
static void place_declaration(structurer *s, const ir_value *value) {
  int depth = s->reach[value->id]->depth;
  node *home = &s->nodes[(is_phi(value) ? value->block->dominator : value->block)->id];
  if (home->inside && home->inside->depth <= depth &&
      (!is_phi(value) || home->block->exit == IR_JUMP))
    return;
  while (!home->outside || home->outside->depth > depth)
    home = &s->nodes[home->block->dominator->id];
  variable **list = home->inside->depth <= depth ? &home->late : &home->early;
  variable *added = IR_NEW(s->w->e->kernel, variable, 1);
  *added = (variable){value, *list};
  *list = added;
  s->declared[value->id] = true;
}

void emit_structure(emit_writer *w) {
  ir_kernel *kernel = w->e->kernel;
  structurer s = {.w = w,
                  .dry = true,
                  .nodes = IR_NEW(kernel, node, kernel->block_count),
                  .reach = IR_NEW(kernel, scope *, kernel->value_count),
                  .declared = IR_NEW(kernel, bool, kernel->value_count),
                  .deferred = IR_NEW(kernel, bool, kernel->value_count)};
  if (!w->inlined) w->inlined = IR_NEW(kernel, bool, kernel->value_count);
  for (int i = 0; i < kernel->block_count; i++) s.nodes[i].block = kernel->blocks[i];
  place_blocks(&s);
  w->indent--;
  open_scope(&s);
  write_tree(&s, s.nodes, NULL, &s.end);
  for (int i = 0; i < kernel->block_count; i++) find_reach(&s, &s.nodes[i]);
  for (int i = kernel->block_count - 1; i >= 0; i--)
    for (const ir_value *value = kernel->blocks[i]->last; value; value = value->previous)
      if (w->e->names[value->id]) place_declaration(&s, value);
  s.dry = false;
  write_tree(&s, s.nodes, NULL, &s.end);
}
