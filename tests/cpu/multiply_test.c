// The loops of matrix products at every width of vector that this processor has, on random shapes
// and strides. Each matrix ends where a page that cannot be touched begins.
#include "cuda/check.h"
#include "devices/cpu/multiply.h"

#include <sys/mman.h>

enum { CASES = 250, ARENA_BYTES = 1 << 20, UNTOUCHED = 77 };
typedef enum { F32, F64, U32, TYPES } type;
typedef enum { BY_ROWS, BY_COLUMNS, SPACED, BACKWARD, LAYOUTS } layout;
typedef enum { BY_PANELS, IN_PLACE, BY_DOTS, METHODS } method;

static char *ends[3];
static type current;

static int64_t below(int64_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(state >> 33) % limit;
}

static int64_t size(void) { return current == F64 ? 8 : 4; }

static int get(const void *start, int64_t i) {
  if (current == U32) return ((const int *)start)[i];
  return current == F32 ? (int)((const float *)start)[i] : (int)((const double *)start)[i];
}

static void set(void *start, int64_t i, int value) {
  if (current == F32) ((float *)start)[i] = (float)value;
  if (current == F64) ((double *)start)[i] = value;
  if (current == U32) ((int *)start)[i] = value;
}

static int64_t place(cpu_matrix m, int64_t n, int64_t y, int64_t x) {
  return n * m.next + y * m.down + x * m.across;
}

// Its elements are small numbers, and its gaps are UNTOUCHED.
static cpu_matrix make(char *end, layout how, int64_t count, int64_t rows, int64_t columns) {
  cpu_matrix m = {.down = columns + below(3), .across = 1};
  if (how == BY_COLUMNS) m = (cpu_matrix){.down = 1, .across = rows + below(3)};
  if (how == SPACED) m = (cpu_matrix){.down = 2 * columns, .across = 2};
  m.next = place(m, 0, rows - 1, columns - 1) + 1;
  m.start = end - count * m.next * size();
  for (int64_t i = 0; i < count * m.next; i++) set(m.start, i, UNTOUCHED);
  if (how == BACKWARD) m = (cpu_matrix){end - size(), -m.down, -m.across, -m.next};
  for (int64_t i = 0; i < count * rows * columns; i++)
    set(m.start, place(m, i / columns / rows, i / columns % rows, i % columns), (int)below(7) - 3);
  return m;
}

static cpu_piece make_piece(method how) {
  cpu_piece p = {.count = how == IN_PLACE ? 1 + below(2) : 1, .adds = below(2)};
  p.rows = 1 + below(below(3) ? 2 + below(14) : 2 * CPU_STAGED_ROWS);
  p.inner = below(4) ? 1 + below(below(2) ? 6 : 40) : CPU_STREAMS;
  p.columns = 1 + below(how == BY_DOTS ? 3 : 140);
  p.out = make(ends[0], how == BY_DOTS ? (layout)below(2) : BY_ROWS, p.count, p.rows, p.columns);
  p.a = make(ends[1], how == BY_DOTS ? BY_ROWS : (layout)below(LAYOUTS), p.count, p.rows, p.inner);
  p.b = make(ends[2], how == IN_PLACE ? BY_ROWS : (layout)below(LAYOUTS), p.count, p.inner,
             p.columns);
  return p;
}

static bool is_right(cpu_multiply multiply, const cpu_piece *p) {
  static _Alignas(64) char scratch[CPU_MULTIPLY_SCRATCH_BYTES];
  static int wanted[ARENA_BYTES / 4];
  int64_t extent = p->count * p->out.next;
  for (int64_t i = 0; i < extent; i++) wanted[i] = get(p->out.start, i);
  for (int64_t i = 0; i < p->count * p->rows * p->columns; i++) {
    int64_t n = i / p->columns / p->rows, y = i / p->columns % p->rows, x = i % p->columns;
    int *sum = &wanted[place(p->out, n, y, x)];
    if (!p->adds) *sum = 0;
    for (int64_t k = 0; k < p->inner; k++)
      *sum += get(p->a.start, place(p->a, n, y, k)) * get(p->b.start, place(p->b, n, k, x));
  }
  multiply(p, scratch);
  for (int64_t i = 0; i < extent; i++)
    if (get(p->out.start, i) != wanted[i]) return false;
  return true;
}

static void try_cases(const char *name, const cpu_multipliers *loops) {
  const cpu_multiply methods[METHODS] = {loops->by_panels, loops->in_place, loops->by_dots};
  for (int n = 0; n < CASES * METHODS && !failures; n++) {
    cpu_piece piece = make_piece(n % METHODS);
    if (!CHECK(is_right(methods[n % METHODS], &piece)))
      printf("%s, type %d, method %d: %d x %d x %d\n", name, current, n % METHODS, (int)piece.rows,
             (int)piece.inner, (int)piece.columns);
  }
}

int main(void) {
  for (int i = 0; i < 3; i++) {
    char *arena = mmap(NULL, 2UL * ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    NEED(arena != MAP_FAILED && mprotect(arena, ARENA_BYTES, PROT_READ | PROT_WRITE) == 0);
    ends[i] = arena + ARENA_BYTES;
  }
  for (const cpu_vectors *vectors = cpu_list_vectors(); vectors->name; vectors++) {
    const cpu_multipliers *loops[TYPES] = {vectors->f32, vectors->f64, vectors->u32};
    for (current = 0; current < TYPES; current++) try_cases(vectors->name, loops[current]);
  }
  return failures > 0;
}
