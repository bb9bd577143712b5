// What the files of the buffer type share.
#ifndef BIND_BUFFER_H
#define BIND_BUFFER_H

#include "bind/core.h"
#include "fusion/recipe.h"

// The userdata. The result of an operator is *pending* at first: it has a recipe, and no memory.
typedef struct {
  rt_view view;
  struct bind_pending *pending;
  bool is_held, is_replaced, is_in_kernel; // for an array field: see element_array.h
} bind_buffer;

// As bind_blank_buffer, for a caller that has the state.
bind_buffer *bind_push_blank(lua_State *L, bind_state *state);
// The buffer at 1 of a method or metamethod, found the quick way.
const rt_view *bind_check_self(lua_State *L);
// Raises if a buffer cannot be used, but leaves it pending if it is. Returns its device.
rt_device *bind_check_usable(lua_State *L, const bind_buffer *buffer);
// Raises if the buffer at `index` is an array field that a kernel read, and has been replaced.
void bind_check_attached(lua_State *L, int index);
// As bind_check_target, but the caller is to settle the readers.
const rt_view *bind_check_writable(lua_State *L, int index);
// Replaces the buffer at `index` with a dense copy on `device`.
void bind_replace_with_copy(lua_State *L, int index, rt_device *device);
// Pushes a list, as of a shape.
void bind_push_axes(lua_State *L, int rank, const int64_t *numbers);
// Pushes a buffer for a view of the memory of the buffer at 1. Returns 1.
int bind_push_part(lua_State *L, const rt_view *part);
// Pushes an element of such a view that has one axis. Returns 1.
int bind_push_element_at(lua_State *L, const rt_view *view, lua_Integer at);
// Pushes the bytes of the table at 2, which must have the shape of `view`.
const void *bind_push_table_bytes(lua_State *L, const rt_view *view);

// Adds the constructors to the module's table.
void bind_open_buffer_makers(lua_State *L);
int bind_buffer_totable(lua_State *L);
int bind_buffer_bytes(lua_State *L);
int bind_buffer_copy(lua_State *L);
extern const luaL_Reg bind_view_methods[], bind_copy_methods[];

// pending.c and settle.c. Those that compute a result may run Lua code.

// Gives a buffer, which has been described, a copy of the recipe that the operands have gone into.
// It runs no Lua code.
void bind_defer(lua_State *L, bind_state *state, bind_buffer *buffer, const fusion_recipe *recipe,
                rt_device *device, const fusion_operand *operands, int count);
const fusion_recipe *bind_recipe_of(const bind_buffer *buffer); // NULL if it is not pending
rt_device *bind_pending_device(const bind_buffer *buffer);
// Notes that its recipe has become part of another. Returns false if it should be computed
// instead: that has happened too often, or a long chain has been cut since it was made.
bool bind_reuse(const bind_buffer *buffer);
// After that, if a reduction is to run its steps: counts this against the results that already have
// them too, as the product has in `x * 2 + x:sum()`.
void bind_share_use(const bind_buffer *buffer);
// Computes it, if it is pending.
void bind_compute(lua_State *L, const bind_buffer *buffer);
// The same for one that must not stay pending, even if this fails.
void bind_compute_or_abandon(lua_State *L, const bind_buffer *buffer);
// The same, but one that its device has lost is abandoned instead.
void bind_settle_one(lua_State *L, const bind_buffer *buffer);
// Forgets its recipe, if it has one, which leaves it as if freed.
void bind_abandon(lua_State *L, bind_buffer *buffer);
// After its value has been stored in `view`: if that has changed an input, makes it a copy of
// `view`.
void bind_rebase(const bind_buffer *buffer, const rt_view *view);
// As bind_settle_readers, but leaves `kept` pending.
bool bind_settle_others(lua_State *L, bind_state *state, const rt_view *written,
                        const bind_buffer *kept);

// operand.c

// Reads the value at `index` as an operand, and runs no Lua code. False if it cannot be one. A plan
// that is being recorded keeps a param.
bool bind_read_operand(lua_State *L, bind_state *state, int index, fusion_operand *operand);
// The device of all the operands' buffers, and of `device` unless that is NULL. Raises if they
// differ.
rt_device *bind_common_device(lua_State *L, const fusion_operand *operands, int count,
                              rt_device *device);
// Notes that the pending operands have gone into the draft. If one has been fused too often, or the
// draft is too long, it computes one of them instead, and returns true.
bool bind_cut_chain(lua_State *L, bind_state *state, const fusion_draft *draft,
                    const fusion_operand *operands, int count);
// Pushes the bytes by which moonwarp.array.recipe knows a recipe.
void bind_push_steps(lua_State *L, const fusion_recipe *recipe);

// store.c

// A kernel that stores a value in each element of a view.
typedef struct {
  enum { BIND_EXPRESSION, BIND_COPY, BIND_FILL, BIND_MAP } purpose;
  rt_view out; // no input overlaps it, unless at the same places
  const fusion_recipe *recipe;
  rt_stream *stream;
  // To map, the function's place on the stack, and the steps that are its arguments.
  int function, argument_count;
  const uint8_t *arguments;
  bind_progress progress;
} bind_store;

// Launches it, after the caller has settled the readers of `out`. Or else it runs Lua code, as to
// compile, and returns false; the caller then checks and sets everything again, and tries again.
bool bind_try_store(lua_State *L, bind_state *state, bind_store *store);
// Whether a kernel could read an element of the recipe's inputs after another has written it.
bool bind_store_conflicts(const rt_view *out, const fusion_recipe *recipe);

#endif
