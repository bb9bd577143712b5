// What C code generated for a kernel shares with the device that runs it. The device includes this
// file, and the compiler copies it to the head of each program, so it needs no other header.
#ifndef MW_BLOCK_INC
#define MW_BLOCK_INC

enum { MW_WARP = 32, MW_MAX_WARPS = 32, MW_RETURNED = -1 };

// What a paused thread waits for. Those from MW_SYNC_WARP on involve only its warp.
typedef enum {
  MW_POLL,
  MW_SYNC_GRID,
  MW_SYNC_CLUSTER,
  MW_SYNC_BLOCK,
  MW_BLOCK_SUM, // these three, and a warp's, are in the order of mw_combination
  MW_BLOCK_MIN,
  MW_BLOCK_MAX,
  MW_BLOCK_SCAN,
  MW_SYNC_WARP,
  MW_SHUFFLE, // gives the value of lane `source`, or keeps its own if that lane is absent
  MW_VOTE,    // gives the ballot, and leaves the lanes that voted in `mask`
  MW_ACTIVE_MASK,
  MW_WARP_SUM,
  MW_WARP_MIN,
  MW_WARP_MAX,
  MW_WARP_SCAN,
  MW_WAIT_COUNT
} mw_wait;

typedef enum { MW_I32, MW_U32, MW_I64, MW_F32, MW_F64 } mw_type;
typedef enum { MW_SUM, MW_MIN, MW_MAX } mw_combination;
typedef enum { MW_INCLUSIVE, MW_EXCLUSIVE, MW_TOTAL, MW_SCAN_RESULTS } mw_scan_result;

// A width of lanes that divides a warp, even where no check has refused any other.
static inline int mw_group_width(int width) { return 1 << __builtin_ctz(width | MW_WARP); }

#define MW_SUM_OF(a, b) ((a) + (b))
#define MW_MIN_OF(a, b) (((b) < (a)) | ((a) != (a)) ? (b) : (a))
#define MW_MAX_OF(a, b) (((b) > (a)) | ((a) != (a)) ? (b) : (a))

// Sets `result` from the `values` whose bits are set in `lanes`, of which there is at least one.
// It goes down each lane's column of warps, and then as a tree across the lanes.
#define MW_COMBINE(result, how, type, values, lanes, warps)                                        \
  do {                                                                                             \
    const type *mw_row = (const type *)(values);                                                   \
    int mw_lead = 0;                                                                               \
    while (!(lanes)[mw_lead]) mw_lead++;                                                           \
    type mw_column[MW_WARP], mw_none = (type)-0.0;                                                 \
    if (MW_##how != MW_SUM) mw_none = mw_row[MW_WARP * mw_lead + __builtin_ctz((lanes)[mw_lead])]; \
    for (int mw_n = 0; mw_n < MW_WARP; mw_n++) mw_column[mw_n] = mw_none;                          \
    for (int mw_k = 0; mw_k < (warps); mw_k++, mw_row += MW_WARP) {                       \
      unsigned mw_rest = (lanes)[mw_k];                                                         \
      for (int mw_n = 0; mw_rest == ~0U && mw_n < MW_WARP; mw_n++)                                 \
        mw_column[mw_n] = MW_##how##_OF(mw_column[mw_n], mw_row[mw_n]);                            \
      for (mw_rest = mw_rest == ~0U ? 0 : mw_rest; mw_rest; mw_rest &= mw_rest - 1) {              \
        const int mw_n = __builtin_ctz(mw_rest);                                                   \
        mw_column[mw_n] = MW_##how##_OF(mw_column[mw_n], mw_row[mw_n]);                            \
      }                                                                                            \
    }                                                                                              \
    _Pragma("GCC unroll 5") for (int mw_half = MW_WARP / 2; mw_half; mw_half /= 2) {               \
      _Pragma("GCC unroll 1") for (int mw_n = 0; mw_n < mw_half; mw_n++) mw_column[mw_n] =         \
          MW_##how##_OF(mw_column[mw_n], mw_column[mw_n + mw_half]);                               \
    }                                                                                              \
    (result) = mw_column[0];                                                                       \
  } while (0)

typedef union {
  int i32;
  unsigned u32;
  long long i64;
  float f32;
  double f64;
} mw_value;

// A place in the code where a thread hands control back to the device.
typedef struct {
  mw_wait wait;
  mw_type type; // of the value that a reduction takes
  const char *name;
  int site; // the program's, which has its file and line
} mw_pause;

typedef struct {
  union {
    mw_value value; // what it brings to a meeting, and then what it takes away
    mw_value scanned[MW_SCAN_RESULTS];
  };
  int at; // 0 before it starts, then 1 + the number of its pause, or MW_RETURNED
  unsigned mask;
  union {
    int source; // for a shuffle
    int width;  // for a reduction or a scan; 0 if none was given
  };
} mw_thread;

typedef struct {
  void *start;
  long long rows, columns, down, across; // the last two are strides, in elements
} mw_matrix;

// Some blocks for the code to run: `count` of them from `index` on, along x. Code that pauses is
// given one at a time, and runs each `ready` thread until it pauses or returns.
typedef struct mw_task mw_task;
struct mw_task {
  void *const *params;
  const volatile unsigned *stop; // once it is not 0, the code returns soon
  void *frame, *dynamic_shared;  // each is aligned to 64 bytes
  unsigned grid[3], block[3], index[3], count, cluster_rank;
  mw_thread *threads;
  unsigned ready[MW_MAX_WARPS];
  void (*fault)(const mw_task *task, int thread, int site, long long first, long long second);
  void (*print)(const mw_task *task, int site, int count, const long long *values);
  // Combines those elements of `values` whose bits are set in `lanes`.
  mw_value (*reduce)(mw_combination how, mw_type type, const void *values, const unsigned *lanes,
                     int warps);
  // Does so in order, within each run of `width` elements, and gives every element its result. For
  // MW_TOTAL, `results` may be null. Returns the total of the last run.
  mw_value (*scan)(mw_combination how, mw_type type, const void *values, const unsigned *lanes,
                   int warps, int width, mw_scan_result wanted, void *results);
  // Adds to the first matrix, which is dense, the product of the other two. Those may be smaller
  // than it needs, and then have zeros past their edges. One may be the first itself.
  void (*product)(const mw_task *task, mw_type type, const mw_matrix matrices[3]);
  void *launch, *scratch; // the device's own
};

// The one symbol that a program exports, as `mw_program`.
typedef struct {
  // The second is null, or does the same as the first by another schedule, which may be faster.
  void (*runs[2])(mw_task *task);
  unsigned long long frame_bytes;
  const mw_pause *pauses; // null if the code neither pauses nor needs its cluster
  int loops; // whether it has any, which makes its running time unknown
} mw_code;

#endif
