// Loads a module's images.
//
// A template instance that is asked for late is in a new compilation of the whole source, which
// defines every variable again. The module must still have each only once, at one address:
//
// - One in global memory is linked: the new code is given the address in its home image.
// - One in constant memory cannot be, as each image has a bank of its own. No kernel writes it, so
//   a mirror serves: a copy that is filled before each launch.
// - A function's address is an offset in one image's code, and means nothing to another. So an
//   image with function pointers keeps its own tables of them. That is right only while nothing
//   changes those tables; otherwise the instance is refused.
#include "toolchain/images.h"

#include "toolchain/image.h"

#include <stdlib.h>
#include <string.h>

static const char *keep(tc_images *images, tc_token text) {
  return base_arena_string(&images->arena, text.text, (size_t)text.length);
}

static tc_token token_of(const char *string) { return (tc_token){string, (int)strlen(string)}; }

bool tc_image_has_kernel(const tc_image *image, const char *symbol) {
  for (uint32_t i = 0; i < image->kernels.count; i++)
    if (strcmp(image->kernels.items[i], symbol) == 0) return true;
  return false;
}

static tc_image *home_of(const tc_images *images, tc_token name) {
  for (tc_image *im = images->first; im; im = im->next) {
    const tc_variable *v = tc_outline_variable(&im->outline, name);
    if (v && !v->is_compilers) return im;
  }
  return NULL;
}

tc_image *tc_images_home(const tc_images *images, const char *symbol) {
  return home_of(images, token_of(symbol));
}

static void free_image(tc_images *images, tc_image *im) {
  if (im->handle) images->loader.unload(images->user, im->handle);
  tc_outline_free(&im->outline);
  free((void *)im->kernels.items);
  free(im->mirrors.items);
}

void tc_images_free(tc_images *images) {
  for (tc_image *im = images->first; im; im = im->next) free_image(images, im);
  free((void *)images->viewed.items);
  base_arena_free(&images->arena);
}

// All its variables start as its own.
static tc_image *new_image(tc_images *images, const char *ptx, base_error *error) {
  tc_image *im = base_arena_take(&images->arena, sizeof *im);
  if (im && !ptx) return im;
  const char *kept = im ? base_arena_string(&images->arena, ptx, strlen(ptx)) : NULL;
  if (kept && tc_outline_read(&im->outline, kept))
    im->bindings =
        base_arena_take(&images->arena, (im->outline.variables.count + 1) * sizeof(tc_binding));
  if (im && im->bindings) return im;
  if (im) free_image(images, im);
  base_fail_memory(error);
  return NULL;
}

static bool list_kernels(tc_images *images, tc_image *im, base_error *error) {
  base_text lines = {0};
  if (im->outline.ptx) tc_ptx_kernels(im->outline.ptx, &lines);
  bool listed = im->outline.ptx || images->loader.list(images->user, im->handle, &lines, error);
  bool kept = !lines.failed;
  for (size_t at = 0, length; listed && kept && at < lines.length; at += length + 1) {
    length = strcspn(lines.data + at, "\n");
    const char *name = keep(images, (tc_token){lines.data + at, (int)length});
    kept = name && BASE_APPEND(im->kernels, name);
  }
  base_text_free(&lines);
  return listed && (kept || base_fail_memory(error));
}

// The Toolkit's headers define hundreds of static variables that nothing uses. A binary does not
// list its variables, so it is taken to have some.
static bool has_variables(const tc_outline *outline) {
  for (uint32_t i = 0; i < outline->variables.count; i++) {
    const tc_variable *v = &outline->variables.items[i];
    bool is_static = memmem(v->name.text, (size_t)v->name.length, "_INTERNAL_", 10) != NULL;
    if (!v->is_compilers && (!is_static || v->is_used)) return true;
  }
  return !outline->ptx;
}

// Adds the image if it has been loaded, and otherwise frees it.
static tc_image *finish(tc_images *images, tc_image *im, base_error *error) {
  if (!im->handle || (!images->first && !list_kernels(images, im, error))) {
    free_image(images, im);
    return NULL;
  }
  images->has_variables = images->has_variables || has_variables(&im->outline);
  tc_image **end = &images->first;
  while (*end) end = &(*end)->next;
  return *end = im;
}

tc_image *tc_images_load(tc_images *images, const void *bytes, size_t size, const char *ptx,
                         base_error *error) {
  tc_image *im = new_image(images, ptx, error);
  if (!im) return NULL;
  im->handle = images->loader.load(images->user, bytes, size, error);
  return finish(images, im, error);
}

static bool is_viewed(const tc_images *images, tc_token name) {
  for (uint32_t i = 0; i < images->viewed.count; i++)
    if (tc_is(name, images->viewed.items[i])) return true;
  return false;
}

bool tc_images_view(tc_images *images, const char *symbol, base_error *error) {
  tc_token name = token_of(symbol);
  const tc_image *home = home_of(images, name);
  for (const tc_image *im = home ? home->next : NULL; im; im = im->next) {
    const tc_variable *v = tc_outline_variable(&im->outline, name);
    if (v && v->is_reached && im->bindings[v - im->outline.variables.items].kind == TC_OWN)
      return base_fail(error, BASE_INVALID,
                       "'%s' holds a function's address, so a template kernel that the source does "
                       "not instantiate has its own copy; instantiate that kernel in the source",
                       symbol);
  }
  if (is_viewed(images, name)) return true;
  const char *kept = keep(images, name);
  return (kept && BASE_APPEND(images->viewed, kept)) || base_fail_memory(error);
}

// In any image. `newest` is not yet among the others.
static bool has_use(const tc_images *images, const tc_image *newest, tc_token name, tc_use use) {
  for (const tc_image *im = images->first; im; im = im->next)
    if (tc_outline_has_use(&im->outline, name, use)) return true;
  return tc_outline_has_use(&newest->outline, name, use);
}

// Whether a function's address could pass between images through `v`, or `v` is a table of them
// that may change.
static bool passes_functions(const tc_images *images, const tc_image *newest,
                             const tc_variable *v) {
  if (!v->holds_function) return has_use(images, newest, v->name, TC_CALL);
  bool is_read_only = v->is_constant || tc_starts(v->name, "_ZTV"); // a class's virtual table
  return is_viewed(images, v->name) ||
         (!is_read_only && has_use(images, newest, v->name, TC_WRITE));
}

static bool mirror(tc_images *images, tc_image *im, uint32_t index, base_error *error) {
  tc_token name = im->outline.variables.items[index].name;
  tc_mirror added = {keep(images, name), home_of(images, name)->handle};
  im->bindings[index].kind = TC_MIRRORED;
  return (added.symbol && BASE_APPEND(im->mirrors, added)) || base_fail_memory(error);
}

static bool bind_variables(tc_images *images, tc_image *im, const char *kernel, base_error *error) {
  bool has_pointers = tc_outline_has_function_pointers(&im->outline);
  for (uint32_t i = 0; i < im->outline.variables.count; i++) {
    const tc_variable *v = &im->outline.variables.items[i];
    const tc_image *home = v->is_used && !v->is_compilers ? home_of(images, v->name) : NULL;
    if (!home || (v->is_constant && !v->is_reached)) continue;
    bool meets_pointers = has_pointers && v->is_reached;
    if (meets_pointers && passes_functions(images, im, v))
      return base_fail(error, BASE_INVALID,
                       "'%s' would share function pointers with the rest of its module through "
                       "'%.*s', so the source must instantiate it: add "
                       "`template __global__ void %s(...);` with its parameters",
                       kernel, v->name.length, v->name.text, kernel);
    if (meets_pointers && v->holds_function) continue;
    if (v->is_constant) {
      if (!mirror(images, im, i, error)) return false;
      continue;
    }
    const char *symbol = keep(images, v->name);
    if (!symbol) return base_fail_memory(error);
    im->bindings[i].kind = TC_LINKED;
    if (!images->loader.locate(images->user, home->handle, symbol, &im->bindings[i].address, error))
      return false;
  }
  return true;
}

static bool has_links(const tc_image *im) {
  for (uint32_t i = 0; i < im->outline.variables.count; i++)
    if (im->bindings[i].kind == TC_LINKED && im->outline.variables.items[i].is_reached) return true;
  return false;
}

static void *load_code(tc_images *images, const tc_cuda_code *code, base_error *error) {
  if (code->cubin_size)
    return images->loader.load(images->user, code->cubin, code->cubin_size, error);
  return images->loader.load(images->user, code->ptx, code->ptx_size, error);
}

// A driver that is older than NVRTC takes its cubins but not its PTX. Mirrors that are also copied
// back then do as well as links, provided that nothing points at a variable.
static void load_linked(tc_images *images, tc_image *im, const tc_cuda_code *code,
                        const char *kernel, base_error *error) {
  base_text ptx = {0};
  tc_link(&im->outline, im->bindings, &ptx);
  if (ptx.failed)
    base_fail_memory(error);
  else
    im->handle = images->loader.load(images->user, ptx.data, ptx.length, error);
  base_text_free(&ptx);
  if (im->handle || error->status != BASE_INVALID || !code->cubin_size) return;
  for (uint32_t i = 0; i < im->outline.variables.count; i++) {
    if (im->bindings[i].kind != TC_LINKED || !im->outline.variables.items[i].is_reached) continue;
    if (has_use(images, im, im->outline.variables.items[i].name, TC_POINTER)) {
      base_fail(error, BASE_INVALID, "%s; instantiate '%s' in the source, which needs no PTX",
                error->message, kernel);
      return;
    }
    if (!mirror(images, im, i, error)) return;
  }
  im->handle = load_code(images, code, error);
}

tc_image *tc_images_link(tc_images *images, const tc_cuda_code *code, const char *kernel,
                         base_error *error) {
  tc_image *im = new_image(images, code->ptx, error);
  if (!im) return NULL;
  const char *symbol = keep(images, token_of(code->symbols[0].lowered));
  tc_outline_reach(&im->outline, token_of(code->symbols[0].lowered));
  bool bound = ((symbol && BASE_APPEND(im->kernels, symbol)) || base_fail_memory(error)) &&
               bind_variables(images, im, kernel, error);
  if (bound && has_links(im))
    load_linked(images, im, code, kernel, error);
  else if (bound)
    im->handle = load_code(images, code, error);
  return finish(images, im, error);
}
