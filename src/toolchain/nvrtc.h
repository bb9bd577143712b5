// CUDA C++ to PTX and cubins, through NVRTC and the disk cache. It needs no GPU and no driver, and
// NVRTC's process is started only when the cache lacks an answer. Any thread may call it.
#ifndef TOOLCHAIN_NVRTC_H
#define TOOLCHAIN_NVRTC_H

#include "base/abi.h"
#include "base/signature.h"
#include "toolchain/waiter.h"

typedef struct {
  int major, minor;
  int arch_count, archs[64]; // ascending: 75, 80, ...
  char path[1024];
} tc_nvrtc_info;

// BASE_UNAVAILABLE, with advice on getting NVRTC, if there is none.
bool tc_nvrtc_describe(tc_nvrtc_info *info, base_error *error);

// Fails with that advice.
bool tc_nvrtc_unavailable(base_error *error, const char *reason);

// The kernel template that is appended to a source to learn its kernels' types.
#define TC_TYPE_PROBE "moonwarp_type_of"

enum { TC_MAX_NAMES = 64 }; // in one compilation

// What a name in a module's source stands for: "scale<float>", "ns::counter".
typedef struct {
  const char *expression;
  bool is_kernel; // else a __device__ or __constant__ variable
} tc_name;

// Where tc_obtain_code may find a source's code, and who else wants it. Each may be NULL.
typedef struct {
  const struct tc_pack *pack;
  struct tc_packer *packer;
  const base_error *refusal; // why NVRTC, though it is there, is of no use
} tc_supply;

typedef struct {
  const char *name; // the file name in messages; #include "..." looks beside it
  const char *text;
  const char *const *options; // NVRTC's own: "-DN=4", "-I/some/folder"
  const tc_name *names;       // to instantiate and look up
  int option_count, name_count;
  bool names_only; // the result may hold no code
  // NULL, or where to append the compiler's reason if it refuses a name and not the text.
  base_text *name_refusal;
  bool needs_cubin; // from an sm_ architecture, even if an option names a compute_ one
  const struct tc_headers *headers; // as they were at an earlier time, or NULL to read them now
  tc_waiter waiter;
  tc_supply supply;
} tc_cuda_source;

typedef struct {
  const char *lowered;      // its name in the PTX and the cubin
  const char *lowered_type; // a kernel's type, as TC_TYPE_PROBE's argument; else ""
} tc_symbol;

// One block from malloc: free() releases all of it.
typedef struct {
  const char *ptx; // with line information; a name given by #line comes back unchanged in .file
  const void *cubin;
  const char *log;    // warnings, or ""
  size_t ptx_size;    // without its NUL
  size_t cubin_size;  // 0 for a compute_XX architecture
  const void *stored; // all of this as bytes, for tc_nvrtc_unpack
  size_t stored_size;
  tc_symbol symbols[]; // one for each of the source's names
} tc_cuda_code;

// `arch` is "sm_90" for PTX and a cubin, or "compute_90" for PTX alone. An option may name
// another. An error in the source is BASE_COMPILE, at its place, with NVRTC's log from there on as
// the message. NULL on failure.
tc_cuda_code *tc_nvrtc_compile(const tc_cuda_source *source, const char *arch, base_error *error);

tc_cuda_code *tc_nvrtc_unpack(const char *packed, size_t size, int name_count, base_error *error);

// Fails if that NVRTC has no such architecture.
bool tc_nvrtc_check_arch(const tc_nvrtc_info *info, const char *arch, base_error *error);

// The 90 of "sm_90a" or "compute_90a", whose code runs on no other GPU. 0 for any other text.
int tc_specific_arch(const char *arch);

// Fails if the source's options name such an architecture, and a GPU that takes `arch` is another.
bool tc_nvrtc_check_suits(const tc_cuda_source *source, const char *subject, const char *arch,
                          base_error *error);

// tc_nvrtc_compile for a Lua kernel, whose PTX name is `program->entry`.
tc_cuda_code *tc_nvrtc_compile_program(const abi_program *program, const char *arch,
                                       tc_waiter waiter, base_error *error);

#endif
