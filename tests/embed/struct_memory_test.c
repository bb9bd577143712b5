// Each allocation fails in turn while a host defines, lends, passes and describes structs.
#include "embed/host.h"
#include "harden/failures.h"
#include "harden/heap.h"

typedef struct {
  float pos[2];
  int32_t id;
} item;

static const char script[] =
    "function wrap(items, how)\n"
    "  items[1].id = how.list[1].id + #how.name\n"
    "  return mw.zeros(mw.struct {{'inner', mw.struct {{'one', items.dtype}}}}, 1)\n"
    "end";

static mw_status work(mw_state *state) {
  static const mw_field fields[] = {{"pos", "vec2", offsetof(item, pos), 0},
                                    {"id", "i32", offsetof(item, id), 0}};
  static item items[2];
  items[0].id = 5, items[1].id = 0;
  mw_entry list[] = {{NULL, {MW_ELEMENT, .element = &(mw_element){"item", items}}}};
  mw_entry how[] = {{"list", {MW_TABLE, .table = &(mw_table){list, 1}}}, {"name", string("ab")}};
  mw_value args[] = {{.kind = MW_BUFFER}, {MW_TABLE, .table = &(mw_table){how, 2}}}, result = {0};
  mw_array array = {.data = items, .type = "item", .rank = 1, .shape = {2}};
  size_t size = 0;
  mw_status status = mw_struct_define(state, "item", fields, 2, sizeof(item));
  if (!status) status = mw_buffer_lend(state, &array, NULL, NULL, &args[0].buffer);
  if (!status) status = mw_call(state, "wrap", args, 2, &result, 1);
  if (!status) status = mw_buffer_describe(result.buffer, &array);
  if (!status) status = mw_struct_describe(state, array.type, NULL, NULL, &size);
  CHECK(status || (size == sizeof(item) && items[1].id == 7));
  mw_buffer_drop(result.buffer);
  mw_buffer_drop(args[0].buffer);
  return status;
}

// Returns how many allocations there were.
static long attempt(long (*fail_at)(long), long n, int *refused) {
  long blocks = heap_live_blocks();
  mw_state *state = open_with("cpu", script);
  // This loads the modules of vectors, whose allocations are not the subject.
  NEED(OK(state, run(state, "local _ = mw.zeros('vec2', 1)[0].x")));
  heap_watch_lua(mw_lua(state));
  fail_at(n);
  mw_status status = work(state);
  long count = fail_at(0);
  if (status != MW_OK) {
    const char *message = mw_message(state);
    if (!CHECK(n && (status == MW_NO_MEMORY || strstr(message, LUA_STACK_WORDS))))
      printf("allocation %ld: status %d: %s\n", n, status, message);
    OK(state, work(state));
    ++*refused;
  }
  mw_close(state);
  CHECK(!n || heap_live_blocks() == blocks);
  return count;
}

static void fail_each(long (*fail_at)(long)) {
  int refused = 0;
  for (long n = attempt(fail_at, 0, &refused); n > 0; n--) attempt(fail_at, n, &refused);
  CHECK(refused > 0);
}

int main(void) {
  fail_each(heap_fail_at);
  fail_each(heap_fail_lua_at);
  return failures > 0;
}
