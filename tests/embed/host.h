// What the C tests of the public API share: states, scripts, and checks of statuses and messages.
#ifndef EMBED_HOST_H
#define EMBED_HOST_H

#include "cuda/check.h"
#include "moonwarp.h"

#include <dirent.h>

static inline bool check_status(mw_state *state, mw_status got, mw_status wanted, const char *words,
                                const char *text, const char *file, int line) {
  bool ok = got == wanted && (!words || strstr(mw_message(state), words));
  if (!ok) printf("status %d: %s\n", got, got == MW_OK ? "" : mw_message(state));
  return check(ok, text, file, line);
}

#define OK(state, call) check_status(state, call, MW_OK, NULL, #call, __FILE__, __LINE__)
#define FAILS(state, call, status, words)                                                          \
  check_status(state, call, status, words, #call, __FILE__, __LINE__)

static inline mw_status run(mw_state *state, const char *text) {
  return mw_load(state, "script", text, strlen(text));
}

// A state with the global `mw`. `device` may be NULL.
static inline mw_state *open_on(const char *device, unsigned flags) {
  mw_state *state;
  NEED(mw_open(flags, &state) == MW_OK);
  NEED(OK(state, run(state, "mw = require 'moonwarp'")));
  NEED(!device || OK(state, mw_use(state, device)));
  return state;
}

// The same, after it has run a script.
static inline mw_state *open_with(const char *device, const char *script) {
  mw_state *state = open_on(device, 0);
  NEED(OK(state, run(state, script)));
  return state;
}

static inline mw_value integer(int64_t value) { return (mw_value){MW_INTEGER, .integer = value}; }

static inline mw_value string(const char *value) { return (mw_value){MW_STRING, .string = value}; }

static inline mw_value buffer_value(mw_buffer *value) {
  return (mw_value){MW_BUFFER, .buffer = value};
}

// The result of a function that takes nothing and gives an integer, or -1.
static inline int64_t ask(mw_state *state, const char *function) {
  mw_value result;
  bool ok = OK(state, mw_call(state, function, NULL, 0, &result, 1));
  return ok && result.kind == MW_INTEGER ? result.integer : -1;
}

// The buffer that a Lua expression gives.
static inline mw_buffer *evaluate(mw_state *state, const char *expression) {
  char text[400];
  snprintf(text, sizeof text, "function evaluate() return %s end", expression);
  mw_value result;
  NEED(OK(state, run(state, text)) && OK(state, mw_call(state, "evaluate", NULL, 0, &result, 1)));
  NEED(result.kind == MW_BUFFER);
  return result.buffer;
}

static inline void ignore_output(void *user, const char *text, size_t length) {
  (void)user, (void)text, (void)length;
}

// The entries of a folder such as /proc/self/task.
static inline int count_entries(const char *path) {
  DIR *folder = opendir(path);
  NEED(folder);
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(folder));) count += *entry->d_name != '.';
  closedir(folder);
  return count;
}

// Skips the test without a driver or NVRTC.
static inline void need_cuda(void) {
  need_driver();
  mw_state *state = open_on(NULL, 0);
  bool usable = mw_use(state, "sim") == MW_OK;
  mw_close(state);
  if (usable) return;
  puts("NVRTC is not installed");
  exit(SKIPPED);
}

#endif
