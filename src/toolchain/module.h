// CUDA C++ modules for any device that can load PTX or binaries: names as people write them,
// templates instantiated on demand, and signatures.
#ifndef TOOLCHAIN_MODULE_H
#define TOOLCHAIN_MODULE_H

#include "toolchain/nvrtc.h"

typedef struct tc_module tc_module;

// How a device loads code. Each function gets the `user` of tc_module_open.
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
} tc_loader;

// Compiles `source` (whose names are ignored) for `arch` and loads it. It copies what it needs.
tc_module *tc_module_open(const tc_cuda_source *source, const char *arch, const tc_loader *loader,
                          void *user, base_error *error);

// Loads PTX, a cubin or a fatbin, whose header is checked against `size` first.
tc_module *tc_module_open_image(const char *name, const void *bytes, size_t size,
                                const tc_loader *loader, void *user, base_error *error);

// Unloads every image. Accepts NULL.
void tc_module_close(tc_module *module);

// All of it lives as long as the module.
typedef struct {
  void *image;
  const char *symbol;
  const abi_signature *signature; // NULL for a variable
} tc_member;

// Finds a kernel or a variable. Variables live in the first image. A template that the source did
// not instantiate gets an image of its own, which has its own copies of the module's variables.
bool tc_module_find(tc_module *module, tc_name name, tc_member *member, base_error *error);

// The symbol of the nth variable that `member`'s image has a copy of, or NULL past the last. The
// device copies each from the first image before the kernel runs, and back afterwards.
const char *tc_module_mirrored(const tc_module *module, const tc_member *member, int n);

// Whether the images loaded so far have variables, through which their kernels may share data.
bool tc_module_has_variables(const tc_module *module);

void *tc_module_first_image(const tc_module *module);

#endif
