// What loading, saving and showing buffers share.
#ifndef BIND_FILES_H
#define BIND_FILES_H

#include "bind/bind.h"

// Data passes between a file and a device in pieces of this size.
enum { BIND_CHUNK_BYTES = 1 << 20 };

static inline size_t bind_chunk_size(const rt_view *view, uint64_t offset) {
  return view->bytes - offset < BIND_CHUNK_BYTES ? view->bytes - offset : BIND_CHUNK_BYTES;
}

// The path at `index`. Raises in restricted mode, and on a NUL.
const char *bind_check_path(lua_State *L, const bind_state *state, int index);

// Records errno as the failure and returns false.
bool bind_fail_errno(base_error *error);

// Raises "cannot VERB 'PATH': cause", or a kernel's fault as it is.
int bind_raise_for_file(lua_State *L, const char *verb, const char *path, base_error *error);

int bind_load(lua_State *L); // mw.load(path [, type])

#endif
