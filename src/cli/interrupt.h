// Ctrl-C: turns SIGINT into a Lua error in whatever the command is running.
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include <lua.h>
#include <stdbool.h>

// Starts catching SIGINT for `L`, which belongs to the calling thread. Pops a function, which
// gives the error to raise when it comes.
void cli_interrupt_install(lua_State *L);

// Calls as lua_pcall does, with a traceback added to an error, and waits for the kernels that the
// call launched. Ctrl-C stops both; at any other time it only makes a read fail with EINTR.
int cli_call(lua_State *L, int arg_count, int result_count);

// Whether Ctrl-C was pressed since the last cli_call began.
bool cli_interrupted(void);

#endif
