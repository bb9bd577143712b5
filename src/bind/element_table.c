// The tables that stand for compound elements. Each is empty, so that its metamethods see every
// use, and has a *reading*: the numbers that it was made with, and its way to the buffer and the
// cell. Any allocation may run a finalizer that frees the buffer, so it is checked at each use.
#include "bind/element_table.h"

#include "bind/buffer.h"
#include "bind/element_array.h"

#include <string.h>
#include <xxhash.h>

// In the registry: the readings by their tables, which it does not keep alive.
static const char readings_key = 0;

enum { LINK = 1, BUFFER }; // a reading's user values

typedef struct {
  uint64_t time;          // the state's element_writes, when it was made
  base_element numbers[]; // in the order of the fields, at every depth; none in a kernel
} reading;

// Pushes the reading of the value at `index`, or nil.
static reading *push_reading(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &readings_key) == LUA_TNIL) return NULL;
  lua_pushvalue(L, index);
  lua_rawget(L, -2);
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

bool bind_open_element(lua_State *L, int index, bind_element *out) {
  const reading *own = push_reading(L, index);
  if (!own) return false;
  int top = lua_gettop(L);
  lua_getiuservalue(L, top, BUFFER);
  lua_getiuservalue(L, top, LINK);
  lua_getiuservalue(L, -1, 1);
  bind_cell *cell = lua_touserdata(L, -1);
  *out = (bind_element){cell, cell->place.type, top + 3, top + 1, own->time, own->numbers};
  return true;
}

bind_element bind_check_element_table(lua_State *L, int index) {
  bind_element found = {0};
  if (!bind_open_element(L, index, &found)) {
    bind_error(L, "expected an element of a buffer, got %s", bind_push_found(L, index));
    __builtin_unreachable();
  }
  return found;
}

const base_compound *bind_element_table_type(lua_State *L, int index) {
  int top = lua_gettop(L);
  bind_element found = {0};
  if (lua_getmetatable(L, index = lua_absindex(L, index))) bind_open_element(L, index, &found);
  lua_settop(L, top);
  return found.type;
}

static int place_of(const bind_element *of, const base_field *field) {
  return (int)(field - of->type->fields);
}

static const base_element *numbers_of(const bind_element *of, const base_field *field) {
  const base_element *numbers = of->numbers;
  for (const base_field *each = of->type->fields; each < field && !of->cell->place.is_in_kernel;
       each++)
    numbers += base_field_numbers(each);
  return numbers;
}

// A compound field that is no array. It pushes its cell.
static bind_element open_field(lua_State *L, const bind_element *of, const base_field *field) {
  lua_getiuservalue(L, of->cell_index, place_of(of, field) + 1);
  return (bind_element){
      lua_touserdata(L, -1), field->type.compound, lua_gettop(L), of->buffer, of->time,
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
static base_element read_number(lua_State *L, const bind_element *of, const base_field *field) {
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

static void push_number(lua_State *L, const bind_element *of, const base_field *field) {
  base_element value = read_number(L, of, field);
  bind_push_element(L, field->type.dtype, &value);
}

// Pushes the bytes that a detached element keeps for an array field.
static const char *push_kept(lua_State *L, const bind_element *of, const base_field *field) {
  lua_getiuservalue(L, of->cell_index, place_of(of, field) + 1);
  return lua_tostring(L, -1);
}

static bool has_memory(lua_State *L, const bind_element *of) {
  return bind_is_open(L) && !bind_buffer_problem(lua_touserdata(L, of->buffer));
}

static void push_plain(lua_State *L, const bind_element *of, bool with_lists) {
  const base_compound *type = of->type;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_createtable(L, 0, type->field_count);
  int copy = lua_gettop(L);
  for (const base_field *field = type->fields; field < type->fields + type->field_count; field++) {
    if (field->length && of->cell->is_detached && with_lists) {
      bind_unpack_field(L, field, push_kept(L, of, field));
    } else if (field->length && of->cell->is_detached) {
      if (!has_memory(L, of)) continue;
      bind_push_element_field(L, of, field);
    } else if (field->length) {
      bind_push_array_view(L, of->buffer, of->cell->place, field);
    } else if (field->type.compound) {
      bind_element inner = open_field(L, of, field);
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

static void pack(lua_State *L, const bind_element *of, char *bytes) {
  const base_compound *type = of->type;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int top = lua_gettop(L);
  for (const base_field *field = type->fields; field < type->fields + type->field_count; field++) {
    char *to = bytes + field->offset;
    if (field->length && of->cell->is_detached) {
      const char *kept = push_kept(L, of, field);
      for (uint64_t at = 0; at < base_field_size(field); at += base_type_size(field->type))
        base_copy_fields(field->type, to + at, kept + at);
    } else if (field->length) {
      bind_push_array_view(L, of->buffer, of->cell->place, field);
      bind_pack_field(L, -1, field, to, NULL);
    } else if (field->type.compound) {
      bind_element inner = open_field(L, of, field);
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
    uint64_t array_state = cell->is_detached ? cell->written[n].time + 1 : 0;
    if (field->length)
      hash = XXH3_64bits_withSeed(&array_state, sizeof array_state, hash);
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

void bind_push_element_copy(lua_State *L, int index, bool with_lists) {
  int top = lua_gettop(L);
  bind_element self = bind_check_element_table(L, index);
  push_plain(L, &self, with_lists);
  lua_replace(L, top + 1);
  lua_settop(L, top + 1);
}

void bind_push_plain_copy(lua_State *L, int index) { bind_push_element_copy(L, index, true); }

void bind_pack_element_table(lua_State *L, int index, void *bytes) {
  int top = lua_gettop(L);
  bind_element self = bind_check_element_table(L, index);
  pack(L, &self, bytes);
  lua_settop(L, top);
}

void bind_note_element_stored(lua_State *L, int index) {
  int top = lua_gettop(L);
  bind_element self = bind_check_element_table(L, index);
  bind_note_stored(self.cell, ++bind_find_state(L)->element_writes);
  bind_note_entries_stored(L, self.cell_index);
  lua_settop(L, top);
}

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
  bind_push_element_metatable(L, place.type);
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
  index = bind_steady_buffer(L, index);
  bind_push_cell(L, place);
  reading *made = push_table(L, lua_gettop(L), index);
  int table = lua_gettop(L);
  if (!place.is_in_kernel) read_numbers(L, index, place, made->numbers);
  made->time = bind_find_state(L)->element_writes;
  lua_copy(L, table, top + 1);
  lua_settop(L, top + 1);
}

void bind_push_element_field(lua_State *L, const bind_element *of, const base_field *field) {
  if (field->length && of->cell->is_detached) {
    bind_push_replaced_array(L, of->buffer, of->cell_index, field);
  } else if (field->length) {
    bind_push_held_array(L, of->buffer, of->cell->place, field);
  } else if (field->type.compound) {
    bind_element inner = open_field(L, of, field);
    reading *made = push_table(L, inner.cell_index, of->buffer);
    made->time = of->time;
    if (!inner.cell->place.is_in_kernel)
      memcpy(made->numbers, inner.numbers, (size_t)inner.type->numbers * sizeof *made->numbers);
  } else {
    push_number(L, of, field);
  }
}

// Writing.

// Whether the table at `index` is that of an attached place, or else of the cell at `detached`.
static bool stands_for(lua_State *L, int index, bind_place place, int detached) {
  int top = lua_gettop(L);
  bind_element other = {0};
  bind_open_element(L, index, &other);
  bool is_same = other.cell && other.cell == (detached ? lua_touserdata(L, detached)
                                                       : bind_push_cell_if_any(L, place));
  lua_settop(L, top);
  return is_same;
}

// If the value is a table that was detached from this place, pushes its cell and then the place's.
static bool push_returning(lua_State *L, int value, bind_place place) {
  bind_element table = {0};
  if (!bind_open_element(L, value, &table) || !table.cell->is_detached) return false;
  bind_place home = table.cell->place;
  bool is_home = home.memory == place.memory && home.offset == place.offset &&
                 home.type == place.type && home.is_in_kernel == place.is_in_kernel;
  return is_home && bind_push_cell(L, place);
}

// Stores the value at `value` in a field, which is a compound or an array, of what is at `outer`.
// `detached` is the stack index of the field's cell if that is detached, or else 0.
static void replace_field(lua_State *L, int buffer, bind_place outer, const base_field *field,
                          int detached, int value) {
  if (field->length && bind_is_held_array(L, value, outer, field)) {
    bind_check_writable(L, buffer);
    return;
  }
  bind_place place = bind_place_of(outer, field);
  const base_compound *type = place.type;
  size_t size = base_field_size(field), each = base_type_size(field->type);
  bool has_padding = type && type->has_padding;
  bool needs_old = !detached && type && (has_padding || type->has_arrays || place.is_in_kernel);
  char *given = memset(lua_newuserdatauv(L, size, 0), 0, size);
  char *before = needs_old ? lua_newuserdatauv(L, size, 0) : NULL;
  char *after = needs_old && has_padding ? lua_newuserdatauv(L, size, 0) : given;
  bool returns = !field->length && !detached && push_returning(L, value, place);
  int cell = lua_gettop(L);
  if (returns || (!field->length && stands_for(L, value, place, detached)))
    bind_pack_element_table(L, value, given);
  else
    bind_pack_field(L, value, field, given, &(bind_path){.name = field->name});
  if (!detached) {
    bind_check_writable(L, buffer);
    if (field->length || !stands_for(L, value, place, 0)) bind_detach_arrays(L, outer, field);
    bind_check_target(L, buffer);
    if (before) read_bytes(L, buffer, place.offset, before, size);
    if (before && has_padding) {
      memcpy(after, before, size);
      for (size_t at = 0; at < size; at += each)
        base_copy_fields(field->type, after + at, given + at);
    }
    write_bytes(L, buffer, place.offset, after, size);
  }
  uint64_t time = ++bind_find_state(L)->element_writes;
  bool detaches = field->length || !stands_for(L, value, place, detached);
  for (size_t at = 0; type && at < size; at += each, place.offset += each)
    bind_replace_cells(L, place, detached,
                       (bind_replacement){time, before ? before + at : NULL, after + at, detaches});
  if (returns) bind_reattach_cell(L, cell - 1, cell);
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
  bind_element self = bind_check_element_table(L, 1);
  bind_cell *cell = self.cell;
  if (!cell->is_detached)
    write_bytes(L, buffer, cell->place.offset + field->offset, &value, base_type_size(field->type));
  cell->written[place_of(&self, field)].time = ++bind_find_state(L)->element_writes;
  cell->written[place_of(&self, field)].value = value;
}

// Assigns an array field of the detached element at 1, unless a finalizer attaches that meanwhile.
static bool keep_array(lua_State *L, const base_field *field) {
  size_t size = base_field_size(field);
  char *bytes = memset(lua_newuserdatauv(L, size, 0), 0, size);
  bind_pack_field(L, 3, field, bytes, &(bind_path){.name = field->name});
  lua_pushlstring(L, bytes, size);
  int kept = lua_gettop(L);
  bind_element self = bind_check_element_table(L, 1);
  if (!self.cell->is_detached) return false;
  lua_pushvalue(L, kept);
  lua_setiuservalue(L, self.cell_index, place_of(&self, field) + 1);
  self.cell->written[place_of(&self, field)].time = ++bind_find_state(L)->element_writes;
  return true;
}

void bind_assign_field(lua_State *L, const bind_element *of, const base_field *field) {
  bool is_detached = of->cell->is_detached;
  bool is_in_replaced_array = ((const bind_buffer *)lua_touserdata(L, of->buffer))->is_replaced;
  if (is_in_replaced_array || (is_detached && of->cell->stored_at > of->time))
    bind_error(L, COMPILER_MOVED_ELEMENT);
  if (field->length && is_detached && keep_array(L, field)) return;
  if (!field->length && !field->type.compound)
    write_number(L, of->buffer, field, is_detached);
  else
    replace_field(L, of->buffer, of->cell->place, field,
                  is_detached && !field->length ? open_field(L, of, field).cell_index : 0, 3);
}
