// Calls NVRTC for the library, one request at a time.
#include "toolchain/channel.h"
#include "toolchain/worker/worker.h"

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NVRTC recurses as deep as the source nests. Its stack must not depend on the host's limit.
enum { STACK_BYTES = 64 << 20 };

// The monitor passes this on to the library.
static void *or_exit(void *memory) {
  if (memory) return memory;
  fputs("out of memory", stderr);
  _exit(EXIT_FAILURE);
}

// A counted list whose items have `width` strings each, as `width` arrays one after another.
typedef struct {
  int count;
  const char **strings;
} list;

static list get_list(tc_reader *request, int width) {
  list read = {.count = (int)tc_get_number(request)};
  read.strings = (const char **)or_exit(calloc((size_t)read.count * width + 1, sizeof(char *)));
  for (int i = 0; i < read.count; i++)
    for (int column = 0; column < width; column++)
      read.strings[column * read.count + i] = tc_get_string(request);
  return read;
}

static int put_output(base_text *out, nvrtcProgram program, int (*measure)(nvrtcProgram, size_t *),
                      int (*get)(nvrtcProgram, char *)) {
  size_t size = 0;
  int result = measure(program, &size);
  char *bytes = or_exit(calloc(size + 1, 1));
  if (result == 0 && size > 0) result = get(program, bytes);
  tc_put_bytes(out, bytes, size);
  free(bytes);
  return result;
}

static int put_code(base_text *out, const tc_nvrtc *nvrtc, nvrtcProgram program, list expressions) {
  int result = put_output(out, program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN);
  if (result == 0) result = put_output(out, program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX);
  for (int i = 0; result == 0 && i < expressions.count; i++) {
    const char *lowered = NULL;
    result = nvrtc->nvrtcGetLoweredName(program, expressions.strings[i], &lowered);
    if (result == 0) tc_put_string(out, lowered);
  }
  return result;
}

static void compile(const tc_nvrtc *nvrtc, tc_reader *request, base_text *reply) {
  const char *text = tc_get_string(request), *name = tc_get_string(request);
  list options = get_list(request, 1);
  list headers = get_list(request, 2);
  list expressions = get_list(request, 1);
  nvrtcProgram program = NULL;
  base_text outputs = {0};
  int result = nvrtc->nvrtcCreateProgram(&program, text, name, headers.count,
                                         headers.strings + headers.count, headers.strings);
  for (int i = 0; result == 0 && i < expressions.count; i++)
    result = nvrtc->nvrtcAddNameExpression(program, expressions.strings[i]);
  if (result == 0) result = nvrtc->nvrtcCompileProgram(program, options.count, options.strings);
  put_output(&outputs, program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog);
  if (result == 0) result = put_code(&outputs, nvrtc, program, expressions);
  if (program) nvrtc->nvrtcDestroyProgram(&program);
  tc_put_number(reply, (uint64_t)result);
  base_text_add_bytes(reply, outputs.data, outputs.length);
  reply->failed |= outputs.failed;
  base_text_free(&outputs);
  free((void *)options.strings);
  free((void *)headers.strings);
  free((void *)expressions.strings);
}

static void describe(const worker_nvrtc *nvrtc, base_text *reply) {
  tc_put_string(reply, nvrtc->path);
  tc_put_number(reply, (uint64_t)nvrtc->major);
  tc_put_number(reply, (uint64_t)nvrtc->minor);
  tc_put_number(reply, (uint64_t)nvrtc->arch_count);
  for (int i = 0; i < nvrtc->arch_count; i++) tc_put_number(reply, (uint64_t)nvrtc->archs[i]);
}

static void answer(tc_reader request, base_text *reply) {
  tc_request kind = (tc_request)tc_get_number(&request);
  worker_nvrtc nvrtc;
  base_text reason = {0};
  bool loaded = worker_load(tc_get_string(&request), &nvrtc, &reason);
  char *text = or_exit(base_text_take(&reason));
  tc_put_string(reply, text);
  free(text);
  if (loaded && kind == TC_DESCRIBE) describe(&nvrtc, reply);
  if (loaded && kind == TC_COMPILE) compile(&nvrtc.calls, &request, reply);
}

// Between requests it stays in no folder of the host's, which could then not be unmounted.
static bool serve_one(int socket) {
  base_text request = {0}, reply = {0};
  int folder = -1;
  if (tc_receive(socket, &request, &folder, NULL, NULL) != TC_DELIVERED) return false;
  or_exit(request.failed ? NULL : request.data);
  if (folder >= 0 && fchdir(folder) != 0) perror("the working folder");
  if (folder >= 0) close(folder);
  answer(tc_read(&request), &reply);
  or_exit(reply.failed ? NULL : reply.data);
  bool served = chdir("/") == 0 && tc_send(socket, &reply, -1, NULL) == TC_DELIVERED;
  base_text_free(&request);
  base_text_free(&reply);
  return served;
}

typedef struct {
  int socket, most_idle;
} service;

static void *serve_all(void *user) {
  const service *s = user;
  struct pollfd requests = {.fd = s->socket, .events = POLLIN};
  while (serve_one(s->socket) && poll(&requests, 1, s->most_idle) != 0) continue;
  return NULL;
}

int worker_serve(int socket, int most_idle) {
  // A thread's own heap grows a page at a time, and NVRTC would give it back after each program.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  pthread_attr_t attributes;
  pthread_t thread;
  service given = {socket, most_idle};
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  int code = pthread_create(&thread, &attributes, serve_all, &given);
  if (code == 0) return pthread_join(thread, NULL);
  fprintf(stderr, "cannot start a thread: %s", strerror(code));
  return EXIT_FAILURE;
}
