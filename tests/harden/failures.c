// After each failure: the error names its cause, the same state can do the work, and closing it
// leaves no memory, file or driver object behind.
#include "harden/failures.h"

#include "embed/host.h"
#include "harden/heap.h"

#include <sys/stat.h>

typedef struct {
  const char *device;
  const failure *kind;
  int section;
  char name[80];
} trial;

static long (*live_objects)(void);

static mw_state *prepare(void) {
  mw_state *state = open_on(NULL, 0);
  mw_set_output(state, ignore_output, ignore_output, NULL);
  NEED(OK(state, mw_load_file(state, "tests/harden/everything.lua")));
  heap_watch_lua(mw_lua(state));
  return state;
}

static mw_status run_section(mw_state *state, const trial *t) {
  return mw_call(state, "run", (mw_value[]){integer(t->section), string(t->device)}, 2, NULL, 0);
}

static void complain(const trial *t, long n, const char *what, const char *message) {
  printf("%s on %s, %s %ld: %s: %s\n", t->name, t->device, t->kind->name, n, what, message);
  failures++;
}

static bool names_cause(const failure *kind, const char *message) {
  return strstr(message, kind->words[0]) || (kind->words[1] && strstr(message, kind->words[1]));
}

// NVRTC's idle process outlives any state, and may be started by a failure to read the cache. So
// the one socket that leads to it is not counted.
static int count_files(void) {
  bool has_socket = false;
  struct stat file;
  for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
    has_socket |= fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode);
  return count_entries("/proc/self/fd") - has_socket;
}

// Returns how many of the kind there were.
static long attempt(const trial *t, long n) {
  long blocks = heap_live_blocks(), objects = live_objects ? live_objects() : 0;
  int files = count_files();
  mw_state *state = prepare();
  t->kind->fail_at(n);
  mw_status status = run_section(state, t);
  long count = t->kind->fail_at(0);
  if (status != MW_OK) {
    if (!n || !names_cause(t->kind, mw_message(state)))
      complain(t, n, "the wrong error", mw_message(state));
    mw_sync(state); // a fault that the section had no chance to wait for
    if (run_section(state, t) != MW_OK) complain(t, n, "afterwards", mw_message(state));
  }
  mw_close(state);
  if (heap_live_blocks() != blocks) complain(t, n, "a leak", "of memory");
  if (count_files() > files && n) complain(t, n, "a leak", "of a file");
  if (live_objects && live_objects() != objects) complain(t, n, "a leak", "in the driver");
  return count;
}

static long fail_section(const trial *t) {
  attempt(t, 0); // fills the cache
  long count = attempt(t, 0), tries = 0;
  long stride = getenv("HARDEN_ALL") || count <= t->kind->most ? 1 : count / t->kind->most + 1;
  for (long n = 1 + t->section % stride; n <= count; n += stride, tries++) attempt(t, n);
  return tries;
}

int fail_in_turn(const char *device, const failure *kind) {
  char folder[4096];
  const char *parent = getenv("TMPDIR"), *only = getenv("HARDEN_ONLY");
  snprintf(folder, sizeof folder, "%s/moonwarp.XXXXXX", parent ? parent : "/tmp");
  NEED(mkdtemp(folder) && setenv("HARDEN_FOLDER", folder, 1) == 0);
  if (strcmp(device, "cuda") == 0) import(&live_objects, "standin_live_objects");
  mw_state *guide = prepare();
  long tries = 0;
  for (trial t = {device, kind, 1, ""};; t.section++) {
    mw_value facts[2], args[] = {integer(t.section), string(device)};
    NEED(OK(guide, mw_call(guide, "describe", args, 2, facts, 2)));
    if (facts[0].kind == MW_NIL) break;
    snprintf(t.name, sizeof t.name, "%s", facts[0].string);
    if (facts[1].boolean && (!only || strstr(t.name, only))) tries += fail_section(&t);
  }
  mw_close(guide);
  printf("%s: failed %ld %ss in turn\n", device, tries, kind->name);
  fflush(stdout);
  CHECK(tries > 0 || only);
  return failures;
}
