// Splits standard.inc into its headers, and adapts the Toolkit's cuda.h.
#include "toolchain/standard.h"

#include "toolchain/scratch.h"

#include <stdio.h>
#include <string.h>

static const char all[] = {
#include "toolchain/standard.inc.h"
};

#define TITLE "\n//// "

bool tc_standard_next(tc_standard_header *header) {
  const char *title = strstr(header->text ? header->text + header->size : all, TITLE);
  if (!title) return false;
  const char *name = title + strlen(TITLE);
  int length = (int)strcspn(name, "\n");
  snprintf(header->name, sizeof header->name, "%.*s", length, name);
  header->text = name + length + 1;
  const char *end = strstr(name, TITLE);
  header->size = end ? (size_t)(end - header->text) : strlen(header->text);
  return true;
}

bool tc_is_standard_header(const char *name) {
  for (tc_standard_header header = {0}; tc_standard_next(&header);)
    if (strcmp(header.name, name) == 0) return true;
  return false;
}

bool tc_read_driver_header(const char *toolkit, base_text *text) {
  static const char definition[] = "\n#define CUDAAPI\n";
  char path[TC_CACHE_PATH_SIZE];
  snprintf(path, sizeof path, "%s/cuda.h", toolkit);
  base_text whole = {0};
  bool found = tc_read_file(path, &whole) && whole.data;
  const char *at = found ? strstr(whole.data, definition) : NULL;
  size_t before = at ? (size_t)(at - whole.data) + strlen(definition) - 1 : 0;
  base_text_add_bytes(text, whole.data, before);
  if (at) base_text_add(text, " __device__");
  if (found) base_text_add(text, whole.data + before);
  text->failed |= whole.failed;
  base_text_free(&whole);
  return found;
}

void tc_standard_add_key(tc_cache_key *key) { tc_cache_key_add(key, all, sizeof all); }

bool tc_is_host_header(const char *name, size_t length) {
  static const char known[] =
      " ctype.h errno.h fcntl.h getopt.h locale.h mpi.h omp.h pthread.h setjmp.h signal.h "
      "strings.h unistd.h wchar.h windows.h Windows.h any cctype cerrno chrono clocale "
      "condition_variable csignal deque exception filesystem fstream future iomanip ios iosfwd "
      "iostream istream list locale map memory mutex ostream queue random regex set sstream stack "
      "stdexcept string string_view thread typeinfo unordered_map unordered_set valarray vector "
      "bitset conio.h fenv.h io.h process.h ";
  char word[32];
  if (length + 3 > sizeof word) return false;
  snprintf(word, sizeof word, " %.*s ", (int)length, name);
  return strstr(known, word) || strncmp(name, "sys/", 4) == 0 || strncmp(name, "bits/", 5) == 0 ||
         strncmp(name, "GL/", 3) == 0;
}
