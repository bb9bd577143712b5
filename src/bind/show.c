// b:show and b:plot: a buffer in the terminal, as a picture or as lines.
#include "bind/files.h"

#include "bind/builtin.h"
#include "bind/struct.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static double optional_number(lua_State *L, int table, const char *what, const char *key) {
  int type = lua_getfield(L, table, key);
  double value = type == LUA_TNIL ? NAN : lua_tonumber(L, -1);
  if (type != LUA_TNIL && (type != LUA_TNUMBER || !isfinite(value)))
    bind_error(L, "the %s '%s' must be a finite number", what, key);
  lua_pop(L, 1);
  return value;
}

// Leaves a table at `index`, which is the last argument. `what` is such as "plot option".
static void check_options(lua_State *L, int index, const char *what, const char *const *keys) {
  if (lua_isnoneornil(L, index)) {
    lua_settop(L, index - 1);
    lua_newtable(L);
  }
  luaL_checktype(L, index, LUA_TTABLE);
  bind_check_keys(L, index, what, keys);
}

static const char picture_option[] = "picture option", plot_option[] = "plot option";

format_picture_style bind_check_style(lua_State *L, int index, const char *const *keys) {
  check_options(L, index, picture_option, keys);
  format_picture_style style = {.min = optional_number(L, index, picture_option, "min"),
                                .max = optional_number(L, index, picture_option, "max"),
                                .colormap = FORMAT_COLORMAP_AUTO};
  if (lua_getfield(L, index, "colormap") != LUA_TNIL) {
    const char *name = luaL_tolstring(L, -1, NULL);
    for (int i = 0; format_colormap_names[i]; i++)
      if (strcmp(name, format_colormap_names[i]) == 0) style.colormap = i;
    if (style.colormap == FORMAT_COLORMAP_AUTO)
      bind_error(L, "unknown colormap '%s' (use gray, viridis or heat)", name);
  }
  return style;
}

const rt_view *bind_check_picture(lua_State *L, const format_picture_style *style, bool is_exact,
                                  base_error *error) {
  const rt_view *view = bind_check_buffer(L, 1);
  if (!format_picture_check(view, is_exact, error)) return NULL;
  if (style->colormap != FORMAT_COLORMAP_AUTO && format_picture_depth(view) > 1)
    bind_warn_at_line(L, "'colormap' is for a buffer with two axes; this one has its own colours");
  return bind_check_readable(L, 1);
}

static int optional_size(lua_State *L, const char *what, const char *key, int fallback) {
  enum { MAX_CELLS = 1000 };
  double value = optional_number(L, 2, what, key);
  if (value < 1 || value > MAX_CELLS)
    bind_error(L, "the %s '%s' must be from 1 to %d", what, key, MAX_CELLS);
  return isnan(value) ? fallback : (int)value;
}

// From the options at 2, or else the terminal, of which it takes at most `tallest` rows.
static format_canvas check_canvas(lua_State *L, const char *what, int tallest) {
  struct winsize window = {0};
  bool color = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && !getenv("NO_COLOR");
  int height = window.ws_row > 2 ? window.ws_row - 2 : 24;
  int columns = optional_size(L, what, "columns", window.ws_col ? window.ws_col : 80);
  int rows = optional_size(L, what, "rows", height < tallest ? height : tallest);
  if (lua_getfield(L, 2, "color") != LUA_TNIL) color = lua_toboolean(L, -1);
  return (format_canvas){columns, rows, color};
}

int bind_buffer_show(lua_State *L) {
  static const char *const keys[] = {"min", "max", "colormap", "columns", "rows", "color", NULL};
  bind_check_buffer(L, 1);
  format_picture_style style = bind_check_style(L, 2, keys);
  format_canvas room = check_canvas(L, picture_option, INT_MAX);
  rt_context *context = bind_get_state(L)->context;
  const rt_output *output = &rt_context_settings(context)->output;

  base_error error;
  const rt_view *view = bind_check_picture(L, &style, false, &error);
  base_text text = {0};
  bool ok =
      view && format_picture_draw(view, &style, room, rt_interrupt_flag(context), &text, &error);
  if (ok) output->print(output->user, text.data, text.length);
  base_text_free(&text);
  if (!ok) return bind_raise(L, &error);
  if (style.clipped_16_bits) bind_warn_at_line(L, BIND_CLIPPING_WARNING);
  return 0;
}

int bind_buffer_plot(lua_State *L) {
  enum { TALLEST = 16 };
  static const char *const keys[] = {"min", "max", "columns", "rows", "color", NULL};
  const rt_view *view = bind_check_buffer(L, 1);
  bind_refuse_compound(L, view, "a plot");
  base_dtype dtype = view->dtype;
  check_options(L, 2, plot_option, keys);
  double min = optional_number(L, 2, plot_option, "min");
  double max = optional_number(L, 2, plot_option, "max");
  format_canvas room = check_canvas(L, plot_option, TALLEST);

  bind_builtin_require(L, "moonwarp.plot");
  lua_pushvalue(L, 1);
  bind_push_dtype(L, dtype);
  lua_newtable(L);
  if (!isnan(min)) bind_set_number(L, "min", min);
  if (!isnan(max)) bind_set_number(L, "max", max);
  bind_set_integer(L, "columns", room.columns);
  bind_set_integer(L, "rows", room.rows);
  lua_pushboolean(L, room.color);
  lua_setfield(L, -2, "color");
  lua_call(L, 3, 1);
  const rt_output *output = &rt_context_settings(bind_get_state(L)->context)->output;
  output->print(output->user, lua_tostring(L, -1), lua_rawlen(L, -1));
  return 0;
}
