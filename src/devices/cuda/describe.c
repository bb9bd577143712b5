// What a GPU can do, and which code to compile for it with the NVRTC and the driver at hand.
#include "devices/cuda/gpu.h"
#include "toolchain/nvrtc.h"

#include <stdio.h>

static bool find_compiler(const cuda_driver *driver, tc_nvrtc_info *nvrtc, base_error *error) {
  if (!tc_nvrtc_describe(nvrtc, error)) return false;
  if (nvrtc->major <= driver->version / 1000) return true;
  return base_fail(error, BASE_DEVICE,
                   "NVRTC %d.%d makes code that a driver for CUDA %d.%d cannot load; update the "
                   "driver, or set MOONWARP_NVRTC to an NVRTC %d",
                   nvrtc->major, nvrtc->minor, CUDA_VERSION_PARTS(driver->version),
                   driver->version / 1000);
}

// A cubin runs on GPUs of its major architecture, under any driver of NVRTC's major version. PTX
// runs on every later GPU, but only under a driver as new as NVRTC.
static bool choose_target(cuda_gpu *gpu, rt_device_info *info, base_error *error) {
  tc_nvrtc_info nvrtc;
  if (!find_compiler(&gpu->driver, &nvrtc, error)) return false;
  int best = 0, capability = gpu->capability, version = gpu->driver.version;
  for (int i = 0; i < nvrtc.arch_count; i++)
    if (nvrtc.archs[i] <= capability && nvrtc.archs[i] > best) best = nvrtc.archs[i];
  if (best == 0)
    return base_fail(error, BASE_DEVICE,
                     "the GPU (%s) is sm_%d, and NVRTC %d.%d starts at sm_%d; set MOONWARP_NVRTC "
                     "to an older NVRTC",
                     info->model, capability, nvrtc.major, nvrtc.minor, nvrtc.archs[0]);
  bool cubin = best / 10 == capability / 10;
  if (!cubin && version < nvrtc.major * 1000 + nvrtc.minor * 10)
    return base_fail(error, BASE_DEVICE,
                     "NVRTC %d.%d has no machine code for sm_%d, and its PTX is too new for a "
                     "driver for CUDA %d.%d; update the driver",
                     nvrtc.major, nvrtc.minor, capability, CUDA_VERSION_PARTS(version));
  snprintf(info->arch, sizeof info->arch, "%s_%d", cubin ? "sm" : "compute", best);
  if (!tc_target_parse(info->arch, &gpu->target, error)) return false;
  info->target = &gpu->target;
  snprintf(info->details, sizeof info->details,
           "compute capability %d.%d, driver for CUDA %d.%d, NVRTC %d.%d, %s for %s",
           capability / 10, capability % 10, CUDA_VERSION_PARTS(version), nvrtc.major, nvrtc.minor,
           cubin ? "cubins" : "PTX", gpu->target.arch);
  return true;
}

// With no use of NVRTC, a GPU still runs what a pack or the cache has for it.
static bool settle_target(cuda_gpu *gpu, rt_device_info *info, base_error *error) {
  base_error *problem = &gpu->compiler_problem;
  if (choose_target(gpu, info, problem)) return true;
  if (problem->status != BASE_UNAVAILABLE && problem->status != BASE_DEVICE) {
    *error = *problem;
    return false;
  }
  snprintf(info->arch, sizeof info->arch, "sm_%d", gpu->capability);
  snprintf(info->details, sizeof info->details,
           "compute capability %d.%d, driver for CUDA %d.%d, no NVRTC that suits them",
           gpu->capability / 10, gpu->capability % 10, CUDA_VERSION_PARTS(gpu->driver.version));
  info->target = &gpu->target;
  info->compiler_problem = problem;
  return tc_target_parse(info->arch, &gpu->target, error);
}

typedef struct {
  uint32_t major, minor, cooperative, clusters, pools, window, persisting, domains;
} features;

static bool read_attributes(cuda_gpu *gpu, rt_limits *limits, features *has, base_error *error) {
  const struct {
    CUdevice_attribute id;
    uint32_t *value;
  } wanted[] = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &limits->max_threads},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, &limits->max_block[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, &limits->max_block[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, &limits->max_block[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &limits->max_grid[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &limits->max_grid[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &limits->max_grid[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &limits->max_shared},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &limits->multiprocessors},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &limits->max_resident_threads},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &has->major},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &has->minor},
      {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, &has->cooperative},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, &has->clusters},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &has->pools},
      {CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, &has->window},
      {CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE, &has->persisting},
      {CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT, &has->domains},
  };
  for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
    int value = 0;
    if (!CUDA_ASK(gpu, error, cuDeviceGetAttribute, &value, wanted[i].id, gpu->device))
      return false;
    *wanted[i].value = (uint32_t)value;
  }
  return true;
}

// A driver refuses an attribute that is newer than it is, even a hint.
static uint32_t launch_attributes(const features *has, int driver) {
  const bool takes[RT_ATTRIBUTE_COUNT] = {
      [RT_ATTRIBUTE_access_window] = has->window > 0,
      [RT_ATTRIBUTE_cooperative] = has->cooperative,
      [RT_ATTRIBUTE_cluster] = has->clusters,
      [RT_ATTRIBUTE_cluster_scheduling] = has->clusters,
      [RT_ATTRIBUTE_programmatic_serialization] = has->major >= 9,
      [RT_ATTRIBUTE_programmatic_event] = has->major >= 9,
      [RT_ATTRIBUTE_priority] = true,
      [RT_ATTRIBUTE_sync_domain_map] = has->domains > 1,
      [RT_ATTRIBUTE_sync_domain] = has->domains > 1,
      [RT_ATTRIBUTE_preferred_cluster] = has->clusters && has->major >= 10 && driver >= 12080,
      [RT_ATTRIBUTE_completion_event] = driver >= 12030,
      [RT_ATTRIBUTE_device_updatable] = driver >= 12040,
      [RT_ATTRIBUTE_shared_carveout] = driver >= 12050,
      [RT_ATTRIBUTE_nvlink_scheduling] = has->major >= 10 && driver >= 13000,
  };
  uint32_t mask = 0;
  for (int id = 0; id < RT_ATTRIBUTE_COUNT; id++) mask |= (uint32_t)takes[id] << id;
  return mask;
}

bool cuda_describe(cuda_gpu *gpu, rt_device_info *info, bool *has_pools, base_error *error) {
  features has = {0};
  size_t memory = 0;
  if (!CUDA_ASK(gpu, error, cuDeviceGetName, info->model, sizeof info->model - 1, gpu->device) ||
      !CUDA_ASK(gpu, error, cuDeviceTotalMem, &memory, gpu->device) ||
      !read_attributes(gpu, &info->limits, &has, error))
    return false;
  info->limits.memory = memory;
  info->limits.max_window = has.window;
  // No attribute gives this. The data-centre GPUs take 16 after an opt-in; the driver has the say.
  uint32_t largest_cluster = has.major <= 10 ? 16 : CUDA_PORTABLE_CLUSTER;
  info->limits.max_cluster = has.clusters ? largest_cluster : 1;
  info->attributes = launch_attributes(&has, gpu->driver.version);
  gpu->has_clusters = has.clusters;
  gpu->sync_domains = (int)has.domains;
  gpu->persisting_bytes = gpu->adopted ? 0 : (int)has.persisting;
  *has_pools = has.pools;
  gpu->capability = (int)(has.major * 10 + has.minor);
  return settle_target(gpu, info, error);
}
