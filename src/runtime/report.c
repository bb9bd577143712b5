// Turns what kernels left in a device's report into printed lines and a fault.
#include "runtime/internal.h"

#include <stdio.h>

static const abi_site *find_site(const rt_device *device, const abi_program **last, uint64_t id,
                                 uint64_t site) {
  if (!*last || (*last)->id != id) *last = rt_function_find(device, id);
  return *last && site < (uint64_t)(*last)->site_count ? &(*last)->sites[site] : NULL;
}

static bool print_log(rt_device *device, abi_report *report, base_error *error) {
  const rt_output *output = &device->context->settings.output;
  bool overflowed = report->log_used > ABI_LOG_WORDS;
  size_t end = overflowed ? ABI_LOG_WORDS : report->log_used;
  const abi_program *program = NULL;
  base_text text = {0};
  for (size_t at = 0; at + 2 <= end && report->log[at];) {
    const abi_site *site =
        find_site(device, &program, (uint64_t)report->log[at], (uint64_t)report->log[at + 1]);
    if (!site) break;
    at += 2;
    at += abi_site_format(site, report->log + at, end - at, &text);
    base_text_add(&text, "\n");
  }
  report->log_used = 0;
  bool failed = text.failed;
  if (!failed && text.length) output->print(output->user, text.data, text.length);
  base_text_free(&text);
  if (overflowed)
    output->warn(output->user, "kernels printed more than the 1 MiB of values that a device holds "
                               "between waits; the rest was dropped");
  return !failed || base_fail_memory(error);
}

static bool fail_with_fault(const rt_device *device, const abi_report *report, base_error *error) {
  const abi_program *program = NULL;
  const abi_site *site = find_site(device, &program, report->program, report->site);
  if (!site) return base_fail(error, BASE_FAULT, "a kernel overwrote the device's fault report");
  base_text text = {0};
  abi_site_format(site, report->values, 2, &text);
  base_fail(error, BASE_FAULT, "%.1500s (block %u,%u,%u thread %u,%u,%u)",
            text.data && !text.failed ? text.data : "a fault (no memory to say more)",
            report->block[0], report->block[1], report->block[2],
            abi_blamed_thread(&program->tiling, report->thread[0]), report->thread[1],
            report->thread[2]);
  base_text_free(&text);
  bool stripped = site->line == 0; // so that there is no place, and the message has "?:0:"
  if (stripped) return base_fail(error, BASE_FAULT, "%s:0: %s", site->file, error->message);
  return base_fail_at(error, BASE_FAULT, site->file, site->line, "%s", error->message);
}

bool rt_report_collect(rt_device *device, base_error *error) {
  abi_report *report = device->report;
  bool printed = !report->log_used || print_log(device, report, error);
  uint32_t stop = __atomic_exchange_n(&report->stop, 0, __ATOMIC_SEQ_CST);
  if (stop == ABI_STOP_FAULT) return fail_with_fault(device, report, error);
  return stop ? base_fail(error, BASE_INTERRUPTED, "interrupted") : printed;
}
