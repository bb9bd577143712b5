// Compound elements as plain Lua values: tables of fields, with a class if the type has one.
// Each recursion follows a type, and so goes little deeper than BASE_MAX_NESTING.
#include "bind/buffer.h"
#include "bind/element_array.h"

#include <string.h>

// NOLINTBEGIN(misc-no-recursion)

static void push_remembered_class(lua_State *L, const base_compound *compound) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, compound) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, COMPILER_CLASS_NAMED);
  lua_pushstring(L, compound->class_name);
  lua_call(L, 1, 1);
  if (!lua_istable(L, -1)) bind_error(L, "the class of %s has been replaced", compound->name);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, compound);
}

// Any script can reach the class, and a restricted one may have no finalizers.
void bind_push_class(lua_State *L, const base_compound *compound) {
  push_remembered_class(L, compound);
  lua_pushliteral(L, "__gc");
  if (lua_rawget(L, -2) != LUA_TNIL)
    bind_error(L, "__gc is not allowed for vectors, matrices or quaternions");
  lua_pop(L, 1);
}

void bind_unpack_field(lua_State *L, const base_field *field, const void *bytes) {
  if (!field->length) {
    bind_unpack(L, field->type, bytes);
    return;
  }
  lua_createtable(L, (int)field->length, 0);
  for (uint32_t i = 0; i < field->length; i++) {
    bind_unpack(L, field->type, (const char *)bytes + (size_t)i * base_type_size(field->type));
    lua_rawseti(L, -2, i + 1);
  }
}

void bind_unpack(lua_State *L, base_type type, const void *bytes) {
  const base_compound *compound = type.compound;
  if (!compound) {
    bind_push_element(L, type.dtype, bytes);
    return;
  }
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_createtable(L, 0, compound->field_count);
  for (int i = 0; i < compound->field_count; i++) {
    const base_field *field = &compound->fields[i];
    bind_unpack_field(L, field, (const char *)bytes + field->offset);
    lua_setfield(L, -2, field->name);
  }
  if (!compound->class_name) return;
  bind_push_class(L, compound);
  lua_setmetatable(L, -2);
}

// Pushes such as "table[2].pos.x".
static const char *push_path(lua_State *L, const bind_path *path) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_pushliteral(L, "");
  for (; path; path = path->outer) {
    if (path->name)
      lua_pushfstring(L, "%s%s", path->outer ? "." : "", path->name);
    else
      lua_pushfstring(L, "[%I]", path->index);
    lua_insert(L, -2);
    lua_concat(L, 2);
  }
  return lua_tostring(L, -1);
}

// Whether the table at `index` has an element [1] of its own, or a length that is not a vector's.
static bool is_list(lua_State *L, int index) {
  int top = lua_gettop(L);
  bool has_first = lua_rawgeti(L, index, 1) != LUA_TNIL;
  bool has_length = luaL_getmetafield(L, index, "__len") != LUA_TNIL;
  bool is_ours = has_length && luaL_getmetafield(L, index, "__name") == LUA_TSTRING &&
                 strncmp(lua_tostring(L, -1), "moonwarp.", strlen("moonwarp.")) == 0;
  lua_settop(L, top);
  return has_first || (has_length && !is_ours);
}

static bool has_name_as_key(lua_State *L, int index) {
  int top = lua_gettop(L);
  bool found = false;
  for (lua_pushnil(L); !found && lua_next(L, index); lua_pop(L, 1))
    found = lua_type(L, -2) == LUA_TSTRING;
  lua_settop(L, top);
  return found || lua_getmetatable(L, index);
}

// How many tables deep the first number is, through [1] or `x`, counting no further than `most`.
static int depth_of_first(lua_State *L, int index, int most) {
  int top = lua_gettop(L), depth = 0;
  for (lua_pushvalue(L, index); depth < most && lua_istable(L, -1); depth++) {
    const base_compound *own = bind_element_table_type(L, -1);
    if (own && !own->class_name) // which would raise if it had no `x`
      lua_pushnil(L);
    else if (is_list(L, lua_gettop(L)))
      lua_geti(L, -1, 1);
    else
      lua_getfield(L, -1, "x");
  }
  lua_settop(L, top);
  return depth;
}

// A table with names is an element. So is a list that goes no deeper than the type does.
bool bind_is_one_element(lua_State *L, int index, const base_compound *compound) {
  index = lua_absindex(L, index);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (!is_list(L, index)) {
    int top = lua_gettop(L);
    bool has_names = has_name_as_key(L, index);
    lua_settop(L, top);
    return has_names;
  }
  if (!compound->class_name) return false;
  int own = compound->fields->type.compound ? 2 : 1;
  return depth_of_first(L, index, own + 1) == own;
}

// Stores the list at `index` as `count` elements of a type, one after another.
static void pack_list(lua_State *L, int index, base_type type, lua_Integer count, char *bytes,
                      const bind_path *path) {
  bind_list list;
  const char *problem = bind_list_open(L, index, &list);
  if (problem) bind_error(L, "%s %s", push_path(L, path), problem);
  if (list.has_names) bind_check_list(L, index, push_path(L, path));
  if (list.length != count)
    bind_error(L, "%s has length %I, where %I is needed", push_path(L, path), list.length, count);
  for (lua_Integer n = 1; n <= count; n++, bytes += base_type_size(type)) {
    bind_list_push(L, &list, n);
    bind_pack(L, -1, type, bytes, &(bind_path){path, .index = n});
    lua_pop(L, 1);
  }
}

static void pack_fields(lua_State *L, int index, const base_compound *compound, char *bytes,
                        const bind_path *path) {
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) bind_check_field(L, compound, -2);
  for (int i = 0; i < compound->field_count; i++) {
    const base_field *field = &compound->fields[i];
    if (lua_getfield(L, index, field->name) == LUA_TNIL)
      bind_error(L, "%s lacks the field '%s' of %s", push_path(L, path), field->name,
                 compound->name);
    bind_pack_field(L, -1, field, bytes + field->offset, &(bind_path){path, .name = field->name});
    lua_pop(L, 1);
  }
}

// The buffer at `index` must have the field's length. One of another type goes by way of a table.
static void pack_array(lua_State *L, int index, const base_field *field, char *bytes,
                       const bind_path *path) {
  const rt_view *view = bind_check_buffer(L, index);
  if (view->rank != 1 || view->shape[0] != field->length) {
    char spelling[RT_VIEW_SPELLING];
    rt_view_spell(view, spelling);
    bind_error(L, "%s is an array of %s, where one of length %d is needed", push_path(L, path),
               spelling, (int)field->length);
  }
  bool is_alike = base_type_equal(rt_view_type(view), field->type);
  if (view->compound) bind_note_array_stored(L, index);
  lua_pushcfunction(L, is_alike ? bind_buffer_bytes : bind_buffer_totable);
  lua_pushvalue(L, index);
  lua_call(L, 1, 1);
  if (!is_alike) pack_list(L, lua_gettop(L), field->type, field->length, bytes, path);
  for (uint64_t at = 0; is_alike && at < base_field_size(field); at += base_type_size(field->type))
    base_copy_fields(field->type, bytes + at, lua_tostring(L, -1) + at);
  lua_pop(L, 1);
}

void bind_pack_field(lua_State *L, int index, const base_field *field, void *bytes,
                     const bind_path *path) {
  index = lua_absindex(L, index);
  if (!field->length)
    bind_pack(L, index, field->type, bytes, path);
  else if (bind_test_buffer(L, index))
    pack_array(L, index, field, bytes, path);
  else if (lua_istable(L, index) && !bind_is_complex(L, index))
    pack_list(L, index, field->type, field->length, bytes, path);
  else
    bind_error(L, "%s is %s, where a list or an array of length %d is needed", push_path(L, path),
               bind_push_found(L, index), (int)field->length);
}

void bind_pack(lua_State *L, int index, base_type type, void *bytes, const bind_path *path) {
  index = lua_absindex(L, index);
  const base_compound *compound = type.compound;
  if (!compound) {
    if (bind_store_element(L, index, type.dtype, bytes)) return;
    bind_error(L, "cannot store %s (%s) as %s: %s", bind_push_found(L, index), push_path(L, path),
               base_type_name(type), bind_explain_refusal(L, index, type.dtype));
    return;
  }
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (!lua_istable(L, index) || bind_is_complex(L, index))
    bind_error(L, "cannot store %s (%s) as %s: that takes a table of its fields",
               bind_push_found(L, index), push_path(L, path), compound->name);
  int top = lua_gettop(L);
  const base_compound *own = bind_element_table_type(L, index);
  if (own) bind_note_element_stored(L, index);
  if (own == compound) {
    bind_pack_element_table(L, index, bytes);
  } else if (own) {
    bind_push_plain_copy(L, index);
    pack_fields(L, top + 1, compound, bytes, path);
  } else if (compound->class_name && is_list(L, index)) {
    pack_list(L, index, compound->fields->type, compound->field_count, bytes, path);
  } else {
    pack_fields(L, index, compound, bytes, path);
  }
  lua_settop(L, top);
}

// NOLINTEND(misc-no-recursion)
