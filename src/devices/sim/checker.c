// Gives the simulator's findings and counters in the runtime's terms.
#include "devices/sim/device.h"

#include <string.h>

_Static_assert((int)SIM_COUNTER_COUNT <= (int)RT_MAX_COUNTERS, "a line's counts are copied whole");

static rt_thread_place convert_place(const sim_place *from) {
  rt_thread_place place = {.file = from->file, .line = from->line};
  memcpy(place.block, from->block, sizeof place.block);
  memcpy(place.thread, from->thread, sizeof place.thread);
  return place;
}

static bool get_finding(void *self, size_t n, rt_finding *finding) {
  size_t count;
  const sim_finding *all = sim_findings(((sim_host *)self)->machine, &count);
  if (n >= count) return false;
  *finding = (rt_finding){.kind = sim_kind_names[all[n].kind],
                          .kernel = all[n].kernel,
                          .message = all[n].message,
                          .at = convert_place(&all[n].at),
                          .other = convert_place(&all[n].other),
                          .buffer = all[n].buffer,
                          .index = all[n].index,
                          .count = all[n].count,
                          .is_gap = all[n].kind == SIM_UNCHECKED};
  return true;
}

static bool get_counts(void *self, size_t n, rt_line_counts *line) {
  size_t count;
  const sim_line *all = sim_counters(((sim_host *)self)->machine, &count);
  if (n >= count) return false;
  *line = (rt_line_counts){.kernel = all[n].kernel,
                           .file = all[n].file,
                           .line = all[n].line,
                           .is_built_in = all[n].is_built_in,
                           .counter_count = SIM_COUNTER_COUNT,
                           .names = sim_counter_names};
  memcpy(line->counts, all[n].counts, sizeof all[n].counts);
  return true;
}

static void clear_findings(void *self) { sim_clear_findings(((sim_host *)self)->machine); }

static void clear_counts(void *self) { sim_clear_counters(((sim_host *)self)->machine); }

static const char *keep_text(void *self, const char *text) {
  return sim_intern(((sim_host *)self)->machine, text);
}

const rt_checker sim_host_checker = {get_finding, clear_findings, get_counts, clear_counts,
                                     keep_text};
