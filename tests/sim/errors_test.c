// A failure at a line carries that place beside its message.
#include "sim/sim.h"

#include <stdio.h>
#include <string.h>

// The error of loading and launching a kernel whose body starts at line 3.
static base_error error_of(const char *body) {
  char ptx[256];
  int length = snprintf(ptx, sizeof ptx,
                        ".version 8.0\n.entry k() { .reg .b32 r;\n%s\n} .file 1 \"k.cu\"", body);
  base_error error = {0};
  sim_machine *machine = sim_machine_new(true);
  sim_module *module =
      machine ? sim_module_load_named(machine, "k.ptx", ptx, (size_t)length, &error) : NULL;
  sim_config config = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  if (module) sim_launch(sim_module_kernel(module, "k"), &config, &error);
  sim_module_free(module);
  sim_machine_free(machine);
  return error;
}

static const struct {
  const char *body;
  base_status status;
  base_place place;
  const char *cause;
} cases[] = {
    {"mov.b32 r, x;", BASE_COMPILE, {"k.ptx", 3}, "'x' is not declared"},
    {"\nbrkpt;", BASE_UNAVAILABLE, {"k.ptx", 4}, "the simulator lacks 'brkpt'"},
    {".loc 1 9 0 trap;", BASE_FAULT, {"k.cu", 9}, "the kernel trapped (block 0,0,0 thread 0,0,0)"},
    {".loc 1 7 0 ld.global.b32 r, [16];",
     BASE_FAULT,
     {"k.cu", 7},
     "out of bounds: read of address 0x10, which is in no buffer (block 0,0,0 thread 0,0,0)"},
};

int main(void) {
  int failures = 0;
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
    base_error error = error_of(cases[i].body);
    const base_place *place = &cases[i].place;
    char message[512];
    (void)snprintf(message, sizeof message, "%s:%d: %s", place->file, place->line, cases[i].cause);
    bool has_place = !strcmp(error.place.file, place->file) && error.place.line == place->line;
    bool has_text =
        !strcmp(error.message, message) && !strcmp(error.message + error.cause, cases[i].cause);
    if (error.status == cases[i].status && has_place && has_text) continue;
    printf("expected \"%s\", and got \"%s\" at %s:%d\n", message, error.message, error.place.file,
           error.place.line);
    failures++;
  }
  return failures != 0;
}
