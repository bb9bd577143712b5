// Plans: recorded work that runs as one graph where the device has graphs, and else in order.
//
// A step is a deep copy of its work, and holds every memory and function that it names. Inside a
// graph, edges.c orders the steps. From outside, the whole graph is one piece of work for order.c,
// whose touches are those of all the steps together.
#include "runtime/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// One block from malloc, with what `work` points to following it.
typedef struct {
  rt_work work;
  rt_launch launch;
  void *node, *last_node; // in the graph: its launch, and the end of its chain
  size_t view_count;
  rt_view *views; // each holds its memory
} plan_step;

struct rt_plan {
  rt_object object;
  rt_plan *outer; // the recording that this one interrupted
  BASE_ARRAY(plan_step *) steps;
  BASE_ARRAY(plan_step *) changing;  // those steps that have live arguments
  BASE_ARRAY(rt_touch) touches;      // one for each memory, over all that any step does to it
  BASE_ARRAY(rt_memory *) reachable; // held, since a step may have their addresses
  uint64_t exposures;                // the device's, when that list was last brought up to date
  rt_edges edges;
  const rt_function *most_local; // the one with the most local memory, or NULL
  uint64_t bytes;                // of its steps
  void *graph;
  uint64_t epoch; // the device's, at the last launch of the graph
  bool fences;
};

static void free_step(plan_step *step) {
  for (size_t i = 0; i < step->view_count; i++) rt_memory_let_go(step->views[i].memory);
  rt_release(step->work.function);
  free(step);
}

static void dispose_plan(void *object) {
  rt_plan *plan = object;
  rt_device *device = plan->object.device;
  if (plan->epoch == device->epoch) rt_device_settle(device);
  if (plan->graph && !rt_context_forked(device->context))
    device->backend->graph_destroy(device->self, plan->graph);
  while (plan->steps.count) free_step(plan->steps.items[--plan->steps.count]);
  while (plan->reachable.count) rt_memory_let_go(plan->reachable.items[--plan->reachable.count]);
  device->context->overhead -= plan->bytes;
  free((void *)plan->reachable.items);
  free((void *)plan->steps.items);
  free((void *)plan->changing.items);
  free(plan->touches.items);
  free(plan->edges.starts);
  free(plan->edges.needs);
}

bool rt_plan_begin(rt_device *device, rt_plan **result, base_error *error) {
  rt_plan *plan = rt_object_new(device, sizeof *plan, dispose_plan, error);
  if (!plan) return false;
  plan->outer = device->context->recording;
  *result = device->context->recording = plan;
  return true;
}

void rt_plan_end(rt_plan *plan) { plan->object.device->context->recording = plan->outer; }

bool rt_plan_is_recording(const rt_context *context) { return context->recording; }

static const rt_view *keep_view(plan_step *step, const rt_view *view) {
  if (!view) return NULL;
  rt_memory_hold(view->memory);
  step->views[step->view_count] = *view;
  return &step->views[step->view_count++];
}

// Takes the next `size` bytes of a step's block, as a copy of `from`.
static void *keep_bytes(char **room, const void *from, size_t size) {
  void *kept = *room;
  if (size) memcpy(kept, from, size);
  *room += (size + 7) & ~(size_t)7;
  return kept;
}

static void keep_launch(plan_step *step, const rt_work *work, char *room) {
  const rt_launch *launch = work->launch;
  size_t count = (size_t)launch->arg_count;
  rt_arg *args = keep_bytes(&room, launch->args, count * sizeof *args);
  step->launch = *launch;
  step->launch.args = args;
  step->launch.attributes =
      keep_bytes(&room, launch->attributes, launch->attribute_count * sizeof(rt_attribute));
  step->work.launch = &step->launch;
  if (work->live)
    step->work.live =
        (const rt_arg *const *)keep_bytes(&room, (const void *)work->live, count * sizeof(void *));
  for (rt_arg *arg = args; arg < args + count; arg++) {
    if (arg->kind == RT_ARG_BUFFER) arg->view = keep_view(step, arg->view);
    if (arg->kind == RT_ARG_BYTES)
      arg->bytes.data = keep_bytes(&room, arg->bytes.data, arg->bytes.size);
  }
}

// Returns the size of the work's step, and sets the number of its views.
static size_t measure_step(const rt_work *work, bool has_temporary, size_t *view_count) {
  size_t views = !!work->to + !!work->from + !!work->window + has_temporary,
         size = sizeof(plan_step);
  const rt_launch *launch = work->launch;
  if (launch) size += launch->attribute_count * sizeof(rt_attribute);
  for (int i = 0; launch && i < launch->arg_count; i++) {
    const rt_arg *arg = &launch->args[i];
    views += arg->kind == RT_ARG_BUFFER;
    size += sizeof *arg + sizeof(void *) + (arg->kind == RT_ARG_BYTES ? arg->bytes.size + 7 : 0);
  }
  *view_count = views;
  return size + views * sizeof(rt_view);
}

static plan_step *copy_work(const rt_work *work, const rt_view *temporary) {
  size_t views;
  plan_step *step = malloc(measure_step(work, temporary, &views));
  if (!step) return NULL;
  *step = (plan_step){.work = *work, .views = (rt_view *)(step + 1)};
  rt_retain(work->function);
  step->work.to = keep_view(step, work->to);
  step->work.from = keep_view(step, work->from);
  step->work.window = keep_view(step, work->window);
  step->work.temporary = keep_view(step, temporary);
  if (work->launch) keep_launch(step, work, (char *)(step->views + views));
  return step;
}

// A step that could touch any memory can know only the addresses that a script has read.
static bool hold_exposed(rt_plan *plan) {
  const rt_device *device = plan->object.device;
  for (rt_memory *memory = device->exposed; memory && memory->exposure > plan->exposures;
       memory = memory->next_exposed) {
    if (!BASE_APPEND(plan->reachable, memory)) return false;
    rt_memory_hold(memory);
  }
  plan->exposures = device->exposures;
  return true;
}

bool rt_plan_add(rt_plan *plan, rt_device *device, const rt_work *work, base_error *error) {
  if (!plan->steps.count) rt_object_move(&plan->object, device);
  if (plan->object.device != device)
    return base_fail(error, BASE_INVALID,
                     "a plan runs on one device: this step is on %s, and the first is on %s",
                     device->name, plan->object.device->name);
  if (plan->steps.count == RT_MAX_STEPS)
    return base_fail(error, BASE_INVALID,
                     "a plan has at most %d steps; repeat a shorter one with plan:run(times)",
                     RT_MAX_STEPS);
  uint64_t bytes = rt_work_temporary_bytes(device, work);
  size_t views, step_bytes = measure_step(work, bytes, &views);
  if (step_bytes > rt_context_room(device->context))
    return base_fail(error, BASE_NO_MEMORY,
                     "not enough memory: the steps of plans would pass the limit of %" PRIu64
                     " for buffers; repeat a shorter plan with plan:run(times)",
                     device->context->settings.memory_limit);
  if (!BASE_RESERVE(plan->steps, plan->steps.count + 1) ||
      !BASE_RESERVE(plan->changing, plan->changing.count + 1) ||
      (work->function && work->function->fences && !hold_exposed(plan)))
    return base_fail_memory(error);
  rt_view temporary = {0};
  if (bytes && !rt_view_temporary(&temporary, device, bytes, error)) return false;
  plan_step *step = copy_work(work, bytes ? &temporary : NULL);
  rt_release(temporary.memory);
  if (!step) return base_fail_memory(error);
  plan->steps.items[plan->steps.count++] = step;
  plan->bytes += step_bytes;
  device->context->overhead += step_bytes;
  if (work->live) plan->changing.items[plan->changing.count++] = step;
  const rt_function *function = work->function;
  plan->fences |= function && function->fences;
  if (function && !rt_work_is_empty(work) &&
      (!plan->most_local || function->info.local_bytes > plan->most_local->info.local_bytes))
    plan->most_local = function;
  return true;
}

// Widens the plan's touch of a memory to cover `touch`. A memory's `place` may be left from another
// plan, and so counts only if the entry there points back to it.
static bool fold_touch(rt_plan *plan, rt_touch touch) {
  size_t *place = &touch.memory->place;
  bool listed = *place < plan->touches.count && plan->touches.items[*place].memory == touch.memory;
  if (!listed) {
    *place = plan->touches.count;
    if (!BASE_APPEND(plan->touches, touch)) return false;
  }
  rt_touch *all = &plan->touches.items[*place];
  if (touch.low < all->low) all->low = touch.low;
  if (touch.high > all->high) all->high = touch.high;
  all->writes |= touch.writes;
  return true;
}

// Every step reads the byte at address 0, and one that could touch any memory writes it.
static bool find_edges(rt_plan *plan) {
  size_t most = 1, count = 0;
  for (size_t i = 0; i < plan->steps.count; i++) most += plan->steps.items[i]->view_count + 2;
  rt_span *spans = malloc(most * sizeof *spans);
  bool done = spans;
  for (uint32_t i = 0; done && i < plan->steps.count; i++) {
    const rt_work *work = &plan->steps.items[i]->work;
    if (rt_work_is_empty(work)) continue;
    if (plan->fences) spans[count++] = (rt_span){0, 1, i, work->function && work->function->fences};
    rt_touch touches[RT_MAX_TOUCHES];
    for (size_t t = 0, end = rt_work_touches(work, touches); t < end; t++) {
      rt_address base = touches[t].memory->address;
      spans[count++] =
          (rt_span){base + touches[t].low, base + touches[t].high, i, touches[t].writes};
      done = done && fold_touch(plan, touches[t]);
    }
  }
  done = done && rt_edges_find(spans, count, plan->steps.count, &plan->edges);
  free(spans);
  return done;
}

// Brings the step's live arguments up to date, and packs its parameters.
static bool pack_step(plan_step *step, rt_packed *packed, base_error *error) {
  const rt_work *work = &step->work;
  if (work->kind != RT_LAUNCH) return true;
  for (int i = 0; work->live && i < step->launch.arg_count; i++)
    if (work->live[i]) ((rt_arg *)step->launch.args)[i] = *work->live[i];
  return rt_arguments_pack(work->function, &step->launch,
                           work->temporary ? rt_view_address(work->temporary) : 0, packed, error);
}

static bool add_nodes(rt_plan *plan, void **after, base_error *error) {
  rt_packed packed;
  for (size_t i = 0; i < plan->steps.count; i++) {
    plan_step *step = plan->steps.items[i];
    if (rt_work_is_empty(&step->work)) continue;
    rt_sink sink = {.device = plan->object.device, .graph = plan->graph, .after = after};
    const uint32_t *needs = rt_plan_step_needs(plan, i, &sink.after_count);
    for (size_t n = 0; n < sink.after_count; n++) after[n] = plan->steps.items[needs[n]]->last_node;
    if (!pack_step(step, &packed, error) || !rt_work_emit(&sink, &step->work, error)) return false;
    step->node = sink.launched;
    step->last_node = sink.last;
  }
  return true;
}

bool rt_plan_finish(rt_plan *plan, base_error *error) {
  rt_device *device = plan->object.device;
  const rt_backend *backend = device->backend;
  if (!rt_object_ready(plan, "plan", error)) return false;
  rt_object_move(&plan->object, device);
  if (!find_edges(plan)) return base_fail_memory(error);
  if (!backend->graph_create || !plan->steps.count) return true;
  void *graph, **after = (void **)malloc(plan->steps.count * sizeof *after);
  if (!after) return base_fail_memory(error);
  bool done = backend->graph_create(device->self, &graph, error);
  if (done) plan->graph = graph;
  done = done && add_nodes(plan, after, error) && backend->graph_finish(device->self, graph, error);
  free((void *)after);
  return done || rt_reserve_for(plan->most_local, false, error) || rt_device_failed(device);
}

static bool is_stale(const plan_step *step) {
  for (int i = 0; i < step->launch.arg_count; i++)
    if (step->work.live[i] && step->work.live[i]->integer != step->launch.args[i].integer)
      return true;
  return false;
}

// A step whose update fails keeps its old values, so that the next run tries again.
static bool update_node(rt_plan *plan, plan_step *step, base_error *error) {
  rt_device *device = plan->object.device;
  rt_arg old[ABI_MAX_VALUES];
  rt_packed packed;
  size_t size = step->launch.arg_count * sizeof *old;
  memcpy(old, step->launch.args, size);
  if (pack_step(step, &packed, error) &&
      device->backend->graph_update(device->self, plan->graph, step->node, &step->launch, error))
    return true;
  memcpy((rt_arg *)step->launch.args, old, size);
  return rt_device_failed(device);
}

static bool check_interrupt(const rt_context *context, base_error *error) {
  return !context->interrupted || base_fail(error, BASE_INTERRUPTED, "interrupted");
}

static bool update_graph(rt_plan *plan, base_error *error) {
  for (size_t i = 0; i < plan->changing.count; i++) {
    plan_step *step = plan->changing.items[i];
    if (step->node && is_stale(step) && !update_node(plan, step, error)) return false;
  }
  return true;
}

static bool run_graph(rt_plan *plan, uint64_t times, rt_queue *queue, base_error *error) {
  rt_device *device = plan->object.device;
  if (!rt_queue_order(device, queue, plan->touches.items, plan->touches.count, plan->fences, error))
    return false;
  plan->epoch = device->epoch;
  for (; times; times--) {
    if (!check_interrupt(device->context, error)) return false;
    bool started = device->backend->graph_launch(device->self, plan->graph, queue->handle, error);
    if (!rt_reserve_for(plan->most_local, started, error)) return rt_device_failed(device);
  }
  return true;
}

static bool run_steps(rt_plan *plan, const rt_stream *stream, base_error *error) {
  rt_device *device = plan->object.device;
  rt_plan *outer = device->context->recording;
  rt_packed packed;
  for (size_t i = 0; i < plan->steps.count; i++) {
    plan_step *step = plan->steps.items[i];
    if (!check_interrupt(device->context, error) || !pack_step(step, &packed, error)) return false;
    bool done = outer ? rt_plan_add(outer, device, &step->work, error)
                      : rt_work_run(device, stream, &step->work, error);
    if (!done) return false;
  }
  return true;
}

bool rt_plan_run(rt_plan *plan, uint64_t times, rt_stream *stream, base_error *error) {
  rt_device *device = plan->object.device;
  rt_context *context = device->context;
  if (!rt_object_ready(plan, "plan", error)) return false;
  if (!plan->steps.count) return true;
  rt_queue *queue = rt_queue_of(device, stream, error);
  // Running step by step also takes up new values, so the graph must never be left behind.
  if (!queue || (plan->graph && !update_graph(plan, error))) return false;
  if (plan->graph && !context->recording && !context->settings.trace)
    return run_graph(plan, times, queue, error);
  bool done = true;
  context->replaying++;
  for (; done && times; times--) done = run_steps(plan, stream, error);
  context->replaying--;
  return done;
}

size_t rt_plan_length(const rt_plan *plan) { return plan->steps.count; }

const char *rt_plan_step_name(const rt_plan *plan, size_t step) {
  const rt_work *work = &plan->steps.items[step]->work;
  return work->function ? work->function->name : work->kind == RT_COPY ? "copy" : "fill";
}

const uint32_t *rt_plan_step_needs(const rt_plan *plan, size_t step, size_t *count) {
  *count = plan->edges.starts[step + 1] - plan->edges.starts[step];
  return *count ? plan->edges.needs + plan->edges.starts[step] : NULL;
}
