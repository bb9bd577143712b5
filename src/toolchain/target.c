// Targets from their names, and the identity of this machine's processor.
#include "toolchain/target.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#if defined(__x86_64__)
#include <cpuid.h>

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

#else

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
