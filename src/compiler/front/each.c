// The generic `for`. Its four hidden registers are looked at once, to choose a way to go round:
//
//   for k, v in pairs(record)     by key: a turn for each key, unrolled
//   for i, v in ipairs(list)      by index: likewise, until an element is nil
//   for i, v in pairs(buffer)     counting: the loop that a numeric for would be
//   for v in values(list)         by calls: the iterator is inlined at the top of a loop
//
// A long captured list of numbers is counted too, so that it stays a loop over a constant array.
#include "compiler/front/argument.h"
#include "compiler/front/compound.h"
#include "compiler/front/flow.h"

typedef enum { BY_CALLS, BY_KEY, BY_INDEX, COUNTING, WAY_COUNT } way;

// The registers from the instruction's `a`. The script cannot see the first four, so the way takes
// the place of the closing value. In COUNTING, the limit takes that of the iterator, and CONTROL is
// the index of the turn to come, not of the last.
enum { ITERATOR, STATE, CONTROL, CLOSING, VARIABLES, LIMIT = ITERATOR, WAY = CLOSING };

enum { MAX_UNROLLED_NUMBERS = 8 };

static bool is_integer(front_value value) {
  return front_is_number(value) && value.ir->type == IR_I64;
}

static front_value plus(front *f, front_value integer, int64_t more) {
  return front_scalar(front_op2(f, IR_ADD, IR_I64, integer.ir, front_i64(f, more)));
}

// A constant array has one type, so a list of both integers and floats is unrolled if it can be.
static bool mixes_numbers(front *f, front_value list, int64_t length) {
  int64_t integers = 0;
  front_host_push(f, list);
  for (int64_t key = 1; key <= length; key++) {
    lua_rawgeti(f->L, -1, key);
    integers += lua_isinteger(f->L, -1);
    lua_pop(f->L, 1);
  }
  lua_pop(f->L, 1);
  return integers && integers < length;
}

// Whether the table is a long captured list of numbers; if so, its keys go from `first` to `last`.
static bool is_long_list(front *f, front_value table, int64_t *first, int64_t *last) {
  if (table.kind != FRONT_TABLE || front_argument_path(f, table)) return false;
  int64_t length = front_host_length(f, table);
  if (length <= MAX_UNROLLED_NUMBERS) return false;
  if (length < FRONT_MAX_FIELDS && mixes_numbers(f, table, length)) return false;
  const ir_array *numbers = front_host_numbers(f, table, first);
  if (numbers) *last = *first + numbers->count - 1;
  return numbers != NULL;
}

// Asking for the record has each launch check the count, also of a table that is too large for one.
static int64_t count_keys(front *f, front_value table) {
  const front_object *record = front_host_record(f, table);
  if (record) return record->count;
  int64_t count = 0;
  front_host_push(f, table);
  for (lua_pushnil(f->L); lua_next(f->L, -2); lua_pop(f->L, 1)) count++;
  lua_pop(f->L, 1);
  return count;
}

static way count_up(front_value *parts, front_value first, front_value last) {
  parts[CONTROL] = first;
  parts[LIMIT] = last;
  return COUNTING;
}

static bool iterates_by(const front_value *parts, const char *name) {
  return front_identical(parts[ITERATOR], front_library_named(name));
}

static way choose_way(front *f, front_value *parts) {
  front_value state = parts[STATE], control = parts[CONTROL];
  if (iterates_by(parts, FRONT_ARRAY_ITERATOR) && state.kind == FRONT_ARRAY &&
      front_identical(control, front_scalar(front_i64(f, -1)))) {
    ir_value *last = front_op2(f, IR_SUB, IR_I64, state.array->parts[FRONT_DIMS], front_i64(f, 1));
    return count_up(parts, front_scalar(front_i64(f, 0)), front_scalar(last));
  }
  if (!front_is_table(f, state)) return BY_CALLS;
  int64_t first = 0, last = 0;
  if (iterates_by(parts, FRONT_ELEMENT_ITERATOR) && control.kind == FRONT_NIL) return BY_KEY;
  if (iterates_by(parts, "next") && control.kind == FRONT_NIL) {
    front_refuse_raw_element(f, state, "next");
    if (!is_long_list(f, state, &first, &last) || count_keys(f, state) != last - first + 1)
      return BY_KEY;
    return count_up(parts, front_scalar(front_i64(f, first)), front_scalar(front_i64(f, last)));
  }
  if (!iterates_by(parts, FRONT_LIST_ITERATOR) || !is_integer(control) ||
      !front_is_constant(control) || front_is_proxy(f, state))
    return BY_CALLS;
  front_value start = plus(f, control, 1);
  if (front_metamethod(f, state, "__index").kind != FRONT_NIL ||
      !is_long_list(f, state, &first, &last) || start.ir->integer < first)
    return BY_INDEX;
  return count_up(parts, start, front_scalar(front_i64(f, last)));
}

static void prepare(front *f, const bytecode_instruction *in, front_value *parts) {
  ir_value *closes = front_truth(f, parts[CLOSING]);
  if (!ir_is_constant(closes) || closes->integer)
    front_refuse(f,
                 "a kernel cannot close a value when a for ends; give 'in' at most three values");
  front_value iterator = parts[ITERATOR] = front_present(f, parts[ITERATOR], "call");
  if ((iterator.kind == FRONT_ARRAY || front_is_table(f, iterator)) &&
      front_metamethod(f, iterator, "__call").kind == FRONT_NIL)
    front_refuse(f, "attempt to call %s as an iterator; write 'in pairs(...)'",
                 front_describe(f, iterator));
  parts[WAY] = front_scalar(front_i64(f, choose_way(f, parts)));
  for (int i = ITERATOR; i <= WAY; i++) front_set_register(f, in->a + i, parts[i]);
}

static bool is_read(const bytecode_instruction *next, int variable) {
  return variable < next->results && bytecode_holds(&next[1].live, next->a + VARIABLES + variable);
}

static void begin_turn(front *f, const bytecode_instruction *in, front_value key,
                       front_value value) {
  front_list both = {.values = (front_value[]){key, value}, .count = 2};
  for (int i = 0; i < in->results; i++)
    front_set_register(f, in->a + VARIABLES + i, front_item(both, i));
}

// Where a field is absent, the path goes straight on to the next key.
static void next_by_key(front *f, const bytecode_instruction *in, const front_value *parts) {
  front_value key = parts[CONTROL], value = front_next_field(f, parts[STATE], &key);
  front_set_register(f, in->a + CONTROL, key);
  front_jump(f, front_split_nil(f, &value), key.kind == FRONT_NIL ? in->target : f->frame->at);
  begin_turn(f, in, key, value);
}

static void next_by_index(front *f, const bytecode_instruction *in, const front_value *parts) {
  front_value key = plus(f, parts[CONTROL], 1);
  front_set_register(f, in->a + CONTROL, key);
  front_value value = front_get(f, parts[STATE], key);
  if (f->state) front_jump(f, front_split_nil(f, &value), in->target);
  begin_turn(f, in, key, value);
}

static void next_by_counting(front *f, const bytecode_instruction *in, const front_value *parts) {
  front_value key = parts[CONTROL], from = parts[STATE], value = front_of(FRONT_NIL, 0);
  if (!ir_has(key.ir, IR_LEAF))
    key.ir->name = bytecode_local_name(f->frame->code, in->a + VARIABLES, f->frame->at + 1);
  front_jump(f, front_split(f, front_op2(f, IR_LE, IR_BOOL, key.ir, parts[LIMIT].ir)), in->target);
  if (f->state && is_read(in, 1))
    value = from.kind == FRONT_ARRAY ? front_array_get(f, from.array, key)
                                     : front_get_listed(f, from, key, false);
  begin_turn(f, in, key, value);
}

// A closure that keeps its own place has no use for the control value. Keeping that all the same
// would carry the last turn's table into the next.
static bool takes_control(front *f, front_value iterator) {
  const bytecode_function *code = front_code_of(f, iterator);
  if (!code) return true;
  int holder = code->param_count > 1 ? 1 : BYTECODE_EXTRA_ARGUMENTS;
  return bytecode_holds(&code->code[0].live, holder);
}

// The iterator's returns of nil leave the loop at once, and only the others are joined. So
// `if i <= n then return i end` becomes the loop's own test.
static void next_by_call(front *f, const bytecode_instruction *in, const front_value *parts) {
  bool keeps_control = takes_control(f, parts[ITERATOR]);
  front_paths returns = front_call_apart(f, parts[ITERATOR], front_list_of(f, 2, parts + STATE));
  front_paths turns = {0};
  for (int path = 0; path < returns.count; path++) {
    f->state = returns.states[path];
    front_list given = front_release(f, returns.base), used = front_new_list(f, in->results);
    front_value first = front_item(given, 0);
    front_jump(f, front_split_nil(f, &first), in->target);
    for (int i = 0; i < used.count; i++)
      used.values[i] = is_read(in, i) ? front_item(given, i) : front_of(FRONT_NIL, 0);
    if (keeps_control || is_read(in, 0)) used.values[0] = first;
    front_end_path(f, &turns, used);
  }
  front_list values = front_join_paths(f, &turns);
  if (keeps_control) front_set_register(f, in->a + CONTROL, front_item(values, 0));
  for (int i = 0; i < values.count; i++)
    front_set_register(f, in->a + VARIABLES + i, values.values[i]);
}

// Only forged bytecode reaches a loop with registers that `prepare` did not leave.
static way way_of(front *f, const front_value *parts) {
  bool known = is_integer(parts[WAY]) && front_is_constant(parts[WAY]);
  int64_t chosen = known ? parts[WAY].ir->integer : WAY_COUNT;
  bool on_table = front_is_table(f, parts[STATE]), counts = is_integer(parts[CONTROL]);
  if (chosen == BY_CALLS || (chosen == BY_KEY && on_table) || (chosen == BY_INDEX && counts) ||
      (chosen == COUNTING && counts && is_integer(parts[LIMIT]) &&
       (on_table || parts[STATE].kind == FRONT_ARRAY)))
    return (way)chosen;
  front_give_up(f, "the kernel is not well-formed Lua 5.4 bytecode");
}

front_loop front_generic_loop(front *f, const bytecode_instruction *head) {
  front_value parts[VARIABLES];
  for (int i = ITERATOR; i <= WAY; i++)
    parts[i] = f->state->slots[f->frame->base + head->a + i].value;
  switch (way_of(f, parts)) {
  case BY_CALLS: return (front_loop){FRONT_UNROLL_IF_IT_ENDS, false};
  case COUNTING: {
    front_value step = front_scalar(front_i64(f, 1));
    return (front_loop){front_counter_unrolling(parts[CONTROL], parts[LIMIT], step), true};
  }
  default: return (front_loop){FRONT_UNROLL_ALWAYS, false};
  }
}

// A closure's counter often starts as a constant. To learn that it changes would take a second try
// at the loop, and so 2^n tries at a nest of n. So the integers that it assigns are made unknown.
front_state *front_guess_turn(front *f, const bytecode_instruction *head) {
  front_state *entry = f->state;
  front_value iterator = entry->slots[f->frame->base + head->a + ITERATOR].value;
  const front_object *closure =
      iterator.kind == FRONT_OBJECT ? front_find(entry, iterator.index) : NULL;
  if (!closure || !closure->code) return NULL;
  front_state *guess = f->state = front_copy_state(f, entry);
  for (int at = 0; at < closure->code->count; at++) {
    const bytecode_instruction *in = &closure->code->code[at];
    if (in->op != BYTECODE_SET_UPVALUE) continue;
    front_value home = closure->values[in->upvalue];
    if (home.kind != FRONT_OBJECT) continue;
    front_value *held = &front_alter(f, home.index)->values[0];
    if (is_integer(*held)) *held = front_scalar(ir_new(f->kernel, IR_PHI, IR_I64, 0, NULL));
  }
  f->state = entry;
  return guess;
}

// What a value of the loop is on entry, if it never changes; else NULL.
static ir_value *invariant_of(const ir_block *header, ir_value *value) {
  if (value->op == IR_PHI && value->block == header && value->args[1] == value)
    return value->args[0];
  return !value->block || value->block->id < header->id ? value : NULL;
}

static ir_value *append(front *f, ir_block *block, const ir_value *like, ir_value *operand) {
  ir_value *value = ir_new(f->kernel, like->op, IR_I64, 2, (ir_value *[]){operand, like->args[1]});
  value->location = like->location;
  ir_insert(block, NULL, value);
  return value;
}

// The passes know a counter by the test of its phi, and an iterator tends to add first. Paths
// that left the loop still name both values, so each is changed where it stands:
//
//   last = PHI(start, i)              i = PHI(start + step, i + step)
//   i = last + step                   last = i - step
//   if i <= n ...                     if i <= n ...
static void advance_last(front *f, ir_block *header, ir_value *i) {
  if ((i->op != IR_ADD && i->op != IR_SUB) || i->type != IR_I64) return;
  ir_value *last = i->args[0], *step = invariant_of(header, i->args[1]);
  if (!step || last->op != IR_PHI || last->block != header || last->args[1] != i) return;
  i->args[1] = step;
  ir_value *first = append(f, header->predecessors[0], i, last->args[0]);
  ir_value *next = append(f, header->predecessors[1], i, i);
  ir_remove(i);
  ir_remove(last);
  last->op = i->op == IR_ADD ? IR_SUB : IR_ADD;
  last->args[0] = i;
  last->args[1] = step;
  ir_insert(header, ir_first_statement(header), last);
  i->op = IR_PHI;
  i->args[0] = first;
  i->args[1] = next;
  ir_insert(header, header->first, i);
}

void front_advance_last(front *f, ir_block *header) {
  if (header->predecessor_count != 2 || header->exit != IR_BRANCH) return;
  const ir_value *test = header->condition;
  for (int side = 0; ir_has(test, IR_COMPARES) && side < 2; side++)
    advance_last(f, header, test->args[side]);
}

bool front_is_iterator(const front *f) {
  const front_frame *caller = f->frame->caller;
  return caller && caller->code->code[caller->at].op == BYTECODE_EACH_NEXT;
}

void front_step_each(front *f, const bytecode_instruction *in) {
  front_value parts[VARIABLES];
  for (int i = ITERATOR; i <= WAY; i++) parts[i] = front_register(f, in->a + i);
  if (in->op == BYTECODE_EACH_PREPARE) {
    prepare(f, in, parts);
    return;
  }
  way chosen = way_of(f, parts);
  if (in->op == BYTECODE_EACH_STEP) {
    if (chosen == COUNTING) front_set_register(f, in->a + CONTROL, plus(f, parts[CONTROL], 1));
    front_jump(f, f->state, in->target);
    return;
  }
  switch (chosen) {
  case BY_KEY: next_by_key(f, in, parts); break;
  case BY_INDEX: next_by_index(f, in, parts); break;
  case COUNTING: next_by_counting(f, in, parts); break;
  default: next_by_call(f, in, parts);
  }
}
