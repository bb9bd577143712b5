// One compilation: its options, its cache key, the request to NVRTC, and the packed result.
#include "toolchain/filenames.h"
#include "toolchain/includes.h"
#include "toolchain/library.h"
#include "toolchain/nvrtc_api.h"
#include "toolchain/nvrtc_log.h"
#include "toolchain/process.h"
#include "toolchain/standard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OWN_OPTIONS = 6 + 2 * TC_HEADER_FOLDERS, MAX_OPTIONS = 1024 };

// NVRTC overruns its heap when it writes line tables for a file name of some 16,000 bytes.
enum { MAX_FILE_NAME = 4096 };

typedef struct {
  const tc_cuda_source *source;
  const char *subject; // what a person calls it
  const tc_headers *headers;
  bool generated;    // from a Lua kernel
  bool minimal;      // it needs no header, nor the rarer builtins
  bool in_memory;    // NVRTC is handed the source's own headers, and does not read them
  bool has_compiler; // without one there is only the cache, and `info` is zero
  tc_nvrtc_info info;
  char toolkit[TC_HEADER_FOLDERS][TC_PATH_SIZE]; // the folders of its headers, the main one first
  int toolkit_count;
  const char *options[OWN_OPTIONS + MAX_OPTIONS];
  int option_count;
  char arch_option[32];
} job;

// A cache entry is this header, the cubin, and then as C strings the PTX, the log, and each
// symbol's two names.
typedef struct {
  uint64_t cubin_size, unused;
} packed_header;

static bool at_least(const job *j, int major, int minor) {
  return j->info.major > major || (j->info.major == major && j->info.minor >= minor);
}

// The 90 of "sm_90", "compute_90" or "sm_90a"; or 0 if it is not spelled so.
static long arch_number(const char *arch) {
  if (strncmp(arch, "sm_", 3) != 0 && strncmp(arch, "compute_", 8) != 0) return 0;
  const char *digits = strchr(arch, '_') + 1;
  if (*digits < '1' || *digits > '9') return 0;
  char *suffix;
  long number = strtol(digits, &suffix, 10);
  return !*suffix || strcmp(suffix, "a") == 0 || strcmp(suffix, "f") == 0 ? number : 0;
}

int tc_specific_arch(const char *arch) {
  long number = arch_number(arch);
  return number && number < 1000 && arch[strlen(arch) - 1] == 'a' ? (int)number : 0;
}

bool tc_nvrtc_check_suits(const tc_cuda_source *source, const char *subject, const char *arch,
                          base_error *error) {
  int wanted = 0;
  for (int i = 0; i < source->option_count; i++) {
    const char *value = tc_option_value(source, &i, "-arch", "--gpu-architecture");
    if (value) wanted = tc_specific_arch(value);
  }
  long number = arch_number(arch);
  if (!wanted || !number || number == wanted) return true;
  return base_fail(
      error, BASE_INVALID,
      "'%s' asks for sm_%da, which runs only on a GPU of compute capability %d.%d, and "
      "not on sm_%ld",
      subject, wanted, wanted / 10, wanted % 10, number);
}

bool tc_nvrtc_check_arch(const tc_nvrtc_info *info, const char *arch, base_error *error) {
  long number = arch_number(arch);
  char known[sizeof info->archs / sizeof *info->archs * 16] = "";
  for (int i = 0; i < info->arch_count; i++) {
    if (info->archs[i] == number) return true;
    snprintf(known + strlen(known), 16, " sm_%d", info->archs[i]);
  }
  return base_fail(error, BASE_INVALID, "unknown architecture '%.40s'; NVRTC %d.%d has%s", arch,
                   info->major, info->minor, known);
}

// With no compiler, `error` already says so.
static bool check_arch(const job *j, const char *arch, base_error *error) {
  return j->has_compiler ? tc_nvrtc_check_arch(&j->info, arch, error) : arch_number(arch) != 0;
}

// The source's options may name another architecture, such as sm_90a. It gets the caller's prefix
// where the caller can use no other form of code.
static bool choose_arch(job *j, const char *arch, base_error *error) {
  const tc_cuda_source *source = j->source;
  if (!check_arch(j, arch, error)) return false;
  const char *chosen = arch;
  for (int i = 0; i < source->option_count; i++) {
    const char *value = tc_option_value(source, &i, "-arch", "--gpu-architecture");
    if (value && !check_arch(j, chosen = value, error)) return false;
  }
  const char *form = source->needs_cubin || strncmp(arch, "sm_", 3) != 0 ? arch : chosen;
  snprintf(j->arch_option, sizeof j->arch_option, "-arch=%.*s%s", (int)strcspn(form, "_"), form,
           strchr(chosen, '_'));
  return true;
}

static bool check_option(const char *option, base_error *error) {
  static const char *const codeless[] = {"dlto", "dlink-time-opt", "optix-ir",
                                         "fdevice-syntax-only"};
  for (size_t i = 0; i < sizeof codeless / sizeof *codeless; i++)
    if (*option == '-' && strcmp(option + strspn(option, "-"), codeless[i]) == 0)
      return base_fail(error, BASE_INVALID,
                       "the option %s cannot be used: with it NVRTC makes no code that can be run",
                       option);
  return true;
}

static bool choose_options(job *j, const char *arch, base_error *error) {
  const tc_cuda_source *source = j->source;
  if (!choose_arch(j, arch, error)) return false;
  const char **next = j->options;
  *next++ = j->arch_option;
  *next++ = "-lineinfo";
  // Until 12.2, the assembler can crash as it writes where a function was inlined.
  bool is_assembled = strncmp(j->arch_option, "-arch=sm_", strlen("-arch=sm_")) == 0;
  if (is_assembled && !at_least(j, 12, 2)) *next++ = "--no-lineinfo-inlined-at";
  // NVRTC's own cache would load and initialise the driver.
  if (at_least(j, 12, 9)) *next++ = "--no-cache";
  if (at_least(j, 13, 0) && source->names_only) *next++ = "-fdevice-syntax-only";
  if (at_least(j, 12, 4)) *next++ = "-modify-stack-limit=false";
  if (at_least(j, 12, 4) && j->minimal) *next++ = "--minimal";
  for (int i = 0; i < source->option_count; i++) {
    if (!check_option(source->options[i], error)) return false;
    if (!tc_option_value(source, &i, "-arch", "--gpu-architecture")) *next++ = source->options[i];
  }
  j->toolkit_count =
      j->minimal || !j->has_compiler ? 0 : tc_library_headers(j->info.path, j->toolkit);
  for (int i = 0; i < j->toolkit_count; i++) {
    *next++ = "-I";
    *next++ = j->toolkit[i];
  }
  j->option_count = (int)(next - j->options);
  return true;
}

// The key has what is asked for, and the stamp what NVRTC and its headers add to that. False if the
// result must not be cached.
static bool make_key(const job *j, tc_cache_key *key, tc_cache_key *stamp) {
  const tc_cuda_source *source = j->source;
  *key = *stamp = (tc_cache_key){0};
  tc_cache_key_add_string(key, j->generated ? "cuda program code" : "cuda source code");
  tc_cache_key_add_string(key, source->name);
  tc_cache_key_add_string(key, source->text);
  tc_cache_key_add_string(key, j->options[0]);
  for (int i = 0; i < source->option_count; i++)
    if (!tc_option_value(source, &i, "-arch", "--gpu-architecture"))
      tc_cache_key_add_string(key, source->options[i]);
  tc_cache_key_add(key, &source->names_only, sizeof(bool));
  for (int i = 0; i < source->name_count; i++) {
    tc_cache_key_add(key, &source->names[i].is_kernel, sizeof(bool));
    tc_cache_key_add_string(key, source->names[i].expression);
  }
  if (tc_headers_any(j->headers)) tc_standard_add_key(key);
  tc_cache_key_add_file(stamp, j->info.path);
  for (int i = 0; i < j->option_count; i++) tc_cache_key_add_string(stamp, j->options[i]);
  for (int i = 0; i < j->toolkit_count; i++) tc_cache_key_add_file(stamp, j->toolkit[i]);
  return tc_headers_add_key(j->headers, NULL, key) &&
         tc_headers_add_key(j->headers, j->toolkit_count ? j->toolkit[0] : NULL, stamp);
}

static char *find_in_cache(const job *j, size_t *size) {
  tc_cache_key key, stamp;
  char path[TC_CACHE_PATH_SIZE];
  if (!make_key(j, &key, &stamp)) return NULL;
  return tc_cache_get_code(key, j->has_compiler ? &stamp : NULL, size, path);
}

// A kernel's type is spelled out in the lowered name of an instance of this template.
#define TYPE_PROBE "\n\ntemplate <class> __global__ void " TC_TYPE_PROBE "() {}\n"

// A Lua kernel's program takes in the sources of its CUDA C++ functions, each with its own mark.
static void blank_marks(char *text) {
  for (char *line = text; (line = strchr(line, '\n'));) {
    line++;
    memset(line, ' ', (size_t)(tc_past_mark(line) - line));
  }
}

static void put_text(base_text *request, const job *j) {
  base_text own = {0}, text = {0};
  if (j->in_memory)
    tc_headers_write_source(j->headers, j->source->text, &own);
  else
    base_text_add(&own, tc_past_mark(j->source->text));
  tc_disguise_main_name(&text, j->source->name, tc_headers_folder(j->headers));
  if (!own.failed && j->generated && !j->minimal) blank_marks(own.data);
  if (!own.failed && j->generated) tc_disguise_names(&text, own.data);
  if (!own.failed && !j->generated) base_text_add(&text, own.data);
  if (j->source->name_count > 0) base_text_add(&text, TYPE_PROBE);
  tc_put_bytes(request, text.data, text.length);
  request->failed |= own.failed || text.failed;
  base_text_free(&own);
  base_text_free(&text);
}

static void put_list(base_text *request, int count, base_text *items) {
  tc_put_number(request, (uint64_t)count);
  base_text_add_bytes(request, items->data, items->length);
  request->failed |= items->failed;
  base_text_free(items);
}

static void put_headers(base_text *request, const job *j) {
  base_text items = {0};
  int count = j->in_memory ? tc_headers_put(j->headers, &items) : 0;
  tc_standard_header header = {0};
  while (tc_headers_any(j->headers) && tc_standard_next(&header)) {
    if (tc_headers_hide(j->headers, header.name)) continue;
    tc_put_string(&items, header.name);
    tc_put_bytes(&items, header.text, header.size);
    count++;
  }
  base_text driver = {0};
  if (j->toolkit_count > 0 && tc_headers_may_reach_driver(j->headers) &&
      tc_read_driver_header(j->toolkit[0], &driver)) {
    tc_put_string(&items, TC_DRIVER_HEADER);
    tc_put_bytes(&items, driver.data, driver.length);
    count++;
  }
  items.failed |= driver.failed;
  base_text_free(&driver);
  put_list(request, count, &items);
}

// One for each name, and a second for a kernel's type.
static void put_expressions(base_text *request, const tc_cuda_source *source) {
  base_text items = {0}, text = {0};
  int count = 0;
  for (int i = 0; i < source->name_count; i++) {
    const tc_name *name = &source->names[i];
    for (int part = 0; part < 1 + name->is_kernel; part++, count++) {
      text.length = 0;
      base_text_printf(&text, part ? TC_TYPE_PROBE "<decltype(&%s)>" : "&%s", name->expression);
      tc_put_bytes(&items, text.data, text.length);
    }
  }
  items.failed |= text.failed;
  base_text_free(&text);
  put_list(request, count, &items);
}

static void write_request(base_text *request, const job *j) {
  tc_put_number(request, TC_COMPILE);
  tc_put_string(request, j->info.path);
  put_text(request, j);
  tc_put_string(request, j->source->name);
  tc_put_number(request, (uint64_t)j->option_count);
  for (int i = 0; i < j->option_count; i++) tc_put_string(request, j->options[i]);
  put_headers(request, j);
  put_expressions(request, j->source);
}

static bool check_result(const job *j, int result, const char *log, base_error *error) {
  switch (result) {
  case 0: return true;
  case NVRTC_ERROR_OUT_OF_MEMORY: return base_fail_memory(error);
  case NVRTC_ERROR_INVALID_OPTION: return base_fail(error, BASE_INVALID, "%s", log);
  case NVRTC_ERROR_COMPILATION: return tc_refuse_source(j->source, log, j->toolkit_count, error);
  default:
    return base_fail(error, BASE_DEVICE, "NVRTC failed with code %d%s%s", result, *log ? ": " : "",
                     log);
  }
}

static void pack(const job *j, tc_reader *reply, const char *log, base_text *out) {
  size_t cubin_size;
  const char *cubin = tc_get_bytes(reply, &cubin_size);
  base_text_add_bytes(out, &(packed_header){.cubin_size = cubin_size}, sizeof(packed_header));
  base_text_add_bytes(out, cubin, cubin_size);
  tc_restore_ptx_names(out, tc_get_string(reply), j->source->name, tc_headers_folder(j->headers));
  base_text_printf(out, "%c%s%c", 0, log, 0);
  for (int i = 0; i < j->source->name_count; i++) {
    base_text_printf(out, "%s%c", tc_get_string(reply), 0);
    base_text_printf(out, "%s%c", j->source->names[i].is_kernel ? tc_get_string(reply) : "", 0);
  }
}

static bool read_reply(const job *j, tc_reader reply, base_text *packed, base_error *error) {
  const char *problem = tc_get_string(&reply);
  if (*problem) {
    tc_nvrtc_unavailable(error, problem);
    return false;
  }
  int result = (int)tc_get_number(&reply);
  base_text log = {0};
  tc_restore_log_names(&log, tc_get_string(&reply));
  while (log.length > 0 && log.data[log.length - 1] == '\n') log.data[--log.length] = '\0';
  bool ok = log.failed ? base_fail_memory(error) : check_result(j, result, log.data, error);
  if (ok) pack(j, &reply, log.data, packed);
  base_text_free(&log);
  return ok && (!packed->failed || base_fail_memory(error));
}

static bool compile(const job *j, base_text *packed, base_error *error) {
  const tc_cuda_source *source = j->source;
  const char *folder = tc_headers_folder(j->headers);
  base_text request = {0}, reply = {0};
  write_request(&request, j);
  bool ok =
      tc_ask_server(&request, *folder ? folder : ".", j->subject, source->waiter, &reply, error);
  if (!ok && error->status == BASE_COMPILE)
    base_fail_at(error, BASE_COMPILE, source->name, 0, "%s", error->message);
  ok = ok && read_reply(j, tc_read(&reply), packed, error);
  base_text_free(&request);
  base_text_free(&reply);
  return ok;
}

static const char *next_string(const char *string) { return string + strlen(string) + 1; }

tc_cuda_code *tc_nvrtc_unpack(const char *packed, size_t size, int name_count, base_error *error) {
  size_t head = (sizeof(tc_cuda_code) + (size_t)name_count * sizeof(tc_symbol) + 15) / 16 * 16;
  tc_cuda_code *code = malloc(head + size);
  if (!code) {
    base_fail_memory(error);
    return NULL;
  }
  const packed_header *header = memcpy((char *)code + head, packed, size);
  code->stored = header;
  code->stored_size = size;
  code->cubin = header + 1;
  code->cubin_size = header->cubin_size;
  code->ptx = (const char *)code->cubin + code->cubin_size;
  code->ptx_size = strlen(code->ptx);
  const char *last = code->log = next_string(code->ptx);
  for (int i = 0; i < name_count; i++) {
    code->symbols[i].lowered = next_string(last);
    last = code->symbols[i].lowered_type = next_string(code->symbols[i].lowered);
  }
  return code;
}

// The entry for a cubin holds the PTX that it was made from, so it also answers a request for that
// PTX. Only Lua kernels ask this: a module shows its log, to which the assembler may have added.
static char *find_with_cubin(job *j, size_t *size) {
  static const char virtual_arch[] = "-arch=compute_";
  if (strncmp(j->arch_option, virtual_arch, strlen(virtual_arch)) != 0) return NULL;
  char real_arch[sizeof j->arch_option];
  snprintf(real_arch, sizeof real_arch, "-arch=sm_%s", j->arch_option + strlen(virtual_arch));
  j->options[0] = real_arch;
  char *packed = find_in_cache(j, size);
  j->options[0] = j->arch_option;
  return packed;
}

static tc_cuda_code *find_or_compile(job *j, base_error *error) {
  base_text packed = {0};
  packed.data = find_in_cache(j, &packed.length);
  if (!packed.data && j->generated) packed.data = find_with_cubin(j, &packed.length);
  bool ok = packed.data != NULL;
  if (!ok && j->has_compiler) {
    tc_cache_key key, stamp;
    bool cacheable = make_key(j, &key, &stamp);
    packed.length = 0;
    bool stale = j->source->headers && !tc_headers_are_current(j->headers, j->source);
    j->in_memory = stale || tc_headers_need_memory(j->headers);
    ok = compile(j, &packed, error);
    // A header may have been edited while NVRTC ran.
    if (ok && cacheable && !stale && tc_headers_are_current(j->headers, j->source))
      tc_cache_put_code(key, stamp, packed.data, packed.length);
  }
  tc_cuda_code *code =
      ok ? tc_nvrtc_unpack(packed.data, packed.length, j->source->name_count, error) : NULL;
  base_text_free(&packed);
  return code;
}

static tc_cuda_code *obtain(job *j, const char *arch, base_error *error) {
  j->has_compiler = tc_nvrtc_describe(&j->info, error);
  if ((!j->has_compiler && error->status != BASE_UNAVAILABLE) || !choose_options(j, arch, error))
    return NULL;
  const tc_cuda_source *source = j->source;
  tc_headers *read = NULL;
  if (!source->headers && !(read = tc_headers_read(source, error))) return NULL;
  j->headers = read ? read : source->headers;
  tc_cuda_code *code = find_or_compile(j, error);
  tc_headers_free(read);
  return code;
}

tc_cuda_code *tc_nvrtc_compile(const tc_cuda_source *source, const char *arch, base_error *error) {
  if (source->option_count > MAX_OPTIONS || source->name_count > TC_MAX_NAMES) {
    base_fail(error, BASE_INVALID, "a module takes at most %d options and %d names", MAX_OPTIONS,
              TC_MAX_NAMES);
    return NULL;
  }
  if (strlen(source->name) > MAX_FILE_NAME) {
    base_fail(error, BASE_INVALID, "a module's name has at most %d bytes, not %zu", MAX_FILE_NAME,
              strlen(source->name));
    return NULL;
  }
  job j = {.source = source, .subject = source->name};
  return obtain(&j, arch, error);
}

tc_cuda_code *tc_nvrtc_compile_program(const abi_program *program, const char *arch,
                                       tc_waiter waiter, base_error *error) {
  const char *options[5] = {"--disable-warnings"};
  tc_cuda_source source = {"moonwarp.cu", program->source, options, .option_count = 1,
                           .waiter = waiter};
  if (program->flags & ABI_FAST_MATH) options[source.option_count++] = "--use_fast_math";
  if (program->flags & ABI_EXACT) options[source.option_count++] = "--fmad=false";
  char specific[32];
  snprintf(specific, sizeof specific, "-arch=sm_%da", program->specific_arch);
  if (program->specific_arch) options[source.option_count++] = specific;
  if (!tc_nvrtc_check_suits(&source, program->name, arch, error)) return NULL;
  job j = {&source, program->name, .generated = true,
           .minimal = !(program->flags & ABI_USES_FOREIGN)};
  // With this the log tells of spills, but no longer of the assembler's errors. It does nothing to
  // a request for PTX, but that must have the same options as a cubin to find its entry.
  options[source.option_count++] = "--ptxas-options=-v";
  tc_cuda_code *code = obtain(&j, arch, error);
  if (code || error->status != BASE_COMPILE || !strstr(error->message, "ptxas")) return code;
  source.option_count--;
  return obtain(&j, arch, error);
}
