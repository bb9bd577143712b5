#!/bin/sh
# check.sh BUNDLE [SPEC...]: proves that the bundle uses nothing of the installed Lua. It
# runs specs from a moved copy, with an empty environment, and reads every path that was opened.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$1" "$work/moved"
shift
[ $# -gt 0 ] || set -- tests/cli/command_spec.lua tests/files/picture_spec.lua

traced() {
  env -i PATH=/usr/bin:/bin ${CUDA_HOME:+CUDA_HOME="$CUDA_HOME"} \
    strace -f -qq -z -o "$work/calls" -e trace=open,openat,execve "$@"
}

# Paths outside the copy that belong to Lua, to this checkout, or to a library that we bundle.
outside() {
  grep -o '"/[^"]*"' "$work/calls" | grep -v '^"/tmp/tmp\.' |
    grep -E -e '^"/(usr|lib|etc).*(lua|busted|xxhash|libpng|libedit)' -e "^\"$PWD/" | sort -u
}

traced lua5.4 -e 'require "busted"'
[ -n "$(outside)" ] || { echo "The check did not notice the installed Lua." >&2; exit 1; }

(cd "$work/moved" && traced ./run moonwarp tests/run.lua --devices cuda "$@") >"$work/output" 2>&1 ||
  { cat "$work/output"; exit 1; }
if [ -n "$(outside)" ]; then
  echo "The bundle used these files:" >&2
  outside >&2
  exit 1
fi
echo "The bundle opened nothing of the installed Lua ($(tail -n 1 "$work/output"))."
