// Progress on a terminal, in the control sequences of a VT100.
#include "base/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_RIGHT "\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static bool is_watched(void) {
  const char *kind = getenv("TERM");
  if (!isatty(STDERR_FILENO) || (kind && strcmp(kind, "dumb") == 0)) return false;
  pid_t foreground = tcgetpgrp(STDERR_FILENO); // -1 for a terminal that does not control us
  return foreground < 0 || foreground == getpgrp();
}

static void show(const char *before, const char *text, const char *after) {
  if (!is_watched()) return;
  char line[80] = "";
  for (size_t i = 0; text[i] && i + 1 < sizeof line; i++)
    line[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
  fprintf(stderr, "%s%s%s", before, line, after);
  fflush(stderr);
}

void base_progress_line(const char *text) { show("\r" ERASE_RIGHT, text, ""); }

void base_progress_note(const char *text) {
  if (*text)
    show(ERASE_RIGHT SAVE_CURSOR WRAP_OFF " ", text, WRAP_ON RESTORE_CURSOR);
  else
    show(ERASE_RIGHT, "", "");
}
