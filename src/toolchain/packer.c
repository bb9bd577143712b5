// Makes a pack. Nothing is written until all has been built, so a run that fails changes nothing.
#include "toolchain/packer.h"

#include "base/progress.h"
#include "toolchain/cc.h"
#include "toolchain/packed.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_THREADS = 32, LEAST_SHARED = 99 << 10 }; // the second: of any GPU from sm_80 on

// A program that is yet to be built. Its strings are in the packer's arena.
typedef struct {
  abi_program program;
  tc_item item;
  const tc_machine *machine;
  bool is_needed;
  tc_binary binary; // with no bytes until it is built
} job;

struct tc_packer {
  char path[TC_CACHE_PATH_SIZE], release[TC_RELEASE_SIZE];
  tc_pack old, added; // what the file held at the start; and what this run has
  BASE_ARRAY(job *) jobs;
  base_arena arena;
  base_text notes;
  base_error failure; // the first that is no fault of a kernel's
  pthread_mutex_t lock;
  // While jobs are built:
  tc_waiter waiter;
  uint32_t next, done;
  bool builds_ptx;
};

void tc_packer_free(tc_packer *packer) {
  if (!packer) return;
  for (uint32_t i = 0; i < packer->jobs.count; i++) tc_binary_free(&packer->jobs.items[i]->binary);
  free((void *)packer->jobs.items);
  tc_pack_free(&packer->old);
  tc_pack_free(&packer->added);
  base_arena_free(&packer->arena);
  base_text_free(&packer->notes);
  pthread_mutex_destroy(&packer->lock);
  free(packer);
}

// The bytes of shared memory that a block may have.
static uint32_t shared_bytes_of(int capability) {
  if (capability < 80) return 64 << 10;
  if (capability == 80 || capability == 87) return 163 << 10;
  return capability >= 90 && capability < 120 ? 227 << 10 : LEAST_SHARED;
}

// The code of an sm_80 also runs on an sm_86, so it is planned for the memory of that as well.
static bool add_gpu(tc_pack *pack, tc_machine machine, base_error *error) {
  tc_nvrtc_info nvrtc;
  if (!tc_nvrtc_describe(&nvrtc, error) || !tc_nvrtc_check_arch(&nvrtc, machine.target.arch, error))
    return false;
  int capability = tc_target_capability(&machine.target);
  char *digits = strchr(machine.target.arch, '_') + 1;
  memset(digits + strspn(digits, "0123456789"), 0, 1); // sm_90a is sm_90: each kernel asks for it
  machine.nvrtc = (uint32_t)(nvrtc.major * 1000 + nvrtc.minor * 10);
  machine.capability = (uint32_t)capability;
  machine.max_shared = shared_bytes_of(capability);
  tc_machine lesser = machine;
  if (lesser.max_shared > LEAST_SHARED) lesser.max_shared = LEAST_SHARED;
  bool is_ptx = machine.target.kind == TC_PTX;
  lesser.is_listed = is_ptx;
  return ((is_ptx || tc_pack_add_machine(pack, &machine)) &&
          ((!is_ptx && capability / 10 != 8) || tc_pack_add_machine(pack, &lesser))) ||
         base_fail_memory(error);
}

static bool add_arch(tc_pack *pack, const char *arch, base_error *error) {
  tc_machine machine = {.is_listed = true};
  if (!tc_target_parse(arch, &machine.target, error)) return false;
  if (machine.target.kind != TC_SHARED_LIBRARY) return add_gpu(pack, machine, error);
  char compiler[TC_CACHE_PATH_SIZE];
  return tc_processor_check(&machine.target, error) &&
         tc_cc_find(&machine.target, compiler, error) &&
         (tc_pack_add_machine(pack, &machine) || base_fail_memory(error));
}

// Whether the GPUs just after those that a machine's cubins run on have cubins of their own.
static bool has_successor(const tc_pack *pack, const tc_machine *machine) {
  for (uint32_t i = 0; i < pack->machines.count; i++) {
    uint32_t other = pack->machines.items[i].capability;
    if (other > machine->capability && other <= machine->capability / 10 * 10 + 10) return true;
  }
  return false;
}

static bool add_ptx_machines(tc_pack *pack, base_error *error) {
  for (uint32_t i = 0, count = pack->machines.count; i < count; i++) {
    tc_machine machine = pack->machines.items[i];
    if (machine.target.kind != TC_CUBIN || has_successor(pack, &machine)) continue;
    machine.target = (tc_target){.kind = TC_PTX};
    snprintf(machine.target.arch, sizeof machine.target.arch, "compute_%u", machine.capability);
    if (machine.max_shared > LEAST_SHARED) machine.max_shared = LEAST_SHARED;
    machine.is_listed = false;
    if (!tc_pack_add_machine(pack, &machine)) return base_fail_memory(error);
  }
  return true;
}

static bool add_archs(tc_pack *pack, const char *archs, base_error *error) {
  for (const char *at = archs;; at++) {
    char arch[64];
    at += strspn(at, " ");
    size_t length = strcspn(at, ",");
    snprintf(arch, sizeof arch, "%.*s", (int)(length < sizeof arch ? length : sizeof arch), at);
    if (!add_arch(pack, arch, error)) return false;
    at += length;
    if (!*at) return add_ptx_machines(pack, error);
  }
}

// An empty file, as mktemp makes, counts as none. One of another release is left to be replaced.
static bool read_old(tc_packer *packer, tc_pack *pack, bool notes, base_error *error) {
  struct stat file;
  if (stat(packer->path, &file) != 0 ? errno == ENOENT : S_ISREG(file.st_mode) && !file.st_size)
    return true;
  if (tc_pack_read(pack, packer->path, packer->release, error)) return true;
  if (error->status != BASE_UNAVAILABLE)
    return base_fail(error, error->status, "cannot add to the pack: %s", error->message);
  if (notes) base_text_printf(&packer->notes, "%s; it is replaced\n", error->message);
  return true;
}

// Runs that add to one pack take turns by a lock on its folder, since the file itself is replaced.
static int open_folder(const tc_packer *packer, base_error *error) {
  char path[sizeof packer->path];
  const char *folder = dirname(memcpy(path, packer->path, sizeof path));
  int fd = access(folder, W_OK) == 0 ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  if (fd < 0)
    base_fail(error, BASE_INVALID, "cannot write the pack %s: %s", packer->path, strerror(errno));
  return fd;
}

tc_packer *tc_packer_new(const char *path, const char *archs, const char *release,
                         base_error *error) {
  if (!*path || strlen(path) >= TC_CACHE_PATH_SIZE) {
    base_fail(error, BASE_INVALID, "the name of the pack is %s", *path ? "too long" : "empty");
    return NULL;
  }
  tc_packer *packer = calloc(1, sizeof *packer);
  if (!packer) {
    base_fail_memory(error);
    return NULL;
  }
  pthread_mutex_init(&packer->lock, NULL);
  if (!realpath(path, packer->path)) snprintf(packer->path, sizeof packer->path, "%s", path);
  snprintf(packer->release, sizeof packer->release, "%s", release);
  int folder = open_folder(packer, error);
  if (folder >= 0) close(folder);
  if (folder >= 0 && read_old(packer, &packer->old, true, error) &&
      add_archs(&packer->added, archs, error))
    return packer;
  tc_packer_free(packer);
  return NULL;
}

const tc_machine *tc_packer_machine(const tc_packer *packer, int n) {
  return (uint32_t)n < packer->added.machines.count ? &packer->added.machines.items[n] : NULL;
}

const char *tc_packer_notes(const tc_packer *packer) {
  return packer->notes.data ? packer->notes.data : "";
}

void tc_packer_note(tc_packer *packer, const tc_machine *machine, const char *name,
                    const char *cause) {
  base_error note;
  base_fail(&note, BASE_COMPILE, "'%s' is not packed for %s: %s", name, machine->target.arch,
            cause);
  if (machine->is_listed && !strstr(tc_packer_notes(packer), note.message))
    base_text_printf(&packer->notes, "%s\n", note.message);
}

static void keep_failure(tc_packer *packer, const base_error *error) {
  if (!packer->failure.status) packer->failure = *error;
}

static bool run_out(tc_packer *packer) {
  return !packer->failure.status && base_fail_memory(&packer->failure);
}

static bool is_refusal(const base_error *error) {
  return error->status == BASE_COMPILE || error->status == BASE_INVALID;
}

void tc_packer_add(tc_packer *packer, const tc_item *item) {
  if (!item->size && tc_pack_find(&packer->added, item->key, item->detail)) return;
  if (!tc_pack_add(&packer->added, item)) run_out(packer);
}

static bool has_item(const tc_packer *packer, const tc_item *item) {
  return tc_pack_find(&packer->old, item->key, item->detail) ||
         tc_pack_find(&packer->added, item->key, item->detail);
}

static char *keep(tc_packer *packer, const char *text) {
  return base_arena_string(&packer->arena, text, strlen(text));
}

bool tc_packer_add_program(tc_packer *packer, const abi_program *program, const tc_machine *machine,
                           bool is_needed) {
  tc_item item = tc_program_item(program, &machine->target);
  for (uint32_t i = 0; i < packer->jobs.count; i++) {
    const tc_item *queued = &packer->jobs.items[i]->item;
    if (tc_cache_key_equal(queued->key, item.key) && queued->detail == item.detail) return false;
  }
  job *added = base_arena_take(&packer->arena, sizeof *added);
  if (!added) return run_out(packer);
  *added = (job){{.name = keep(packer, program->name),
                  .entry = keep(packer, program->entry),
                  .source = keep(packer, program->source),
                  .flags = program->flags,
                  .specific_arch = program->specific_arch},
                 item,
                 machine,
                 .is_needed = is_needed};
  added->item.name = added->program.name;
  if (item.id) added->item.symbol = added->program.entry;
  return (added->program.name && added->program.entry && added->program.source &&
          BASE_APPEND(packer->jobs, added)) ||
         run_out(packer);
}

// A refusal is packed too, since a module asks some questions that it expects to be refused.
static void add_module_for(tc_packer *packer, tc_cuda_source source, const tc_machine *machine,
                           bool is_sound) {
  static const tc_target simulated = {.kind = TC_PTX, .arch = TC_PROCESSOR_PTX};
  const tc_target *target =
      machine->target.kind == TC_SHARED_LIBRARY ? &simulated : &machine->target;
  tc_item item = tc_module_item(&source, target);
  if (tc_pack_find(&packer->added, item.key, item.detail)) return;
  base_text name_refusal = {0};
  source.name_refusal = &name_refusal;
  source.needs_cubin = true;
  base_error error;
  bool suits = machine->target.kind == TC_SHARED_LIBRARY ||
               tc_nvrtc_check_suits(&source, source.name, target->arch, &error);
  tc_cuda_code *code = suits ? tc_nvrtc_compile(&source, target->arch, &error) : NULL;
  if (code) {
    item.bytes = code->stored;
    item.size = code->stored_size;
  } else {
    item.kind = TC_ITEM_REFUSAL;
    item.symbol = name_refusal.data ? name_refusal.data : "";
    item.bytes = error.message;
    item.size = strlen(error.message);
    if (is_sound && is_refusal(&error)) tc_packer_note(packer, machine, source.name, error.message);
  }
  if (code || is_refusal(&error))
    tc_packer_add(packer, &item);
  else
    keep_failure(packer, &error);
  free(code);
  base_text_free(&name_refusal);
}

void tc_packer_add_module(tc_packer *packer, const tc_cuda_source *source, bool is_sound) {
  for (uint32_t i = 0; i < packer->added.machines.count; i++)
    add_module_for(packer, *source, &packer->added.machines.items[i], is_sound);
}

// Call it with the lock.
static job *take_job(tc_packer *packer) {
  while (!packer->failure.status && packer->next < packer->jobs.count) {
    job *next = packer->jobs.items[packer->next++];
    if ((next->machine->target.kind == TC_PTX) != packer->builds_ptx) continue;
    packer->done++;
    if (has_item(packer, &next->item)) continue;
    char line[200];
    snprintf(line, sizeof line, "packing %u/%u: %s for %s", packer->done, packer->jobs.count,
             next->program.name, next->machine->target.arch);
    if (packer->waiter.shows_progress) base_progress_line(line);
    return next;
  }
  return NULL;
}

static void *build_jobs(void *data) {
  tc_packer *packer = data;
  pthread_mutex_lock(&packer->lock);
  for (job *next; (next = take_job(packer));) {
    pthread_mutex_unlock(&packer->lock);
    base_error error;
    bool built = tc_build(&next->program, &next->machine->target,
                          (tc_waiter){.stop = packer->waiter.stop}, &next->binary, &error);
    if (built && next->binary.kind != next->machine->target.kind) {
      tc_binary_free(&next->binary);
      built = base_fail(&error, BASE_UNAVAILABLE,
                        "this NVRTC crashes as it assembles '%s'; make the pack with a later one",
                        next->program.name);
    }
    pthread_mutex_lock(&packer->lock);
    if (built) continue;
    next->binary = (tc_binary){0};
    if (!is_refusal(&error) || next->machine->target.kind == TC_SHARED_LIBRARY)
      keep_failure(packer, &error);
    else if (next->is_needed)
      tc_packer_note(packer, next->machine, next->program.name, error.message);
  }
  pthread_mutex_unlock(&packer->lock);
  return NULL;
}

static void build_on_all_cores(tc_packer *packer, bool builds_ptx) {
  cpu_set_t cores;
  int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1, started = 0;
  pthread_t threads[MOST_THREADS];
  packer->next = 0;
  packer->builds_ptx = builds_ptx;
  while (started < count - 1 && started < MOST_THREADS &&
         pthread_create(&threads[started], NULL, build_jobs, packer) == 0)
    started++;
  build_jobs(packer);
  while (started) pthread_join(threads[--started], NULL);
}

// Adds all of this run to what the file holds by now.
static bool merge_and_write(tc_packer *packer, base_error *error) {
  tc_pack whole = {0};
  bool done = read_old(packer, &whole, false, error), has_room = true;
  for (uint32_t i = 0; done && i < packer->added.machines.count; i++)
    has_room &= tc_pack_add_machine(&whole, &packer->added.machines.items[i]);
  for (uint32_t i = 0; done && i < packer->added.items.count; i++)
    has_room &= tc_pack_add(&whole, &packer->added.items.items[i]);
  for (uint32_t i = 0; done && i < packer->jobs.count; i++) {
    job *built = packer->jobs.items[i];
    built->item.bytes = built->binary.bytes;
    built->item.size = built->binary.size;
    if (built->item.bytes) has_room &= tc_pack_add(&whole, &built->item);
  }
  done = done && (has_room || base_fail_memory(error)) &&
         tc_pack_write(&whole, packer->path, packer->release, error);
  tc_pack_free(&whole);
  return done;
}

// Cubins go first, since the cache then has most of the PTX.
bool tc_packer_finish(tc_packer *packer, tc_waiter waiter, base_error *error) {
  packer->waiter = waiter;
  build_on_all_cores(packer, false);
  build_on_all_cores(packer, true);
  if (waiter.shows_progress) base_progress_line("");
  if (packer->failure.status) {
    *error = packer->failure;
    return false;
  }
  int folder = open_folder(packer, error);
  if (folder < 0) return false;
  flock(folder, LOCK_EX);
  bool done = merge_and_write(packer, error);
  close(folder);
  return done;
}
