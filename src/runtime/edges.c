// Finds which steps of a plan must follow which, from the bytes that each reads and writes.
//
// The steps are taken in order. The address space is cut into pieces, and the invariant is that
// each piece knows its last writer and the readers since. A read needs the writer; a write needs
// the writer and the readers, and then joins its pieces into one.
//
//   1 writes 0..8    [0..8: writer 1]
//   2 reads  0..4    [0..4: writer 1, reader 2] [4..8: writer 1]    2 needs 1
//   3 writes 0..8    [0..8: writer 3]                               3 needs 2, which implies 1
//
// The result may have an edge too many but never lacks one: to keep the time linear, a read across
// more than MAX_FAN pieces counts as a write, a write into a piece with more than MAX_FAN readers
// counts for the whole piece, and the search for edges that others imply is bounded.
#include "runtime/internal.h"
#include "runtime/points.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FAN = 32, SEARCH_BUDGET = 1024 };

// Steps and links are numbered from 1 here, so that 0 is none.
typedef struct {
  uint32_t writer, readers, reader_count;
} piece;

// Lists of readers share their tails, so cutting a piece copies nothing.
typedef struct {
  uint32_t step, next;
  uint32_t holders; // the pieces and links that lead here
} reader;

typedef struct {
  rt_points cuts; // those at which a piece starts
  piece *pieces;  // by the point at which they start
  BASE_ARRAY(reader) readers;
  uint32_t spare_readers; // a list of those that nothing holds
  // By step: the last step that has it as a candidate, and the last that implies it.
  uint32_t *found, *reached;
  uint32_t *frontier;
  // Each step's candidates, laid out as in rt_edges: the edges, and those that others imply.
  size_t *starts;
  BASE_ARRAY(uint32_t) candidates;
  BASE_ARRAY(uint32_t) needs; // those that are kept, numbered from 0
} finder;

static int compare_steps(const void *a, const void *b) {
  uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
  return (left > right) - (left < right);
}

// The first and last points are always cuts, so both searches end.
static size_t piece_start(const finder *f, size_t point) {
  return rt_points_floor(&f->cuts, point);
}
static size_t piece_end(const finder *f, size_t point) { return rt_points_after(&f->cuts, point); }

static reader *reader_at(const finder *f, uint32_t link) { return &f->readers.items[link - 1]; }

static bool add_reader(finder *f, piece *part, uint32_t step) {
  uint32_t link = f->spare_readers;
  if (link)
    f->spare_readers = reader_at(f, link)->next;
  else if (BASE_PUSH(f->readers))
    link = f->readers.count;
  else
    return false;
  *reader_at(f, link) = (reader){step, part->readers, .holders = 1};
  part->readers = link;
  part->reader_count++;
  return true;
}

static void drop_readers(finder *f, uint32_t link) {
  while (link && --reader_at(f, link)->holders == 0) {
    uint32_t next = reader_at(f, link)->next;
    reader_at(f, link)->next = f->spare_readers;
    f->spare_readers = link;
    link = next;
  }
}

static void cut(finder *f, size_t point) {
  size_t start = piece_start(f, point);
  if (start == point) return;
  f->pieces[point] = f->pieces[start];
  if (f->pieces[point].readers) reader_at(f, f->pieces[point].readers)->holders++;
  rt_points_add(&f->cuts, point);
}

static bool need(finder *f, uint32_t step, uint32_t earlier) {
  if (!earlier || earlier == step || f->found[earlier] == step) return true;
  f->found[earlier] = step;
  return BASE_APPEND(f->candidates, earlier);
}

static bool read_range(finder *f, uint32_t step, size_t low, size_t high) {
  for (size_t at = low; at < high; at = piece_end(f, at)) {
    piece *part = &f->pieces[at];
    if (!need(f, step, part->writer) || !add_reader(f, part, step)) return false;
  }
  return true;
}

static bool write_range(finder *f, uint32_t step, size_t low, size_t high) {
  for (size_t at = low; at < high; at = piece_end(f, at)) {
    if (!need(f, step, f->pieces[at].writer)) return false;
    for (uint32_t link = f->pieces[at].readers; link; link = reader_at(f, link)->next)
      // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there are links only once it is made
      if (!need(f, step, reader_at(f, link)->step)) return false;
    drop_readers(f, f->pieces[at].readers);
    if (at != low) rt_points_remove(&f->cuts, at);
  }
  f->pieces[low] = (piece){.writer = step};
  return true;
}

static bool add_span(finder *f, const rt_span *span) {
  size_t low = span->low, high = span->high, count = 0;
  for (size_t at = low; at < high && count <= MAX_FAN; at = piece_end(f, at)) count++;
  bool writes = span->writes || count > MAX_FAN;
  if (writes && f->pieces[piece_start(f, low)].reader_count > MAX_FAN) low = piece_start(f, low);
  if (writes && f->pieces[piece_start(f, high - 1)].reader_count > MAX_FAN)
    high = piece_end(f, high - 1);
  cut(f, low);
  cut(f, high);
  return (writes ? write_range : read_range)(f, span->step + 1, low, high);
}

// Marks as reached those of the step's candidates that it follows anyway, through another. It
// searches back from them, breadth first, and no further than the earliest. They are ascending.
static void mark_implied(finder *f, uint32_t step, const uint32_t *candidates, size_t count) {
  size_t head = 0, tail = 0, left = count - 1, budget = SEARCH_BUDGET + 4 * count;
  for (size_t i = count; i-- > 1;) f->frontier[tail++] = candidates[i];
  while (head < tail && left) {
    uint32_t from = f->frontier[head++];
    for (size_t i = f->starts[from]; i-- > f->starts[from - 1];) {
      uint32_t earlier = f->candidates.items[i];
      if (!budget--) return;
      if (earlier < candidates[0]) break;
      if (f->reached[earlier] == step) continue;
      f->reached[earlier] = step;
      if (f->found[earlier] == step)
        left--;
      else
        f->frontier[tail++] = earlier;
    }
  }
}

// One end of a span: 2n is the low end of span n, and 2n + 1 its high end.
typedef struct {
  uint64_t address;
  size_t end;
} span_end;

// By radix, over the bytes in which the addresses differ. Returns whichever array has the result.
static span_end *sort_ends(span_end *ends, span_end *spare, size_t count) {
  uint64_t varying = 0;
  for (size_t i = 0; i < count; i++) varying |= ends[i].address ^ ends[0].address;
  for (int shift = 0; shift < 64; shift += 8) {
    if (!(varying >> shift & 255)) continue;
    size_t starts[257] = {0};
    for (size_t i = 0; i < count; i++) starts[(ends[i].address >> shift & 255) + 1]++;
    for (int digit = 0; digit < 256; digit++) starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++) spare[starts[ends[i].address >> shift & 255]++] = ends[i];
    span_end *sorted = spare;
    spare = ends;
    ends = sorted;
  }
  return ends;
}

// Replaces the spans' addresses with points: their places, from 1, among all that occur.
static bool number_points(rt_span *spans, size_t span_count, size_t *last) {
  size_t count = 2 * span_count;
  span_end *ends = malloc((2 * count + 1) * sizeof *ends);
  if (!ends) return false;
  for (size_t i = 0; i < count; i++)
    ends[i] = (span_end){i % 2 ? spans[i / 2].high : spans[i / 2].low, i};
  const span_end *sorted = sort_ends(ends, ends + count, count);
  *last = 0;
  for (size_t i = 0; i < count; i++) {
    rt_span *span = &spans[sorted[i].end / 2];
    *last += i == 0 || sorted[i].address != sorted[i - 1].address;
    *(sorted[i].end % 2 ? &span->high : &span->low) = *last;
  }
  free(ends);
  return true;
}

static bool prepare(finder *f, size_t last_point, size_t step_count) {
  if (!rt_points_open(&f->cuts, last_point)) return false;
  f->pieces = calloc(last_point + 1, sizeof *f->pieces);
  f->found = calloc(step_count + 1, sizeof *f->found);
  f->reached = calloc(step_count + 1, sizeof *f->reached);
  f->frontier = calloc(step_count + 1, sizeof *f->frontier);
  f->starts = calloc(step_count + 1, sizeof *f->starts);
  if (!f->pieces || !f->found || !f->reached || !f->frontier || !f->starts) return false;
  rt_points_add(&f->cuts, 0);
  cut(f, last_point);
  return true;
}

static bool find(finder *f, const rt_span *span, const rt_span *end, size_t step_count,
                 rt_edges *edges) {
  for (uint32_t step = 1; step <= step_count; step++) {
    for (; span < end && span->step + 1 == step; span++)
      if (!add_span(f, span)) return false;
    size_t first = f->starts[step - 1], count = f->candidates.count - first;
    f->starts[step] = f->candidates.count;
    if (count > 1) {
      qsort(f->candidates.items + first, count, sizeof step, compare_steps);
      mark_implied(f, step, f->candidates.items + first, count);
    }
    for (size_t i = first; i < f->candidates.count; i++) {
      uint32_t earlier = f->candidates.items[i];
      bool implied = f->reached[earlier] == step;
      if (!implied && !BASE_APPEND(f->needs, earlier - 1)) return false;
    }
    edges->starts[step] = f->needs.count;
  }
  return true;
}

bool rt_edges_find(rt_span *spans, size_t span_count, size_t step_count, rt_edges *edges) {
  finder f = {0};
  size_t last_point = 0;
  edges->starts = calloc(step_count + 1, sizeof *edges->starts);
  bool done = edges->starts && number_points(spans, span_count, &last_point) &&
              prepare(&f, last_point, step_count) &&
              find(&f, spans, spans + span_count, step_count, edges);
  edges->needs = f.needs.items;
  rt_points_close(&f.cuts);
  void *blocks[] = {f.pieces,   f.readers.items, f.found,           f.reached,
                    f.frontier, f.starts,        f.candidates.items};
  for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) free(blocks[i]);
  return done;
}
