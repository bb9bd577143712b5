// An application to ship: it finds the edges in a PGM image, on a machine that has no compiler.
//   moonwarp --pack edges.pack --arch sm_80,sm_90,x86-64-v3 edges.lua
//   cc edges.c $(pkg-config --cflags --libs moonwarp) -o edges
//   ./edges edges.lua edges.pack < in.pgm > out.pgm
// Built with -DBUILT_IN, in the folder of those two files, it holds them and takes no arguments.
#include <moonwarp.h>

#include <stdio.h>
#include <stdlib.h>

#ifdef BUILT_IN

#define INCLUDE(name, file)                                                                        \
  __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n" #name "_end:\n.popsection");   \
  extern const char name[], name##_end[]

INCLUDE(script, "edges.lua");
INCLUDE(pack, "edges.pack");

#define USAGE "edges"
enum { LEAST_ARGUMENTS = 0, MOST_ARGUMENTS = 0 };

static bool load(mw_state *state, char **paths) {
  (void)paths;
  return mw_use_pack_memory(state, pack, (size_t)(pack_end - pack)) == MW_OK &&
         mw_load(state, "edges", script, (size_t)(script_end - script)) == MW_OK;
}

#else

#define USAGE "edges SCRIPT [PACK]"
enum { LEAST_ARGUMENTS = 1, MOST_ARGUMENTS = 2 };

static bool load(mw_state *state, char **paths) {
  return (!paths[1] || mw_use_pack(state, paths[1]) == MW_OK) &&
         mw_load_file(state, paths[0]) == MW_OK;
}

#endif

// Reads a binary PGM with 8 bits to a pixel, and no comments. The caller frees `image->data`.
static bool read_image(mw_array *image) {
  unsigned short columns, rows;
  unsigned short most;
  // NOLINTNEXTLINE(cert-err34-c): four digits cannot overflow
  if (scanf("P5 %4hu %4hu %4hu", &columns, &rows, &most) != 3 || most != 255 || getchar() == EOF)
    return false;
  size_t size = (size_t)rows * columns;
  *image = (mw_array){size ? malloc(size) : NULL, .type = "u8", .rank = 2, {rows, columns}};
  return image->data && fread(image->data, 1, size, stdin) == size;
}

static bool write_edges(mw_state *state, const mw_array *image) {
  size_t size = (size_t)(image->shape[0] * image->shape[1]);
  mw_buffer *buffer;
  bool done =
      mw_buffer_new(state, image, &buffer) == MW_OK &&
      mw_call(state, "edges", &(mw_value){MW_BUFFER, .buffer = buffer}, 1, NULL, 0) == MW_OK &&
      mw_buffer_read(buffer, 0, image->data, size) == MW_OK;
  mw_buffer_drop(buffer);
  if (!done) return false;
  printf("P5 %d %d 255\n", (int)image->shape[1], (int)image->shape[0]);
  fwrite(image->data, 1, size, stdout);
  return true;
}

int main(int argc, char **argv) {
  mw_array image = {0};
  if (argc <= LEAST_ARGUMENTS || argc > 1 + MOST_ARGUMENTS || !read_image(&image)) {
    fputs("usage: " USAGE " < IN.pgm > OUT.pgm, with up to 9999 x 9999 pixels of 8 bits\n", stderr);
    free(image.data);
    return 2;
  }
  // The script gets no files, and cannot load a pack itself. The host can give it one.
  mw_state *state;
  bool done = mw_open(MW_RESTRICTED, &state) == MW_OK && load(state, argv + 1) &&
              write_edges(state, &image);
  if (!done) fprintf(stderr, "edges: %s\n", mw_message(state));
  mw_close(state);
  free(image.data);
  return !done;
}
