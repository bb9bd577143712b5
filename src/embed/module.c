// The entry points of moonwarp.so, which check that the Lua that has loaded it is one it can use.
//
// A Lua binds every name in a module as it loads it. So rules.mk makes our references to Lua's
// functions weak, and renames each entry point x to unchecked_x. Calls cost what they did, but none
// may be made before this check, as a function may be missing or another Lua's.
#include "moonwarp.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#define LUA(name) __attribute__((weak)) void name(void);
#include "embed/lua_calls.def"
#undef LUA

#define USE_FFI                                                                                    \
  "require \"moonwarp_ffi\" runs Moonwarp's scripts in a Lua 5.4 of its own (docs/embedding.md)"
#define EXPORT_LUA                                                                                 \
  "A program with Lua 5.4 in it must be linked with -Wl,-E, with those functions visible, and a "  \
  "library that has it must be loaded with RTLD_GLOBAL"
#define NO_LUA "this program exports no Lua. " EXPORT_LUA ". In LuaJIT, " USE_FFI

enum { MESSAGE_BYTES = 512 };

// A Lua that a file of the process exports. Every version has these two functions, of these types.
typedef struct {
  char name[16]; // empty if the file exports none
  const char *(*pushstring)(struct lua_State *L, const char *text);
  int (*error)(struct lua_State *L);
} exported_lua;

static struct link_map *file_at(const void *address) {
  Dl_info info;
  void *file;
  return address && dladdr1(address, &info, &file, RTLD_DL_LINKMAP) ? file : NULL;
}

// NULL if it is not in the file itself, but only in one that the file needs.
static void *defined_in(const struct link_map *file, const char *name) {
  void *handle = file ? dlopen(file->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  void *found = handle ? dlsym(handle, name) : NULL;
  if (handle) dlclose(handle);
  return file_at(found) == file ? found : NULL;
}

static exported_lua lua_at(const void *address) {
  // Before 5.4, a Lua is known by the first of these that it has.
  static const char *const older[][2] = {{"luaJIT_setmode", "LuaJIT"},
                                         {"lua_setfenv", "Lua 5.1"},
                                         {"lua_getctx", "Lua 5.2"},
                                         {"lua_getuservalue", "Lua 5.3"}};
  const struct link_map *file = file_at(address);
  exported_lua lua = {"", defined_in(file, "lua_pushstring"), defined_in(file, "lua_error")};
  if (!lua.pushstring || !lua.error) return lua;
  if (defined_in(file, "lua_newuserdatauv")) {
    double (*version)(struct lua_State *) = defined_in(file, "lua_version");
    unsigned char minor = version ? (unsigned)version(NULL) % 100 : 4;
    snprintf(lua.name, sizeof lua.name, "Lua 5.%d", minor);
  }
  for (size_t i = 0; !*lua.name && i < sizeof older / sizeof *older; i++)
    if (defined_in(file, older[i][0])) snprintf(lua.name, sizeof lua.name, "%s", older[i][1]);
  return lua;
}

static bool is_another(const exported_lua *lua) {
  return *lua->name && strcmp(lua->name, "Lua 5.4") != 0;
}

static const char *first_missing(void) {
  static const struct {
    void (*function)(void);
    const char *name;
  } needed[] = {
#define LUA(name) {name, #name},
#include "embed/lua_calls.def"
  };
  for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
    if (!needed[i].function) return needed[i].name;
  return NULL;
}

// Whether our calls reach the whole of a Lua 5.4. If not, `message` says why.
static bool is_bound_well(char message[MESSAGE_BYTES]) {
  exported_lua bound = lua_at((void *)lua_settop);
  const char *missing = first_missing();
  if (is_another(&bound))
    snprintf(message, MESSAGE_BYTES,
             "moonwarp.so needs Lua 5.4, but in this process the functions of %s have its names. "
             "libmoonwarp works beside another Lua (docs/embedding.md)",
             bound.name);
  else if (missing)
    snprintf(message, MESSAGE_BYTES,
             "moonwarp.so needs Lua 5.4's %s, which this program does not export. " EXPORT_LUA,
             missing);
  return !is_another(&bound) && !missing;
}

// A process may hold two Luas. The one that `L` belongs to is in the file that the call came from,
// unless that hides it or is a host's go-between. Then there is no safe way to raise an error.
static int open_checked(struct lua_State *L, int (*open)(struct lua_State *L), const void *caller) {
  char message[MESSAGE_BYTES];
  exported_lua lua = lua_at(caller);
  if (is_another(&lua))
    snprintf(message, sizeof message, "Moonwarp needs Lua 5.4, but this is %s. %s " USE_FFI,
             lua.name, strcmp(lua.name, "LuaJIT") == 0 ? "Instead," : "In LuaJIT,");
  else if (is_bound_well(message))
    return open(L);
  if (*lua.name) {
    lua.pushstring(L, message);
    return lua.error(L);
  }
  fprintf(stderr, "%s\n", message);
  return 0;
}

#define HIDDEN __attribute__((visibility("hidden")))

typedef int opener(struct lua_State *L);

// With no Lua in reach we cannot raise an error, but can have `require` raise one: it finds no
// entry point, and quotes dlerror. Only glibc from 2.34 keeps the text, and Lua quotes none for a
// submodule, so it goes to standard error too.
static opener *if_any_lua(opener *entry) {
  if (lua_settop) return entry;
  fputs("moonwarp.so cannot be loaded, as " NO_LUA "\n", stderr);
  (void)dlsym(RTLD_DEFAULT, "lua_settop, as " NO_LUA);
  return NULL;
}

// dlsym calls an indirect function's resolver, and gives what that returns.
#define ENTRY(name)                                                                                \
  HIDDEN opener unchecked_##name;                                                                  \
  static int checked_##name(struct lua_State *L) {                                                 \
    return open_checked(L, unchecked_##name, __builtin_return_address(0));                         \
  }                                                                                                \
  __attribute__((used)) static opener *resolve_##name(void) { return if_any_lua(checked_##name); } \
  int name(struct lua_State *L) __attribute__((ifunc("resolve_" #name)));

ENTRY(luaopen_moonwarp)
ENTRY(luaopen_moonwarp_kernels)
ENTRY(luaopen_moonwarp_mpi)

HIDDEN mw_status unchecked_mw_open(unsigned flags, mw_state **state);

// For a host that has loaded this file in mistake for libmoonwarp.
mw_status mw_open(unsigned flags, mw_state **state) {
  char message[MESSAGE_BYTES];
  if (is_bound_well(message)) return unchecked_mw_open(flags, state);
  fprintf(stderr, "%s\n", message);
  if (state) *state = NULL;
  return MW_INVALID;
}
