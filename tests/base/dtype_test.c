// Each row of the table of element types agrees with itself and with the conversions.
#include "base/dtype.h"
#include "cuda/check.h"

#include <math.h>

static void check_row(base_dtype type) {
  const base_dtype_info *info = &base_dtypes[type];
  base_dtype found;
  CHECK(base_dtype_find(info->name, &found) && found == type);
  CHECK(base_dtype_with(info->encoding, info->size, &found) && found == type);
  CHECK(strstr(base_dtype_names, info->name));
  if (info->is_float) {
    double step = ldexp(1, -info->fraction_bits);
    CHECK(base_round(type, 1 + step) == 1 + step && base_round(type, 1 + step / 2) == 1);
    CHECK(info->digits_shown > 0);
  } else if (info->is_integer) {
    CHECK((base_truncate(type, -1) == -1) == info->is_signed);
  }
}

int main(void) {
  for (base_dtype type = 0; type < BASE_DTYPE_COUNT; type++) check_row(type);
  base_dtype found;
  CHECK(!base_dtype_find("f33", &found) && !base_dtype_with(BASE_SIGNED, 3, &found));
  return failures > 0;
}
