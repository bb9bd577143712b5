// The tables that stand for compound elements. Each is empty, so that its metamethods see every
// use, and has a *reading*: the numbers that it was made with, and its way to the buffer and the
// cell. Any allocation may run a finalizer that frees the buffer, so it is checked at each use.
#include "bind/buffer.h"
#include "bind/builtin.h"
#include "bind/element_cell.h"

#include <string.h>
#include <xxhash.h>

// Registry keys: the readings by their tables, which that does not keep alive; and the metatables
// by their classes, with the one for structs under `false`.
static const char readings_key = 0, metatables_key = 0;

enum { LINK = 1, BUFFER }; // a reading's user values

typedef struct {
  uint64_t time;          // the state's element_writes, when it was made
  base_element numbers[]; // in the order of the fields, at every depth; none in a kernel
} reading;

// An element table, or a compound within one, with the stack indices of its cell and its buffer.
typedef struct {
  bind_cell *cell;
  const base_compound *type;
  int cell_index, buffer;
  uint64_t time;
  const base_element *numbers;
} element;

// Pushes the reading of the value at `index`, or nil.
static reading *push_reading(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &readings_key) == LUA_TNIL) return NULL;
  lua_pushvalue(L, index);
  lua_rawget(L, -2);
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

// Pushes several values, which keep alive all that it points to. False for any other value.
static bool open_element(lua_State *L, int index, element *out) {
  const reading *own = push_reading(L, index);
  if (!own) return false;
  int top = lua_gettop(L);
  lua_getiuservalue(L, top, BUFFER);
  lua_getiuservalue(L, top, LINK);
  lua_getiuservalue(L, -1, 1);
  bind_cell *cell = lua_touserdata(L, -1);
  *out = (element){cell, cell->place.type, top + 3, top + 1, own->time, own->numbers};
  return true;
}

static element check_element(lua_State *L, int index) {
  element found = {0};
  if (!open_element(L, index, &found))
    bind_error(L, "expected an element of a buffer, got %s", bind_push_found(L, index));
  return found;
}

const base_compound *bind_element_table_type(lua_State *L, int index) {
  int top = lua_gettop(L);
  element found = {0};
  if (lua_getmetatable(L, index = lua_absindex(L, index))) open_element(L, index, &found);
  lua_settop(L, top);
  return found.type;
}

static int place_of(const element *of, const base_field *field) {
  return (int)(field - of->type->fields);
}

static const base_element *numbers_of(const element *of, const base_field *field) {
  const base_element *numbers = of->numbers;
  for (const base_field *each = of->type->fields; each < field && !of->cell->place.is_in_kernel;
       each++)
    numbers += base_field_numbers(each);
  return numbers;
}

// A compound field that is no array. It pushes its cell.
static element open_field(lua_State *L, const element *of, const base_field *field) {
  lua_getiuservalue(L, of->cell_index, place_of(of, field) + 1);
  return (element){lua_touserdata(L, -1), field->type.compound, lua_gettop(L), of->buffer, of->time,
                   numbers_of(of, field)};
}

// Memory.

static rt_view bytes_within(const rt_view *view, uint64_t offset, uint64_t bytes) {
  return (rt_view){view->memory, offset, bytes, {(int64_t)bytes}, {1}, .dtype = BASE_U8, .rank = 1};
}

static void read_bytes(lua_State *L, int buffer, uint64_t offset, void *to, uint64_t bytes) {
  rt_view part = bytes_within(bind_check_buffer(L, buffer), offset, bytes);
  base_error error;
  if (rt_view_direct(&part))
    memcpy(to, rt_view_direct(&part), bytes);
  else if (!rt_view_read(&part, 0, to, bytes, &error))
    bind_raise(L, &error);
}

// The caller has settled the readers.
static void write_bytes(lua_State *L, int buffer, uint64_t offset, const void *from,
                        uint64_t bytes) {
  rt_view part = bytes_within(bind_check_writable(L, buffer), offset, bytes);
  base_error error;
  if (rt_view_direct(&part))
    memcpy(rt_view_direct(&part), from, bytes);
  else if (!rt_view_write(&part, 0, from, bytes, &error))
    bind_raise(L, &error);
}

// Reading.

// NOLINTBEGIN(misc-no-recursion): each follows a type, whose nesting is limited

// `bytes` holds what is needed of the element, from `skipped` bytes into it.
static base_element *take_numbers(const base_compound *type, const char *bytes, int64_t skipped,
                                  base_element *numbers) {
  for (const base_field *field = type->fields; field < type->fields + type->field_count; field++) {
    int64_t at = field->offset - skipped;
    if (field->length)
      numbers++;
    else if (field->type.compound)
      numbers = take_numbers(field->type.compound, bytes, -at, numbers);
    else
      memcpy(numbers++, bytes + at, base_type_size(field->type));
  }
  return numbers;
}

// In one transfer, which leaves out any arrays at the element's ends.
static void read_numbers(lua_State *L, int buffer, bind_place place, base_element *numbers) {
  const base_compound *type = place.type;
  uint64_t low = type->size, high = 0;
  for (const base_field *field = type->fields; field < type->fields + type->field_count; field++) {
    if (field->length) continue;
    if (field->offset < low) low = field->offset;
    if (field->offset + base_field_size(field) > high)
      high = field->offset + base_field_size(field);
  }
  if (!high) return;
  char small[256], *bytes = high - low > sizeof small ? lua_newuserdatauv(L, high - low, 0) : small;
  read_bytes(L, buffer, place.offset + low, bytes, high - low);
  take_numbers(type, bytes, (int64_t)low, numbers);
}

// The value of a field that is one number.
static base_element read_number(lua_State *L, const element *of, const base_field *field) {
  const bind_cell *cell = of->cell;
  int n = place_of(of, field);
  base_element value = cell->written[n].value;
  if (cell->place.is_in_kernel && !cell->is_detached)
    read_bytes(L, of->buffer, cell->place.offset + field->offset, &value,
               base_type_size(field->type));
  else if (!cell->place.is_in_kernel && cell->written[n].time <= of->time)
    value = *numbers_of(of, field);
  return value;
}

static void push_number(lua_State *L, const element *of, const base_field *field) {
  base_element value = read_number(L, of, field);
  bind_push_element(L, field->type.dtype, &value);
}

static void check_attached(lua_State *L, const element *of, const base_field *array) {
  if (of->cell->is_detached)
    bind_error(L,
               "cannot use the array field '%s' of an element that has been replaced since it was "
               "read; read the element again",
               array->name);
}

// The buffer may have been freed, and then so has the view.
static void push_array(lua_State *L, const element *of, const base_field *field) {
  check_attached(L, of, field);
  rt_view *view = bind_blank_buffer(L);
  const rt_view *whole = lua_touserdata(L, of->buffer);
  base_error unused;
  rt_view_describe(view, field->type, 1, &(int64_t){field->length}, &unused);
  if (!bind_is_open(L)) return;
  view->memory = whole->memory;
  view->offset = of->cell->place.offset + field->offset;
  view->read_only = whole->read_only;
  if (view->memory) rt_retain(view->memory);
}

// An array field is a view. That of a detached element is a list `with_lists`, or else left out.
static void push_plain(lua_State *L, const element *of, bool with_lists) {
  const base_compound *type = of->type;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_createtable(L, 0, type->field_count);
  int copy = lua_gettop(L);
  for (const base_field *field = type->fields; field < type->fields + type->field_count; field++) {
    if (field->length && of->cell->is_detached) {
      if (!with_lists) continue;
      lua_getiuservalue(L, of->cell_index, place_of(of, field) + 1);
      bind_unpack_field(L, field, lua_tostring(L, -1));
    } else if (field->length) {
      push_array(L, of, field);
    } else if (field->type.compound) {
      element inner = open_field(L, of, field);
      push_plain(L, &inner, with_lists);
    } else {
      push_number(L, of, field);
    }
    lua_setfield(L, copy, field->name);
    lua_settop(L, copy);
  }
  if (!type->class_name) return;
  bind_push_class(L, type);
  lua_setmetatable(L, copy);
}

static void pack(lua_State *L, const element *of, char *bytes) {
  const base_compound *type = of->type;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int top = lua_gettop(L);
  for (const base_field *field = type->fields; field < type->fields + type->field_count; field++) {
    char *to = bytes + field->offset;
    if (field->length && of->cell->is_detached) {
      lua_getiuservalue(L, of->cell_index, place_of(of, field) + 1);
      for (uint64_t at = 0; at < base_field_size(field); at += base_type_size(field->type))
        base_copy_fields(field->type, to + at, lua_tostring(L, -1) + at);
    } else if (field->length) {
      push_array(L, of, field);
      bind_pack_field(L, -1, field, to, NULL);
    } else if (field->type.compound) {
      element inner = open_field(L, of, field);
      pack(L, &inner, to);
    } else {
      base_element value = read_number(L, of, field);
      memcpy(to, &value, base_type_size(field->type));
    }
    lua_settop(L, top);
  }
}

// Of what push_plain would give on the host.
static uint64_t hash_numbers(const bind_cell *cell, uint64_t time, const base_element *numbers,
                             uint64_t hash) {
  const base_compound *type = cell->place.type;
  for (int n = 0; n < type->field_count; numbers += base_field_numbers(&type->fields[n++])) {
    const base_field *field = &type->fields[n];
    const void *value = cell->written[n].time > time ? &cell->written[n].value : numbers;
    if (field->length)
      hash = XXH3_64bits_withSeed(&cell->is_detached, sizeof cell->is_detached, hash);
    else if (field->type.compound)
      hash = hash_numbers(cell->written[n].inner, time, numbers, hash);
    else
      hash = XXH3_64bits_withSeed(value, base_type_size(field->type), hash);
  }
  return hash;
}

// NOLINTEND(misc-no-recursion)

// COMPILER_PLAIN_HASH. A thread's table follows memory, and so never counts as unchanged.
static int push_hash(lua_State *L) {
  int top = lua_gettop(L);
  const reading *own = push_reading(L, top);
  uint64_t hash = 0;
  if (own) {
    lua_getiuservalue(L, -1, LINK);
    lua_getiuservalue(L, -1, 1);
    const bind_cell *cell = lua_touserdata(L, -1);
    lua_settop(L, top);
    hash = cell->place.is_in_kernel ? ++bind_find_state(L)->element_writes
                                    : hash_numbers(cell, own->time, own->numbers, 0);
  }
  lua_settop(L, top);
  lua_pushinteger(L, (lua_Integer)hash);
  return 1;
}

void bind_open_element_tables(lua_State *L) {
  lua_pushcfunction(L, push_hash);
  lua_setfield(L, LUA_REGISTRYINDEX, COMPILER_PLAIN_HASH);
}

static void push_plain_at(lua_State *L, int index, bool with_lists) {
  int top = lua_gettop(L);
  element self = check_element(L, index);
  push_plain(L, &self, with_lists);
  lua_replace(L, top + 1);
  lua_settop(L, top + 1);
}

void bind_push_plain_copy(lua_State *L, int index) { push_plain_at(L, index, true); }

void bind_pack_element_table(lua_State *L, int index, void *bytes) {
  int top = lua_gettop(L);
  element self = check_element(L, index);
  pack(L, &self, bytes);
  lua_settop(L, top);
}

static void push_metatable(lua_State *L, const base_compound *type);

// Pushes a reading for the cell at `cell`, with its numbers unset, and above it its table.
static reading *push_table(lua_State *L, int cell, int buffer) {
  bind_place place = ((const bind_cell *)lua_touserdata(L, cell))->place;
  size_t count = place.is_in_kernel ? 0 : (size_t)place.type->numbers;
  reading *made = lua_newuserdatauv(L, sizeof *made + count * sizeof *made->numbers, BUFFER);
  bind_push_link(L, cell);
  lua_setiuservalue(L, -2, LINK);
  lua_pushvalue(L, buffer);
  lua_setiuservalue(L, -2, BUFFER);
  lua_newtable(L);
  push_metatable(L, place.type);
  lua_setmetatable(L, -2);
  bind_push_weak_table(L, &readings_key, "k");
  lua_pushvalue(L, -2);
  lua_pushvalue(L, -4);
  lua_rawset(L, -3);
  lua_pop(L, 1);
  return made;
}

static bind_place find_place(lua_State *L, int buffer, uint64_t offset) {
  const rt_view *view = bind_check_buffer(L, buffer);
  return (bind_place){view->memory, offset, view->compound, bind_is_in_kernel(L)};
}

void bind_push_element_table(lua_State *L, int index, uint64_t offset) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int top = lua_gettop(L);
  bind_place place = find_place(L, index, offset);
  bind_push_cell(L, place);
  reading *made = push_table(L, top + 1, index);
  lua_copy(L, -1, top + 1);
  if (!place.is_in_kernel) read_numbers(L, index, place, made->numbers);
  made->time = bind_find_state(L)->element_writes;
  lua_settop(L, top + 1);
}

static void push_field(lua_State *L, const element *of, const base_field *field) {
  if (field->length) {
    push_array(L, of, field);
  } else if (field->type.compound) {
    element inner = open_field(L, of, field);
    reading *made = push_table(L, inner.cell_index, of->buffer);
    made->time = of->time;
    if (!inner.cell->place.is_in_kernel)
      memcpy(made->numbers, inner.numbers, (size_t)inner.type->numbers * sizeof *made->numbers);
  } else {
    push_number(L, of, field);
  }
}

// Writing.

static bool stands_for(lua_State *L, int index, bind_place place) {
  int top = lua_gettop(L);
  element other;
  bool is_same = false;
  if (open_element(L, index, &other) && !other.cell->is_detached) {
    const bind_place *own = &other.cell->place;
    is_same = own->memory == place.memory && own->offset == place.offset &&
              own->type == place.type && own->is_in_kernel == place.is_in_kernel;
  }
  lua_settop(L, top);
  return is_same;
}

// Stores the value at `value` in a field, which is a compound or an array, of what is at `outer`.
// `detached` is the stack index of the field's cell if that is detached, or else 0.
static void replace_field(lua_State *L, int buffer, bind_place outer, const base_field *field,
                          int detached, int value) {
  bind_place place = bind_place_of(outer, field);
  const base_compound *type = place.type;
  size_t size = base_field_size(field), each = base_type_size(field->type);
  bool has_padding = type && type->has_padding;
  bool needs_old = !detached && type && (has_padding || type->has_arrays || place.is_in_kernel);
  char *given = memset(lua_newuserdatauv(L, size, 0), 0, size);
  char *before = needs_old ? lua_newuserdatauv(L, size, 0) : NULL;
  char *after = needs_old && has_padding ? lua_newuserdatauv(L, size, 0) : given;
  bind_pack_field(L, value, field, given, &(bind_path){.name = field->name});
  if (!detached) {
    bind_check_target(L, buffer);
    if (before) read_bytes(L, buffer, place.offset, before, size);
    if (after != given) memcpy(after, before, size);
    for (size_t at = 0; after != given && at < size; at += each)
      base_copy_fields(field->type, after + at, given + at);
    write_bytes(L, buffer, place.offset, after, size);
  }
  uint64_t time = ++bind_find_state(L)->element_writes;
  bool detaches = field->length || !stands_for(L, value, place);
  for (size_t at = 0; type && at < size; at += each, place.offset += each)
    bind_replace_cells(L, place, detached,
                       (bind_replacement){time, before ? before + at : NULL, after + at, detaches});
}

void bind_replace_element(lua_State *L, int index, uint64_t offset, int value) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int top = lua_gettop(L);
  bind_place place = find_place(L, index, offset);
  base_field whole = {"value", {BASE_COMPOUND, place.type}, 0, 0};
  replace_field(L, index, place, &whole, 0, value);
  lua_settop(L, top);
}

// The element at 1 is opened after the last thing that could run a finalizer, which may detach it.
static void write_number(lua_State *L, int buffer, const base_field *field, bool is_detached) {
  const rt_arg *param = bind_test(L, 3, &bind_param_type);
  if (param) bind_push_scalar(L, param);
  base_element value;
  bind_pack(L, param ? -1 : 3, field->type, &value, &(bind_path){.name = field->name});
  if (!is_detached) bind_check_target(L, buffer);
  element self = check_element(L, 1);
  bind_cell *cell = self.cell;
  if (!cell->is_detached)
    write_bytes(L, buffer, cell->place.offset + field->offset, &value, base_type_size(field->type));
  cell->written[place_of(&self, field)].time = ++bind_find_state(L)->element_writes;
  cell->written[place_of(&self, field)].value = value;
}

// The metamethods. Each has the table at 1.

// The field that the key at 2 names or, in a type with a class, numbers from 0.
static const base_field *find_field(lua_State *L, const base_compound *type) {
  if (!type->class_name || lua_type(L, 2) != LUA_TNUMBER) return bind_find_field(L, type, 2);
  int is_whole = 0;
  lua_Integer n = lua_tointegerx(L, 2, &is_whole);
  return is_whole && n >= 0 && n < type->field_count ? &type->fields[n] : NULL;
}

// Pushes what the class has for the key at 2, and says if that is anything.
static bool push_inherited(lua_State *L, const base_compound *type) {
  bind_push_class(L, type);
  int kind = lua_getfield(L, -1, "__index");
  if (kind == LUA_TFUNCTION) {
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_call(L, 2, 1);
  } else if (kind != LUA_TNIL) {
    lua_pushvalue(L, 2);
    lua_gettable(L, -2);
  }
  return !lua_isnil(L, -1);
}

// Whether a field that is missing should be nil, and not an error: for the library's own code, as
// when it asks a vector for `w`; and for a kernel, which the compiler has checked.
static bool may_ask_for_any(lua_State *L, const element *self) {
  bool is_kernels_struct = self->cell->place.is_in_kernel && !self->type->class_name;
  if (bind_is_in_kernel(L)) return !is_kernels_struct;
  lua_Debug caller;
  for (int level = 1; lua_getstack(L, level, &caller); level++) {
    lua_getinfo(L, "S", &caller);
    if (*caller.what != 'C') return !bind_is_script(&caller);
  }
  return false;
}

static int index_element(lua_State *L) {
  lua_settop(L, 2);
  element self = check_element(L, 1);
  const base_field *field = find_field(L, self.type);
  if (field) {
    push_field(L, &self, field);
    return 1;
  }
  if (self.type->class_name && push_inherited(L, self.type)) return 1;
  if (!may_ask_for_any(L, &self)) bind_check_field(L, self.type, 2);
  return 0;
}

static int assign_field(lua_State *L) {
  lua_settop(L, 3);
  element self = check_element(L, 1);
  const base_compound *type = self.type;
  const base_field *field = find_field(L, type);
  if (!field && type->class_name && lua_type(L, 2) == LUA_TNUMBER)
    bind_error(L, "index %s out of bounds for a %s, whose parts count from 0 to %d",
               bind_push_found(L, 2), type->class_name, type->field_count - 1);
  if (!field) field = bind_check_field(L, type, 2);
  bool is_detached = self.cell->is_detached;
  if (field->length) check_attached(L, &self, field);
  if (!field->length && !field->type.compound)
    write_number(L, self.buffer, field, is_detached);
  else
    replace_field(L, self.buffer, self.cell->place, field,
                  is_detached ? open_field(L, &self, field).cell_index : 0, 3);
  return 0;
}

static int next_field(lua_State *L) {
  lua_settop(L, 2);
  const base_compound *type = check_element(L, 1).type;
  const base_field *field = lua_isnil(L, 2) ? type->fields : bind_check_field(L, type, 2) + 1;
  if (field == type->fields + type->field_count) return 0;
  lua_pushstring(L, field->name);
  lua_getfield(L, 1, field->name);
  return 2;
}

static int iterate_fields(lua_State *L) {
  lua_pushcfunction(L, next_field);
  lua_pushvalue(L, 1);
  return 2;
}

// As in a list of tables, two are equal when they stand for the same element.
static int compare_structs(lua_State *L) {
  element a, b;
  lua_settop(L, 2);
  lua_pushboolean(L, open_element(L, 1, &a) && open_element(L, 2, &b) && a.cell == b.cell);
  return 1;
}

static int spell_struct(lua_State *L) {
  const base_compound *type = check_element(L, 1).type;
  bind_builtin_require(L, "moonwarp.display");
  lua_getfield(L, -1, "element");
  bind_push_plain_copy(L, 1);
  bind_push_type(L, (base_type){BASE_COMPOUND, type});
  lua_call(L, 2, 1);
  return 1;
}

static int copy_for_kernel(lua_State *L) {
  push_plain_at(L, 1, false);
  return 1;
}

// A class's table has all its metamethods but these. getmetatable gives the class, or else false.
static void push_metatable(lua_State *L, const base_compound *type) {
  static const luaL_Reg for_all[] = {{"__index", index_element},
                                     {"__newindex", assign_field},
                                     {"__pairs", iterate_fields},
                                     {COMPILER_PLAIN_COPY, copy_for_kernel},
                                     {NULL, NULL}};
  static const luaL_Reg for_structs[] = {
      {"__eq", compare_structs}, {"__tostring", spell_struct}, {NULL, NULL}};
  int metatables = lua_gettop(L) + 1, class = metatables + 1, made = metatables + 2;
  bind_push_weak_table(L, &metatables_key, "k");
  if (type->class_name)
    bind_push_class(L, type);
  else
    lua_pushboolean(L, false);
  lua_pushvalue(L, class);
  if (lua_rawget(L, metatables) == LUA_TNIL) {
    lua_newtable(L);
    lua_replace(L, made);
    for (lua_pushnil(L); type->class_name && lua_next(L, class); lua_rawset(L, made)) {
      lua_pushvalue(L, -2);
      lua_insert(L, -2);
    }
    lua_settop(L, made);
    if (!type->class_name) bind_gate_functions(L, "element:", for_structs);
    bind_gate_functions(L, "element:", for_all);
    lua_pushvalue(L, class);
    lua_setfield(L, made, "__metatable");
    lua_pushvalue(L, class);
    lua_pushvalue(L, made);
    lua_rawset(L, metatables);
  }
  lua_replace(L, metatables);
  lua_settop(L, metatables);
}
