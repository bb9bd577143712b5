// The cells of element_cell.h. Each recursion follows a type, and so goes little deeper than
// BASE_MAX_NESTING.
#include "bind/element_cell.h"

#include <string.h>
#include <xxhash.h>

// In the registry: the attached cells by the hash of their places. It does not keep them alive.
static const char cells_key = 0;

static lua_Integer hash_place(bind_place place) {
  uint64_t words[] = {(uintptr_t)place.memory, place.offset, (uintptr_t)place.type,
                      place.is_in_kernel};
  return (lua_Integer)XXH3_64bits(words, sizeof words);
}

bind_cell *bind_push_cell_if_any(lua_State *L, bind_place place) {
  bind_push_weak_table(L, &cells_key, "v");
  lua_rawgeti(L, -1, hash_place(place));
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

static int link_slot(const base_compound *type) { return type->field_count + 1; }

static bind_cell *push_blank(lua_State *L, bind_place place) {
  size_t size =
      sizeof(bind_cell) + (size_t)place.type->field_count * sizeof *((bind_cell *)0)->written;
  bind_cell *cell = memset(lua_newuserdatauv(L, size, link_slot(place.type)), 0, size);
  cell->place = place;
  return cell;
}

// NOLINTBEGIN(misc-no-recursion)

bind_cell *bind_push_cell(lua_State *L, bind_place place) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  bind_cell *cell = bind_push_cell_if_any(L, place);
  if (cell) return cell;
  lua_pop(L, 1);
  bind_cell *made = push_blank(L, place);
  for (int i = 0; i < place.type->field_count; i++) {
    const base_field *field = &place.type->fields[i];
    if (!field->type.compound || field->length) continue;
    made->written[i].inner = bind_push_cell(L, bind_place_of(place, field));
    lua_setiuservalue(L, -2, i + 1);
  }
  // A finalizer may have read the element meanwhile.
  if ((cell = bind_push_cell_if_any(L, place))) {
    lua_remove(L, -2);
    return cell;
  }
  bind_push_weak_table(L, &cells_key, "v");
  lua_pushvalue(L, -3);
  lua_rawseti(L, -2, hash_place(place));
  lua_pop(L, 2);
  return made;
}

void bind_push_link(lua_State *L, int index) {
  index = lua_absindex(L, index);
  int slot = link_slot(((const bind_cell *)lua_touserdata(L, index))->place.type);
  while (lua_getiuservalue(L, index, slot) == LUA_TNIL) {
    lua_newuserdatauv(L, 0, 1);
    lua_pushvalue(L, index);
    lua_setiuservalue(L, -2, 1);
    if (lua_getiuservalue(L, index, slot) == LUA_TNIL) { // as a finalizer may have made one
      lua_pushvalue(L, -2);
      lua_setiuservalue(L, index, slot);
    }
    lua_pop(L, 3);
  }
}

static bind_replacement move_by(bind_replacement change, uint64_t bytes) {
  if (change.before) change.before += bytes;
  change.after += bytes;
  return change;
}

static void note_value(bind_cell *cell, int n, uint64_t time, const char *bytes) {
  const base_field *field = &cell->place.type->fields[n];
  cell->written[n].time = time;
  memcpy(&cell->written[n].value, bytes + field->offset, base_type_size(field->type));
}

// Gives the link of the cell at `from`, if it has one, to the cell at `to`.
static void move_link(lua_State *L, const base_compound *type, int from, int to) {
  if (lua_getiuservalue(L, from, link_slot(type)) != LUA_TNIL) {
    lua_pushvalue(L, to);
    lua_setiuservalue(L, -2, 1);
  }
  lua_setiuservalue(L, to, link_slot(type));
  lua_pushnil(L);
  lua_setiuservalue(L, from, link_slot(type));
}

// Does for array field `n` of the cell at `own` what `replace` does for the others.
static void replace_array(lua_State *L, bind_place place, int n, int own, bind_replacement change) {
  const base_field *field = &place.type->fields[n];
  const bind_cell *cell = lua_touserdata(L, own);
  size_t bytes = base_field_size(field);
  if (cell && cell->is_detached) {
    lua_getiuservalue(L, own, n + 1);
    lua_pushlstring(L, change.after, bytes);
    lua_setiuservalue(L, own, n + 1);
  } else {
    const base_compound *type = field->type.compound;
    bind_place each = bind_place_of(place, field);
    for (uint64_t at = 0; type && at < bytes; at += type->size, each.offset += type->size)
      bind_replace_cells(L, each, 0, move_by(change, at));
    lua_pushnil(L);
  }
}

// With a place's cell on top of the stack, or nil: puts in its stead the detached copy, which is
// made if the cell has a link or if `needs_copy`, or else nil.
static void replace(lua_State *L, bind_place place, bind_replacement change, bool needs_copy) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  const base_compound *type = place.type;
  int own = lua_gettop(L), copied = own + 1;
  bind_cell *cell = lua_touserdata(L, own), *copy = NULL;
  if (cell && change.detaches) {
    needs_copy |= lua_getiuservalue(L, own, link_slot(type)) != LUA_TNIL;
    lua_pop(L, 1);
  }
  if (cell && needs_copy) {
    copy = push_blank(L, place);
    copy->is_detached = true;
    copy->stored_at = cell->stored_at;
  } else {
    lua_pushnil(L);
  }
  for (int n = 0; n < type->field_count; n++, lua_settop(L, copied)) {
    const base_field *field = &type->fields[n];
    bind_replacement part = move_by(change, field->offset);
    if (field->length) {
      replace_array(L, place, n, own, part);
      if (copy) copy->written[n].time = cell->written[n].time;
      if (cell) cell->written[n].time = change.time;
      if (copy && !cell->is_detached) lua_pushlstring(L, part.before, base_field_size(field));
      if (copy) lua_setiuservalue(L, copied, n + 1);
    } else if (field->type.compound) {
      if (cell)
        lua_getiuservalue(L, own, n + 1);
      else
        bind_push_cell_if_any(L, bind_place_of(place, field));
      replace(L, bind_place_of(place, field), part, copy);
      if (copy) copy->written[n].inner = lua_touserdata(L, -1);
      if (copy) lua_setiuservalue(L, copied, n + 1);
    } else if (cell) {
      if (copy) copy->written[n] = cell->written[n];
      if (copy && place.is_in_kernel && !cell->is_detached)
        note_value(copy, n, change.time, change.before);
      note_value(cell, n, change.time, change.after);
    }
  }
  if (copy) move_link(L, type, own, copied);
  if (cell && change.detaches) cell->stored_at = 0;
  lua_replace(L, own);
}

void bind_reattach_cell(lua_State *L, int detached, int cell) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  const base_compound *type = ((const bind_cell *)lua_touserdata(L, cell))->place.type;
  move_link(L, type, detached, cell);
  ((bind_cell *)lua_touserdata(L, detached))->stored_at = UINT64_MAX;
  for (int n = 0, top = lua_gettop(L); n < type->field_count; n++, lua_settop(L, top)) {
    if (!type->fields[n].type.compound || type->fields[n].length) continue;
    lua_getiuservalue(L, detached, n + 1);
    lua_getiuservalue(L, cell, n + 1);
    bind_reattach_cell(L, top + 1, top + 2);
  }
}

void bind_note_stored(bind_cell *cell, uint64_t time) {
  const base_compound *type = cell->place.type;
  cell->stored_at = time;
  for (int n = 0; n < type->field_count; n++)
    if (type->fields[n].type.compound && !type->fields[n].length)
      bind_note_stored(cell->written[n].inner, time);
}

void bind_replace_cells(lua_State *L, bind_place place, int cell, bind_replacement change) {
  if (cell)
    lua_pushvalue(L, cell);
  else
    bind_push_cell_if_any(L, place);
  replace(L, place, change, false);
  lua_pop(L, 1);
}

// NOLINTEND(misc-no-recursion)
