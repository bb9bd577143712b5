// The `cuda` device inside a host application: its contexts and threads, and a fork, on a GPU if
// there is one. Then the same on the stand-in driver, with a lost context and each call failing.
#include "bind/bind.h"
#include "cuda/check.h"
#include "devices/cuda/driver.h"
#include "moonwarp.h"
#include "toolchain/nvrtc.h"

#include <lualib.h>
#include <pthread.h>

static cuda_driver cu;
static long (*fail_at)(long), (*live_objects)(void); // NULL on a real driver
static CUresult (*create_context)(CUcontext *, void *, unsigned, CUdevice);
static CUresult (*destroy_context)(CUcontext);
static char message[2048];

static bool run(lua_State *L, const char *script) {
  bool ok = luaL_dostring(L, script) == LUA_OK;
  snprintf(message, sizeof message, "%s", ok ? "" : lua_tostring(L, -1));
  lua_settop(L, 0);
  return ok;
}

static bool works(lua_State *L, const char *script) {
  if (!run(L, script)) puts(message);
  return !*message;
}

static bool refuses(lua_State *L, const char *script, const char *reason) {
  bool refused = !run(L, script) && strstr(message, reason);
  if (!refused) printf("got: %s\n", message);
  return refused;
}

static void ignore(void *user, const char *warning) {
  (void)user;
  (void)warning;
}

static lua_State *new_state(void) {
  lua_State *L = luaL_newstate();
  NEED(L);
  luaL_openlibs(L);
  luaL_requiref(L, "mw", luaopen_moonwarp, true);
  rt_context_settings(bind_find_state(L)->context)->output.warn = ignore;
  return L;
}

#define BUILD                                                                                      \
  "mw.use('cuda') one = {grid = 1, block = 1}\n"                                                   \
  "m = mw.module [[__device__ int sum; __global__ void add(int *x, int n) { sum += *x += n; }\n"   \
  "  __global__ void poke(long long address) { *(int *)address = 1; }]]\n"                         \
  "add, x = m:kernel('add'), mw.buffer('i32', {40})\n"
#define LAUNCH "add:launch(one, x, 2) assert(x[0] == 42)\n"
#define FAULT "m:kernel('poke'):launch(one, 8) mw.sync()"

static CUcontext current(void) {
  CUcontext context = NULL;
  cu.cuCtxGetCurrent(&context);
  return context;
}

static void *launch_and_close(void *L) {
  CHECK(works(L, LAUNCH) && !current());
  lua_close(L);
  CHECK(!current());
  return NULL;
}

static void threads(void) {
  CUcontext own;
  pthread_t thread;
  NEED(create_context(&own, NULL, 0, 0) == CUDA_SUCCESS);
  lua_State *L = new_state();
  CHECK(works(L, BUILD) && current() == own);
  NEED(pthread_create(&thread, NULL, launch_and_close, L) == 0 && pthread_join(thread, NULL) == 0);
  CHECK(current() == own && destroy_context(own) == CUDA_SUCCESS);
}

static bool adopt(lua_State *L, const char *name, CUcontext context, CUstream stream) {
  rt_device *device;
  base_error error;
  bool ok = rt_device_adopt(bind_find_state(L)->context, name, context, stream, &device, &error);
  snprintf(message, sizeof message, "%s", ok ? "" : error.message);
  return ok;
}

static void adoption(void) {
  CUcontext own;
  CUstream stream;
  NEED(create_context(&own, NULL, 0, 0) == CUDA_SUCCESS);
  NEED(cu.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0) == CUDA_SUCCESS);
  long before = live_objects ? live_objects() : 0;
  lua_State *L = new_state();
  if (cu.gpu_count > 1) CHECK(!adopt(L, "cuda:1", own, NULL) && strstr(message, "is for cuda:0"));
  CHECK(!adopt(L, "cuda:0", NULL, stream) && strstr(message, "another CUDA context"));
  NEED(adopt(L, "cuda:0", own, stream));
  CHECK(works(L, BUILD LAUNCH "pinned = mw.pinned('i32', 1):fill(0) mw.sync() pinned:fill(5)"));
  // Waiting for the host's own stream is enough to see our work.
  lua_getglobal(L, "pinned");
  const int *pinned = rt_view_host(bind_test_buffer(L, -1));
  CHECK(cu.cuStreamSynchronize(stream) == CUDA_SUCCESS && *pinned == 5);
  lua_close(L);
  CHECK(cu.cuStreamSynchronize(stream) == CUDA_SUCCESS);
  if (live_objects) CHECK(live_objects() == before);
  CHECK(cu.cuStreamDestroy(stream) == CUDA_SUCCESS && destroy_context(own) == CUDA_SUCCESS);
}

static bool lend(lua_State *L, const char *name, rt_address address) {
  rt_device *device;
  rt_view view;
  base_error error;
  bool ok = rt_device_open(bind_find_state(L)->context, name, &device, &error) &&
            rt_view_describe(&view, base_type_of(BASE_I32), 1, &(int64_t){1}, &error) &&
            rt_view_borrow(&view, device, address, NULL, NULL, &error);
  if (ok) rt_release(view.memory);
  snprintf(message, sizeof message, "%s", ok ? "" : error.message);
  return ok;
}

// A kernel would lose its context over the memory that is refused here.
static void lending(void) {
  lua_State *L = new_state();
  CHECK(works(L, "mw.use('cuda') x, pinned = mw.zeros('i32', 1), mw.pinned('i32', 1)"));
  lua_getglobal(L, "x");
  lua_getglobal(L, "pinned");
  rt_address on_first = rt_view_address(bind_test_buffer(L, -2));
  rt_address pinned = rt_view_address(bind_test_buffer(L, -1));
  CHECK(lend(L, "cuda:0", on_first) && lend(L, "cuda:0", pinned));
  if (cu.gpu_count > 1) {
    CHECK(lend(L, "cuda:1", pinned));
    CHECK(!lend(L, "cuda:1", on_first) && strstr(message, "is on cuda:0, not cuda:1"));
  }
  CHECK(!lend(L, "cuda:0", (uintptr_t)&failures) && strstr(message, "not device or pinned"));
  lua_close(L);
}

static void shared_context(void) {
  lua_State *L = new_state(), *other = new_state();
  CHECK(works(L, BUILD) && works(other, "mw.use('cuda')"));
  CHECK(refuses(L, FAULT, "illegal memory access"));
  CHECK(refuses(L, "mw.device():reset()", "other code in this process holds it"));
  lua_close(other);
  CHECK(works(L, "mw.device():reset()" BUILD LAUNCH));
  lua_close(L);
}

static lua_State *parents;

static void in_child(int unused) {
  (void)unused;
  holds_parents_memory = true;
  CHECK(refuses(parents, LAUNCH, "fork"));
  lua_close(parents);
  lua_State *L = new_state();
  CHECK(refuses(L, "mw.use('cuda')", "fork"));
  lua_close(L);
}

// The stand-in makes the child exit with 86 if it is asked to free anything.
static void forked(void) {
  parents = new_state();
  CHECK(works(parents, BUILD "s, e, p = mw.stream(), mw.event(), mw.pinned('u8', 1)"
                             "plan = mw.plan(function() x:fill(0) end)"));
  CHECK(await(spawn(in_child, 0)) == 0);
  CHECK(works(parents, LAUNCH));
  lua_close(parents);
}

static const char everything[] =
    BUILD "local s, a, b, n = mw.stream(), mw.event(), mw.event(), mw.param(1)\n"
          "a:record(s)\n"
          "add:launch({grid = 16, block = 1, cluster = 16, shared = 60000, stream = s}, x, 0)\n"
          "assert(a:elapsed(b:record(s)) >= 0)\n"
          "local wide, square = mw.pinned('f64', 2):fill(0.1), mw.buffer('f32', {{3}})\n"
          "local product, copy = mw.zeros('f32', 1, 1), mw.zeros('i32', 1)\n"
          "mw.cublas_matmul(product, square, square)\n"
          "local plan = mw.plan(function()\n"
          "  add:launch({grid = 1, block = 1, priority = -1}, x, n)\n"
          "  copy:fill(9):copy(x)\n"
          "  mw.cublas_matmul(square, product, product)\n"
          "end)\n"
          "plan:run() n:set(2) plan:run()\n"
          "assert(copy:to('cuda:1')[0] == 43 and wide[1] == 0.1, 'wrong result')\n"
          "assert(m:global('sum', 'i32')[0] == 16 * 40 + 41 + 43, 'wrong result')\n";

static void failing_calls(void) {
  long calls = 1;
  for (long n = 1; n <= calls && !failures; n++) {
    lua_State *L = new_state();
    fail_at(n);
    bool ok = run(L, everything);
    if (!CHECK(ok || strstr(message, "CUDA_ERROR_UNKNOWN") || strstr(message, "cublas")))
      printf("call %ld: %s\n", n, message);
    // The failure is either behind us, and the state must still work, or it comes while closing.
    long made = fail_at(0);
    if (made >= n) CHECK(works(L, "pcall(mw.sync, 'cuda') pcall(mw.sync, 'cuda:1')" BUILD LAUNCH));
    fail_at(made >= n ? 0 : n - made);
    lua_close(L);
    calls = made + fail_at(0) + (made >= n);
    if (!CHECK(live_objects() == 0)) printf("call %ld leaks\n", n);
  }
  CHECK(calls > 100);
}

static void on_any_driver(int unused) {
  base_error error;
  (void)unused;
  NEED(cuda_driver_load(&cu, &error));
  import(&create_context, "cuCtxCreate_v4");
  import(&destroy_context, "cuCtxDestroy_v2");
  threads();
  adoption();
  lending();
  forked();
}

int main(void) {
  base_error error;
  tc_nvrtc_info info;
  if (has_gpu() && await(spawn(on_any_driver, 0)) != 0) return 1;
  need_standin();
  setenv("STANDIN_GPUS", "2", 1);
  if (!tc_nvrtc_describe(&info, &error)) {
    puts("NVRTC is not installed");
    return SKIPPED;
  }
  import(&fail_at, "standin_fail_at");
  import(&live_objects, "standin_live_objects");
  on_any_driver(0);
  shared_context();
  CHECK(live_objects() == 0);
  failing_calls();
  return failures > 0;
}
