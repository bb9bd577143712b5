// b:save and b:show: a buffer as a .npy, PNG or raw file, or as a picture in the terminal.
#include "bind/files.h"

#include "bind/core.h"
#include "formats/npy.h"
#include "formats/picture.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

const char *bind_check_path(lua_State *L, const bind_state *state, int index) {
  if (state->restricted) bind_error(L, "files are not available in restricted mode");
  size_t length = 0;
  luaL_checktype(L, index, LUA_TSTRING);
  const char *path = lua_tolstring(L, index, &length);
  luaL_argcheck(L, strlen(path) == length, index, "a path cannot hold a NUL");
  return path;
}

bool bind_fail_errno(base_error *error) {
  return base_fail(error, BASE_DEVICE, "%s", strerror(errno));
}

int bind_raise_for_file(lua_State *L, const char *verb, const char *path, base_error *error) {
  if (error->status != BASE_FAULT)
    base_fail(error, error->status, "cannot %s '%.1024s': %s", verb, path, error->message);
  return bind_raise(L, error);
}

static double optional_number(lua_State *L, int table, const char *key) {
  int type = lua_getfield(L, table, key);
  double value = type == LUA_TNIL ? NAN : lua_tonumber(L, -1);
  if (type != LUA_TNIL && (type != LUA_TNUMBER || !isfinite(value)))
    bind_error(L, "the picture option '%s' must be a finite number", key);
  lua_pop(L, 1);
  return value;
}

// Leaves a table at `index`, which is the last argument.
static format_picture_style check_style(lua_State *L, int index, const char *const *keys) {
  if (lua_isnoneornil(L, index)) {
    lua_settop(L, index - 1);
    lua_newtable(L);
  }
  luaL_checktype(L, index, LUA_TTABLE);
  bind_check_keys(L, index, "picture option", keys);
  format_picture_style style = {optional_number(L, index, "min"), optional_number(L, index, "max"),
                                FORMAT_COLORMAP_AUTO};
  if (lua_getfield(L, index, "colormap") != LUA_TNIL) {
    const char *name = luaL_tolstring(L, -1, NULL);
    for (int i = 0; format_colormap_names[i]; i++)
      if (strcmp(name, format_colormap_names[i]) == 0) style.colormap = i;
    if (style.colormap == FORMAT_COLORMAP_AUTO)
      bind_error(L, "unknown colormap '%s' (use gray, viridis or heat)", name);
  }
  if (style.colormap != FORMAT_COLORMAP_AUTO && bind_check_buffer(L, 1)->rank == 3)
    bind_warn_at_line(L, "'colormap' is for a buffer with two axes; this one has its own colours");
  return style;
}

typedef struct {
  const rt_view *view;
  enum { FORMAT_NPY, FORMAT_PNG, FORMAT_RAW } format;
  format_picture_style style;
} save_job;

static bool write_elements(const rt_view *view, FILE *file, base_error *error) {
  char *chunk = malloc(BIND_CHUNK_BYTES);
  if (!chunk) return base_fail_memory(error);
  bool ok = true;
  for (uint64_t at = 0; ok && at < view->bytes; at += BIND_CHUNK_BYTES) {
    size_t count = bind_chunk_size(view, at);
    ok = rt_view_read(view, at, chunk, count, error) &&
         (fwrite(chunk, count, 1, file) == 1 || bind_fail_errno(error));
  }
  free(chunk);
  return ok;
}

static bool write_contents(const save_job *job, FILE *file, base_error *error) {
  const rt_view *view = job->view;
  if (job->format == FORMAT_PNG) {
    format_picture image;
    if (!format_picture_render(view, &job->style, &image, error)) return false;
    bool ok = format_picture_write_png(&image, file, error);
    free(image.pixels);
    return ok;
  }
  if (job->format == FORMAT_NPY) {
    char header[256];
    size_t size = format_npy_write(view->dtype, view->rank, view->shape, header);
    if (fwrite(header, size, 1, file) != 1) return bind_fail_errno(error);
  }
  return write_elements(view, file, error);
}

static bool write_and_close(const save_job *job, FILE *file, bool durable, base_error *error) {
  bool ok = write_contents(job, file, error);
  if (ok && (fflush(file) != 0 || (durable && fsync(fileno(file)) != 0)))
    ok = bind_fail_errno(error);
  if (fclose(file) != 0 && ok) ok = bind_fail_errno(error);
  return ok;
}

// Creates a file in the folder of `target`, with the permissions that the umask gives.
static FILE *create_beside(const char *target, char name[static PATH_MAX]) {
  const char *slash = strrchr(target, '/');
  int folder = slash ? (int)(slash + 1 - target) : 0;
  for (int n = 0;; n++) {
    errno = ENAMETOOLONG;
    if (snprintf(name, PATH_MAX, "%.*s.saving-%d-%d", folder, target, getpid(), n) >= PATH_MAX)
      return NULL;
    FILE *file = fopen(name, "wbxe");
    if (file || errno != EEXIST) return file;
  }
}

// Writes a new file and renames it over the old, which a failure therefore leaves whole. A link is
// followed, and a pipe or device is written as it is.
static bool save(const save_job *job, const char *path, base_error *error) {
  char resolved[PATH_MAX], temporary[PATH_MAX];
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    FILE *file = fopen(path, "wbe");
    return file ? write_and_close(job, file, false, error) : bind_fail_errno(error);
  }
  if (exists && (access(path, W_OK) != 0 || !realpath(path, resolved)))
    return bind_fail_errno(error);
  const char *target = exists ? resolved : path;
  FILE *file = create_beside(target, temporary);
  if (!file) return bind_fail_errno(error);
  if (exists) fchmod(fileno(file), old.st_mode & ACCESSPERMS);
  bool ok = write_and_close(job, file, exists, error) &&
            (rename(temporary, target) == 0 || bind_fail_errno(error));
  if (!ok) unlink(temporary);
  return ok;
}

static int save_buffer(lua_State *L) {
  static const char *const keys[] = {"min", "max", "colormap", NULL};
  bind_check_dense(L, 1);
  const char *path = bind_check_path(L, bind_get_state(L), 2), *dot = strrchr(path, '.');
  save_job job = {.format = FORMAT_NPY};
  if (dot && strcasecmp(dot, ".png") == 0)
    job.format = FORMAT_PNG;
  else if (dot && strcasecmp(dot, ".bin") == 0)
    job.format = FORMAT_RAW;
  else if (!dot || strcasecmp(dot, ".npy") != 0)
    return bind_error(L, "cannot save '%s': the name must end in .npy, .png or .bin", path);
  luaL_argcheck(L, job.format == FORMAT_PNG || lua_isnoneornil(L, 3), 3, "only .png takes options");
  job.style = check_style(L, 3, keys);
  job.view = bind_check_buffer(L, 1); // reading the options may have run a metamethod
  base_error error;
  return save(&job, path, &error) ? 0 : bind_raise_for_file(L, "save", path, &error);
}

static int optional_size(lua_State *L, const char *key, int fallback) {
  enum { MAX_CELLS = 1000 };
  double value = optional_number(L, 2, key);
  if (value < 1 || value > MAX_CELLS)
    bind_error(L, "the picture option '%s' must be from 1 to %d", key, MAX_CELLS);
  return isnan(value) ? fallback : (int)value;
}

static int show_buffer(lua_State *L) {
  static const char *const keys[] = {"min", "max", "colormap", "columns", "rows", "color", NULL};
  bind_check_dense(L, 1);
  format_picture_style style = check_style(L, 2, keys);
  struct winsize window = {0};
  bool color = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && !getenv("NO_COLOR");
  int columns = optional_size(L, "columns", window.ws_col ? window.ws_col : 80);
  int rows = optional_size(L, "rows", window.ws_row > 2 ? window.ws_row - 2 : 24);
  if (lua_getfield(L, 2, "color") != LUA_TNIL) color = lua_toboolean(L, -1);
  const rt_output *output = &rt_context_settings(bind_get_state(L)->context)->output;

  format_picture image;
  base_error error;
  if (!format_picture_render(bind_check_buffer(L, 1), &style, &image, &error))
    return bind_raise(L, &error);
  base_text text = {0};
  format_picture_draw(&image, columns, rows, color, &text);
  free(image.pixels);
  bool ok = !text.failed || base_fail_memory(&error);
  if (ok) output->print(output->user, text.data, text.length);
  base_text_free(&text);
  return ok ? 0 : bind_raise(L, &error);
}

void bind_open_files(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", bind_load}, {0}};
  static const luaL_Reg methods[] = {{"save", save_buffer}, {"show", show_buffer}, {0}};
  bind_functions(L, functions);
  bind_add_methods(L, &bind_buffer_type, methods);
}
