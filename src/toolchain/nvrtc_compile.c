// One compilation: its options, its cache key, the calls to NVRTC, and the packed result.
#include "toolchain/filenames.h"
#include "toolchain/includes.h"
#include "toolchain/library.h"
#include "toolchain/nvrtc_api.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OWN_OPTIONS = 6 + 2 * TC_HEADER_FOLDERS, MAX_OPTIONS = 1024 };

// NVRTC overruns its heap when it writes line tables for a file name of some 16,000 bytes.
enum { MAX_FILE_NAME = 4096 };

typedef struct {
  const tc_cuda_source *source;
  bool generated; // from a Lua kernel
  bool minimal;   // it needs no header, nor the rarer builtins
  tc_nvrtc_info info;
  char headers[TC_HEADER_FOLDERS][TC_PATH_SIZE]; // the Toolkit's folders, the main one first
  int header_count;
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

static bool check_arch(const tc_nvrtc_info *info, const char *arch, base_error *error) {
  long number = arch_number(arch);
  char known[sizeof info->archs / sizeof *info->archs * 16] = "";
  for (int i = 0; i < info->arch_count; i++) {
    if (info->archs[i] == number) return true;
    snprintf(known + strlen(known), 16, " sm_%d", info->archs[i]);
  }
  return base_fail(error, BASE_INVALID, "unknown architecture '%.40s'; NVRTC %d.%d has%s", arch,
                   info->major, info->minor, known);
}

static void choose_options(job *j, const char *arch) {
  const char **next = j->options;
  snprintf(j->arch_option, sizeof j->arch_option, "-arch=%s", arch);
  *next++ = j->arch_option;
  *next++ = "-lineinfo";
  // NVRTC's own cache would load and initialise the driver, which breaks a later fork.
  if (at_least(j, 12, 9)) *next++ = "--no-cache";
  if (at_least(j, 13, 0) && j->source->names_only) *next++ = "-fdevice-syntax-only";
  if (at_least(j, 12, 4)) *next++ = "-modify-stack-limit=false";
  if (at_least(j, 12, 4) && j->minimal) *next++ = "--minimal";
  for (int i = 0; i < j->source->option_count; i++) *next++ = j->source->options[i];
  j->header_count = j->minimal ? 0 : tc_library_headers(j->info.path, j->headers);
  for (int i = 0; i < j->header_count; i++) {
    *next++ = "-I";
    *next++ = j->headers[i];
  }
  j->option_count = (int)(next - j->options);
}

// False if the result must not be cached.
static bool make_key(const job *j, tc_cache_key *key) {
  const tc_cuda_source *source = j->source;
  *key = (tc_cache_key){0};
  tc_cache_key_add_string(key, j->generated ? "cuda program" : "cuda source");
  tc_cache_key_add_file(key, j->info.path);
  tc_cache_key_add_string(key, source->name);
  tc_cache_key_add_string(key, source->text);
  for (int i = 0; i < j->option_count; i++) tc_cache_key_add_string(key, j->options[i]);
  for (int i = 0; i < source->name_count; i++) {
    tc_cache_key_add(key, &source->names[i].is_kernel, sizeof(bool));
    tc_cache_key_add_string(key, source->names[i].expression);
  }
  for (int i = 0; i < j->header_count; i++) tc_cache_key_add_file(key, j->headers[i]);
  return j->minimal || tc_add_includes(key, source, j->header_count ? j->headers[0] : NULL);
}

// A kernel's type is spelled out in the lowered name of an instance of this template.
#define TYPE_PROBE "\n\ntemplate <class> __global__ void " TC_TYPE_PROBE "() {}\n"

static char *program_text(const job *j) {
  base_text text = {0};
  const char *source = j->source->text;
  if (strncmp(source, "\xef\xbb\xbf", 3) == 0) source += 3;
  tc_disguise_main_name(&text, j->source->name);
  if (j->generated)
    tc_disguise_names(&text, source);
  else
    base_text_add(&text, source);
  if (j->source->name_count > 0) base_text_add(&text, TYPE_PROBE);
  return base_text_take(&text);
}

// Two C strings for each name: the expression for it, and the one for its type or "".
static void write_expressions(const tc_cuda_source *source, base_text *out) {
  for (int i = 0; i < source->name_count; i++) {
    const tc_name *name = &source->names[i];
    base_text_printf(out, "&%s%c", name->expression, 0);
    if (name->is_kernel) base_text_printf(out, TC_TYPE_PROBE "<decltype(&%s)>", name->expression);
    base_text_add_bytes(out, "", 1);
  }
}

static const char *next_string(const char *string) { return string + strlen(string) + 1; }

typedef struct {
  const job *job;
  tc_nvrtc nvrtc;
  nvrtcProgram program;
  base_text expressions, log;
  base_error *error;
} session;

static bool check(const session *s, int result) {
  if (result == 0) return true;
  if (result == NVRTC_ERROR_OUT_OF_MEMORY) return base_fail_memory(s->error);
  return base_fail(s->error, BASE_DEVICE, "NVRTC failed with code %d%s%s", result,
                   s->log.length ? ": " : "", s->log.length ? s->log.data : "");
}

// One of the program's outputs, from malloc and followed by a NUL.
static char *fetch(const session *s, int (*measure)(nvrtcProgram, size_t *),
                   int (*get)(nvrtcProgram, char *), size_t *size) {
  if (!check(s, measure(s->program, size))) return NULL;
  char *bytes = calloc(*size + 1, 1);
  if (!bytes) base_fail_memory(s->error);
  if (!bytes || *size == 0 || check(s, get(s->program, bytes))) return bytes;
  free(bytes);
  return NULL;
}

static bool read_log(session *s) {
  size_t size;
  char *log = fetch(s, s->nvrtc.nvrtcGetProgramLogSize, s->nvrtc.nvrtcGetProgramLog, &size);
  if (!log) return false;
  tc_restore_log_names(&s->log, log);
  free(log);
  if (s->log.failed) return base_fail_memory(s->error);
  while (s->log.length > 0 && s->log.data[s->log.length - 1] == '\n')
    s->log.data[--s->log.length] = '\0';
  return true;
}

// Reads the "file:12: " that starts a line of the log, and returns what follows; or NULL.
static const char *read_place(const char *line, base_place *place) {
  size_t length = strcspn(line, "\n");
  for (size_t colon = 0; colon < length && colon < sizeof place->file; colon++) {
    if (line[colon] != ':' || line[colon + 1] < '1' || line[colon + 1] > '9') continue;
    char *end;
    long number = strtol(line + colon + 1, &end, 10);
    if (strncmp(end, ": ", 2) != 0 || number > INT_MAX) continue;
    snprintf(place->file, sizeof place->file, "%.*s", (int)colon, line);
    place->line = (int)number;
    return end + 2;
  }
  return NULL;
}

// The one place where NVRTC's log is read for its meaning. The message starts at the first error,
// since warnings could push that out.
static bool refuse_source(const session *s) {
  static const char marker[] = "error: ";
  static const char names_file[] = "__nv_name_map"; // where NVRTC writes the names to look up
  const tc_cuda_source *source = s->job->source;
  const char *log = s->log.data, *mark = strstr(log, marker), *first = mark ? mark : log;
  while (first > log && first[-1] != '\n') first--;
  if (strncmp(first, "ptxas", 5) == 0)
    return base_fail(s->error, BASE_COMPILE, "%s: %s", source->name, first);
  if (mark && source->name_refusal && strncmp(first, names_file, strlen(names_file)) == 0) {
    const char *reason = mark + strlen(marker);
    base_text_add_bytes(source->name_refusal, reason, strcspn(reason, "\n"));
  }
  bool lacks_headers = s->job->header_count == 0 && strstr(first, "open source file");
  const char *advice =
      lacks_headers ? "\n(the CUDA Toolkit's headers were not found; set CUDA_HOME)" : "";
  base_place place;
  const char *cause = read_place(first, &place);
  if (!cause) return base_fail(s->error, BASE_COMPILE, "%s%s", first, advice);
  return base_fail_at(s->error, BASE_COMPILE, place.file, place.line, "%s%s", cause, advice);
}

static bool run(session *s) {
  const job *j = s->job;
  const char *expression = s->expressions.data;
  for (int i = 0; i < 2 * j->source->name_count; i++, expression = next_string(expression))
    if (*expression && !check(s, s->nvrtc.nvrtcAddNameExpression(s->program, expression)))
      return false;
  int result = s->nvrtc.nvrtcCompileProgram(s->program, j->option_count, j->options);
  if (!read_log(s)) return false;
  if (result == NVRTC_ERROR_COMPILATION) return refuse_source(s);
  if (result == NVRTC_ERROR_INVALID_OPTION)
    return base_fail(s->error, BASE_INVALID, "%s", s->log.data);
  return check(s, result);
}

static bool pack(const session *s, base_text *out) {
  size_t cubin_size = 0, ptx_size = 0;
  char *cubin = fetch(s, s->nvrtc.nvrtcGetCUBINSize, s->nvrtc.nvrtcGetCUBIN, &cubin_size);
  char *ptx = cubin ? fetch(s, s->nvrtc.nvrtcGetPTXSize, s->nvrtc.nvrtcGetPTX, &ptx_size) : NULL;
  bool ok = ptx != NULL;
  if (ok) {
    base_text_add_bytes(out, &(packed_header){.cubin_size = cubin_size}, sizeof(packed_header));
    base_text_add_bytes(out, cubin, cubin_size);
    tc_restore_ptx_names(out, ptx, s->job->source->name);
    base_text_printf(out, "%c%s%c", 0, s->log.data, 0);
  }
  free(cubin);
  free(ptx);
  const char *expression = s->expressions.data;
  for (int i = 0; ok && i < 2 * s->job->source->name_count; i++) {
    const char *lowered = "";
    ok = !*expression || check(s, s->nvrtc.nvrtcGetLoweredName(s->program, expression, &lowered));
    if (ok) base_text_add_bytes(out, lowered, strlen(lowered) + 1);
    expression = next_string(expression);
  }
  return ok && (!out->failed || base_fail_memory(s->error));
}

static bool compile(const job *j, base_text *packed, base_error *error) {
  session s = {.job = j, .error = error};
  if (!tc_nvrtc_load(&j->info, &s.nvrtc, error)) return false;
  char *text = program_text(j);
  write_expressions(j->source, &s.expressions);
  bool ok = (text && !s.expressions.failed) || base_fail_memory(error);
  ok = ok &&
       check(&s, s.nvrtc.nvrtcCreateProgram(&s.program, text, j->source->name, 0, NULL, NULL)) &&
       run(&s) && pack(&s, packed);
  if (s.program) s.nvrtc.nvrtcDestroyProgram(&s.program);
  free(text);
  base_text_free(&s.expressions);
  base_text_free(&s.log);
  return ok;
}

static tc_cuda_code *unpack(const char *packed, size_t size, int name_count, base_error *error) {
  size_t head = (sizeof(tc_cuda_code) + (size_t)name_count * sizeof(tc_symbol) + 15) / 16 * 16;
  tc_cuda_code *code = malloc(head + size);
  if (!code) {
    base_fail_memory(error);
    return NULL;
  }
  const packed_header *header = memcpy((char *)code + head, packed, size);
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

static tc_cuda_code *obtain(job *j, const char *arch, base_error *error) {
  if (!tc_nvrtc_describe(&j->info, error) || !check_arch(&j->info, arch, error)) return NULL;
  choose_options(j, arch);
  tc_cache_key key, after;
  bool cacheable = make_key(j, &key);
  base_text packed = {0};
  if (cacheable) packed.data = tc_cache_get(key, &packed.length);
  bool ok = packed.data != NULL;
  if (!ok) {
    packed.length = 0;
    ok = compile(j, &packed, error);
    // A header may have been edited while NVRTC ran.
    if (ok && cacheable && make_key(j, &after) && after.low == key.low && after.high == key.high)
      tc_cache_put(key, packed.data, packed.length);
  }
  tc_cuda_code *code = ok ? unpack(packed.data, packed.length, j->source->name_count, error) : NULL;
  base_text_free(&packed);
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
  job j = {.source = source};
  return obtain(&j, arch, error);
}

tc_cuda_code *tc_nvrtc_compile_program(const abi_program *program, const char *arch,
                                       base_error *error) {
  const char *options[3] = {"--disable-warnings"};
  tc_cuda_source source = {"moonwarp.cu", program->source, options, .option_count = 1};
  if (program->flags & ABI_FAST_MATH) options[source.option_count++] = "--use_fast_math";
  if (program->flags & ABI_EXACT) options[source.option_count++] = "--fmad=false";
  job j = {&source, .generated = true, .minimal = !(program->flags & ABI_USES_FOREIGN)};
  return obtain(&j, arch, error);
}
