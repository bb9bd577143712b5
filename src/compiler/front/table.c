// Indexing and length, with their metamethods. A field or a metamethod may be there on only some
// paths, so each step that asks whether one is nil is an action for front_for_nil_and_not.
#include "compiler/front/argument.h"
#include "compiler/front/compound.h"
#include "compiler/front/parts.h"
#include "compiler/front/tiles.h"

#include <math.h>
#include <string.h>

enum { MAX_CHAIN = 100 }; // of __index or __newindex tables

bool front_is_table(front *f, front_value value) {
  return value.kind == FRONT_TABLE ||
         (value.kind == FRONT_OBJECT && front_find(f->state, value.index)->kind == FRONT_RECORD);
}

front_value front_metatable(front *f, front_value value) {
  if (value.kind == FRONT_TABLE) return front_host_metatable(f, value);
  if (value.kind == FRONT_OBJECT) return front_find(f->state, value.index)->metatable;
  return front_of(FRONT_NIL, 0);
}

front_value front_metamethod(front *f, front_value value, const char *event) {
  front_value metatable = front_metatable(f, value);
  if (metatable.kind == FRONT_CONFLICT) front_refuse(f, "the metatable is %s", metatable.string);
  return metatable.kind == FRONT_NIL ? metatable : front_raw_get(f, metatable, front_string(event));
}

static bool is_variable(front_value key) {
  return key.kind == FRONT_MAYBE || key.kind == FRONT_CHOICE ||
         (key.kind == FRONT_SCALAR && !front_is_constant(key));
}

static front_value constant_key(front *f, front_value key) {
  if (!f->refusal) f->wants_constant = is_variable(key);
  if (is_variable(key))
    front_refuse(f, "a table in a kernel needs constant keys; use mw.array for a run-time index, "
                    "or the counter of a loop with constant bounds");
  if (key.kind == FRONT_TABLE) return front_host_key(f, key);
  if (key.kind == FRONT_FUNCTION) return key;
  if (key.kind != FRONT_SCALAR && key.kind != FRONT_STRING && key.kind != FRONT_NIL)
    front_refuse(f, "a kernel cannot use %s as a table's key; use a string or a number",
                 front_describe(f, key));
  if (key.kind != FRONT_SCALAR || !ir_is_float(key.ir->type)) return key;
  lua_Integer whole = 0;
  double number = key.ir->number;
  bool is_whole = floor(number) == number && lua_numbertointeger(number, &whole);
  return is_whole ? front_scalar(front_i64(f, whole)) : front_weak(f, number);
}

// Whether it is a run-time key into a table that cannot change.
static bool is_listed(front *f, front_value table, front_value key) {
  return is_variable(key) &&
         (table.kind == FRONT_TABLE || front_find(f->state, table.index)->read_only);
}

front_value front_usable_field(front *f, front_value held) {
  if (held.kind != FRONT_CONFLICT) return held;
  if (held.index == FRONT_WHOLE_MESSAGE) front_refuse(f, "%s", held.string);
  front_refuse(f, "this field holds %s; give it one kind of value", held.string);
}

front_value front_raw_get(front *f, front_value table, front_value key) {
  if (is_listed(f, table, key)) return front_get_listed(f, table, key, front_result_is_tested(f));
  const front_object *object =
      table.kind == FRONT_OBJECT ? front_find(f->state, table.index) : NULL;
  key = constant_key(f, key);
  if (key.kind == FRONT_NIL) return key;
  if (!object) return front_host_field(f, table, key);
  int index = front_field_index(object, key);
  if (index < 0 || front_is_opaque(f, object)) return front_of(FRONT_NIL, 0);
  if (object->home_count) return front_get_element_field(f, object, key, object->values[index]);
  return front_usable_field(f, object->values[index]);
}

static front_value get_from_context(front *f, front_value key) {
  const compiler_intrinsic *method =
      key.kind == FRONT_STRING ? compiler_find_intrinsic(key.string) : NULL;
  if (method) return (front_value){FRONT_INTRINSIC, .intrinsic = method};
  front_refuse(f, "in a kernel, a thread context has only the intrinsics as methods");
}

// Lua calls a handler that is a function, and indexes any other.
static bool is_called(front *f, front_value handler) {
  return strcmp(front_type_name(f, handler), "function") == 0;
}

// The arguments of the actions below: VALUE is what is assigned, and OWN is the table's own field.
// Their `links` is how many handlers led to the table.
enum { TABLE, KEY, VALUE, OWN, HANDLER, ACCESS_COUNT };

static front_list new_access(front *f, front_value table, front_value key, front_value own,
                             front_value handler) {
  front_list access = front_new_list(f, ACCESS_COUNT);
  access.values[TABLE] = table;
  access.values[KEY] = key;
  access.values[OWN] = own;
  access.values[HANDLER] = handler;
  return access;
}

static front_value get(front *f, front_value from, front_value key, int links);

static front_list get_by_handler(front *f, int links, front_list args) {
  front_value from = args.values[TABLE], key = args.values[KEY];
  front_value handler = front_present(f, args.values[HANDLER], "index");
  if (handler.kind == FRONT_NIL) return front_one(f, handler);
  if (handler.kind == FRONT_OPAQUE && from.kind == FRONT_TABLE)
    return front_one(f, front_host_index(f, from, constant_key(f, key)));
  if (!is_called(f, handler)) return front_one(f, get(f, handler, key, links + 1));
  return front_one(f, front_call_metamethod(f, handler, 2, args.values));
}

static front_list get_inherited(front *f, int links, front_list args) {
  return front_for_nil_and_not(f, HANDLER, get_by_handler, links, args);
}

static front_list get_own_or_inherited(front *f, int links, front_list args) {
  if (args.values[OWN].kind != FRONT_NIL) return front_one(f, args.values[OWN]);
  return front_run_or_fault(f, get_inherited, links, args);
}

// (the result, the table's own field)
static front_list get_either(front *f, int links, front_list args) {
  front_value own = args.values[OWN];
  front_list got = own.kind == FRONT_NIL
                       ? get_inherited(f, links, args)
                       : front_for_nil_and_not(f, OWN, get_own_or_inherited, links, args);
  return front_list_of(f, 2, (front_value[]){front_item(got, 0), own});
}

static front_list get_listed_or_inherited(front *f, int links, front_list args) {
  args.values[OWN] = front_get_listed(f, args.values[TABLE], args.values[KEY], true);
  if (!front_may_be_nil(args.values[OWN])) return front_one(f, args.values[OWN]);
  return get_either(f, links, args);
}

static front_value get_listed_deeper(front *f, front_list access, int links) {
  front_descend(f, 1);
  front_value value = get_listed_or_inherited(f, links, access).values[0];
  front_descend(f, -1);
  return value;
}

// What a constant key inherits through tables alone; FRONT_ANY if it meets another handler.
static front_value find_default(front *f, front_value handler, front_value key) {
  for (int links = 0; links < MAX_CHAIN && front_is_table(f, handler); links++) {
    front_value found = front_raw_get(f, handler, key);
    if (found.kind != FRONT_NIL) return found;
    handler = front_metamethod(f, handler, "__index");
  }
  return handler.kind == FRONT_NIL ? handler : front_of(FRONT_ANY, 0);
}

static bool is_integer(front_value value) {
  if (value.kind == FRONT_MAYBE) value = value.maybe->value;
  return front_is_number(value) && value.ir->type == IR_I64;
}

// A run-time key into a list that has an __index. A missing element stays a fault unless the
// handler gives something that one variable can hold beside the elements, and leaves them integers
// if they are. So a handler that only finds methods or builds an error message costs nothing.
static front_value get_listed(front *f, front_list access, int links) {
  front_value list = access.values[TABLE], key = access.values[KEY];
  if (f->in_trial) return get_listed_deeper(f, access, links);
  front_list got = {0};
  int steps = f->steps;
  const front_refusal *refusal = front_try(f, get_inherited, links, access, &got);
  if (!refusal && got.count && got.values[0].kind == FRONT_NIL) {
    bool tested = front_result_is_tested(f), has_effects = f->steps != steps;
    if (!tested || !has_effects) return front_get_listed(f, list, key, tested);
  }
  if (!refusal) refusal = front_try(f, get_listed_or_inherited, links, access, &got);
  bool fits = refusal ? refusal->wants_constant
                      : is_integer(got.values[0]) || !is_integer(front_item(got, 1));
  return fits ? get_listed_deeper(f, access, links) : front_get_listed(f, list, key, false);
}

// Whether the next link is a table on every path, so that a loop can follow it.
static bool leads_on(front *f, front_value own, front_value handler) {
  return own.kind == FRONT_NIL && front_is_table(f, handler);
}

static front_value get_from_other(front *f, front_value from, front_value key) {
  if (from.kind == FRONT_ARRAY) return front_array_get(f, from.array, key);
  if (from.kind == FRONT_CONTEXT) return get_from_context(f, key);
  if (from.kind == FRONT_FROZEN || front_struct_of(f, from))
    return front_host_index(f, from, constant_key(f, key));
  if (from.kind == FRONT_STRING)
    front_refuse(f, "a kernel cannot use string methods; work on the text outside the kernel");
  front_refuse(f, "attempt to index %s", front_describe(f, from));
}

static front_value get(front *f, front_value from, front_value key, int links) {
  from = front_present(f, from, "index");
  front_value part;
  if (front_get_part(f, from, key, &part)) return part;
  if (!front_is_table(f, from)) return get_from_other(f, from, key);
  for (; links < MAX_CHAIN; links++) {
    if (is_listed(f, from, key)) key = front_present(f, key, "index with");
    bool listed = is_listed(f, from, key);
    front_value own = listed ? front_of(FRONT_NIL, 0) : front_raw_get(f, from, key);
    if (!front_may_be_nil(own)) return own;
    front_value handler = front_index_handler(f, from, key);
    if (handler.kind == FRONT_NIL) return listed ? front_raw_get(f, from, key) : own;
    if (listed) return get_listed(f, new_access(f, from, key, own, handler), links);
    if (leads_on(f, own, handler)) {
      from = handler;
      continue;
    }
    // A default of nil or false is just another kind of absence, and needs no split.
    front_value inherited = find_default(f, handler, key);
    if (inherited.kind == FRONT_NIL) return own;
    if (front_is_false(inherited) && !front_is_boolean(own.maybe->value))
      return front_optional(f, own.maybe->present, own.maybe->value, FRONT_OR_FALSE);
    return get_either(f, links, new_access(f, from, key, own, handler)).values[0];
  }
  front_refuse(f, "'__index' chain too long; possible loop");
}

// An element has just its type's fields. Only the library may ask whether it has another.
static front_value get_strictly(front *f, front_value from, front_value key) {
  front_value table = front_if_present(from);
  const front_home *home =
      table.kind == FRONT_OBJECT ? front_find(f->state, table.index)->homes : NULL;
  front_value value = get(f, from, key, 0);
  if (home && f->state && value.kind == FRONT_NIL && !front_is_built_in(f->frame))
    front_refuse_member(f, home, key);
  return value;
}

static front_list get_one_case(front *f, int detail, front_list args) {
  (void)detail;
  return front_one(f, get_strictly(f, args.values[TABLE], args.values[KEY]));
}

front_value front_get(front *f, front_value from, front_value key) {
  if (key.kind != FRONT_CHOICE) return get_strictly(f, from, key);
  front_list access = front_list_of(f, 2, (front_value[]){from, key});
  return front_item(front_for_each_case(f, get_one_case, 0, access), 0);
}

void front_raw_set(front *f, front_value table, front_value key, front_value value) {
  if (table.kind == FRONT_TABLE) front_host_refuse_write(f, table, key);
  if (!front_is_table(f, table)) front_refuse(f, "attempt to index %s", front_describe(f, table));
  key = constant_key(f, key);
  if (key.kind == FRONT_NIL) front_refuse(f, "table index is nil");
  if (front_is_number(key) && ir_is_float(key.ir->type) && isnan(key.ir->number))
    front_refuse(f, "table index is NaN");
  const front_object *before = front_find(f->state, table.index);
  if (front_is_opaque(f, before))
    front_refuse(f, "a tile cannot be assigned to; make another with :map or :map_at");
  if (before->was_stored)
    front_refuse(f, "cannot change a table after storing it in an element, since Lua would change "
                    "the element too; change it before the store, or make a new table");
  if (before->home_count && !before->read_only) {
    front_set_element_field(f, table, key, value);
    return;
  }
  front_object *object = front_edit(f, table.index);
  int index = front_field_index(object, key);
  if (index < 0) {
    if (object->count == FRONT_MAX_FIELDS)
      front_refuse(f, "a table in a kernel has at most %d fields; use mw.array", FRONT_MAX_FIELDS);
    index = object->count++;
    object->keys[index] = key;
  }
  object->values[index] = value;
}

static void set(front *f, front_value into, front_value key, front_value value, int links);

// HANDLER is nil if there is none, or if the table has the field.
static front_list set_by_handler(front *f, int links, front_list args) {
  front_value handler = front_present(f, args.values[HANDLER], "index");
  if (handler.kind == FRONT_NIL)
    front_raw_set(f, args.values[TABLE], args.values[KEY], args.values[VALUE]);
  else if (is_called(f, handler))
    front_call_metamethod(f, handler, 3, args.values);
  else
    set(f, handler, args.values[KEY], args.values[VALUE], links + 1);
  return (front_list){0};
}

static front_list set_own_or_by_handler(front *f, int links, front_list args) {
  if (args.values[OWN].kind != FRONT_NIL) args.values[HANDLER] = front_of(FRONT_NIL, 0);
  return front_for_nil_and_not(f, HANDLER, set_by_handler, links, args);
}

static void set(front *f, front_value into, front_value key, front_value value, int links) {
  into = front_present(f, into, "index");
  if (front_set_part(f, into, key, value)) return;
  if (into.kind == FRONT_ARRAY) {
    front_array_set(f, into.array, key, value);
    return;
  }
  for (; links < MAX_CHAIN; links++) {
    front_value handler = front_newindex_handler(f, into, key);
    if (into.kind != FRONT_OBJECT || handler.kind == FRONT_NIL) {
      front_raw_set(f, into, key, value);
      return;
    }
    front_value own = front_raw_get(f, into, constant_key(f, key));
    if (leads_on(f, own, handler)) {
      into = handler;
      continue;
    }
    front_list access = new_access(f, into, key, own, handler);
    access.values[VALUE] = value;
    front_for_nil_and_not(f, OWN, set_own_or_by_handler, links, access);
    return;
  }
  front_refuse(f, "'__newindex' chain too long; possible loop");
}

void front_set(front *f, front_value into, front_value key, front_value value) {
  set(f, into, key, value, 0);
}

// With a nil among its elements a table has several lengths, and which one Lua finds depends on its
// history. Lua looks only in the table's array part, which is never twice as long as the number of
// keys that it has had; of the host's tables, not even that is known.
static void refuse_holes(front *f, const front_object *table, int64_t length) {
  int64_t reach = table->read_only ? INT64_MAX : 2 * (int64_t)table->count;
  for (int i = 0; i < table->count; i++) {
    const front_value key = table->keys[i];
    bool is_later = front_is_number(key) && key.ir->type == IR_I64 && key.ir->integer > length;
    if (is_later && key.ir->integer <= reach && table->values[i].kind != FRONT_NIL)
      front_refuse(f,
                   "this table has no one length, since element %lld is nil and a later one is "
                   "not; keep a count, as in table.unpack(t, 1, n)",
                   (long long)length + 1);
  }
}

front_value front_raw_length(front *f, front_value table) {
  if (table.kind == FRONT_TABLE) return front_scalar(front_i64(f, front_host_length(f, table)));
  int64_t length = 0;
  for (;; length++) {
    front_kind next = front_raw_get(f, table, front_scalar(front_i64(f, length + 1))).kind;
    if (next == FRONT_NIL) break;
    if (!f->refusal) f->wants_constant = next == FRONT_MAYBE;
    if (next == FRONT_MAYBE)
      front_refuse(f, "this table's length depends on a run-time branch; use mw.array and a count");
  }
  refuse_holes(f, front_find(f->state, table.index), length);
  return front_scalar(front_i64(f, length));
}

// (the table, its __len). Lua passes a handler the table twice.
static front_list measure(front *f, int detail, front_list args) {
  (void)detail;
  front_value table = args.values[0], handler = args.values[1];
  if (handler.kind == FRONT_NIL) return front_one(f, front_raw_length(f, table));
  return front_one(f, front_call_metamethod(f, handler, 2, (front_value[]){table, table}));
}

front_value front_length(front *f, front_value value) {
  value = front_present(f, value, "get length of");
  if (value.kind == FRONT_ARRAY) return front_scalar(value.array->parts[FRONT_DIMS]);
  if (value.kind == FRONT_STRING) return front_scalar(front_i64(f, value.index));
  if (!front_is_table(f, value))
    front_refuse(f, "attempt to get length of %s", front_describe(f, value));
  front_value args[] = {value, front_metamethod(f, value, "__len")};
  return front_item(front_for_nil_and_not(f, 1, measure, 0, front_list_of(f, 2, args)), 0);
}
