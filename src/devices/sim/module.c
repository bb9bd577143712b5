// Turns the runtime's modules and launches into the simulator's.
#include "devices/sim/module.h"

#include "sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool sim_host_load(void *self, const char *name, const void *image, size_t size, void **module,
                   base_error *error) {
  sim_host *host = self;
  size_t length = strlen(image);
  if (length + 1 < size)
    return base_fail(error, BASE_UNAVAILABLE, "%s is a binary, and the simulator runs only PTX",
                     name);
  if (!host->machine) host->machine = sim_machine_new(false);
  if (!host->machine) return base_fail_memory(error);
  *module = sim_module_load_named(host->machine, name, image, length, error);
  return *module;
}

void sim_host_unload(void *self, void *module) {
  (void)self;
  sim_module_free(module);
}

bool sim_host_function(void *self, void *module, const char *symbol, void **function,
                       base_error *error) {
  (void)self;
  sim_kernel *kernel = sim_module_kernel(module, symbol);
  if (!kernel) return base_fail(error, BASE_INVALID, "the module has no kernel '%s'", symbol);
  sim_handle *handle = sim_module_take(module, sizeof *handle);
  if (!handle) return base_fail_memory(error);
  handle->kernel = kernel;
  *function = handle;
  return true;
}

bool sim_host_global(void *self, void *module, const char *symbol, rt_address *address,
                     uint64_t *bytes, base_error *error) {
  const sim_host *host = self;
  size_t size;
  if (!sim_module_global(module, symbol, address, &size))
    return base_fail(error, BASE_INVALID, "the module has no variable '%s'", symbol);
  if (!host->has_own_memory) *address = (uintptr_t)sim_bytes(host->machine, *address, size);
  *bytes = size;
  return true;
}

rt_address sim_host_address(void *module, const char *symbol) {
  uint64_t address = 0;
  size_t size;
  sim_module_global(module, symbol, &address, &size);
  return address;
}

bool sim_host_encode_map(void *self, const base_tensor_map *map, void *bytes, base_error *error) {
  const sim_machine *machine = ((sim_host *)self)->machine;
  int architecture = machine ? sim_machine_gpu(machine)->architecture : BASE_MAP_ARCH;
  return base_map_check_gpu(architecture, error) && sim_tensor_map_encode(map, bytes, error);
}

static void print(void *user, const char *text, size_t length) {
  const rt_output *output = ((sim_host *)user)->output;
  output->print(output->user, text, length);
}

static uint32_t stop_word(const sim_host *host) {
  return __atomic_load_n(&host->report->stop, __ATOMIC_RELAXED);
}

static bool interrupted(void *user) { return stop_word(user) == ABI_STOP_INTERRUPT; }

// A Lua kernel checks its own indices, so the simulator never sees a bad one. Its fault becomes the
// finding that the simulator would have made.
static bool note_own_fault(const sim_host *host, const abi_program *program,
                           const sim_caller *caller, base_error *error) {
  const abi_report *report = host->report;
  if (report->program != program->id || report->site >= (uint32_t)program->site_count) return true;
  const abi_site *site = &program->sites[report->site];
  if (site->kind == ABI_SITE_OTHER) return true;
  sim_finding finding = {site->kind == ABI_SITE_ALIGNMENT ? SIM_MISALIGNED : SIM_OUT_OF_BOUNDS,
                         program->name,
                         {.file = site->file, .line = site->line},
                         .buffer = site->array,
                         .index = report->values[0],
                         .count = 1};
  memcpy(finding.at.block, report->block, sizeof report->block);
  memcpy(finding.at.thread, report->thread, sizeof report->thread);
  finding.at.thread[0] = abi_blamed_thread(&program->tiling, report->thread[0]);
  base_text text = {0};
  sim_blame_caller(caller, &finding.at.file, &finding.at.line);
  base_text_printf(&text, "%s:%d: %s: ", finding.at.file, finding.at.line,
                   sim_kind_names[finding.kind]);
  abi_site_format(site, report->values, 2, &text);
  sim_spell_thread(&text, &finding.at);
  finding.message = text.data;
  bool added =
      text.failed ? base_fail_memory(error) : sim_add_finding(host->machine, &finding, error);
  base_text_free(&text);
  return added;
}

// A buffer past the kernel's last argument takes the position of the struct or the tensor map that
// has its address.
static int position_of(const rt_launch *launch, const abi_program *program, int n) {
  rt_address address = rt_view_address(launch->args[n].view);
  for (int i = 0; !program && n >= launch->param_count && i < launch->param_count; i++) {
    const rt_arg *arg = &launch->args[i];
    if (arg->kind == RT_ARG_BYTES &&
        memmem(arg->bytes.data, arg->bytes.size, &address, sizeof address))
      return i + 1;
  }
  return n + 1;
}

// Describes the launch's buffers and arrays, in memory that has room for them all.
static void describe(const rt_launch *launch, const abi_program *program, sim_view *views,
                     sim_label *labels, sim_config *config) {
  config->views = views;
  config->labels = labels;
  for (int i = 0; i < launch->arg_count; i++) {
    if (launch->args[i].kind != RT_ARG_BUFFER) continue;
    const rt_view *view = launch->args[i].view;
    const abi_arg *arg = program && i < program->arg_count ? &program->args[i] : NULL;
    sim_view *own = &views[config->view_count++];
    rt_extent extent = rt_view_extent(view);
    *own = (sim_view){rt_view_lowest(view),
                      extent.high - extent.low,
                      view->dtype,
                      arg ? arg->name : NULL,
                      .position = position_of(launch, program, i),
                      .compound = view->compound};
    own->read_only = arg && !(arg->access & ABI_WRITES) && !(program->flags & ABI_USES_FOREIGN);
    own->has_strides = view->layout != ABI_DENSE;
    memcpy(own->shape, view->shape, (size_t)view->rank * sizeof *own->shape);
    memcpy(own->strides, view->strides, sizeof own->strides);
  }
  // NVRTC merges a thread's arrays into one variable, so only a lone one can be named.
  int per_thread = 0;
  for (int i = 0; program && i < program->array_count; i++)
    per_thread += program->arrays[i].per_thread;
  for (int i = 0; program && i < program->array_count; i++) {
    const abi_array *array = &program->arrays[i];
    if (array->per_thread && (per_thread > 1 || program->flags & ABI_USES_FOREIGN)) continue;
    sim_label *label = &labels[config->label_count++];
    *label = (sim_label){array->per_thread ? NULL : array->symbol, array->name, .type = array->type,
                         .size = array->size};
    memcpy(label->shape, array->shape, sizeof label->shape);
  }
}

bool sim_host_launch(void *self, void *stream, const rt_launch *launch, base_error *error) {
  (void)stream;
  sim_host *host = self;
  const sim_handle *handle = launch->function;
  const abi_program *program = handle->program;
  const rt_attribute *cluster = rt_launch_attribute(launch, RT_ATTRIBUTE_cluster);
  sim_config config = {.params = launch->params,
                       .shared = launch->shared,
                       .cooperative = rt_launch_attribute(launch, RT_ATTRIBUTE_cooperative),
                       .name = launch->name,
                       .stop = &host->report->stop,
                       .user = host,
                       .print = print,
                       .interrupted = interrupted};
  if (program) config.caller = (sim_caller){"moonwarp/", launch->origin.file, launch->origin.line};
  config.only_copies = program && launch->origin.only_copies;
  config.every_read_acquires = program != NULL; // as Lua's atomics are documented to
  memcpy(config.grid, launch->grid, sizeof config.grid);
  memcpy(config.block, launch->block, sizeof config.block);
  if (cluster) memcpy(config.cluster, cluster->size, sizeof config.cluster);
  const sim_kernel_info *info = sim_kernel_describe(handle->kernel);
  if (launch->param_count != info->param_count)
    return base_fail(error, BASE_INVALID, "'%s' takes %d parameters, not %d", info->name,
                     info->param_count, launch->param_count);
  size_t arrays = program ? (size_t)program->array_count : 0;
  sim_view *views =
      malloc((size_t)launch->arg_count * sizeof *views + (arrays + 1) * sizeof(sim_label));
  if (!views) return base_fail_memory(error);
  describe(launch, program, views, (sim_label *)(views + launch->arg_count), &config);
  bool was_running = !stop_word(host), ran = sim_launch(handle->kernel, &config, error);
  free(views);
  if (program && was_running && stop_word(host) == ABI_STOP_FAULT &&
      !note_own_fault(host, program, &config.caller, error))
    return false;
  return ran || error->status == BASE_INTERRUPTED;
}
