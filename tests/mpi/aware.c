// Makes an MPI CUDA-aware through its profiling interface, when loaded ahead of it. Like a real
// one, it copies device memory in the calling thread's context, waits for no stream, and needs
// memory that another process could map.
#include "moonwarp.h"

#include <cuda.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SENDS = 16 };

static void *sending[MOST_SENDS];
static int send_count;

#define SPELL(name) #name
#define DRIVER(name) ((__typeof__(name) *)find(SPELL(name)))

static void *find(const char *name) {
  return dlsym(dlopen(getenv("MOONWARP_DRIVER"), RTLD_NOW), name);
}

static void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  fprintf(stderr, "a CUDA call in MPI failed with %d\n", result);
  abort();
}

// The host's copy of a message, or the message itself if it is there already.
typedef struct {
  void *host;
  CUdeviceptr device;
  size_t bytes;
} message;

static message fetch(const char *call, const void *data, int count, MPI_Datatype type) {
  unsigned kind = 0;
  int size = 0;
  MPI_Type_size(type, &size);
  message copy = {(void *)data, 0, (size_t)count * (size_t)size};
  CUdeviceptr address = (CUdeviceptr)data;
  if (DRIVER(cuPointerGetAttribute)(&kind, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ||
      kind != CU_MEMORYTYPE_DEVICE)
    return copy;
  CUipcMemHandle handle;
  check(DRIVER(cuIpcGetMemHandle)(&handle, address));
  printf("%s of %zu device bytes\n", call, copy.bytes);
  copy.host = malloc(copy.bytes);
  copy.device = address;
  check(DRIVER(cuMemcpyDtoH)(copy.host, address, copy.bytes));
  return copy;
}

static int put_back(message copy, int result) {
  if (!copy.device) return result;
  check(DRIVER(cuMemcpyHtoD)(copy.device, copy.host, copy.bytes));
  check(DRIVER(cuStreamSynchronize)(NULL));
  free(copy.host);
  return result;
}

MW_API int MPIX_Query_cuda_support(void) { return 1; }

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm ranks) {
  message copy = fetch("allreduce", to, count, type);
  return put_back(copy, PMPI_Allreduce(from, copy.host, count, type, op, ranks));
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm ranks) {
  message copy = fetch("broadcast", data, count, type);
  return put_back(copy, PMPI_Bcast(copy.host, count, type, root, ranks));
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm ranks,
             MPI_Status *status) {
  message copy = fetch("receive", data, count, type);
  return put_back(copy, PMPI_Recv(copy.host, count, type, from, tag, ranks, status));
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks,
              MPI_Request *request) {
  message copy = fetch("send", data, count, type);
  if (send_count == MOST_SENDS) abort();
  if (copy.device) sending[send_count++] = copy.host;
  return PMPI_Isend(copy.host, count, type, to, tag, ranks, request);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) {
  int result = PMPI_Waitall(count, requests, statuses);
  while (send_count) free(sending[--send_count]);
  return result;
}
