// The record of a pending result, which pending.c and settle.c share.
#ifndef BIND_PENDING_H
#define BIND_PENDING_H

#include "bind/buffer.h"

#include <string.h>

typedef struct bind_pending pending;

// A place in a list.
typedef struct entry {
  struct entry *next;
  void **link; // what points to it; NULL if it is in no list
  pending *of;
} entry;

typedef struct {
  entry entry; // among the readers of its memory
  rt_view view;
} reading;

// It is one block, which has the readings, inputs and steps after it.
struct bind_pending {
  entry entry;        // in one of the state's two lists
  bind_buffer *owner; // NULL once that has been computed, freed or collected
  bind_state *state;
  rt_device *device;
  rt_origin origin; // the line that made it
  size_t size;
  int references, reading_count;
  bool is_consumed;
  bool is_burden;        // see bind_settle_burdens
  int uses;              // of its oldest steps by kernels, counting as one those of a single launch
  uint64_t earlier_cuts; // the state's `cuts` when it was made
  uint64_t family;       // the same for results that grew from one
  uint64_t last_used;    // the state's `fused_launches` at its last use
  fusion_recipe recipe;
  reading readings[];
};

static inline void enter(void **list, entry *added, pending *of) {
  *added = (entry){*list, list, of};
  if (added->next) added->next->link = (void **)&added->next;
  *list = added;
}

static inline void leave(entry *removed) {
  if (!removed->link) return;
  memcpy(removed->link, &removed->next, sizeof(void *));
  if (removed->next) removed->next->link = removed->link;
  removed->link = NULL;
}

static inline void move_to(void **list, entry *moved) {
  leave(moved);
  enter(list, moved, moved->of);
}

// The stack must have room for two values.
static inline int call_protected(lua_State *L, lua_CFunction function, void *argument) {
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, argument);
  return lua_pcall(L, 1, 0, 0);
}

// Whether it is large, and far larger than what it reads, as an outer product is. To keep such a
// result could take any amount of memory, and to compute it again reads little.
bool bind_is_vast(const pending *result);

#endif
