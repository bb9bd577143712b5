// Adds a product of tiles to a tile, with the loops of multiply.h.
#include "devices/cpu/tiles.h"

#include <math.h>
#include <string.h>

enum { FEW = 4 }; // rows or columns, which are too few to pay for a copy of the other factor

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static mw_matrix transposed(mw_matrix m) {
  return (mw_matrix){m.start, m.columns, m.rows, m.across, m.down};
}

// The part from a row and a column on. An axis of one element is given the best stride.
static cpu_matrix part_of(mw_matrix m, int64_t top, int64_t left, int64_t size) {
  return (cpu_matrix){(char *)m.start + (top * m.down + left * m.across) * size,
                      m.rows > 1 ? m.down : 1, m.columns > 1 ? m.across : 1, 0};
}

static void multiply(const cpu_multipliers *own, mw_matrix sum, mw_matrix a, mw_matrix b,
                     int64_t size, void *scratch) {
  int64_t inner = least(a.columns, b.rows);
  bool has_few_rows = a.rows <= FEW && a.rows < b.columns && b.down == 1 && b.across != 1;
  if (has_few_rows) {
    mw_matrix first = a;
    sum = transposed(sum);
    a = transposed(b);
    b = transposed(first);
  }
  bool is_small = b.down > 0 && inner * b.down * size <= 32768 && a.across == 1;
  cpu_multiply method = own->by_panels;
  if (has_few_rows || (b.columns <= FEW && a.across == 1))
    method = own->by_dots;
  else if (b.across == 1 && (a.rows <= 2 * CPU_TILE_ROWS || is_small))
    method = own->in_place;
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

static bool is_finite(mw_matrix m, int64_t row, int64_t from, int64_t end, mw_type type) {
  bool all = true;
  for (int64_t at = row * m.down + from * m.across; from < end; from++, at += m.across)
    all &= type == MW_F32 ? isfinite(((float *)m.start)[at]) : isfinite(((double *)m.start)[at]);
  return all;
}

// The zeros that `b` stands for past its edges add nothing, unless they meet an infinity or a NaN.
static void multiply_padding(mw_matrix sum, mw_matrix a, mw_matrix b, mw_type type) {
  int64_t inner = least(a.columns, b.rows);
  if (inner == a.columns && b.columns == sum.columns) return;
  for (int64_t i = 0; i < a.rows; i++) {
    int64_t j = sum.columns;
    if (!is_finite(a, i, inner, a.columns, type))
      j = 0;
    else if (b.columns < sum.columns && !is_finite(a, i, 0, inner, type))
      j = b.columns;
    for (int64_t at = i * sum.down + j * sum.across; j < sum.columns; j++, at += sum.across) {
      if (type == MW_F32)
        ((float *)sum.start)[at] = NAN;
      else
        ((double *)sum.start)[at] = NAN;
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
  if (type == MW_I64)
    multiply_wide(sum, a, b);
  else if (a.rows > 0)
    multiply(type == MW_F32   ? vectors->f32
             : type == MW_F64 ? vectors->f64
                              : vectors->u32,
             sum, a, b, size, task->scratch);
  if (type != MW_F32 && type != MW_F64) return;
  multiply_padding(sum, a, b, type);
  multiply_padding(transposed(sum), transposed(b), transposed(a), type);
}
