// CUDA C++ modules for any device that can load PTX or binaries: names as people write them,
// templates instantiated on demand, and signatures.
#ifndef CUDA_MODULE_H
#define CUDA_MODULE_H

#include "cuda/nvrtc.h"

typedef struct cuda_module cuda_module;

// How a device loads code. Each function gets the `user` of cuda_module_open.
typedef struct {
  // `bytes` is PTX (followed by a NUL), a cubin or a fatbin. NULL on failure.
  void *(*load)(void *user, const void *bytes, size_t size, base_error *error);
  void (*unload)(void *user, void *image);
  // The remaining ones serve binaries, and are NULL on a device that takes only PTX.
  // Appends each kernel's symbol and a newline.
  bool (*list)(void *user, void *image, base_text *symbols, base_error *error);
  // The size of a kernel's nth parameter, or 0 past the last.
  bool (*measure)(void *user, void *image, const char *symbol, int n, uint32_t *size,
                  base_error *error);
} cuda_loader;

// Compiles `source` (whose names are ignored) for `arch` and loads it. It copies what it needs.
cuda_module *cuda_module_open(const cuda_source *source, const char *arch,
                              const cuda_loader *loader, void *user, base_error *error);

// Loads PTX, a cubin or a fatbin, whose header is checked against `size` first.
cuda_module *cuda_module_open_image(const char *name, const void *bytes, size_t size,
                                    const cuda_loader *loader, void *user, base_error *error);

// Unloads every image. Accepts NULL.
void cuda_module_close(cuda_module *module);

// All of it lives as long as the module.
typedef struct {
  void *image;
  const char *symbol;
  const rt_signature *signature; // NULL for a variable
} cuda_member;

// Finds a kernel or a variable. Variables live in the first image. A template that the source did
// not instantiate gets an image of its own, which has its own copies of the module's variables.
bool cuda_module_find(cuda_module *module, cuda_name name, cuda_member *member, base_error *error);

// The symbol of the nth variable that `member`'s image has a copy of, or NULL past the last. The
// device copies each from the first image before the kernel runs, and back afterwards.
const char *cuda_module_mirrored(const cuda_module *module, const cuda_member *member, int n);

// Whether the images loaded so far have variables, through which their kernels may share data.
bool cuda_module_has_variables(const cuda_module *module);

void *cuda_module_first_image(const cuda_module *module);

#endif
