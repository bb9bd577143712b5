// Moonwarp's C API, for applications that run GPU scripts. docs/embedding.md is the guide.
//
// Unless a function says otherwise:
// - It raises no Lua error and never exits. If it fails, it leaves its outputs null or zero, the
//   state usable, and the reason in mw_message.
// - One thread at a time may use a state and its buffers, though not always the same thread.
//   Different states are independent.
// - The calling thread's current CUDA context, float mode, locale and signal mask are the same on
//   return as on entry, and so are the process's signal handlers. The thread needs a 256 KiB stack.
#ifndef MOONWARP_H
#define MOONWARP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MW_VERSION "0.1.0"

#define MW_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// A Lua state with its devices.
typedef struct mw_state mw_state;
// The host's reference to a buffer. It may outlive its state.
typedef struct mw_buffer mw_buffer;

typedef enum {
  MW_OK = 0,
  MW_ERROR = 1,       // of the script, a kernel or a device
  MW_INVALID = 2,     // the host's arguments are wrong, or the call is not allowed now
  MW_NO_MEMORY = 3,   // on the host or a device, or within a limit
  MW_INTERRUPTED = 4, // by mw_interrupt
  MW_TIMED_OUT = 5,   // past the limit on time
} mw_status;

// The library's MW_VERSION, which may be later than the header's.
MW_API const char *mw_version(void);

// ---- States ----

enum {
  // For scripts that the host did not write: no files, processes, binary chunks, `debug`, CUDA C++
  // or unchecked kernels.
  MW_RESTRICTED = 1,
};

// Makes a state with a Lua of its own, where `require "moonwarp"` works and os.exit is an error.
// `flags` is 0 or MW_RESTRICTED. It loads no driver and starts no thread.
MW_API mw_status mw_open(unsigned flags, mw_state **state);

// Waits for the state's work and frees it. Its devices close, and lent memory is released, now or
// when the last buffer or tensor that the host holds is given up. It does nothing with NULL, with
// the state of a host's own Lua (which lua_close ends), or from inside a call on the state.
MW_API void mw_close(mw_state *state);

// Why the last call that failed did so; for a script's error, "file:line: cause". The text lasts
// until the next call on the state. It is never NULL, even for the NULL of a failed mw_open.
MW_API const char *mw_message(const mw_state *state);

// Makes "cuda", "cuda:N", "cpu", "sim" or "lua" the current device, as mw.use does. Until then the
// device is MOONWARP_DEVICE, else the first GPU, else the CPU.
MW_API mw_status mw_use(mw_state *state, const char *device);

// Has GPU number `ordinal` work in the host's CUcontext, with the host's CUstream as its default
// stream, and makes it the current device. NULL is the primary context, or a stream of Moonwarp's
// own; the legacy stream is CU_STREAM_LEGACY. Call it before the state first uses that GPU. Both
// must last until the devices close. Each later call then acts as if all its work were on `stream`.
MW_API mw_status mw_lend_context(mw_state *state, int ordinal, void *context, void *stream);

// Adds a pack's kernels, so that they need no compiler. Call it before the state first uses a
// device. It works in a restricted state too. A pack of another release is passed over, with a
// warning and MW_OK. A pack is native code: trust it as you would a library.
MW_API mw_status mw_use_pack(mw_state *state, const char *path);
// The same from a pack's bytes, which it copies.
MW_API mw_status mw_use_pack_memory(mw_state *state, const void *bytes, size_t size);

// `text` has `length` bytes and no NUL need follow. Printed text holds its own newlines, and a
// warning is one message. The callback runs on the thread that called into the state, must return
// normally, and may call nothing here but mw_interrupt and mw_buffer_drop.
typedef void (*mw_output)(void *user, const char *text, size_t length);

// Sends what kernels print, and Moonwarp's warnings, to the host. In a state from mw_open that
// covers Lua's `print` and `warn` too. NULL restores standard output or standard error.
MW_API void mw_set_output(mw_state *state, mw_output print, mw_output warn, void *user);

// Limits Lua's heap, the buffers on all devices together (lent memory aside), and the wall time of
// each call, load or wait. 0 is no limit. Set them before loading a script. Plans, and the arrays
// of kernels on the host, count as buffers. A host with its own Lua can limit only buffers.
MW_API mw_status mw_set_limits(mw_state *state, uint64_t lua_bytes, uint64_t buffer_bytes,
                               double seconds);

// Stops running and later kernels with an error, until mw_resume. It stops Lua code too if the
// state is restricted or has had a time limit, which may be INFINITY. Any thread or signal handler
// may call it at any time before the state closes.
MW_API void mw_interrupt(mw_state *state);
// Waits for the interrupted kernels to end, and lets work run again.
MW_API void mw_resume(mw_state *state);

// ---- Scripts ----

// Runs Lua source, and waits for its kernels. `name` stands for it in messages. If that fails, the
// globals are put back as they were, so the version before it goes on running.
MW_API mw_status mw_load(mw_state *state, const char *name, const char *text, size_t length);
// The same from a file, which mw_reload then follows, even if this call fails.
MW_API mw_status mw_load_file(mw_state *state, const char *path);
// Loads that file again if its text differs from the last attempt, so a broken edit fails once.
// `reloaded`, which may be NULL, tells whether a new version is now running.
MW_API mw_status mw_reload(mw_state *state, bool *reloaded);
// Puts the globals back as they were before the last load that succeeded. It is for an edit whose
// mistake shows only in a call, as one in a kernel does. There is one step of history.
MW_API mw_status mw_revert(mw_state *state);

typedef enum {
  MW_NIL = 0,
  MW_BOOLEAN = 1,
  MW_INTEGER = 2,
  MW_NUMBER = 3,
  MW_STRING = 4,
  MW_BUFFER = 5,
  // These three go only from the host to the script.
  MW_STREAM = 6,
  MW_TABLE = 7,
  MW_ELEMENT = 8,
} mw_kind;

typedef struct {
  mw_kind kind;
  union {
    bool boolean;
    int64_t integer;
    double number;
    const char *string; // ends at its NUL
    mw_buffer *buffer;
    void *stream; // a CUstream of the current device, which must last until the devices close
    const struct mw_table *table;
    const struct mw_element *element;
  };
} mw_value;

typedef struct {
  const char *name; // NULL for the next item of a list, from 1
  mw_value value;
} mw_entry;

enum { MW_MAX_TABLE_DEPTH = 32, MW_MAX_TABLE_ENTRIES = 1 << 20 }; // in one value

// The script gets a new table of these entries, which may be tables too. No name may come twice.
typedef struct mw_table {
  const mw_entry *entries;
  size_t count;
} mw_table;

// A copy of one element of any type, as a script reads it from a buffer: three floats as "vec3"
// become an mw.vec3, and a struct becomes a table of its fields.
typedef struct mw_element {
  const char *type; // as in mw_array
  const void *data;
} mw_element;

// Calls `function`: a field of the table that the script returned, or else a global. Missing
// results are nil, and others are dropped. The caller owns each buffer among the results, and
// their strings last until the next mw_call. Kernels may still be running on return, and then a
// later wait reports their faults.
MW_API mw_status mw_call(mw_state *state, const char *function, const mw_value *args,
                         size_t arg_count, mw_value *results, size_t result_count);

// Computes the results of expressions that have been put off, waits for all work on every device in
// use, and fails with the first fault.
MW_API mw_status mw_sync(mw_state *state);

// ---- Structs ----

typedef struct {
  const char *name;
  const char *type; // as in mw_array, so it may be a vector or another struct
  size_t offset;    // from offsetof
  size_t length;    // of an array; 0 for a single value
} mw_field;

// Makes `name` a `type` for this state's arrays, elements and fields. `size` is from sizeof. The
// fields may come in any order, and leave out what scripts have no use for. Each must be aligned as
// its numbers are, within the size, and apart from the others. The names are copied. Defining a
// name again in the same way does nothing.
MW_API mw_status mw_struct_define(mw_state *state, const char *name, const mw_field *fields,
                                  size_t field_count, size_t size);
// The reverse, for such a name or the `type` of a described buffer. A struct that only a script has
// made gets a name then, such as "struct 1". Any output may be NULL. The fields last until the
// state has closed and its last handle has been given up.
MW_API mw_status mw_struct_describe(mw_state *state, const char *name, const mw_field **fields,
                                    size_t *field_count, size_t *size);

// ---- Buffers ----

enum { MW_MAX_RANK = 4, MW_MAX_STRIDED_RANK = 6 };

// A row-major array without gaps.
typedef struct {
  void *data;         // its first element, as its device addresses it
  const char *device; // as for mw_use; NULL is the current one
  // "f32", or i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f64 e4m3 e5m2 bool c64 c128; a vector, matrix
  // or quaternion, such as "vec3", "mat4d" or "quat"; or a name from mw_struct_define.
  const char *type;
  int rank; // from 1 to MW_MAX_RANK
  int64_t shape[MW_MAX_RANK];
  // These two are only ever outputs.
  uint64_t bytes;
  void *host; // where the host can reach the elements, or NULL if it cannot
} mw_array;

enum {
  // No script, kernel or call may write the elements.
  MW_READ_ONLY = 1,
};

// An array with any strides. Later versions may add fields at its end, for which 0 means what it
// does now; so start from `mw_strided_array array = {sizeof array}`.
typedef struct {
  size_t size; // of this struct. The host sets it, even for an output
  void *data;  // the element whose indices are all 0, which a negative stride makes not the lowest
  const char *device, *type; // as in mw_array
  int rank;                  // from 1 to MW_MAX_STRIDED_RANK
  unsigned flags;            // 0 or MW_READ_ONLY
  int64_t shape[MW_MAX_STRIDED_RANK];
  int64_t strides[MW_MAX_STRIDED_RANK]; // in bytes; they may be negative or 0
  // These two are only ever outputs.
  uint64_t bytes; // of the elements, without the gaps
  void *host;     // where the host can reach `data`, or NULL if it cannot
} mw_strided_array;

// Makes a buffer that holds a copy of the host memory at `array->data`, or zeros if that is NULL.
MW_API mw_status mw_buffer_new(mw_state *state, const mw_array *array, mw_buffer **buffer);
// The same, from host memory with any strides. The buffer has no gaps.
MW_API mw_status mw_buffer_new_strided(mw_state *state, const mw_strided_array *array,
                                       mw_buffer **buffer);

// Makes a buffer of the memory at `array->data` itself: host memory on `cpu`, `sim` and `lua`, and
// device or pinned memory on `cuda`. `release`, which may be NULL, is called once when no handle,
// script or kernel needs the memory, and not if this fails. It is bound by the rules of mw_output.
MW_API mw_status mw_buffer_lend(mw_state *state, const mw_array *array, void (*release)(void *user),
                                void *user, mw_buffer **buffer);
// The same with strides, which are multiples of the size of an element's largest real number.
// The gaps are never touched. The buffer is read-only if its elements may overlap each other.
MW_API mw_status mw_buffer_lend_strided(mw_state *state, const mw_strided_array *array,
                                        void (*release)(void *user), void *user,
                                        mw_buffer **buffer);

// Lends a row-major tensor in CPU or CUDA memory, which has at most MW_MAX_RANK axes and is not
// complex. On success, and only then, Moonwarp owns it and will call its deleter. Work that writes
// it must be done, or be on the lent stream.
MW_API mw_status mw_buffer_from_dlpack(mw_state *state, struct DLManagedTensor *tensor,
                                       mw_buffer **buffer);
// The same for any tensor that mw_buffer_lend_strided could take.
MW_API mw_status mw_buffer_from_dlpack_strided(mw_state *state, struct DLManagedTensor *tensor,
                                               mw_buffer **buffer);
// The same for a tensor of DLPack 1.x, which may be read-only.
MW_API mw_status mw_buffer_from_dlpack_versioned(mw_state *state,
                                                 struct DLManagedTensorVersioned *tensor,
                                                 mw_buffer **buffer);

// Waits as mw_buffer_wait does for a write, and makes a tensor of the same memory and strides. The
// memory lasts until the tensor's deleter is called, which any thread may do, even after the state
// closes. It refuses a read-only buffer, and structs. A vector's or a matrix's numbers become the
// tensor's last axes.
MW_API mw_status mw_buffer_to_dlpack(mw_buffer *buffer, struct DLManagedTensor **tensor);
// The same as a tensor of DLPack 1.1, which is read-only if the buffer is.
MW_API mw_status mw_buffer_to_dlpack_versioned(mw_buffer *buffer,
                                               struct DLManagedTensorVersioned **tensor);

// Describes the buffer. The pointers hold until it is dropped or its device is reset, even if the
// script frees it or the state closes. It waits only if an expression has yet to read the memory.
// It refuses a buffer that has gaps or more than MW_MAX_RANK axes, or is read-only.
MW_API mw_status mw_buffer_describe(mw_buffer *buffer, mw_array *array);
// The same for any buffer.
MW_API mw_status mw_buffer_describe_strided(mw_buffer *buffer, mw_strided_array *array);

// Waits until the host may read the buffer's memory, or with `writing` also write it.
MW_API mw_status mw_buffer_wait(mw_buffer *buffer, bool writing);

// Each waits, and copies between host memory and a buffer on any device. `offset` counts bytes,
// of the elements in row-major order as if they had no gaps.
MW_API mw_status mw_buffer_read(mw_buffer *buffer, uint64_t offset, void *to, uint64_t bytes);
MW_API mw_status mw_buffer_write(mw_buffer *buffer, uint64_t offset, const void *from,
                                 uint64_t bytes);

// Each gives up the handle, which may be NULL or have outlived its state. After a drop the script
// may go on using the buffer. A free is also `b:free()`: the script's references become errors, and
// lent memory is released before it returns, unless a plan, a tensor or another handle holds it.
MW_API void mw_buffer_drop(mw_buffer *buffer);
MW_API void mw_buffer_free(mw_buffer *buffer);

// ---- Hosts that use Lua's own API ----

// Opens the `moonwarp` module in a Lua 5.4 state, as any `luaopen_` function does. It may raise.
MW_API int luaopen_moonwarp(struct lua_State *L);
// The same for `moonwarp.kernels` and `moonwarp.mpi`, so that `require` finds either one first.
MW_API int luaopen_moonwarp_kernels(struct lua_State *L);
MW_API int luaopen_moonwarp_mpi(struct lua_State *L);

// The state of any coroutine of a Lua in which the module is open, and otherwise NULL.
MW_API mw_state *mw_state_of(struct lua_State *L);
// The state's main Lua thread, for instance to register the host's functions in.
MW_API struct lua_State *mw_lua(mw_state *state);

// Pushes a value, or on failure nothing.
MW_API mw_status mw_push(struct lua_State *L, const mw_value *value);
// Reads the value at `index`. The caller owns a buffer; a string lasts as long as the Lua value.
MW_API mw_status mw_get(struct lua_State *L, int index, mw_value *value);

#ifdef __cplusplus
}
#endif

#endif
