// Compile errors: the place, the source line where it can be read, and the calls that led there.
#include "compiler/front/front.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { QUOTE_BYTES = 160, MAX_CALLS_SHOWN = 8 };

const char *front_place(front *f, ir_location location) {
  if (location.line <= 0) return ir_format(f->kernel, "%s:?", location.file);
  return ir_format(f->kernel, "%s:%d", location.file, location.line);
}

// A chunk's name is a path after '@', a label after '=', and otherwise its own text.
static FILE *open_source(const front *f, const char *source) {
  struct stat status;
  if (source[0] == '=') return NULL;
  if (source[0] != '@') return fmemopen((void *)source, strlen(source), "r");
  if (f->kernel->request->no_files || stat(source + 1, &status) || !S_ISREG(status.st_mode))
    return NULL;
  return fopen(source + 1, "re");
}

static void quote_line(const front *f, const char *source, int line, char quote[QUOTE_BYTES]) {
  FILE *file = line > 0 ? open_source(f, source) : NULL;
  size_t length = 0;
  for (int c = 0; file && (c = getc(file)) != EOF && c != LUA_SIGNATURE[0] && line > 0;) {
    if (c == '\n')
      line--;
    else if (line == 1 && c != '\r' && (length || c > ' ') && length < QUOTE_BYTES - 1)
      quote[length++] = (char)c;
  }
  quote[length] = '\0';
  if (file) fclose(file);
}

static const char *compose_cause(front *f, const char *format, va_list args) {
  ir_kernel *kernel = f->kernel;
  const char *message = ir_vformat(kernel, format, args);
  if (!f->frame) return message;
  char quote[QUOTE_BYTES];
  quote_line(f, f->frame->blamed->code->source, f->location.line, quote);
  if (quote[0]) message = ir_format(kernel, "%s\n    %s", message, quote);
  bool in_script = !front_is_built_in(f->frame->blamed); // so the library's calls of it are noise
  int shown = 0;
  for (const front_frame *frame = f->frame->blamed->caller; frame; frame = frame->caller) {
    frame = frame->blamed;
    if (in_script && front_is_built_in(frame)) continue;
    ir_location call = {frame->code->file, frame->code->code[frame->at].line};
    if (shown < MAX_CALLS_SHOWN || !frame->caller)
      message = ir_format(kernel, "%s\n  called from %s", message, front_place(f, call));
    else if (shown == MAX_CALLS_SHOWN)
      message = ir_format(kernel, "%s\n  ...", message);
    shown++;
  }
  return message;
}

static const front_refusal *compose(front *f, const char *format, va_list args) {
  front_refusal *refusal = IR_NEW(f->kernel, front_refusal, 1);
  *refusal = (front_refusal){.location = f->location, .cause = compose_cause(f, format, args)};
  return refusal;
}

void front_fail(front *f, const front_refusal *refusal) {
  ir_fail_at(f->kernel, BASE_COMPILE, refusal->location, refusal->cause);
}

void front_refuse(front *f, const char *format, ...) {
  va_list args;
  va_start(args, format);
  if (!f->refusal) f->refusal = compose(f, format, args);
  va_end(args);
  if (f->recover) longjmp(*f->recover, 1);
  front_fail(f, f->refusal);
}

void front_give_up(front *f, const char *format, ...) {
  va_list args;
  va_start(args, format);
  const front_refusal *refusal = compose(f, format, args);
  va_end(args);
  front_fail(f, refusal);
}
