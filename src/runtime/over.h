// Lays a launch's grid over the shape of its `over`.
#ifndef RUNTIME_OVER_H
#define RUNTIME_OVER_H

#include "runtime/kernel.h"

typedef struct {
  abi_spread spread;
  uint64_t cover[3];
  const uint32_t *block;
} rt_spreading;

// `block` is the config's, or the default for its rank, and `cluster` may be NULL. Unless it
// `may_choose`, as for a kernel that calls mw.index, the result is the cover of the same axes.
bool rt_spread_over(const rt_config *config, const rt_limits *limits, const uint32_t *block,
                    const uint32_t *cluster, bool may_choose, rt_spreading *out, base_error *error);

#endif
