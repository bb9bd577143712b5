// Analyses a decoded function: the order in which divergent lanes run, and its registers.
#include "sim/ptx/parser.h"

#include <stdlib.h>

typedef struct {
  uint32_t first;                // instruction
  uint32_t out, instr, next_out; // edges, from 1; `next_out` is the one that a search takes next
  uint32_t entered, left;        // a search's clock; 0 if it is unreachable
  uint32_t parent, loop; // from 1; `loop` is the last header whose loop was found to hold it
  uint32_t next_member;
} block;

typedef struct {
  uint32_t from, to, next_out, next_in;
} edge;

typedef struct {
  sim_operand operand;  // once it has a row
  uint32_t block, last; // of its first and of its last mention
  bool seen, lasting;   // a lasting register may carry a value from one basic block to another
  bool read, is_compared;
  uint64_t steers; // the bits that can decide whether a loop ends
} variable;

typedef struct {
  sim_parser *p;
  sim_instr *code;
  uint32_t count;
  uint32_t *block_of;
  variable *variables;
  BASE_ARRAY(block) blocks;
  BASE_ARRAY(edge) edges;
  BASE_ARRAY(sim_operand) spare[3]; // rows to reuse: narrow, wide and predicate
  bool tangled;                     // too deeply nested to find its loops
} analysis;

static bool leaves(const sim_instr *instr) {
  return instr->op == SIM_OP_BRANCH || (instr->op >= SIM_OP_RETURN && instr->op <= SIM_OP_MISSING);
}

// The newest edge out of a block is the first that a search takes.
static void add_edge(analysis *a, uint32_t from, uint32_t to, bool real) {
  edge *e = BASE_PUSH(a->edges);
  if (!sim_allocated(a->p, e)) return;
  *e = (edge){from, to, a->blocks.items[from].out, a->blocks.items[to].instr};
  a->blocks.items[from].out = a->edges.count;
  if (real) a->blocks.items[to].instr = a->edges.count;
}

static void find_blocks(analysis *a) {
  uint32_t base = a->p->function->first;
  for (uint32_t i = 0; i < a->count; i++)
    if (a->code[i].op == SIM_OP_BRANCH) a->block_of[a->code[i].target - base] = 1;
  for (uint32_t i = 0; i < a->count; i++) {
    if (!i || a->block_of[i] || leaves(&a->code[i - 1])) {
      block *b = BASE_PUSH(a->blocks);
      if (!sim_allocated(a->p, b)) return;
      b->first = i;
    }
    a->block_of[i] = a->blocks.count - 1;
  }
  for (uint32_t i = 0; i + 1 < a->count; i++) {
    const sim_instr *instr = &a->code[i];
    uint32_t here = a->block_of[i];
    if (here != a->block_of[i + 1] && (!leaves(instr) || instr->guard))
      add_edge(a, here, here + 1, true);
    if (instr->op == SIM_OP_BRANCH) add_edge(a, here, a->block_of[instr->target - base], true);
  }
}

// A depth-first search from the entry, which ranks the instructions in reverse postorder.
static void search(analysis *a) {
  block *blocks = a->blocks.items;
  for (uint32_t i = 0; i < a->blocks.count; i++)
    blocks[i].entered = 0, blocks[i].next_out = blocks[i].out;
  uint32_t clock = 1, priority = a->count;
  blocks[0].entered = clock;
  for (uint32_t at = 1; at;) {
    block *b = &blocks[at - 1];
    if (b->next_out) {
      const edge *e = &a->edges.items[b->next_out - 1];
      b->next_out = e->next_out;
      if (blocks[e->to].entered) continue;
      blocks[e->to].entered = ++clock;
      blocks[e->to].parent = at;
      at = e->to + 1;
      continue;
    }
    b->left = clock;
    uint32_t end = at < a->blocks.count ? b[1].first : a->count;
    while (end > b->first) a->code[--end].priority = --priority;
    at = b->parent;
  }
}

// Gives a loop's header an edge to each of the loop's exits, so that the next search ranks them
// after the whole loop. Returns how much work that was.
static uint64_t find_loop(analysis *a, uint32_t header) {
  block *blocks = a->blocks.items, *top = &blocks[header];
  uint64_t work = 0;
  uint32_t last = header;
  bool loops = false;
  top->next_member = 0;
  for (uint32_t at = header + 1; at; at = blocks[at - 1].next_member) {
    for (uint32_t e = blocks[at - 1].instr; e; e = a->edges.items[e - 1].next_in, work++) {
      uint32_t from = a->edges.items[e - 1].from;
      if (blocks[from].entered < top->entered || blocks[from].entered > top->left) continue;
      loops = true;
      if (from == header || blocks[from].loop == header + 1) continue;
      blocks[from].loop = header + 1;
      blocks[from].next_member = 0;
      blocks[last].next_member = from + 1;
      last = from;
    }
  }
  if (!loops) return work;
  top->loop = header + 1;
  for (uint32_t at = header + 1; at; at = blocks[at - 1].next_member)
    for (uint32_t e = blocks[at - 1].out; e; e = a->edges.items[e - 1].next_out, work++)
      if (blocks[a->edges.items[e - 1].to].loop != header + 1)
        add_edge(a, header, a->edges.items[e - 1].to, false);
  return work;
}

static void rank_instructions(analysis *a) {
  search(a);
  uint64_t work = 0, budget = 64 * (uint64_t)a->edges.count;
  for (uint32_t i = 0; i < a->blocks.count && work <= budget; i++)
    if (a->blocks.items[i].entered) work += find_loop(a, i);
  a->tangled = work > budget;
  search(a);
}

static variable *variable_of(const analysis *a, sim_operand operand) {
  return &a->variables[operand & SIM_CONSTANT ? 0 : operand / SIM_ROW];
}

static void mention(analysis *a, uint32_t at, sim_operand operand, bool reads) {
  variable *v = variable_of(a, operand);
  if (!v->seen) v->block = a->block_of[at], v->lasting = reads || a->code[at].guard;
  v->lasting |= v->block != a->block_of[at];
  v->read |= reads;
  v->seen = true;
  v->last = at;
}

static bool set(bool *flag) { return !*flag && (*flag = true); }

static bool add_steering(variable *v, uint64_t bits) {
  return bits & ~v->steers && (v->steers |= bits);
}

// The bits of an arithmetic instruction's sources on which some bits of its results depend. A loop
// that acts on every 256th turn thus repeats after 256, however far its counter has run.
static uint64_t bits_needed(const analysis *a, const sim_instr *instr, uint64_t results) {
  if (!results) return 0;
  if (instr->bit_flow == SIM_FLOW_AND && instr->sources[1] & SIM_CONSTANT &&
      instr->type != SIM_PRED)
    return results & a->p->module->constants.items[instr->sources[1] / SIM_ROW].words[0] &
           sim_low_bits(sim_type_bits(instr->type));
  if (instr->flags & SIM_COPIES) return results;
  if (instr->bit_flow != SIM_FLOW_CARRIES || instr->flags) return UINT64_MAX;
  return sim_low_bits(64 - (unsigned)__builtin_clzll(results));
}

// One backward step in finding the registers that can steer a loop, and those that reach the
// comparison of a compare-and-swap in a loop. Returns whether it found any.
static bool trace(analysis *a, uint32_t at) {
  const sim_instr *instr = &a->code[at];
  bool looped = a->tangled || a->blocks.items[a->block_of[at]].loop, found = false;
  bool computes = instr->op <= SIM_OP_SCALAR, compared = false;
  uint64_t steers = computes || instr->op == SIM_OP_SLEEP ? 0 : UINT64_MAX;
  for (int i = 0; i < instr->result_count; i++) {
    steers |= variable_of(a, instr->results[i])->steers;
    compared |= computes && instr->bit_flow == SIM_FLOW_MOVES_1 &&
                variable_of(a, instr->results[i])->is_compared;
  }
  if (computes) steers = bits_needed(a, instr, steers);
  if (looped) found |= add_steering(variable_of(a, instr->guard), UINT64_MAX);
  for (int i = 0; looped && i < instr->source_count; i++)
    found |= add_steering(variable_of(a, instr->sources[i]), steers);
  if (compared) found |= set(&variable_of(a, instr->sources[0])->is_compared);
  if (looped && instr->op == SIM_OP_ATOMIC && instr->mode == SIM_CAS)
    found |= set(&variable_of(a, instr->sources[1])->is_compared);
  return found;
}

static void study_registers(analysis *a) {
  for (uint32_t at = 0; at < a->count; at++) {
    const sim_instr *instr = &a->code[at];
    mention(a, at, instr->guard, true);
    for (int i = 0; i < instr->source_count; i++) mention(a, at, instr->sources[i], true);
    for (int i = 0; i < instr->result_count; i++) mention(a, at, instr->results[i], false);
  }
  bool found = true;
  for (int pass = 0; found && pass < 32; pass++) {
    found = false;
    for (uint32_t at = a->count; at--;) found |= trace(a, at);
  }
  for (uint32_t i = 0; found && i <= a->p->register_count; i++) a->variables[i].steers = UINT64_MAX;
  for (sim_instr *instr = a->code; instr < a->code + a->count; instr++) {
    const variable *result = variable_of(a, instr->results[0]);
    if (instr->op == SIM_OP_ATOMIC && instr->result_count == 1 && !result->read)
      instr->flags |= SIM_UNUSED;
    // The first guess of a compare-and-swap loop may be stale, so it is no race.
    if (instr->op == SIM_OP_LOAD && instr->space != SIM_LOCAL && result->is_compared)
      instr->flags |= SIM_VOLATILE;
  }
}

static unsigned pool_of(sim_operand operand) {
  return (operand & (SIM_WIDE | SIM_PREDICATE)) / 2 % 3;
}

static void give_row(analysis *a, sim_operand *operand) {
  variable *v = variable_of(a, *operand);
  if (v == a->variables) return;
  unsigned pool = pool_of(*operand);
  if (!v->operand && !v->lasting && a->spare[pool].count) {
    v->operand = a->spare[pool].items[--a->spare[pool].count];
  } else if (!v->operand) {
    v->operand = a->p->function->rows * SIM_ROW | (*operand & (SIM_WIDE | SIM_PREDICATE));
    a->p->function->rows += *operand & SIM_WIDE ? 2 : 1;
  }
  *operand = v->operand | (*operand & SIM_NEGATED);
}

// Registers that live within one basic block share rows, which keeps a warp's frame in the cache.
static void assign_rows(analysis *a) {
  a->p->function->rows = 1;
  for (uint32_t at = 0; at < a->count; at++) {
    sim_instr *instr = &a->code[at];
    sim_operand *operands[1 + SIM_MAX_RESULTS + SIM_MAX_SOURCES] = {&instr->guard};
    variable *variables[1 + SIM_MAX_RESULTS + SIM_MAX_SOURCES];
    int count = 1;
    for (int i = 0; i < instr->source_count; i++) operands[count++] = &instr->sources[i];
    for (int i = 0; i < instr->result_count; i++) operands[count++] = &instr->results[i];
    for (int i = 0; i < count; i++) {
      variables[i] = variable_of(a, *operands[i]);
      give_row(a, operands[i]);
    }
    for (int i = 0; i < count; i++) {
      variable *v = variables[i];
      if (!v->operand || v->lasting || v->last != at) continue;
      sim_operand *spare = BASE_PUSH(a->spare[pool_of(v->operand)]);
      if (sim_allocated(a->p, spare)) *spare = v->operand;
      v->operand = 0;
    }
  }
}

static void list_steering(analysis *a) {
  sim_function *function = a->p->function;
  uint32_t count = 0;
  for (uint32_t i = 1; i <= a->p->register_count; i++)
    count += a->variables[i].steers && a->variables[i].operand;
  function->loop_registers =
      base_arena_take(&a->p->module->arena, count * sizeof *function->loop_registers);
  if (!sim_allocated(a->p, function->loop_registers)) return;
  for (uint32_t i = 1; i <= a->p->register_count; i++)
    if (a->variables[i].steers && a->variables[i].operand)
      function->loop_registers[function->loop_register_count++] =
          (sim_loop_register){a->variables[i].operand, a->variables[i].steers};
}

// The .local variables go last, so that running off their end leaves the frame.
static void lay_out_frame(analysis *a) {
  sim_function *function = a->p->function;
  function->frame_params = (uint32_t)sim_align(function->frame_params, 16);
  function->frame_bytes += function->frame_params;
  for (sim_instr *instr = a->code; instr < a->code + a->count; instr++)
    if (instr->flags & SIM_AFTER_PARAMS) instr->offset += function->frame_params;
}

void sim_analyse(sim_parser *p) {
  analysis a = {p, .code = p->module->code.items + p->function->first,
                .count = p->function->end - p->function->first};
  a.block_of = calloc(a.count, sizeof *a.block_of);
  a.variables = calloc(p->register_count + 1, sizeof *a.variables);
  if (sim_allocated(p, a.block_of) && sim_allocated(p, a.variables)) find_blocks(&a);
  if (a.blocks.count && !p->failed) {
    rank_instructions(&a);
    study_registers(&a);
    assign_rows(&a);
    list_steering(&a);
    lay_out_frame(&a);
  }
  free(a.block_of);
  free(a.variables);
  free(a.blocks.items);
  free(a.edges.items);
  for (int i = 0; i < 3; i++) free(a.spare[i].items);
}
