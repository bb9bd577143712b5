// CUDA C++ modules for any device that can load PTX or binaries: names as people write them,
// templates instantiated on demand, and signatures.
#ifndef TOOLCHAIN_MODULE_H
#define TOOLCHAIN_MODULE_H

#include "toolchain/layout.h"

typedef struct tc_module tc_module;

// How a device loads code. Each function gets the `user` of tc_module_open.
typedef struct {
  // `bytes` is PTX (followed by a NUL), a cubin or a fatbin. NULL on failure.
  void *(*load)(void *user, const void *bytes, size_t size, base_error *error);
  void (*unload)(void *user, void *image);
  // The address at which a kernel of any image finds a variable of this one.
  bool (*locate)(void *user, void *image, const char *symbol, uint64_t *address, base_error *error);
  // The remaining ones serve binaries, and are NULL on a device that takes only PTX.
  // Appends each kernel's symbol and a newline.
  bool (*list)(void *user, void *image, base_text *symbols, base_error *error);
  // The size of a kernel's nth parameter, or 0 past the last.
  bool (*measure)(void *user, void *image, const char *symbol, int n, uint32_t *size,
                  base_error *error);
} tc_loader;

// Compiles `source` (whose names are ignored) for `arch` and loads it. It copies what it needs,
// but for `headers` and the waiter's flag, which must last until the last tc_module_find.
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

// Finds a kernel or a variable. A template that the source did not instantiate gets an image of its
// own, which shares the module's variables as images.c describes.
bool tc_module_find(tc_module *module, tc_name name, tc_member *member, base_error *error);

// Reads the layout of a kernel's parameters, as tc_layout_read does. The module has a source.
bool tc_module_layout(tc_module *module, const char *kernel, tc_layout *layout, base_error *error);

// A variable that an image has a copy of. The device fills the copy from the image `home` before a
// kernel runs, and copies it back afterwards.
typedef struct {
  const char *symbol;
  void *home;
} tc_mirror;

// The nth mirror of `member`'s image, or NULL past the last.
const tc_mirror *tc_module_mirror(const tc_module *module, const tc_member *member, int n);

// Whether the images loaded so far have variables, through which their kernels may share data.
bool tc_module_has_variables(const tc_module *module);

#endif
