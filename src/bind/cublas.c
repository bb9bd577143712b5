// mw.cublas_matmul, the matrix product that the kernel library hands to cuBLAS where it can.
#include "bind/struct.h"

enum { OUT, LEFT, RIGHT, MATRICES };

static void check_matrices(lua_State *L, const rt_view *const m[MATRICES]) {
  char spelled[MATRICES][RT_VIEW_SPELLING];
  bool fit = m[LEFT]->dtype == m[RIGHT]->dtype;
  bool widens = m[OUT]->dtype == BASE_F32 && base_dtypes[m[LEFT]->dtype].is_float &&
                base_dtypes[m[LEFT]->dtype].size < sizeof(float);
  fit &= widens || m[OUT]->dtype == m[LEFT]->dtype;
  for (int i = 0; i < MATRICES; i++) {
    bind_refuse_compound(L, m[i], "mw.cublas_matmul");
    fit &= m[i]->rank == 2;
    if (rt_device_of(m[i]->memory) != rt_device_of(m[OUT]->memory))
      bind_error(L, "the matrices of a product must be on one device");
  }
  const int64_t *out = m[OUT]->shape, *left = m[LEFT]->shape, *right = m[RIGHT]->shape;
  bool sizes_agree = left[1] == right[0] && out[0] == left[0] && out[1] == right[1];
  if (fit && sizes_agree) {
    if (rt_view_overlaps(m[OUT], m[LEFT]) || rt_view_overlaps(m[OUT], m[RIGHT]))
      bind_error(L, "the result of a product must not overlap its factors");
    return;
  }
  for (int i = 0; i < MATRICES; i++) rt_view_spell(m[i], spelled[i]);
  bind_error(L, "cannot multiply %s by %s into %s", spelled[LEFT], spelled[RIGHT], spelled[OUT]);
}

// BASE_UNAVAILABLE means that nothing was done, and the caller should multiply by other means.
static bool multiply(const rt_view *const m[MATRICES], rt_stream *stream, base_error *error) {
  rt_device *device = rt_device_of(m[OUT]->memory);
  const rt_backend *backend = rt_device_backend(device);
  if (!backend->matmul)
    return base_fail(error, BASE_UNAVAILABLE, "cuBLAS runs only on the cuda device");
  rt_arg args[MATRICES];
  for (int i = 0; i < MATRICES; i++) {
    if (m[i]->bytes == 0 || m[i]->shape[0] > INT32_MAX || m[i]->shape[1] > INT32_MAX)
      return base_fail(error, BASE_UNAVAILABLE, "cuBLAS takes axes of 1 to 2^31-1 elements");
    bool is_transposed = false;
    int64_t pitch = rt_view_pitch(m[i], &is_transposed);
    if (!pitch || pitch > INT32_MAX || (i == OUT && is_transposed))
      return base_fail(
          error, BASE_UNAVAILABLE,
          "cuBLAS takes matrices whose rows have no gaps, and transposes of such factors");
    args[i] = (rt_arg){.kind = RT_ARG_BUFFER, .view = m[i]};
  }
  rt_function *function = NULL;
  rt_launch launch = {.grid = {1, 1, 1}, .block = {1, 1, 1}, .arg_count = MATRICES, .args = args};
  bool done =
      rt_function_external(device, "cublas_matmul", backend->matmul, 1 << OUT, &function, error) &&
      backend->matmul_prepare(rt_device_self(device), m[LEFT]->dtype, error) &&
      rt_function_launch(function, &(rt_config){.stream = stream}, &launch, NULL, error);
  rt_release(function);
  return done;
}

static int cublas_matmul(lua_State *L) {
  bind_get_state(L);
  base_error error;
  for (int tries = 0;; bind_retry(L, &error, &tries)) {
    const rt_view *matrices[MATRICES];
    bind_check_target(L, OUT + 1);
    for (int i = 0; i < MATRICES; i++) matrices[i] = bind_check_buffer(L, i + 1);
    check_matrices(L, matrices);
    bool done = multiply(matrices, bind_optional_stream(L, MATRICES + 1), &error);
    if (!done && error.status != BASE_UNAVAILABLE) continue;
    lua_pushboolean(L, done);
    if (!done) lua_pushstring(L, error.message);
    return done ? 1 : 2;
  }
}

void bind_open_cublas(lua_State *L) {
  static const luaL_Reg functions[] = {{"cublas_matmul", cublas_matmul}, {NULL, NULL}};
  bind_functions(L, functions);
}
