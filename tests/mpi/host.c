// A Lua module that stands for a host application with MPI calls of its own.
#include "moonwarp.h"

#include <lauxlib.h>
#include <mpi.h>

static int init(lua_State *L) {
  (void)L;
  MPI_Init(NULL, NULL);
  return 0;
}

static int finalize(lua_State *L) {
  (void)L;
  MPI_Finalize();
  return 0;
}

// send(to, number), with tag 0
static int send_number(lua_State *L) {
  double number = luaL_checknumber(L, 2);
  MPI_Send(&number, 1, MPI_DOUBLE, (int)luaL_checkinteger(L, 1), 0, MPI_COMM_WORLD);
  return 0;
}

// receive() takes any message at all.
static int receive_number(lua_State *L) {
  double number = 0;
  MPI_Recv(&number, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  lua_pushnumber(L, number);
  return 1;
}

// sum(address, count), of floats and in place
static int sum(lua_State *L) {
  void *floats = (void *)luaL_checkinteger(L, 1); // NOLINT(performance-no-int-to-ptr)
  MPI_Allreduce(MPI_IN_PLACE, floats, (int)luaL_checkinteger(L, 2), MPI_FLOAT, MPI_SUM,
                MPI_COMM_WORLD);
  return 0;
}

MW_API int luaopen_mpi_host(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"init", init}, {"finalize", finalize},      {"send", send_number},
      {"sum", sum},   {"receive", receive_number}, {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
