// The inner loops of matrix products, for three types and each width of vector.
#ifndef DEVICES_CPU_MULTIPLY_H
#define DEVICES_CPU_MULTIPLY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  void *start;
  int64_t down, across, next; // elements to the next row, column, and matrix of a batch
} cpu_matrix;

// out = a * b, or out += a * b. No size is 0.
typedef struct {
  cpu_matrix out, a, b;
  int64_t rows, inner, columns;
  int64_t count; // of such products, which is 1 but for `in_place`
  bool adds;
} cpu_piece;

enum {
  CPU_TILE_ROWS = 6,          // of `out`, whose sums are in registers together
  CPU_PANEL_BYTES = 256,      // a multiple of the width of every such tile
  CPU_STAGED_ROWS = 48,       // of an `a` that is read across its rows
  CPU_STREAMS = 8,            // rows of a wide `b` that are best read side by side, in place
  CPU_DEPTH = 384,            // the most `inner` of a piece, but for `by_dots`
  CPU_NEAR_BYTES = 32768,     // of a `b` that stays in the nearest cache as it is
  CPU_COPY_BYTES = 384 << 10, // the most that `b` may take: a good part of a second-level cache
  CPU_MULTIPLY_SCRATCH_BYTES = CPU_COPY_BYTES + CPU_STAGED_ROWS * CPU_DEPTH * sizeof(double),
};

// `scratch` has CPU_MULTIPLY_SCRATCH_BYTES, and is aligned to 64.
typedef void (*cpu_multiply)(const cpu_piece *piece, void *scratch);

// In each, an element's sum does not depend on where in the piece it lies.
typedef struct {
  // For any factors, if out.across is 1. `b`, with its rows rounded up to CPU_PANEL_BYTES, must fit
  // CPU_COPY_BYTES.
  cpu_multiply by_panels;
  // For a `b` of any width that is not worth copying, if out.across and b.across are 1.
  cpu_multiply in_place;
  // For a few columns, if a.across is 1. `b` must fit CPU_COPY_BYTES.
  cpu_multiply by_dots;
} cpu_multipliers;

typedef struct {
  const char *name;                       // "AVX2"
  int bytes;                              // in a vector
  const cpu_multipliers *f32, *f64, *u32; // the last serves i32 too, as both wrap
} cpu_vectors;

// Those that this processor has, widest first. The list ends with one that has no name.
const cpu_vectors *cpu_list_vectors(void);

#endif
