// Targets from their names, and the identity of this machine's processor.
#include "toolchain/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <stdatomic.h>

void tc_processor_describe(char *model, size_t size) {
  unsigned words[13] = {0};
  for (size_t i = 0; i < 12; i += 4)
    __cpuid(0x80000002 + i / 4, words[i], words[i + 1], words[i + 2], words[i + 3]);
  const char *name = (const char *)words;
  name += strspn(name, " ");
  size_t length = strlen(name);
  while (length && name[length - 1] == ' ') length--;
  snprintf(model, size, "%.*s", (int)length, name);
}

// Stands for all that -march=native may depend on.
static tc_cache_key processor_key(void) {
  static const unsigned leaves[][2] = {{0, 0}, {1, 0}, {7, 0}, {7, 1}, {13, 0}, {0x80000001, 0}};
  tc_cache_key key = {0};
  for (size_t i = 0; i < sizeof leaves / sizeof *leaves; i++) {
    unsigned words[4];
    __cpuid_count(leaves[i][0], leaves[i][1], words[0], words[1], words[2], words[3]);
    if (leaves[i][0] == 1) words[1] = 0; // it tells which core is running
    tc_cache_key_add(&key, words, sizeof words);
  }
  return key;
}

#define OWN_FAMILY "x86_64"
#define HAS(feature) __builtin_cpu_supports(feature)

// Not every compiler's __builtin_cpu_supports knows these.
static bool has_in_ecx(unsigned leaf, unsigned wanted) {
  unsigned words[4];
  __cpuid(leaf, words[0], words[1], words[2], words[3]);
  return (words[2] & wanted) == wanted;
}

// A virtual machine may hide any one feature of a level.
static int find_level(void) {
  if (!has_in_ecx(1, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B))
    return 1;
  if (!HAS("avx2") || !HAS("fma") || !HAS("bmi") || !HAS("bmi2") ||
      !has_in_ecx(1, bit_MOVBE | bit_F16C) || !has_in_ecx(0x80000001, bit_LZCNT))
    return 2;
  return HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") && HAS("avx512vl") ? 4 : 3;
}

// Under a hypervisor each cpuid takes microseconds, and this is asked for each of a pack's
// machines.
static int own_level(void) {
  static atomic_int level;
  if (!level) level = find_level();
  return level;
}

#else

#define OWN_FAMILY "aarch64"

static int own_level(void) {
  const unsigned long wanted = HWCAP_ATOMICS | HWCAP_ASIMDRDM | HWCAP_CRC32 | HWCAP_DCPOP;
  return (getauxval(AT_HWCAP) & wanted) == wanted ? 2 : 1;
}

void tc_processor_describe(char *model, size_t size) {
  struct utsname system = {0};
  uname(&system);
  snprintf(model, size, "%s", system.machine);
}

static tc_cache_key processor_key(void) {
  unsigned long features[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
  char model[128];
  tc_processor_describe(model, sizeof model);
  tc_cache_key key = {0};
  tc_cache_key_add_string(&key, model);
  tc_cache_key_add(&key, features, sizeof features);
  return key;
}

#endif

tc_target tc_target_native(void) {
  return (tc_target){TC_SHARED_LIBRARY, "native", processor_key()};
}

typedef struct {
  const char *arch, *family;
  int level;
} processor;

static const processor processors[] = {{"x86-64", "x86_64", 1},    {"x86-64-v2", "x86_64", 2},
                                       {"x86-64-v3", "x86_64", 3}, {"x86-64-v4", "x86_64", 4},
                                       {"armv8-a", "aarch64", 1},  {"armv8.2-a", "aarch64", 2},
                                       {"native", OWN_FAMILY, 100}};
enum { PROCESSORS = sizeof processors / sizeof *processors };

static const processor *find_processor(const tc_target *target) {
  for (int i = 0; i < PROCESSORS; i++)
    if (strcmp(processors[i].arch, target->arch) == 0) return &processors[i];
  return NULL;
}

const char *tc_processor_family(const tc_target *target) {
  const processor *known = find_processor(target);
  return known ? known->family : OWN_FAMILY;
}

bool tc_processor_check(const tc_target *target, base_error *error) {
  return find_processor(target) ||
         base_fail(error, BASE_INVALID,
                   "unknown architecture '%s'; a GPU's is like sm_90, and a processor's is x86-64, "
                   "x86-64-v2, x86-64-v3, x86-64-v4, armv8-a, armv8.2-a or native",
                   target->arch);
}

int tc_processor_level(const tc_target *target, const tc_target *native) {
  const processor *known = find_processor(target);
  if (!known || strcmp(known->family, OWN_FAMILY) != 0) return 0;
  bool is_native = strcmp(target->arch, native->arch) == 0;
  bool runs = is_native ? tc_cache_key_equal(target->processor, native->processor)
                        : known->level <= own_level();
  return runs ? known->level : 0;
}

const char *tc_processor_best(void) {
  const processor *each = processors;
  while (strcmp(each->family, OWN_FAMILY) != 0 || each->level != own_level()) each++;
  return each->arch;
}

int tc_target_capability(const tc_target *target) {
  const char *digits = strchr(target->arch, '_');
  return digits ? (int)(strtol(digits + 1, NULL, 10) % 1000) : 0;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool tc_target_parse(const char *arch, tc_target *target, base_error *error) {
  size_t length = strspn(arch, "abcdefghijklmnopqrstuvwxyz0123456789_.+-");
  if (length == 0 || arch[length] || length >= sizeof target->arch)
    return base_fail(error, BASE_INVALID,
                     "'%.40s' is not an architecture, such as sm_90, compute_90 or x86-64-v3",
                     arch);
  if (strcmp(arch, "native") == 0) {
    *target = tc_target_native();
    return true;
  }
  *target = (tc_target){.kind = TC_SHARED_LIBRARY};
  if (starts_with(arch, "sm_")) target->kind = TC_CUBIN;
  if (starts_with(arch, "compute_")) target->kind = TC_PTX;
  memcpy(target->arch, arch, length);
  return true;
}
