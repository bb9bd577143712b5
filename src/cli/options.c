// Parses the command line.
#include "cli/options.h"

#include <stdio.h>
#include <string.h>

const char cli_usage[] =
    "usage: moonwarp [options] [script [args]]\n"
    "With no script it reads Lua at a prompt, or from a pipe.\n"
    "  --device NAME  start on cuda, cuda:N, cpu, sim or lua\n"
    "  --check        run on sim and report races and memory errors; exit 1 if there are any\n"
    "  --profile      print launches and time by kernel at the end\n"
    "  --trace FILE   write a timeline that Perfetto opens\n"
    "  --pack FILE    add the script's kernels to a pack, with which they need no compiler\n"
    "  --arch LIST    what to pack for, such as sm_80,sm_90,x86-64-v3; by default, this machine\n"
    "  --pack-info FILE  list what a pack holds\n"
    "  --info         print devices and versions, and why a GPU is not in use\n"
    "  --selftest     check and time the device, and print a report; exit 1 on a failure\n"
    "  -e STATEMENT   run STATEMENT, with the library in 'mw'\n"
    "  -i             go to the prompt after the script\n"
    "  -l MODULE      require MODULE into the global of that name (or NAME=MODULE)\n"
    "  -v, --version  print the version\n"
    "  -E             ignore LUA_INIT, LUA_PATH and LUA_CPATH\n"
    "  -W             turn Lua's warnings on\n"
    "  -h, --help     print this text\n"
    "  --             stop reading options\n"
    "  -              run standard input as the script\n";

static bool refuse(const char *option, const char *problem) {
  fprintf(stderr, "moonwarp: option '%s' %s\n%s", option, problem, cli_usage);
  return false;
}

// Takes the value of the option at `*at`: `attached` unless that is NULL, else the next word.
static bool take_value(const cli_options *options, int *at, const char *attached,
                       const char **value) {
  const char *option = options->argv[*at];
  if (!attached && *at + 1 < options->argc && options->argv[*at + 1][0] != '-')
    attached = options->argv[++*at];
  *value = attached;
  return attached || refuse(option, "needs a value");
}

static bool parse_long(cli_options *options, int *at) {
  const struct {
    const char *name;
    bool *flag;
    const char **value;
  } known[] = {
      {"--device", NULL, &options->device},       {"--trace", NULL, &options->trace},
      {"--check", &options->check, NULL},         {"--info", &options->info, NULL},
      {"--profile", &options->profile, NULL},     {"--version", &options->version, NULL},
      {"--help", &options->help, NULL},           {"--selftest", &options->selftest, NULL},
      {"--pack", NULL, &options->pack},           {"--arch", NULL, &options->archs},
      {"--pack-info", NULL, &options->pack_info},
  };
  const char *word = options->argv[*at];
  size_t length = strcspn(word, "=");
  const char *attached = word[length] ? word + length + 1 : NULL;
  for (size_t i = 0; i < sizeof known / sizeof known[0]; i++) {
    if (strlen(known[i].name) != length || strncmp(known[i].name, word, length) != 0) continue;
    bool is_once = known[i].value == &options->pack || known[i].value == &options->archs ||
                   known[i].value == &options->pack_info;
    if (is_once && *known[i].value && !options->is_parsed)
      return refuse(known[i].name, "is given twice");
    if (known[i].value) return take_value(options, at, attached, known[i].value);
    *known[i].flag = true;
    return !attached || refuse(known[i].name, "takes no value");
  }
  return refuse(word, "is unknown");
}

// Parses the option at `*at` and leaves `*at` on its last word.
static bool parse_one(cli_options *options, int *at, cli_option *option) {
  const char *word = options->argv[*at];
  *option = (cli_option){0};
  if (word[1] == '-') return !word[2] || parse_long(options, at);
  option->letter = word[1];
  if (word[1] == 'e' || word[1] == 'l') {
    options->has_statement |= word[1] == 'e';
    options->has_module |= word[1] == 'l';
    return take_value(options, at, word[2] ? word + 2 : NULL, &option->value);
  }
  if (word[2] || !strchr("ivhEW", word[1])) return refuse(word, "is unknown");
  options->interactive |= word[1] == 'i';
  options->version |= word[1] == 'v';
  options->help |= word[1] == 'h';
  options->ignore_environment |= word[1] == 'E';
  return true;
}

bool cli_options_parse(cli_options *options, int argc, char **argv) {
  *options = (cli_options){.argc = argc, .argv = argv};
  int at = argc > 0;
  bool ended = false;
  for (; !ended && at < argc && argv[at][0] == '-' && argv[at][1]; at++) {
    cli_option option;
    ended = strcmp(argv[at], "--") == 0;
    if (!parse_one(options, &at, &option)) return false;
  }
  options->script = at;
  options->from_stdin = !ended && at < argc && strcmp(argv[at], "-") == 0;
  bool has_lua = at < argc || options->has_statement || options->has_module || options->interactive;
  if (options->selftest && has_lua) return refuse("--selftest", "runs no other Lua");
  if (options->pack_info && (has_lua || options->pack || options->selftest))
    return refuse("--pack-info", "runs no Lua");
  if (options->archs && !options->pack) return refuse("--arch", "needs --pack");
  if (options->pack && !has_lua) return refuse("--pack", "needs a script to run");
  options->is_parsed = true;
  if (options->check && !options->device) options->device = "sim";
  if (options->check && strncmp(options->device, "sim", 3) != 0)
    return refuse("--check", "runs on sim, and on no other device");
  return true;
}

bool cli_options_next(const cli_options *options, int *at, cli_option *option) {
  if (*at >= options->script) return false;
  cli_options scratch = *options;
  parse_one(&scratch, at, option);
  ++*at;
  return true;
}
