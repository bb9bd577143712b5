// Several states work on several threads at once. `make test-threads` runs it under
// ThreadSanitizer.
#include "embed/host.h"

#include <dlpack/dlpack.h>
#include <pthread.h>

enum { THREADS = 4, ROUNDS = 3, LENGTH = 1 << 16, TENSORS = 50 };

// ThreadSanitizer cannot see the dynamic loader's lock, so when two states load one kernel it takes
// the loader's own records for raced. This passes over those, and nothing of ours.
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void) {
  return "called_from_lib:ld-linux-x86-64.so.2\ncalled_from_lib:ld-linux-aarch64.so.1";
}

static const char script[] =
    "local add = mw.kernel(function(x, n)\n"
    "  local i = mw.global_x()\n"
    "  if i < #x then x[i] = x[i] + n end\n"
    "end)\n"
    "local spin = mw.kernel(function(x) while mw.atomic_load(x, 0) == 0 do end end)\n"
    "function work(n, length)\n"
    "  local x = mw.zeros('i32', length)\n"
    "  mw.plan(function() add:launch({cover = length}, x, n) end):run(20)\n"
    "  print(x[length - 1])\n"
    "  return x\n"
    "end\n"
    "function forever() spin:launch({cover = 1024}, mw.zeros('i32', 1)) mw.sync() end\n"
    "function small() return mw.buffer('i32', {5}) end";

typedef struct {
  int number;
  long printed;
  mw_state *state;
  pthread_t thread;
} worker;

// CHECK counts in a plain variable, so threads use this instead.
#define MUST(state, call)                                                                          \
  do {                                                                                             \
    if ((call) != MW_OK) exit(printf("line %d: %s\n", __LINE__, mw_message(state)) != 0);          \
  } while (0)

static void hear(void *user, const char *text, size_t length) {
  char digits[32];
  snprintf(digits, sizeof digits, "%.*s", (int)length, text);
  ((worker *)user)->printed = strtol(digits, NULL, 10);
}

static void start(worker *w) {
  MUST(NULL, mw_open(w->number % 2 ? MW_RESTRICTED : 0, &w->state));
  mw_set_output(w->state, hear, NULL, w);
  MUST(w->state, run(w->state, "mw = require 'moonwarp'"));
  MUST(w->state, run(w->state, script));
}

static void work_on(worker *w, const char *device, int length) {
  mw_value args[] = {integer(w->number), integer(length)}, result;
  int32_t last = 0;
  MUST(w->state, mw_use(w->state, device));
  MUST(w->state, mw_call(w->state, "work", args, 2, &result, 1));
  MUST(w->state, mw_buffer_read(result.buffer, 4 * ((uint64_t)length - 1), &last, 4));
  mw_buffer_drop(result.buffer);
  NEED(last == 20 * w->number && w->printed == last);
}

static void *work_on_host(void *argument) {
  worker *w = argument;
  for (int round = 0; round < ROUNDS; round++) {
    start(w);
    work_on(w, "lua", 3);
    work_on(w, "cpu", LENGTH);
    MUST(w->state, mw_set_limits(w->state, 0, 0, 0.01));
    NEED(mw_call(w->state, "forever", NULL, 0, NULL, 0) == MW_TIMED_OUT);
    MUST(w->state, mw_set_limits(w->state, 0, 0, 0));
    if (round < ROUNDS - 1) mw_close(w->state);
  }
  return NULL;
}

// With a state that another thread opened.
static void *work_on_gpu(void *argument) {
  worker *w = argument;
  work_on(w, "cpu", LENGTH);
  work_on(w, "sim", 64);
  work_on(w, "cuda", 64);
  return NULL;
}

static void run_all(worker *workers, void *(*body)(void *)) {
  for (int i = 0; i < THREADS; i++)
    NEED(pthread_create(&workers[i].thread, NULL, body, &workers[i]) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
}

static void *delete_tensors(void *list) {
  for (DLManagedTensor **tensor = list; tensor < (DLManagedTensor **)list + TENSORS; tensor++) {
    NEED(*(const int32_t *)(*tensor)->dl_tensor.data == 5);
    (*tensor)->deleter(*tensor);
    usleep(100);
  }
  return NULL;
}

// Other threads delete tensors while their state works, while it closes, and after that.
static void deleters(void) {
  static DLManagedTensor *tensors[THREADS][TENSORS];
  pthread_t threads[THREADS];
  worker w = {.number = 2};
  start(&w);
  work_on(&w, "cpu", 10);
  for (int i = 0; i < THREADS * TENSORS; i++) {
    mw_value made;
    MUST(w.state, mw_call(w.state, "small", NULL, 0, &made, 1));
    MUST(w.state, mw_buffer_to_dlpack(made.buffer, &tensors[i / TENSORS][i % TENSORS]));
    mw_buffer_drop(made.buffer);
  }
  for (int i = 0; i < THREADS; i++)
    NEED(pthread_create(&threads[i], NULL, delete_tensors, tensors[i]) == 0);
  for (int i = 0; i < 10; i++) work_on(&w, "cpu", 10);
  mw_close(w.state);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

int main(void) {
  worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) workers[i] = (worker){.number = i + 1};
  setenv("MOONWARP_THREADS", "3", 1);
  run_all(workers, work_on_host);
  deleters();
  need_cuda();
  run_all(workers, work_on_gpu);
  for (int i = 0; i < THREADS; i++) mw_close(workers[i].state);
  return failures > 0;
}
