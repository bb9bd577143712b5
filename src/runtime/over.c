// Lays a launch's grid over the shape of its `over`. Most shapes get the cover of the same axes,
// where a thread's indices cost nothing. The others get the first of these that suits them:
//
//   {3, 1000000}    blocks that are one row, since the default's would be mostly idle
//   {1000000, 3}    one line of threads, each of which divides to find its indices
//   {2000000, 64}   with a block given, one line of those blocks, since y has at most 65535
//
// So a kernel has at most three variants, whatever its sizes.
#include "runtime/over.h"

enum { FEW_THREADS = 1 << 14 }; // so many idle ones are not worth another variant

static const uint32_t row_block[3] = {256, 1, 1};

static uint64_t blocks_for(uint64_t threads, uint32_t block) {
  return threads / block + (threads % block != 0);
}

static bool fits(const rt_limits *limits, const uint64_t cover[3], const uint32_t block[3]) {
  for (int axis = 0; axis < 3; axis++)
    if (cover[axis] > (uint64_t)limits->max_grid[axis] * block[axis]) return false;
  return true;
}

// Whether the grid fits, and no more than about a third of its threads are idle.
static bool suits(const rt_limits *limits, const uint64_t cover[3], const uint32_t block[3]) {
  if (!fits(limits, cover, block)) return false;
  double busy = 1, all = 1;
  for (int axis = 0; axis < 3; axis++) {
    busy *= (double)cover[axis];
    all *= (double)(blocks_for(cover[axis], block[axis]) * block[axis]);
  }
  return all <= 1.5 * busy + FEW_THREADS;
}

// Sets the threads along x, y and z, and returns false if there are too many to count.
static bool match_cover(const rt_config *config, uint64_t cover[3]) {
  int64_t count = 1;
  bool overflows = false;
  cover[0] = cover[1] = cover[2] = 1;
  for (int axis = config->cover_rank - 1, along = 0; axis >= 0; axis--, along += along < 2) {
    if (!config->cover[axis]) {
      cover[0] = cover[1] = cover[2] = 0;
      return true;
    }
    overflows |= __builtin_mul_overflow(count, config->cover[axis], &count);
    cover[along] *= config->cover[axis];
  }
  return !overflows;
}

// Threads along an axis that the shape lacks would repeat the indices of others.
static bool check_axes(const char *what, const uint32_t *size, int rank, base_error *error) {
  for (int axis = 1; size && axis < 3; axis++)
    if (axis >= rank && size[axis] > 1)
      return base_fail(error, BASE_INVALID, "%s %c is %u, but 'over' has only %s", what,
                       "xyz"[axis], size[axis], rank == 1 ? "1 axis" : "2 axes");
  return true;
}

bool rt_spread_over(const rt_config *config, const rt_limits *limits, const uint32_t *block,
                    const uint32_t *cluster, bool may_choose, rt_spreading *out,
                    base_error *error) {
  uint64_t *cover = out->cover;
  int rank = config->cover_rank;
  out->spread = ABI_SPREAD_AXES;
  out->block = block;
  if (!match_cover(config, cover))
    return base_fail(error, BASE_INVALID, "'over' has more than 2^63 elements");
  if (!may_choose) return true;
  if (!check_axes("block", block, rank, error) || !check_axes("cluster", cluster, rank, error))
    return false;
  bool has_block = config->block[0];
  if (rank == 1 || cluster || (has_block ? fits : suits)(limits, cover, block)) return true;
  if (has_block) {
    uint64_t lines = blocks_for(cover[1], block[1]) * blocks_for(cover[2], block[2]);
    cover[0] = blocks_for(cover[0], block[0]) * lines;
    // One that is past the limit is refused for its number of blocks, which must not wrap.
    cover[0] = (cover[0] < UINT32_MAX ? cover[0] : UINT32_MAX) * block[0];
    out->spread = ABI_SPREAD_BLOCKS;
  } else {
    out->block = row_block;
    if (suits(limits, cover, row_block)) return true;
    cover[0] *= cover[1] * cover[2];
    out->spread = ABI_SPREAD_THREADS;
  }
  cover[1] = cover[2] = 1;
  return true;
}
