// Building for targets that this machine does not have, with no device and no context; and loading
// the result later, with no compiler.
#include "cuda/check.h"
#include "toolchain/cc.h"
#include "toolchain/image.h"
#include "toolchain/nvrtc.h"
#include "toolchain/resources.h"

static const tc_waiter QUIETLY = {0};

static base_error error;

static void names_of_targets(void) {
  tc_target target;
  CHECK(tc_target_parse("sm_90a", &target, &error) && target.kind == TC_CUBIN);
  CHECK(strcmp(target.arch, "sm_90a") == 0);
  CHECK(tc_target_parse("compute_75", &target, &error) && target.kind == TC_PTX);
  CHECK(tc_target_parse("armv8.2-a+fp16", &target, &error) && target.kind == TC_SHARED_LIBRARY);
  CHECK(target.processor.low == 0 && target.processor.high == 0);
  tc_target native = tc_target_native();
  CHECK(tc_target_parse("native", &target, &error) && memcmp(&target, &native, sizeof target) == 0);
  CHECK(native.processor.low || native.processor.high);
  const char *const wrong[] = {"", "sm_90 -G", "x86-64,sm_80",
                               "an-architecture-with-too-long-a-name"};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
    CHECK(!tc_target_parse(wrong[i], &target, &error) && error.status == BASE_INVALID);
}

static const abi_program c_program = {.name = "k",
                                      .source =
                                          "#if defined(__AVX512F__) || defined(__ARM_FEATURE_SVE)\n"
                                          "const char built_for[] = \"for the newest\";\n"
                                          "#else\n"
                                          "const char built_for[] = \"for the oldest\";\n"
                                          "#endif\n"};

#if defined(__x86_64__)
static const tc_target oldest = {.kind = TC_SHARED_LIBRARY, .arch = "x86-64"};
static const tc_target newest = {.kind = TC_SHARED_LIBRARY, .arch = "x86-64-v4"};
#else
static const tc_target oldest = {.kind = TC_SHARED_LIBRARY, .arch = "armv8-a"};
static const tc_target newest = {.kind = TC_SHARED_LIBRARY, .arch = "armv8.2-a+sve"};
#endif

static bool loads_as(const tc_binary *binary, const char *wanted) {
  void *library = tc_cc_load(binary, &error);
  const char *found = library ? dlsym(library, "built_for") : NULL;
  bool same = found && strcmp(found, wanted) == 0;
  if (library) dlclose(library);
  return same;
}

static void processors(void) {
  tc_binary old, new, again;
  NEED(tc_build(&c_program, &oldest, QUIETLY, &old, &error) &&
       tc_build(&c_program, &newest, QUIETLY, &new, &error));
  CHECK(old.kind == TC_SHARED_LIBRARY && loads_as(&old, "for the oldest"));
  CHECK(memmem(new.bytes, new.size, "for the newest", strlen("for the newest")));
  NEED(tc_build(&c_program, &oldest, QUIETLY, &again, &error));
  CHECK(*again.file && again.size == old.size && memcmp(again.bytes, old.bytes, old.size) == 0);
  tc_binary_free(&again);

  tc_target unknown = {.kind = TC_SHARED_LIBRARY, .arch = "abacus"};
  CHECK(!tc_build(&c_program, &unknown, QUIETLY, &again, &error) &&
        strstr(error.message, "abacus"));

  // The bytes alone are enough, as when the cache has evicted its file.
  setenv("MOONWARP_CC", "no-such-compiler", 1);
  NEED(tc_build(&c_program, &oldest, QUIETLY, &again, &error)); // the cache needs no compiler
  CHECK(loads_as(&again, "for the oldest"));
  tc_binary_free(&again);
  NEED(unlink(old.file) == 0);
  CHECK(!tc_build(&c_program, &oldest, QUIETLY, &again, &error) &&
        error.status == BASE_UNAVAILABLE);
  CHECK(loads_as(&old, "for the oldest"));
  tc_binary stored = {.kind = old.kind, .bytes = old.bytes, .size = old.size};
  CHECK(loads_as(&stored, "for the oldest"));
  stored.size = 16;
  CHECK(!tc_cc_load(&stored, &error) && strstr(error.message, "cannot load the compiled kernel"));
  tc_binary_free(&old);
  tc_binary_free(&new);
}

static void gpus(void) {
  abi_program program = {
      .name = "k", .entry = "k", .source = "extern \"C\" __global__ void k(int *x) { ++*x; }"};
  tc_binary turing, hopper, ptx;
  NEED(tc_build(&program, &(tc_target){.kind = TC_CUBIN, .arch = "sm_75"}, QUIETLY, &turing,
                &error));
  NEED(tc_build(&program, &(tc_target){.kind = TC_CUBIN, .arch = "sm_90"}, QUIETLY, &hopper,
                &error));
  NEED(tc_build(&program, &(tc_target){.kind = TC_PTX, .arch = "compute_80"}, QUIETLY, &ptx,
                &error));
  CHECK(tc_image_kind_of(turing.bytes, turing.size) == TC_IMAGE_CUBIN);
  CHECK(tc_image_check(turing.bytes, turing.size, &error));
  CHECK(turing.size != hopper.size || memcmp(turing.bytes, hopper.bytes, turing.size) != 0);
  tc_resources used = {0};
  tc_cubin_resources(hopper.bytes, "k", &used);
  CHECK(used.registers > 0);
  CHECK(strlen(ptx.bytes) == ptx.size && strstr(ptx.bytes, ".target sm_80"));
  tc_binary_free(&turing);
  tc_binary_free(&hopper);
  tc_binary_free(&ptx);

  const tc_target wrong[] = {{.kind = TC_CUBIN, .arch = "sm_11"},
                             {.kind = TC_CUBIN, .arch = "compute_80"}};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
    CHECK(!tc_build(&program, &wrong[i], QUIETLY, &ptx, &error) && error.status == BASE_INVALID);
  CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
}

int main(void) {
  enter_scratch();
  setenv("MOONWARP_CACHE", "cache", 1);
  names_of_targets();
  processors();
  tc_nvrtc_info nvrtc;
  if (tc_nvrtc_describe(&nvrtc, &error)) {
    gpus();
  } else if (!failures) {
    puts("NVRTC is not installed");
    return SKIPPED;
  }
  return failures > 0;
}
