// Complex values: tables of two floats, whose operators are Lua code in `moonwarp.complex`.
#include "compiler/front/front.h"

#include <string.h>

static const char *const PART_KEYS[] = {COMPILER_COMPLEX_KEYS};

static front_value complex_class(front *f) {
  if (f->complex_class.kind == FRONT_DEAD) {
    lua_getfield(f->L, LUA_REGISTRYINDEX, COMPILER_COMPLEX_CLASS);
    lua_call(f->L, 0, 1);
    f->complex_class = front_host_value(f, "the class of complex values");
  }
  return f->complex_class;
}

// It asks for the class's name, so that a kernel with no complex values does not load their module.
bool front_is_complex(front *f, front_value value) {
  front_value class = front_metatable(f, value);
  if (class.kind != FRONT_TABLE) return false;
  front_host_push(f, class);
  lua_pushliteral(f->L, "__name");
  bool is = lua_rawget(f->L, -2) == LUA_TSTRING &&
            strcmp(lua_tostring(f->L, -1), COMPILER_COMPLEX_CLASS) == 0;
  lua_pop(f->L, 2);
  return is;
}

front_value front_complex(front *f, front_value re, front_value im) {
  front_value class = complex_class(f), parts[] = {re, im};
  front_precision precision = front_common_precision(f, parts, 2, FRONT_WEAK);
  front_object *made = front_new_object(f, FRONT_RECORD, 2);
  made->metatable = class;
  for (int i = 0; i < 2; i++) {
    made->keys[i] = front_string(PART_KEYS[i]);
    made->values[i] = front_number(front_convert(f, parts[i], precision), precision);
  }
  return front_of(FRONT_OBJECT, made->id);
}

int front_parts_of(front *f, front_value value, front_value parts[2]) {
  parts[0] = value;
  parts[1] = front_weak(f, 0);
  if (!front_is_complex(f, value)) return 1;
  for (int i = 0; i < 2; i++) {
    parts[i] = front_raw_get(f, value, front_string(PART_KEYS[i]));
    if (!front_is_number(parts[i]))
      front_refuse(f, "a part of this complex value is %s", front_describe(f, parts[i]));
  }
  return 2;
}

const char *front_complex_advice(front *f, front_value value) {
  return front_is_complex(f, value) ? "; take its .re, its .im or its :abs()" : "";
}
