// Sets the host's float mode and locale aside, and puts them back.
#include "base/mode.h"

#include <stddef.h>

// The records of this thread that hold anything, newest first.
static _Thread_local base_mode *newest;

static bool holds_any(const base_mode *mode) { return mode->has_floats || mode->locale; }

static void enter(base_mode *host, bool with_locale) {
  host->has_floats = !base_floats_are_standard();
  if (host->has_floats) {
    fegetenv(&host->floats);
    base_make_floats_standard();
  }
  // glibc's "C" locale is one static object, so this cannot fail and leaves nothing to free.
  bool has_locale = with_locale && !base_locale_is_standard();
  host->locale = has_locale ? uselocale(newlocale(LC_ALL_MASK, "C", 0)) : 0;
  if (!holds_any(host)) return;
  host->outer = newest;
  newest = host;
}

void base_mode_enter_floats(base_mode *host) { enter(host, false); }

void base_mode_enter(base_mode *host) { enter(host, true); }

static void put_back(const base_mode *mode) {
  if (mode->has_floats) fesetenv(&mode->floats);
  if (mode->locale) uselocale(mode->locale);
}

void base_mode_leave(const base_mode *host) {
  if (!holds_any(host)) return;
  put_back(host);
  newest = host->outer;
}

bool base_mode_is_aside(void) { return newest; }

void base_mode_suspend(base_mode *ours) {
  *ours = (base_mode){.outer = newest};
  for (const base_mode *host = newest; host; host = host->outer) {
    if (host->has_floats && !ours->has_floats) {
      ours->has_floats = true;
      fegetenv(&ours->floats);
      fesetenv(&host->floats);
    }
    if (host->locale && !ours->locale) ours->locale = uselocale(host->locale);
  }
  newest = NULL;
}

void base_mode_resume(const base_mode *ours) {
  put_back(ours);
  newest = ours->outer;
}
