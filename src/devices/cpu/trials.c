// The arithmetic of trials.
#include "devices/cpu/trials.h"

#include <math.h>

enum { FREE_TRIALS = 4 }; // the first ones meet cold caches, so they follow each other at once

static const double SHARE = 0.02;        // of a kernel's time that trials may lose
static const double WEIGHT = 0.25;       // of the latest trial
static const double MOST_SURPRISE = 0.7; // a trial may have been interrupted, so it counts no more

void cpu_trials_add(cpu_trials *trials, const double seconds[2]) {
  if (!(seconds[0] > 0 && seconds[1] > 0)) return;
  double lead = fmin(fmax(log(seconds[0] / seconds[1]), -MOST_SURPRISE), MOST_SURPRISE);
  trials->lead += WEIGHT * (lead - trials->lead);
  bool confirms = (lead > 0) == (trials->lead > 0);
  bool is_free = trials->count < FREE_TRIALS || !confirms;
  trials->count += trials->count < FREE_TRIALS;
  trials->wait = is_free ? 0 : fabs(seconds[0] - seconds[1]) / SHARE;
}
