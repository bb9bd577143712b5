// Starts workers, and keeps NVRTC's idle ones.
#include "toolchain/process.h"

#include "base/progress.h"
#include "toolchain/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE = 1000 }; // in milliseconds

static const char worker_program[] = {
#include "toolchain/worker.h"
};

typedef struct {
  const char *words[TC_MAX_WORDS + 4];
  int socket; // the worker's end
  pid_t child;
} launch;

static bool cannot_start(base_error *error, int code) {
  return base_fail(error, code == ENOMEM ? BASE_NO_MEMORY : BASE_DEVICE,
                   "cannot start a process for the compiler: %s", strerror(code));
}

// posix_spawn copies none of the host's memory, and runs none of its fork handlers.
static bool spawn(const char *path, void *user, base_error *error) {
  launch *l = user;
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t all;
  sigfillset(&all);
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  int code = posix_spawn_file_actions_adddup2(&actions, l->socket, STDIN_FILENO);
  if (!code)
    code = posix_spawn(&l->child, path, &actions, &attributes, (char *const *)l->words, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return code == 0 || cannot_start(error, code);
}

// Returns our end of the socket, or -1. The caller sets the words after the first two.
static int start_worker(launch *l, base_error *error) {
  char host[16];
  snprintf(host, sizeof host, "%d", (int)getpid());
  l->words[0] = "moonwarp-worker";
  l->words[1] = host;
  int ends[2] = {-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
  int ours = tc_above_stdio(ends[0]);
  l->socket = tc_above_stdio(ends[1]);
  bool started = ours >= 0 && l->socket >= 0
                     ? tc_with_code_file(worker_program, sizeof worker_program, spawn, l, error)
                     : cannot_start(error, errno);
  l->words[1] = NULL;
  if (l->socket >= 0) close(l->socket);
  if (!started && ours >= 0) close(ours);
  return started ? ours : -1;
}

// The host may have reaped it already.
static void reap(pid_t child) {
  while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
}

// A fork of the host may hold the socket too, so closing it is not enough.
static void hang_up(int socket) {
  shutdown(socket, SHUT_RDWR);
  close(socket);
}

static bool not_delivered(tc_delivery delivery, base_error *error) {
  if (delivery == TC_STOPPED) return base_fail(error, BASE_INTERRUPTED, "interrupted");
  return base_fail(error, BASE_DEVICE, "the process that watches over the compiler has died");
}

// tc_receive, with a note on the terminal for as long as the answer is late.
static tc_delivery receive(int socket, const char *subject, tc_waiter waiter, base_text *reply,
                           tc_ending *ending) {
  bool is_late = waiter.shows_progress && tc_stays_silent(socket, PATIENCE, waiter.stop);
  if (is_late) {
    char note[80];
    snprintf(note, sizeof note, "compiling '%.60s'...", subject);
    base_progress_note(note);
  }
  tc_delivery delivery = tc_receive(socket, reply, NULL, ending, waiter.stop);
  if (is_late) base_progress_note("");
  return delivery;
}

bool tc_run_program(const char *const *words, const char *temporary, const char *subject,
                    tc_waiter waiter, tc_ending *ending, base_error *error) {
  launch l = {.words = {[2] = temporary}};
  for (int i = 0; i < TC_MAX_WORDS && words[i]; i++) l.words[3 + i] = words[i];
  int socket = start_worker(&l, error);
  if (socket < 0) return false;
  base_text nothing = {0};
  tc_delivery delivery = receive(socket, subject, waiter, &nothing, ending);
  hang_up(socket);
  reap(l.child);
  return delivery == TC_ENDED || not_delivered(delivery, error);
}

bool tc_fail_ending(base_error *error, base_status status, const char *who,
                    const tc_ending *ending) {
  int length = (int)strlen(ending->output), code = ending->status;
  while (length && ending->output[length - 1] == '\n') length--;
  const char *colon = length ? ":\n" : "";
  if (ending->start_error)
    return base_fail(error, ending->start_error == ENOMEM ? BASE_NO_MEMORY : BASE_UNAVAILABLE,
                     "cannot start %s: %s", who, strerror(ending->start_error));
  if (WIFSIGNALED(code))
    return base_fail(error, status, "%s was killed by signal %d (%s)%s%.*s", who, WTERMSIG(code),
                     strsignal(WTERMSIG(code)), colon, length, ending->output);
  return base_fail(error, status, "%s failed with status %d%s%.*s", who, WEXITSTATUS(code), colon,
                   length, ending->output);
}

typedef struct {
  int socket;
  struct stat file; // a host may close descriptors wholesale, and reuse their numbers
  pid_t owner;
  int child; // a descriptor of the worker if it stays the host's child; else -1
  tc_cache_key heritage;
} server;

// All that a server takes from the host at its start, and that a host changes.
static tc_cache_key present_heritage(void) {
  unsigned identity[] = {geteuid(), getegid()};
  tc_cache_key key = {0};
  tc_cache_key_add(&key, identity, sizeof identity);
  for (char **entry = environ; entry && *entry; entry++) tc_cache_key_add_string(&key, *entry);
  return key;
}

// A container's first process adopts every orphan, so its server cannot leave it. That one is brief
// instead, in case the host waits until it has no child left.
static bool adopts_orphans(void) {
  int is_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
  return is_subreaper || getpid() == 1;
}

static bool start_server(server *s, base_error *error) {
  bool is_brief = adopts_orphans();
  launch l = {.words = {[2] = is_brief ? "briefly" : NULL}};
  *s = (server){start_worker(&l, error), .owner = getpid(), .child = -1,
                .heritage = present_heritage()};
  if (s->socket < 0) return false;
  if (is_brief)
    s->child = tc_above_stdio((int)syscall(SYS_pidfd_open, l.child, 0));
  else
    reap(l.child);
  fstat(s->socket, &s->file);
  return true;
}

static bool still_has_socket(const server *s) {
  struct stat now;
  return fstat(s->socket, &now) == 0 && now.st_dev == s->file.st_dev &&
         now.st_ino == s->file.st_ino;
}

static const idtype_t BY_DESCRIPTOR = 3; // P_PIDFD, which glibc has only since 2.36

// A fork of the host must leave its parent's server running.
static void dismiss(const server *s) {
  if (!still_has_socket(s)) return;
  if (s->owner == getpid())
    hang_up(s->socket);
  else
    close(s->socket);
  if (s->child < 0) return;
  while (waitid(BY_DESCRIPTOR, (id_t)s->child, &(siginfo_t){0}, WEXITED) < 0 && errno == EINTR)
    continue;
  close(s->child);
}

// Idle servers belong to the process, as a loaded library would. A busy one belongs to the thread
// that asked. There is no lock for a fork to leave held: at worst, a slot stays CLAIMED.
enum { SLOTS = 16 };
enum { EMPTY, CLAIMED, FULL };
static struct {
  atomic_int state;
  server idle;
} slots[SLOTS];

static bool claim(int slot, int state) {
  return atomic_compare_exchange_strong(&slots[slot].state, &state, CLAIMED);
}

static bool take_any(server *s) {
  for (int slot = 0; slot < SLOTS; slot++) {
    if (!claim(slot, FULL)) continue;
    *s = slots[slot].idle;
    slots[slot].state = EMPTY;
    return true;
  }
  return false;
}

static bool take_usable(server *s) {
  for (tc_cache_key now = present_heritage(); take_any(s); dismiss(s))
    if (s->owner == getpid() && tc_cache_key_equal(s->heritage, now) && still_has_socket(s))
      return true;
  return false;
}

static void keep(const server *s) {
  for (int slot = 0; slot < SLOTS; slot++) {
    if (!claim(slot, EMPTY)) continue;
    slots[slot].idle = *s;
    slots[slot].state = FULL;
    return;
  }
  dismiss(s);
}

// For a host that unloads the library.
__attribute__((destructor)) static void dismiss_all(void) {
  for (server s; take_any(&s);) dismiss(&s);
}

// Keeps the server if it answers, and otherwise dismisses it.
static tc_delivery exchange(const server *s, const base_text *request, const char *folder,
                            const char *subject, tc_waiter waiter, base_text *reply,
                            tc_ending *ending) {
  int place = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
  tc_delivery sent = tc_send(s->socket, request, place, waiter.stop);
  if (place >= 0) close(place);
  if (sent == TC_CLOSED) shutdown(s->socket, SHUT_WR); // so that no answer is awaited for ever
  base_text_free(reply);
  tc_delivery delivery =
      sent == TC_STOPPED ? sent : receive(s->socket, subject, waiter, reply, ending);
  if (delivery == TC_DELIVERED)
    keep(s);
  else
    dismiss(s);
  return delivery;
}

// A used server may have been killed while idle, or damaged by an earlier program. So only the
// death of a new one is blamed on the request.
bool tc_ask_server(const base_text *request, const char *folder, const char *subject,
                   tc_waiter waiter, base_text *reply, base_error *error) {
  if (request->failed) return base_fail_memory(error);
  server s;
  tc_ending ending = {0};
  tc_delivery delivery = TC_CLOSED;
  if (take_usable(&s)) delivery = exchange(&s, request, folder, subject, waiter, reply, &ending);
  if (delivery == TC_CLOSED || delivery == TC_ENDED) {
    if (!start_server(&s, error)) return false;
    delivery = exchange(&s, request, folder, subject, waiter, reply, &ending);
  }
  if (delivery == TC_ENDED) return tc_fail_ending(error, BASE_COMPILE, "NVRTC", &ending);
  if (delivery != TC_DELIVERED) return not_delivered(delivery, error);
  return !reply->failed || base_fail_memory(error);
}
