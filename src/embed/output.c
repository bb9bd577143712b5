// Sends printed text and warnings, from kernels and from Lua, to the host's callbacks.
#include "embed/embed.h"

#include <string.h>

static void deliver(mw_state *state, mw_output callback, const char *text, size_t length) {
  state->in_callback = true;
  base_mode ours;
  base_mode_suspend(&ours);
  callback(state->user, text, length);
  base_mode_resume(&ours);
  state->in_callback = false;
}

static void print_text(void *user, const char *text, size_t length) {
  mw_state *state = user;
  if (state->print)
    deliver(state, state->print, text, length);
  else
    state->standard.print(state->standard.user, text, length);
}

static void give_warning(void *user, const char *message) {
  mw_state *state = user;
  if (state->warn)
    deliver(state, state->warn, message, strlen(message));
  else
    state->standard.warn(state->standard.user, message);
}

void embed_output_connect(mw_state *state) {
  rt_output *output = &rt_context_settings(state->context)->output;
  state->standard = *output;
  *output = (rt_output){print_text, give_warning, state};
}

void mw_set_output(mw_state *state, mw_output print, mw_output warn, void *user) {
  if (!state) return;
  state->print = print;
  state->warn = warn;
  state->user = user;
}

static void ignore(void *user, const char *text, size_t length) {
  (void)user, (void)text, (void)length;
}

void embed_output_mute(mw_state *state) { mw_set_output(state, ignore, ignore, NULL); }

// Lua's `print`, with the whole line in one piece.
static int print_values(lua_State *L) {
  int count = lua_gettop(L);
  luaL_Buffer line;
  luaL_buffinit(L, &line);
  for (int i = 1; i <= count; i++) {
    if (i > 1) luaL_addchar(&line, '\t');
    luaL_tolstring(L, i, NULL);
    luaL_addvalue(&line);
  }
  luaL_addchar(&line, '\n');
  print_text(lua_touserdata(L, lua_upvalueindex(1)), luaL_buffaddr(&line), luaL_bufflen(&line));
  return 0;
}

static void collect_warning(void *user, const char *piece, int continues) {
  enum { LONGEST = 4096 };
  mw_state *state = user;
  base_text *text = &state->warning;
  if (!continues && !text->length && *piece == '@') {
    if (strcmp(piece, "@on") == 0) state->warnings_off = false;
    if (strcmp(piece, "@off") == 0) state->warnings_off = true;
    return;
  }
  base_text_add_bytes(text, piece, strnlen(piece, LONGEST - text->length));
  if (continues) return;
  if (!state->warnings_off)
    give_warning(state, text->failed ? "a warning was lost for want of memory" : text->data);
  base_text_free(text);
}

void embed_output_open(lua_State *L, mw_state *state) {
  lua_pushlightuserdata(L, state);
  lua_pushcclosure(L, print_values, 1);
  lua_setglobal(L, "print");
  lua_setwarnf(L, collect_warning, state);
}
