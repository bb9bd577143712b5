// The stand-in's graphs. Their nodes run latest first wherever the edges allow it, so a missing
// edge gives a wrong result.
#include "standin/standin.h"

#include <stdlib.h>
#include <string.h>

struct CUgraphNode_st {
  object object;
  CUgraph graph;
  size_t index;
  work *work;         // NULL for a node that only joins others
  launch_shape shape; // of a kernel node
  size_t after_count, after[];
};

struct CUgraph_st {
  object object;
  CUgraphNode *nodes;
  size_t count, capacity;
  bool allocates, instantiated;
};

struct CUgraphExec_st {
  object object;
  uint64_t source; // the graph's serial
  size_t count;
  work **works; // by node
  size_t *order;
  marker *last_run;
};

static void dispose_graph(void *self) {
  CUgraph graph = self;
  for (size_t i = 0; i < graph->count; i++) {
    work_release(graph->nodes[i]->work);
    object_destroy(graph->nodes[i]);
  }
  free(graph->nodes);
  free(graph);
}

CUgraph graph_new(void) {
  return object_new(sizeof(struct CUgraph_st), GRAPH, current_context(), dispose_graph);
}

void graph_note_allocation(CUgraph graph) { graph->allocates = true; }

CUgraphNode graph_append(CUgraph graph, const CUgraphNode *after, size_t count, work *w) {
  CUgraphNode node = object_new(sizeof *node + count * sizeof(size_t), NODE, NULL, NULL);
  node->graph = graph;
  node->index = graph->count;
  node->work = w;
  node->after_count = count;
  for (size_t i = 0; i < count; i++) node->after[i] = after[i]->index;
  if (graph->count == graph->capacity) {
    graph->capacity = graph->capacity * 2 + 16;
    CUgraphNode *more = realloc(graph->nodes, graph->capacity * sizeof(CUgraphNode));
    if (!more) abort();
    graph->nodes = more;
  }
  return graph->nodes[graph->count++] = node;
}

static int descending(const void *a, const void *b) {
  return (*(const size_t *)a < *(const size_t *)b) - (*(const size_t *)a > *(const size_t *)b);
}

static CUresult check_place(CUgraph graph, const CUgraphNode *after, size_t count) {
  REQUIRE(object_valid(graph, GRAPH) && (after || count == 0), INVALID_VALUE);
  for (size_t i = 0; i < count; i++)
    REQUIRE(object_valid(after[i], NODE) && after[i]->graph == graph, INVALID_VALUE);
  size_t *indices = allocate(count * sizeof *indices);
  bool repeated = false;
  for (size_t i = 0; i < count; i++) indices[i] = after[i]->index;
  qsort(indices, count, sizeof *indices, descending);
  for (size_t i = 1; i < count; i++) repeated |= indices[i] == indices[i - 1];
  free(indices);
  trace("  after %zu", count);
  return repeated ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

API(IN_CONTEXT, cuGraphCreate, (CUgraph * phGraph, unsigned flags), phGraph, flags) {
  REQUIRE(flags == 0, INVALID_VALUE);
  *phGraph = graph_new();
  return CUDA_SUCCESS;
}

API(IN_CONTEXT | ALWAYS_ACTS, cuGraphDestroy, (CUgraph hGraph), hGraph) {
  REQUIRE(object_valid(hGraph, GRAPH), INVALID_VALUE);
  object_destroy(hGraph);
  return CUDA_SUCCESS;
}

// Keeps the shape's attributes, and replaces the rest.
static CUresult kernel_work(launch_shape *shape, const CUDA_KERNEL_NODE_PARAMS *p, work **result) {
  shape->function = p->func;
  shape->shared = p->sharedMemBytes;
  memcpy(shape->grid, (unsigned[]){p->gridDimX, p->gridDimY, p->gridDimZ}, sizeof shape->grid);
  memcpy(shape->block, (unsigned[]){p->blockDimX, p->blockDimY, p->blockDimZ}, sizeof shape->block);
  REQUIRE(!p->extra && !p->kern, NOT_SUPPORTED);
  TRY(launch_check(shape));
  REQUIRE(p->func->object.context == current_context(), INVALID_VALUE);
  return launch_work(shape, p->kernelParams, result);
}

#define PLACE_PARAMETERS                                                                           \
  CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies, size_t numDependencies
#define PLACE hGraph, dependencies, numDependencies

API(IN_CONTEXT, cuGraphAddKernelNode, (PLACE_PARAMETERS, const CUDA_KERNEL_NODE_PARAMS *nodeParams),
    phGraphNode, PLACE, nodeParams) {
  launch_shape shape = {0};
  work *w;
  TRY(check_place(PLACE));
  TRY(kernel_work(&shape, nodeParams, &w));
  *phGraphNode = graph_append(PLACE, w);
  (*phGraphNode)->shape = shape;
  return CUDA_SUCCESS;
}

API(IN_CONTEXT, cuGraphKernelNodeSetAttribute,
    (CUgraphNode hNode, CUkernelNodeAttrID attr, const CUkernelNodeAttrValue *value), hNode, attr,
    value) {
  REQUIRE(object_valid(hNode, NODE) && hNode->shape.function, INVALID_VALUE);
  launch_shape shape = hNode->shape;
  TRY(launch_attribute(&shape, attr, value, true));
  TRY(launch_check(&shape));
  work *reshaped = launch_reshape(hNode->work, &shape);
  work_release(hNode->work);
  hNode->work = reshaped;
  hNode->shape = shape;
  return CUDA_SUCCESS;
}

// It takes only a copy of one row between addresses.
API(IN_CONTEXT, cuGraphAddMemcpyNode,
    (PLACE_PARAMETERS, const CUDA_MEMCPY3D *copyParams, CUcontext ctx), phGraphNode, PLACE,
    copyParams, ctx) {
  const CUDA_MEMCPY3D *p = copyParams;
  work *w;
  TRY(check_place(PLACE));
  REQUIRE(object_valid(ctx, CONTEXT), INVALID_CONTEXT);
  REQUIRE(!p->srcLOD && !p->dstLOD && !p->reserved0 && !p->reserved1, INVALID_VALUE);
  REQUIRE(p->srcMemoryType == CU_MEMORYTYPE_UNIFIED && p->dstMemoryType == CU_MEMORYTYPE_UNIFIED,
          NOT_SUPPORTED);
  REQUIRE(p->WidthInBytes > 0 && p->Height == 1 && p->Depth == 1, INVALID_VALUE);
  // A pitch that is not given is the row's width.
  size_t most = (size_t)device_attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH);
  REQUIRE(p->WidthInBytes <= most && p->srcPitch <= most && p->dstPitch <= most, INVALID_VALUE);
  REQUIRE(!p->srcPitch || p->srcPitch >= p->WidthInBytes + p->srcXInBytes, INVALID_VALUE);
  REQUIRE(!p->dstPitch || p->dstPitch >= p->WidthInBytes + p->dstXInBytes, INVALID_VALUE);
  TRY(copy_work(p->dstDevice + p->dstXInBytes, p->srcDevice + p->srcXInBytes, p->WidthInBytes, &w));
  *phGraphNode = graph_append(PLACE, w);
  return CUDA_SUCCESS;
}

API(IN_CONTEXT, cuGraphAddMemsetNode,
    (PLACE_PARAMETERS, const CUDA_MEMSET_NODE_PARAMS *memsetParams, CUcontext ctx), phGraphNode,
    PLACE, memsetParams, ctx) {
  const CUDA_MEMSET_NODE_PARAMS *p = memsetParams;
  work *w;
  TRY(check_place(PLACE));
  REQUIRE(object_valid(ctx, CONTEXT), INVALID_CONTEXT);
  REQUIRE(p->height == 1, INVALID_VALUE);
  TRY(set_work(p->dst, p->value, p->elementSize, p->width, &w));
  *phGraphNode = graph_append(PLACE, w);
  return CUDA_SUCCESS;
}

// The child's nodes are copied in as a chain, which is one of the orders that it allows.
API(IN_CONTEXT, cuGraphAddChildGraphNode, (PLACE_PARAMETERS, CUgraph childGraph), phGraphNode,
    PLACE, childGraph) {
  TRY(check_place(PLACE));
  REQUIRE(object_valid(childGraph, GRAPH) && childGraph != hGraph, INVALID_VALUE);
  REQUIRE(!childGraph->allocates, NOT_SUPPORTED);
  CUgraphNode last = graph_append(PLACE, NULL);
  for (size_t i = 0; i < childGraph->count; i++)
    last = graph_append(hGraph, &last, 1, work_retain(childGraph->nodes[i]->work));
  *phGraphNode = last;
  return CUDA_SUCCESS;
}

// A depth-first walk from the last node back, which emits a node once all that it needs are out.
static size_t *latest_first(CUgraph graph) {
  size_t *order = allocate(graph->count * sizeof *order), emitted = 0;
  size_t *path = allocate(graph->count * sizeof *path), depth = 0;
  size_t *visits = allocate(graph->count * sizeof *visits); // one more than the edges followed
  for (size_t root = graph->count; root-- > 0;) {
    if (visits[root]) continue;
    for (visits[path[depth++] = root] = 1; depth > 0;) {
      CUgraphNode node = graph->nodes[path[depth - 1]];
      size_t followed = visits[node->index]++ - 1;
      if (followed == 0) qsort(node->after, node->after_count, sizeof(size_t), descending);
      if (followed == node->after_count)
        order[emitted++] = path[--depth];
      else if (!visits[node->after[followed]])
        visits[path[depth++] = node->after[followed]] = 1;
    }
  }
  free(path);
  free(visits);
  return order;
}

static void dispose_executable(void *self) {
  CUgraphExec executable = self;
  for (size_t i = 0; i < executable->count; i++) work_release(executable->works[i]);
  work_release((work *)executable->last_run);
  free(executable->works);
  free(executable->order);
  free(executable);
}

API(IN_CONTEXT, cuGraphInstantiateWithFlags,
    (CUgraphExec * phGraphExec, CUgraph hGraph, unsigned long long flags), phGraphExec, hGraph,
    flags) {
  REQUIRE(object_valid(hGraph, GRAPH), INVALID_VALUE);
  REQUIRE(flags == 0 || flags == CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, INVALID_VALUE);
  trace("  flags %llu", flags);
  for (size_t i = 0; i < hGraph->count; i++) {
    const launch_shape *shape = &hGraph->nodes[i]->shape;
    REQUIRE(!shape->updatable || !hGraph->instantiated, INVALID_VALUE);
    if (shape->function) TRY(memory_reserve_local(shape->function));
  }
  hGraph->instantiated = true;
  CUgraphExec made = object_new(sizeof *made, EXECUTABLE, current_context(), dispose_executable);
  made->source = hGraph->object.serial;
  made->count = hGraph->count;
  made->order = latest_first(hGraph);
  made->works = allocate(made->count * sizeof(work *));
  for (size_t i = 0; i < made->count; i++) made->works[i] = work_retain(hGraph->nodes[i]->work);
  *phGraphExec = made;
  return CUDA_SUCCESS;
}

API(IN_CONTEXT, cuGraphExecKernelNodeSetParams,
    (CUgraphExec hGraphExec, CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS *nodeParams),
    hGraphExec, hNode, nodeParams) {
  REQUIRE(object_valid(hGraphExec, EXECUTABLE) && object_valid(hNode, NODE), INVALID_VALUE);
  REQUIRE(hNode->graph->object.serial == hGraphExec->source, INVALID_VALUE);
  REQUIRE(hNode->index < hGraphExec->count && hNode->shape.function, INVALID_VALUE);
  launch_shape shape = hNode->shape;
  work *w;
  TRY(kernel_work(&shape, nodeParams, &w));
  work_release(hGraphExec->works[hNode->index]);
  hGraphExec->works[hNode->index] = w;
  return CUDA_SUCCESS;
}

// Runs of one executable graph never overlap, whatever their streams.
API(IN_CONTEXT, cuGraphLaunch, (CUgraphExec hGraphExec, CUstream hStream), hGraphExec, hStream) {
  TRY(stream_resolve(&hStream));
  REQUIRE(object_valid(hGraphExec, EXECUTABLE), INVALID_VALUE);
  REQUIRE(!hStream->capture, STREAM_CAPTURE_UNSUPPORTED);
  if (settings.idle) return CUDA_SUCCESS;
  stream_await(hStream, hGraphExec->last_run);
  for (size_t i = 0; i < hGraphExec->count; i++) {
    work *w = hGraphExec->works[hGraphExec->order[i]];
    if (w) stream_submit(hStream, work_retain(w));
  }
  work_release((work *)hGraphExec->last_run);
  hGraphExec->last_run = stream_mark(hStream);
  return CUDA_SUCCESS;
}

API(IN_CONTEXT | ALWAYS_ACTS, cuGraphExecDestroy, (CUgraphExec hGraphExec), hGraphExec) {
  REQUIRE(object_valid(hGraphExec, EXECUTABLE), INVALID_VALUE);
  object_destroy(hGraphExec);
  return CUDA_SUCCESS;
}
