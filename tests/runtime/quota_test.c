// The CPU quota of a container, read from imitations of /proc and of the control groups' files.
#include "cuda/check.h"
#include "devices/cpu/quota.h"

#include <sys/stat.h>

static void put(const char *path, const char *text) {
  char folder[256];
  for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
    snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
    mkdir(folder, 0700);
  }
  FILE *file = fopen(path, "w");
  NEED(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void version_2(void) {
  put("two/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                       "30 20 0:26 / uni\\040fied rw shared:4 - cgroup2 cgroup2 rw\n");
  put("two/cgroup", "0::/pod/app\n");
  CHECK(cpu_quota("two") == 0);
  put("uni fied/pod/app/cpu.max", "max 100000\n");
  CHECK(cpu_quota("two") == 0);
  put("uni fied/pod/app/cpu.max", "250000 100000\n");
  CHECK(cpu_quota("two") == 3);
  put("uni fied/pod/cpu.max", "800000 100000\n");
  CHECK(cpu_quota("two") == 3);
  put("uni fied/pod/cpu.max", "100000 50000\n");
  CHECK(cpu_quota("two") == 2);
  put("uni fied/cpu.max", "5000 100000\n");
  CHECK(cpu_quota("two") == 1);
  put("two/cgroup", "0::/\n"); // as in a container with a namespace of its own
  CHECK(cpu_quota("two") == 1);
}

// As in Docker, the mount starts at the container's own group.
static void version_1(void) {
  put("one/mountinfo", "31 20 0:27 /docker/a set rw - cgroup cgroup rw,cpuset\n"
                       "32 20 0:28 /docker/a cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  put("one/cgroup", "5:cpuset:/docker/a/other\n4:cpu,cpuacct:/docker/a/job\n0::/\n");
  static const char *const files[][2] = {
      {"set/job/cpu.cfs_quota_us", "1\n"},   {"set/job/cpu.cfs_period_us", "1\n"},
      {"cpu/other/cpu.cfs_quota_us", "1\n"}, {"cpu/other/cpu.cfs_period_us", "1\n"},
      {"cpu/job/cpu.cfs_quota_us", "-1\n"},  {"cpu/job/cpu.cfs_period_us", "100000\n"},
      {"cpu/cpu.cfs_quota_us", "-1\n"},      {"cpu/cpu.cfs_period_us", "100000\n"},
  };
  for (size_t i = 0; i < sizeof files / sizeof *files; i++) put(files[i][0], files[i][1]);
  CHECK(cpu_quota("one") == 0);
  put("cpu/cpu.cfs_quota_us", "400000\n");
  CHECK(cpu_quota("one") == 4);
  put("cpu/job/cpu.cfs_quota_us", "200000\n");
  CHECK(cpu_quota("one") == 2);
  put("one/cgroup", "4:cpu,cpuacct:/docker/ab\n");
  CHECK(cpu_quota("one") == 0);
}

int main(void) {
  enter_scratch();
  CHECK(cpu_quota("nowhere") == 0);
  put("odd/mountinfo", "\n - \n1 2 - cgroup2\n1 2 3 / odd - cgroup\n1 2 3 / odd - cgroup2\n");
  put("odd/cgroup", "\n0\n0:\n0::/\n");
  put("odd/cpu.max", "5 0\n");
  CHECK(cpu_quota("odd") == 0);
  version_2();
  version_1();
  return failures > 0;
}
