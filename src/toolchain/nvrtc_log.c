// Turns the log of a failed compilation into an error.
#include "toolchain/nvrtc_log.h"

#include "toolchain/standard.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

#define WITHOUT_HOST_CODE                                                                          \
  "Moonwarp compiles only device code, and the Lua script is the host: remove the host code, or "  \
  "put it and its headers between #ifndef __CUDACC_RTC__ and #endif"

static const char *advise_on_header(const char *name, bool has_toolkit) {
  size_t length = strcspn(name, "\"\n");
  if (tc_is_host_header(name, length)) return "that header is for host code. " WITHOUT_HOST_CODE;
  if (!has_toolkit) return "the CUDA Toolkit's headers were not found; set CUDA_HOME";
  if (strncmp(name, "cuda/std/", strlen("cuda/std/")) == 0)
    return "the CUDA Toolkit's headers were found, but not this one of its C++ library; install "
           "a recent cuda-cccl from conda-forge, or nvidia-cuda-cccl from pip";
  return NULL;
}

// nvcc includes some standard headers unasked, so sources come to rely on their names.
static const char *advise_on_name(const char *name) {
#define UNASKED(header) "nvcc includes <" header "> unasked, but here the source must include it"
  static const struct {
    const char *names, *advice;
  } known[] = {
      {" uint ushort ulong ", UNASKED("stdlib.h")},
      {" int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t ", UNASKED("stdint.h")},
      {" INFINITY NAN M_PI HUGE_VAL HUGE_VALF ", UNASKED("math.h")},
      {" INT_MIN INT_MAX UINT_MAX CHAR_BIT ", UNASKED("limits.h")},
  };
  char word[32];
  snprintf(word, sizeof word, " %.*s ", (int)strcspn(name, "\"\n"), name);
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (strstr(known[i].names, word)) return known[i].advice;
  return NULL;
}

// What follows `words` in the first line of `text`, or NULL.
static const char *after(const char *text, const char *words) {
  const char *found = memmem(text, strcspn(text, "\n"), words, strlen(words));
  return found ? found + strlen(words) : NULL;
}

// The Toolkit's libraries are called from the host, and the error is then deep in their headers, if
// they are installed.
static const char *advise_on_library(const char *header) {
#define LIBRARY(start, name)                                                                       \
  { start, name " is for host code. " WITHOUT_HOST_CODE }
#define HEADER(name) LIBRARY(name ".h", name ".h")
  static const struct {
    const char *start, *advice;
  } known[] = {HEADER("cublas_v2"),
               HEADER("cublas"),
               HEADER("cublasLt"),
               HEADER("cufft"),
               HEADER("curand"),
               HEADER("cusparse"),
               HEADER("cusolverDn"),
               HEADER("cudnn"),
               HEADER("nccl"),
               HEADER("cuda_profiler_api"),
               LIBRARY("thrust/", "Thrust")};
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (strncmp(header, known[i].start, strlen(known[i].start)) == 0) return known[i].advice;
  return NULL;
}

static const char *advise_on_includes(const char *text) {
  const char *advice = NULL;
  for (const char *at = text; !advice && (at = strstr(at, "#include"));) {
    at += strlen("#include");
    advice = advise_on_library(at + strspn(at, " \t<\""));
  }
  return advice;
}

// NVRTC says "JIT mode" only of host functions and variables. They may follow the first error,
// which is then often about a name that only the host has.
static const char *advise(const tc_cuda_source *source, const char *errors, bool has_toolkit) {
  const char *header = after(errors, "open source file \""), *name = after(errors, "identifier \"");
  bool has_host_code = strstr(errors, "not allowed in JIT mode");
  bool is_in_header = strncmp(errors, source->name, strlen(source->name)) != 0;
  const char *advice = name ? advise_on_name(name) : NULL;
  if (!advice && header) advice = advise_on_library(header);
  if (!advice && is_in_header && (header || has_host_code))
    advice = advise_on_includes(source->text);
  if (advice) return advice;
  if (header) return advise_on_header(header, has_toolkit);
  if (!has_host_code) return NULL;
  return "this source has host code. " WITHOUT_HOST_CODE
         ". A function or variable that kernels use needs __device__";
}

// The message starts at the first error, since warnings could push that out. Advice follows that
// error's first line, for the same reason.
bool tc_refuse_source(const tc_cuda_source *source, const char *log, bool has_toolkit,
                      base_error *error) {
  static const char marker[] = "error: ";
  static const char names_file[] = "__nv_name_map"; // where NVRTC writes the names to look up
  const char *mark = strstr(log, marker), *first = mark ? mark : log;
  while (first > log && first[-1] != '\n') first--;
  if (strncmp(first, "ptxas", 5) == 0)
    return base_fail(error, BASE_COMPILE, "%s: %s", source->name, first);
  if (mark && source->name_refusal && strncmp(first, names_file, strlen(names_file)) == 0) {
    const char *reason = mark + strlen(marker);
    base_text_add_bytes(source->name_refusal, reason, strcspn(reason, "\n"));
  }
  base_place place;
  const char *advice = advise(source, first, has_toolkit), *cause = read_place(first, &place);
  bool has_endless_name = mark && (size_t)(mark - first) > sizeof place.file;
  const char *text = cause ? cause : has_endless_name ? mark : first;
  int line = (int)strcspn(text, "\n");
  if (advice)
    base_fail(error, BASE_COMPILE, "%.*s\n(%s)%s", line, text, advice, text + line);
  else
    base_fail(error, BASE_COMPILE, "%s", text);
  return cause && base_fail_at(error, BASE_COMPILE, place.file, place.line, "%s", error->message);
}
