// The stand-in's streams, events and stream capture.
#include "standin/standin.h"

#include <stdlib.h>

// The `cuda` device asks for the form that every driver has.
#undef cuEventElapsedTime
__attribute__((visibility("default"))) CUresult cuEventElapsedTime(float *, CUevent, CUevent);

CUstream stream_new(CUcontext context, bool blocking) {
  CUstream stream = object_new(sizeof *stream, STREAM, context, stream_dispose);
  stream->blocking = blocking;
  return stream;
}

CUresult stream_resolve(CUstream *stream) {
  if (!*stream || *stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD)
    *stream = current_context()->legacy;
  REQUIRE(object_valid(*stream, STREAM), INVALID_HANDLE);
  return (*stream)->object.context->fault;
}

// For what may not be done to a stream that is capturing, or that the stand-in cannot capture.
static CUresult resolve_running(CUstream *stream) {
  TRY(stream_resolve(stream));
  (*stream)->capture_failed = (*stream)->capture != NULL;
  REQUIRE(!(*stream)->capture, STREAM_CAPTURE_UNSUPPORTED);
  return CUDA_SUCCESS;
}

static CUresult create_stream(CUstream *stream, unsigned flags) {
  REQUIRE(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  *stream = stream_new(current_context(), flags == CU_STREAM_DEFAULT);
  return CUDA_SUCCESS;
}

API(IN_CONTEXT, cuStreamCreate, (CUstream * phStream, unsigned Flags), phStream, Flags) {
  return create_stream(phStream, Flags);
}

API(IN_CONTEXT, cuStreamCreateWithPriority, (CUstream * phStream, unsigned flags, int priority),
    phStream, flags, priority) {
  trace("  priority %d", priority);
  return create_stream(phStream, flags);
}

API(IN_CONTEXT | ALWAYS_ACTS, cuStreamDestroy, (CUstream hStream), hStream) {
  REQUIRE(object_valid(hStream, STREAM), INVALID_HANDLE);
  if (hStream->capture) complain("a stream was destroyed while capturing");
  object_destroy(hStream);
  return CUDA_SUCCESS;
}

API(IN_CONTEXT, cuStreamGetCtx, (CUstream hStream, CUcontext *pctx), hStream, pctx) {
  TRY(stream_resolve(&hStream));
  *pctx = hStream->object.context;
  return CUDA_SUCCESS;
}

API(IN_CONTEXT | ALWAYS_ACTS, cuStreamSynchronize, (CUstream hStream), hStream) {
  TRY(resolve_running(&hStream));
  stream_finish(hStream);
  return hStream->object.context->fault;
}

API(IN_CONTEXT, cuStreamWaitEvent, (CUstream hStream, CUevent hEvent, unsigned Flags), hStream,
    hEvent, Flags) {
  TRY(resolve_running(&hStream));
  REQUIRE(object_valid(hEvent, EVENT), INVALID_HANDLE);
  REQUIRE(Flags == 0, INVALID_VALUE);
  stream_await(hStream, hEvent->marker);
  if (hEvent->primary) stream_set_primary(hStream, hEvent->primary);
  return CUDA_SUCCESS;
}

API(IN_CONTEXT, cuStreamBeginCapture, (CUstream hStream, CUstreamCaptureMode mode), hStream, mode) {
  TRY(stream_resolve(&hStream));
  REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
  REQUIRE(hStream != hStream->object.context->legacy, STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(!hStream->capture, ILLEGAL_STATE);
  hStream->capture = graph_new();
  hStream->captured = NULL;
  hStream->capture_failed = false;
  return CUDA_SUCCESS;
}

API(IN_CONTEXT | ALWAYS_ACTS, cuStreamEndCapture, (CUstream hStream, CUgraph *phGraph), hStream,
    phGraph) {
  TRY(stream_resolve(&hStream));
  REQUIRE(hStream->capture, ILLEGAL_STATE);
  *phGraph = hStream->capture_failed ? NULL : hStream->capture;
  if (hStream->capture_failed) object_destroy(hStream->capture);
  hStream->capture = NULL;
  REQUIRE(*phGraph, STREAM_CAPTURE_INVALIDATED);
  return CUDA_SUCCESS;
}

static void dispose_event(void *self) {
  work_release((work *)((CUevent)self)->marker);
  work_release((work *)((CUevent)self)->primary);
  free(self);
}

API(IN_CONTEXT, cuEventCreate, (CUevent * phEvent, unsigned Flags), phEvent, Flags) {
  REQUIRE(Flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING), INVALID_VALUE);
  *phEvent = object_new(sizeof **phEvent, EVENT, current_context(), dispose_event);
  (*phEvent)->timing = !(Flags & CU_EVENT_DISABLE_TIMING);
  return CUDA_SUCCESS;
}

API(IN_CONTEXT | ALWAYS_ACTS, cuEventDestroy, (CUevent hEvent), hEvent) {
  REQUIRE(object_valid(hEvent, EVENT), INVALID_HANDLE);
  object_destroy(hEvent);
  return CUDA_SUCCESS;
}

void event_record(CUevent event, CUstream stream) {
  work_release((work *)event->marker);
  work_release((work *)event->primary);
  event->primary = NULL;
  event->marker = stream_mark(stream);
}

API(IN_CONTEXT, cuEventRecord, (CUevent hEvent, CUstream hStream), hEvent, hStream) {
  TRY(resolve_running(&hStream));
  REQUIRE(object_valid(hEvent, EVENT), INVALID_HANDLE);
  REQUIRE(hEvent->object.context == hStream->object.context, INVALID_HANDLE);
  event_record(hEvent, hStream);
  return CUDA_SUCCESS;
}

API(IN_CONTEXT | ALWAYS_ACTS, cuEventSynchronize, (CUevent hEvent), hEvent) {
  REQUIRE(object_valid(hEvent, EVENT), INVALID_HANDLE);
  if (hEvent->marker) marker_finish(hEvent->marker);
  return hEvent->object.context->fault;
}

API(IN_CONTEXT, cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end), milliseconds,
    start, end) {
  REQUIRE(object_valid(start, EVENT) && object_valid(end, EVENT), INVALID_HANDLE);
  REQUIRE(start->object.context == end->object.context, INVALID_HANDLE);
  REQUIRE(start->timing && end->timing && start->marker && end->marker, INVALID_HANDLE);
  REQUIRE(!start->marker->stream && !end->marker->stream, NOT_READY);
  *milliseconds = (float)((end->marker->time - start->marker->time) * 1e3);
  return CUDA_SUCCESS;
}
