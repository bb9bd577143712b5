// Restricted mode, and the limits on memory and time.
#include "embed/host.h"

#include <lauxlib.h>
#include <math.h>
#include <pthread.h>
#include <sys/resource.h>

static void closed_doors(void) {
  static const char *const attempts[][2] = {
      {"io.open('secret')", "global 'io'"},
      {"debug.getregistry()", "global 'debug'"},
      {"package.loadlib('libc.so.6', '*')", "global 'package'"},
      {"dofile('secret')", "global 'dofile'"},
      {"loadfile('secret')", "global 'loadfile'"},
      {"os.execute('true')", "field 'execute'"},
      {"require('os').getenv('HOME')", "field 'getenv'"},
      {"require('_G').os.remove('secret')", "field 'remove'"},
      {"load('return os')().exit()", "field 'exit'"},
      {"require 'io'", "script:1: module 'io' is not available in restricted mode"},
      {"require 'debug'", "not available"},
      {"require 'package'", "not available"},
      {"require 'secret'", "not available"},
      {"require 'moonwarp.native'", "not available"},
      {"require 'moonwarp.cli.repl'", "not available"},
      {"require 'moonwarp.mpi'", "not available"},
      {"('').dump(function() end)", "field 'dump'"},
      {"assert(load(binary, 'b', 'b'))", "attempt to load a binary chunk"},
      {"assert(load(binary, 'b', 'bt', {}))", "attempt to load a binary chunk"},
      {"setmetatable({}, {__gc = print})", "__gc is not allowed"},
      {"rawset(getmetatable(mw.quat(0, 0, 0, 1)), '__gc', print) mw.zeros('quat', 1):totable()",
       "__gc is not allowed"},
      {"return mw.zeros('quat', 1)[0]", "__gc is not allowed"},
      {"setmetatable(mw.complex(1), nil)", "protected"},
      {"assert(getmetatable(mw.complex(1)).__index, 'hidden')", "hidden"},
      {"setmetatable(setmetatable({}, {__metatable = 1}), {})", "protected"},
      {"mw.load('secret', 'u8')", "files are not available"},
      {"mw.zeros('u8', 1):save('made.bin')", "files are not available"},
      {"mw.save('made.npz', {})", "files are not available"},
      {"mw.parse_json('1')", "mw.parse_json is not available"},
      {"mw.regex_matches('a', 'a')", "mw.regex_matches is not available"},
      {"mw.module('')", "restricted"},
      {"mw.module_file('secret')", "restricted"},
      {"mw.tensor_map(mw.zeros('f32', 4), {box = {4}})", "restricted"},
      {"mw.cuda_function {name = '__brev', params = {'u32'}}", "restricted"},
      {"mw.kernel(function() end, {checks = false})", "checks = false is not allowed"},
      {"mw.kernel(function() end, setmetatable({}, {__index = {checks = false}}))", "checks"},
      {"mw.trace(true)", "restricted"},
      {"assert(mw.cache_folder())", "assertion failed"},
  };
  FILE *file = fopen("secret", "w");
  NEED(file && fputs("return 'the password'", file) >= 0 && fclose(file) == 0);
  NEED(link("secret", "secret.lua") == 0);
  mw_state *state = open_on("cpu", MW_RESTRICTED);
  OK(state, run(state, "binary = '\\27Lua'"));
  for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++)
    if (!FAILS(state, run(state, attempts[i][0]), MW_ERROR, attempts[i][1])) puts(attempts[i][0]);
  CHECK(access("made.bin", F_OK) != 0);

  // A compile error quotes its line from the file that a chunk claims to come from.
  const char *quote = "mw.kernel(load('return function() local s = {} .. 1 end', '@secret')())"
                      ":launch({cover = 1})";
  FAILS(state, run(state, quote), MW_ERROR, "secret:1:");
  CHECK(!strstr(mw_message(state), "password"));
  mw_close(state);
  state = open_on("cpu", 0);
  FAILS(state, run(state, quote), MW_ERROR, "password");
  mw_close(state);
}

static int open_scene(lua_State *L) {
  lua_pushliteral(L, "the host's");
  return 1;
}

static void open_doors(const char *device) {
  mw_state *state = open_on(device, MW_RESTRICTED);
  mw_set_output(state, ignore_output, NULL, NULL);
  luaL_requiref(mw_lua(state), "scene", open_scene, false);
  lua_pop(mw_lua(state), 1);
  OK(state, mw_set_limits(state, 16 << 20, 1 << 20, 600));
  OK(state, run(state, "mw.buffer('u8', {1, 2}):plot()"));
  OK(state,
     run(state,
         "assert(require 'scene' == \"the host's\" and _G.mw == mw and os.time() > 0)\n"
         "assert(load('return x', 'n', 't', {x = 1})() == 1 and load('return mw')() == mw)\n"
         "local co = coroutine.create(function(a) error({coroutine.yield(a + 1)}) end)\n"
         "assert(select(2, coroutine.resume(co, 1)) == 2)\n"
         "assert(select(2, coroutine.resume(co, 5))[1] == 5)\n"
         "assert(coroutine.close(coroutine.create(print)))\n"
         "assert(select(2, xpcall(error, string.upper, 'x', 0)) == 'X')\n"
         "local Pair = {__add = function(a, b) return a[1] + b[1] end}\n"
         "local x = mw.zeros('i32', 4)\n"
         "mw.kernel(function(b) b[0] = setmetatable({1}, Pair) + {mw.vec2(2, 3).y} end)\n"
         "  :launch({grid = 1, block = 1}, x)\n"
         "require, pairs, coroutine.resume, K = nil, nil, nil, require 'moonwarp.kernels'\n"
         "assert(K.sum(x) == 4 and tostring(x):find('4, 0')) mw.help(mw.zeros)\n"
         "for _ = 1, 20 do mw.zeros('u8', 999):fill(7):free() assert(mw.empty('u8', 999)[99] == 0) "
         "end"));
  mw_close(state);
}

static void array_methods(void) {
  mw_state *state = open_on("lua", MW_RESTRICTED);
  OK(state,
     run(state, "local m = mw.buffer('i32', {{3, 1}, {2, 4}})\n"
                "local function is(b, text) assert(tostring(b):find(text, 1, true)) end\n"
                "is(m:cumsum(0)[1], '5, 5') is(m:take(m:argsort()[0]), '1, 3')\n"
                "is(m:compress(m:gt(2)), '3, 4') is(m:matmul(m:t())[0], '10, 10')\n"
                "is(m:matmul(m, {epilogue = function(v, y) return v - m[y][0] end})[0], '8, 4')\n"
                "local v = m:astype('f32')\n"
                "is(require('moonwarp.kernels').attention(v, v, v, {length = 1})[1], '3.0, 1.0')\n"
                "is(mw.concat{m[1], m[0]}:topk(2), '4, 3')"));
  mw_close(state);
}

static void memory_limits(void) {
  mw_state *state = open_on("cpu", MW_RESTRICTED);
  OK(state, mw_set_limits(state, 2 << 20, 1 << 20, 0));
  OK(state, run(state, "function version() return 1 end"));
  FAILS(state, run(state, "local s = ('x'):rep(4 << 20)"), MW_NO_MEMORY, "not enough memory");
  FAILS(state, run(state, "version = nil while true do chain = {chain} end"), MW_NO_MEMORY, "");
  CHECK(ask(state, "version") == 1);
  FAILS(state, run(state, "t = {} for i = 1, 5 do t[i] = mw.zeros('u8', 1 << 18) end"),
        MW_NO_MEMORY, "would pass the limit of 1048576");
  OK(state,
     run(state, "for i = 1, 50 do mw.zeros('u8', 1 << 19) local s = ('x'):rep(1 << 19) end"));
  mw_close(state);
}

static long peak_kilobytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void count_bytes(void *count, const char *text, size_t length) {
  (void)text;
  *(size_t *)count += length;
}

static void show_is_bounded(void) {
  size_t printed = 0;
  mw_state *state = open_on("cpu", MW_RESTRICTED);
  OK(state, mw_set_limits(state, 64 << 20, 64 << 20, 2));
  mw_set_output(state, count_bytes, NULL, &printed);
  long before = peak_kilobytes();
  OK(state, run(state, "mw.zeros('u8', 1, 1):expand(16000, 16000):show {rows = 1}"));
  CHECK(peak_kilobytes() - before < 64 << 10);
  OK(state, run(state, "large = mw.zeros('u8', 7000, 7000)"));
  OK(state, mw_set_limits(state, 64 << 20, 64 << 20, 0.02));
  FAILS(state, run(state, "large:show {rows = 1}"), MW_TIMED_OUT, "time limit");
  CHECK(printed == 3); // the first picture's two characters and newline, and none of the second
  mw_close(state);
}

#define ARRAY_KERNELS                                                                              \
  "x = mw.zeros('i32', 1)\n"                                                                       \
  "function with_array(meets) return mw.kernel(function(out)\n"                                    \
  "  local own = mw.array('i32', 65536)\n"                                                         \
  "  own[out[0]] = 0\n"                                                                            \
  "  if meets then mw.sync_grid() else mw.sync_threads() end\n"                                    \
  "  if own[out[0]] ~= 0 then out[0] = 1 end\n"                                                    \
  "end) end\n"                                                                                     \
  "together, apart = with_array(true), with_array(false)"

// Each thread has 256 KiB.
static void arrays_count_too(const char *device) {
  mw_state *state = open_on(device, MW_RESTRICTED);
  OK(state, mw_set_limits(state, 64 << 20, 8 << 20, 0));
  OK(state, run(state, ARRAY_KERNELS));
  FAILS(state, run(state, "together:launch({grid = 32, block = 8}, x)"), MW_NO_MEMORY, "limit");
  FAILS(state, run(state, "apart:launch({grid = 1, block = 256}, x)"), MW_NO_MEMORY, "limit");
  OK(state, run(state, "together:launch({grid = 2, block = 8}, x)"));
  OK(state, run(state, "apart:launch({grid = 4, block = 8}, x)"));
  mw_close(state);
}

static void other_memory(void) {
  mw_state *state = open_on("lua", MW_RESTRICTED);
  OK(state, mw_set_limits(state, 2 << 20, 8 << 20, 0));
  FAILS(state, run(state, "mw.kernel(function() error('not enough memory') end):launch{cover = 1}"),
        MW_ERROR, "not enough memory");
  FAILS(state, run(state, "mw.kernel(function() mw.sync_grid() end):launch({cover = 1 << 16})"),
        MW_NO_MEMORY, "not enough memory");
  // A kernel that runs out part of the way is not tried again.
  OK(state, run(state, "x = mw.zeros('i32', 1)\n"
                       "assert(not pcall(function() mw.kernel(function(b)\n"
                       "  if mw.global_x() == 0 then b[0] = b[0] + 1 end\n"
                       "  local own = mw.array('i32', 65536) mw.sync_threads() own[0] = 1\n"
                       "end):launch({grid = 1, block = 64}, x) end) and x[0] == 1)"));
  OK(state, run(state, "mw.use 'cpu' " ARRAY_KERNELS));
  FAILS(state, run(state, "mw.plan(function() while true do x:fill(0) end end)"), MW_NO_MEMORY,
        "the steps of plans would pass the limit");
  FAILS(state, run(state, "mw.plan(function() apart:launch({grid = 1, block = 256}, x) end):run()"),
        MW_NO_MEMORY, "limit");
  OK(state, mw_set_limits(state, 64 << 20, 8 << 20, 0));
  FAILS(state, run(state, "local t = {} for i = 1, 1e5 do t[i] = mw.zeros('u8', 1) end"),
        MW_NO_MEMORY, "would pass the limit");
  // One block fits, but not two, and only when the garbage has gone.
  OK(state, run(state, "collectgarbage() collectgarbage('stop') mw.zeros('u8', 7 << 20)\n"
                       "apart:launch({grid = 4, block = 80}, x)"));
  mw_close(state);
}

static int interrupt_third_call(lua_State *L) {
  int *calls = lua_touserdata(L, lua_upvalueindex(1));
  if (++*calls == 3) mw_interrupt(mw_state_of(L));
  return 0;
}

// However long a C function takes, it is one instruction to Lua. No other may follow a stop.
static void stops_after_a_c_function(const char *script) {
  int calls = 0;
  mw_state *state = open_on(NULL, MW_RESTRICTED);
  lua_pushlightuserdata(mw_lua(state), &calls);
  lua_pushcclosure(mw_lua(state), interrupt_third_call, 1);
  lua_setglobal(mw_lua(state), "slow");
  FAILS(state, run(state, script), MW_INTERRUPTED, "script:1: interrupted");
  CHECK(calls == 3);
  mw_close(state);
}

#define ENDLESS_KERNEL                                                                             \
  "spin = mw.kernel(function(x) while x[0] == 0 do x[1] = x[1] + 1 end end)\n"                     \
  "x = mw.buffer('i32', {1, 0}) spin:launch({cover = 600}, x) x[0] = 0\n"                          \
  "function spin_kernel() spin:launch({cover = 600}, x) end function one() return 1 end"

static void time_limit(const char *device) {
  static const char *const endless[] = {
      "spin_kernel()",
      "while true do pcall(spin_kernel) end",
      "mw.plan(function() x:slice(1):fill(1) end):run(math.maxinteger)",
      "mw.plan(function() end):run(math.maxinteger) forever()",
      "forever()",
      "while true do pcall(forever) end",
      "while true do xpcall(forever, forever) end",
      "while true do coroutine.resume(coroutine.create(forever)) end",
      "local _ <close> = setmetatable({}, {__close = forever}) forever()",
      "coroutine.wrap(closer)()",
      "co = coroutine.create(closer) coroutine.resume(co) forever()",
      "error(setmetatable({}, {__tostring = forever}))",
      "table.sort({1, 2, 3}, forever)",
      "mw.plan(forever)",
  };
  mw_state *state = open_on(device, MW_RESTRICTED);
  OK(state, run(state, ENDLESS_KERNEL "\nfunction forever() while true do end end\n"
                                      "function closer() local _ <close> = "
                                      "setmetatable({}, {__close = forever}) forever() end"));
  for (size_t i = 0; i < sizeof endless / sizeof *endless; i++) {
    OK(state, mw_set_limits(state, 0, 0, 0.02));
    if (!FAILS(state, run(state, endless[i]), MW_TIMED_OUT, "time limit of 0.02 seconds"))
      puts(endless[i]);
    OK(state, mw_set_limits(state, 0, 0, 600));
    CHECK(ask(state, "one") == 1);
  }
  OK(state, run(state, "x[0] = 1 spin_kernel()"));
  OK(state, mw_set_limits(state, 0, 0, 0.02));
  FAILS(state, mw_call(state, "forever", NULL, 0, NULL, 0), MW_TIMED_OUT, "script:4: stopped at");
  mw_close(state);
}

static void *interrupt_soon(void *state) {
  usleep(20000);
  mw_interrupt(state);
  return NULL;
}

static void interrupts(const char *script, double seconds) {
  mw_state *state = open_on("cpu", 0);
  OK(state, mw_set_limits(state, 0, 0, seconds));
  OK(state, run(state, ENDLESS_KERNEL));
  pthread_t thread;
  NEED(pthread_create(&thread, NULL, interrupt_soon, state) == 0);
  FAILS(state, run(state, script), MW_INTERRUPTED, "interrupted");
  pthread_join(thread, NULL);
  FAILS(state, run(state, "spin_kernel()"), MW_INTERRUPTED, "interrupted");
  mw_resume(state);
  OK(state, run(state, "x[0] = 1 spin_kernel()"));
  mw_close(state);
}

int main(void) {
  enter_scratch();
  closed_doors();
  open_doors("cpu");
  open_doors("lua");
  array_methods();
  show_is_bounded();
  memory_limits();
  arrays_count_too("cpu");
  arrays_count_too("lua");
  if (getenv("MOONWARP_TEST_NVRTC")) arrays_count_too("sim");
  other_memory();
  stops_after_a_c_function("while true do slow() end");
  stops_after_a_c_function("coroutine.wrap(function() while true do pcall(slow) end end)()");
  time_limit("cpu");
  time_limit("lua");
  interrupts("spin_kernel()", 0);
  interrupts("coroutine.wrap(function() while true do end end)()", INFINITY);
  return failures > 0;
}
