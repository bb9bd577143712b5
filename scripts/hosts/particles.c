// A host application: it owns some particles and draws them, and a script moves them. Edit the
// script while this runs. A broken edit is reported, and the last good version goes on.
//   cc particles.c $(pkg-config --cflags --libs moonwarp) -o particles
//   ./particles particles.lua           draws until Ctrl-C
//   ./particles particles.lua --step    a frame for each line of input, as one line of output
#include <moonwarp.h>

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>

enum { COUNT = 2048, COLUMNS = 78, ROWS = 22, FRAMES_A_SECOND = 50 };

typedef struct {
  float x, y;
} vec2;

typedef struct {
  vec2 pos, vel;
  char look; // the script is not told of this
} particle;

static const mw_field particle_fields[] = {
    {"pos", "vec2", offsetof(particle, pos), 0},
    {"vel", "vec2", offsetof(particle, vel), 0},
};

static const vec2 box = {1, 1};

typedef struct {
  particle particles[COUNT];
  mw_state *state;
  mw_buffer *buffer;
  bool is_lent, is_new; // is_new: this version of the script has yet to finish a frame
  char news[512];
} world;

static void hear(void *user, const char *text, size_t length) {
  world *w = user;
  if (length && text[length - 1] == '\n') length--;
  snprintf(w->news, sizeof w->news, "%.*s", (int)length, text);
}

static void complain(world *w) { hear(w, mw_message(w->state), strlen(mw_message(w->state))); }

// The CPU's kernels work on our own array. A GPU cannot reach that, so it gets a copy.
static bool share_particles(world *w) {
  for (int i = 0; i < COUNT; i++) {
    vec2 vel = {(float)(i % 45 - 22) / 60, (float)(i % 47) / 40};
    w->particles[i] = (particle){{box.x / 2, box.y / 2}, vel, "*o."[i % 3]};
  }
  if (mw_struct_define(w->state, "particle", particle_fields, 2, sizeof(particle)) != MW_OK)
    return false;
  mw_array array = {.data = w->particles, .type = "particle", .rank = 1, .shape = {COUNT}};
  w->is_lent = mw_buffer_lend(w->state, &array, NULL, NULL, &w->buffer) == MW_OK;
  return w->is_lent || mw_buffer_new(w->state, &array, &w->buffer) == MW_OK;
}

static bool step(world *w) {
  mw_entry settings[] = {
      {"dt", {MW_NUMBER, .number = 1.0 / FRAMES_A_SECOND}},
      {"box", {MW_ELEMENT, .element = &(mw_element){"vec2", &box}}},
  };
  mw_value args[] = {{MW_BUFFER, .buffer = w->buffer},
                     {MW_TABLE, .table = &(mw_table){settings, 2}}};
  if (mw_call(w->state, "step", args, 2, NULL, 0) != MW_OK) return false;
  return (w->is_lent ? mw_buffer_wait(w->buffer, false)
                     : mw_buffer_read(w->buffer, 0, w->particles, sizeof w->particles)) == MW_OK;
}

static void advance(world *w) {
  bool reloaded;
  if (mw_reload(w->state, &reloaded) != MW_OK) complain(w);
  if (reloaded) strcpy(w->news, "reloaded");
  w->is_new |= reloaded;
  if (!step(w)) {
    complain(w);
    // A kernel is compiled at its first launch, so some mistakes show only now.
    if (w->is_new && mw_revert(w->state) == MW_OK && !step(w)) complain(w);
  }
  w->is_new = false;
}

static void draw(const world *w) {
  char cells[ROWS][COLUMNS];
  memset(cells, ' ', sizeof cells);
  for (const particle *p = w->particles; p < w->particles + COUNT; p++) {
    float x = p->pos.x / box.x, y = p->pos.y / box.y;
    if (x >= 0 && x <= 1 && y >= 0 && y <= 1)
      cells[(int)((1 - y) * (ROWS - 1))][(int)(x * (COLUMNS - 1))] = p->look;
  }
  fputs("\033[H", stdout);
  for (int row = 0; row < ROWS; row++) printf("%.*s\033[K\n", COLUMNS, cells[row]);
  printf("%s\033[J", w->news);
}

static void describe(world *w) {
  const particle *p = &w->particles[COUNT - 1];
  printf("vy %.3f %.*s\n", p->vel.y, (int)strcspn(w->news, "\n"), w->news);
  w->news[0] = '\0';
}

int main(int argc, char **argv) {
  static world w;
  bool stepping = argc == 3 && strcmp(argv[2], "--step") == 0;
  if (argc != 2 + stepping) {
    fputs("usage: particles SCRIPT [--step]\n", stderr);
    return 2;
  }
  bool ready = mw_open(0, &w.state) == MW_OK && mw_load_file(w.state, argv[1]) == MW_OK &&
               share_particles(&w);
  if (!ready) fprintf(stderr, "particles: %s\n", mw_message(w.state));
  mw_set_output(w.state, hear, hear, &w);
  for (char line[80]; ready && (!stepping || fgets(line, sizeof line, stdin)); fflush(stdout)) {
    advance(&w);
    if (stepping) {
      describe(&w);
    } else {
      draw(&w);
      thrd_sleep(&(struct timespec){.tv_nsec = 1000000000 / FRAMES_A_SECOND}, NULL);
    }
  }
  mw_buffer_drop(w.buffer);
  mw_close(w.state);
  return !ready;
}
