// Chooses how to multiply, and cuts the work into units for the pool. A unit is a rectangle of one
// matrix of the result, and goes along the inner axis a piece at a time, so that it can be stopped.
// Only the rectangles depend on the number of threads. The order of each sum follows from the
// shapes and strides, so our own loops round alike on any number.
#include "devices/cpu/product.h"

#include <stdlib.h>

enum {
  FEW = 4,          // rows or columns, which are too few to pay for a copy of the other factor
  MOST_ROWS = 1536, // of a unit
  DOT_DEPTH = 8192, // of a piece
  STREAMED_BYTES = 16384, // of a row of a `b` that is read in place, in one unit
  BLAS_SIDE = 2048,       // of a unit, which takes some 50 ms for each piece
  BLAS_DEPTH = 1024,
  BLAS_LEAST_SIDE = 128,
  BLAS_LEAST_WORK = 1 << 26, // multiplications; loading the library takes as long as many of these
  THREAD_COST = 1 << 20,     // what pays for waking a thread: about 10 microseconds
  LONGEST_RUN = 64,
  MOST_PARTS = 64,
  PARTS_BYTES = 2 << 20,
};

typedef struct {
  const rt_view *out, *a, *b;
  bool is_swapped; // it is made as the transpose of b' * a'
  cpu_piece whole; // the batch's first product
  int64_t size;    // of an element

  cpu_multiply multiply; // NULL if it is left to `blas`
  const cpu_blas *blas;
  int64_t depth; // of a piece

  // Units are numbered by matrix or part, then by row, then by column. A small result with a long
  // inner axis has `parts`: each is the sum over `length` of that axis, and they are added last.
  int64_t batch, parts, length, height, width, down, across;
  char *sums;
  bool takes_runs; // units are whole small matrices, and one call makes many

  cpu_workers *workers;
  int64_t units, chunk;
  atomic_llong next; // the first unit that nobody has taken
} product;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
static int64_t pieces(int64_t count, int64_t each) { return (count + each - 1) / each; }

// An axis of one element can have any stride, so it is given the best.
static cpu_matrix matrix_of(const rt_view *view, int64_t size) {
  const int64_t *shape = view->shape + view->rank - 2, *strides = view->strides + view->rank - 2;
  return (cpu_matrix){.start = rt_pointer(rt_view_address(view)),
                      .down = shape[0] > 1 ? strides[0] / size : 1,
                      .across = shape[1] > 1 ? strides[1] / size : 1,
                      .next = view->rank > 2 ? strides[-1] / size : 0};
}

static cpu_matrix transposed(cpu_matrix m) {
  return (cpu_matrix){m.start, m.across, m.down, m.next};
}

static void swap_factors(product *p) {
  cpu_piece *w = &p->whole;
  *w = (cpu_piece){transposed(w->out), transposed(w->b),   transposed(w->a), .rows = w->columns,
                   .inner = w->inner,  .columns = w->rows, .count = 1};
  p->is_swapped = true;
}

// A dot product ends by adding up a vector's lanes, which a short one does not repay.
static bool suits_dots(int64_t columns, int64_t inner, int64_t along) {
  return along == 1 && (columns == 1 || (columns <= FEW && inner >= 32 * columns));
}

static bool suits_blas(const cpu_piece *w) {
  return least(least(w->rows, w->columns), w->inner) >= BLAS_LEAST_SIDE &&
         (double)w->rows * (double)w->columns * (double)w->inner >= BLAS_LEAST_WORK &&
         cpu_blas_takes(w);
}

// Sets the method, and the largest unit and piece that it takes. `blas` may be NULL.
static void choose_method(product *p, const cpu_multipliers *own, cpu_blas *blas) {
  const cpu_piece *w = &p->whole;
  bool has_few_rows = w->rows < w->columns && suits_dots(w->rows, w->inner, w->b.down);
  bool is_turned_by_vector = w->columns == 1 && w->a.across != 1 && w->a.down == 1;
  if (has_few_rows || is_turned_by_vector) swap_factors(p);
  int64_t row_bytes = w->columns * p->size;
  bool is_small = w->inner <= CPU_NEAR_BYTES / row_bytes && w->rows <= CPU_STAGED_ROWS;
  p->height = MOST_ROWS;
  if (suits_dots(w->columns, w->inner, w->a.across)) {
    p->multiply = own->by_dots;
    p->width = FEW;
    p->depth = DOT_DEPTH;
    p->height = most(MOST_ROWS, DOT_DEPTH * 16 / w->inner);
  } else if (w->b.across == 1 && (w->rows <= 2 * CPU_TILE_ROWS || is_small)) {
    p->multiply = own->in_place;
    p->width = STREAMED_BYTES / p->size;
    bool streams = !is_small && row_bytes >= 4 * CPU_PANEL_BYTES;
    p->depth = streams ? CPU_STREAMS * (w->rows == 1 ? 1 : 2)
                       : least(CPU_NEAR_BYTES / row_bytes, CPU_DEPTH);
  } else if (blas && suits_blas(w) && cpu_blas_find(blas)) {
    p->blas = blas;
    p->width = p->height = BLAS_SIDE;
    p->depth = BLAS_DEPTH;
  } else {
    p->multiply = own->by_panels;
    p->depth = pieces(w->inner, pieces(w->inner, CPU_DEPTH));
    p->width = CPU_COPY_BYTES / p->depth / CPU_PANEL_BYTES * CPU_PANEL_BYTES / p->size;
  }
}

// In multiplications, of which a core does about 100 in a nanosecond. The rest is for reading and
// writing each element once, and for getting started.
static double cost_of(const product *p) {
  double rows = (double)p->whole.rows, inner = (double)p->whole.inner;
  double columns = (double)p->whole.columns, elements = (rows + columns) * inner + rows * columns;
  return (double)p->batch * (rows * inner * columns + 2 * (double)p->size * elements + 2000);
}

// A part must be long beside the cost of adding it to the others.
static void cut_inner_axis(product *p, int64_t worthwhile) {
  const cpu_piece *w = &p->whole;
  int64_t fitting = PARTS_BYTES / (w->rows * w->columns * p->size);
  int64_t parts = least(least(MOST_PARTS, worthwhile), w->inner / most(4 * p->depth, 128));
  parts = p->batch == 1 && fitting >= 16 ? most(least(parts, fitting), 1) : 1;
  if (parts > 2) parts -= parts % 2; // as cores come in pairs
  p->length = parts > 1 ? pieces(pieces(w->inner, parts), 16) * 16 : w->inner;
  p->parts = pieces(w->inner, p->length);
}

// Each rectangle copies its own share of the factors, so they are few and nearly square: enough
// that every thread has as many as the next, or so many that the difference is slight.
static void cut_result(product *p, int64_t threads) {
  const cpu_piece *w = &p->whole;
  int64_t down = pieces(w->rows, p->height), across = pieces(w->columns, p->width);
  int64_t panel = CPU_PANEL_BYTES / p->size;
  int64_t plenty = w->rows == 1 ? 2 : 4; // one row's time goes in reading `b`, best in long runs
  for (;;) {
    p->height = pieces(pieces(w->rows, down), 2 * CPU_TILE_ROWS) * 2 * CPU_TILE_ROWS;
    p->width = pieces(pieces(w->columns, across), panel) * panel;
    p->down = pieces(w->rows, p->height);
    p->across = pieces(w->columns, p->width);
    p->units = p->batch * p->parts * p->down * p->across;
    bool is_even = p->units % threads == 0 && (p->blas || threads == 1);
    bool can_lower = p->height > 2 * CPU_TILE_ROWS, can_narrow = p->width > panel;
    if (is_even || p->units >= plenty * threads || !(can_lower || can_narrow)) break;
    if (can_lower && (p->height >= p->width || !can_narrow))
      down++;
    else
      across++;
  }
  p->chunk = p->units / (16 * threads) + 1;
}

static void move(cpu_matrix *m, int64_t rows, int64_t columns, int64_t size) {
  m->start = (char *)m->start + (rows * m->down + columns * m->across) * size;
}

// The quotient goes to `*number`.
static int64_t take_digit(int64_t *number, int64_t base) {
  int64_t digit = *number % base;
  *number /= base;
  return digit;
}

static cpu_piece find_unit(const product *p, int64_t number) {
  cpu_piece unit = p->whole;
  int64_t left = take_digit(&number, p->across) * p->width;
  int64_t top = take_digit(&number, p->down) * p->height, part = take_digit(&number, p->parts);
  int64_t out_bytes = unit.rows * unit.columns * p->size, first = part * p->length;
  unit.out.start =
      p->sums ? p->sums + part * out_bytes : (char *)unit.out.start + number * out_bytes;
  const rt_view *a = p->is_swapped ? p->b : p->a, *b = p->is_swapped ? p->a : p->b;
  for (int axis = a->rank - 3; number > 0; axis--) {
    int64_t index = take_digit(&number, a->shape[axis]);
    unit.a.start = (char *)unit.a.start + index * a->strides[axis];
    unit.b.start = (char *)unit.b.start + index * b->strides[axis];
  }
  move(&unit.out, top, left, p->size);
  move(&unit.a, top, first, p->size);
  move(&unit.b, first, left, p->size);
  unit.rows = least(p->height, unit.rows - top);
  unit.columns = least(p->width, unit.columns - left);
  unit.inner = least(p->length, unit.inner - first);
  return unit;
}

// Runs a unit, and perhaps those that follow, up to `end`. Returns how many, or 0 if it was
// stopped.
static int64_t run_from(const product *p, int64_t number, int64_t end, void *scratch) {
  cpu_piece piece = find_unit(p, number);
  if (p->takes_runs) {
    int64_t line = p->out->shape[p->out->rank - 3];
    piece.count = least(least(end - number, line - number % line), LONGEST_RUN);
  }
  for (int64_t left = piece.inner; !cpu_workers_stopped(p->workers);) {
    piece.inner = least(p->depth, left);
    if (p->blas)
      cpu_blas_multiply(p->blas, p->out->dtype, &piece);
    else
      p->multiply(&piece, scratch);
    left -= piece.inner;
    if (left == 0) return piece.count;
    move(&piece.a, 0, piece.inner, p->size);
    move(&piece.b, piece.inner, 0, p->size);
    piece.adds = true;
  }
  return 0;
}

// A helper that gets no memory leaves its share to the others.
static void run_units(void *data, int worker) {
  product *p = data;
  void *scratch = cpu_reserve_scratch(p->workers, worker, CPU_MULTIPLY_SCRATCH_BYTES);
  for (int64_t n = 0; scratch && (n = atomic_fetch_add(&p->next, p->chunk)) < p->units;)
    for (int64_t end = least(n + p->chunk, p->units), done = 0; n < end; n += done) {
      done = run_from(p, n, end, scratch);
      if (done == 0) return;
    }
}

// Their sum is a row of ones times the matrix that has a part in each row.
static void add_parts(const product *p, const cpu_multipliers *own, void *scratch) {
  union {
    float f32;
    double f64;
    uint32_t u32;
  } one = {.u32 = 1};
  if (p->out->dtype == BASE_F32) one.f32 = 1;
  if (p->out->dtype == BASE_F64) one.f64 = 1;
  int64_t count = p->whole.rows * p->whole.columns;
  cpu_matrix ones = {.start = &one};
  cpu_matrix out = {p->whole.out.start, count, 1, 0}, parts = {p->sums, count, 1, 0};
  own->in_place(
      &(cpu_piece){out, ones, parts, .rows = 1, .inner = p->parts, .columns = count, .count = 1},
      scratch);
}

uint64_t cpu_product_least_bytes(void) { return PARTS_BYTES + CPU_MULTIPLY_SCRATCH_BYTES; }

bool cpu_product(cpu_workers *workers, cpu_blas *blas, const rt_launch *request,
                 base_error *error) {
  const rt_view *out = request->args[0].view, *a = request->args[1].view;
  const rt_view *b = request->args[2].view;
  const int64_t *shape = out->shape + out->rank - 2, size = rt_view_element_size(out);
  product p = {.out = out, .a = a, .b = b, .size = size, .workers = workers};
  p.whole = (cpu_piece){
      matrix_of(out, size),           matrix_of(a, size),  matrix_of(b, size), .rows = shape[0],
      .inner = a->shape[a->rank - 1], .columns = shape[1], .count = 1};
  p.batch = rt_view_count(out) / (shape[0] * shape[1]);
  uint64_t room = workers->room;
  workers->room = 0;

  const cpu_vectors *vectors = cpu_list_vectors();
  bool is_float = base_dtypes[out->dtype].is_float;
  const cpu_multipliers *own = !is_float ? vectors->u32 : size == 4 ? vectors->f32 : vectors->f64;
  // The memory that a BLAS takes could not be held to a limit.
  choose_method(&p, own, is_float && !room ? blas : NULL);
  double shares = cost_of(&p) / THREAD_COST;
  int64_t worthwhile = shares < CPU_MAX_THREADS ? most((int64_t)shares, 1) : CPU_MAX_THREADS;
  int64_t threads = least(worthwhile, workers->pool.size);
  if (room) threads = least(threads, (int64_t)((room - PARTS_BYTES) / CPU_MULTIPLY_SCRATCH_BYTES));
  if (p.blas) threads = least(threads, p.blas->most_callers);
  cut_inner_axis(&p, worthwhile);
  cut_result(&p, threads);
  p.takes_runs = p.multiply == own->in_place && p.batch > 1 && p.units == p.batch &&
                 p.whole.inner <= p.depth && p.whole.columns * size <= CPU_PANEL_BYTES;

  void *scratch = cpu_reserve_scratch(workers, 0, CPU_MULTIPLY_SCRATCH_BYTES);
  if (!scratch || (p.parts > 1 && !(p.sums = malloc((size_t)p.parts * out->bytes))))
    return base_fail_memory(error);
  int borrowed = p.blas ? cpu_blas_borrow(p.blas) : 0;
  cpu_pool_run(&workers->pool, (uint64_t)least(threads, p.units), run_units, &p);
  if (p.blas) cpu_blas_give_back(p.blas, borrowed);
  if (p.sums && !cpu_workers_stopped(workers)) add_parts(&p, own, scratch);
  free(p.sums);
  return true;
}
