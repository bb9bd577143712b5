// Chooses which Lua the installed libraries call: when they are loaded, and again at the first
// mw_open, since a plug-in may have brought another Lua meanwhile.
//
// They use the process's Lua 5.4, so that a host and its C modules can share states with them. But
// LuaJIT has the same names, and the linker gives each name to whichever library comes first, even
// inside Lua 5.4's own. So they also carry a copy of Lua 5.4 under other names. rules.mk renames
// our calls of lua_x to chosen_lua_x, which jumps to either lua_x or own_lua_x.
// Where the build had no static Lua, second_lua.c loads the copy when it is needed.
#include "embed/second_lua.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>

extern bool embed_uses_own_lua, embed_lacks_lua;
extern void (*embed_choose_lua)(void);

#if defined(__x86_64__)
#define JUMP(slot) "jmp *" slot "(%rip)\n"
#elif defined(__aarch64__)
#define JUMP(slot) "adrp x16, " slot "\nldr x16, [x16, :lo12:" slot "]\nbr x16\n"
#else
#error "JUMP needs this processor's jump through a pointer"
#endif

#define HIDDEN __attribute__((visibility("hidden")))

// Only their addresses matter here, so all have one type. C cannot pass on any arguments whatever.
#define LUA(name)                                                                                  \
  void name(void);                                                                                 \
  HIDDEN void (*slot_##name)(void) = name;                                                         \
  __asm__(".pushsection .text\n.p2align 3\n.globl chosen_" #name "\n.hidden chosen_" #name         \
          "\n.type chosen_" #name ", %function\nchosen_" #name                                     \
          ":\n" JUMP("slot_" #name) ".popsection");
#include "embed/lua_calls.def"
#undef LUA

static const void *file_of(void *function) {
  Dl_info info;
  return function && dladdr(function, &info) ? info.dli_fbase : NULL;
}

void lua_resetthread(void); // which no Lua has but 5.4

// Lua 5.4's calls of its own functions are bound when they are first made, by the second lookup.
static bool has_another_lua(void) {
  const void *wanted = file_of((void *)lua_resetthread);
  const void *later = file_of(dlsym(RTLD_DEFAULT, "lua_settop"));
  return file_of((void *)lua_settop) != wanted || (later && later != wanted);
}

#ifdef HAS_MOVABLE_LUA
#define LUA(name) HIDDEN void own_##name(void);
#include "embed/lua_calls.def"
#undef LUA

// The copy was built for a program, and expects these three to lie beside it.
HIDDEN FILE *own_stdin, *own_stdout, *own_stderr;

static void use_own_lua(void) {
  embed_uses_own_lua = true;
  own_stdin = stdin;
  own_stdout = stdout;
  own_stderr = stderr;
#define LUA(name) slot_##name = own_##name;
#include "embed/lua_calls.def"
}
#else
static void use_own_lua(void) {
  Dl_info lua;
  if (!dladdr((void *)lua_resetthread, &lua)) return;
  if (lua.dli_fbase == file_of((void *)use_own_lua)) return; // the linker has bound its calls
  void *copy = embed_load_second_lua(lua.dli_fname);
  embed_lacks_lua = !copy;
  if (!copy) return;
  embed_uses_own_lua = true;
#define LUA(name) slot_##name = (void (*)(void))dlsym(copy, #name);
#include "embed/lua_calls.def"
}
#endif

static void choose_lua(void) {
  if (!embed_uses_own_lua && has_another_lua()) use_own_lua();
}

// It runs before the constructors of a host that has linked the static library.
__attribute__((constructor(101))) static void choose_at_load(void) {
  embed_choose_lua = choose_lua;
  if (file_of((void *)lua_settop) != file_of((void *)lua_resetthread)) choose_lua();
}
