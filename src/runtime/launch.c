// Checks a launch against its device's and its function's limits, and starts it.
#include "runtime/internal.h"
#include "runtime/over.h"

#include <inttypes.h>
#include <string.h>

const rt_attribute_info rt_attributes[RT_ATTRIBUTE_COUNT] = {
#define ATTRIBUTE(key, cuda_id, takes, lacking, low, high, words, doc)                             \
  {#key, cuda_id, RT_TAKES_##takes, RT_LACKING_##lacking, low, high, words, doc},
#include "runtime/attributes.def"
};

static const uint32_t default_blocks[3][3] = {{256, 1, 1}, {16, 16, 1}, {8, 8, 4}};

static uint64_t volume(const uint32_t size[3]) { return (uint64_t)size[0] * size[1] * size[2]; }

static const uint32_t *find_size(const rt_config *config, rt_attribute_id id) {
  for (int i = 0; i < config->attribute_count; i++)
    if (config->attributes[i].id == id) return config->attributes[i].size;
  return NULL;
}

// The largest cluster that the launch may have, or NULL.
static const uint32_t *find_cluster(const rt_config *config) {
  const uint32_t *preferred = find_size(config, RT_ATTRIBUTE_preferred_cluster);
  return preferred ? preferred : find_size(config, RT_ATTRIBUTE_cluster);
}

static bool has_attribute(const rt_device *device, rt_attribute_id id) {
  return device->info.attributes >> id & 1;
}

static bool fail_axis(const char *what, int axis, uint64_t value, uint32_t limit,
                      const rt_device *device, base_error *error) {
  return base_fail(error, BASE_INVALID, "%s %c is %" PRIu64 ", over the limit of %u on %s", what,
                   "xyz"[axis], value, limit, device -> name);
}

static bool check_clusters(const rt_config *config, const rt_device *device, const uint32_t grid[3],
                           base_error *error) {
  const uint32_t *cluster = find_size(config, RT_ATTRIBUTE_cluster);
  const uint32_t *preferred = find_size(config, RT_ATTRIBUTE_preferred_cluster);
  if (!cluster)
    return !preferred || base_fail(error, BASE_INVALID, "preferred_cluster needs a cluster");
  if (!has_attribute(device, RT_ATTRIBUTE_cluster)) return true; // refused by name later
  uint32_t limit = device->info.limits.max_cluster;
  for (int axis = 0; axis < 3; axis++) {
    char name = "xyz"[axis];
    if (cluster[axis] > limit)
      return fail_axis("cluster", axis, cluster[axis], limit, device, error);
    if (grid[axis] % cluster[axis])
      return base_fail(error, BASE_INVALID, "cluster %c is %u, which does not divide the grid's %u",
                       name, cluster[axis], grid[axis]);
    if (preferred && (preferred[axis] % cluster[axis] || grid[axis] % preferred[axis]))
      return base_fail(error, BASE_INVALID,
                       "preferred_cluster %c is %u, but must be a multiple of the cluster's %u "
                       "and divide the grid's %u",
                       name, preferred[axis], cluster[axis], grid[axis]);
  }
  if (preferred && preferred[2] != cluster[2])
    return base_fail(error, BASE_INVALID, "preferred_cluster z is %u, but must be the cluster's %u",
                     preferred[2], cluster[2]);
  // The cluster is blamed first, if both are too large.
  const uint32_t *largest = preferred && volume(cluster) <= limit ? preferred : cluster;
  return volume(largest) <= limit ||
         base_fail(error, BASE_INVALID, "the %s has %" PRIu64 " blocks, over the limit of %u on %s",
                   largest == cluster ? "cluster" : "preferred_cluster", volume(largest), limit,
                   device->name);
}

// Until rt_launch_fit, a block that is left out is larger than any that the compiler chooses, and
// is none that a config can give.
static const uint32_t *block_for_tiles(const rt_config *config, base_error *error) {
  static const uint32_t left_out[3] = {1023, 1, 1};
  const uint32_t *block = config->block;
  if (config->cover_rank || !config->grid[0])
    base_fail(error, BASE_INVALID,
              "a kernel that uses tiles is launched with a grid, and takes no cover or 'over'");
  else if (!block[0])
    return left_out;
  else if (block[0] < 32 || block[0] & (block[0] - 1) || volume(block) != block[0])
    base_fail(error, BASE_INVALID,
              "a kernel that uses tiles cannot have a block of %u x %u x %u; leave it out, or give "
              "a power of two from 32 to 1024",
              block[0], block[1], block[2]);
  else
    return block;
  return NULL;
}

static const uint32_t *choose_block(const rt_config *config, unsigned flags, base_error *error) {
  if (flags & ABI_USES_TILES) return block_for_tiles(config, error);
  const char *problem = NULL;
  if (!config->cover_rank && !config->grid[0])
    problem = "the launch config needs a grid or a cover, or 'over'";
  else if (config->block[0])
    return config->block;
  else if (!config->cover_rank)
    problem = "the launch config has a grid, so it needs a block";
  else if (flags & ABI_USES_SHARED)
    problem = "a kernel with shared memory must be given a block";
  else
    return default_blocks[config->cover_rank < 3 ? config->cover_rank - 1 : 2];
  base_fail(error, BASE_INVALID, "%s", problem);
  return NULL;
}

// Enough blocks for the threads along one axis, in whole clusters.
static uint64_t cover_axis(const rt_config *config, int axis, uint64_t threads, uint32_t block) {
  uint64_t blocks = threads <= 1 ? threads : (threads + block - 1) / block;
  if (!config->attribute_count) return blocks;
  const uint32_t *unit = find_cluster(config);
  return unit ? (blocks + unit[axis] - 1) / unit[axis] * unit[axis] : blocks;
}

// `cover` is NULL if the config has a grid.
static inline bool set_sizes(const rt_config *config, const rt_device *device,
                             const uint64_t *cover, const uint32_t *block, rt_launch *launch,
                             base_error *error) {
  const rt_limits *limits = &device->info.limits;
  for (int axis = 0; axis < 3; axis++) {
    uint64_t blocks =
        cover ? cover_axis(config, axis, cover[axis], block[axis]) : config->grid[axis];
    if (block[axis] > limits->max_block[axis])
      return fail_axis("block", axis, block[axis], limits->max_block[axis], device, error);
    if (blocks > limits->max_grid[axis])
      return fail_axis("grid", axis, blocks, limits->max_grid[axis], device, error);
    launch->block[axis] = block[axis];
    launch->grid[axis] = (uint32_t)blocks;
  }
  if (volume(block) > limits->max_threads)
    return base_fail(error, BASE_INVALID,
                     "the block has %" PRIu64 " threads (%u x %u x %u), over the limit of %u on %s",
                     volume(block), block[0], block[1], block[2], limits->max_threads,
                     device->name);
  launch->shared = config->shared;
  return !config->attribute_count || check_clusters(config, device, launch->grid, error);
}

static bool resolve_over(const rt_config *config, const rt_device *device, const uint32_t *block,
                         bool may_choose, rt_launch *launch, base_error *error) {
  rt_spreading over;
  if (!rt_spread_over(config, &device->info.limits, block, find_cluster(config), may_choose, &over,
                      error))
    return false;
  launch->spread = over.spread;
  return set_sizes(config, device, over.cover, over.block, launch, error);
}

bool rt_config_resolve(const rt_config *config, const rt_device *device, unsigned flags,
                       rt_launch *launch, base_error *error) {
  const uint32_t *block = choose_block(config, flags, error);
  if (!block) return false;
  if (config->is_over)
    return resolve_over(config, device, block, flags & ABI_USES_INDEX, launch, error);
  launch->spread = ABI_SPREAD_AXES;
  return set_sizes(config, device, config->cover_rank ? config->cover : NULL, block, launch, error);
}

void rt_launch_fit(rt_launch *launch, const rt_function *function) {
  const abi_tiling *tiling = &function->program->tiling;
  launch->block[0] = tiling->threads + tiling->producers;
  bool overflows = launch->shared > UINT32_MAX - tiling->shared;
  launch->shared = overflows ? UINT32_MAX : launch->shared + tiling->shared;
}

bool rt_function_check_shared(const rt_function *function, uint32_t shared, base_error *error) {
  const rt_device *device = function->object.device;
  uint64_t fixed = function->static_shared;
  return fixed + shared <= device->info.limits.max_shared ||
         base_fail(error, BASE_INVALID,
                   "kernel '%s' needs %" PRIu64 " bytes of shared memory (%" PRIu64
                   " static and %u dynamic), over the limit of %u on %s",
                   function->name, fixed + shared, fixed, shared, device->info.limits.max_shared,
                   device->name);
}

static bool refuse_buffer(const rt_function *function, int index, const rt_view *view,
                          base_error *error) {
  const rt_device *device = function->object.device, *home = view->memory->object.device;
  const char *name = function->program ? function->program->args[index].name : NULL;
  if (home == device)
    base_fail(error, BASE_INVALID, "read-only, and the kernel may write it");
  else
    base_fail(error, BASE_INVALID,
              "a buffer on %s, but the current device is %s; move it with :to(device), or switch "
              "with mw.use",
              home->name, device->name);
  return base_fail(error, BASE_INVALID, "argument %d%s%s%s of kernel '%s' is %s", index + 1,
                   name ? " ('" : "", name ? name : "", name ? "')" : "", function->name,
                   error->message);
}

// CUDA C++ can cast `const` away, so work is ordered as if it wrote those buffers too.
static bool says_it_writes(const rt_function *function, int index) {
  const abi_signature *signature = function->signature;
  if (signature && index >= signature->count) return false; // a member's, which has been checked
  bool is_const = signature && signature->formals[index].is_const;
  return function->written >> index & 1 && !is_const;
}

static bool check_function(const rt_function *function, const rt_launch *launch,
                           base_error *error) {
  const rt_device *device = function->object.device;
  const rt_function_info *info = &function->info;
  if (!rt_function_check_shared(function, launch->shared, error)) return false;
  if (info->max_threads > 0 && volume(launch->block) > (uint64_t)info->max_threads)
    return base_fail(error, BASE_INVALID,
                     "the block has %" PRIu64 " threads, over the limit of %d that the registers "
                     "or launch bounds of kernel '%s' allow on %s",
                     volume(launch->block), info->max_threads, function->name, device->name);
  for (int i = 0; i < launch->arg_count; i++) {
    if (launch->args[i].kind != RT_ARG_BUFFER) continue;
    const rt_view *view = launch->args[i].view;
    if (view->memory->object.device != device || (view->read_only && says_it_writes(function, i)))
      return refuse_buffer(function, i, view, error);
  }
  return true;
}

static bool check_cooperative(rt_function *function, const rt_launch *launch, base_error *error) {
  rt_device *device = function->object.device;
  int each = 0;
  if (!device->backend->occupancy || device->synchronous) return true;
  if (!rt_function_occupancy(function, launch, &each, error)) return false;
  uint64_t unclustered = (uint64_t)each * device->info.limits.multiprocessors, limit = unclustered;
  if (volume(launch->grid) && device->backend->cluster_room &&
      !device->backend->cluster_room(device->self, launch, &limit, error))
    return rt_device_failed(device);
  return volume(launch->grid) <= limit ||
         base_fail(error, BASE_INVALID,
                   "the cooperative grid has %" PRIu64 " blocks, over the limit of %" PRIu64
                   " that kernel '%s' can run at once on %s%s; use fewer, and loop in the kernel",
                   volume(launch->grid), limit, function->name, device->name,
                   limit < unclustered ? " in whole clusters" : "");
}

static bool check_event(const rt_device *device, const rt_attribute *attribute, base_error *error) {
  const rt_event *event = attribute->event.handle;
  const char *key = rt_attributes[attribute->id].key;
  if (!rt_context_immediate(device->context, "record an event", error) ||
      !rt_object_ready(event, "event", error))
    return false;
  if (event->object.device != device)
    return base_fail(error, BASE_INVALID, "the %s is on %s, but the launch is on %s", key,
                     event->object.device->name, device->name);
  return !event->timing ||
         base_fail(error, BASE_INVALID, "the %s must come from mw.event{timing = false}", key);
}

static bool place_window(const rt_device *device, const rt_view *view, rt_attribute *attribute,
                         base_error *error) {
  const char *problem = rt_memory_problem(view->memory);
  if (problem) return base_fail(error, BASE_INVALID, "the access_window's buffer %s", problem);
  if (view->memory->object.device != device)
    return base_fail(error, BASE_INVALID, "the access_window is on %s, but the launch is on %s",
                     view->memory->object.device->name, device->name);
  uint64_t most = device->info.limits.max_window;
  rt_extent extent = rt_view_extent(view);
  attribute->window.address = rt_view_lowest(view);
  attribute->window.bytes = extent.high - extent.low < most ? extent.high - extent.low : most;
  return true;
}

static void note_persisting(rt_memory *memory) {
  rt_device *device = memory->object.device;
  if (memory->persists || !device->backend->end_persisting) return;
  memory->persists = true;
  device->persisting++;
}

// Appends an attribute to `list` if the device takes it and it has any effect here.
static bool admit(const rt_function *function, const rt_config *config, rt_attribute attribute,
                  rt_attribute *list, int *count, base_error *error) {
  const rt_device *device = function->object.device;
  const rt_attribute_info *info = &rt_attributes[attribute.id];
  bool taken = has_attribute(device, attribute.id);
  bool recording = device->context->recording;
  if (!taken && info->lacking == RT_LACKING_REFUSE)
    return base_fail(error, BASE_UNAVAILABLE, "%s does not support the launch attribute '%s'",
                     device->name, info->key);
  if (attribute.id == RT_ATTRIBUTE_device_updatable && !recording)
    return base_fail(error, BASE_INVALID, "'device_updatable' is only for a launch in a plan");
  // A Lua kernel that never waits for its primary could read what that has yet to write.
  bool never_waits = function->program && !(function->program->flags & ABI_USES_PRIMARY);
  if (attribute.id == RT_ATTRIBUTE_programmatic_serialization && (recording || never_waits))
    taken = false;
  if (info->takes == RT_TAKES_WINDOW) {
    if (!place_window(device, &config->window, &attribute, error)) return false;
    taken = taken && attribute.window.bytes;
    if (taken && attribute.window.hit == RT_PERSISTING) note_persisting(config->window.memory);
  }
  if (info->takes == RT_TAKES_EVENT) {
    if (!check_event(device, &attribute, error)) return false;
    attribute.event.handle = ((rt_event *)attribute.event.handle)->handle;
    taken = taken && !device->synchronous;
  }
  if (taken) list[(*count)++] = attribute;
  return true;
}

// An event that the launch itself did not carry fires when the kernel ends, which is late enough.
static bool record_events(const rt_config *config, const rt_work *work, rt_queue *queue,
                          base_error *error) {
  for (int i = 0; i < config->attribute_count; i++) {
    const rt_attribute *attribute = &config->attributes[i];
    if (rt_attributes[attribute->id].takes != RT_TAKES_EVENT) continue;
    rt_event *event = attribute->event.handle;
    if (rt_launch_attribute(work->launch, attribute->id) && !rt_work_is_empty(work)) {
      event->recorded = event->early = true;
      event->queue = attribute->id == RT_ATTRIBUTE_programmatic_event ? queue : NULL;
      event->ticket = queue->submitted;
    } else if (!rt_event_record(event, config->stream, error)) {
      return false;
    }
  }
  return true;
}

static bool gather_attributes(rt_function *function, const rt_config *config, unsigned flags,
                              rt_launch *launch, rt_attribute *list, base_error *error) {
  int *count = &launch->attribute_count;
  for (int i = 0; i < config->attribute_count; i++)
    if (!admit(function, config, config->attributes[i], list, count, error)) return false;
  rt_attribute cooperative = {.id = RT_ATTRIBUTE_cooperative, .number = 1};
  if (flags & ABI_USES_GRID && !rt_launch_attribute(launch, cooperative.id) &&
      !admit(function, config, cooperative, list, count, error))
    return false;
  return !rt_launch_attribute(launch, cooperative.id) || check_cooperative(function, launch, error);
}

// Each stream keeps one scratch area, which is cleared in its order before each use.
static const rt_view *find_scratch(rt_device *device, rt_queue *queue, base_error *error) {
  return queue->scratch.memory ||
                 rt_view_temporary(&queue->scratch, device, ABI_SCRATCH_BYTES, error)
             ? &queue->scratch
             : NULL;
}

bool rt_function_launch(rt_function *function, const rt_config *config, rt_launch *launch,
                        const rt_arg *const *live, base_error *error) {
  rt_device *device = function->object.device;
  rt_context *context = device->context;
  function->has_started = false;
  if (!rt_device_ready(device, error) || !check_function(function, launch, error)) return false;
  // Not relaxed: see rt_interrupt.
  if (context->interrupted) return base_fail(error, BASE_INTERRUPTED, "interrupted");
  rt_queue *queue = config->stream ? rt_queue_of(device, config->stream, error) : device->queues[0];
  if (!queue) return false;

  rt_attribute attributes[RT_ATTRIBUTE_COUNT];
  unsigned flags = function->program ? function->program->flags : 0;
  launch->function = function->handle;
  launch->name = function->name;
  launch->attributes = attributes;
  launch->attribute_count = 0;
  if ((config->attribute_count || flags & ABI_USES_GRID) &&
      !gather_attributes(function, config, flags, launch, attributes, error))
    return false;

  rt_work work = {.kind = RT_LAUNCH, .function = function, .launch = launch, .live = live};
  if (function->needs_scratch && !context->recording &&
      !(work.temporary = find_scratch(device, queue, error)))
    return false;
  rt_packed packed;
  if (!rt_arguments_pack(function, launch, work.temporary ? rt_view_address(work.temporary) : 0,
                         &packed, error))
    return false;
  if (context->recording) {
    if (rt_launch_attribute(launch, RT_ATTRIBUTE_access_window)) work.window = &config->window;
    return rt_plan_add(context->recording, device, &work, error);
  }
  return rt_work_run(device, config->stream, &work, error) &&
         (!config->attribute_count || record_events(config, &work, queue, error));
}

bool rt_function_has_started(const rt_function *function) { return function->has_started; }
