// Line editing through libedit, and interruptible calls, as Lua functions.
#include "cli/terminal.h"

#include "cli/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <histedit.h>
#include <langinfo.h>
#include <lauxlib.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define EDITOR "moonwarp.editor"

enum { HISTORY_LINES = 1000 };

typedef struct {
  EditLine *line;
  History *history;
  // Set while editor_read runs: its prompt, and its state, with the completer at index 3.
  const char *prompt;
  lua_State *L;
  bool marks_pastes; // the terminal is asked to bracket pasted text
  bool pasting;
} editor;

static editor *editor_of(EditLine *line) {
  void *self = NULL;
  el_get(line, EL_CLIENTDATA, &self);
  return self;
}

static const char *give_prompt(EditLine *line) { return editor_of(line)->prompt; }

static unsigned char begin_paste(EditLine *line, int key) {
  (void)key;
  editor_of(line)->pasting = true;
  return CC_NORM;
}

static unsigned char end_paste(EditLine *line, int key) {
  (void)key;
  editor_of(line)->pasting = false;
  return CC_NORM;
}

static void ask_for_paste_marks(const editor *self, bool on) {
  if (self->marks_pastes) fputs(on ? "\033[?2004h" : "\033[?2004l", stdout);
  fflush(stdout);
}

static int call_completer(lua_State *L) {
  const LineInfo *info = lua_touserdata(L, 2);
  lua_pop(L, 1);
  lua_pushlstring(L, info->buffer, (size_t)(info->cursor - info->buffer));
  lua_call(L, 1, 2);
  return 2;
}

// The completer is given the text before the cursor. It returns text to insert, and a listing to
// show, either of which may be nil. It runs protected, since no error may pass through libedit.
static unsigned char complete(EditLine *line, int key) {
  (void)key;
  if (editor_of(line)->pasting) return el_insertstr(line, "\t") == 0 ? CC_REFRESH : CC_ERROR;
  lua_State *L = editor_of(line)->L;
  int top = lua_gettop(L);
  unsigned char action = CC_REFRESH_BEEP;
  lua_pushcfunction(L, call_completer);
  lua_pushvalue(L, 3);
  lua_pushlightuserdata(L, (void *)el_line(line));
  if (lua_pcall(L, 2, 2, 0) == LUA_OK) {
    if (lua_type(L, -2) == LUA_TSTRING && el_insertstr(line, lua_tostring(L, -2)) == 0)
      action = CC_REFRESH;
    if (lua_type(L, -1) == LUA_TSTRING) {
      printf("\n%s\n", lua_tostring(L, -1));
      action = CC_REDISPLAY;
    }
  }
  lua_settop(L, top);
  return action;
}

// editor:read(prompt, completer) gives a line, false after Ctrl-C, or nil at the end of input.
static int editor_read(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, EDITOR);
  self->prompt = luaL_checkstring(L, 2);
  self->L = L;
  lua_settop(L, 3);
  int count = 0;
  el_resize(self->line);
  // Before the prompt shows, or the terminal itself would echo and edit the first keys.
  el_set(self->line, EL_PREP_TERM, 1);
  // Ctrl-C throws away the rest of a paste, and the mark at its end.
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  if (cli_interrupted() && poll(&input, 1, 0) < 1) self->pasting = false;
  ask_for_paste_marks(self, true);
  errno = 0;
  const char *text = el_gets(self->line, &count);
  bool dropped = !text && count < 0 && errno == EINTR;
  ask_for_paste_marks(self, false);
  if (text)
    lua_pushlstring(L, text, strcspn(text, "\n"));
  else if (dropped)
    lua_pushboolean(L, false);
  else
    lua_pushnil(L);
  return 1;
}

static int editor_remember(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, EDITOR);
  HistEvent event;
  history(self->history, &event, H_ENTER, luaL_checkstring(L, 2));
  return 0;
}

static int editor_close(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, EDITOR);
  if (self->line) el_end(self->line);
  if (self->history) history_end(self->history);
  *self = (editor){0};
  return 0;
}

static void bind_keys(EditLine *line) {
  static const char *const keys[][2] = {
      {"^I", "complete"},
      {"^R", "em-inc-search-prev"},
      {"^W", "ed-delete-prev-word"},
      {"\033[3~", "ed-delete-next-char"},
      {"\033[1;5D", "ed-prev-word"}, // Ctrl and an arrow
      {"\033[1;5C", "em-next-word"},
      {"\033[1;3D", "ed-prev-word"}, // Alt and an arrow
      {"\033[1;3C", "em-next-word"},
      {"\033[200~", "begin-paste"},
      {"\033[201~", "end-paste"},
  };
  // el_set would leak a wide copy of each name.
  el_wset(line, EL_ADDFN, L"complete", L"Complete a name", complete);
  el_wset(line, EL_ADDFN, L"begin-paste", L"Take tabs as text", begin_paste);
  el_wset(line, EL_ADDFN, L"end-paste", L"Take tabs as keys", end_paste);
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
    el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
}

static int new_editor(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"read", editor_read}, {"remember", editor_remember}, {"__gc", editor_close}, {0}};
  editor *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (editor){0};
  luaL_newmetatable(L, EDITOR);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);

  // In the C locale libedit drops every character past ASCII.
  setlocale(LC_CTYPE, "");
  if (strcmp(nl_langinfo(CODESET), "ANSI_X3.4-1968") == 0) setlocale(LC_CTYPE, "C.UTF-8");

  self->line = el_init("moonwarp", stdin, stdout, stderr);
  self->history = history_init();
  if (!self->line || !self->history) return luaL_error(L, "not enough memory");
  HistEvent event;
  history(self->history, &event, H_SETSIZE, HISTORY_LINES);
  history(self->history, &event, H_SETUNIQUE, 1);
  el_set(self->line, EL_CLIENTDATA, self);
  el_set(self->line, EL_EDITOR, "emacs");
  el_set(self->line, EL_SIGNAL, 1);
  el_set(self->line, EL_PROMPT, give_prompt);
  el_set(self->line, EL_HIST, history, self->history);
  bind_keys(self->line);
  el_source(self->line, NULL);
  const char *kind = getenv("TERM");
  self->marks_pastes = isatty(STDOUT_FILENO) && kind && strcmp(kind, "dumb") != 0;
  return 1;
}

static int call(lua_State *L) {
  luaL_checkany(L, 1);
  int status = cli_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  luaL_checkstack(L, 1, "too many results");
  lua_pushboolean(L, status == LUA_OK);
  lua_insert(L, 1);
  return lua_gettop(L);
}

static int interrupted(lua_State *L) {
  lua_pushboolean(L, cli_interrupted());
  return 1;
}

static int columns(lua_State *L) {
  struct winsize size = {0};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
  return 1;
}

static int create_private(lua_State *L) {
  int file = open(luaL_checkstring(L, 1), O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  if (file >= 0) close(file);
  return 0;
}

void cli_terminal_push(lua_State *L) {
  static const luaL_Reg functions[] = {{"editor", new_editor},
                                       {"call", call},
                                       {"interrupted", interrupted},
                                       {"columns", columns},
                                       {"create_private", create_private},
                                       {0}};
  luaL_newlib(L, functions);
  lua_pushboolean(L, isatty(STDIN_FILENO));
  lua_setfield(L, -2, "is_terminal");
}
