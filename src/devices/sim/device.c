// The `sim` backend: NVRTC's PTX on a checked machine. A launch is over when it returns.
#include "devices/sim/device.h"

#include "sim/sim.h"
#include "toolchain/nvrtc.h"
#include "toolchain/resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 16 };

// A GPU that it can stand for.
typedef struct {
  const char *setting;
  int capability;
  tc_target runs, stands_for;
} choice;

#define CHOICE(number)                                                                             \
  {                                                                                                \
#number, number,                                                                               \
        {.kind = TC_PTX, .arch = "compute_" #number }, {.kind = TC_CUBIN, .arch = "sm_" #number }, \
  }

static const choice choices[] = {CHOICE(90), CHOICE(80), CHOICE(75)};

// Unless a GPU is asked for, PTX for any target is loaded, and runs if its instructions do.
static const choice *choose_gpu(bool *is_asked_for, base_error *error) {
  const char *setting = getenv("MOONWARP_SIM_ARCH");
  *is_asked_for = setting && *setting;
  if (!*is_asked_for) return &choices[0];
  for (size_t i = 0; i < sizeof choices / sizeof choices[0]; i++)
    if (strcmp(setting, choices[i].setting) == 0) return &choices[i];
  base_fail(error, BASE_INVALID, "MOONWARP_SIM_ARCH must be 75, 80 or 90, not '%.40s'", setting);
  return NULL;
}

static sim_machine *machine_of(void *self) { return ((sim_host *)self)->machine; }

static int count_devices(base_error *error) {
  tc_nvrtc_info nvrtc;
  return tc_nvrtc_describe(&nvrtc, error);
}

static void close_device(void *self) {
  sim_host *host = self;
  sim_machine_free(host->machine);
  free(host->report);
  free(host);
}

static bool open_device(const rt_open_request *request, rt_device_info *info, void **self,
                        base_error *error) {
  if (request->ordinal < 0 || request->ordinal >= MAX_DEVICES)
    return base_fail(error, BASE_INVALID, "simulated devices are numbered from 0 to %d",
                     MAX_DEVICES - 1);
  tc_nvrtc_info nvrtc;
  bool is_asked_for;
  const choice *chosen = choose_gpu(&is_asked_for, error);
  if (!chosen || !tc_nvrtc_describe(&nvrtc, error)) return false;
  sim_host *host = malloc(sizeof *host);
  if (!host) return base_fail_memory(error);
  *host = (sim_host){sim_machine_new(true), true, request->output, calloc(1, sizeof(abi_report))};
  if (!host->machine || !host->report ||
      !sim_share(host->machine, host->report, sizeof(abi_report), error)) {
    close_device(host);
    return base_fail_memory(error);
  }
  (void)snprintf(info->model, sizeof info->model, "PTX simulator");
  (void)snprintf(info->details, sizeof info->details, "%s, NVRTC %d.%d (%.200s)", chosen->runs.arch,
                 nvrtc.major, nvrtc.minor, nvrtc.path);
  (void)snprintf(info->arch, sizeof info->arch, "compute_%d", chosen->capability);
  if (is_asked_for) sim_machine_set_capability(host->machine, chosen->capability);
  const sim_gpu *gpu = sim_machine_gpu(host->machine);
  bool has_clusters = gpu->architecture >= 90;
  info->target = &chosen->runs;
  info->simulated = &chosen->stands_for;
  info->attributes = 1U << RT_ATTRIBUTE_cooperative | (uint32_t)has_clusters
                                                          << RT_ATTRIBUTE_cluster;
  if (!has_clusters) info->limits.max_cluster = 1;
  info->limits.max_shared = gpu->shared_bytes - gpu->reserved_bytes;
  info->limits.max_resident_threads = gpu->threads;
  info->limits.memory = 0;
  info->report = host->report;
  info->report_address = (uintptr_t)host->report;
  *self = host;
  return true;
}

static bool allocate(void *self, void *stream, uint64_t bytes, rt_address *address,
                     base_error *error) {
  (void)stream;
  return sim_allocate(machine_of(self), bytes, address, error);
}

static void release(void *self, void *stream, rt_address address, uint64_t bytes) {
  (void)stream, (void)bytes;
  sim_release(machine_of(self), address);
}

static bool borrow(void *self, rt_address address, uint64_t bytes, base_error *error) {
  return sim_share(machine_of(self), rt_pointer(address), bytes, error);
}

static void give_back(void *self, rt_address address) { sim_release(machine_of(self), address); }

static bool allocate_pinned(void *self, uint64_t bytes, void **host, rt_address *address,
                            base_error *error) {
  enum { ALIGNMENT = 256 };
  *host = aligned_alloc(ALIGNMENT, (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
  *address = (uintptr_t)*host;
  if (*host && borrow(self, *address, bytes, error)) return true;
  free(*host);
  return base_fail_memory(error);
}

static void free_pinned(void *self, void *host) {
  give_back(self, (uintptr_t)host);
  free(host);
}

static void *reach(void *self, rt_address address, uint64_t bytes, base_error *error) {
  if (sim_is_host_address(address)) return rt_pointer(address);
  void *host = sim_bytes(machine_of(self), address, bytes);
  if (!host) base_fail(error, BASE_INVALID, "the simulator has no memory at that address");
  return host;
}

static bool copy(void *self, void *stream, const rt_copy *what, base_error *error) {
  (void)stream;
  void *to = reach(self, what->to, what->bytes, error),
       *from = reach(self, what->from, what->bytes, error);
  if (!to || !from) return false;
  memcpy(to, from, what->bytes);
  sim_note_copy(machine_of(self), what->to, what->from, what->bytes);
  return true;
}

static bool fill(void *self, void *stream, const rt_fill *what, base_error *error) {
  (void)stream;
  uint64_t bytes = what->count * (uint64_t)what->size;
  rt_fill on_host = *what;
  on_host.to = (uintptr_t)reach(self, what->to, bytes, error);
  if (!on_host.to) return false;
  rt_fill_host(&on_host);
  sim_note_write(machine_of(self), what->to, bytes);
  return true;
}

static bool load_program(void *self, const abi_program *program, const tc_binary *binary,
                         void **function, base_error *error) {
  sim_module *module = sim_module_load(machine_of(self), binary->bytes, binary->size, error);
  if (!module || !sim_host_function(self, module, program->entry, function, error)) {
    sim_module_free(module);
    return false;
  }
  ((sim_handle *)*function)->program = program;
  return true;
}

static void unload_program(void *self, void *function) {
  (void)self;
  sim_module_free(sim_kernel_module(((sim_handle *)function)->kernel));
}

static bool describe_function(void *self, void *function, rt_function_info *info,
                              base_error *error) {
  (void)self, (void)error;
  const sim_kernel_info *kernel = sim_kernel_describe(((sim_handle *)function)->kernel);
  info->static_shared = (int)kernel->static_shared;
  info->local_bytes = (int)kernel->local_bytes;
  if (kernel->max_threads) info->max_threads = (int)kernel->max_threads;
  return true;
}

// PTX has no registers to count, so they are read from the machine code that the GPU would get.
// Without that, threads and shared memory alone set the limit.
static int estimate(void *self, const tc_binary *binary, const char *symbol,
                    const rt_launch *launch, rt_function_info *info) {
  tc_resources used = {info->registers, info->local_bytes};
  if (binary) tc_cubin_resources(binary->bytes, symbol, &used);
  info->registers = used.registers;
  info->local_bytes = used.local_bytes;
  int most = tc_registers_max_threads(used.registers);
  if (info->max_threads < 0 || info->max_threads > most) info->max_threads = most;
  int threads = (int)(launch->block[0] * launch->block[1] * launch->block[2]);
  if (threads > info->max_threads) return 0;
  const sim_gpu *gpu = sim_machine_gpu(machine_of(self));
  tc_room room = {(int)gpu->blocks, (int)gpu->threads, (int)gpu->shared_bytes,
                  (int)gpu->reserved_bytes};
  return tc_resident_blocks(room, used.registers, threads,
                            info->static_shared + (int)launch->shared);
}

const rt_backend sim_backend = {
    .kind = "sim",
    .numbered = true,
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .alloc = allocate,
    .free = release,
    .copy = copy,
    .fill = fill,
    .pinned_alloc = allocate_pinned,
    .pinned_free = free_pinned,
    .borrow = borrow,
    .give_back = give_back,
    .program_load = load_program,
    .program_unload = unload_program,
    .module_load = sim_host_load,
    .module_unload = sim_host_unload,
    .module_function = sim_host_function,
    .module_global = sim_host_global,
    .encode_map = sim_host_encode_map,
    .launch = sim_host_launch,
    .function_info = describe_function,
    .estimate = estimate,
    .checker = &sim_host_checker,
};
