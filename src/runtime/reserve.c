// What a kernel's local memory costs. Before the first launch, a GPU's driver sets that much aside
// for every thread that the GPU can hold, whatever the grid, and it never gives it back. On the
// host it is taken for each launch, and counts towards the limit on memory.
#include "runtime/internal.h"

#include "runtime/sorter.h"

#include <inttypes.h>
#include <stdio.h>

enum { USUAL_STACK_BYTES = 1024 }; // which every context has reserved from its start

static void explain(const rt_device *device, const char *verb, const char *kernel, int local_bytes,
                    base_error *error) {
  const rt_limits *limits = &device->info.limits;
  uint64_t threads = (uint64_t)limits->multiprocessors * limits->max_resident_threads;
  base_fail(error, BASE_NO_MEMORY,
            "%s; the driver %s %.1f GiB for kernel '%s': its %d bytes of local memory (mw.array), "
            "for each of the %" PRIu64 " threads that the GPU can hold, whatever the grid. Keep "
            "large arrays in a buffer instead",
            error->message, verb, (double)threads * local_bytes / (1 << 30), kernel, local_bytes,
            threads);
}

bool rt_reserve_for(const rt_function *function, bool started, base_error *error) {
  if (!function || function->info.local_bytes <= USUAL_STACK_BYTES) return started;
  rt_device *device = function->object.device;
  rt_reserve *reserve = &device->reserve;
  if (function->info.local_bytes <= reserve->local_bytes) return started;
  if (started) {
    reserve->local_bytes = function->info.local_bytes;
    snprintf(reserve->kernel, sizeof reserve->kernel, "%s", function->name);
  } else if (error->status == BASE_NO_MEMORY) {
    base_fail(error, BASE_NO_MEMORY, "not enough memory on %s (buffers hold %" PRIu64 " bytes)",
              device->name, device->context->memory);
    explain(device, "needs", function->name, function->info.local_bytes, error);
  }
  return started;
}

void rt_reserve_explain(const rt_device *device, base_error *error) {
  const rt_reserve *reserve = &device->reserve;
  if (reserve->local_bytes) explain(device, "holds", reserve->kernel, reserve->local_bytes, error);
}

// The arrays of the blocks that must run at once.
static uint64_t least_bytes(const rt_function *function, const rt_launch *launch) {
  const rt_attribute *cluster = rt_launch_attribute(launch, RT_ATTRIBUTE_cluster);
  const uint32_t *together = cluster ? cluster->size : NULL;
  if (rt_launch_attribute(launch, RT_ATTRIBUTE_cooperative)) together = launch->grid;
  uint64_t bytes = function->info.local_bytes > 0 ? (uint64_t)function->info.local_bytes : 0;
  for (int axis = 0; axis < 3; axis++) bytes *= launch->block[axis];
  bytes += (uint64_t)function->static_shared + launch->shared;
  for (int axis = 0; together && axis < 3; axis++)
    if (__builtin_mul_overflow(bytes, together[axis], &bytes)) return UINT64_MAX;
  return bytes;
}

bool rt_reserve_on_host(const rt_function *function, const rt_launch *launch, base_error *error) {
  const rt_device *device = function->object.device;
  const rt_backend *backend = device->backend;
  if (backend->interprets) return true; // its arrays are buffers
  if (backend->sorter && function->external == backend->sorter->run) return true; // likewise
  uint64_t room = rt_context_room(device->context);
  uint64_t bytes = backend->fit_launch ? backend->fit_launch(device->self, launch, room) : 0;
  if (!bytes) bytes = least_bytes(function, launch);
  return bytes <= room ||
         base_fail(error, BASE_NO_MEMORY,
                   "not enough memory: the threads of kernel '%s' that run at once need %" PRIu64
                   " bytes, which would pass the limit of %" PRIu64 " for buffers; use smaller "
                   "arrays, or fewer threads",
                   function->name, bytes, device->context->settings.memory_limit);
}
