// The `cpu` backend. Its memory is the host's, and a launch is over when it returns.
#include "devices/cpu/device.h"

#include "devices/cpu/product.h"
#include "devices/cpu/sort/rows.h"
#include "devices/sim/module.h"
#include "toolchain/cc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { FILL_PIECE_BYTES = 2 << 20 };

typedef struct {
  sim_host sim; // first, so that the simulator's calls can take the device
  cpu_workers workers;
  tc_target target;
  cpu_blas blas;
} cpu_device;

static void close_device(void *self) {
  cpu_device *device = self;
  cpu_workers *workers = &device->workers;
  cpu_pool_close(&workers->pool);
  cpu_blas_close(&device->blas);
  sim_machine_free(device->sim.machine);
  for (int i = 0; workers->scratch && i < workers->pool.size; i++) free(workers->scratch[i].memory);
  free(workers->scratch);
  free(workers->report);
  free(device);
}

static void describe(rt_device_info *info, int threads) {
  char compiler[TC_CACHE_PATH_SIZE];
  base_error absent;
  bool has_compiler = tc_cc_find(info->target, compiler, &absent);
  tc_processor_describe(info->model, sizeof info->model);
  snprintf(info->details, sizeof info->details, "%d thread%s, C compiler %.200s", threads,
           threads == 1 ? "" : "s", has_compiler ? compiler : "not found");
  snprintf(info->arch, sizeof info->arch, TC_PROCESSOR_PTX);
  info->limits.multiprocessors = (uint32_t)threads;
  info->attributes = 1U << RT_ATTRIBUTE_cooperative | 1U << RT_ATTRIBUTE_cluster;
}

static bool open_device(const rt_open_request *request, rt_device_info *info, void **self,
                        base_error *error) {
  int threads = 0;
  if (request->ordinal != 0) return base_fail(error, BASE_INVALID, "there is only one cpu device");
  if (!cpu_count_threads(&threads, error)) return false;
  cpu_device *device = calloc(1, sizeof *device);
  if (!device) return base_fail_memory(error);
  cpu_workers *workers = &device->workers;
  cpu_pool_init(&workers->pool, threads);
  workers->scratch = calloc((size_t)threads, sizeof *workers->scratch);
  workers->report = calloc(1, sizeof *workers->report);
  if (!workers->scratch || !workers->report) {
    close_device(device);
    return base_fail_memory(error);
  }
  device->sim = (sim_host){.output = request->output, .report = workers->report};
  device->target = tc_target_native();
  info->target = &device->target;
  describe(info, threads);
  info->report = workers->report;
  info->report_address = (uintptr_t)workers->report;
  *self = device;
  return true;
}

// MOONWARP_THREADS, where it is set, has the last word.
static void limit_threads(void *self, rt_device_info *info, int most) {
  cpu_workers *workers = &((cpu_device *)self)->workers;
  const char *chosen = getenv("MOONWARP_THREADS");
  if (most >= workers->pool.size || (chosen && *chosen)) return;
  cpu_pool_close(&workers->pool);
  for (int i = most; i < workers->pool.size; i++) free(workers->scratch[i].memory);
  cpu_pool_init(&workers->pool, most);
  describe(info, most);
}

typedef struct {
  const rt_fill *whole;
  atomic_ullong next;
} fill_job;

static void fill_pieces(void *data, int worker) {
  (void)worker;
  fill_job *job = data;
  rt_fill piece = *job->whole;
  uint64_t size = (uint64_t)piece.size, most = FILL_PIECE_BYTES / size, first = 0;
  while ((first = atomic_fetch_add(&job->next, most)) < job->whole->count) {
    piece.to = job->whole->to + first * size;
    piece.count = job->whole->count - first < most ? job->whole->count - first : most;
    rt_fill_host(&piece);
  }
}

static bool fill(void *self, void *stream, const rt_fill *whole, base_error *error) {
  (void)stream, (void)error;
  cpu_device *device = self;
  fill_job job = {.whole = whole};
  uint64_t pieces = whole->count * (uint64_t)whole->size / FILL_PIECE_BYTES;
  cpu_pool_run(&device->workers.pool, pieces, fill_pieces, &job);
  return true;
}

static void unload_program(void *self, void *function) {
  (void)self;
  cpu_kernel *kernel = function;
  if (kernel->library) dlclose(kernel->library);
  free(kernel);
}

static bool load_program(void *self, const abi_program *program, const tc_binary *binary,
                         void **function, base_error *error) {
  cpu_kernel *kernel = calloc(1, sizeof *kernel);
  if (!kernel) return base_fail_memory(error);
  kernel->program = program;
  kernel->library = tc_cc_load(binary, error);
  if (kernel->library) {
    kernel->code = dlsym(kernel->library, "mw_program");
    if (!kernel->code) base_fail(error, BASE_DEVICE, "the C compiler's output holds no kernel");
  }
  if (!kernel->code) {
    unload_program(self, kernel);
    return false;
  }
  *function = kernel;
  return true;
}

static bool is_cuda_cpp(const rt_launch *request) {
  const abi_program *const *program = request->function; // both kinds of handle start with one
  return !*program;
}

static uint64_t fit_launch(void *self, const rt_launch *request, uint64_t room) {
  bool is_product = !request->function;
  if (!is_product && is_cuda_cpp(request)) return 0;
  cpu_workers *workers = &((cpu_device *)self)->workers;
  uint64_t least = is_product ? cpu_product_least_bytes() : cpu_least_bytes(workers, request);
  workers->room = least <= room ? room : 0;
  return least;
}

static bool launch(void *self, void *stream, const rt_launch *request, base_error *error) {
  cpu_device *device = self;
  if (is_cuda_cpp(request)) return sim_host_launch(self, stream, request, error);
  return cpu_run(&device->workers, request->function, request, error);
}

static bool multiply(void *self, void *stream, const rt_launch *request, base_error *error) {
  (void)stream;
  cpu_device *device = self;
  return cpu_product(&device->workers, &device->blas, request, error);
}

static void describe_multiplier(void *self, char text[RT_MULTIPLIER_SPELLING]) {
  cpu_blas *blas = &((cpu_device *)self)->blas;
  if (cpu_blas_find(blas))
    snprintf(text, RT_MULTIPLIER_SPELLING, "%s", blas->news);
  else
    snprintf(text, RT_MULTIPLIER_SPELLING, "built in, with %s; %s", cpu_list_vectors()->name,
             blas->news);
}

// Only the command says so, and it stays true when another device becomes the current one.
static void keep_current(void *self, bool keep) { ((cpu_device *)self)->blas.owns_process |= keep; }

static bool sort(void *self, void *stream, const rt_launch *request, base_error *error) {
  (void)stream, (void)error;
  cpu_workers *workers = &((cpu_device *)self)->workers;
  sort_launch(&workers->pool, &workers->report->stop, request);
  return true;
}

static const rt_sorter sorter = {sort, sort_vectors};

const rt_backend cpu_backend = {
    .kind = "cpu",
    .open = open_device,
    .close = close_device,
    .keep_current = keep_current,
    .limit_threads = limit_threads,
    .fill = fill,
    .program_load = load_program,
    .program_unload = unload_program,
    .module_load = sim_host_load,
    .module_unload = sim_host_unload,
    .module_function = sim_host_function,
    .module_global = sim_host_global,
    .encode_map = sim_host_encode_map,
    .module_address = sim_host_address,
    .launch = launch,
    .fit_launch = fit_launch,
    .sorter = &sorter,
    .multiply = multiply,
    .describe_multiplier = describe_multiplier,
};
