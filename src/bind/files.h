// What loading, saving and showing buffers share.
#ifndef BIND_FILES_H
#define BIND_FILES_H

#include "bind/bind.h"
#include "formats/picture.h"

// The path at `index`. Raises in restricted mode, and on a NUL.
const char *bind_check_path(lua_State *L, const bind_state *state, int index);

// Raises "cannot VERB 'PATH': cause", or a kernel's fault as it is.
int bind_raise_for_file(lua_State *L, const char *verb, const char *path, base_error *error);

// Reads the options for a picture. They are the last argument, at `index`, where it leaves a table.
format_picture_style bind_check_style(lua_State *L, int index, const char *const *keys);

// The buffer at 1, made readable. NULL if format_picture_check refuses it, and then with no copy.
const rt_view *bind_check_picture(lua_State *L, const format_picture_style *style, bool is_exact,
                                  base_error *error);

#define BIND_CLIPPING_WARNING                                                                      \
  "this u16 picture has samples over 255, which are clipped to white; "                            \
  "give max = 65535 to scale them"

int bind_load(lua_State *L);        // mw.load(path [, type])
int bind_save(lua_State *L);        // mw.save(path, buffers)
int bind_buffer_save(lua_State *L); // b:save(path [, options])
int bind_buffer_show(lua_State *L); // b:show([options])
int bind_buffer_plot(lua_State *L); // b:plot([options])

int bind_parse_json(lua_State *L);    // mw.parse_json(text)
int bind_regex_matches(lua_State *L); // mw.regex_matches(text, pattern)

#endif
