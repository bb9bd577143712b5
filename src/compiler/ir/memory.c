// A compilation's memory, which is freed all at once, and the failures that abandon it.
#include "compiler/ir/ir.h"

#include "base/stack.h"

#include <stdio.h>
#include <string.h>

enum { MAX_BYTES = 1 << 30 };

static _Noreturn void abandon(ir_kernel *kernel) {
  kernel->abandon(kernel);
  __builtin_unreachable();
}

void ir_fail(ir_kernel *kernel, base_status status, const char *message) {
  base_fail(kernel->error, status, "%s", message);
  abandon(kernel);
}

void ir_fail_at(ir_kernel *kernel, base_status status, ir_location at, const char *cause) {
  base_fail_at(kernel->error, status, at.file, at.line, "%s", cause);
  abandon(kernel);
}

void ir_fail_memory(ir_kernel *kernel) {
  base_fail_memory(kernel->error);
  abandon(kernel);
}

void ir_check_stack(ir_kernel *kernel) {
  if (base_stack_is_spent())
    ir_fail(kernel, BASE_NO_MEMORY,
            "C stack overflow: this thread has too little left for a kernel that nests so deeply");
}

static void check_room(ir_kernel *kernel, size_t bytes) {
  if (kernel->arena.total + bytes > MAX_BYTES)
    ir_fail(kernel, BASE_INVALID, "the kernel is too large: compiling it takes over 1 GiB");
}

void *ir_alloc(ir_kernel *kernel, size_t count, size_t size) {
  check_room(kernel, count * size);
  void *memory = base_arena_take(&kernel->arena, count * size);
  if (!memory) ir_fail_memory(kernel);
  return memory;
}

void ir_reserve(ir_kernel *kernel, void *items, uint32_t *capacity, int wanted, size_t size) {
  if ((uint32_t)wanted <= *capacity) return;
  check_room(kernel, (size_t)wanted * size);
  if (!base_array_reserve(&kernel->arena, items, capacity, (size_t)wanted, size))
    ir_fail_memory(kernel);
}

void *ir_scratch(ir_kernel *kernel, size_t count, size_t size) {
  if (count * size <= kernel->scratch_size && kernel->scratch)
    return memset(kernel->scratch, 0, count * size);
  kernel->scratch_size = count * size * 3 / 2;
  return kernel->scratch = ir_alloc(kernel, kernel->scratch_size, 1);
}

void ir_free(ir_kernel *kernel) { base_arena_free(&kernel->arena); }

char *ir_vformat(ir_kernel *kernel, const char *format, va_list args) {
  va_list again;
  va_copy(again, args);
  char brief[128];
  size_t size = (size_t)vsnprintf(brief, sizeof brief, format, again) + 1;
  va_end(again);
  char *text = ir_alloc(kernel, size, 1);
  if (size <= sizeof brief) return memcpy(text, brief, size);
  vsnprintf(text, size, format, args);
  return text;
}

char *ir_format(ir_kernel *kernel, const char *format, ...) {
  va_list args;
  va_start(args, format);
  char *text = ir_vformat(kernel, format, args);
  va_end(args);
  return text;
}
