// The native half of moonwarp.mpi: MPI's calls, on dense buffers that MPI can reach.
// lua/moonwarp/mpi.lua checks the arguments and stages what it cannot, and describes each function
// here.
#include "moonwarp.h"

#include "mpi/job.h"
#include "mpi/reduce.h"

#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// MPI counts in ints, so a message goes as a header and then pieces of this size.
enum { PIECE_BYTES = 64 << 20 };

enum { LABEL_BYTES = 80 }; // room for what `locate` calls any type

static const char *const reductions[] = {"sum", "min", "max", NULL};

typedef struct {
  int64_t count;
  uint64_t bytes;
  char type[LABEL_BYTES];
} header;

typedef struct {
  header holds;
  char *data;
  mw_buffer *handle; // keeps the memory, even from a finalizer that frees the buffer
} span;

// An error here has no line; the Lua half adds the script's.
static const job_info *check_job(lua_State *L) {
  const char *problem = NULL;
  const job_info *job = job_join(&problem);
  if (!job) {
    lua_pushstring(L, problem);
    lua_error(L);
  }
  return job;
}

// Asks moonwarp.node's `locate`, which is the upvalue. It may run Lua code, and raise.
static span locate(lua_State *L, int index) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, index);
  lua_call(L, 1, 5);
  char *data = (char *)lua_tointeger(L, -3); // NOLINT(performance-no-int-to-ptr)
  span found = {.holds = {lua_tointeger(L, -1), (uint64_t)lua_tointeger(L, -4), ""}, .data = data};
  snprintf(found.holds.type, sizeof found.holds.type, "%s", lua_tostring(L, -5));
  lua_pop(L, 5);
  return found;
}

// Waits for the buffer at `index`, which was `found`. The caller drops the span's handle, and
// raises no error until then. If this raises, it drops `held`, which may be NULL.
static span hold(lua_State *L, int index, span found, bool writing, mw_buffer *held) {
  mw_value value = {0};
  if (mw_get(L, index, &value) != MW_OK || mw_buffer_wait(value.buffer, writing) != MW_OK) {
    mw_buffer_drop(value.buffer);
    mw_buffer_drop(held);
    lua_pushstring(L, mw_message(mw_state_of(L)));
    lua_error(L);
  }
  found.handle = value.buffer;
  return found;
}

static span take(lua_State *L, int index, bool writing) {
  return hold(L, index, locate(L, index), writing, NULL);
}

static int check_int(lua_State *L, int index) { return (int)luaL_checkinteger(L, index); }

static void set_integer(lua_State *L, const char *key, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

static int join(lua_State *L) {
  const job_info *job = check_job(L);
  lua_newtable(L);
  set_integer(L, "rank", job->mpi_rank);
  set_integer(L, "size", job->size);
  set_integer(L, "local_rank", job->local_rank);
  set_integer(L, "local_size", job->local_size);
  set_integer(L, "cores", job->cores);
  lua_pushboolean(L, job->cuda_aware);
  lua_setfield(L, -2, "cuda_aware");
  return 1;
}

static int inspect(lua_State *L) {
  span buffer = take(L, 1, lua_toboolean(L, 2));
  mw_buffer_drop(buffer.handle);
  lua_pushinteger(L, buffer.holds.count);
  return 1;
}

static int agree(lua_State *L) {
  char calls[2][JOB_CALL_SIZE];
  int other = 0;
  check_job(L);
  if (job_agree(luaL_checkstring(L, 1), calls, &other)) return 0;
  lua_pushfstring(L, "the ranks disagree: rank 0 is at %s, but rank %d is at %s", calls[0], other,
                  calls[1]);
  return lua_error(L);
}

static int collect(lua_State *L) {
  const job_info *job = check_job(L);
  size_t size = 0;
  const char *mine = luaL_checklstring(L, 1, &size);
  luaL_Buffer all;
  char *bytes = luaL_buffinitsize(L, &all, size * (size_t)job->size);
  MPI_Allgather(mine, (int)size, MPI_BYTE, bytes, (int)size, MPI_BYTE, job->comm);
  luaL_pushresultsize(&all, size * (size_t)job->size);
  return 1;
}

static int needs_host(lua_State *L) {
  base_dtype type = BASE_U8;
  base_dtype_find(luaL_checkstring(L, 1), &type);
  lua_pushboolean(L, reduce_needs_host(type, luaL_checkoption(L, 2, NULL, reductions)));
  return 1;
}

// This and broadcast are given pieces whose bytes fit an int.
static int allreduce(lua_State *L) {
  const job_info *job = check_job(L);
  reduce_kind kind = luaL_checkoption(L, 2, NULL, reductions);
  span piece = take(L, 1, true);
  base_dtype type = BASE_U8;
  base_dtype_find(piece.holds.type, &type);
  reduce_all(piece.data, (int)piece.holds.count, type, kind, job->comm);
  mw_buffer_drop(piece.handle);
  return 0;
}

static int broadcast(lua_State *L) {
  const job_info *job = check_job(L);
  int root = check_int(L, 2);
  span piece = take(L, 1, job->mpi_rank != root);
  MPI_Bcast(piece.data, (int)piece.holds.bytes, MPI_BYTE, root, job->comm);
  mw_buffer_drop(piece.handle);
  return 0;
}

typedef struct {
  MPI_Comm comm;
  int mpi_rank, tag;
} peer;

static int piece_at(uint64_t at, uint64_t bytes) {
  return bytes - at < PIECE_BYTES ? (int)(bytes - at) : PIECE_BYTES;
}

// Returns how many requests it made.
static int start_sending(const span *message, peer to, MPI_Request *requests) {
  int count = 0;
  MPI_Isend(&message->holds, sizeof(header), MPI_BYTE, to.mpi_rank, to.tag, to.comm, requests);
  for (uint64_t at = 0; at < message->holds.bytes; at += PIECE_BYTES)
    MPI_Isend(message->data + at, piece_at(at, message->holds.bytes), MPI_BYTE, to.mpi_rank, to.tag,
              to.comm, &requests[++count]);
  return count + 1;
}

// With `discard`, every piece lands at `data`.
static void receive_pieces(char *data, uint64_t bytes, bool discard, peer from) {
  for (uint64_t at = 0; at < bytes; at += PIECE_BYTES)
    MPI_Recv(discard ? data : data + at, piece_at(at, bytes), MPI_BYTE, from.mpi_rank, from.tag,
             from.comm, MPI_STATUS_IGNORE);
}

// Returns whether the message fitted. One that does not is taken and dropped, so that its sender
// goes on and the next message is found.
static bool receive(const span *place, peer from, header *found) {
  MPI_Recv(found, sizeof *found, MPI_BYTE, from.mpi_rank, from.tag, from.comm, MPI_STATUS_IGNORE);
  if (strcmp(found->type, place->holds.type) == 0 && found->count == place->holds.count) {
    receive_pieces(place->data, place->holds.bytes, false, from);
    return true;
  }
  char *scratch = NULL;
  MPI_Alloc_mem(piece_at(0, found->bytes), MPI_INFO_NULL, (void *)&scratch);
  receive_pieces(scratch, found->bytes, true, from);
  MPI_Free_mem(scratch);
  return false;
}

static int exchange(lua_State *L) {
  MPI_Comm comm = check_job(L)->comm;
  bool sends = lua_toboolean(L, 2), receives = lua_toboolean(L, 4);
  int tag = check_int(L, 5);
  peer to = {comm, sends ? check_int(L, 2) : 0, tag};
  peer from = {comm, receives ? check_int(L, 4) : 0, tag};
  span in = receives ? locate(L, 3) : (span){0};
  span out = sends ? take(L, 1, false) : (span){0};
  if (receives) in = hold(L, 3, in, true, out.handle);
  MPI_Request *requests = calloc(out.holds.bytes / PIECE_BYTES + 2, sizeof(MPI_Request));
  bool started = requests;
  header found = {0};
  int count = started && sends ? start_sending(&out, to, requests) : 0;
  bool fitted = started && (!receives || receive(&in, from, &found));
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  free(requests);
  mw_buffer_drop(out.handle);
  mw_buffer_drop(in.handle);
  if (!started) return luaL_error(L, "not enough memory");
  if (fitted) return 0;
  lua_pushfstring(L, "rank %d sent %s[%I], but the buffer for it is %s[%I]", from.mpi_rank,
                  found.type, (lua_Integer)found.count, in.holds.type, (lua_Integer)in.holds.count);
  return lua_error(L);
}

// Its argument is moonwarp.node's `locate`.
MW_API int mw_mpi_native(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"join", join},           {"inspect", inspect},       {"agree", agree},
      {"collect", collect},     {"needs_host", needs_host}, {"allreduce", allreduce},
      {"broadcast", broadcast}, {"exchange", exchange},     {NULL, NULL},
  };
  luaL_checktype(L, 1, LUA_TFUNCTION);
  luaL_newlibtable(L, functions);
  lua_pushvalue(L, 1);
  luaL_setfuncs(L, functions, 1);
  lua_pushliteral(L, MW_VERSION);
  lua_setfield(L, -2, "version");
  return 1;
}
