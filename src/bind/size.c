// Grids and blocks: three immutable lengths.
#include "bind/core.h"

#include <stdio.h>
#include <string.h>

static const char *const axes[] = {"x", "y", "z", NULL};

static uint32_t check_part(lua_State *L, int index, const char *what, int axis) {
  int whole = 0;
  lua_Integer part = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
  if (whole && part >= 1 && part <= UINT32_MAX) return (uint32_t)part;
  char name[64];
  snprintf(name, sizeof name, "%s %s", what, axes[axis]);
  return (uint32_t)bind_check_whole(L, index, name, 1, UINT32_MAX);
}

// Takes {4, 2} and {x = 4, y = 2} alike.
static void read_table(lua_State *L, int index, const char *what, uint32_t size[3]) {
  bind_refuse_inherited(L, index, what, axes);
  unsigned given = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    lua_Integer place =
        lua_isinteger(L, -2) ? lua_tointeger(L, -2) : bind_find_name(L, -2, axes) + 1;
    if (place < 1 || place > 3 || given & 1u << (place - 1))
      bind_error(L, "%s takes up to three lengths, as {x, y, z}", what);
    given |= 1u << (place - 1);
    size[place - 1] = check_part(L, -1, what, (int)place - 1);
  }
  if (!given) bind_error(L, "%s takes up to three lengths, as {x, y, z}, and got none", what);
}

void bind_check_size(lua_State *L, int index, const bind_type *type, const char *what,
                     uint32_t size[3]) {
  size[0] = size[1] = size[2] = 1;
  int kind = lua_type(L, index);
  const uint32_t *same = kind == LUA_TUSERDATA ? bind_test(L, index, type) : NULL;
  if (kind == LUA_TNUMBER)
    size[0] = check_part(L, index, what, 0);
  else if (kind == LUA_TTABLE)
    read_table(L, lua_absindex(L, index), what, size);
  else if (same)
    memcpy(size, same, 3 * sizeof *size);
  else
    bind_error(L, "%s must be a %s, a number or {x, y, z}, got %s", what, type->name,
               bind_push_found(L, index));
}

void bind_push_size(lua_State *L, const bind_type *type, const uint32_t size[3]) {
  memcpy(bind_new(L, type, 3 * sizeof *size, 0), size, 3 * sizeof *size);
}

static int make_size(lua_State *L, const bind_type *type) {
  uint32_t size[3];
  while (lua_gettop(L) > 3 && lua_isnil(L, -1)) lua_pop(L, 1);
  if (lua_gettop(L) > 3)
    bind_error(L, "a %s has at most 3 lengths, got %d", type->name, lua_gettop(L));
  if (lua_gettop(L) > 1)
    size[0] = check_part(L, 1, type->name, 0);
  else
    bind_check_size(L, 1, type, type->name, size);
  for (int axis = 1; axis < 3 && lua_gettop(L) > 1; axis++)
    size[axis] = lua_isnoneornil(L, axis + 1) ? 1 : check_part(L, axis + 1, type->name, axis);
  bind_push_size(L, type, size);
  return 1;
}

static int make_grid(lua_State *L) { return make_size(L, &bind_grid_type); }

static int make_block(lua_State *L) { return make_size(L, &bind_block_type); }

static const uint32_t *check_either(lua_State *L) {
  const uint32_t *block = bind_test(L, 1, &bind_block_type);
  return block ? block : bind_check(L, 1, &bind_grid_type);
}

static int count_size(lua_State *L) {
  const uint32_t *size = check_either(L);
  lua_Integer count;
  if (__builtin_mul_overflow((uint64_t)size[0] * size[1], size[2], &count))
    lua_pushnumber(L, (lua_Number)size[0] * size[1] * size[2]);
  else
    lua_pushinteger(L, count);
  return 1;
}

static int index_size(lua_State *L) {
  int axis = bind_find_name(L, 2, axes);
  if (axis >= 0) lua_pushinteger(L, check_either(L)[axis]);
  return axis >= 0;
}

static int compare_sizes(lua_State *L) {
  lua_pushboolean(L, bind_type_of(L, 1) == bind_type_of(L, 2) &&
                         memcmp(check_either(L), lua_touserdata(L, 2), 3 * sizeof(uint32_t)) == 0);
  return 1;
}

static int spell_size(lua_State *L) {
  const uint32_t *size = check_either(L);
  lua_pushfstring(L, "%s(%I, %I, %I)", bind_type_name(L, 1), (lua_Integer)size[0],
                  (lua_Integer)size[1], (lua_Integer)size[2]);
  return 1;
}

compiler_object bind_inspect_frozen(void *object) {
  (void)object;
  return (compiler_object){.kind = COMPILER_FROZEN};
}

static const luaL_Reg methods[] = {{"count", count_size}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {
    {"__eq", compare_sizes}, {"__tostring", spell_size}, {NULL, NULL}};
const bind_type bind_grid_type = {"grid",     methods, metamethods,
                                  index_size, axes,    bind_inspect_frozen};
const bind_type bind_block_type = {"block",    methods, metamethods,
                                   index_size, axes,    bind_inspect_frozen};

void bind_open_size(lua_State *L) {
  static const luaL_Reg functions[] = {{"grid", make_grid}, {"block", make_block}, {NULL, NULL}};
  bind_functions(L, functions);
}
