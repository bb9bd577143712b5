#!/bin/sh
# make.sh BUILD PROGRAM...: fills BUILD/bundle with all that the suite and benchmarks need on a
# machine with no Lua. It is laid out as the repository is, so the specs find the same paths.
set -eu

build=$1
shift
bundle=$build/bundle
rm -rf "$bundle"
mkdir -p "$bundle/bin" "$bundle/lib" "$bundle/lua" "$bundle/build"

cp -R README.md docs include scripts tests "$bundle"
cp tests/bundle/run.sh "$bundle/run"
chmod +x "$bundle/run"
cp "$(command -v lua5.4)" "$bundle/bin"
for program; do
  copy=$bundle/build/${program#"$build"/}
  mkdir -p "$(dirname "$copy")"
  cp -P "$program" "$copy"
  [ -L "$copy" ] || strip --strip-debug "$copy" 2>/dev/null || true # not all are programs
done

# busted and the modules it requires, wherever this Lua finds them.
for module in busted cliargs dkjson lfs luassert mediator pl say system term; do
  lua5.4 - "$module" <<'LUA' | xargs -I{} cp -RL {} "$bundle/lua"
for template in (package.path .. ";" .. package.cpath):gmatch("(/[^;?]*)%?") do
  for _, ending in ipairs {"", ".lua", ".so"} do
    if io.open(template .. arg[1] .. ending) then print(template .. arg[1] .. ending) end
  end
end
LUA
done

# Every shared library that those need, but for the C library and what comes with a C compiler,
# with CUDA or with the optional MPI and OpenCL. Those of the file formats are loaded at run time, so
# ldd misses them. libzip takes libcrypto and libbz2 from the system.
for name in png16 jpeg zip jansson; do
  library=$(${CC:-cc} -print-file-name=lib$name.so)
  cp -L "$library" "$bundle/lib/$(objdump -p "$library" | awk '$1 == "SONAME" { print $2 }')"
done
find "$bundle/bin" "$bundle/build" "$bundle/lib" "$bundle/lua" -type f \
  '(' -perm -u+x -o -name '*.so*' ')' -exec ldd {} + 2>/dev/null |
  awk '$2 == "=>" && $1 ~ /^lib(lua|xxhash|z\.|readline|tinfo)/ { print $3 }' | sort -u |
  xargs -I{} cp -L {} "$bundle/lib"

# Each C test has its own copy of the library, so they travel packed by xz, which looks back far
# enough to find the last copy. It travels too, apart from the libraries that everything sees.
(cd "$bundle" && tar -I 'xz --lzma2=preset=2,dict=16MiB' -cf c-tests.tar.xz --remove-files \
  build/tests/*/*_test)
mkdir "$bundle/xz"
xz=$(command -v xz)
cp -L "$xz" "$(ldd "$xz" | awk '$1 ~ /^liblzma/ { print $3 }')" "$bundle/xz"

size=$(du -sm "$bundle" | cut -f1)
echo "$bundle: $size MiB"
[ "$size" -lt 40 ] || { echo "The bundle must stay under 40 MiB." >&2; exit 1; }
