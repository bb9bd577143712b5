// The loops of multiply.h for one type and one width of vector. multiply.c includes this with:
//   NUMBER, BYTES the type of an element, and the size of a vector
//   WIDTH         the vectors in a row of a tile: 2, or 4 where there are 32 registers
//   KEEP_ORDER    a statement that no work may be moved across
//   TARGET        the attribute that allows the instructions
//   NAME(name)    a name of this inclusion's own
//   LOAD_FIRST(from, count), STORE_FIRST(to, count, value)   optional: moves of part of a vector
//   ZIP(a, b, half)   optional: that half of the lanes a[0], b[0], a[1], b[1]...
#define LANES ((int64_t)(BYTES / sizeof(NUMBER)))
#define PANEL (WIDTH * LANES)
#define INLINE TARGET static inline __attribute__((always_inline))
#define VECTOR NAME(vector)
#define QUAD NAME(quad)

typedef NUMBER VECTOR __attribute__((vector_size(BYTES), aligned(sizeof(NUMBER)), may_alias));
typedef NUMBER QUAD
    __attribute__((vector_size(4 * sizeof(NUMBER)), aligned(sizeof(NUMBER)), may_alias));

// These two touch no more than `count` elements. The other lanes are 0.
INLINE VECTOR NAME(load)(const NUMBER *from, int64_t count) {
  if (count >= LANES) return *(const VECTOR *)from;
#ifdef LOAD_FIRST
  return LOAD_FIRST(from, count);
#else
  VECTOR value = {0};
  UNROLL for (int i = 0; i < LANES - 1; i++) value[i] = i < count ? from[i] : 0;
  return value;
#endif
}

INLINE void NAME(store)(NUMBER *to, int64_t count, VECTOR value) {
  if (count >= LANES) {
    *(VECTOR *)to = value;
    return;
  }
#ifdef STORE_FIRST
  STORE_FIRST(to, count, value);
#else
  UNROLL for (int i = 0; i < LANES - 1; i++) if (i < count) to[i] = value[i];
#endif
}

// The tile of `rows` by `vectors` that starts at row `top`. Both are constants, so its sums stay in
// registers, and each step of the inner axis takes rows + vectors loads for rows * vectors
// multiply-adds. The piece is one panel, and its `b` can be read in whole vectors.
INLINE void NAME(tile)(const cpu_piece *piece, int64_t top, int rows, int vectors) {
  int64_t a_down = piece->a.down, a_across = piece->a.across, b_down = piece->b.down;
  int64_t out_down = piece->out.down, last = piece->columns - (vectors - 1) * LANES;
  const NUMBER *a = (const NUMBER *)piece->a.start + top * a_down, *b = piece->b.start;
  NUMBER *out = (NUMBER *)piece->out.start + top * out_down;
  VECTOR sums[CPU_TILE_ROWS][WIDTH];
  UNROLL for (int y = 0; y < rows; y++) {
    UNROLL for (int x = 0; x < vectors; x++) {
      sums[y][x] = (VECTOR){0};
      __builtin_prefetch(out + y * out_down + x * LANES, 1);
    }
  }
  for (int64_t k = 0; k < piece->inner; k++) {
    const VECTOR *terms = (const VECTOR *)(b + k * b_down);
    UNROLL for (int y = 0; y < rows; y++) {
      NUMBER factor = a[y * a_down + k * a_across];
      UNROLL for (int x = 0; x < vectors; x++) sums[y][x] += factor * terms[x];
      KEEP_ORDER;
    }
  }
  bool adds = piece->adds;
  UNROLL for (int y = 0; y < rows; y++) {
    UNROLL for (int x = 0; x < vectors; x++) {
      NUMBER *to = out + y * out_down + x * LANES;
      int64_t count = x == vectors - 1 ? last : LANES;
      if (adds) sums[y][x] += NAME(load)(to, count);
      NAME(store)(to, count, sums[y][x]);
    }
  }
}

INLINE void NAME(tiles)(const cpu_piece *piece, int vectors) {
  int64_t top = 0, rows = piece->rows;
  for (; top + CPU_TILE_ROWS <= rows; top += CPU_TILE_ROWS)
    NAME(tile)(piece, top, CPU_TILE_ROWS, vectors);
  for (; top + 2 <= rows; top += 2) NAME(tile)(piece, top, 2, vectors);
  if (top < rows) NAME(tile)(piece, top, 1, vectors);
}

TARGET static void NAME(panel)(const cpu_piece *piece) {
  switch ((piece->columns + LANES - 1) / LANES) {
  case 1: NAME(tiles)(piece, 1); break;
#if WIDTH == 4
  case 2: NAME(tiles)(piece, 2); break;
  case 3: NAME(tiles)(piece, 3); break;
#endif
  default: NAME(tiles)(piece, WIDTH);
  }
}

// Copies 4 x 4 elements whose columns have no gaps, to rows of a panel.
INLINE void NAME(turn)(const NUMBER *from, int64_t across, NUMBER *to) {
  QUAD in[4], mixed[4];
  UNROLL for (int i = 0; i < 4; i++) in[i] = *(const QUAD *)(from + i * across);
  UNROLL for (int i = 0; i < 4; i++) {
    QUAD left = in[i & 2], right = in[(i & 2) + 1];
    mixed[i] = (QUAD){left[i & 1], right[i & 1], left[(i & 1) + 2], right[(i & 1) + 2]};
  }
  UNROLL for (int i = 0; i < 4; i++) {
    QUAD left = mixed[i & 1], right = mixed[(i & 1) + 2];
    *(QUAD *)(to + i * PANEL) =
        (QUAD){left[i & 2], left[(i & 2) + 1], right[i & 2], right[(i & 2) + 1]};
  }
}

#ifdef ZIP
// The same for LANES x LANES. An element's place is the bits of its vector's number and then of its
// lane's, and each round rotates those by one:
//   a b     a c
//   c d     b d
INLINE void NAME(turn_square)(const NUMBER *from, int64_t across, NUMBER *to) {
  VECTOR lines[LANES], zipped[LANES];
  UNROLL for (int i = 0; i < LANES; i++) lines[i] = *(const VECTOR *)(from + i * across);
  UNROLL for (int round = 0; round < __builtin_ctz(LANES); round++) {
    UNROLL for (int i = 0; i < LANES; i++) {
      zipped[i] = (VECTOR)ZIP(lines[i / 2], lines[i / 2 + LANES / 2], i % 2);
    }
    UNROLL for (int i = 0; i < LANES; i++) lines[i] = zipped[i];
  }
  UNROLL for (int i = 0; i < LANES; i++) NAME(store)(to + i * PANEL, LANES, lines[i]);
}
#endif

// Copies a panel of a `b` whose rows have gaps.
TARGET static void NAME(gather)(const NUMBER *from, cpu_matrix b, int64_t inner, int64_t columns,
                                NUMBER *to) {
  int64_t turned = b.down == 1 ? inner / 4 * 4 : 0;
  for (int64_t k = 0; columns % LANES && k < inner; k++)
    *(VECTOR *)(to + k * PANEL + columns / LANES * LANES) = (VECTOR){0};
  int64_t done_rows = 0, done_columns = 0;
#ifdef ZIP
  done_rows = turned & -LANES, done_columns = columns & -LANES;
  for (int64_t left = 0; left < done_columns; left += LANES)
    for (int64_t k = 0; k < done_rows; k += LANES)
      NAME(turn_square)(from + left * b.across + k, b.across, to + k * PANEL + left);
#endif
  for (int64_t left = 0; left < columns; left += 4) {
    int64_t k = left < done_columns ? done_rows : 0, right = least(left + 4, columns);
    for (; right - left == 4 && k < turned; k += 4)
      NAME(turn)(from + left * b.across + k, b.across, to + k * PANEL + left);
    for (; k < inner; k++)
      for (int64_t x = left; x < right; x++) to[k * PANEL + x] = from[k * b.down + x * b.across];
  }
}

// Copies `count` elements, and zeros up to a whole vector.
INLINE void NAME(copy)(const NUMBER *from, int64_t count, NUMBER *to) {
  for (int64_t i = 0; i < count; i += LANES) *(VECTOR *)(to + i) = NAME(load)(from + i, count - i);
}

// The same for row `k` of `rows` that lie far apart, and asks for a later one.
INLINE void NAME(copy_row)(const NUMBER *first, int64_t pitch, int64_t k, int64_t rows,
                           int64_t count, NUMBER *to) {
  const NUMBER *later = first + least(k + AHEAD, rows - 1) * pitch;
  for (int64_t i = 0; i < count; i += 64 / sizeof(NUMBER)) __builtin_prefetch(later + i);
  NAME(copy)(first + k * pitch, count, to);
}

// Copies `b` as panels, one after another. A panel is then read in order, whatever the strides of
// `b` would do to a cache:
//   a b c d e   becomes   a b f g   c d h i   e 0 j 0     (panels of 2)
//   f g h i j
TARGET static void NAME(pack)(const cpu_piece *piece, NUMBER *to) {
  cpu_matrix b = piece->b;
  int64_t inner = piece->inner, columns = piece->columns;
  const NUMBER *from = b.start;
  if (b.across != 1) {
    for (int64_t x = 0; x < columns; x += PANEL)
      NAME(gather)(from + x * b.across, b, inner, least(PANEL, columns - x), to + x * inner);
    return;
  }
  for (int64_t k = 0; k < inner; k++)
    for (int64_t x = 0; x < columns; x += PANEL) {
      NUMBER *row = to + x * inner + k * PANEL;
      NAME(copy_row)(from + x, b.down, k, inner, least(PANEL, columns - x), row);
    }
}

// The rows of `a` from `top` on. If its columns have no gaps, a tile would use a few elements from
// each of many far lines of the cache, so they are copied together.
TARGET static cpu_matrix NAME(stage)(const cpu_piece *piece, int64_t top, int64_t rows,
                                     NUMBER *to) {
  cpu_matrix a = piece->a;
  a.start = (NUMBER *)a.start + top * a.down;
  if (a.down != 1 || (a.across >= 0 && a.across <= CPU_STAGED_ROWS)) return a;
  for (int64_t k = 0; k < piece->inner; k++)
    NAME(copy_row)(a.start, a.across, k, piece->inner, rows, to + k * CPU_STAGED_ROWS);
  return (cpu_matrix){.start = to, .down = 1, .across = CPU_STAGED_ROWS};
}

TARGET static void NAME(by_panels)(const cpu_piece *piece, void *scratch) {
  NUMBER *packed = scratch, *staged = packed + CPU_COPY_BYTES / sizeof(NUMBER);
  NAME(pack)(piece, packed);
  cpu_piece panel = *piece;
  panel.b.down = PANEL;
  for (int64_t top = 0; top < piece->rows; top += CPU_STAGED_ROWS) {
    panel.rows = least(CPU_STAGED_ROWS, piece->rows - top);
    panel.a = NAME(stage)(piece, top, panel.rows, staged);
    for (int64_t x = 0; x < piece->columns; x += PANEL) {
      panel.out.start = (NUMBER *)piece->out.start + top * piece->out.down + x;
      panel.b.start = packed + x * piece->inner;
      panel.columns = least(PANEL, piece->columns - x);
      NAME(panel)(&panel);
    }
  }
}

// `count` columns of the next function's product.
INLINE void NAME(combine_vector)(const NUMBER *factors, const NUMBER *b, int64_t down, bool adds,
                                 NUMBER *out, int64_t count) {
  VECTOR sum = {0};
  UNROLL for (int k = 0; k < CPU_STREAMS; k++) sum += factors[k] * NAME(load)(b + k * down, count);
  if (adds) sum += NAME(load)(out, count);
  NAME(store)(out, count, sum);
}

// One row times CPU_STREAMS long ones.
INLINE void NAME(combine)(const cpu_piece *piece) {
  const NUMBER *a = piece->a.start, *b = piece->b.start;
  NUMBER factors[CPU_STREAMS], *out = piece->out.start;
  int64_t down = piece->b.down, whole = piece->columns & -LANES, rest = piece->columns - whole;
  bool adds = piece->adds;
  UNROLL for (int k = 0; k < CPU_STREAMS; k++) factors[k] = a[k * piece->a.across];
  for (int64_t x = 0; x < whole; x += LANES)
    NAME(combine_vector)(factors, b + x, down, adds, out + x, LANES);
  if (rest) NAME(combine_vector)(factors, b + whole, down, adds, out + whole, rest);
}

// Only a last panel that ends within a vector is copied.
TARGET static void NAME(in_place)(const cpu_piece *piece, void *scratch) {
  if (piece->rows == 1 && piece->inner == CPU_STREAMS && piece->count == 1) {
    NAME(combine)(piece);
    return;
  }
  cpu_piece panel = *piece;
  for (int64_t x = 0; x < piece->columns; x += PANEL) {
    panel.columns = least(PANEL, piece->columns - x);
    bool is_ragged = panel.columns % LANES;
    panel.b.down = is_ragged ? PANEL : piece->b.down;
    for (int64_t n = 0; n < piece->count; n++) {
      NUMBER *b = (NUMBER *)piece->b.start + n * piece->b.next + x;
      for (int64_t k = 0; is_ragged && k < piece->inner; k++)
        NAME(copy)(b + k * piece->b.down, panel.columns, (NUMBER *)scratch + k * PANEL);
      panel.out.start = (NUMBER *)piece->out.start + n * piece->out.next + x;
      panel.a.start = (NUMBER *)piece->a.start + n * piece->a.next;
      panel.b.start = is_ragged ? scratch : b;
      NAME(panel)(&panel);
    }
  }
}

INLINE NUMBER NAME(total)(VECTOR lanes) {
  typedef NUMBER part __attribute__((vector_size(16)));
  union {
    VECTOR whole;
    part parts[BYTES / 16];
  } split = {lanes};
  part sum = split.parts[0];
  UNROLL for (int i = 1; i < BYTES / 16; i++) sum += split.parts[i];
  NUMBER total = sum[0];
  UNROLL for (size_t i = 1; i < 16 / sizeof(NUMBER); i++) total += sum[i];
  return total;
}

// `rows`, a constant, of `a` times each column of a `b` whose columns have no gaps.
INLINE void NAME(dots)(const cpu_piece *piece, cpu_matrix b, int64_t top, int rows) {
  int64_t down = piece->a.down, whole = piece->inner & -LANES, rest = piece->inner - whole;
  const NUMBER *a = (const NUMBER *)piece->a.start + top * down;
  for (int64_t x = 0; x < piece->columns; x++) {
    const NUMBER *column = (const NUMBER *)b.start + x * b.across;
    VECTOR sums[DOT_ROWS];
    UNROLL for (int y = 0; y < rows; y++) sums[y] = (VECTOR){0};
    for (int64_t k = 0; k < whole; k += LANES) {
      VECTOR terms = *(const VECTOR *)(column + k);
      UNROLL for (int y = 0; y < rows; y++) sums[y] += *(const VECTOR *)(a + y * down + k) * terms;
    }
    if (rest) {
      VECTOR terms = NAME(load)(column + whole, rest);
      UNROLL for (int y = 0; y < rows; y++) {
        sums[y] += NAME(load)(a + y * down + whole, rest) * terms;
      }
    }
    UNROLL for (int y = 0; y < rows; y++) {
      NUMBER *to = (NUMBER *)piece->out.start + (top + y) * piece->out.down + x * piece->out.across;
      *to = piece->adds ? *to + NAME(total)(sums[y]) : NAME(total)(sums[y]);
    }
  }
}

// The same for every row and one column, where `inner` is a constant too small for vectors.
INLINE void NAME(short_dots)(const cpu_piece *piece, const NUMBER *column, int inner) {
  const NUMBER *a = piece->a.start;
  NUMBER terms[4], *out = piece->out.start;
  UNROLL for (int k = 0; k < inner; k++) terms[k] = column[k];
  for (int64_t y = 0; y < piece->rows; y++) {
    NUMBER sum = 0;
    UNROLL for (int k = 0; k < inner; k++) sum += a[y * piece->a.down + k] * terms[k];
    out[y * piece->out.down] = sum;
  }
}

TARGET static void NAME(by_dots)(const cpu_piece *piece, void *scratch) {
  cpu_matrix b = piece->b;
  if (b.down != 1) {
    const NUMBER *from = b.start;
    NUMBER *to = scratch;
    for (int64_t x = 0; x < piece->columns; x++)
      for (int64_t k = 0; k < piece->inner; k++) *to++ = from[k * b.down + x * b.across];
    b = (cpu_matrix){.start = scratch, .down = 1, .across = piece->inner};
  }
  switch (piece->columns == 1 && !piece->adds ? piece->inner : 0) {
  case 1: NAME(short_dots)(piece, b.start, 1); return;
  case 2: NAME(short_dots)(piece, b.start, 2); return;
  case 3: NAME(short_dots)(piece, b.start, 3); return;
  case 4: NAME(short_dots)(piece, b.start, 4); return;
  default: break;
  }
  int64_t top = 0;
  // The processor does not foresee short rows that are read side by side.
  int64_t bytes = piece->inner * (int64_t)sizeof(NUMBER), pitch = piece->a.down * sizeof(NUMBER);
  for (; top + DOT_ROWS <= piece->rows; top += DOT_ROWS) {
    for (int64_t y = top; bytes <= SHORT_ROW && y < top + DOT_ROWS; y++)
      for (int64_t i = 0; i < bytes; i += 64)
        __builtin_prefetch((char *)piece->a.start + (y + AHEAD) * pitch + i);
    NAME(dots)(piece, b, top, DOT_ROWS);
  }
  for (; top < piece->rows; top++) NAME(dots)(piece, b, top, 1);
}

static const cpu_multipliers NAME(multipliers) = {NAME(by_panels), NAME(in_place), NAME(by_dots)};

#undef LANES
#undef PANEL
#undef INLINE
#undef VECTOR
#undef QUAD
#undef NUMBER
#undef NAME
#undef LOAD_FIRST
#undef STORE_FIRST
#undef ZIP
