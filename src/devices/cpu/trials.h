// Finds which of a kernel's two schedules is faster, as it runs. That depends on the data and the
// processor, and both give the same results.
//
// A trial runs a few blocks by each. Neighbouring blocks do similar work, so it counts by the ratio
// of the two times. What the slower schedule loses is a debt, and the next trial waits until that
// is a small share of the time since, so that a kernel whose data changes can change its schedule.
#ifndef DEVICES_CPU_TRIALS_H
#define DEVICES_CPU_TRIALS_H

#include <stdbool.h>

// All zero at first.
typedef struct {
  double lead; // of the second schedule: a moving average of the logarithm of the ratio
  double wait; // seconds until the next trial
  int count;   // of the first few trials
} cpu_trials;

static inline int cpu_trials_best(const cpu_trials *trials) { return trials->lead > 0; }
static inline bool cpu_trial_is_due(const cpu_trials *trials) { return trials->wait <= 0; }
static inline void cpu_trials_pass_time(cpu_trials *trials, double seconds) {
  trials->wait -= seconds;
}

// Takes the time of each schedule.
void cpu_trials_add(cpu_trials *trials, const double seconds[2]);

#endif
