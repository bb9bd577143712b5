// Compiling with NVRTC: file names in line information, and C++ signatures.
#include "cuda/check.h"
#include "toolchain/module.h"

#include <sys/stat.h>

static const tc_waiter QUIETLY = {0};

static base_error error;

static bool has_file(const tc_cuda_code *code, const char *name) {
  base_text quoted = {0};
  base_text_add(&quoted, " ");
  base_text_add_c_string(&quoted, name);
  bool found = !quoted.failed && strstr(code->ptx, quoted.data);
  if (!found) printf("the PTX has no file%s\n", quoted.data);
  base_text_free(&quoted);
  return found;
}

static void file_names(void) {
  char inside[4200], folder[4096];
  NEED(mkdir("a \"quoted\" folder", 0700) == 0 && chdir("a \"quoted\" folder") == 0);
  snprintf(inside, sizeof inside, "%s/inside.lua", getcwd(folder, sizeof folder));
  const char *names[] = {"a.lua",   "./sub/../b.lua",          "/usr/c.lua",      inside,
                         "(stdin)", "[string \"x\\y\nz...\"]", "caf\303\251?.lua"};
  size_t count = sizeof names / sizeof *names;
  base_text source = {0};
  base_text_add(&source, "extern \"C\" __global__ void k(volatile int *x) {\n");
  for (size_t i = 0; i < count; i++) {
    base_text_add(&source, "#line 7 ");
    base_text_add_c_string(&source, names[i]);
    base_text_add(&source, "\n*x = 1;\n");
  }
  base_text_add(&source, "}\n");
  abi_program program = {.name = "k", .entry = "k", .source = source.data};
  tc_cuda_code *code = tc_nvrtc_compile_program(&program, "sm_90", QUIETLY, &error);
  NEED(code);
  for (size_t i = 0; i < count; i++) CHECK(has_file(code, names[i]));
  CHECK(code->cubin_size > 0 && memcmp(code->cubin, "\177ELF", 4) == 0);
  free(code);
  base_text_free(&source);

  program.source = "#line 12 \"say \\\"x\\\".lua\"\nnonsense;\n";
  CHECK(!tc_nvrtc_compile_program(&program, "compute_90", QUIETLY, &error) &&
        error.status == BASE_COMPILE);
  CHECK(strstr(error.message, "say \"x\".lua:12: error") == error.message);
  CHECK(strcmp(error.place.file, "say \"x\".lua") == 0 && error.place.line == 12);
  CHECK(strstr(error.message, "error: ") == error.message + error.cause);

  tc_cuda_source plain = {.name = "sub/m.cu", .text = "__global__ void k(int *x) { *x = 1; }"};
  for (int place = 0; place < 2; place++) {
    code = tc_nvrtc_compile(&plain, place ? "sm_80" : "sm_90", &error);
    CHECK(code && has_file(code, "sub/m.cu"));
    free(code);
    NEED(chdir("..") == 0);
  }
}

static void *load(void *user, const void *bytes, size_t size, base_error *failure) {
  (void)bytes;
  (void)size;
  (void)failure;
  ++*(int *)user;
  return malloc(1);
}

static void unload(void *user, void *image) {
  --*(int *)user;
  free(image);
}

static bool locate(void *user, void *image, const char *symbol, uint64_t *address,
                   base_error *failure) {
  (void)user, (void)image, (void)failure;
  *address = 0x1000;
  return CHECK(strcmp(symbol, "counter") == 0);
}

static const tc_loader loader = {load, unload, locate, NULL, NULL};

// A formal is written as its type, or its kind and size; then "*" and its alignment for a pointer.
static bool takes(tc_module *module, const char *kernel, const char *expected) {
  tc_member member;
  base_text text = {0};
  bool found = tc_module_find(module, (tc_name){kernel, true}, &member, &error);
  base_text_add(&text, found ? "" : error.message);
  for (int i = 0; found && i < member.signature->count; i++) {
    static const char *const kinds[] = {"int", "bool", "any", "bytes", "unknown"};
    const abi_formal *formal = &member.signature->formals[i];
    base_text_printf(&text, "%s%s", i ? " " : "",
                     formal->typed ? base_dtypes[formal->type].name : kinds[formal->kind]);
    if (formal->kind == ABI_FORMAL_POINTER)
      base_text_printf(&text, "*%u", formal->align);
    else if (!formal->typed)
      base_text_printf(&text, "%u", formal->size);
  }
  bool same = found ? strcmp(text.data, expected) == 0 : *expected && strstr(text.data, expected);
  if (!same) printf("%s: %s\n", kernel, text.data);
  base_text_free(&text);
  return same;
}

static const char kernels[] =
    "#include <cuda_fp16.h>\n"
    "struct pair { int a; double b; };\n"
    "enum mode : short { off, on };\n"
    "template <class T, int N> struct wide { typedef T *type; };\n"
    "__device__ int counter, spare;\n"
    "__constant__ int step, unused;\n"
    "__global__ void none() {}\n"
    "__global__ void ints(char, signed char, unsigned char, short, unsigned short, int, unsigned,\n"
    "                     long, unsigned long, long long, unsigned long long, bool, mode) {}\n"
    "extern \"C\" __global__ void floats(__half, float, const double, float3, pair) {}\n"
    "namespace ns { __global__ void pointers(const float *__restrict__, volatile int *, void *,\n"
    "  char *, pair *, int **, float4 *, float3 *, uchar2 *, __half2 *, double (*)[3], bool *,\n"
    "  void (*)(int, int), wide<int, 2> *) {} }\n"
    "namespace { __global__ void hidden(int) {} }\n"
    "__global__ void twice(int) {}\n"
    "__global__ void twice(float) {}\n"
    "template <class T, int N> __global__ void deduced(typename wide<T, N>::type, T) {\n"
    "  counter += step;\n"
    "}\n"
    "__device__ void helper() {}\n";

static void signatures(void) {
  int images = 0;
  tc_cuda_source source = {.name = "m.cu", .text = kernels};
  tc_module *m = tc_module_open(&source, "compute_90", &loader, &images, &error);
  NEED(m);
  CHECK(takes(m, "none", ""));
  CHECK(takes(m, "ints", "i8 i8 u8 i16 u16 i32 u32 i64 u64 i64 u64 bool1 int2"));
  CHECK(takes(m, "floats", "f16 f32 f64 bytes12 bytes16"));
  CHECK(takes(m, "ns::pointers",
              "f32*4 i32*4 any*1 any*1 any*1 any*1 f32*16 f32*4 u8*2 f16*4 f64*8 u8*1 int8 any*1"));
  CHECK(takes(m, "hidden", "i32"));
  CHECK(takes(m, "twice", "'twice' is overloaded in m.cu"));
  CHECK(takes(m, "twice( float )", "f32"));
  CHECK(takes(m, "absent", "m.cu has no kernel 'absent': identifier \"absent\" is undefined"));
  CHECK(takes(m, "counter", "m.cu has no kernel 'counter'"));
  CHECK(takes(m, "helper", "m.cu has no kernel 'helper'"));
  CHECK(takes(m, "none\n#error", "is not a C++ name"));
  CHECK(images == 1);
  CHECK(takes(m, "deduced<double, 2>", "f64*8 f64"));
  CHECK(takes(m, "deduced<double, 1 + 1>", "f64*8 f64"));
  CHECK(images == 2);

  tc_member member;
  NEED(tc_module_find(m, (tc_name){"deduced<double, 2>", true}, &member, &error));
  const tc_mirror *mirror = tc_module_mirror(m, &member, 0);
  CHECK(mirror && strcmp(mirror->symbol, "step") == 0 && !tc_module_mirror(m, &member, 1));
  tc_module_close(m);
  CHECK(images == 0);
}

// As a driver does that is a minor version behind NVRTC.
static void *load_only_cubins(void *user, const void *bytes, size_t size, base_error *failure) {
  if (memcmp(bytes, "\177ELF", 4) == 0) return load(user, bytes, size, failure);
  base_fail(failure, BASE_INVALID, "its PTX is too new");
  return NULL;
}

static void instances_without_ptx(void) {
  static const tc_loader old = {load_only_cubins, unload, locate, NULL, NULL};
  int images = 0;
  tc_cuda_source source = {.name = "m.cu",
                           .text = "__device__ int counter[2];\n"
                                   "template <int N> __global__ void k(int **p, int i) {\n"
                                   "  if (N) *p = counter + i; else counter[i]++;\n"
                                   "}"};
  tc_module *m = tc_module_open(&source, "sm_90", &old, &images, &error);
  tc_member member;
  NEED(m && tc_module_find(m, (tc_name){"k<0>", true}, &member, &error));
  const tc_mirror *mirror = tc_module_mirror(m, &member, 0);
  CHECK(mirror && strcmp(mirror->symbol, "counter") == 0);
  CHECK(takes(m, "k<1>", "too new; instantiate 'k<1>' in the source"));
  tc_module_close(m);
  CHECK(images == 0);
}

static const char ptx[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    "// .entry commented(.param .u32 a)\n"
    ".visible .entry plain(.param .u64 a, .param .u32 b, .param .f32 c,\n"
    "  .param .b32 d, .param .align 8 .b8 e[24]) { ret; }\n"
    ".visible .entry _Z5scaleIfEvPT_S0_(.param .u64 a, .param .f32 b) { ret; }";

static void signatures_in_ptx(void) {
  int images = 0;
  tc_module *m = tc_module_open_image("m.ptx", ptx, strlen(ptx), &loader, &images, &error);
  NEED(m);
  CHECK(takes(m, "plain", "unknown8 int4 f32 unknown4 bytes24"));
  CHECK(takes(m, "scale<float>", "f32*4 f32"));
  CHECK(takes(m, "commented", "m.ptx has no kernel 'commented': it has plain; void scale<float>"));
  tc_module_close(m);
  // Cut anywhere, the text is refused or described, never overrun.
  for (size_t size = 0; size < strlen(ptx); size++) {
    tc_member member;
    m = tc_module_open_image("m.ptx", ptx, size, &loader, &images, &error);
    if (m) tc_module_find(m, (tc_name){"plain", true}, &member, &error);
    tc_module_close(m);
  }
  CHECK(images == 0);
}

int main(void) {
  tc_nvrtc_info info;
  if (!tc_nvrtc_describe(&info, &error)) {
    puts("NVRTC is not installed");
    return SKIPPED;
  }
  enter_scratch();
  signatures();
  instances_without_ptx();
  signatures_in_ptx();
  file_names();
  return failures > 0;
}
