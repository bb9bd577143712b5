// Compares our declarations of CUDA with the Toolkit's headers: prototypes, symbols, layouts,
// constants and launch attributes.
#include "cuda/check.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#endif

#if defined(CUDA_VERSION) && CUDA_VERSION >= 13000
#include "runtime/launch.h"

#define SPELL(name) #name
#define EXPAND(name) SPELL(name)

extern const long our_facts[];

static void check_facts(void) {
  const long *ours = our_facts;
#define FACT(expression) check((long)(expression) == *ours++, #expression, __FILE__, __LINE__);
#include "cuda/facts.def"
}

// cuda.h turns a name into its current symbol by a macro.
static bool is_current(const char *ours, const char *current) {
  return strcmp(ours, current) == 0 ||
         (strcmp(ours, "cuEventElapsedTime") == 0 && strcmp(current, "cuEventElapsedTime_v2") == 0);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CHECK_PROTOTYPE(result, name, parameters)                                                  \
  check(__builtin_types_compatible_p(__typeof__(name), result parameters), #name, __FILE__,        \
        __LINE__);
// NOLINTEND(bugprone-macro-parentheses)

static void check_calls(void) {
#define CALL(name, suffix, since, parameters)                                                      \
  CHECK_PROTOTYPE(CUresult, name, parameters)                                                      \
  check(is_current(#name suffix, EXPAND(name)), #name suffix, __FILE__, __LINE__);
#include "devices/cuda/calls.def"
#define CALL(name, parameters) CHECK_PROTOTYPE(nvrtcResult, name, parameters)
#include "toolchain/nvrtc_calls.def"
#define CALL(name, parameters) CHECK_PROTOTYPE(cublasStatus_t, name, parameters)
#include "devices/cuda/blas_calls.def"
}

// Values that we write through another member of the union.
#define SAME_PLACE(theirs, ours)                                                                   \
  CHECK(offsetof(CUlaunchAttributeValue, theirs) == offsetof(CUlaunchAttributeValue, ours) &&      \
        sizeof((CUlaunchAttributeValue *)0)->theirs == sizeof((CUlaunchAttributeValue *)0)->ours)

static void check_shared_members(void) {
  SAME_PLACE(cooperative, priority);
  SAME_PLACE(clusterSchedulingPolicyPreference, priority);
  SAME_PLACE(programmaticStreamSerializationAllowed, priority);
  SAME_PLACE(memSyncDomain, priority);
  SAME_PLACE(deviceUpdatableKernelNode.deviceUpdatable, priority);
  SAME_PLACE(sharedMemCarveout, priority);
  SAME_PLACE(nvlinkUtilCentricScheduling, priority);
  SAME_PLACE(preferredClusterDim, clusterDim);
  SAME_PLACE(launchCompletionEvent.event, programmaticEvent.event);
  SAME_PLACE(launchCompletionEvent.flags, programmaticEvent.flags);
}

// The switch has no default, so a new attribute in cuda.h is a compiler warning.
static int attribute_for(CUlaunchAttributeID id) {
#define KEY(theirs, ours)                                                                          \
  case CU_LAUNCH_ATTRIBUTE_##theirs: return RT_ATTRIBUTE_##ours
  switch (id) {
    KEY(ACCESS_POLICY_WINDOW, access_window);
    KEY(COOPERATIVE, cooperative);
    KEY(CLUSTER_DIMENSION, cluster);
    KEY(CLUSTER_SCHEDULING_POLICY_PREFERENCE, cluster_scheduling);
    KEY(PROGRAMMATIC_STREAM_SERIALIZATION, programmatic_serialization);
    KEY(PROGRAMMATIC_EVENT, programmatic_event);
    KEY(PRIORITY, priority);
    KEY(MEM_SYNC_DOMAIN_MAP, sync_domain_map);
    KEY(MEM_SYNC_DOMAIN, sync_domain);
    KEY(PREFERRED_CLUSTER_DIMENSION, preferred_cluster);
    KEY(LAUNCH_COMPLETION_EVENT, completion_event);
    KEY(DEVICE_UPDATABLE_KERNEL_NODE, device_updatable);
    KEY(PREFERRED_SHARED_MEMORY_CARVEOUT, shared_carveout);
    KEY(NVLINK_UTIL_CENTRIC_SCHEDULING, nvlink_scheduling);
  case CU_LAUNCH_ATTRIBUTE_IGNORE:
  case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY: break; // for streams alone
  }
  return -1;
}

static void check_attributes(void) {
  int known = 0;
  for (int id = 0; id < 64; id++) known += attribute_for(id) >= 0;
  CHECK(known == RT_ATTRIBUTE_COUNT);
#define ATTRIBUTE(key, id, ...) CHECK(attribute_for(id) == RT_ATTRIBUTE_##key);
#include "runtime/attributes.def"
  // A choice is passed as its word's place.
  CHECK(CU_ACCESS_PROPERTY_NORMAL == 0 && CU_ACCESS_PROPERTY_STREAMING == 1);
  CHECK(CU_CLUSTER_SCHEDULING_POLICY_SPREAD == 1);
  CHECK(CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING == 2);
  CHECK(CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE == 1);
}

int main(void) {
  check_facts();
  check_calls();
  check_shared_members();
  check_attributes();
  return failures > 0;
}
#else
int main(void) {
  puts("the headers of CUDA 13 are not installed");
  return SKIPPED;
}
#endif
