// A plan on a GPU: one CUDA graph, built node by node.
#include "devices/cuda/gpu.h"

#include <stdlib.h>

typedef struct cuda_graph {
  CUgraph source; // kept, because updates name its nodes
  CUgraphExec executable;
  unsigned long long flags;
  CUdeviceptr workspace; // for a library's calls, which are chained so that they can share it
  CUgraphNode last_captured;
} cuda_graph;

// Where a new node goes.
typedef struct {
  cuda_gpu *gpu;
  cuda_graph *graph;
  const CUgraphNode *after;
  size_t after_count;
  CUgraphNode made;
} placement;

bool cuda_graph_create(void *self, void **result, base_error *error) {
  cuda_gpu *gpu = self;
  cuda_graph *graph = calloc(1, sizeof *graph);
  if (!graph) return base_fail_memory(error);
  if (!CUDA_CALL(gpu, error, cuGraphCreate, &graph->source, 0)) {
    free(graph);
    return false;
  }
  *result = graph;
  return true;
}

static CUDA_KERNEL_NODE_PARAMS kernel_params(const rt_launch *launch) {
  return (CUDA_KERNEL_NODE_PARAMS){.func = ((const cuda_function *)launch->function)->handle,
                                   .gridDimX = launch->grid[0],
                                   .gridDimY = launch->grid[1],
                                   .gridDimZ = launch->grid[2],
                                   .blockDimX = launch->block[0],
                                   .blockDimY = launch->block[1],
                                   .blockDimZ = launch->block[2],
                                   .sharedMemBytes = launch->shared,
                                   .kernelParams = launch->params};
}

// cuda.h does not agree with itself on which hints a node takes, so one that is refused is dropped.
static bool set_attribute(placement *p, rt_attribute_id id, const CUlaunchAttribute *attribute,
                          base_error *error) {
  if (!cuda_enter(p->gpu, error)) return false;
  CUresult result =
      p->gpu->driver.cuGraphKernelNodeSetAttribute(p->made, attribute->id, &attribute->value);
  if (rt_attributes[id].lacking == RT_LACKING_IGNORE &&
      (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_NOT_SUPPORTED))
    result = CUDA_SUCCESS;
  return cuda_finish(p->gpu, result, "cuGraphKernelNodeSetAttribute", error);
}

static bool add_launch(placement *p, const rt_launch *launch, base_error *error) {
  CUlaunchAttribute attributes[RT_ATTRIBUTE_COUNT];
  CUDA_KERNEL_NODE_PARAMS params = kernel_params(launch);
  if (!cuda_prepare_launch(p->gpu, launch, attributes, error) ||
      !CUDA_CALL(p->gpu, error, cuGraphAddKernelNode, &p->made, p->graph->source, p->after,
                 p->after_count, &params))
    return false;
  // In the order of the table, which has the cluster before the preferred one.
  for (rt_attribute_id id = 0; id < RT_ATTRIBUTE_COUNT; id++) {
    const rt_attribute *given = rt_launch_attribute(launch, id);
    if (!given) continue;
    if (!set_attribute(p, id, &attributes[given - launch->attributes], error)) return false;
    if (id == RT_ATTRIBUTE_priority)
      p->graph->flags |= CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
  }
  return true;
}

// A node copies rows, and no row's pitch may reach 2 GiB. So a long copy is a chain of nodes.
static bool add_copy(placement *p, const rt_copy *copy, base_error *error) {
  enum { LONGEST_ROW = 1 << 30 };
  for (uint64_t at = 0; at < copy->bytes; at += LONGEST_ROW) {
    size_t width = copy->bytes - at < LONGEST_ROW ? copy->bytes - at : LONGEST_ROW;
    CUDA_MEMCPY3D params = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                            .srcDevice = copy->from + at,
                            .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                            .dstDevice = copy->to + at,
                            .WidthInBytes = width,
                            .Height = 1,
                            .Depth = 1};
    CUgraphNode previous = p->made;
    if (!CUDA_CALL(p->gpu, error, cuGraphAddMemcpyNode, &p->made, p->graph->source,
                   at ? &previous : p->after, at ? 1 : p->after_count, &params, p->gpu->context))
      return false;
  }
  return true;
}

static bool add_fill(placement *p, const rt_fill *fill, base_error *error) {
  cuda_fill_step step;
  if (!cuda_plan_fill(p->gpu, fill, &step, error)) return false;
  if (step.launch.function) return add_launch(p, &step.launch, error);
  CUDA_MEMSET_NODE_PARAMS params = {.dst = step.fill.to,
                                    .value = (unsigned)step.fill.pattern,
                                    .elementSize = (unsigned)step.fill.size,
                                    .width = step.fill.count,
                                    .height = 1};
  return CUDA_CALL(p->gpu, error, cuGraphAddMemsetNode, &p->made, p->graph->source, p->after,
                   p->after_count, &params, p->gpu->context);
}

// Relaxed, so that neither the library nor a host's other threads are barred from allocating.
static bool capture(placement *p, const rt_node *node, CUgraph *child, base_error *error) {
  cuda_gpu *gpu = p->gpu;
  void *stream;
  if (!cuda_stream_create(gpu, 0, &stream, error)) return false;
  bool ok = CUDA_CALL(gpu, error, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  if (ok) {
    gpu->captured_workspace = p->graph->workspace;
    ok = node->external(gpu, stream, node->launch, error);
    gpu->captured_workspace = 0;
    base_error *unless_failed = ok ? error : NULL;
    ok &= CUDA_CALL(gpu, unless_failed, cuStreamEndCapture, stream, child);
  }
  cuda_stream_destroy(gpu, stream);
  return ok;
}

static bool add_external(placement *p, const rt_node *node, base_error *error) {
  cuda_graph *graph = p->graph;
  CUgraph child = NULL;
  if (!graph->workspace &&
      !CUDA_CALL(p->gpu, error, cuMemAlloc, &graph->workspace, CUDA_WORKSPACE_BYTES))
    return false;
  CUgraphNode *after = malloc((p->after_count + 1) * sizeof(CUgraphNode));
  if (!after) return base_fail_memory(error);
  size_t count = 0;
  if (graph->last_captured) after[count++] = graph->last_captured;
  for (size_t i = 0; i < p->after_count; i++)
    if (p->after[i] != graph->last_captured) after[count++] = p->after[i];
  bool ok = capture(p, node, &child, error) &&
            CUDA_CALL(p->gpu, error, cuGraphAddChildGraphNode, &p->made, graph->source,
                      count ? after : NULL, count, child);
  if (ok) graph->last_captured = p->made;
  if (child) CUDA_RELEASE(p->gpu, cuGraphDestroy, child);
  free(after);
  return ok;
}

bool cuda_graph_add(void *self, void *graph, const rt_node *node, void *const *after,
                    size_t after_count, void **handle, base_error *error) {
  placement p = {self, graph, after_count ? (const CUgraphNode *)after : NULL, after_count, NULL};
  bool ok = node->external ? add_external(&p, node, error)
            : node->launch ? add_launch(&p, node->launch, error)
            : node->copy   ? add_copy(&p, node->copy, error)
                           : add_fill(&p, node->fill, error);
  *handle = p.made;
  return ok;
}

bool cuda_graph_finish(void *self, void *handle, base_error *error) {
  cuda_gpu *gpu = self;
  cuda_graph *graph = handle;
  CUgraphExec made = NULL;
  if (!CUDA_CALL(gpu, error, cuGraphInstantiateWithFlags, &made, graph->source, graph->flags))
    return false;
  graph->executable = made;
  return true;
}

bool cuda_graph_update(void *self, void *graph, void *handle, const rt_launch *launch,
                       base_error *error) {
  cuda_gpu *gpu = self;
  CUDA_KERNEL_NODE_PARAMS params = kernel_params(launch);
  return CUDA_CALL(gpu, error, cuGraphExecKernelNodeSetParams, ((cuda_graph *)graph)->executable,
                   handle, &params);
}

bool cuda_graph_launch(void *self, void *graph, void *stream, base_error *error) {
  cuda_gpu *gpu = self;
  return CUDA_CALL(gpu, error, cuGraphLaunch, ((cuda_graph *)graph)->executable, stream);
}

void cuda_graph_destroy(void *self, void *handle) {
  cuda_gpu *gpu = self;
  cuda_graph *graph = handle;
  if (graph->executable) CUDA_RELEASE(gpu, cuGraphExecDestroy, graph->executable);
  CUDA_RELEASE(gpu, cuGraphDestroy, graph->source);
  if (graph->workspace) CUDA_RELEASE(gpu, cuMemFree, graph->workspace);
  free(graph);
}
