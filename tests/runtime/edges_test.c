// Checks the edges found for random spans against the definition: steps that conflict are joined
// by a path, and in a small plan there is no edge besides those that the paths need.
#include "cuda/check.h"
#include "runtime/internal.h"
#include "runtime/points.h"

enum { MOST_STEPS = 400, SPANS_EACH = 3 };

static uint64_t next_below(uint64_t *state, uint64_t bound) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (*state >> 33) % bound;
}

// Element [later][earlier] of each is about that pair of steps.
static bool conflict[MOST_STEPS][MOST_STEPS], follows[MOST_STEPS][MOST_STEPS];

static void find_conflicts(const rt_span *spans, size_t count) {
  memset(conflict, 0, sizeof conflict);
  for (const rt_span *b = spans; b < spans + count; b++)
    for (const rt_span *a = spans; a->step < b->step; a++)
      if ((a->writes || b->writes) && a->low < b->high && b->low < a->high)
        conflict[b->step][a->step] = true;
}

static void check_edges(const rt_edges *edges, uint32_t steps, bool exact) {
  memset(follows, 0, sizeof follows);
  for (uint32_t step = 0; step < steps; step++) {
    for (size_t i = edges->starts[step + 1]; i-- > edges->starts[step];) {
      uint32_t earlier = edges->needs[i];
      NEED(earlier < step);
      NEED(!exact || (conflict[step][earlier] && !follows[step][earlier]));
      follows[step][earlier] = true;
      for (uint32_t n = 0; n < earlier; n++) follows[step][n] |= follows[earlier][n];
    }
    for (uint32_t n = 0; n < step; n++) NEED(follows[step][n] || !conflict[step][n]);
  }
}

// Rare writes gather crowds of readers, and narrow spans make many pieces for a wide one to cross.
static void try_plan(uint64_t seed, uint32_t steps, uint64_t space, uint64_t write_odds) {
  rt_span spans[MOST_STEPS * SPANS_EACH] = {0};
  size_t count = 0;
  uint64_t scale = 1 + (seed * 0x9e3779b97f4a7c15 >> (13 + seed % 51)); // to vary every byte
  for (uint32_t step = 0; step < steps; step++) {
    for (uint64_t n = next_below(&seed, SPANS_EACH + 1); n; n--) {
      uint64_t low = next_below(&seed, space);
      uint64_t length = 1 + next_below(&seed, next_below(&seed, 6) ? 3 : space);
      spans[count++] =
          (rt_span){low * scale, (low + length) * scale, step, !next_below(&seed, write_odds)};
    }
  }
  rt_edges edges;
  find_conflicts(spans, count);
  NEED(rt_edges_find(spans, count, steps, &edges));
  check_edges(&edges, steps, steps <= 20);
  free(edges.starts);
  free(edges.needs);
}

// A few members far apart, so that searches cross every level, against a scan of their list.
static void try_points(uint64_t seed, size_t last) {
  enum { MEMBERS = 8 };
  size_t members[MEMBERS] = {0, last}; // a removed one becomes 0
  rt_points points;
  NEED(rt_points_open(&points, last));
  rt_points_add(&points, 0);
  rt_points_add(&points, last);
  for (int turn = 0; turn < 2000; turn++) {
    size_t near = members[next_below(&seed, MEMBERS)] + next_below(&seed, 3) + last - 1;
    size_t point = turn % 2 ? near % last : next_below(&seed, last), floor = 0, after = last;
    for (int i = 0; i < MEMBERS; i++) {
      if (members[i] <= point && members[i] > floor) floor = members[i];
      if (members[i] > point && members[i] < after) after = members[i];
    }
    NEED(rt_points_floor(&points, point) == floor && rt_points_after(&points, point) == after);
    size_t *changed = &members[2 + next_below(&seed, MEMBERS - 2)];
    if (*changed) rt_points_remove(&points, *changed);
    *changed = floor == point ? 0 : point;
    rt_points_add(&points, *changed);
  }
  rt_points_close(&points);
}

int main(void) {
  for (size_t power = 64; power <= 1 << 18; power *= 64)
    for (size_t last = power - 1; last <= power + 1; last++) try_points(last, last);
  for (uint64_t seed = 0; seed < 1000; seed++) try_plan(seed, seed % 21, 24, 2 + seed % 3);
  for (uint64_t seed = 0; seed < 60; seed++)
    try_plan(seed, MOST_STEPS, seed % 2 ? 2000 : 6, seed % 3 ? 150 : 2);
  return 0;
}
