// pairs, ipairs and next, and the iterators that the first two give. A generic for that is handed
// one of these seldom calls it: see each.c.
//
// Lua's own order of keys differs from run to run, and the generated text must not. So a kernel
// takes integers first, then floats, booleans and strings, each in ascending order. The key after
// `k` is then the least that is greater, whatever has been cleared or joined since.
#include "compiler/front/compound.h"
#include "compiler/front/flow.h"
#include "compiler/front/parts.h"
#include "compiler/front/tiles.h"

#include <string.h>

static int rank_of(front_value key) {
  if (key.kind == FRONT_NIL) return 0;
  if (key.kind == FRONT_SCALAR) return key.ir->type == IR_I64 ? 1 : front_is_number(key) ? 2 : 3;
  return key.kind == FRONT_STRING ? 4 : 5;
}

static bool precedes(front_value a, front_value b) {
  if (rank_of(a) != rank_of(b)) return rank_of(a) < rank_of(b);
  if (a.kind == FRONT_SCALAR)
    return ir_is_float(a.ir->type) ? a.ir->number < b.ir->number : a.ir->integer < b.ir->integer;
  int order = 0;
  if (a.kind == FRONT_STRING)
    order = memcmp(a.string, b.string, (size_t)(a.index < b.index ? a.index : b.index));
  return order ? order < 0 : a.index < b.index;
}

static const front_object *find_record(front *f, front_value table) {
  return table.kind == FRONT_TABLE ? front_host_record(f, table)
                                   : front_find(f->state, table.index);
}

static const front_object *record_to_walk(front *f, front_value table) {
  const front_object *record = find_record(f, table);
  if (!record)
    front_refuse(f,
                 "a kernel can walk a list of up to %d numbers, or up to %d keys that are numbers, "
                 "strings or booleans; use ipairs or a buffer",
                 FRONT_MAX_ELEMENTS, FRONT_MAX_FIELDS);
  if (front_is_opaque(f, record)) front_refuse(f, "a tile cannot be iterated; use :map or :map_at");
  return record;
}

front_value front_next_field(front *f, front_value table, front_value *key) {
  const front_object *record = record_to_walk(f, table);
  const front_value *least = NULL;
  for (int i = 0; i < record->count; i++) {
    const front_value *each = &record->keys[i];
    if (record->values[i].kind == FRONT_NIL || !precedes(*key, *each)) continue;
    if (!least || precedes(*each, *least)) least = each;
  }
  *key = least ? *least : front_of(FRONT_NIL, 0);
  return front_raw_get(f, table, *key);
}

front_state *front_split_nil(front *f, front_value *value) {
  if (!front_may_be_nil(*value)) return NULL;
  if (value->kind == FRONT_MAYBE && value->maybe->otherwise != FRONT_OR_NIL)
    front_refuse(f, "a value in this loop is nil on one path and false on another, which a kernel "
                    "cannot tell apart; use only one of the two");
  if (value->kind == FRONT_NIL || value->maybe->value.kind == FRONT_ANY)
    return front_split(f, front_bool(f, false));
  ir_value *present = value->maybe->present;
  *value = value->maybe->value;
  return front_split(f, present);
}

static front_list pair_of(front *f, front_value key, front_value value) {
  return front_list_of(f, 2, (front_value[]){key, value});
}

static void end_with_nil(front *f, front_paths *paths) {
  front_end_path(f, paths, front_one(f, front_of(FRONT_NIL, 0)));
}

static _Noreturn void refuse_variable(front *f, const char *name) {
  if (!f->refusal) f->wants_constant = true;
  front_refuse(f, "%s needs a constant key here; walk the table with a for", name);
}

// Whether the call's one result is only compared with nil, as in `next(t) == nil`.
static bool asks_if_empty(const bytecode_function *code, const bytecode_instruction *call) {
  const bytecode_instruction *test = call + 1;
  return test->op == BYTECODE_COMPARE && test->y.kind == BYTECODE_NIL &&
         test->x.kind == BYTECODE_REGISTER && test->x.index == call->a &&
         !bytecode_holds(&test[1].live, call->a) &&
         !bytecode_holds(&code->code[test->target].live, call->a);
}

// Which field comes next may depend on the path. The script may not want its key or its value,
// and then their kinds need not agree.
static front_list wanted_of(front *f, front_value key, front_value value) {
  const bytecode_instruction *call = &f->frame->code->code[f->frame->at];
  if (call->op != BYTECODE_CALL || call->results != 1) return pair_of(f, key, value);
  return front_one(f, asks_if_empty(f->frame->code, call) ? front_scalar(front_i64(f, 0)) : key);
}

// `detail` is whether it takes an element.
front_list front_call_next(front *f, int detail, const char *name, front_list args) {
  front_value table = front_table_arg(f, args, name), key = front_item(args, 1);
  if (!detail) front_refuse_raw_element(f, table, name);
  if (key.kind == FRONT_MAYBE || (key.kind == FRONT_SCALAR && !front_is_constant(key)))
    refuse_variable(f, name);
  if (key.kind != FRONT_NIL && front_field_index(record_to_walk(f, table), key) < 0)
    front_refuse(f, "invalid key to '%s'", name);
  front_paths paths = {0};
  while (f->state) {
    front_count_step(f);
    front_value value = front_next_field(f, table, &key);
    if (key.kind == FRONT_NIL) break;
    front_state *absent = front_split_nil(f, &value);
    front_end_path(f, &paths, wanted_of(f, key, value));
    f->state = absent;
  }
  end_with_nil(f, &paths);
  return front_join_paths(f, &paths);
}

static bool has_elements(front *f, front_value table) {
  const front_object *record = find_record(f, table);
  for (int i = 0; record && i < record->count; i++)
    if (front_is_number(record->keys[i]) && record->values[i].kind != FRONT_NIL) return true;
  return !record;
}

// The __index function that gives every element of the table, or nil. `table` becomes the link of
// the chain whose function it is.
static front_value find_source(front *f, front_value *table) {
  front_value chain[FRONT_MAX_DEPTH], handler = *table;
  int links = 0;
  for (; links < FRONT_MAX_DEPTH && front_is_table(f, handler); links++) {
    *table = chain[links] = handler;
    handler = front_metamethod(f, handler, "__index");
  }
  if (!front_is_function(f->state, handler)) return front_of(FRONT_NIL, 0);
  while (links--)
    if (has_elements(f, chain[links])) return front_of(FRONT_NIL, 0);
  return handler;
}

bool front_is_proxy(front *f, front_value table) {
  return find_source(f, &table).kind != FRONT_NIL;
}

// An element that may be past the end, which is no fault.
static front_value element_or_nil(front *f, front_value table, front_value key, const char *name) {
  if (front_is_constant(key)) return front_get(f, table, key);
  front_value holder = table, source = find_source(f, &holder);
  if (source.kind != FRONT_NIL)
    return front_call_metamethod(f, source, 2, (front_value[]){holder, key});
  if (table.kind != FRONT_TABLE || front_metamethod(f, table, "__index").kind != FRONT_NIL)
    refuse_variable(f, name);
  return front_get_listed(f, table, key, true);
}

static front_value index_after(front *f, front_list args, const char *name) {
  ir_value *last = front_integer_arg(f, args, 1, name);
  return front_scalar(front_op2(f, IR_ADD, IR_I64, last, front_i64(f, 1)));
}

front_list front_next_in_list(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_value table = front_table_arg(f, args, name), key = index_after(f, args, name);
  front_value value = element_or_nil(f, table, key, name);
  front_paths paths = {0};
  front_state *ended = f->state ? front_split_nil(f, &value) : NULL;
  front_end_path(f, &paths, pair_of(f, key, value));
  f->state = ended;
  end_with_nil(f, &paths);
  return front_join_paths(f, &paths);
}

front_list front_next_in_array(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  const front_array *array = front_readable_array_arg(f, args, 0, name);
  front_value key = index_after(f, args, name);
  front_paths paths = {0};
  front_state *ended =
      front_split(f, front_op2(f, IR_LT, IR_BOOL, key.ir, array->parts[FRONT_DIMS]));
  if (f->state) front_end_path(f, &paths, pair_of(f, key, front_array_get(f, array, key)));
  f->state = ended;
  front_end_path(f, &paths, (front_list){0});
  return front_join_paths(f, &paths);
}

static front_list walk_of(front *f, const char *iterator, front_value state, front_value control) {
  return front_list_of(f, 3, (front_value[]){front_library_named(iterator), state, control});
}

// (the table, its __pairs)
static front_list begin_pairs(front *f, int detail, front_list args) {
  (void)detail;
  front_value table = args.values[0], handler = args.values[1];
  bool is_element = table.kind == FRONT_OBJECT && front_find(f->state, table.index)->home_count;
  if (handler.kind == FRONT_NIL)
    return walk_of(f, is_element ? FRONT_ELEMENT_ITERATOR : "next", table, handler);
  front_descend(f, 2);
  front_list given = front_call(f, handler, front_one(f, table)), three = front_new_list(f, 3);
  front_descend(f, -2);
  for (int i = 0; i < three.count; i++) three.values[i] = front_item(given, i);
  return three;
}

front_list front_call_pairs(front *f, int detail, const char *name, front_list args) {
  front_require_values(f, args, 1, name);
  front_value value = front_present(f, args.values[0], "loop over");
  if (value.kind == FRONT_ARRAY)
    return walk_of(f, FRONT_ARRAY_ITERATOR, value, front_scalar(front_i64(f, -1)));
  value = front_table_arg(f, front_one(f, value), name);
  return front_for_nil_and_not(f, 1, begin_pairs, detail,
                               pair_of(f, value, front_metamethod(f, value, "__pairs")));
}

front_list front_call_ipairs(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_require_values(f, args, 1, name);
  front_value value = front_present(f, args.values[0], "loop over");
  if (value.kind == FRONT_ARRAY)
    front_refuse(f, "ipairs counts from 1, and a buffer from 0; use pairs");
  value = front_table_arg(f, front_one(f, value), name);
  if (front_has_parts(f, value))
    front_refuse(f, "ipairs counts from 1, and a vector, a matrix or a quaternion from 0; write "
                    "'for k = 0, #v - 1' and v[k]");
  return walk_of(f, FRONT_LIST_ITERATOR, value, front_scalar(front_i64(f, 0)));
}
