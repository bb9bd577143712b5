// The command line: lua's options, and Moonwarp's own.
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>

typedef struct {
  int argc;
  char **argv;
  int script; // the script's place in argv, or argc where there is none
  bool from_stdin, interactive, version, help, ignore_environment, has_statement, has_module;
  bool check, info, profile, selftest;
  bool is_parsed;
  const char *device, *trace, *pack, *archs, *pack_info;
} cli_options;

// One option as it was written. `letter` is that of a short option, or 0.
typedef struct {
  char letter;
  const char *value;
} cli_option;

// Reads the options before the script. On a mistake it says so on stderr and returns false.
bool cli_options_parse(cli_options *options, int argc, char **argv);

// Steps `*at`, which starts at 1, through the same options in order. False after the last.
bool cli_options_next(const cli_options *options, int *at, cli_option *option);

extern const char cli_usage[];

#endif
