// mw.struct. A state has one type for each description, so that types compare by their addresses.
#include "bind/struct.h"

#include <string.h>

// In the registry: the state's structs, each under its description's bytes and under its address.
static const char structs_key = 0;

// The fields' names follow the fields.
typedef struct {
  base_compound compound;
  char name[BASE_MAX_TYPE_NAME];
  base_field fields[];
} struct_object;

void bind_push_type(lua_State *L, base_type type) {
  if (!type.compound || type.compound->class_name) {
    lua_pushstring(L, base_type_name(type));
    return;
  }
  lua_rawgetp(L, LUA_REGISTRYINDEX, &structs_key);
  lua_rawgetp(L, -1, type.compound);
  lua_remove(L, -2);
}

const base_field *bind_find_field(lua_State *L, const base_compound *compound, int index) {
  if (lua_type(L, index) != LUA_TSTRING) return NULL;
  size_t length;
  const char *name = lua_tolstring(L, index, &length);
  return strlen(name) == length ? base_field_find(compound, name) : NULL;
}

const base_field *bind_check_field(lua_State *L, const base_compound *compound, int index) {
  const base_field *field = bind_find_field(L, compound, index);
  if (field) return field;
  if (lua_type(L, index) != LUA_TSTRING)
    bind_error(L, "the fields of %s have names, such as '%s', and %s is none", compound->name,
               compound->fields->name, bind_push_found(L, index));
  const char *name = bind_check_text(L, index, "the name of a field");
  const char **names = lua_newuserdatauv(L, ((size_t)compound->field_count + 1) * sizeof *names, 0);
  for (int i = 0; i < compound->field_count; i++) names[i] = compound->fields[i].name;
  names[compound->field_count] = NULL;
  bind_unknown_key(L, "field", name, names);
  return NULL;
}

void bind_refuse_compound(lua_State *L, const rt_view *view, const char *what) {
  const base_compound *compound = view->compound;
  if (!compound) return;
  bind_error(L, "%s cannot take a buffer of %s, whose elements have fields; use :field(\"%s\")%s",
             what, compound->name, compound->fields->name,
             compound->class_name
                 ? lua_pushfstring(L, " or :reinterpret(\"%s\")", base_dtypes[compound->unit].name)
                 : "");
}

static void push_identity(lua_State *L, const base_compound *compound) {
  luaL_Buffer bytes;
  luaL_buffinit(L, &bytes);
  luaL_addlstring(&bytes, (const char *)&compound->size, sizeof compound->size);
  for (int i = 0; i < compound->field_count; i++) {
    const base_field *field = &compound->fields[i];
    uint64_t facts[] = {field->type.dtype, (uintptr_t)field->type.compound, field->offset,
                        field->length};
    luaL_addlstring(&bytes, (const char *)facts, sizeof facts);
    luaL_addlstring(&bytes, field->name, strlen(field->name) + 1);
  }
  luaL_pushresult(&bytes);
}

static void push_copy(lua_State *L, const base_compound *compound) {
  int count = compound->field_count;
  size_t size = sizeof(struct_object) + (size_t)count * sizeof(base_field);
  for (int i = 0; i < count; i++) size += strlen(compound->fields[i].name) + 1;
  struct_object *made = bind_new(L, &bind_struct_type, size, 0);
  char *names = (char *)(made->fields + count);
  for (int i = 0; i < count; i++) {
    size_t bytes = strlen(compound->fields[i].name) + 1;
    made->fields[i] = compound->fields[i];
    made->fields[i].name = memcpy(names, compound->fields[i].name, bytes);
    names += bytes;
  }
  made->compound = *compound;
  made->compound.fields = made->fields;
  made->compound.name = made->name;
  base_struct_spell(compound, made->name);
}

// The copy is made before the search, as a finalizer that ran in between could make the same type.
static void push_interned(lua_State *L, const base_compound *compound) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &structs_key);
  int structs = lua_gettop(L);
  push_copy(L, compound);
  push_identity(L, compound);
  lua_pushvalue(L, -1);
  if (lua_rawget(L, structs) == LUA_TNIL) {
    lua_copy(L, structs + 1, -1);
    lua_rawsetp(L, structs, lua_touserdata(L, -1));
    lua_pushvalue(L, structs + 1);
    lua_rawset(L, structs);
  }
  lua_replace(L, structs);
  lua_settop(L, structs);
}

typedef struct {
  const base_field *fields;
  int count;
  uint32_t size;
  base_error *error;
} struct_request;

// Returns nothing if the description is refused.
static int make_requested(lua_State *L) {
  const struct_request *request = lua_touserdata(L, 1);
  int count = request->count > 0 && request->count <= BASE_MAX_FIELDS ? request->count : 0;
  base_field *fields = lua_newuserdatauv(L, (size_t)count * sizeof *fields, 0);
  for (int i = 0; i < count; i++) fields[i] = request->fields[i];
  base_compound compound;
  if (!base_struct_lay_out(fields, request->count, request->size, &compound, request->error))
    return 0;
  push_interned(L, &compound);
  return 1;
}

bool bind_make_struct(void *owner, const base_field *fields, int count, uint32_t size,
                      base_type *out, base_error *error) {
  lua_State *L = owner;
  struct_request request = {fields, count, size, error};
  if (!lua_checkstack(L, 2)) return base_fail(error, BASE_NO_MEMORY, "not enough memory");
  lua_pushcfunction(L, make_requested);
  lua_pushlightuserdata(L, &request);
  int status = lua_pcall(L, 1, 1, 0);
  *out = (base_type){BASE_COMPOUND, status == LUA_OK ? lua_touserdata(L, -1) : NULL};
  if (status != LUA_OK)
    base_fail(error, status == LUA_ERRMEM ? BASE_NO_MEMORY : BASE_INVALID, "%s",
              lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "cannot make the struct");
  lua_pop(L, 1);
  return out->compound;
}

// Checks that the table at `index` has only the places from 1 to `count`, and one name.
static void check_entries(lua_State *L, int index, lua_Integer count, const char *name,
                          const char *what, const char *form) {
  const char *const names[] = {name, NULL};
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (bind_find_name(L, -2, names) == 0) continue;
    lua_Integer place = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (place >= 1 && place <= count) continue;
    bool is_name = lua_type(L, -2) == LUA_TSTRING;
    const char *key =
        is_name ? lua_pushfstring(L, "'%s'", lua_tostring(L, -2)) : bind_push_found(L, -2);
    bind_error(L, "%s has the unknown key %s; write %s", what, key, form);
  }
  bind_refuse_inherited(L, index, what, names);
}

static int push_raw_field(lua_State *L, int table, const char *key) {
  lua_pushstring(L, key);
  return lua_rawget(L, table);
}

// Reads the field on top of the stack, and replaces it with its name, which `field` points into.
static void read_field(lua_State *L, int place, base_field *field) {
  static const char form[] = "{name, type [, length] [, offset = bytes]}";
  int entry = lua_gettop(L);
  const char *what = lua_pushfstring(L, "field %d of the struct", place);
  if (!lua_istable(L, entry))
    bind_error(L, "%s must be %s, got %s", what, form, bind_push_found(L, entry));
  check_entries(L, entry, 3, "offset", what, form);
  int name = lua_gettop(L) + 1, type = name + 1, length = name + 2, offset = name + 3;
  for (int i = 1; i <= 3; i++) lua_rawgeti(L, entry, i);
  push_raw_field(L, entry, "offset");
  *field = (base_field){bind_check_text(L, name, lua_pushfstring(L, "the name of %s", what)),
                        .offset = BASE_NEXT_OFFSET};
  what = lua_pushfstring(L, "the field '%s'", field->name);
  if (lua_type(L, type) != LUA_TSTRING && !bind_test(L, type, &bind_struct_type))
    bind_error(L, "the type of %s must be a name such as \"f32\", or a struct, got %s", what,
               bind_push_found(L, type));
  field->type = bind_check_type(L, type);
  if (!lua_isnil(L, length))
    field->length = (uint32_t)bind_check_whole(
        L, length, lua_pushfstring(L, "the length of %s", what), 1, BASE_MAX_STRUCT_BYTES);
  if (!lua_isnil(L, offset))
    field->offset = (uint32_t)bind_check_whole(
        L, offset, lua_pushfstring(L, "the offset of %s", what), 0, BASE_MAX_STRUCT_BYTES - 1);
  lua_copy(L, name, entry);
  lua_settop(L, entry);
}

static int make_struct(lua_State *L) {
  enum { LIST = 1, NAMES };
  if (!lua_istable(L, LIST))
    bind_error(L, "mw.struct takes a list of fields, such as {{\"id\", \"i32\"}}, got %s",
               bind_push_found(L, LIST));
  lua_settop(L, LIST);
  lua_Integer count = (lua_Integer)lua_rawlen(L, LIST);
  if (count > BASE_MAX_FIELDS)
    bind_error(L, "a struct has from 1 to %d fields, not %I", BASE_MAX_FIELDS, count);
  check_entries(L, LIST, count, "size", "the struct", "{{name, type}, ... [, size = bytes]}");
  lua_createtable(L, (int)count, 0);
  base_field *fields = lua_newuserdatauv(L, (size_t)count * sizeof *fields, 0);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, LIST, i + 1);
    read_field(L, i + 1, &fields[i]);
    lua_rawseti(L, NAMES, i + 1);
  }
  uint32_t size = 0;
  if (push_raw_field(L, LIST, "size") != LUA_TNIL)
    size = (uint32_t)bind_check_whole(L, -1, "the struct's size", 1, BASE_MAX_STRUCT_BYTES);
  base_compound compound;
  base_error error;
  if (!base_struct_lay_out(fields, (int)count, size, &compound, &error)) bind_raise(L, &error);
  push_interned(L, &compound);
  return 1;
}

static void push_description(lua_State *L, const base_compound *compound) {
  lua_createtable(L, compound->field_count, 0);
  for (int i = 0; i < compound->field_count; i++) {
    const base_field *field = &compound->fields[i];
    lua_createtable(L, field->length ? 3 : 2, 1);
    lua_pushstring(L, field->name);
    lua_rawseti(L, -2, 1);
    bind_push_type(L, field->type);
    lua_rawseti(L, -2, 2);
    if (field->length) {
      lua_pushinteger(L, field->length);
      lua_rawseti(L, -2, 3);
    }
    bind_set_integer(L, "offset", field->offset);
    lua_rawseti(L, -2, i + 1);
  }
  if (compound->size != base_struct_least_size(compound))
    bind_set_integer(L, "size", compound->size);
}

static const char *const struct_fields[] = {"size", "alignment", "fields", NULL};
enum { SIZE, ALIGNMENT, FIELDS };

static int index_struct(lua_State *L) {
  const base_compound *compound = bind_check(L, 1, &bind_struct_type);
  switch (bind_find_name(L, 2, struct_fields)) {
  case SIZE: lua_pushinteger(L, compound->size); return 1;
  case ALIGNMENT: lua_pushinteger(L, base_dtypes[compound->unit].size); return 1;
  case FIELDS: push_description(L, compound); return 1;
  default: return 0;
  }
}

// Its own fields are all there, though a struct within it may be cut short.
static int spell_struct(lua_State *L) {
  const base_compound *compound = bind_check(L, 1, &bind_struct_type);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  for (int i = 0; i < compound->field_count; i++) {
    const base_field *field = &compound->fields[i];
    lua_pushfstring(L, field->length ? "%s%s: %s[%d]" : "%s%s: %s", i ? ", " : "struct {",
                    field->name, base_type_name(field->type), (int)field->length);
    luaL_addvalue(&text);
  }
  lua_pushfstring(L, "} of %d byte%s", (int)compound->size, compound->size == 1 ? "" : "s");
  luaL_addvalue(&text);
  luaL_pushresult(&text);
  return 1;
}

static compiler_object inspect_struct(void *object) {
  return (compiler_object){.kind = COMPILER_STRUCT,
                           .arg = {.dtype = BASE_COMPOUND, .compound = object}};
}

static const luaL_Reg metamethods[] = {{"__tostring", spell_struct}, {NULL, NULL}};
const bind_type bind_struct_type = {"struct",     NULL,          metamethods,
                                    index_struct, struct_fields, inspect_struct};

static int push_struct_at(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &structs_key);
  lua_rawgetp(L, -1, lua_touserdata(L, 1));
  return 1;
}

// `moonwarp.fields_of`: (type) -> a description as mw.struct takes, and the name of its values'
// class if they have one; or nothing, for a type with no fields
static int describe_type(lua_State *L) {
  const base_compound *compound = bind_check_type(L, 1).compound;
  if (!compound) return 0;
  push_description(L, compound);
  lua_pushstring(L, compound->class_name);
  return 2;
}

static int open_fields_of(lua_State *L) {
  lua_pushcfunction(L, describe_type);
  return 1;
}

void bind_open_struct(lua_State *L) {
  static const luaL_Reg functions[] = {{"struct", make_struct}, {NULL, NULL}};
  lua_newtable(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &structs_key);
  lua_pushcfunction(L, push_struct_at);
  lua_setfield(L, LUA_REGISTRYINDEX, COMPILER_STRUCT_AT);
  bind_preload(L, "moonwarp.fields_of", open_fields_of);
  bind_functions(L, functions);
}
