// The result of an expression keeps the value that it had at its line, whatever the host does
// before it is computed. And results that wait to be computed are within the limits.
#include "embed/host.h"

#include <dlpack/dlpack.h>

#define SCRIPT                                                                                     \
  "function double(x) z = x * 2 end function first() return z[0] end\n"                            \
  "function chain(x) half = x * 2 z = half + 0 end function first_half() return half[0] end\n"     \
  "function launches() local n = 0\n"                                                              \
  "  for event in mw.timeline() do n = n + (event.kind == 'launch' and 1 or 0) end return n end\n" \
  "function long(x) return x * 2 + 0 end"

static const int32_t old = 21, changed = 5;

static mw_buffer *new_input(mw_state *state) {
  mw_buffer *buffer;
  mw_array array = {.data = (void *)&old, .type = "i32", .rank = 1, .shape = {1}};
  NEED(OK(state, mw_buffer_new(state, &array, &buffer)));
  return buffer;
}

static mw_buffer *pass(mw_state *state, const char *function, mw_buffer *x) {
  OK(state, mw_call(state, function, (mw_value[]){buffer_value(x)}, 1, NULL, 0));
  return x;
}

static void by_calls(const char *device) {
  mw_state *state = open_with(device, SCRIPT);
  mw_buffer *x = pass(state, "double", new_input(state));
  CHECK(OK(state, mw_buffer_write(x, 0, &changed, 4)) && ask(state, "first") == 2 * old);
  mw_buffer_free(pass(state, "double", x));
  CHECK(ask(state, "first") == 2 * changed);

  // A result that the host is handed, and one that it then changes.
  mw_value value = buffer_value(x = new_input(state));
  int32_t found = 0;
  NEED(OK(state, mw_call(state, "long", &value, 1, &value, 1)));
  OK(state, mw_buffer_write(x, 0, &changed, 4));
  CHECK(OK(state, mw_buffer_read(value.buffer, 0, &found, 4)) && found == 2 * old);
  OK(state, mw_buffer_write(pass(state, "double", value.buffer), 0, &changed, 4));
  CHECK(ask(state, "first") == 4 * old);
  mw_buffer_drop(value.buffer);

  // The state closes with results pending, and the handle of their input outlives it.
  pass(state, "chain", x);
  mw_close(state);
  mw_buffer_free(x);
}

// The host waits as it would for a kernel, and then writes through its pointer.
static void write_through(mw_state *state, mw_buffer *x, int32_t *pointer) {
  int32_t before = *pointer;
  OK(state, mw_buffer_wait(pass(state, "double", x), true));
  *pointer += 1;
  CHECK(ask(state, "first") == 2 * (int64_t)before);
  OK(state, mw_call(state, "chain", (mw_value[]){buffer_value(x)}, 1, NULL, 0));
  OK(state, mw_sync(state));
  *pointer += 1;
  CHECK(ask(state, "first_half") == 2 * ((int64_t)before + 1));
  mw_buffer_free(x);
}

static void by_pinned_pointer(const char *device) {
  mw_state *state = open_with(device, SCRIPT);
  mw_buffer *x = evaluate(state, "mw.pinned('i32', 1)");
  mw_array array;
  NEED(OK(state, mw_buffer_describe(x, &array)) && OK(state, mw_buffer_write(x, 0, &old, 4)));
  write_through(state, x, array.host);
  mw_close(state);
}

static int32_t *describe(mw_state *state, mw_buffer *x) {
  mw_array array;
  NEED(OK(state, mw_buffer_describe(x, &array)));
  return array.host;
}

static int32_t *describe_strided(mw_state *state, mw_buffer *x) {
  mw_strided_array array = {.size = sizeof array};
  NEED(OK(state, mw_buffer_describe_strided(x, &array)));
  return array.host;
}

static int32_t *export(mw_state *state, mw_buffer *x) {
  DLManagedTensor *tensor;
  NEED(OK(state, mw_buffer_to_dlpack(x, &tensor)));
  int32_t *data = tensor->dl_tensor.data;
  tensor->deleter(tensor);
  return data;
}

static void by_pointers(const char *device) {
  mw_state *state = open_with(device, SCRIPT);
  int32_t *(*const ways[])(mw_state *, mw_buffer *) = {describe, describe_strided, export};
  for (int i = 0; i < 3; i++) {
    mw_buffer *x = pass(state, "double", new_input(state));
    int32_t *pointer = ways[i](state, x);
    *pointer = changed;
    CHECK(ask(state, "first") == 2 * old);
    write_through(state, x, pointer);
  }
  int32_t own = old;
  mw_buffer *x;
  NEED(OK(state,
          mw_buffer_lend(state, &(mw_array){&own, NULL, "i32", 1, .shape = {1}}, NULL, NULL, &x)));
  write_through(state, x, &own);
  mw_close(state);
}

static int64_t count_launches(mw_state *state, mw_buffer *x) {
  int64_t before = ask(state, "launches");
  pass(state, "chain", x);
  OK(state, mw_sync(state));
  return ask(state, "launches") - before;
}

static void fusion(void) {
  mw_state *state = open_with("lua", SCRIPT);
  OK(state, run(state, "mw.trace(true)"));
  mw_buffer *x = new_input(state);
  int32_t found;
  OK(state, mw_buffer_write(x, 0, &changed, 4));
  OK(state, mw_buffer_read(x, 0, &found, 4));
  OK(state, mw_buffer_wait(x, true));
  CHECK(count_launches(state, x) == 1);
  describe(state, x);
  CHECK(count_launches(state, x) == 2);
  mw_buffer_drop(x);
  mw_close(state);
}

// Whatever a finalizer does to the input, during the host's write, the result is right.
static void finalizers(const char *action) {
  mw_state *state = open_with("lua", SCRIPT);
  char text[400];
  snprintf(text, sizeof text,
           "function arm(x) collectgarbage() half = x * 2 z = half + 0\n"
           "  setmetatable({}, {__gc = function() ran = 1 %s end}) ran = 0 end\n"
           "function has_run() return ran end collectgarbage('generational')",
           action);
  OK(state, run(state, text));
  mw_buffer *x = pass(state, "arm", new_input(state));
  mw_status status = mw_buffer_write(x, 0, &changed, 4);
  CHECK(status == (strstr(action, "x:free") ? MW_INVALID : MW_OK));
  CHECK(ask(state, "has_run") == 1 && ask(state, "first") == 2 * old);
  mw_buffer_drop(x);
  mw_close(state);
}

#define OUTER "z = x:expand(1 << 20, 1) + x:expand(1 << 20)"

static void limits(const char *device) {
  mw_state *state = open_on(device, MW_RESTRICTED);
  OK(state, mw_set_limits(state, 8 << 20, 1 << 20, 600));
  OK(state,
     run(state, "x = mw.zeros('i32', 1) function outer() " OUTER " end\n"
                "function corner() return (x + 1)[0] end function drop() z = nil return 0 end"));
  FAILS(state, run(state, "local t = {} for i = 1, 1e6 do t[i] = x + i end"), MW_NO_MEMORY, "");
  CHECK(OK(state, run(state, "collectgarbage()")) && ask(state, "corner") == 1);

  // A result that no memory can hold fails one wait, and stops no write to its input.
  mw_buffer *x = evaluate(state, "x");
  OK(state, mw_call(state, "outer", NULL, 0, NULL, 0));
  FAILS(state, mw_sync(state), MW_NO_MEMORY, "limit");
  CHECK(OK(state, mw_buffer_write(x, 0, &changed, 4)) && ask(state, "corner") == changed + 1);
  OK(state, mw_sync(state));
  FAILS(state, run(state, "print(z[0])"), MW_NO_MEMORY, "limit");
  CHECK(ask(state, "drop") == 0);

  // Chains let go of inputs that nothing else keeps, before those fill the limit.
  OK(state, run(state, "local sum, corners = 0, {}\n"
                       "for i = 1, 60 do sum = sum + mw.ones('i32', 1 << 14) end\n"
                       "for i = 1, 60 do corners[i] = mw.ones('i32', 1 << 14):slice(0, 1) * i end\n"
                       "assert(sum[0] == 60 and corners[7][0] == 7)"));

  // An interrupt puts off the write, and loses nothing.
  OK(state, run(state, "z = x + 2 function first() return z[0] end"));
  mw_interrupt(state);
  FAILS(state, mw_buffer_write(x, 0, &old, 4), MW_INTERRUPTED, "interrupted");
  mw_resume(state);
  CHECK(OK(state, mw_buffer_write(x, 0, &old, 4)) && ask(state, "first") == changed + 2);

  // The recipes of results that have been dropped are collected before they fill the limit.
  OK(state, run(state, "local y = x for _ = 1, 20 do y = y + x end\n"
                       "for i = 1, 3e4 do local _ = y + i end"));

  static const char *const endless[] = {
      "local y = x while true do y = y + 1 end",
      "while true do pcall(function() x:copy(x + 1) end) end",
      "local _ = (x:expand(1 << 20, 1) + x:expand(1 << 20)):max()",
  };
  for (size_t i = 0; i < sizeof endless / sizeof *endless; i++) {
    OK(state, mw_set_limits(state, 8 << 20, 1 << 20, 0.1));
    if (!FAILS(state, run(state, endless[i]), MW_TIMED_OUT, "time limit")) puts(endless[i]);
    OK(state, mw_set_limits(state, 8 << 20, 1 << 20, 600));
    CHECK(OK(state, mw_buffer_write(x, 0, &old, 4)) && ask(state, "corner") == old + 1);
  }

  // The host frees an input all the same, and a result that there is no room for is lost.
  OK(state, run(state, "large = mw.zeros('i32', 3 << 16) z = large + 1"));
  mw_buffer_free(evaluate(state, "large"));
  OK(state, mw_sync(state));
  FAILS(state, run(state, "print(z[0])"), MW_ERROR, "has been freed");
  mw_buffer_drop(x);
  mw_close(state);
}

int main(void) {
  by_calls("cpu");
  by_calls("lua");
  by_pointers("cpu");
  by_pointers("lua");
  by_pinned_pointer("cpu");
  fusion();
  finalizers("x[0] = 1");
  finalizers("x:free()");
  finalizers("half:free() local _ = z[0] other = x + 1");
  limits("cpu");
  limits("lua");
  if (failures) return 1;
  need_cuda();
  by_calls("cuda");
  by_pinned_pointer("cuda");
  return failures > 0;
}
