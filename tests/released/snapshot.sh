#!/bin/sh
# snapshot.sh COMMIT: builds a released commit, and packs what the specs here need of it into
# tests/released/VERSION-COMMIT.tar.gz. Run it from the root, on a machine with NVRTC and cuda.h.
set -eu

commit=$(git rev-parse --short "${1:?usage: snapshot.sh COMMIT}^{commit}")
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source" "$work/kept"

git archive "$commit" | tar -x -C "$work/source"
env -u MAKEFLAGS -u BUILD -u SANITIZE \
  make -C "$work/source" -j"$(nproc)" CFLAGS=-O0 all standin >/dev/null

git archive "$commit" README.md docs include scripts tests/cuda/check.h tests/embed |
  tar -x -C "$work/kept" --exclude='*_spec.lua' --exclude=rules.mk
cd "$work/kept"
# A test that includes a header from src is not a program that a user could have written.
for test in tests/embed/*_test.c; do
  if cc -MM -MG -Iinclude -Itests "$test" | tr -s ' \\' '\n\n' | grep '\.h$' |
    grep -qv -e '^include/' -e '^tests/' -e '^l[a-z]*\.h$'; then rm "$test"; fi
done

mkdir stored
cp "$root/tests/released/tunings.lua" stored
cc -shared -fPIC -D_GNU_SOURCE "$root/tests/released/getenv.c" -o "$work/getenv.so"
standin=$work/source/build/tests/standin/libcuda.so
version=$(env MOONWARP_CACHE="$PWD/stored/cache" MOONWARP_DRIVER="$standin" \
  MOONWARP_CUBLAS="$standin" MOONWARP_THREADS=1 LUA_PATH="$root/tests/?.lua" \
  "$work/source/build/moonwarp" "$root/tests/released/record.lua" "$work/source" "$work/getenv.so")

archive=tests/released/$version-$commit.tar.gz
tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -cf - -- * |
  gzip -9n >"$root/$archive"
echo "$archive"
