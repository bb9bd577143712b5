// The native half of moonwarp.mpi: MPI's calls, on buffers that MPI can reach. lua/moonwarp/mpi.lua
// checks the arguments and stages what it cannot, and describes each function here.
#include "moonwarp.h"

#include "mpi/job.h"
#include "mpi/reduce.h"

#include <lauxlib.h>
#include <limits.h>

// MPI counts in ints, so a message goes as a header and then pieces of this size.
enum { PIECE_BYTES = 64 << 20 };

static const char *const reductions[] = {"sum", "min", "max", NULL};

typedef struct {
  int64_t type, count;
} header;

typedef struct {
  header holds;
  char *data;
  uint64_t bytes;
  bool on_host;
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

// Waits for the buffer at `index`. The span lasts until Lua code next runs.
static span check_span(lua_State *L, int index, bool writing) {
  mw_value value;
  mw_array array = {0};
  base_dtype type = BASE_U8;
  mw_status status = mw_get(L, index, &value);
  if (status == MW_OK) {
    luaL_argexpected(L, value.kind == MW_BUFFER, index, "buffer");
    status = mw_buffer_wait(value.buffer, writing);
    if (status == MW_OK) status = mw_buffer_describe(value.buffer, &array);
    if (status == MW_OK) base_dtype_find(array.type, &type);
    mw_buffer_drop(value.buffer);
  }
  if (status != MW_OK) {
    lua_pushstring(L, mw_message(mw_state_of(L)));
    lua_error(L);
  }
  header holds = {type, (int64_t)(array.bytes / base_dtypes[type].size)};
  return (span){holds, array.host ? array.host : array.data, array.bytes, array.host != NULL};
}

static int check_int(lua_State *L, int index) { return (int)luaL_checkinteger(L, index); }

static void set_integer(lua_State *L, const char *key, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

static int join(lua_State *L) {
  const job_info *job = check_job(L);
  lua_newtable(L);
  set_integer(L, "rank", job->rank);
  set_integer(L, "size", job->size);
  set_integer(L, "local_rank", job->local_rank);
  set_integer(L, "local_size", job->local_size);
  set_integer(L, "cores", job->cores);
  lua_pushboolean(L, job->cuda_aware);
  lua_setfield(L, -2, "cuda_aware");
  return 1;
}

static int inspect(lua_State *L) {
  span buffer = check_span(L, 1, lua_toboolean(L, 2));
  lua_pushinteger(L, buffer.holds.count);
  lua_pushboolean(L, buffer.on_host);
  lua_pushinteger(L, (lua_Integer)buffer.data);
  lua_pushinteger(L, (lua_Integer)buffer.bytes);
  return 4;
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
  MPI_Allgather(mine, (int)size, MPI_BYTE, bytes, (int)size, MPI_BYTE, job->ranks);
  luaL_pushresultsize(&all, size * (size_t)job->size);
  return 1;
}

static int needs_host(lua_State *L) {
  base_dtype type = BASE_U8;
  base_dtype_find(luaL_checkstring(L, 1), &type);
  lua_pushboolean(L, reduce_needs_host(type, luaL_checkoption(L, 2, NULL, reductions)));
  return 1;
}

static span check_piece(lua_State *L, bool writing) {
  span piece = check_span(L, 1, writing);
  luaL_argcheck(L, piece.bytes <= INT_MAX, 1, "too large for one call");
  return piece;
}

static int allreduce(lua_State *L) {
  span piece = check_piece(L, true);
  reduce_all(piece.data, (int)piece.holds.count, (base_dtype)piece.holds.type,
             luaL_checkoption(L, 2, NULL, reductions), check_job(L)->ranks);
  return 0;
}

static int broadcast(lua_State *L) {
  const job_info *job = check_job(L);
  int root = check_int(L, 2);
  span piece = check_piece(L, job->rank != root);
  MPI_Bcast(piece.data, (int)piece.bytes, MPI_BYTE, root, job->ranks);
  return 0;
}

typedef struct {
  MPI_Comm ranks;
  int rank, tag;
} peer;

static int piece_at(uint64_t at, uint64_t bytes) {
  return bytes - at < PIECE_BYTES ? (int)(bytes - at) : PIECE_BYTES;
}

// Returns how many requests it made.
static int start_sending(const span *message, peer to, MPI_Request *requests) {
  int count = 0;
  MPI_Isend(&message->holds, sizeof(header), MPI_BYTE, to.rank, to.tag, to.ranks, requests);
  for (uint64_t at = 0; at < message->bytes; at += PIECE_BYTES)
    MPI_Isend(message->data + at, piece_at(at, message->bytes), MPI_BYTE, to.rank, to.tag, to.ranks,
              &requests[++count]);
  return count + 1;
}

// With `discard`, every piece lands at `data`.
static void receive_pieces(char *data, uint64_t bytes, bool discard, peer from) {
  for (uint64_t at = 0; at < bytes; at += PIECE_BYTES)
    MPI_Recv(discard ? data : data + at, piece_at(at, bytes), MPI_BYTE, from.rank, from.tag,
             from.ranks, MPI_STATUS_IGNORE);
}

// Returns whether the message fitted. One that does not is taken and dropped, so that its sender
// goes on and the next message is found.
static bool receive(const span *place, peer from, header *found) {
  MPI_Recv(found, sizeof *found, MPI_BYTE, from.rank, from.tag, from.ranks, MPI_STATUS_IGNORE);
  if (found->type == place->holds.type && found->count == place->holds.count) {
    receive_pieces(place->data, place->bytes, false, from);
    return true;
  }
  uint64_t bytes = (uint64_t)found->count * base_dtypes[found->type].size;
  char *scratch = NULL;
  MPI_Alloc_mem(piece_at(0, bytes), MPI_INFO_NULL, (void *)&scratch);
  receive_pieces(scratch, bytes, true, from);
  MPI_Free_mem(scratch);
  return false;
}

// No Lua error may be raised while a send is under way.
static int exchange(lua_State *L) {
  MPI_Comm ranks = check_job(L)->ranks;
  bool sends = lua_toboolean(L, 2), receives = lua_toboolean(L, 4);
  int tag = check_int(L, 5);
  peer to = {ranks, sends ? check_int(L, 2) : 0, tag};
  peer from = {ranks, receives ? check_int(L, 4) : 0, tag};
  span out = sends ? check_span(L, 1, false) : (span){0};
  span in = receives ? check_span(L, 3, true) : (span){0};
  MPI_Request *requests =
      lua_newuserdatauv(L, (out.bytes / PIECE_BYTES + 2) * sizeof(MPI_Request), 0);

  header found = {0};
  int count = sends ? start_sending(&out, to, requests) : 0;
  bool fitted = !receives || receive(&in, from, &found);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  if (fitted) return 0;
  lua_pushfstring(L, "rank %d sent %s[%I], but the buffer for it is %s[%I]", from.rank,
                  base_dtypes[found.type].name, (lua_Integer)found.count,
                  base_dtypes[in.holds.type].name, (lua_Integer)in.holds.count);
  return lua_error(L);
}

MW_API int luaopen_moonwarp_mpi(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"join", join},           {"inspect", inspect},       {"agree", agree},
      {"collect", collect},     {"needs_host", needs_host}, {"allreduce", allreduce},
      {"broadcast", broadcast}, {"exchange", exchange},     {NULL, NULL},
  };
  luaL_newlib(L, functions);
  lua_pushliteral(L, MW_VERSION);
  lua_setfield(L, -2, "version");
  return 1;
}
