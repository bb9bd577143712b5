// The life of the host's buffer handles, which may end on any thread and outlast their state.
//
// Any thread may list a handle as retired, but only one at a time may use the runtime to dispose of
// it: the state's own, or after the state has closed whichever set `disposing`. The state is
// destroyed by whoever finds it closed with no handle left.
#include "embed/embed.h"

#include <stdlib.h>

mw_buffer *embed_handle_init(void *block, mw_state *state, const rt_view *view) {
  mw_buffer *buffer = block;
  buffer->state = state;
  buffer->view = *view;
  rt_memory_hold(view->memory);
  pthread_mutex_lock(&state->lock);
  state->handle_count++;
  pthread_mutex_unlock(&state->lock);
  return buffer;
}

// With the lock held. It is let go meanwhile, as a release callback may give up more handles, or
// wait for a lock of the host's.
static void dispose_retired(mw_state *state) {
  BASE_STANDARD_FLOATS;
  state->disposing = true;
  for (mw_buffer *buffer; (buffer = state->retired); state->handle_count--) {
    state->retired = buffer->next_retired;
    pthread_mutex_unlock(&state->lock);
    if (buffer->frees) rt_memory_free(buffer->view.memory);
    rt_memory_let_go(buffer->view.memory);
    free(buffer);
    pthread_mutex_lock(&state->lock);
  }
  state->disposing = false;
}

// With the lock held, which it lets go. The state may be gone after it.
static void finish(mw_state *state, bool may_dispose) {
  bool disposes = may_dispose && !state->disposing;
  if (disposes) dispose_retired(state);
  bool is_last = disposes && state->closed && !state->handle_count;
  pthread_mutex_unlock(&state->lock);
  if (is_last) embed_destroy(state);
}

void embed_handles_sweep(mw_state *state) {
  pthread_mutex_lock(&state->lock);
  finish(state, true);
}

bool embed_handles_remain(mw_state *state) {
  pthread_mutex_lock(&state->lock);
  bool remain = state->handle_count > 0;
  pthread_mutex_unlock(&state->lock);
  return remain;
}

void embed_handles_close(mw_state *state) {
  pthread_mutex_lock(&state->lock);
  state->closed = true;
  finish(state, true);
}

static void retire(mw_buffer *buffer, bool on_own_thread) {
  mw_state *state = buffer->state;
  pthread_mutex_lock(&state->lock);
  buffer->next_retired = state->retired;
  state->retired = buffer;
  finish(state, state->closed || (on_own_thread && !state->in_callback));
}

void embed_handle_retire(mw_buffer *buffer) { retire(buffer, false); }

void mw_buffer_drop(mw_buffer *buffer) {
  if (buffer) retire(buffer, true);
}

void mw_buffer_free(mw_buffer *buffer) {
  if (!buffer) return;
  // A result that cannot be computed now is lost with its input, and the script hears of that.
  if (*rt_memory_readers(buffer->view.memory)) {
    base_error earlier = buffer->state->failure;
    embed_settle(buffer);
    buffer->state->failure = earlier;
  }
  buffer->frees = true;
  retire(buffer, true);
}
