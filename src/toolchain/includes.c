// Follows #include lines without preprocessing, as NVRTC has no way to list what it read.
//
// The key gets the contents of every file that a name could mean, and a mark for each place that
// has none, so both an edited header and a new one that hides it make a new key. The list of files
// is also the queue of those still to be scanned, so nothing recurses.
#include "toolchain/includes.h"

#include "base/array.h"
#include "toolchain/channel.h"
#include "toolchain/scratch.h"
#include "toolchain/standard.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILES = 4096, MAX_HEADER_BYTES = 1 << 28 };

// Places in the list of files, beside its indices.
enum { NOWHERE = -1, SOURCE = -2 };

typedef struct {
  const char *path, *text; // the text has no byte-order mark
  dev_t device;
  ino_t inode;
  bool had_mark;
} file;

// A header's name where it is asked for.
typedef struct {
  const char *name;
  int includer;  // NOWHERE if it is not written out in an #include, but in an option or a macro
  size_t offset; // of the opening quote or bracket in the includer's text
  int target;    // the file that NVRTC would choose, or NOWHERE
} mention;

struct tc_headers {
  base_arena arena; // for all below
  const char *folder, *source_name;
  BASE_ARRAY(file) files;
  BASE_ARRAY(mention) mentions;
  BASE_ARRAY(const char *) search; // the folders of the -I options
  BASE_ARRAY(const char *) hidden; // standard headers of which the user has a version
  tc_cache_key key;
  bool has_gaps, out_of_memory;
};

// Appends to an array in the arena.
#define ADD(h, array, item)                                                                        \
  do {                                                                                             \
    if (base_array_reserve(&(h)->arena, &(array).items, &(array).capacity, (array).count + 1,      \
                           BASE_ITEM_SIZE(array)))                                                 \
      (array).items[(array).count++] = (item);                                                     \
    else                                                                                           \
      (h)->out_of_memory = true;                                                                   \
  } while (0)

const char *tc_past_mark(const char *text) {
  return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

bool tc_is_wide_text(const char *text, size_t size) {
  return (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0)) ||
         (size >= 4 && memcmp(text, "\0\0\xfe\xff", 4) == 0);
}

const char *tc_option_value(const tc_cuda_source *source, int *index, const char *brief,
                            const char *full) {
  const char *option = source->options[*index] + strspn(source->options[*index], " \t");
  const char *name = strncmp(option, full, strlen(full)) == 0 ? full : brief;
  if (strncmp(option, name, strlen(name)) != 0) return NULL;
  const char *value = option + strlen(name);
  value += strspn(value, "= \t");
  return *value || *index + 1 == source->option_count ? value : source->options[++*index];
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

static const char *keep(tc_headers *h, span text) {
  const char *copy = base_arena_string(&h->arena, text.text, (size_t)text.length);
  h->out_of_memory |= !copy;
  return copy ? copy : "";
}

// Where a name leads from a folder.
typedef struct {
  base_text whole;  // from the root, since the working folder may have changed
  const char *path; // its end, as NVRTC would write it
  struct stat status;
  bool exists;
} place;

static place look(tc_headers *h, span folder, const char *name) {
  place p = {0};
  bool is_relative = *name != '/' && folder.length > 0 && *folder.text != '/';
  if (is_relative && *h->folder) base_text_printf(&p.whole, "%s/", h->folder);
  size_t start = p.whole.length;
  if (*name != '/') base_text_printf(&p.whole, "%.*s/", folder.length, folder.text);
  base_text_add(&p.whole, name);
  h->out_of_memory |= p.whole.failed;
  if (p.whole.failed) return p;
  p.path = p.whole.data + start;
  p.exists = stat(p.whole.data, &p.status) == 0 && !S_ISDIR(p.status.st_mode);
  return p;
}

// NULL if it cannot be read.
static const char *read_text(tc_headers *h, const place *p) {
  size_t size = (size_t)p->status.st_size;
  if (!S_ISREG(p->status.st_mode) || size >= MAX_HEADER_BYTES) return NULL;
  char *text = base_arena_take(&h->arena, size + 1);
  h->out_of_memory |= !text;
  int fd = text ? open(p->whole.data, O_RDONLY | O_CLOEXEC) : -1;
  if (fd < 0) return NULL;
  bool is_whole = tc_read_all(fd, text, size);
  close(fd);
  return is_whole ? text : NULL;
}

static int add_file(tc_headers *h, const place *p) {
  for (uint32_t i = 0; i < h->files.count; i++)
    if (h->files.items[i].device == p->status.st_dev && h->files.items[i].inode == p->status.st_ino)
      return (int)i;
  const char *text = h->files.count < MAX_FILES ? read_text(h, p) : NULL;
  h->has_gaps |= !text;
  if (!text) return NOWHERE;
  size_t size = (size_t)p->status.st_size;
  tc_cache_key_add(&h->key, text, size);
  file found = {keep(h, whole(p->path)), tc_past_mark(text), p->status.st_dev,
                .inode = p->status.st_ino};
  // It is an error only if it is really included.
  if (tc_is_wide_text(text, size))
    found.text = "#error this file is UTF-16 or UTF-32: save it as UTF-8";
  found.had_mark = found.text != text;
  ADD(h, h->files, found);
  return h->out_of_memory ? NOWHERE : (int)h->files.count - 1;
}

static int visit(tc_headers *h, span folder, const char *name) {
  place p = look(h, folder, name);
  int index = p.exists ? add_file(h, &p) : NOWHERE;
  tc_cache_key_add_string(&h->key, p.exists ? p.path : NULL);
  tc_cache_key_add(&h->key, &index, sizeof index);
  base_text_free(&p.whole);
  return index;
}

// NVRTC looks in the folder `beside` for a name in quotes, and then in those of -I. The other
// places count only for the key, in case some version looks there.
static void add_mention(tc_headers *h, mention m, span beside, bool is_quoted) {
  int near = visit(h, beside, m.name);
  m.target = is_quoted || *m.name == '/' ? near : NOWHERE;
  for (uint32_t i = 0; i < h->search.count; i++) {
    int found = visit(h, whole(h->search.items[i]), m.name);
    if (m.target == NOWHERE) m.target = found;
  }
  visit(h, folder_of(h->source_name), m.name);
  visit(h, whole("."), m.name);
  ADD(h, h->mentions, m);
}

// Adds the "name" or <name> at `at`. False if there is none.
static bool add_spelled(tc_headers *h, const char *at, mention m, const char *path) {
  if (*at != '"' && *at != '<') return false;
  size_t length = strcspn(at + 1, *at == '"' ? "\"\n" : ">\n");
  if (length >= TC_CACHE_PATH_SIZE) return false;
  if (at[1 + length] != '"' && at[1 + length] != '>') return true; // the compiler will refuse it
  m.name = keep(h, (span){at + 1, (int)length});
  add_mention(h, m, folder_of(path), *at == '"');
  return true;
}

// Adds what follows each `macro` in `text`, which takes in its #define or -D.
static void add_values(tc_headers *h, const char *text, const char *macro, const char *path) {
  for (const char *at = text; *macro && (at = strstr(at, macro));) {
    at += strlen(macro);
    add_spelled(h, at + strspn(at, " \t="), (mention){.includer = NOWHERE}, path);
  }
}

// For `#include MACRO`. This finds the file only if the macro is plainly a name.
static void follow_macro(tc_headers *h, const tc_cuda_source *source, const char *at,
                         const char *path) {
  const char *macro = keep(h, (span){at, (int)strcspn(at, " \t\r\n/()")});
  h->has_gaps = true;
  add_values(h, source->text, macro, path);
  for (int i = 0; i < source->option_count; i++) add_values(h, source->options[i], macro, path);
  for (uint32_t i = 0; i < h->files.count; i++) add_values(h, h->files.items[i].text, macro, path);
}

// Whether the word at `at` follows a '#', the end of a comment, a spliced line or "__has_".
static bool may_be_directive(const char *text, const char *at) {
  if (at - text >= 6 && strncmp(at - 6, "__has_", 6) == 0) return true;
  while (at > text && (at[-1] == ' ' || at[-1] == '\t')) at--;
  if (at - text >= 3 && strncmp(at - 3, "\\\r\n", 3) == 0) return true;
  if (at - text >= 2 && (strncmp(at - 2, "*/", 2) == 0 || strncmp(at - 2, "\\\n", 2) == 0))
    return true;
  return at > text && at[-1] == '#';
}

static void scan(tc_headers *h, const tc_cuda_source *source, int includer) {
  const char *text =
      includer == SOURCE ? tc_past_mark(source->text) : h->files.items[includer].text;
  const char *path = includer == SOURCE ? source->name : h->files.items[includer].path;
  for (const char *at = text; (at = strstr(at, "include"));) {
    bool directive = may_be_directive(text, at);
    at += strlen("include");
    if (!directive) continue;
    bool is_next = strncmp(at, "_next", 5) == 0;
    if (is_next) at += 5;
    at += strspn(at, " \t(");
    if (*at == ')' || *at == '\n' || *at == '\r') continue; // as in defined(__has_include)
    mention m = {.includer = includer, .offset = (size_t)(at - text)};
    uint32_t added = h->mentions.count;
    if (!add_spelled(h, at, m, path)) follow_macro(h, source, at, path);
    // Which file is the next is left to NVRTC.
    if (is_next && added < h->mentions.count) h->mentions.items[added].target = NOWHERE;
  }
}

static bool is_in(tc_headers *h, span folder, const char *name) {
  place p = look(h, folder, name);
  base_text_free(&p.whole);
  return p.exists;
}

// In a folder of -I, the user's version serves the Toolkit's headers too.
static void find_hidden(tc_headers *h) {
  for (tc_standard_header header = {0}; tc_standard_next(&header);) {
    bool found = false;
    for (uint32_t i = 0; !found && i < h->search.count; i++)
      found = is_in(h, whole(h->search.items[i]), header.name);
    for (uint32_t i = 0; !found && i < h->mentions.count; i++) {
      const mention *m = &h->mentions.items[i];
      found = m->includer == NOWHERE && m->target != NOWHERE && strcmp(m->name, header.name) == 0;
    }
    if (!found) continue;
    tc_cache_key_add_string(&h->key, header.name);
    ADD(h, h->hidden, keep(h, whole(header.name)));
  }
}

// People name the Toolkit's own folder too. What it holds is not theirs, and counts by identity.
static void add_folder(tc_headers *h, const char *folder) {
  place driver = look(h, whole(folder), "cuda.h");
  if (driver.exists && is_in(h, whole(folder), "cuda_runtime_api.h"))
    tc_cache_key_add_file(&h->key, driver.whole.data);
  else
    ADD(h, h->search, keep(h, whole(folder)));
  base_text_free(&driver.whole);
}

// NULL if out of memory.
static tc_headers *read_in(const tc_cuda_source *source, const char *folder) {
  tc_headers *h = calloc(1, sizeof *h);
  if (!h) return NULL;
  h->folder = keep(h, whole(folder));
  h->source_name = keep(h, whole(source->name));
  for (int i = 0; i < source->option_count; i++) {
    const char *value = tc_option_value(source, &i, "-I", "--include-path");
    if (value) add_folder(h, value);
  }
  for (int i = 0; i < source->option_count; i++) {
    const char *value = tc_option_value(source, &i, "-include", "--pre-include");
    if (value)
      add_mention(h, (mention){keep(h, whole(value)), .includer = NOWHERE}, whole("."), true);
  }
  scan(h, source, SOURCE);
  for (uint32_t i = 0; i < h->files.count; i++) scan(h, source, (int)i);
  if (tc_headers_any(h)) find_hidden(h);
  if (!h->out_of_memory) return h;
  tc_headers_free(h);
  return NULL;
}

// A folder that cannot be reached by its name is as good as nameless.
tc_headers *tc_headers_read(const tc_cuda_source *source, base_error *error) {
  char folder[TC_CACHE_PATH_SIZE];
  bool is_named = getcwd(folder, sizeof folder) && access(folder, X_OK) == 0;
  tc_headers *h = read_in(source, is_named ? folder : "");
  if (!h) base_fail_memory(error);
  return h;
}

void tc_headers_free(tc_headers *headers) {
  if (headers) base_arena_free(&headers->arena);
  free(headers);
}

const char *tc_headers_folder(const tc_headers *headers) { return headers->folder; }

bool tc_headers_any(const tc_headers *headers) {
  return headers->mentions.count > 0 || headers->has_gaps;
}

bool tc_headers_may_reach_driver(const tc_headers *headers) {
  for (uint32_t i = 0; i < headers->mentions.count; i++) {
    const mention *m = &headers->mentions.items[i];
    if (m->target == NOWHERE && (strcmp(m->name, "cuda.h") == 0 || !tc_is_standard_header(m->name)))
      return true;
  }
  return headers->has_gaps;
}

bool tc_headers_add_key(const tc_headers *headers, const char *toolkit, tc_cache_key *key) {
  if (!tc_headers_any(headers)) return true;
  tc_cache_key_add(key, &headers->key, sizeof headers->key);
  base_text path = {0};
  for (uint32_t i = 0; toolkit && i < headers->mentions.count; i++) {
    path.length = 0;
    base_text_printf(&path, "%s/%s", toolkit, headers->mentions.items[i].name);
    if (!path.failed) tc_cache_key_add_file(key, path.data);
  }
  bool is_whole = !path.failed && !headers->has_gaps;
  base_text_free(&path);
  return is_whole;
}

uint64_t tc_headers_digest(const tc_headers *headers) {
  tc_cache_key key = {0};
  for (uint32_t i = 0; i < headers->files.count; i++)
    tc_cache_key_add_string(&key, headers->files.items[i].text);
  return key.low;
}

bool tc_headers_are_current(const tc_headers *headers, const tc_cuda_source *source) {
  if (!tc_headers_any(headers)) return true;
  tc_headers *now = read_in(source, headers->folder);
  bool same = now && tc_cache_key_equal(now->key, headers->key);
  tc_headers_free(now);
  return same;
}

bool tc_headers_hide(const tc_headers *headers, const char *standard_name) {
  for (uint32_t i = 0; i < headers->hidden.count; i++)
    if (strcmp(headers->hidden.items[i], standard_name) == 0) return true;
  return false;
}

bool tc_headers_need_memory(const tc_headers *headers) {
  for (uint32_t i = 0; i < headers->mentions.count; i++) {
    const mention *m = &headers->mentions.items[i];
    if (m->target == NOWHERE) continue;
    if (headers->files.items[m->target].had_mark) return true;
    if (tc_is_standard_header(m->name) && !tc_headers_hide(headers, m->name)) return true;
  }
  return false;
}

static void write_path(base_text *out, const char *path) {
  base_text_printf(out, strchr(path, '"') ? "<%s>" : "\"%s\"", path);
}

// An includer's mentions are in the order of its text.
static void write_text(const tc_headers *h, int includer, const char *text, base_text *out) {
  size_t copied = 0;
  for (uint32_t i = 0; i < h->mentions.count; i++) {
    const mention *m = &h->mentions.items[i];
    if (m->includer != includer || m->target == NOWHERE || m->offset < copied) continue;
    base_text_add_bytes(out, text + copied, m->offset - copied);
    write_path(out, h->files.items[m->target].path);
    copied = m->offset + strlen(m->name) + 2;
  }
  base_text_add(out, text + copied);
}

void tc_headers_write_source(const tc_headers *headers, const char *text, base_text *out) {
  write_text(headers, SOURCE, tc_past_mark(text), out);
}

// A name from an option or a macro cannot be rewritten, so it gets a header that passes it on.
static bool needs_forwarding(const tc_headers *h, uint32_t index) {
  const mention *m = &h->mentions.items[index];
  if (m->includer != NOWHERE || m->target == NOWHERE) return false;
  for (const mention *earlier = h->mentions.items; earlier < m; earlier++)
    if (earlier->includer == NOWHERE && earlier->target != NOWHERE &&
        strcmp(earlier->name, m->name) == 0)
      return false;
  return strcmp(m->name, h->files.items[m->target].path) != 0;
}

int tc_headers_put(const tc_headers *headers, base_text *message) {
  base_text text = {0};
  int count = 0;
  for (uint32_t i = 0; i < headers->files.count; i++, count++) {
    text.length = 0;
    write_text(headers, (int)i, headers->files.items[i].text, &text);
    tc_put_string(message, headers->files.items[i].path);
    tc_put_bytes(message, text.data, text.length);
  }
  for (uint32_t i = 0; i < headers->mentions.count; i++) {
    const mention *m = &headers->mentions.items[i];
    if (!needs_forwarding(headers, i)) continue;
    text.length = 0;
    base_text_add(&text, "#include ");
    write_path(&text, headers->files.items[m->target].path);
    tc_put_string(message, m->name);
    tc_put_bytes(message, text.data, text.length);
    count++;
  }
  message->failed |= text.failed;
  base_text_free(&text);
  return count;
}
