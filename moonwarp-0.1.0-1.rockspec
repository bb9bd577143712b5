-- For `luarocks --lua-version 5.4 make` in this folder. It builds the Lua module alone.
rockspec_format = "3.0"
package = "moonwarp"
version = "0.1.0-1"
source = {url = "moonwarp-0.1.0.tar.gz"} -- from `make dist`
description = {
  summary = "GPU programming in plain Lua",
  detailed = "Compiles Lua functions to CUDA kernels, and runs them on the CPU where there is no GPU.",
}
supported_platforms = {"linux"}
dependencies = {"lua >= 5.4, < 5.5"}
external_dependencies = {
  JANSSON = {header = "jansson.h"},
  JPEG = {header = "jpeglib.h"},
  PNG = {header = "png.h"},
  XXHASH = {header = "xxhash.h", library = "xxhash"},
  ZIP = {header = "zip.h"},
}
build = {
  type = "make",
  build_target = "build/rock/moonwarp.so",
  build_variables = {
    BUILD = "build/rock",
    CFLAGS = "$(CFLAGS)",
    CPPFLAGS = "-idirafter $(JANSSON_INCDIR) -idirafter $(JPEG_INCDIR) " ..
      "-idirafter $(PNG_INCDIR) -idirafter $(XXHASH_INCDIR) -idirafter $(ZIP_INCDIR)",
    LDFLAGS = "-L$(XXHASH_LIBDIR)",
    LUA_CFLAGS = "-I$(LUA_INCDIR)",
  },
  install_pass = false,
  install = {lib = {moonwarp = "build/rock/moonwarp.so"}},
  copy_directories = {"docs"},
}
