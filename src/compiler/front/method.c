// Finds what stands in for a maths intrinsic that is given a table, in the order that intrinsics.h
// gives. bind/intrinsic.c does the same on the host.
#include "compiler/front/method.h"

front_value front_fallback(front *f, const char *name) {
  lua_getfield(f->L, LUA_REGISTRYINDEX, COMPILER_FALLBACKS);
  lua_call(f->L, 0, 1);
  lua_getfield(f->L, -1, name);
  lua_remove(f->L, -2);
  return front_host_value(f, name);
}

static bool is_method(const front *f, front_value value) {
  return f->state && front_is_function(f->state, front_if_present(value));
}

// What it returns may be no function.
static front_value look_up(front *f, const compiler_intrinsic *row, front_value table) {
  front_value key = front_string(row->name), own = front_raw_get(f, table, key);
  if (is_method(f, own) && own.kind != FRONT_MAYBE) return own;
  front_value found = front_metamethod(f, table, row->name);
  if (!is_method(f, found) && compiler_has_own_event(row))
    found = front_metamethod(f, table, ir_format(f->kernel, "__%s", row->name));
  if (!is_method(f, found)) return front_get(f, table, key);
  return is_method(f, own) ? front_unless_nil(f, own, found) : found;
}

// Looking for it may join paths, so the arguments are held meanwhile.
static front_value find_method(front *f, const compiler_intrinsic *row, front_list *args,
                               int place) {
  int first = front_hold(f, args->values[0]);
  for (int later = 1; later < args->count; later++) front_hold(f, args->values[later]);
  front_value found = look_up(f, row, args->values[place]);
  *args = front_release(f, first);
  return found;
}

static bool has_operators(front *f, const compiler_intrinsic *row, front_list args) {
  for (const char *const *event = row->operators; *event; event++) {
    int place = 0;
    while (place < args.count && front_metamethod(f, args.values[place], *event).kind == FRONT_NIL)
      place++;
    if (place == args.count) return false;
  }
  return row->operators[0] != NULL;
}

// Complex values have their own refusals, and the casts know them.
static bool is_object(front *f, const compiler_intrinsic *row, front_value value) {
  value = front_if_present(value);
  return front_is_table(f, value) && !(row->lowering == LOWER_CAST && front_is_complex(f, value));
}

bool front_call_stand_in(front *f, const compiler_intrinsic *row, front_list *args,
                         front_value *result) {
  int lacking = -1; // the first argument that could be given a method
  for (int place = 0; place < args->count; place++) {
    if (!is_object(f, row, args->values[place])) continue;
    *args = front_list_of(f, args->count, args->values);
    args->values[place] = front_present(f, args->values[place], "compute with");
    *result = find_method(f, row, args, place);
    if (!f->state) return true;
    if (is_method(f, *result)) {
      *result = front_call_metamethod(f, *result, args->count, args->values);
      return true;
    }
    if (lacking < 0 && !front_is_complex(f, args->values[place])) lacking = place;
  }
  if (lacking < 0) return false;
  if (!has_operators(f, row, *args)) {
    char advice[COMPILER_ADVICE_BYTES];
    front_refuse(f, "bad argument #%d to 'mw.%s' (number expected, got %s); %s", lacking + 1,
                 row->name, front_describe(f, args->values[lacking]),
                 compiler_advise_method(row, advice));
  }
  *result = front_call_metamethod(f, front_fallback(f, row->name), args->count, args->values);
  return true;
}
