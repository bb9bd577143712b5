// Runs a kernel of kernels.cl on the CPU device of an OpenCL platform.
#include "rival.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#ifndef PLATFORM
#define PLATFORM "Portable Computing Language"
#endif

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[8];

#define MUST(call) ((call) == CL_SUCCESS ? (void)0 : rival_fail(#call))

static cl_device_id find_device(void) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  clGetPlatformIDs(16, platforms, &count);
  for (cl_uint i = 0; i < count && i < 16; i++) {
    char name[256] = "";
    cl_device_id device = NULL;
    clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
    if (strstr(name, PLATFORM) &&
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL) == CL_SUCCESS)
      return device;
  }
  rival_fail(PLATFORM " is not installed");
}

void rival_prepare(rival_job *job) {
  cl_device_id device = find_device();
  size_t bytes = 0;
  char *source = rival_read("tests/bench/cpu/kernels.cl", &bytes);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);
  MUST(clBuildProgram(program, 1, &device, "", NULL, NULL));
  free(source);
  kernel = clCreateKernel(program, job->name, NULL);
  for (cl_uint i = 0; i < (cl_uint)job->count; i++) {
    rival_arg *arg = &job->args[i];
    if (arg->kind == 'b') {
      buffers[i] = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, arg->bytes, arg->data, NULL);
      MUST(clSetKernelArg(kernel, i, sizeof(cl_mem), (const void *)&buffers[i]));
    } else {
      MUST(clSetKernelArg(kernel, i, 4, arg->kind == 'i' ? (void *)&arg->integer : &arg->number));
    }
  }
}

void rival_run(const rival_job *job) {
  size_t all[] = {job->grid[0] * job->block[0], job->grid[1] * job->block[1]};
  MUST(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, all, job->block, 0, NULL, NULL));
  MUST(clFinish(queue));
}

void rival_fetch(const rival_job *job, int arg) {
  const rival_arg *buffer = &job->args[arg];
  MUST(clEnqueueReadBuffer(queue, buffers[arg], CL_TRUE, 0, buffer->bytes, buffer->data, 0, NULL,
                           NULL));
}
