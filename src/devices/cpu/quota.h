// The processor time that a container allows the process.
#ifndef DEVICES_CPU_QUOTA_H
#define DEVICES_CPU_QUOTA_H

// The cores' worth of time, rounded up, that the control groups of a process allow it; or 0 if they
// set no limit. `process` is its folder, such as "/proc/self".
long cpu_quota(const char *process);

#endif
