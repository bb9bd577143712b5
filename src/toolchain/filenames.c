// The disguise of a file name: a prefix that makes it absolute, and a stand-in for its quotes.
#include "toolchain/filenames.h"

#include <string.h>

#define PREFIX "/./"
enum { PREFIX_LENGTH = sizeof PREFIX - 1, QUOTE = '\037' };

static bool is_octal(char c) { return c >= '0' && c <= '7'; }

const char *tc_read_literal(const char *at, base_text *value) {
  static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
  base_text_add(value, "");
  for (at++; *at && *at != '"' && *at != '\n';) {
    char c = *at++;
    if (c == '\\' && is_octal(*at)) {
      unsigned code = 0;
      for (int i = 0; i < 3 && is_octal(*at); i++) code = code * 8 + (unsigned)(*at++ - '0');
      c = (char)code;
    } else if (c == '\\' && *at) {
      const char *letter = strchr(letters, *at);
      c = *(letter ? &controls[letter - letters] : at);
      at++;
    }
    base_text_add_bytes(value, &c, 1);
  }
  return at + (*at == '"');
}

static void replace(char *string, char from, char to) {
  for (char *at = string; (at = strchr(at, from));) *at++ = to;
}

typedef struct {
  const char *main_name, *folder;
} origin;

// Copies `text`, passing the first string of each line that starts with `directive` to `change`.
static void rewrite(base_text *out, const char *text, const char *directive,
                    const char *(*change)(base_text *name, const origin *context),
                    const origin *context) {
  const char *copied = text;
  base_text name = {0};
  for (const char *at = text; (at = strstr(at, directive));) {
    const char *start = at;
    while (start > text && (start[-1] == ' ' || start[-1] == '\t')) start--;
    at += strcspn(at, "\"\n");
    if (*at != '"' || (start > text && start[-1] != '\n')) continue;
    base_text_add_bytes(out, copied, (size_t)(at - copied));
    name.length = 0;
    copied = at = tc_read_literal(at, &name);
    const char *changed = name.failed ? NULL : change(&name, context);
    if (changed) base_text_add_c_string(out, changed);
    out->failed |= !changed;
  }
  base_text_add(out, copied);
  base_text_free(&name);
}

static const char *disguise(base_text *name, const origin *context) {
  (void)context;
  replace(name->data, '"', QUOTE);
  base_text_add(name, PREFIX);
  if (name->failed) return NULL;
  memmove(name->data + PREFIX_LENGTH, name->data, name->length - PREFIX_LENGTH);
  memcpy(name->data, PREFIX, PREFIX_LENGTH);
  return name->data;
}

void tc_disguise_names(base_text *out, const char *source) {
  rewrite(out, source, "#line ", disguise, NULL);
}

void tc_disguise_main_name(base_text *out, const char *name, const char *folder) {
  if (!strchr(name, '"') && *folder && !strchr(folder, '"')) return;
  base_text line = {0};
  base_text_add(&line, "#line 1 ");
  base_text_add_c_string(&line, name);
  base_text_add(&line, "\n");
  if (!line.failed) tc_disguise_names(out, line.data);
  out->failed |= line.failed;
  base_text_free(&line);
}

static const char *restore(base_text *name, const origin *context) {
  const char *main_name = context->main_name, *folder = context->folder;
  if (strncmp(name->data, PREFIX, PREFIX_LENGTH) == 0) {
    replace(name->data, QUOTE, '"');
    return name->data + PREFIX_LENGTH;
  }
  if (strcmp(name->data, main_name) == 0 || !*folder) return name->data;
  size_t length = strlen(folder);
  if (length == 1) return strcmp(name->data + 1, main_name) == 0 ? main_name : name->data;
  bool inside = strncmp(name->data, folder, length) == 0 && name->data[length] == '/';
  return inside ? name->data + length + 1 : name->data;
}

void tc_restore_ptx_names(base_text *out, const char *ptx, const char *main_name,
                          const char *folder) {
  rewrite(out, ptx, ".file\t", restore, &(origin){main_name, folder});
}

void tc_restore_log_names(base_text *out, const char *log) {
  base_text_add(out, "");
  for (const char *at = log; *at; at++) {
    size_t digits = *at == '(' ? strspn(at + 1, "0123456789") : 0;
    if ((at == log || at[-1] == '\n') && strncmp(at, PREFIX, PREFIX_LENGTH) == 0) {
      at += PREFIX_LENGTH - 1;
    } else if (digits > 0 && strncmp(at + 1 + digits, "): ", 3) == 0) {
      base_text_printf(out, ":%.*s", (int)digits, at + 1);
      at += digits + 1;
    } else {
      base_text_add_bytes(out, *at == QUOTE ? "\"" : at, 1);
    }
  }
}
