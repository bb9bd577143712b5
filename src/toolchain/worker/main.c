// The worker's monitor. It runs one child, tells the library how that ended, and kills it as soon
// as the library hangs up or the host is gone.
//
//   moonwarp-worker HOST                          the child serves NVRTC
//   moonwarp-worker HOST briefly                  likewise, until it has been idle for a moment
//   moonwarp-worker HOST FOLDER PROGRAM WORD...   the child is PROGRAM, with FOLDER as TMPDIR
//
// HOST is a process id. It starts with the socket as descriptor 0 and every signal blocked.
#include "toolchain/channel.h"
#include "toolchain/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SOCKET = 0, MILLISECONDS_BETWEEN_LOOKS = 500, BRIEF_MILLISECONDS = 1000 };

// Ignoring a signal discards one that is pending, such as a Ctrl-C that came while this process was
// still in the host's group.
static void reset_signals(void) {
  for (int number = 1; number < NSIG; number++) {
    signal(number, SIG_IGN);
    signal(number, SIG_DFL);
  }
}

// Lets go of the host's descriptors, and has stdout and stderr write to memory.
static bool reset_descriptors(void) {
  bool closed = false;
#ifdef SYS_close_range
  closed = syscall(SYS_close_range, SOCKET + 1, ~0U, 0) == 0;
#endif
  for (long fd = closed ? SOCKET : sysconf(_SC_OPEN_MAX); fd > SOCKET; fd--) close((int)fd);
  return memfd_create("output", 0) == STDOUT_FILENO && dup(STDOUT_FILENO) == STDERR_FILENO;
}

// Each of these returns 0 or an errno. The child leads a group, so that all of it can be killed.
static int start_server(bool is_brief, pid_t *child) {
  *child = chdir("/") == 0 ? fork() : -1;
  if (*child < 0) return errno;
  setpgid(*child, 0);
  if (*child > 0) return 0;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "moonwarp-nvrtc");
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  _exit(worker_serve(SOCKET, is_brief ? BRIEF_MILLISECONDS : -1));
}

static int start_program(const char *folder, char **words, pid_t *child) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t none;
  sigemptyset(&none);
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  if (setenv("TMPDIR", folder, true) != 0) return errno;
  int code = posix_spawn_file_actions_addopen(&actions, SOCKET, "/dev/null", O_RDONLY, 0);
  return code ? code : posix_spawn(child, words[0], &actions, &attributes, words, environ);
}

// Returns the child's status. The socket alone does not show that the host is gone, since a fork
// of the host may hold it open.
static int watch(pid_t child, pid_t host) {
  sigset_t deaths;
  sigemptyset(&deaths);
  sigaddset(&deaths, SIGCHLD);
  struct pollfd watched[] = {{.fd = SOCKET, .events = POLLRDHUP},
                             {.fd = signalfd(-1, &deaths, 0), .events = POLLIN}};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    poll(watched, 2, MILLISECONDS_BETWEEN_LOOKS);
    if (watched[1].revents) sigwaitinfo(&deaths, NULL);
    bool host_is_gone = kill(host, 0) != 0 && errno == ESRCH;
    if (!watched[0].revents && !host_is_gone) continue;
    kill(-child, SIGKILL);
    waitpid(child, &status, 0);
    break;
  }
  return status;
}

// A server lasts, so it must not be the host's child: a host may wait until it has none left.
static int leave_host(void) {
  pid_t successor = fork();
  if (successor > 0) _exit(EXIT_SUCCESS);
  return successor < 0 ? errno : 0;
}

int main(int count, char **words) {
  if (count < 2) return EXIT_FAILURE;
  bool serves = count < 4, is_brief = count == 3;
  pid_t host = (pid_t)strtol(words[1], NULL, 10), child = 0;
  prctl(PR_SET_NAME, "moonwarp-worker");
  reset_signals();
  int code = reset_descriptors() ? 0 : errno;
  if (!code && serves && !is_brief) code = leave_host();
  if (!code)
    code = serves ? start_server(is_brief, &child) : start_program(words[2], words + 3, &child);
  tc_ending ending = {.start_error = code, .status = code ? 0 : watch(child, host)};
  if (pread(STDOUT_FILENO, ending.output, sizeof ending.output - 1, 0) < 0) *ending.output = '\0';
  tc_send_ending(SOCKET, &ending);
  _exit(EXIT_SUCCESS);
}
