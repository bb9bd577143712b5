// The choice between two schedules, with made-up times.
#include "cuda/check.h"
#include "devices/cpu/trials.h"

// Runs so many chunks, and returns the time that they took.
static double run(cpu_trials *trials, int chunks, double first, double second) {
  const double seconds[2] = {first, second};
  double total = 0;
  while (chunks--) {
    if (cpu_trial_is_due(trials)) {
      cpu_trials_add(trials, seconds);
      total += first + second;
      chunks -= chunks > 0;
    } else {
      cpu_trials_pass_time(trials, seconds[cpu_trials_best(trials)]);
      total += seconds[cpu_trials_best(trials)];
    }
  }
  return total;
}

int main(void) {
  cpu_trials trials = {0};
  CHECK(cpu_trials_best(&trials) == 0);
  run(&trials, 10, 3, 1);
  CHECK(cpu_trials_best(&trials) == 1);

  // Trials lose little, however slow the other schedule is.
  CHECK(run(&trials, 100000, 20, 1) < 1.03 * 100000);

  // One interrupted trial changes nothing.
  cpu_trials_add(&trials, (double[]){1, 1000});
  CHECK(cpu_trials_best(&trials) == 1 && cpu_trial_is_due(&trials));

  // New data does.
  run(&trials, 200, 1, 2);
  CHECK(cpu_trials_best(&trials) == 0);

  // A clock that has not moved is no evidence.
  cpu_trials_add(&trials, (double[]){1, 0});
  CHECK(cpu_trials_best(&trials) == 0);
  return failures > 0;
}
