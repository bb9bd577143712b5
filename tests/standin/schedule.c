// When the stand-in runs queued work: as late as the rules allow, and out of order between streams.
// Nothing runs until the host waits for it. Then work that was queued later on other streams
// overtakes it wherever no event forbids that. So a missing wait gives a wrong result.
#include "standin/standin.h"

#include <stdlib.h>
#include <time.h>

enum { QUEUE_DEPTH = 1024 }; // where a real queue is full too, and the host blocks

typedef struct entry {
  struct entry *next;
  uint64_t sequence;
  work *work;
  bool waits; // for `work`, which is a marker, to be reached
} entry;

static CUstream busy; // the streams that have entries
static uint64_t sequences;

void *work_new(size_t size, CUresult (*run)(const work *, CUcontext)) {
  work *made = allocate(size);
  *made = (work){1, run};
  return made;
}

work *work_retain(work *w) {
  if (w) w->references++;
  return w;
}

void work_release(work *w) {
  if (w && --w->references == 0) free(w);
}

static CUstream awaited_by(const entry *e) { return e->waits ? ((marker *)e->work)->stream : NULL; }

static void run_first(CUstream stream) {
  entry *e = stream->first;
  CUcontext context = stream->object.context;
  if (e->work->run) {
    // After a fault nothing runs, but it is still told, with no context.
    CUresult result = e->work->run(e->work, context->fault ? NULL : context);
    if (!context->fault) context->fault = result;
  } else if (!e->waits) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ((marker *)e->work)->time = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
    ((marker *)e->work)->stream = NULL;
  }
  stream->first = e->next;
  stream->pending--;
  work_release(e->work);
  free(e);
  if (stream->first) return;
  CUstream *link = &busy;
  while (*link != stream) link = &(*link)->next_busy;
  *link = stream->next_busy;
  stream->freeing = 0;
  if (stream->destroyed) free(stream);
}

static void want(CUstream stream, uint64_t sequence) {
  if (stream->wanted >= sequence) return;
  uint64_t before = stream->wanted;
  stream->wanted = sequence;
  for (const entry *e = stream->first; e && e->sequence <= sequence; e = e->next)
    if (e->sequence > before && awaited_by(e)) want(awaited_by(e), ((marker *)e->work)->sequence);
}

// The stream whose first entry is the newest that can run, or NULL once nothing is wanted. The
// oldest wanted entry can always run, since an entry waits only for older ones.
static CUstream choose(void) {
  CUstream best = NULL;
  for (CUstream s = busy; s; s = s->next_busy)
    if (s->first->sequence <= s->wanted && (!best || s->first->sequence < best->first->sequence))
      best = s;
  for (CUstream s = busy; best && s; s = s->next_busy)
    if (s->first->sequence > best->first->sequence && !awaited_by(s->first)) best = s;
  return best;
}

static void run_wanted(void) {
  for (CUstream stream; (stream = choose());) run_first(stream);
}

void stream_finish(CUstream stream) {
  if (stream->first) want(stream, stream->last->sequence);
  run_wanted();
}

void marker_finish(const marker *m) {
  if (m->stream) want(m->stream, m->sequence);
  run_wanted();
}

void context_finish(CUcontext context) {
  for (CUstream s = busy; s; s = s->next_busy)
    if (!context || s->object.context == context) want(s, s->last->sequence);
  run_wanted();
}

// The legacy stream and the blocking ones wait for each other.
static void order_with_legacy(CUstream stream) {
  CUcontext context = stream->object.context;
  if (!stream->blocking) return;
  for (CUstream s = busy; s; s = s->next_busy)
    if (s != stream && s->blocking && s->object.context == context &&
        (s == context->legacy || stream == context->legacy))
      want(s, s->last->sequence);
  run_wanted();
}

static void enqueue(CUstream stream, work *w, bool waits) {
  order_with_legacy(stream);
  if (stream->pending >= QUEUE_DEPTH) stream_finish(stream);
  entry *e = allocate(sizeof *e);
  *e = (entry){NULL, ++sequences, w, waits};
  if (stream->first) {
    stream->last->next = e;
  } else {
    stream->first = e;
    stream->next_busy = busy;
    busy = stream;
  }
  stream->last = e;
  stream->pending++;
}

void stream_set_primary(CUstream stream, marker *m) {
  work_retain((work *)m);
  work_release((work *)stream->primary);
  stream->primary = m;
}

void stream_submit(CUstream stream, work *w) {
  stream_set_primary(stream, NULL);
  if (stream->capture)
    stream->captured = graph_append(stream->capture, &stream->captured, !!stream->captured, w);
  else
    enqueue(stream, w, false);
}

marker *stream_mark(CUstream stream) {
  marker *m = work_new(sizeof *m, NULL);
  enqueue(stream, work_retain(&m->work), false);
  m->stream = stream;
  m->sequence = sequences;
  return m;
}

void stream_await(CUstream stream, marker *m) {
  if (m && m->stream) enqueue(stream, work_retain(&m->work), true);
}

// A destroyed stream still does its work.
void stream_dispose(void *self) {
  CUstream stream = self;
  stream_set_primary(stream, NULL);
  stream->destroyed = true;
  if (!stream->first) free(stream);
}
