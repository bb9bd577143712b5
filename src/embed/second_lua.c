// Loads a second copy of Lua 5.4's shared library, where the build had no static one to carry.
//
// The first copy's calls of its own functions may go to another Lua's. The second is marked
// DT_SYMBOLIC, so that it looks in itself first. RTLD_DEEPBIND would do as much, but would also
// pass over the host's allocator, and the sanitizers refuse it.
#include "embed/second_lua.h"

#include "toolchain/scratch.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

// The mark takes the place of the soname, which nothing may find this copy by. The file may have
// been replaced since it was loaded, so its offsets are checked.
static bool mark_symbolic(char *bytes, size_t size) {
  const ElfW(Ehdr) *file = (const void *)bytes;
  if (size < sizeof *file || memcmp(bytes, ELFMAG, SELFMAG) != 0 || file->e_phoff > size ||
      file->e_phnum > (size - file->e_phoff) / sizeof(ElfW(Phdr)))
    return false;
  const ElfW(Phdr) *segment = (const void *)(bytes + file->e_phoff);
  for (int i = 0; i < file->e_phnum; i++, segment++) {
    bool is_inside = segment->p_offset <= size && segment->p_filesz <= size - segment->p_offset;
    if (segment->p_type != PT_DYNAMIC || !is_inside) continue;
    ElfW(Dyn) *entry = (void *)(bytes + segment->p_offset);
    for (size_t left = segment->p_filesz / sizeof *entry; left; left--, entry++) {
      if (entry->d_tag != DT_SONAME && entry->d_tag != DT_NULL) continue;
      if (entry->d_tag == DT_NULL && left == 1) return false; // linkers leave spare ones, as a rule
      *entry = (ElfW(Dyn)){.d_tag = DT_SYMBOLIC};
      return true;
    }
  }
  return false;
}

static bool load(const char *path, void *library, base_error *error) {
  *(void **)library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return *(void **)library || base_fail(error, BASE_UNAVAILABLE, "%s", dlerror());
}

void *embed_load_second_lua(const char *path) {
  base_text file = {0};
  base_error error;
  void *library = NULL;
  if (tc_read_file(path, &file) && mark_symbolic(file.data, file.length))
    tc_with_code_file(file.data, file.length, load, &library, &error);
  base_text_free(&file);
  return library;
}
