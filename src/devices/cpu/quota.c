// Reads the CPU quota of a process's control groups, of either version.
//
// The file `cgroup` names the process's group in each hierarchy, and `mountinfo` says which part of
// each hierarchy is mounted where. Every group from the process's own up to the top of the mount
// may have a quota, and the smallest one binds.
#include "devices/cpu/quota.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *root; // the group that is at the top of the mount
  const char *point;
  bool is_version_2;
} mount;

static FILE *open_in(const char *folder, const char *name) {
  char path[PATH_MAX];
  bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
  return fits ? fopen(path, "re") : NULL;
}

// The first two numbers in a file. One that is absent, or is "max", is 0.
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
  char text[64] = "", *rest = NULL;
  FILE *file = open_in(folder, name);
  if (file && !fgets(text, sizeof text, file)) *text = '\0';
  if (file) fclose(file);
  numbers[0] = strtol(text, &rest, 10);
  numbers[1] = strtol(rest, NULL, 10);
}

static long quota_of_group(const char *folder, bool is_version_2) {
  long limit[2], period[2];
  read_numbers(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", limit);
  if (limit[0] <= 0) return 0;
  if (!is_version_2) read_numbers(folder, "cpu.cfs_period_us", period);
  long each = is_version_2 ? limit[1] : period[0];
  return each > 0 ? (limit[0] - 1) / each + 1 : 0;
}

static long tighter(long a, long b) { return !a || (b && b < a) ? b : a; }

static bool lists_cpu(char *names) {
  for (const char *name; (name = strsep(&names, ","));)
    if (strcmp(name, "cpu") == 0) return true;
  return false;
}

// The rest of `group`'s path below `root`, or NULL if it lies elsewhere.
static const char *path_below(const char *group, const char *root) {
  size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
  bool is_within = strncmp(group, root, length) == 0 && (!group[length] || group[length] == '/');
  return is_within ? group + length : NULL;
}

static long quota_up_from(const mount *at, const char *below) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s%s", at->point, below);
  size_t top = strnlen(at->point, sizeof folder - 1);
  long least = quota_of_group(folder, at->is_version_2);
  for (char *slash; (slash = strrchr(folder + top, '/'));) {
    *slash = '\0';
    least = tighter(least, quota_of_group(folder, at->is_version_2));
  }
  return least;
}

// A line of `cgroup` is "number:controllers:group". Version 2 lists no controllers.
static long quota_in_mount(const char *process, const mount *at) {
  FILE *groups = open_in(process, "cgroup");
  if (!groups) return 0;
  long least = 0;
  for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
    char *group = line;
    line[strcspn(line, "\n")] = '\0';
    strsep(&group, ":");
    char *controllers = strsep(&group, ":");
    if (!group || !(at->is_version_2 ? !*controllers : lists_cpu(controllers))) continue;
    const char *below = path_below(group, at->root);
    if (below) least = quota_up_from(at, below);
  }
  fclose(groups);
  return least;
}

// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
static const char *unescape(char *path) {
  char *to = path;
  for (const char *from = path; *from; to++) {
    bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
    *to = (char)(is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') : *from);
    from += is_escape ? 4 : 1;
  }
  *to = '\0';
  return path;
}

// A line is "id parent device root point options... - type source options".
static bool read_mount(char *line, mount *at) {
  line[strcspn(line, "\n")] = '\0';
  char *tail = strstr(line, " - ");
  if (!tail) return false;
  *tail = '\0';
  tail += 3;
  for (int skipped = 0; skipped < 3; skipped++) strsep(&line, " ");
  char *root = strsep(&line, " "), *point = strsep(&line, " ");
  const char *type = strsep(&tail, " ");
  strsep(&tail, " ");
  if (!point) return false;
  *at = (mount){unescape(root), unescape(point), strcmp(type, "cgroup2") == 0};
  return at->is_version_2 || (strcmp(type, "cgroup") == 0 && lists_cpu(tail));
}

long cpu_quota(const char *process) {
  FILE *mounts = open_in(process, "mountinfo");
  if (!mounts) return 0;
  long least = 0;
  mount at;
  for (char line[PATH_MAX]; fgets(line, sizeof line, mounts);)
    if (read_mount(line, &at)) least = tighter(least, quota_in_mount(process, &at));
  fclose(mounts);
  return least;
}
