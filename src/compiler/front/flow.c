// Runs a function from top to bottom, so that every forward jump to an instruction is known when
// it is reached: a path that jumps waits at its target, and is joined there. Calls are inlined.
//
// A loop is run until what holds at its start also holds at its end:
//
//   local sum = 0                          try 1: sum starts an integer, and comes back an f32
//   for i = ... do sum = sum + x[i] end    try 2: sum starts an f32, and comes back one
//
// Each try joins the entry with the ends of all earlier tries, so the header only grows more
// general. A try that fails is rolled back, with its blocks, its jumps and its refusal.
#include "compiler/front/flow.h"

#include "compiler/front/tiles.h"

#include <string.h>
#include <xxhash.h>

enum { MAX_TRIES = 24, METAMETHOD_DEPTH = 3, MANY_ENTRIES = 3 };

static void run_range(front *f, int from, int to, bool entered);

// Forgets the registers that nothing from instruction `a` or `b` on will read.
static void prune(const front_frame *frame, front_state *state, int a, int b) {
  const bytecode_instruction *code = frame->code->code;
  for (int i = 0; i < frame->code->register_count; i++) {
    front_slot *slot = &state->slots[frame->base + i];
    if (!slot->captured && !bytecode_holds(&code[a].live, i) && !bytecode_holds(&code[b].live, i))
      slot->value = front_of(FRONT_DEAD, 0);
  }
  if (!frame->varargs || bytecode_holds(&code[a].live, BYTECODE_EXTRA_ARGUMENTS) ||
      bytecode_holds(&code[b].live, BYTECODE_EXTRA_ARGUMENTS))
    return;
  for (int i = 0; i < frame->varargs->list.count; i++)
    state->slots[frame->base + frame->code->register_count + i].value = front_of(FRONT_DEAD, 0);
}

void front_jump(front *f, front_state *state, int target) {
  if (!state) return;
  front_frame *frame = f->frame;
  if (target < frame->code->count) prune(frame, state, target, target);
  front_edge *edge = IR_NEW(f->kernel, front_edge, 1);
  *edge = (front_edge){frame->waiting[target], state, frame->jump_count};
  frame->waiting[target] = edge;
  IR_PUSH(f->kernel, frame->jumps, frame->jump_count, frame->jump_capacity, target);
  if (state == f->state) f->state = NULL;
}

static front_paths take_waiting(front *f, int at) {
  front_paths paths = {0};
  for (front_edge *edge = f->frame->waiting[at]; edge; edge = edge->next) paths.count++;
  paths.states = IR_NEW(f->kernel, front_state *, paths.count);
  int place = paths.count;
  for (front_edge *edge = f->frame->waiting[at]; edge; edge = edge->next)
    paths.states[--place] = edge->state;
  f->frame->waiting[at] = NULL;
  return paths;
}

static void move_to(front *f, int at) {
  f->frame->at = at;
  const front_frame *blamed = f->frame->blamed;
  f->location = (ir_location){blamed->code->file, blamed->code->code[blamed->at].line};
}

// Joins the current path with those that jumped to an instruction.
static void gather(front *f, int at) {
  move_to(f, at);
  front_jump(f, f->state, at);
  front_paths paths = take_waiting(f, at);
  if (paths.count) f->state = front_join(f, paths.states, paths.count);
}

// Runs a loop's instructions once, and leaves the current path at the start of the next turn.
static void run_turn(front *f, int head, int end) {
  run_range(f, head, end, true);
  front_jump(f, f->state, end + 1);
  gather(f, head);
}

// How things stood before a try at a loop.
typedef struct {
  int blocks, jumps;
  const front_refusal *refusal;
} checkpoint;

static void roll_back(front *f, checkpoint to) {
  front_frame *frame = f->frame;
  f->kernel->block_count = to.blocks;
  f->refusal = to.refusal;
  while (frame->jump_count > to.jumps) {
    front_edge **edges = &frame->waiting[frame->jumps[--frame->jump_count]];
    while (*edges && (*edges)->serial >= to.jumps) *edges = (*edges)->next;
  }
}

// Returns the header.
static ir_block *find_fixed_point(front *f, int head, int end, bool counted, checkpoint start) {
  front_frame *frame = f->frame;
  bytecode_registers written = bytecode_written(frame->code, head, end);
  front_state **states = IR_NEW(f->kernel, front_state *, MAX_TRIES);
  states[0] = f->state;
  bool is_generic = frame->code->code[head].op == BYTECODE_EACH_NEXT;
  states[1] = is_generic ? front_guess_turn(f, &frame->code->code[head]) : NULL;
  int atomics = f->atomics;
  for (int tries = states[1] ? 2 : 1; tries < MAX_TRIES; tries++) {
    ir_array *arrays = f->kernel->arrays;
    front_state *header = front_join_loop(f, states, tries, &written);
    header->block->counted = counted;
    header->block->rolled = front_in_tiles(f);
    header->block->iterates = is_generic && !counted;
    f->state = front_copy_state(f, header);
    const ir_block *outer = f->inside.header;
    f->inside.header = header->block;
    run_turn(f, head, end);
    f->inside.header = outer;
    if (f->state && !counted && f->atomics != atomics)
      front_add(f, ir_new(f->kernel, IR_POLL, IR_VOID, 0, NULL));
    f->loop_arrays = arrays;
    if (!f->state || front_close_loop(f, header)) return header->block;
    states[tries] = f->state;
    roll_back(f, start);
  }
  front_give_up(f, "the tables in this loop keep changing shape; use mw.array for data that grows");
}

// Unrolls a loop that has been refused, with no way to know that it ends. The first refusal stands
// if the loop goes on too long, or if a turn is refused that a run-time test may never allow.
static void unroll_if_it_ends(front *f, int head, int end, checkpoint start) {
  const front_refusal *refusal = f->refusal;
  bool wants_constant = f->wants_constant, is_certain = true;
  roll_back(f, start);
  front_edge *const *exits = &f->frame->waiting[end + 1], *earlier = *exits;
  for (int turns = 0; f->state && !f->refusal && turns <= FRONT_MAX_FIELDS; turns++) {
    is_certain = *exits == earlier;
    run_turn(f, head, end);
  }
  if (f->refusal ? !is_certain : f->state != NULL) {
    f->refusal = refusal;
    f->wants_constant = wants_constant;
  }
}

// Returns false, with nothing done, if the loop needs a constant counter to index a table.
static bool run_rolled(front *f, int head, int end, front_loop loop) {
  front_state *entry = f->state;
  checkpoint start = {f->kernel->block_count, f->frame->jump_count, f->refusal};
  f->inside.unsettled++;
  if (!f->refusal) f->wants_constant = false;
  ir_block *header = find_fixed_point(f, head, end, loop.counted, start);
  bool refused = f->refusal && !start.refusal;
  if (f->frame->code->code[head].op == BYTECODE_EACH_NEXT) front_advance_last(f, header);
  f->state = entry;
  if (refused && loop.unrolling == FRONT_UNROLL_IF_IT_ENDS) unroll_if_it_ends(f, head, end, start);
  f->inside.unsettled--;
  bool unrolls = (loop.unrolling >= FRONT_UNROLL_IF_NEEDED && refused && f->wants_constant) ||
                 (loop.unrolling >= FRONT_UNROLL_IF_BETTER && header->indexes);
  f->state = unrolls ? entry : NULL;
  if (unrolls) roll_back(f, start);
  if (f->inside.unsettled == 0 && f->refusal) front_fail(f, f->refusal);
  return !unrolls;
}

// Inlined, its locals would be on the stack for every range, and not only for those of loops.
__attribute__((noinline)) static void run_loop(front *f, int head) {
  const bytecode_instruction *in = &f->frame->code->code[head];
  gather(f, head);
  // A `goto` into the middle gets a first turn of its own, which keeps the graph reducible.
  bool side_entry = false;
  for (int at = head + 1; at <= in->loop_end; at++) side_entry |= f->frame->waiting[at] != NULL;
  if (side_entry) run_turn(f, head, in->loop_end);
  if (!f->state) return;
  front_loop loop = {.unrolling = FRONT_UNROLL_NEVER};
  if (in->op == BYTECODE_FOR_TEST) loop = front_numeric_loop(f, in);
  if (in->op == BYTECODE_EACH_NEXT) loop = front_generic_loop(f, in);
  if (loop.unrolling != FRONT_UNROLL_ALWAYS && run_rolled(f, head, in->loop_end, loop)) return;
  while (f->state) run_turn(f, head, in->loop_end);
}

// A refusal comes back here and ends only the current path: see front_refuse.
static void step_in_loop(front *f, const bytecode_instruction *in) {
  jmp_buf recover, *outer = f->recover;
  front_frame *frame = f->frame;
  int top = lua_gettop(f->L);
  front_nesting inside = f->inside;
  f->recover = &recover;
  if (setjmp(recover) == 0) {
    front_step(f, in);
  } else {
    lua_settop(f->L, top);
    f->frame = frame;
    f->inside = inside;
    f->state = NULL;
  }
  f->recover = outer;
}

static bool is_entered_again(const front *f, const front_frame *frame) {
  for (const front_frame *inner = f->frame; inner != frame; inner = inner->caller)
    if (front_identical(inner->function, frame->function)) return true;
  return false;
}

// If a function of the script's is being run many times over, moves to the deepest line where it
// leads to itself, and says so.
static bool blame_recursion(front *f) {
  for (front_frame *frame = f->frame ? f->frame->caller : NULL; frame; frame = frame->caller) {
    int entries = 0;
    for (const front_frame *other = f->frame; other; other = other->caller)
      entries += front_identical(other->function, frame->function);
    if (entries < MANY_ENTRIES || front_is_built_in(frame) || !is_entered_again(f, frame)) continue;
    f->frame = frame;
    move_to(f, frame->at);
    return true;
  }
  return false;
}

void front_count_step(front *f) {
  if (++f->steps <= FRONT_MAX_STEPS) return;
  const char *advice = blame_recursion(f) ? "write this recursion as a loop"
                                          : "split it, or call large helpers from a loop";
  front_give_up(f,
                "the kernel is too large: over %d Lua instructions with its calls inlined and "
                "its loops unrolled; %s",
                FRONT_MAX_STEPS, advice);
}

void front_descend(front *f, int units) {
  ir_check_stack(f->kernel);
  f->inside.depth += units;
  if (f->inside.depth <= FRONT_MAX_DEPTH) return;
  const char *advice =
      blame_recursion(f)
          ? "end this recursion sooner, by a test of constants, or write it as a loop"
          : "if this is recursion, write it as a loop";
  front_give_up(f,
                "calls nest more than %d deep, counting %d for a metamethod and 1 for a run-time "
                "choice; %s",
                FRONT_MAX_DEPTH, METAMETHOD_DEPTH, advice);
}

static void run_instruction(front *f, int at) {
  move_to(f, at);
  front_count_step(f);
  if (f->inside.unsettled)
    step_in_loop(f, &f->frame->code->code[at]);
  else
    front_step(f, &f->frame->code->code[at]);
}

// The paths of an iterator's `return i <= n and i or nil` are not joined only to be split again.
static void return_apart(front *f, int at) {
  front_jump(f, f->state, at);
  front_paths paths = take_waiting(f, at);
  for (int i = 0; i < paths.count; i++) {
    f->state = paths.states[i];
    run_instruction(f, at);
  }
}

// With `entered`, the caller is running the loop that starts at `from`.
static void run_range(front *f, int from, int to, bool entered) {
  const bytecode_instruction *code = f->frame->code->code;
  ir_check_stack(f->kernel);
  for (int at = from; at <= to; at++) {
    if (code[at].loop_end >= 0 && !(entered && at == from)) {
      move_to(f, at);
      if (++f->inside.loops > FRONT_MAX_LOOPS)
        front_give_up(f, "loops nest more than %d deep", FRONT_MAX_LOOPS);
      int turn = f->inside.turn;
      run_loop(f, at);
      f->inside.turn = turn;
      f->inside.loops--;
      at = code[at].loop_end;
      continue;
    }
    if (code[at].op == BYTECODE_RETURN && front_is_iterator(f)) return_apart(f, at);
    if (f->frame->waiting[at]) gather(f, at);
    if (f->state) run_instruction(f, at);
  }
}

void front_return(front *f, front_list results) {
  front_frame *frame = f->frame;
  if (!frame->caller) {
    f->state->block->exit = IR_RETURN;
    f->state->block->location = f->location;
    f->state = NULL;
    return;
  }
  front_close_upvalues(f, frame->base);
  f->state->slot_count = frame->base - 1;
  front_paths path = {0};
  front_end_path(f, &path, results);
  front_jump(f, path.states[0], frame->code->count);
}

bool front_is_unconditional(const front *f) {
  for (const front_frame *frame = f->frame; frame; frame = frame->caller)
    for (int i = 0; i < frame->jump_count; i++)
      if (frame->waiting[frame->jumps[i]]) return false;
  return f->inside.unsettled == 0;
}

static bool is_integer_or_boolean(front_value value) {
  return value.kind == FRONT_SCALAR && (value.ir->type == IR_I64 || value.ir->type == IR_BOOL);
}

// Sums up the functions, captured tables, metatables, and constant integers and booleans among a
// call's arguments, and which of them are strings. A helper may be entered again with others, as in
// each(n, function() each(m, ...) end), in a walk down captured tables, where mw.lerp of an object
// calls mw.lerp of its numbers, or in trace(ray, depth + 1).
__attribute__((noinline)) static uintptr_t hash_arguments(front *f, front_list args) {
  uintptr_t sum = 0;
  for (int i = 0; i < args.count; i++) {
    front_value arg = args.values[i];
    if (arg.kind == FRONT_FUNCTION || arg.kind == FRONT_TABLE)
      sum = sum * 31 + (uintptr_t)arg.index;
    if (arg.kind == FRONT_STRING) sum = sum * 31 + FRONT_STRING;
    if (is_integer_or_boolean(arg) && front_is_constant(arg))
      sum = XXH3_64bits_withSeed(&arg.ir->integer, sizeof arg.ir->integer, sum + (uintptr_t)i);
    if (arg.kind != FRONT_OBJECT) continue;
    const front_object *object = front_find(f->state, arg.index);
    sum = sum * 31 + (uintptr_t)object->code;
    if (object->metatable.kind == FRONT_TABLE) sum += (uintptr_t)object->metatable.index;
  }
  return sum;
}

bool front_is_built_in(const front_frame *frame) {
  return strncmp(frame->code->source, "@moonwarp/", strlen("@moonwarp/")) == 0;
}

// A function of `...` may call itself with another number of arguments, as a sum of them does.
static bool repeats(const front_frame *frame, front_list args, const front_frame *outer) {
  return front_identical(outer->function, frame->function) &&
         outer->argument_hash == frame->argument_hash &&
         (!outer->varargs || outer->varargs->given == args.count);
}

// The depth may be a loop's counter, which unrolling would make a constant.
static _Noreturn void refuse_recursion(front *f, front_list args) {
  for (int i = 0; i < args.count && !f->refusal && !f->in_trial; i++)
    f->wants_constant |=
        is_integer_or_boolean(args.values[i]) && !front_is_constant(args.values[i]);
  front_refuse(f, "a kernel cannot use recursion; write it as a loop, or pass a depth that starts "
                  "as a constant and stop at another");
}

// Not inlined, so that its locals are gone while the function runs.
__attribute__((noinline)) static void enter(front *f, front_frame *frame, front_list args) {
  front_frame *caller = frame->caller = f->frame;
  bool hidden = caller && front_is_built_in(frame) && !front_is_built_in(caller->blamed);
  frame->blamed = hidden ? caller->blamed : frame;
  for (const front_frame *outer = caller; outer; outer = outer->caller)
    if (repeats(frame, args, outer)) refuse_recursion(f, args);
  if (caller) {
    front_descend(f, 1);
    int target = caller->code->code[caller->at].target;
    prune(caller, f->state, caller->at + 1, target < 0 ? caller->at + 1 : target);
  }
  frame->base = f->state->slot_count + 1;
  frame->waiting = IR_NEW(f->kernel, front_edge *, frame->code->count + 1);
  front_resize_state(f, f->state, frame->base + frame->code->register_count);
  f->state->slots[frame->base - 1].value = frame->function;
  for (int i = 0; i < frame->code->param_count; i++)
    f->state->slots[frame->base + i].value = front_item(args, i);
  if (frame->code->has_varargs) front_keep_varargs(f, frame, args);
  f->frame = frame;
}

// Returns the paths on which the function returns.
static front_paths run_function(front *f, front_value callee, const bytecode_function *code,
                                front_list args) {
  front_frame frame = {.code = code, .function = callee, .argument_hash = hash_arguments(f, args)};
  ir_location location = f->location;
  enter(f, &frame, args);
  run_range(f, 0, code->count - 1, false);
  front_paths returns = take_waiting(f, code->count);
  returns.base = frame.base - 1;
  f->frame = frame.caller;
  if (frame.caller) front_descend(f, -1);
  f->location = location;
  return returns;
}

static front_list call_lua(front *f, front_value callee, const bytecode_function *code,
                           front_list args) {
  front_paths returns = run_function(f, callee, code, args);
  return front_join_paths(f, &returns);
}

const bytecode_function *front_code_of(front *f, front_value value) {
  if (value.kind == FRONT_FUNCTION) return front_host_code(f, value);
  return value.kind == FRONT_OBJECT ? front_find(f->state, value.index)->code : NULL;
}

front_paths front_call_apart(front *f, front_value callee, front_list args) {
  const bytecode_function *code = front_code_of(f, callee);
  if (code) return run_function(f, callee, code, args);
  front_paths paths = {0};
  front_end_path(f, &paths, front_call(f, callee, args));
  return paths;
}

static front_list prepend(front *f, front_value first, front_list rest) {
  return front_concatenate(f, front_one(f, first), rest);
}

static front_list call_first(front *f, int detail, front_list args) {
  (void)detail;
  return front_call(f, args.values[0], front_tail(f, args, 1));
}

front_list front_call(front *f, front_value callee, front_list args) {
  callee = front_present(f, callee, "call");
  front_value handler = front_metamethod(f, callee, "__call");
  if (handler.kind != FRONT_NIL) {
    args = prepend(f, callee, args);
    callee = front_present(f, handler, "call");
  }
  switch (callee.kind) {
  case FRONT_FUNCTION: return call_lua(f, callee, front_host_code(f, callee), args);
  case FRONT_CHOICE: return front_for_each_case(f, call_first, 0, prepend(f, callee, args));
  case FRONT_LIBRARY: return front_for_each_case(f, front_call_library, callee.index, args);
  case FRONT_INTRINSIC: return front_call_intrinsic(f, callee.intrinsic, args);
  case FRONT_FOREIGN: return front_call_foreign(f, callee, args);
  case FRONT_OPAQUE: return front_one(f, front_host_call(f, callee, args));
  case FRONT_OBJECT:
    if (front_is_table(f, callee)) break;
    return call_lua(f, callee, front_find(f->state, callee.index)->code, args);
  default: break;
  }
  front_refuse(f, "attempt to call %s", front_describe(f, callee));
}

front_value front_call_metamethod(front *f, front_value callee, int count,
                                  const front_value *args) {
  front_descend(f, METAMETHOD_DEPTH - 1);
  front_list results = front_call(f, callee, front_list_of(f, count, args));
  front_descend(f, 1 - METAMETHOD_DEPTH);
  return front_item(results, 0);
}
