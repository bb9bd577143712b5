// Gates: closures that check a call and then make it. The usual call costs a count of the arguments
// and a look at the control registers, and then the C function runs in the gate's own frame.
#include "bind/gate.h"

#include "base/mode.h"
#include "base/stack.h"
#include "bind/builtin.h"
#include "bind/pack.h"

#include <string.h>

typedef struct {
  const char *owner, *name, *params;
  int most;
} signature;

// A gate's upvalues. The third is for one that calls Lua: the function, or a module's name.
enum { STATE = 1, GATE, TARGET, FIELD };

typedef struct {
  lua_CFunction function;
  int most_slots; // a method's object included
  bool launches;  // it is the library's, and chooses kernels
  signature signature;
} gate;

static const signature signatures[] = {
#define EXPORT(name, params, most) {"", name, params, most},
#include "bind/exports.def"
};

static bool is_method(const signature *of) {
  return strchr(of->owner, ':') || strchr(of->name, ':');
}

bool bind_can_run(void) {
  return base_floats_are_standard() && base_locale_is_standard() && !base_stack_is_low();
}

// The call is protected, so that the host's mode comes back after an error too.
int bind_call_again(lua_State *L) {
  if (base_stack_is_low()) return bind_stack_error(L);
  lua_Debug call;
  lua_getstack(L, 0, &call);
  lua_getinfo(L, "f", &call);
  lua_insert(L, 1);
  base_mode host;
  base_mode_enter(&host);
  int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  base_mode_leave(&host);
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

// A nil at the end says nothing, and often comes from passing on optional arguments.
static void drop_extra_nils(lua_State *L, const gate *self) {
  const signature *of = &self->signature;
  int given = lua_gettop(L);
  while (given > self->most_slots && lua_isnil(L, given)) given--;
  lua_settop(L, given);
  if (given == self->most_slots) return;
  given -= is_method(of);
  bind_error(L, "%s%s(%s) was given %d argument%s", of->owner, of->name, of->params, given,
             given == 1 ? "" : "s");
}

static int pass_gate(lua_State *L) {
  const gate *self = lua_touserdata(L, lua_upvalueindex(GATE));
  if (self->most_slots != INT_MAX && lua_gettop(L) > self->most_slots) drop_extra_nils(L, self);
  return bind_can_run() ? self->function(L) : bind_call_again(L);
}

static const signature *find_signature(const char *owner, const char *name) {
  size_t length = strlen(owner);
  for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
    const char *full = signatures[i].name;
    if (*full == *owner && strncmp(full, owner, length) == 0 && strcmp(full + length, name) == 0)
      return &signatures[i];
  }
  return NULL;
}

// Replaces the `extra` values on top of the stack with a gate that has them as its last upvalues.
static gate *push_gate(lua_State *L, lua_CFunction function, const signature *of, int extra) {
  bind_push_state(L);
  gate *made = lua_newuserdatauv(L, sizeof *made, 0);
  *made = of ? (gate){function, of->most + is_method(of), false, *of}
             : (gate){.function = function, .most_slots = INT_MAX};
  lua_rotate(L, -2 - extra, 2);
  lua_pushcclosure(L, pass_gate, 2 + extra);
  return made;
}

void bind_gate_functions(lua_State *L, const char *owner, const luaL_Reg *functions) {
  for (const luaL_Reg *each = functions; each->name; each++) {
    bool is_metamethod = *each->name == '_';
    // A finalizer that was refused would leak its object.
    if (strcmp(each->name, "__gc") == 0) {
      bind_push_state(L);
      lua_pushcclosure(L, each->func, 1);
    } else {
      push_gate(L, each->func, is_metamethod ? NULL : find_signature(owner, each->name), 0);
    }
    lua_setfield(L, -2, each->name);
  }
}

static int return_all(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  return lua_gettop(L);
}

// Calls the function on top of the stack with all that is under it.
static int call_top(lua_State *L) {
  const gate *self = lua_touserdata(L, lua_upvalueindex(GATE));
  lua_insert(L, 1);
  if (self->launches) bind_before_library(L, lua_gettop(L) - 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

static int call_lua(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(TARGET));
  return call_top(L);
}

static int call_module(lua_State *L) {
  bind_builtin_require(L, lua_tostring(L, lua_upvalueindex(TARGET)));
  lua_getfield(L, -1, lua_tostring(L, lua_upvalueindex(FIELD)));
  lua_remove(L, -2);
  return call_top(L);
}

void bind_gate_forward(lua_State *L, const char *owner, const char *name, const char *module,
                       const char *field) {
  lua_pushstring(L, module);
  lua_pushstring(L, field);
  bool launches = strncmp(module, "moonwarp.array.", strlen("moonwarp.array.")) == 0;
  push_gate(L, call_module, find_signature(owner, name), 2)->launches = launches;
  lua_setfield(L, -2, name);
}

void bind_gate_unwrap(lua_State *L) {
  if (lua_tocfunction(L, -1) != pass_gate || !lua_getupvalue(L, -1, TARGET)) return;
  if (lua_isfunction(L, -1)) lua_copy(L, -1, -2);
  lua_pop(L, 1);
}

// The rest is `moonwarp.gate`, for functions that are written in Lua.

// all(owner, functions) -> that table, with each Lua function in it behind a gate
static int gate_all(lua_State *L) {
  const char *owner = luaL_checkstring(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_settop(L, 2);
  for (lua_pushnil(L); lua_next(L, 2); lua_settop(L, 3)) {
    if (lua_type(L, 3) != LUA_TSTRING || !lua_isfunction(L, 4)) continue;
    gate *made = push_gate(L, call_lua, find_signature(owner, lua_tostring(L, 3)), 1);
    made->launches = strcmp(owner, "K.") == 0;
    lua_setfield(L, 2, lua_tostring(L, 3));
  }
  return 1;
}

// intrinsics(methods): puts behind a gate each of a thread context's methods that is an intrinsic
static int gate_intrinsics(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  for (int id = 0; id < compiler_intrinsic_count; id++) {
    const compiler_intrinsic *row = &compiler_intrinsics[id];
    lua_settop(L, 1);
    if (lua_getfield(L, 1, row->name) != LUA_TFUNCTION) continue;
    signature of = {"context:", row->name, row->manual.params, row->most_args};
    push_gate(L, call_lua, &of, 1);
    lua_setfield(L, 1, row->name);
  }
  return 0;
}

static int open_gate(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"all", gate_all}, {"intrinsics", gate_intrinsics}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}

void bind_open_gate(lua_State *L) { bind_preload(L, "moonwarp.gate", open_gate); }
