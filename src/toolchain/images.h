// The pieces of loaded code that make up a CUDA C++ module, and how they share its variables.
#ifndef TOOLCHAIN_IMAGES_H
#define TOOLCHAIN_IMAGES_H

#include "toolchain/link.h"
#include "toolchain/module.h"

typedef struct tc_image {
  struct tc_image *next;
  void *handle;
  tc_outline outline;               // its `ptx` is as it was compiled, and NULL for a binary
  tc_binding *bindings;             // one for each of the outline's variables
  BASE_ARRAY(const char *) kernels; // those that may be taken from it
  BASE_ARRAY(tc_mirror) mirrors;
} tc_image;

// Start from {0}, with the first two fields set.
typedef struct {
  tc_loader loader;
  void *user;
  base_arena arena;
  tc_image *first;                 // and then those of template instances
  BASE_ARRAY(const char *) viewed; // the variables that the host has asked for
  bool has_variables;
} tc_images;

// Loads the first image. `ptx` is its PTX, or NULL for a binary.
tc_image *tc_images_load(tc_images *images, const void *bytes, size_t size, const char *ptx,
                         base_error *error);

// Loads a later compilation of the same source, made for the kernel of its first symbol, which a
// person calls `kernel`. Only that kernel may be taken from the image.
tc_image *tc_images_link(tc_images *images, const tc_cuda_code *code, const char *kernel,
                         base_error *error);

void tc_images_free(tc_images *images);

bool tc_image_has_kernel(const tc_image *image, const char *symbol);

// The image that holds a variable, which is the first to have it; or NULL.
tc_image *tc_images_home(const tc_images *images, const char *symbol);

// Notes that the host may now write a variable. It fails if an image would not see that.
bool tc_images_view(tc_images *images, const char *symbol, base_error *error);

#endif
