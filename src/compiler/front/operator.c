// Arithmetic and comparisons on any values: metamethods, identity, and values that may be absent.
#include "compiler/front/argument.h"
#include "compiler/front/compound.h"
#include "compiler/front/tiles.h"

#include <lauxlib.h>
#include <string.h>

static front_value either_metamethod(front *f, front_value a, front_value b, const char *event) {
  front_value handler = front_metamethod(f, a, event);
  if (!front_may_be_nil(handler)) return handler;
  return front_unless_nil(f, handler, front_metamethod(f, b, event));
}

front_value front_operate(front *f, int op, front_value a, front_value b) {
  static const char *const events[] = {"__add", "__sub",  "__mul",  "__mod", "__pow",
                                       "__div", "__idiv", "__band", "__bor", "__bxor",
                                       "__shl", "__shr",  "__unm",  "__bnot"};
  const char *action = op >= LUA_OPBAND && op != LUA_OPUNM ? "perform bitwise operation on"
                                                           : "perform arithmetic on";
  a = front_present(f, a, action);
  b = front_present(f, b, action);
  if (front_is_number(a) && front_is_number(b)) return front_arithmetic(f, op, a, b);
  front_value handler = either_metamethod(f, a, b, events[op]),
              culprit = front_is_number(a) ? b : a;
  if (handler.kind == FRONT_NIL)
    front_refuse(f, "attempt to %s %s%s", action, front_describe(f, culprit),
                 culprit.kind == FRONT_ARRAY    ? "; index it to get an element"
                 : culprit.kind == FRONT_STRING ? "; convert it with tonumber outside the kernel"
                 : front_is_boolean(culprit)    ? "; write 'b and 1 or 0'"
                                                : "");
  return front_call_metamethod(f, handler, 2, (front_value[]){a, b});
}

static ir_value *call_for_truth(front *f, front_value handler, front_value a, front_value b) {
  front_value result = front_call_metamethod(f, handler, 2, (front_value[]){a, b});
  return front_truth(f, result);
}

static ir_value *equal(front *f, front_value a, front_value b);

static ir_value *maybe_equal(front *f, const front_maybe *a, front_value b) {
  bool tells_them_apart = b.kind == FRONT_NIL || b.kind == FRONT_MAYBE || front_is_boolean(b);
  if (a->otherwise == (FRONT_OR_NIL | FRONT_OR_FALSE) && tells_them_apart)
    front_refuse(f, "this is nil on one path and false on another; test it with 'not'");
  front_value absent =
      a->otherwise == FRONT_OR_NIL ? front_of(FRONT_NIL, 0) : front_scalar(front_bool(f, false));
  front_paths paths = {0};
  front_state *other = front_split(f, a->present);
  if (f->state) front_end_path(f, &paths, front_one(f, front_scalar(equal(f, a->value, b))));
  f->state = other;
  if (f->state) front_end_path(f, &paths, front_one(f, front_scalar(equal(f, absent, b))));
  return front_truth(f, front_item(front_join_paths(f, &paths), 0));
}

static bool is_read_only(front *f, front_value value) {
  return value.kind == FRONT_OBJECT && front_find(f->state, value.index)->read_only;
}

static front_list equal_one_case(front *f, int detail, front_list args) {
  (void)detail;
  return front_one(f, front_scalar(equal(f, args.values[0], args.values[1])));
}

// (a, b, their __eq), where a and b are not known to be the same.
static front_list equal_by(front *f, int detail, front_list args) {
  (void)detail;
  front_value a = args.values[0], b = args.values[1], handler = args.values[2];
  if (handler.kind != FRONT_NIL)
    return front_one(f, front_scalar(call_for_truth(f, handler, a, b)));
  if ((is_read_only(f, a) || is_read_only(f, b)) &&
      !strcmp(front_type_name(f, a), front_type_name(f, b)))
    front_refuse(f,
                 "whether these are the same %s depends on a run-time branch; compare an index "
                 "or a field instead",
                 front_type_name(f, a));
  return front_one(f, front_scalar(front_same_element(f, a, b)));
}

// Whether it is a userdata of the host's that has its own idea of equality.
static bool defines_equality(front *f, front_value value) {
  if (value.kind != FRONT_OPAQUE) return false;
  int top = lua_gettop(f->L);
  front_host_push(f, value);
  bool defines = luaL_getmetafield(f->L, -1, "__eq") != LUA_TNIL;
  lua_settop(f->L, top);
  return defines;
}

// Lua's comparisons give one boolean, where the script will have meant a mask.
static void refuse_if_tiles(front *f, front_value a, front_value b) {
  bool a_is_tile = front_is_tile(f, a), b_is_tile = front_is_tile(f, b);
  if ((a_is_tile && (b_is_tile || front_is_number(b))) || (b_is_tile && front_is_number(a)))
    front_refuse(f, "a tile cannot be compared; compare its elements, in the function of a :map");
}

static ir_value *equal(front *f, front_value a, front_value b) {
  if (a.kind == FRONT_CHOICE || b.kind == FRONT_CHOICE) {
    front_list both = front_list_of(f, 2, (front_value[]){a, b});
    return front_truth(f, front_item(front_for_each_case(f, equal_one_case, 0, both), 0));
  }
  if (a.kind == FRONT_NIL && b.kind == FRONT_MAYBE) return equal(f, b, a);
  if (a.kind == FRONT_MAYBE && b.kind == FRONT_NIL && a.maybe->otherwise == FRONT_OR_NIL)
    return front_not(f, a.maybe->present);
  if (a.kind == FRONT_MAYBE) return maybe_equal(f, a.maybe, b);
  if (b.kind == FRONT_MAYBE) return maybe_equal(f, b.maybe, a);
  if (front_is_number(a) && front_is_number(b)) return front_compare(f, LUA_OPEQ, a, b);
  if (front_is_boolean(a) && front_is_boolean(b)) return front_op2(f, IR_EQ, IR_BOOL, a.ir, b.ir);
  refuse_if_tiles(f, a, b);
  if ((a.kind == FRONT_ARRAY && b.kind == FRONT_ARRAY) ||
      (a.kind == FRONT_FROZEN && b.kind == FRONT_FROZEN))
    front_refuse(f, "a kernel cannot compare two buffers or configs; compare what they hold");
  bool of_host = a.kind == FRONT_TABLE && b.kind == FRONT_TABLE;
  if (of_host ? front_host_same(f, a, b) : front_identical(a, b)) return front_bool(f, true);
  if (a.kind == b.kind && (defines_equality(f, a) || defines_equality(f, b)))
    front_refuse(f, "a kernel cannot call a userdata's __eq; compare them outside");
  bool tables = front_is_table(f, a) && front_is_table(f, b);
  front_value handler = tables ? either_metamethod(f, a, b, "__eq") : front_of(FRONT_NIL, 0);
  front_list args = front_list_of(f, 3, (front_value[]){a, b, handler});
  return front_truth(f, front_item(front_for_nil_and_not(f, 2, equal_by, 0, args), 0));
}

ir_value *front_relate(front *f, int op, front_value a, front_value b) {
  if (op == LUA_OPEQ) return equal(f, a, b);
  a = front_present(f, a, "compare");
  b = front_present(f, b, "compare");
  if (front_is_number(a) && front_is_number(b)) return front_compare(f, op, a, b);
  if (a.kind == FRONT_STRING && b.kind == FRONT_STRING) {
    front_host_push(f, a);
    front_host_push(f, b);
    bool holds = lua_compare(f->L, -2, -1, op);
    lua_pop(f->L, 2);
    return front_bool(f, holds);
  }
  refuse_if_tiles(f, a, b);
  front_value handler = either_metamethod(f, a, b, op == LUA_OPLT ? "__lt" : "__le");
  if (handler.kind == FRONT_NIL)
    front_refuse(f, "attempt to compare %s with %s", front_describe(f, a), front_describe(f, b));
  return call_for_truth(f, handler, a, b);
}
