// The keys of a launch config, for the files that read and show one.
#ifndef BIND_CONFIG_H
#define BIND_CONFIG_H

#include "bind/core.h"

// Their places in bind_config_keys. The attributes follow in their order.
enum {
  CONFIG_COVER,
  CONFIG_GRID,
  CONFIG_BLOCK,
  CONFIG_OVER,
  CONFIG_SHARED,
  CONFIG_STREAM,
  CONFIG_ATTRIBUTES
};

// Reads a plain table of config keys over what `config` has.
void bind_config_read(lua_State *L, const bind_state *state, int index, rt_config *config);

// Whether the table at `index` has only a config's keys, and enough of them for a launch.
bool bind_resembles_config(lua_State *L, int index);

#endif
