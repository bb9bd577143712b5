// The compilers' processes, as a host sees them: it keeps its handlers, descriptors and children,
// outlives their crashes, can interrupt them, and leaves none behind.
#include "embed/host.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char script[] =
    "local one = {grid = 1, block = 1}\n"
    "function cuda() local x = mw.zeros('i32', 1)\n"
    "  mw.module('__global__ void k(int *x) { *x = 7; }'):kernel('k'):launch(one, x)\n"
    "  return x[0] end\n"
    "function lua() local x = mw.zeros('i32', 1)\n"
    "  mw.kernel(function(b) b[0] = 7 end):launch(one, x) return x[0] end\n";

// NVRTC waits for ever to open this header, which is a pipe with no writer.
#define STUCK "mw.module('#include \"pipe.h\"')"

static mw_state *prepare(const char *device) {
  mw_state *state = open_on(device, 0);
  NEED(OK(state, run(state, script)));
  return state;
}

static bool starts_with(const char *process, const char *file, const void *bytes, size_t size) {
  char path[300], text[64] = "";
  snprintf(path, sizeof path, "/proc/%s/%s", process, file);
  int fd = open(path, O_RDONLY);
  bool same = fd >= 0 && read(fd, text, sizeof text) > 0 && memcmp(text, bytes, size) == 0;
  if (fd >= 0) close(fd);
  return same;
}

// The process in which NVRTC runs for a host, or 0.
static pid_t server_of(pid_t host) {
  char words[64];
  size_t size = (size_t)snprintf(words, sizeof words, "moonwarp-worker%c%d", 0, (int)host) + 1;
  DIR *processes = opendir("/proc");
  NEED(processes);
  pid_t found = 0;
  for (const struct dirent *entry; !found && (entry = readdir(processes));)
    if (starts_with(entry->d_name, "cmdline", words, size) &&
        starts_with(entry->d_name, "comm", "moonwarp-nvrtc", strlen("moonwarp-nvrtc")))
      found = (pid_t)strtol(entry->d_name, NULL, 10);
  closedir(processes);
  return found;
}

static bool server_ends(pid_t host) {
  for (int tries = 0; tries < 1000 && server_of(host); tries++) usleep(20000);
  return !server_of(host);
}

// Waits until NVRTC is at work for a host: between requests its folder is the root.
static void meet_compiler(pid_t host) {
  for (char path[64], folder[2];; usleep(5000)) {
    snprintf(path, sizeof path, "/proc/%d/cwd", (int)server_of(host));
    if (readlink(path, folder, sizeof folder) > 1) return;
  }
}

static mw_state *interruptible;

static void on_signal(int number) {
  (void)number;
  mw_interrupt(interruptible);
}

static void *press_ctrl_c(void *unused) {
  (void)unused;
  meet_compiler(getpid());
  kill(0, SIGINT);
  return NULL;
}

static void signals(int unused) {
  (void)unused;
  NEED(setpgid(0, 0) == 0);
  struct sigaction mine = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, now;
  const int numbers[] = {SIGINT, SIGTERM, SIGSEGV, SIGFPE, SIGABRT, SIGXFSZ};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaction(numbers[i], &mine, NULL);
  mw_state *state = interruptible = prepare("sim");
  pthread_t thread;
  NEED(pthread_create(&thread, NULL, press_ctrl_c, NULL) == 0);
  FAILS(state, run(state, STUCK), MW_INTERRUPTED, "interrupted");
  pthread_join(thread, NULL);
  CHECK(server_ends(getpid()));
  mw_resume(state);
  CHECK(ask(state, "cuda") == 7);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    CHECK(sigaction(numbers[i], NULL, &now) == 0 && now.sa_handler == on_signal &&
          now.sa_flags & SA_RESTART);
  pid_t server = server_of(getpid());
  kill(0, SIGINT);
  mw_resume(state);
  CHECK(ask(state, "lua") == 7 && server && server_of(getpid()) == server);
  OK(state, mw_set_limits(state, 0, 0, 0.05));
  FAILS(state, run(state, STUCK), MW_TIMED_OUT, "time limit");
  mw_close(state);
}

static void crashes(int unused) {
  (void)unused;
  mw_state *state = prepare("sim");
  CHECK(run(state, "mw.module('int x = ' .. ('('):rep(2000000))") != MW_OK &&
        strstr(mw_message(state), "module.cu:?: NVRTC"));
  CHECK(ask(state, "cuda") == 7);
  CHECK(run(state, "mw.module(('#line 1 \"%s\"\\n__global__ void k(int *x) { *x = 1; }')"
                   ":format(('x'):rep(20000)), {options = '-arch=sm_90'}):kernel('k')"
                   ":cubin('sm_90')") != MW_OK);
  CHECK(ask(state, "cuda") == 7);
  pid_t server = server_of(getpid());
  NEED(server && kill(server, SIGKILL) == 0);
  CHECK(ask(state, "cuda") == 7);
  mw_close(state);
}

static void descriptors_and_children(int unused) {
  (void)unused;
  int ends[2];
  char byte;
  NEED(pipe(ends) == 0);
  mw_state *state = prepare("sim");
  CHECK(ask(state, "cuda") == 7);
  close(ends[1]);
  CHECK(read(ends[0], &byte, 1) == 0);
  CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
  int count = count_entries("/proc/self/fd");
  pid_t server = server_of(getpid());
  CHECK(ask(state, "lua") == 7 && server_of(getpid()) == server);
  CHECK(count_entries("/proc/self/fd") == count);
  // As a daemon does. The socket's number is then a file's, which must be left alone.
  for (int fd = 3; fd < 64; fd++) close(fd);
  for (int fd = 3; fd < 16; fd++) NEED(open("/dev/null", O_WRONLY) == fd);
  CHECK(ask(state, "cuda") == 7);
  for (int fd = 3; fd < 16; fd++) CHECK(write(fd, "", 1) == 1);
  mw_close(state);
}

static void compile_in_fork(int unused) {
  (void)unused;
  holds_parents_memory = true;
  mw_state *state = prepare("sim");
  CHECK(ask(state, "cuda") == 7 && server_of(getpid()));
  mw_close(state);
}

static void get_stuck(int lifeline) {
  mw_state *state = prepare("sim");
  CHECK(ask(state, "cuda") == 7);
  char byte;
  // This fork holds the socket open after its parent is killed.
  if (fork() == 0) _exit(close(lifeline + 1) || read(lifeline, &byte, 1) < 0);
  NEED(mkdir("forked", 0700) == 0);
  run(state, STUCK);
}

static void forks(int unused) {
  (void)unused;
  mw_state *state = prepare("sim");
  CHECK(ask(state, "cuda") == 7);
  pid_t server = server_of(getpid()), child = spawn(compile_in_fork, 0);
  CHECK(await(child) == 0 && server_ends(child));
  CHECK(ask(state, "cuda") == 7 && server_of(getpid()) == server);
  int ends[2];
  NEED(pipe(ends) == 0 && dup2(ends[0], 100) == 100 && dup2(ends[1], 101) == 101);
  close(ends[1]);
  child = spawn(get_stuck, 100);
  while (rmdir("forked") != 0) usleep(5000);
  meet_compiler(child);
  kill(child, SIGKILL);
  CHECK(await(child) == 128 + SIGKILL && server_ends(child));
  mw_close(state);
}

static void *compile_on_thread(void *device) {
  mw_state *state = prepare(device);
  bool right = ask(state, "lua") == 7 && ask(state, "cuda") == 7 &&
               run(state, "mw.module('#include \"deep0.h\"')") == MW_OK &&
               run(state, "mw.module('__global__ void k(int ' .. ('*'):rep(1000) .. ') {}')"
                          ":kernel('k')") == MW_OK;
  mw_close(state);
  return right ? device : NULL;
}

static void write_deep_headers(void) {
  enum { DEPTH = 100 };
  for (int i = 0; i < DEPTH; i++) {
    char name[32];
    snprintf(name, sizeof name, "deep%d.h", i);
    FILE *file = fopen(name, "w");
    NEED(file);
    if (i + 1 < DEPTH) fprintf(file, "#include \"deep%d.h\"\n", i + 1);
    fclose(file);
  }
}

// With no stdio it can tell only by its status.
static void hostile(int unused) {
  (void)unused;
  static char *const devices[] = {"sim", "cpu", "sim"};
  enum { THREADS = sizeof devices / sizeof *devices, STACK_BYTES = 256 << 10 };
  write_deep_headers();
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  sigprocmask(SIG_SETMASK, &all, NULL);
  signal(SIGCHLD, SIG_IGN);
  for (int fd = 0; fd < 3; fd++) close(fd);
  pthread_attr_t small;
  pthread_t threads[THREADS];
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, STACK_BYTES);
  for (int i = 0; i < THREADS; i++)
    NEED(pthread_create(&threads[i], &small, compile_on_thread, devices[i]) == 0);
  for (int i = 0; i < THREADS; i++) {
    void *result;
    CHECK(pthread_join(threads[i], &result) == 0 && result);
  }
  pthread_attr_destroy(&small);
  for (int fd = 0; fd < 3; fd++) CHECK(fcntl(fd, F_GETFD) < 0);
  FILE *file = fopen("cc", "w");
  NEED(file && fputs("#!/bin/sh\nkill -TERM $$\n", file) >= 0 && fclose(file) == 0);
  NEED(chmod("cc", 0700) == 0 && setenv("MOONWARP_CC", "./cc", true) == 0);
  mw_state *state = prepare("cpu");
  FAILS(state, run(state, "lua()"), MW_ERROR, "was killed by signal 15");
  mw_close(state);
}

// As a container's first process does, it adopts orphans, and waits until it has no child.
static void adopts(int unused) {
  (void)unused;
  NEED(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  mw_state *state = prepare("sim");
  CHECK(ask(state, "cuda") == 7);
  while (wait(NULL) > 0) continue;
  CHECK(ask(state, "cuda") == 7);
  OK(state, mw_set_limits(state, 0, 0, 0.1));
  FAILS(state, run(state, STUCK), MW_TIMED_OUT, NULL);
  CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
  mw_close(state);
}

static void limits_files(int unused) {
  (void)unused;
  NEED(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) == 0);
  mw_state *state = open_on(NULL, 0);
  CHECK(run(state, "mw.use 'sim' mw.module ''") != MW_OK && strstr(mw_message(state), "ulimit -f"));
  mw_close(state);
}

int main(void) {
  enter_scratch();
  setenv("MOONWARP_CACHE_MB", "0", true);
  NEED(mkfifo("pipe.h", 0600) == 0);
  mw_state *state = open_on(NULL, 0);
  bool has_nvrtc = mw_use(state, "sim") == MW_OK;
  mw_close(state);
  if (!has_nvrtc) {
    puts("NVRTC is not installed");
    return SKIPPED;
  }
  CHECK(await(spawn(signals, 0)) == 0);
  CHECK(await(spawn(crashes, 0)) == 0);
  CHECK(await(spawn(descriptors_and_children, 0)) == 0);
  CHECK(await(spawn(forks, 0)) == 0);
  CHECK(await(spawn(hostile, 0)) == 0);
  CHECK(await(spawn(adopts, 0)) == 0);
  CHECK(await(spawn(limits_files, 0)) == 0);
  return failures > 0;
}
