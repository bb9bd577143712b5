// Devices that pose as the machines of a pack while it is made, so that the kernel library chooses
// what it would choose there. They have addresses but no memory, and run nothing. The binding takes
// their launches of kernels for itself.
#include "devices/devices.h"

#include "runtime/runtime.h"
#include "runtime/sorter.h"
#include "toolchain/pack.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 256, FIRST_ORDINAL = 100000 }; // so that no real device has the same name

typedef struct {
  const tc_machine *machine;
  uint32_t multiprocessors;
} role;

typedef struct {
  rt_address next;
  rt_fill last_fill;
  base_error problem;
} rehearsal;

static bool open_device(const rt_open_request *request, rt_device_info *info, void **self,
                        base_error *error) {
  const role *pose = request->context;
  const tc_machine *machine = pose->machine;
  rehearsal *device = calloc(1, sizeof *device);
  if (!device) return base_fail_memory(error);
  base_fail(&device->problem, BASE_UNAVAILABLE, "a pack is being made");
  bool is_gpu = machine->target.kind != TC_SHARED_LIBRARY;
  snprintf(info->model, sizeof info->model, "%s", machine->target.arch);
  snprintf(info->arch, sizeof info->arch, "%.23s",
           is_gpu ? machine->target.arch : TC_PROCESSOR_PTX);
  info->target = &machine->target;
  info->compiler_problem = &device->problem;
  info->limits.multiprocessors = pose->multiprocessors;
  if (is_gpu) info->limits.max_shared = machine->max_shared;
  info->attributes = UINT32_MAX;
  *self = device;
  return true;
}

// Addresses come round again only long after the buffers that had them are garbage.
static bool allocate(void *self, void *stream, uint64_t bytes, rt_address *address,
                     base_error *error) {
  (void)stream, (void)error;
  rehearsal *device = self;
  if (device->next >> 62) device->next = 0;
  *address = device->next + ALIGNMENT;
  device->next = *address + (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return true;
}

static void release(void *self, void *stream, rt_address address, uint64_t bytes) {
  (void)self, (void)stream, (void)address, (void)bytes;
}

// The library reads back flags, which it has just filled with a value for "all is well", and
// counts. Those start with a 1, since a count of 0 would leave later kernels unlaunched.
static bool copy(void *self, void *stream, const rt_copy *what, base_error *error) {
  (void)stream, (void)error;
  const rt_fill *last = &((rehearsal *)self)->last_fill;
  if (what->direction != RT_DEVICE_TO_HOST) return true;
  uint64_t first = last->to == what->from && last->pattern ? last->pattern : 1;
  memset(rt_pointer(what->to), 0, what->bytes);
  memcpy(rt_pointer(what->to), &first, what->bytes < sizeof first ? what->bytes : sizeof first);
  return true;
}

static bool fill(void *self, void *stream, const rt_fill *what, base_error *error) {
  (void)stream, (void)error;
  ((rehearsal *)self)->last_fill = *what;
  return true;
}

static bool do_nothing(void *self, void *stream, const rt_launch *launch, base_error *error) {
  (void)self, (void)stream, (void)launch, (void)error;
  return true;
}

static const char *some_vectors(void) { return "any"; }
static const char *no_vectors(void) { return NULL; }

static const rt_sorter with_vectors = {do_nothing, some_vectors},
                       without = {do_nothing, no_vectors};

#define BACKEND(name)                                                                              \
  .kind = (name), .numbered = true, .open = open_device, .close = free, .alloc = allocate,         \
  .free = release, .copy = copy, .fill = fill

// A customer's GPU may have no cuBLAS, so this has none.
static const rt_backend gpu = {BACKEND("cuda")};
static const rt_backend processor = {BACKEND("cpu"), .multiply = do_nothing,
                                     .sorter = &with_vectors};
static const rt_backend plain_processor = {BACKEND("cpu"), .multiply = do_nothing,
                                           .sorter = &without};

// A processor is posed as a second time, with no vectors, unless it is sure to have those of AVX2.
int devices_count_poses(const tc_machine *machine) {
  const char *arch = machine->target.arch;
  bool has_vectors = strcmp(arch, "x86-64-v3") == 0 || strcmp(arch, "x86-64-v4") == 0;
  return machine->target.kind != TC_SHARED_LIBRARY || has_vectors ? 1 : 2;
}

bool devices_pose(const tc_machine *machine, int way, int number, rt_context **context,
                  rt_device **device, base_error *error) {
  static const rt_backend *const lists[][2] = {{&gpu}, {&processor}, {&plain_processor}};
  bool is_gpu = machine->target.kind != TC_SHARED_LIBRARY;
  const rt_backend *const *list = lists[is_gpu ? 0 : 1 + way];
  *context = rt_context_new(list);
  if (!*context) return base_fail_memory(error);
  char name[32];
  snprintf(name, sizeof name, "%s:%d", list[0]->kind, FIRST_ORDINAL + number);
  return rt_device_adopt(*context, name, &(role){machine, is_gpu ? 64 : 8}, NULL, device, error);
}
