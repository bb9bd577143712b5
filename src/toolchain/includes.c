// Follows #include lines without preprocessing, as NVRTC has no way to list what it read.
// The key gets the contents of every file that a name could mean, and a mark for each place that
// has none, so both an edited header and a new one that hides it make a new key.
#include "toolchain/includes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FILES = 1024, MAX_DEPTH = 64, MAX_HEADER_BYTES = 1 << 28 };

typedef struct {
  tc_cache_key *key;
  const tc_cuda_source *source;
  const char *toolkit;
  int depth, seen_count;
  struct {
    dev_t device;
    ino_t inode;
  } seen[MAX_FILES];
} walk;

static bool scan(walk *w, const char *text, const char *path);

// The value of the option at `index` if it is `brief` or `full`, else NULL.
static const char *option_value(const tc_cuda_source *source, int index, const char *brief,
                                const char *full) {
  const char *option = source->options[index] + strspn(source->options[index], " \t");
  const char *name = strncmp(option, full, strlen(full)) == 0 ? full : brief;
  if (strncmp(option, name, strlen(name)) != 0) return NULL;
  const char *value = option + strlen(name);
  value += strspn(value, "= \t");
  return *value || index + 1 == source->option_count ? value : source->options[index + 1];
}

static bool follow(walk *w, const char *path, size_t size) {
  FILE *file = size < MAX_HEADER_BYTES ? fopen(path, "rbe") : NULL;
  if (!file) return false;
  char *text = malloc(size + 1);
  bool ok = text && fread(text, 1, size, file) == size && w->depth < MAX_DEPTH;
  fclose(file);
  if (ok) {
    text[size] = '\0';
    tc_cache_key_add(w->key, text, size);
    w->depth++;
    ok = scan(w, text, path);
    w->depth--;
  }
  free(text);
  return ok;
}

static bool visit(walk *w, const char *path) {
  struct stat file;
  bool exists = stat(path, &file) == 0 && !S_ISDIR(file.st_mode);
  tc_cache_key_add_string(w->key, exists ? path : NULL);
  if (!exists) return true;
  for (int i = 0; i < w->seen_count; i++) {
    if (w->seen[i].device != file.st_dev || w->seen[i].inode != file.st_ino) continue;
    tc_cache_key_add(w->key, &i, sizeof i);
    return true;
  }
  if (!S_ISREG(file.st_mode) || w->seen_count == MAX_FILES) return false;
  w->seen[w->seen_count].device = file.st_dev;
  w->seen[w->seen_count++].inode = file.st_ino;
  return follow(w, path, (size_t)file.st_size);
}

typedef struct {
  const char *text;
  int length;
} span;

static span whole(const char *string) { return (span){string, (int)strlen(string)}; }

static span folder_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (span){path, (int)(slash - path)} : whole(".");
}

static bool try_folder(walk *w, span folder, span name, bool read) {
  base_text path = {0};
  base_text_printf(&path, "%.*s/%.*s", folder.length, folder.text, name.length, name.text);
  if (!path.failed && !read) tc_cache_key_add_file(w->key, path.data);
  bool ok = !path.failed && (!read || visit(w, path.data));
  base_text_free(&path);
  return ok;
}

// Tries every folder, not just the first that has the name.
static bool include(walk *w, span name, const char *includer) {
  if (name.text[0] == '/')
    return try_folder(w, whole(""), (span){name.text + 1, name.length - 1}, true);
  bool ok = try_folder(w, folder_of(includer), name, true) &&
            try_folder(w, folder_of(w->source->name), name, true) &&
            try_folder(w, whole("."), name, true);
  for (int i = 0; ok && i < w->source->option_count; i++) {
    const char *folder = option_value(w->source, i, "-I", "--include-path");
    if (folder) ok = try_folder(w, whole(folder), name, true);
  }
  return ok && (!w->toolkit || try_folder(w, whole(w->toolkit), name, false));
}

// Whether the word at `at` follows a '#', the end of a comment, a spliced line or "__has_".
static bool may_be_directive(const char *text, const char *at) {
  if (at - text >= 6 && strncmp(at - 6, "__has_", 6) == 0) return true;
  while (at > text && (at[-1] == ' ' || at[-1] == '\t')) at--;
  if (at - text >= 2 && (strncmp(at - 2, "*/", 2) == 0 || strncmp(at - 2, "\\\n", 2) == 0))
    return true;
  return at > text && at[-1] == '#';
}

static bool scan(walk *w, const char *text, const char *path) {
  for (const char *at = text; (at = strstr(at, "include"));) {
    bool directive = may_be_directive(text, at);
    at += strlen("include");
    if (!directive) continue;
    if (strncmp(at, "_next", 5) == 0) at += 5;
    at += strspn(at, " \t(");
    if (*at == ')' || *at == '\n' || *at == '\r') continue; // as in defined(__has_include)
    if (*at != '"' && *at != '<') return false;
    size_t length = strcspn(at + 1, *at == '"' ? "\"\n" : ">\n");
    if (length >= TC_CACHE_PATH_SIZE || !include(w, (span){at + 1, (int)length}, path))
      return false;
  }
  return true;
}

bool tc_add_includes(tc_cache_key *key, const tc_cuda_source *source, const char *toolkit) {
  walk w = {.key = key, .source = source, .toolkit = toolkit};
  for (int i = 0; i < source->option_count; i++) {
    const char *header = option_value(source, i, "-include", "--pre-include");
    if (header && !include(&w, whole(header), source->name)) return false;
  }
  return scan(&w, source->text, source->name);
}
