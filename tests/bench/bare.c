// The Lua module bench.bare: the saxpy twin run through the driver alone, as a C program would.
// It is a function of the twin's PTX and a length, and gives an object whose y starts at 0 and
// gains 1 at each launch.
#include "devices/cuda/driver.h"

#include <lauxlib.h>

enum { THREADS = 256, ONE_AS_F32 = 0x3f800000, NON_BLOCKING = 1 };

typedef struct {
  cuda_driver driver;
  CUcontext context;
  CUmodule module;
  CUfunction function;
  CUstream stream;
  CUgraph graph;
  CUgraphExec replay;
  unsigned blocks;
  float a;
  CUdeviceptr x, y;
  int n;
  void *params[4];
} saxpy;

static void check(lua_State *L, CUresult result, const char *call) {
  if (result) luaL_error(L, "%s failed with error %d", call, (int)result);
}

#define DRIVE(name, ...) check(L, s->driver.name(__VA_ARGS__), #name)

// The context is current only during a method, so that Moonwarp does not find it already so.
static saxpy *enter(lua_State *L) {
  saxpy *s = luaL_checkudata(L, 1, "bench.bare");
  DRIVE(cuCtxPushCurrent, s->context);
  return s;
}

static int leave(lua_State *L, saxpy *s, int results) {
  CUcontext popped = NULL;
  DRIVE(cuCtxPopCurrent, &popped);
  return results;
}

static int launch(lua_State *L) {
  saxpy *s = enter(L);
  CUlaunchConfig config = {s->blocks, 1, 1, THREADS, 1, 1, .hStream = s->stream};
  for (lua_Integer left = luaL_checkinteger(L, 2); left > 0; left--)
    DRIVE(cuLaunchKernelEx, &config, s->function, s->params, NULL);
  return leave(L, s, 0);
}

// record(steps) builds a graph of that many launches, each after the last.
static int record(lua_State *L) {
  saxpy *s = enter(L);
  CUDA_KERNEL_NODE_PARAMS step = {s->function, s->blocks, 1, 1,
                                  THREADS,     1,         1, .kernelParams = s->params};
  CUgraphNode last = NULL;
  DRIVE(cuGraphCreate, &s->graph, 0);
  for (lua_Integer left = luaL_checkinteger(L, 2); left > 0; left--) {
    CUgraphNode before = last;
    DRIVE(cuGraphAddKernelNode, &last, s->graph, before ? &before : NULL, before != NULL, &step);
  }
  DRIVE(cuGraphInstantiateWithFlags, &s->replay, s->graph, 0);
  return leave(L, s, 0);
}

static int replay(lua_State *L) {
  saxpy *s = enter(L);
  for (lua_Integer left = luaL_checkinteger(L, 2); left > 0; left--)
    DRIVE(cuGraphLaunch, s->replay, s->stream);
  return leave(L, s, 0);
}

static int synchronise(lua_State *L) {
  saxpy *s = enter(L);
  DRIVE(cuStreamSynchronize, s->stream);
  return leave(L, s, 0);
}

static int result(lua_State *L) {
  saxpy *s = enter(L);
  luaL_Buffer bytes;
  size_t size = (size_t)s->n * sizeof(float);
  DRIVE(cuMemcpyDtoHAsync, luaL_buffinitsize(L, &bytes, size), s->y, size, s->stream);
  DRIVE(cuStreamSynchronize, s->stream);
  luaL_pushresultsize(&bytes, size);
  return leave(L, s, 1);
}

static int release(lua_State *L) {
  saxpy *s = enter(L);
  if (s->stream) s->driver.cuStreamSynchronize(s->stream);
  if (s->replay) s->driver.cuGraphExecDestroy(s->replay);
  if (s->graph) s->driver.cuGraphDestroy(s->graph);
  if (s->x) s->driver.cuMemFree(s->x);
  if (s->y) s->driver.cuMemFree(s->y);
  if (s->stream) s->driver.cuStreamDestroy(s->stream);
  if (s->module) s->driver.cuModuleUnload(s->module);
  s->driver.cuCtxPopCurrent(&s->context);
  s->driver.cuDevicePrimaryCtxRelease(0);
  return 0;
}

static int open_saxpy(lua_State *L) {
  const char *ptx = luaL_checkstring(L, 1);
  int n = (int)luaL_checkinteger(L, 2);
  saxpy *s = lua_newuserdatauv(L, sizeof *s, 0);
  *s = (saxpy){.blocks = (unsigned)(n + THREADS - 1) / THREADS, .a = 1, .n = n};
  void *params[] = {&s->a, &s->x, &s->y, &s->n};
  for (int i = 0; i < 4; i++) s->params[i] = params[i];
  luaL_setmetatable(L, "bench.bare");
  base_error error;
  if (!cuda_driver_load(&s->driver, &error)) return luaL_error(L, "%s", error.message);
  DRIVE(cuDevicePrimaryCtxRetain, &s->context, 0);
  DRIVE(cuCtxPushCurrent, s->context);
  DRIVE(cuModuleLoadDataEx, &s->module, ptx, 0, NULL, NULL);
  DRIVE(cuModuleGetFunction, &s->function, s->module, "saxpy");
  DRIVE(cuStreamCreateWithPriority, &s->stream, NON_BLOCKING, 0);
  DRIVE(cuMemAlloc, &s->x, (size_t)n * sizeof(float));
  DRIVE(cuMemAlloc, &s->y, (size_t)n * sizeof(float));
  DRIVE(cuMemsetD32Async, s->x, ONE_AS_F32, (size_t)n, s->stream);
  DRIVE(cuMemsetD32Async, s->y, 0, (size_t)n, s->stream);
  return leave(L, s, 1);
}

__attribute__((visibility("default"))) int luaopen_bench_bare(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"launch", launch}, {"record", record},   {"replay", replay}, {"sync", synchronise},
      {"result", result}, {"__close", release}, {NULL, NULL}};
  luaL_newmetatable(L, "bench.bare");
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_pushcfunction(L, open_saxpy);
  return 1;
}
