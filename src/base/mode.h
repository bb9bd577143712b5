// A thread's float mode and locale. The host may have set any, and Moonwarp works in the standard
// ones: round to nearest, denormals kept, no traps, and a decimal point. So each way in sets the
// host's aside, and each way out, a callback included, puts them back.
#ifndef BASE_MODE_H
#define BASE_MODE_H

#include <fenv.h>
#include <fpu_control.h>
#include <langinfo.h>
#include <locale.h>
#include <stdbool.h>

// What has been set aside. It lies on the stack, and no Lua error may unwind through it.
typedef struct base_mode {
  struct base_mode *outer;
  bool has_floats;
  fenv_t floats;
  locale_t locale; // or 0
} base_mode;

#ifdef __aarch64__
typedef unsigned long base_float_control; // Clang wants the whole register
#else
typedef fpu_control_t base_float_control;
#endif

// It reads the control registers, since every call asks and fegetenv takes as long as a launch.
static inline bool base_floats_are_standard(void) {
#ifdef __x86_64__
  enum { STICKY_FLAGS = 0x3f, STANDARD_MXCSR = 0x1f80 };
  if ((__builtin_ia32_stmxcsr() & ~STICKY_FLAGS) != STANDARD_MXCSR) return false;
#endif
  base_float_control control;
  _FPU_GETCW(control);
  return control == _FPU_DEFAULT;
}

// On aarch64 the default environment leaves alone the bits that C knows nothing of, such as those
// for a default NaN and for halves with no infinity.
static inline void base_make_floats_standard(void) {
  fesetenv(FE_DFL_ENV);
#ifdef __aarch64__
  _FPU_SETCW((base_float_control)_FPU_DEFAULT);
#endif
}

static inline bool base_locale_is_standard(void) { return *nl_langinfo(RADIXCHAR) == '.'; }

// Each sets aside what is not standard: the float mode, or that and the locale.
void base_mode_enter_floats(base_mode *host);
void base_mode_enter(base_mode *host);
void base_mode_leave(const base_mode *host);
// Whether this thread has anything set aside.
bool base_mode_is_aside(void);

// Sets the host's float mode aside until the end of the enclosing block.
#define BASE_STANDARD_FLOATS                                                                       \
  __attribute__((cleanup(base_mode_leave))) base_mode host_mode;                                   \
  base_mode_enter_floats(&host_mode)

// Puts back all that this thread has set aside, for a callback. base_mode_resume undoes that.
void base_mode_suspend(base_mode *ours);
void base_mode_resume(const base_mode *ours);

#endif
