// Adds a product of tiles to a tile, with the loops of multiply.h.
#include "devices/cpu/tiles.h"

#include <math.h>
#include <string.h>

enum { FEW = 4 }; // rows or columns, which are too few to pay for a copy of the other factor

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static mw_matrix transposed(mw_matrix m) {
  return (mw_matrix){m.start, m.columns, m.rows, m.across, m.down};
}

// The part from a row and a column on.
static cpu_matrix part_of(mw_matrix m, int64_t top, int64_t left, int64_t size) {
  return (cpu_matrix){(char *)m.start + (top * m.down + left * m.across) * size, m.down, m.across,
                      0};
}

static void multiply(const cpu_multipliers *own, mw_matrix sum, mw_matrix a, mw_matrix b,
                     int64_t size, void *scratch) {
  int64_t inner = least(a.columns, b.rows);
  bool is_small = a.across == 1 && b.down > 0 && b.down <= CPU_NEAR_BYTES / size / inner;
  cpu_multiply method = own->by_panels;
  if (a.rows <= FEW && a.rows < b.columns && b.down == 1) {
    mw_matrix first = a;
    sum = transposed(sum);
    a = transposed(b);
    b = transposed(first);
    method = own->by_dots;
  } else if (b.columns <= FEW && a.across == 1) {
    method = own->by_dots;
  } else if (b.across == 1 && (a.rows <= 2 * CPU_TILE_ROWS || is_small)) {
    method = own->in_place;
  }
  int64_t width = CPU_COPY_BYTES / CPU_DEPTH / size;
  for (int64_t left = 0; left < b.columns; left += width) {
    for (int64_t k = 0; k < inner; k += CPU_DEPTH) {
      method(&(cpu_piece){part_of(sum, 0, left, size), part_of(a, 0, k, size),
                          part_of(b, k, left, size), a.rows, least(CPU_DEPTH, inner - k),
                          least(width, b.columns - left), .count = 1, .adds = true},
             scratch);
    }
  }
}

// Vectors would gain little, as most processors cannot multiply those of 64-bit integers.
static void multiply_wide(mw_matrix sum, mw_matrix a, mw_matrix b) {
  const uint64_t *x = a.start, *y = b.start;
  uint64_t *out = sum.start;
  for (int64_t i = 0; i < a.rows; i++)
    for (int64_t k = 0; k < least(a.columns, b.rows); k++)
      for (int64_t j = 0; j < b.columns; j++)
        out[i * sum.down + j] += x[i * a.down + k * a.across] * y[k * b.down + j * b.across];
}

// Whether the floats of a part are all finite. Adding 1 to an exponent that is full carries into
// the sign's bit, so those that lie together are tested as words.
static bool is_finite(cpu_matrix m, int64_t rows, int64_t columns, int64_t size) {
  typedef uint64_t words __attribute__((vector_size(16), aligned(4), may_alias));
  if (m.across != 1 && m.down == 1) {
    int64_t lines = columns;
    m = (cpu_matrix){m.start, m.across, 1, 0};
    columns = rows;
    rows = lines;
  }
  uint64_t ones = size == 4 ? 0x0080000000800000 : 0x0010000000000000;
  uint64_t signs = size == 4 ? 0x8000000080000000 : 0x8000000000000000;
  int64_t each = (int64_t)sizeof(words) / size, whole = m.across == 1 ? columns & -each : 0;
  words carries = {0};
  for (int64_t i = 0; i < rows; i++) {
    const char *line = (char *)m.start + i * m.down * size;
    for (int64_t at = 0; at < whole * size; at += sizeof(words))
      carries |= (*(const words *)(line + at) & (signs - ones)) + ones;
    for (int64_t j = whole; j < columns; j++) {
      const void *element = line + j * m.across * size;
      if (!isfinite(size == 4 ? *(const float *)element : *(const double *)element)) return false;
    }
  }
  return !((carries[0] | carries[1]) & signs);
}

// The zeros that `b` stands for past its edges add nothing, unless they meet an infinity or a NaN.
static void multiply_padding(mw_matrix sum, mw_matrix a, mw_matrix b, int64_t size) {
  int64_t inner = least(a.columns, b.rows), first = b.columns < sum.columns ? 0 : inner;
  if (first == a.columns || is_finite(part_of(a, 0, first, size), a.rows, a.columns - first, size))
    return;
  for (int64_t i = 0; i < a.rows; i++) {
    if (is_finite(part_of(a, i, first, size), 1, a.columns - first, size)) continue;
    bool is_whole_row = !is_finite(part_of(a, i, inner, size), 1, a.columns - inner, size);
    for (int64_t j = is_whole_row ? 0 : b.columns; j < sum.columns; j++) {
      void *element = part_of(sum, i, j, size).start;
      if (size == 4)
        *(float *)element = NAN;
      else
        *(double *)element = NAN;
    }
  }
}

void cpu_tile_product(const mw_task *task, mw_type type, const mw_matrix matrices[3]) {
  mw_matrix sum = matrices[0], a = matrices[1], b = matrices[2];
  int64_t size = type == MW_F64 || type == MW_I64 ? 8 : 4;
  if (a.start == sum.start || b.start == sum.start) {
    void *copy = (char *)task->scratch + CPU_MULTIPLY_SCRATCH_BYTES;
    memcpy(copy, sum.start, (size_t)(sum.rows * sum.columns * size));
    if (a.start == sum.start) a.start = copy;
    if (b.start == sum.start) b.start = copy;
  }
  const cpu_vectors *vectors = cpu_list_vectors();
  bool is_float = type == MW_F32 || type == MW_F64;
  const cpu_multipliers *own = !is_float ? vectors->u32 : size == 4 ? vectors->f32 : vectors->f64;
  if (type == MW_I64)
    multiply_wide(sum, a, b);
  else if (a.rows && a.columns && b.rows)
    multiply(own, sum, a, b, size, task->scratch);
  if (!is_float) return;
  multiply_padding(sum, a, b, size);
  multiply_padding(transposed(sum), transposed(b), transposed(a), size);
}
