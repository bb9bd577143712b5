// A CUDA C++ module: its images, and the names that have been looked up in it.
#include "toolchain/module.h"

#include "toolchain/signature.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 1024 };

// C strings, one after another.
typedef base_text strings;

// NOLINTBEGIN(bugprone-macro-parentheses): `string` is declared here
#define EACH_STRING(string, list)                                                                  \
  for (const char *string = (list)->data; string && string < (list)->data + (list)->length;        \
       string += strlen(string) + 1)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct image {
  struct image *next;
  void *handle;
  char *ptx; // NULL for a binary
  strings kernels, variables, mirrored;
} image;

typedef struct entry {
  struct entry *next;
  char *expression, *symbol;
  image *image;
  abi_signature *signature;
} entry;

struct tc_module {
  tc_loader loader;
  void *user;
  strings copies;        // what `source` and `arch` point to
  tc_cuda_source source; // with no text if the module came compiled
  const char *arch;
  image *images; // the first, then those of template instances
  entry *entries;
  strings types; // the symbol and mangled type of each extern "C" kernel that has been asked about
  bool has_variables;
};

static bool holds(const strings *list, const char *wanted) {
  EACH_STRING(string, list) if (strcmp(string, wanted) == 0) return true;
  return false;
}

static void add_string(strings *list, const char *string) {
  base_text_add_bytes(list, string, strlen(string) + 1);
}

static void split_lines(base_text *text) {
  for (size_t i = 0; i < text->length; i++)
    if (text->data[i] == '\n') text->data[i] = '\0';
}

static void free_image(tc_module *module, image *im) {
  if (im->handle) module->loader.unload(module->user, im->handle);
  free(im->ptx);
  base_text_free(&im->kernels);
  base_text_free(&im->variables);
  base_text_free(&im->mirrored);
  free(im);
}

static bool index_image(tc_module *module, image *im, const char *ptx, base_error *error) {
  if (ptx) {
    im->ptx = strdup(ptx);
    if (!im->ptx) return base_fail_memory(error);
    tc_ptx_kernels(ptx, &im->kernels);
    tc_ptx_variables(ptx, &im->variables);
  } else if (!module->loader.list(module->user, im->handle, &im->kernels, error)) {
    return false;
  }
  split_lines(&im->kernels);
  split_lines(&im->variables);
  module->has_variables |= !ptx;
  EACH_STRING(variable, &im->variables) {
    // The Toolkit's headers define hundreds of static variables that nothing uses.
    module->has_variables =
        module->has_variables || !strstr(variable, "_INTERNAL_") || tc_ptx_uses(ptx, variable);
    if (module->images && tc_ptx_uses(ptx, variable) && holds(&module->images->variables, variable))
      add_string(&im->mirrored, variable);
  }
  bool failed = im->kernels.failed || im->variables.failed || im->mirrored.failed;
  return !failed || base_fail_memory(error);
}

static image *add_image(tc_module *module, const void *bytes, size_t size, const char *ptx,
                        base_error *error) {
  image *im = calloc(1, sizeof *im);
  if (!im) {
    base_fail_memory(error);
    return NULL;
  }
  im->handle = module->loader.load(module->user, bytes, size, error);
  if (!im->handle || !index_image(module, im, ptx, error)) {
    free_image(module, im);
    return NULL;
  }
  image **end = &module->images;
  while (*end) end = &(*end)->next;
  return *end = im;
}

static image *add_code(tc_module *module, const tc_cuda_code *code, base_error *error) {
  if (code->cubin_size) return add_image(module, code->cubin, code->cubin_size, code->ptx, error);
  return add_image(module, code->ptx, code->ptx_size, code->ptx, error);
}

static const char *take_string(const char **at) {
  const char *string = *at;
  *at += strlen(string) + 1;
  return string;
}

static tc_module *new_module(const tc_cuda_source *source, const char *arch,
                             const tc_loader *loader, void *user, base_error *error) {
  size_t options_size = (size_t)source->option_count * sizeof(char *);
  tc_module *module = calloc(1, sizeof *module + options_size);
  if (module) {
    add_string(&module->copies, source->name);
    add_string(&module->copies, arch);
    for (int i = 0; i < source->option_count; i++) add_string(&module->copies, source->options[i]);
    if (source->text) add_string(&module->copies, source->text);
  }
  if (!module || module->copies.failed) {
    tc_module_close(module);
    base_fail_memory(error);
    return NULL;
  }
  const char *at = module->copies.data, **options = (const char **)(module + 1);
  module->source.name = take_string(&at);
  module->arch = take_string(&at);
  for (int i = 0; i < source->option_count; i++) options[i] = take_string(&at);
  module->source.options = options;
  module->source.option_count = source->option_count;
  module->source.text = source->text ? at : NULL;
  module->loader = *loader;
  module->user = user;
  return module;
}

static tc_module *keep_if(bool ok, tc_module *module) {
  if (!ok) tc_module_close(module);
  return ok ? module : NULL;
}

tc_module *tc_module_open(const tc_cuda_source *source, const char *arch, const tc_loader *loader,
                          void *user, base_error *error) {
  tc_module *module = new_module(source, arch, loader, user, error);
  tc_cuda_code *code = module ? tc_nvrtc_compile(&module->source, arch, error) : NULL;
  bool ok = code && add_code(module, code, error);
  free(code);
  return keep_if(ok, module);
}

tc_module *tc_module_open_image(const char *name, const void *bytes, size_t size,
                                const tc_loader *loader, void *user, base_error *error) {
  bool is_ptx = tc_image_kind_of(bytes, size) == TC_IMAGE_PTX;
  if (!tc_image_check(bytes, size, error)) {
    base_fail(error, BASE_INVALID, "%s is %s", name, error->message);
    return NULL;
  }
  if (!is_ptx && !loader->list) {
    base_fail(error, BASE_UNAVAILABLE,
              "%s is machine code, which only the cuda device runs; use its PTX or its source",
              name);
    return NULL;
  }
  base_text copy = {0};
  base_text_add_bytes(&copy, bytes, size);
  tc_module *module = new_module(&(tc_cuda_source){.name = name}, "", loader, user, error);
  bool ok = module && (!copy.failed || base_fail_memory(error)) &&
            add_image(module, copy.data, size, is_ptx ? copy.data : NULL, error);
  base_text_free(&copy);
  return keep_if(ok, module);
}

static void free_entry(entry *e) {
  free(e->expression);
  free(e->symbol);
  free(e->signature);
  free(e);
}

void tc_module_close(tc_module *module) {
  if (!module) return;
  for (entry *e; (e = module->entries); free_entry(e)) module->entries = e->next;
  for (image *im; (im = module->images); free_image(module, im)) module->images = im->next;
  base_text_free(&module->copies);
  base_text_free(&module->types);
  free(module);
}

static bool set_symbol(entry *e, const char *symbol, base_error *error) {
  free(e->symbol);
  e->symbol = strdup(symbol);
  return e->symbol || base_fail_memory(error);
}

static bool read_slots(tc_module *module, const entry *e, base_text *slots, base_error *error) {
  if (e->image->ptx) tc_ptx_slots(e->image->ptx, e->symbol, slots);
  for (int n = 0; !e->image->ptx; n++) {
    tc_slot slot = {TC_SLOT_BITS, 0};
    if (!module->loader.measure(module->user, e->image->handle, e->symbol, n, &slot.size, error))
      return false;
    if (slot.size == 0) break;
    base_text_add_bytes(slots, &slot, sizeof slot);
  }
  return !slots->failed || base_fail_memory(error);
}

// `mangled` spells out the parameter types of the entry's kernel, if anything does.
static bool set_signature(tc_module *module, entry *e, const char *mangled, base_error *error) {
  base_text slots = {0};
  char *demangled = tc_demangle(mangled, error);
  if (demangled && read_slots(module, e, &slots, error))
    e->signature = tc_signature_of(demangled, (const tc_slot *)slots.data,
                                   (int)(slots.length / sizeof(tc_slot)), error);
  free(demangled);
  base_text_free(&slots);
  return e->signature != NULL;
}

static bool lacks(const tc_module *module, const entry *e, const char *what, const char *detail,
                  base_error *error) {
  return base_fail(error, BASE_INVALID, "%s has no %s '%s'%s%s", module->source.name, what,
                   e->expression, *detail ? ": " : "", detail);
}

// Asks the compiler what a name means. Unless it `instantiates`, no code is made.
static tc_cuda_code *lower(tc_module *module, const entry *e, bool is_kernel, bool instantiates,
                           base_error *error) {
  tc_cuda_source source = module->source;
  source.names = &(tc_name){e->expression, is_kernel};
  source.name_count = 1;
  source.names_only = !instantiates;
  base_text refusal = {0};
  source.name_refusal = &refusal;
  tc_cuda_code *code = tc_nvrtc_compile(&source, module->arch, error);
  if (refusal.failed)
    base_fail_memory(error);
  else if (refusal.data)
    lacks(module, e, is_kernel ? "kernel" : "variable", refusal.data, error);
  base_text_free(&refusal);
  return code;
}

static bool is_mangled(const char *symbol) { return strncmp(symbol, "_Z", 2) == 0; }

static const char *known_type(const tc_module *module, const char *symbol) {
  const char *at = module->types.data;
  while (at && at < module->types.data + module->types.length) {
    const char *each = take_string(&at), *type = take_string(&at);
    if (strcmp(each, symbol) == 0) return type;
  }
  return NULL;
}

// Each question parses the whole source, which takes seconds with CUB. So one about an extern "C"
// kernel asks about the others too. If one of them has no global name, nothing is learnt.
static bool learn_types(tc_module *module, const char *symbol, base_error *error) {
  tc_name names[TC_MAX_NAMES] = {{symbol, true}};
  tc_cuda_source source = module->source;
  source.names = names;
  source.name_count = 1;
  source.names_only = true;
  EACH_STRING(other, &module->images->kernels) {
    bool wanted = !is_mangled(other) && strcmp(other, symbol) != 0 && !known_type(module, other);
    if (wanted && source.name_count < TC_MAX_NAMES)
      names[source.name_count++] = (tc_name){other, true};
  }
  tc_cuda_code *code = tc_nvrtc_compile(&source, module->arch, error);
  if (!code) return error->status == BASE_COMPILE;
  for (int i = 0; i < source.name_count; i++) {
    add_string(&module->types, names[i].expression);
    add_string(&module->types, code->symbols[i].lowered_type);
  }
  free(code);
  if (!module->types.failed) return true;
  base_text_free(&module->types);
  return base_fail_memory(error);
}

static bool compile_kernel(tc_module *module, entry *e, base_error *error) {
  if (e->symbol && !is_mangled(e->symbol)) {
    if (!known_type(module, e->symbol) && !learn_types(module, e->symbol, error)) return false;
    const char *type = known_type(module, e->symbol);
    if (type) return set_signature(module, e, type, error);
  }
  tc_cuda_code *code = lower(module, e, true, !e->symbol, error);
  if (!code) return false;
  bool ok = set_symbol(e, code->symbols[0].lowered, error);
  while (ok && e->image && !holds(&e->image->kernels, e->symbol)) e->image = e->image->next;
  if (ok && !e->image) {
    base_text ignored = {0};
    ok = tc_ptx_slots(code->ptx, e->symbol, &ignored) || lacks(module, e, "kernel", "", error);
    base_text_free(&ignored);
    e->image = ok ? add_code(module, code, error) : NULL;
  }
  ok = ok && e->image && set_signature(module, e, code->symbols[0].lowered_type, error);
  free(code);
  return ok;
}

// Sets the entry's symbol if the first image has one kernel of its name. Appends every kernel's
// name to `all`.
static bool match_kernel(tc_module *module, entry *e, base_text *all, base_error *error) {
  int matches = 0;
  base_text_add(all, "");
  EACH_STRING(symbol, &module->images->kernels) {
    char *demangled = tc_demangle(symbol, error);
    if (!demangled) return false;
    bool match = strcmp(symbol, e->expression) == 0 || tc_is_named(demangled, e->expression);
    base_text_printf(all, "%s%s", all->length ? "; " : "it has ", demangled);
    free(demangled);
    matches += match;
    if (match && !set_symbol(e, symbol, error)) return false;
  }
  if (all->failed) return base_fail_memory(error);
  return matches <= 1 ||
         base_fail(error, BASE_INVALID, "'%s' is overloaded in %s, so add its parameter list: %s",
                   e->expression, module->source.name, all->data);
}

static bool find_kernel(tc_module *module, entry *e, base_error *error) {
  base_text all = {0};
  bool ok = match_kernel(module, e, &all, error);
  // A mangled name gives its parameters' types, unless they depend on a template's arguments.
  bool spelled = ok && e->symbol && is_mangled(e->symbol) &&
                 (!strchr(e->expression, '<') || strchr(e->expression, '('));
  if (ok && module->source.text && !spelled)
    ok = compile_kernel(module, e, error);
  else if (ok)
    ok = e->symbol ? set_signature(module, e, e->symbol, error)
                   : lacks(module, e, "kernel", all.data, error);
  base_text_free(&all);
  return ok;
}

// "ns::counter" is _ZN2ns7counterE; a name outside all namespaces is itself.
static void mangle_variable(const char *name, base_text *out) {
  if (!strstr(name, "::")) {
    base_text_add(out, name);
    return;
  }
  base_text_add(out, "_ZN");
  while (*name) {
    int length = (int)strcspn(name, ":");
    base_text_printf(out, "%d%.*s", length, length, name);
    name += length + (int)strspn(name + length, ":");
  }
  base_text_add(out, "E");
}

static bool find_variable(tc_module *module, entry *e, base_error *error) {
  base_text mangled = {0};
  mangle_variable(e->expression, &mangled);
  e->symbol = base_text_take(&mangled);
  if (!e->symbol) return base_fail_memory(error);
  if (!e->image->ptx || holds(&e->image->variables, e->symbol)) return true;
  if (!module->source.text) return lacks(module, e, "variable", "", error);
  tc_cuda_code *code = lower(module, e, false, false, error);
  bool ok = code && set_symbol(e, code->symbols[0].lowered, error);
  free(code);
  return ok && (holds(&e->image->variables, e->symbol) || lacks(module, e, "variable", "", error));
}

static entry *add_entry(tc_module *module, tc_name name, base_error *error) {
  entry *e = calloc(1, sizeof *e);
  if (e) *e = (entry){module->entries, strdup(name.expression), .image = module->images};
  if (!e || !e->expression)
    base_fail_memory(error);
  else if (name.is_kernel ? find_kernel(module, e, error) : find_variable(module, e, error))
    return module->entries = e;
  if (e) free_entry(e);
  return NULL;
}

bool tc_module_find(tc_module *module, tc_name name, tc_member *member, base_error *error) {
  size_t length = strcspn(name.expression, "\r\n\\");
  if (length == 0 || length > MAX_NAME_LENGTH || name.expression[length])
    return base_fail(error, BASE_INVALID, "'%.80s' is not a C++ name", name.expression);
  entry *e = module->entries;
  while (e && (strcmp(e->expression, name.expression) != 0 || !e->signature == name.is_kernel))
    e = e->next;
  if (!e) e = add_entry(module, name, error);
  if (e) *member = (tc_member){e->image->handle, e->symbol, e->signature};
  return e != NULL;
}

const char *tc_module_mirrored(const tc_module *module, const tc_member *member, int n) {
  for (const image *im = module->images; im; im = im->next) {
    if (im->handle != member->image) continue;
    EACH_STRING(variable, &im->mirrored) if (n-- == 0) return variable;
  }
  return NULL;
}

bool tc_module_has_variables(const tc_module *module) { return module->has_variables; }

void *tc_module_first_image(const tc_module *module) { return module->images->handle; }
