// What a kernel takes of a multiprocessor, read from its cubin with no driver.
#ifndef TOOLCHAIN_RESOURCES_H
#define TOOLCHAIN_RESOURCES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  int registers, local_bytes; // for each thread
} tc_resources;

// Sets those figures that the cubin has for the kernel `symbol`, and leaves the others. The cubin
// is trusted to be as NVIDIA's tools made it.
void tc_cubin_resources(const void *cubin, const char *symbol, tc_resources *used);

// The bytes of the section whose name is `start` and then `rest`. Its size is 0 if there is none.
const void *tc_cubin_section(const void *cubin, const char *start, const char *rest, size_t *size);

enum { TC_INSTRUCTION_BYTES = 16 };

// Marks those of a kernel's first `count` instructions that store or load a spilled register. An
// older assembler does not say which they are.
void tc_cubin_spills(const void *cubin, const char *symbol, bool *spills, size_t count);

// What one multiprocessor holds at once.
typedef struct {
  int blocks, threads, shared_bytes;
  int reserved_bytes; // of the shared memory, for each block
} tc_room;

// The most threads in a block of a kernel that uses so many registers.
int tc_registers_max_threads(int registers);

// How many blocks fit in `room`. `shared_bytes` is static and dynamic together.
int tc_resident_blocks(tc_room room, int registers, int threads, int shared_bytes);

#endif
