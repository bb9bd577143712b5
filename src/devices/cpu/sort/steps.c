// The list of the sets of steps, and the table that the vector ones share.
#include "devices/cpu/sort/steps.h"

const sort_steps *const sort_all_steps[] = {
#if defined(__x86_64__)
    &sort_avx512, &sort_avx2,
#elif defined(__aarch64__)
    &sort_neon,
#endif
    &sort_portable, NULL};

#define PLACE(set, lane)                                                                           \
  ((set) >> (lane)&1 ? 8 - __builtin_popcount((set) >> (lane))                                     \
                     : __builtin_popcount(~(set) & ((1 << (lane)) - 1)))
#define LANE(set, lane) ((uint32_t)(lane) << 4 * PLACE(set, lane))
#define SET(s)                                                                                     \
  (LANE(s, 1) | LANE(s, 2) | LANE(s, 3) | LANE(s, 4) | LANE(s, 5) | LANE(s, 6) | LANE(s, 7))
#define SETS_4(s) SET(s), SET((s) + 1), SET((s) + 2), SET((s) + 3)
#define SETS_16(s) SETS_4(s), SETS_4((s) + 4), SETS_4((s) + 8), SETS_4((s) + 12)
#define SETS_64(s) SETS_16(s), SETS_16((s) + 16), SETS_16((s) + 32), SETS_16((s) + 48)

const uint32_t sort_lanes_apart[256] = {SETS_64(0), SETS_64(64), SETS_64(128), SETS_64(192)};
