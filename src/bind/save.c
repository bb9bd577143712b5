// b:save and mw.save: a buffer as a .npy, PNG or raw file, and a table of them as one archive.
#include "bind/files.h"

#include "bind/core.h"
#include "formats/archive.h"
#include "formats/npy.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  enum { SAVE_NPY, SAVE_PNG, SAVE_RAW, SAVE_NPZ, SAVE_SAFETENSORS, SAVE_UNKNOWN } format;
  const rt_view *view;        // for b:save
  format_picture_style style; // for a PNG
  bool is_exact;              // likewise
  format_member *members;     // for mw.save
  size_t count;
} save_job;

static save_job start_job(const char *path) {
  static const char *const endings[] = {".npy", ".png", ".bin", ".npz", ".safetensors"};
  save_job job = {0};
  while (job.format < SAVE_UNKNOWN && !format_has_ending(path, endings[job.format])) job.format++;
  return job;
}

static bool is_archive(const save_job *job) {
  return job->format == SAVE_NPZ || job->format == SAVE_SAFETENSORS;
}

static bool write_picture(save_job *job, FILE *file, base_error *error) {
  if (job->is_exact) return format_png_write_exact(job->view, file, error);
  format_picture image;
  if (!format_picture_render(job->view, &job->style, &image, error)) return false;
  bool ok = format_picture_write_png(&image, file, error);
  free(image.pixels);
  return ok;
}

static bool write_contents(save_job *job, FILE *file, base_error *error) {
  switch (job->format) {
  case SAVE_NPY: return format_npy_write(job->view, file, error);
  case SAVE_PNG: return write_picture(job, file, error);
  case SAVE_NPZ: return format_npz_write(job->members, job->count, file, error);
  case SAVE_SAFETENSORS: return format_safetensors_write(job->members, job->count, file, error);
  default: return format_write_elements(job->view, file, error);
  }
}

static bool write_and_close(save_job *job, FILE *file, bool durable, base_error *error) {
  bool ok = write_contents(job, file, error);
  if (ok && (fflush(file) != 0 || (durable && fsync(fileno(file)) != 0)))
    ok = format_fail_errno(error);
  if (fclose(file) != 0 && ok) ok = format_fail_errno(error);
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

// The name at the end of any links from `path`, which no file need have. False with errno set.
static bool follow_links(const char *path, char name[static PATH_MAX]) {
  enum { MOST_LINKS = 40 }; // as in Linux
  char link[PATH_MAX];
  size_t kept = 0;
  for (int links = 0; links <= MOST_LINKS; links++) {
    errno = ENAMETOOLONG;
    if (strlen(path) >= PATH_MAX - kept) return false;
    memcpy(name + kept, path, strlen(path) + 1);
    ssize_t length = readlink(name, link, sizeof link - 1);
    if (length < 0) return errno == EINVAL || errno == ENOENT;
    link[length] = '\0';
    path = link;
    const char *slash = strrchr(name, '/');
    kept = slash && link[0] != '/' ? (size_t)(slash + 1 - name) : 0; // the link's own folder
  }
  errno = ELOOP;
  return false;
}

// Writes a new file and renames it over the old, which a failure therefore leaves whole. A link is
// followed, even to a file that is not there yet, and a pipe or device is written as it is.
static bool save(save_job *job, const char *path, base_error *error) {
  char target[PATH_MAX], temporary[PATH_MAX];
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    FILE *file = fopen(path, "wbe");
    return file ? write_and_close(job, file, false, error) : format_fail_errno(error);
  }
  bool has_target = exists ? access(path, W_OK) == 0 && realpath(path, target)
                           : errno == ENOENT && follow_links(path, target);
  if (!has_target) return format_fail_errno(error);
  FILE *file = create_beside(target, temporary);
  if (!file) return format_fail_errno(error);
  if (exists) fchmod(fileno(file), old.st_mode & ACCESSPERMS);
  bool ok = write_and_close(job, file, exists, error) &&
            (rename(temporary, target) == 0 || format_fail_errno(error));
  if (!ok) unlink(temporary);
  return ok;
}

// Reads the options at 3.
static void check_picture_options(lua_State *L, save_job *job) {
  static const char *const keys[] = {"min", "max", "colormap", "exact", NULL};
  job->style = bind_check_style(L, 3, keys);
  job->is_exact = bind_flag_field(L, 3, "exact", false);
  const char *scaling = NULL;
  if (job->style.colormap != FORMAT_COLORMAP_AUTO) scaling = "colormap";
  if (!isnan(job->style.max)) scaling = "max";
  if (!isnan(job->style.min)) scaling = "min";
  if (job->is_exact && scaling)
    bind_error(L, "'exact' writes the samples as they are, so it takes no '%s'", scaling);
}

int bind_buffer_save(lua_State *L) {
  bind_check_buffer(L, 1);
  const char *path = bind_check_path(L, bind_get_state(L), 2);
  save_job job = start_job(path);
  if (is_archive(&job) || job.format == SAVE_UNKNOWN)
    return bind_error(L, "cannot save '%s': the name must end in .npy, .png or .bin%s", path,
                      is_archive(&job) ? "; for this format, use mw.save(path, {name = b})" : "");
  luaL_argcheck(L, job.format == SAVE_PNG || lua_isnoneornil(L, 3), 3, "only .png takes options");
  check_picture_options(L, &job);
  base_error error;
  // Reading the options may have run a metamethod, so the buffer is checked again.
  job.view = job.format == SAVE_PNG ? bind_check_picture(L, &job.style, job.is_exact, &error)
                                    : bind_check_readable(L, 1);
  if (!job.view || !save(&job, path, &error)) return bind_raise_for_file(L, "save", path, &error);
  if (job.style.clipped_16_bits)
    bind_warn_at_line(L, BIND_CLIPPING_WARNING ", or exact = true to keep all 16 bits");
  return 0;
}

// Pushes a list of the names and buffers in the table at 2, in turn. Returns how many pairs it has.
static size_t push_members(lua_State *L) {
  if (!lua_istable(L, 2))
    bind_error(L, "mw.save takes a table of buffers by name, got %s", bind_push_found(L, 2));
  if (luaL_getmetafield(L, 2, "__pairs") != LUA_TNIL)
    bind_error(L, "mw.save takes a plain table, and this one has __pairs");
  lua_newtable(L);
  int list = lua_gettop(L), key = list + 1, value = list + 2;
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, 2); count++) {
    if (lua_type(L, key) != LUA_TSTRING)
      bind_error(L, "mw.save needs a string as each buffer's name, got %s",
                 bind_push_found(L, key));
    const char *name = bind_check_text(L, key, "a buffer's name");
    if (!bind_test_buffer(L, value))
      bind_error(L, "mw.save takes only buffers, and '%s' is %s", name, bind_push_found(L, value));
    if (count == FORMAT_MAX_ARRAYS)
      bind_error(L, "mw.save takes at most %d buffers", FORMAT_MAX_ARRAYS);
    lua_rawseti(L, list, 2 * count + 2);
    lua_pushvalue(L, key);
    lua_rawseti(L, list, 2 * count + 1);
  }
  return (size_t)count;
}

int bind_save(lua_State *L) {
  const char *path = bind_check_path(L, bind_get_state(L), 1);
  save_job job = start_job(path);
  if (!is_archive(&job))
    return bind_error(L, "cannot save '%s': the name must end in .npz or .safetensors%s", path,
                      job.format == SAVE_UNKNOWN ? "" : "; for this format, use b:save(path)");
  job.count = push_members(L);
  int list = lua_gettop(L);
  job.members = lua_newuserdatauv(L, job.count * sizeof *job.members, 0);
  for (size_t i = 0; i < job.count; i++) {
    lua_rawgeti(L, list, 2 * (lua_Integer)i + 1);
    lua_rawgeti(L, list, 2 * (lua_Integer)i + 2);
    job.members[i] = (format_member){lua_tostring(L, -2), bind_check_readable(L, lua_gettop(L))};
    lua_rawseti(L, list, 2 * (lua_Integer)i + 2);
    lua_pop(L, 1);
  }
  // Making one readable may have run a finalizer that freed another.
  for (size_t i = 0; i < job.count; i++) {
    const char *problem = bind_buffer_problem(job.members[i].view);
    if (problem) bind_error(L, "the buffer %s", problem);
  }
  base_error error;
  return save(&job, path, &error) ? 0 : bind_raise_for_file(L, "save", path, &error);
}
