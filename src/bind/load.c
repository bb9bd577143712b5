// mw.load: a buffer from a file, or a table of buffers from one that has several by name.
#include "bind/files.h"

#include "bind/struct.h"
#include "formats/reader.h"

static void close_reader(void *reader) { format_reader_close(reader); }

static void warn_of_header(lua_State *L, const format_reader *reader, const char *path) {
  if (!format_npy_kind.recognises(reader->head)) return;
  bind_warn_at_line(L,
                    lua_pushfstring(L,
                                    "mw.load was given a type, so it reads the .npy header of '%s' "
                                    "as elements too; leave the type out to load the array",
                                    path));
}

static bool push_array(lua_State *L, bind_state *state, rt_device *device, format_reader *reader,
                       const format_array *array, base_error *error) {
  const rt_view *like = &array->view;
  const rt_view *view =
      bind_new_buffer(L, state, device, rt_view_type(like), like->rank, like->shape, 0);
  return format_reader_read(reader, array, view, error);
}

// Arrays that each fit may not fit together, and a host that overcommits would find out by killing
// the process. So the whole is asked for first, and given back untouched.
static void check_room(lua_State *L, bind_state *state, rt_device *device,
                       const format_reader *reader) {
  int64_t bytes = 0;
  for (uint32_t i = 0; i < reader->arrays.count; i++)
    bytes += (int64_t)reader->arrays.items[i].view.bytes;
  rt_memory_free(bind_new_buffer(L, state, device, base_type_of(BASE_U8), 1, &bytes, 0)->memory);
  lua_pop(L, 1);
}

static bool push_contents(lua_State *L, bind_state *state, rt_device *device, format_reader *reader,
                          base_error *error) {
  const format_array *arrays = reader->arrays.items;
  if (!reader->kind->has_names) return push_array(L, state, device, reader, arrays, error);
  if (reader->arrays.count > 1) check_room(L, state, device, reader);
  lua_createtable(L, 0, (int)reader->arrays.count);
  for (uint32_t i = 0; i < reader->arrays.count; i++) {
    if (!push_array(L, state, device, reader, &arrays[i], error)) return false;
    lua_setfield(L, -2, arrays[i].name);
  }
  return true;
}

int bind_load(lua_State *L) {
  bind_state *state = bind_get_state(L);
  const char *path = bind_check_path(L, state, 1);
  bool has_type = !lua_isnoneornil(L, 2);
  base_type type = has_type ? bind_check_type(L, 2) : base_type_of(BASE_U8);
  rt_device *device = bind_current_device(L, state);
  void **guard = bind_guard(L, close_reader);
  base_error error;
  format_reader *reader = *guard =
      format_reader_open(path, has_type ? &type : NULL, bind_struct_maker(L), &error);
  if (reader && has_type && !type.compound) warn_of_header(L, reader, path);
  bool ok = reader && push_contents(L, state, device, reader, &error);
  bind_unguard(guard);
  return ok ? 1 : bind_raise_for_file(L, "load", path, &error);
}
