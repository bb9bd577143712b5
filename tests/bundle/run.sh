#!/bin/sh
# Runs Moonwarp's suite on `cuda`, then its demo and benchmarks, and ends with a summary.
#   run                 everything
#   run test [ARGS]     the suite; ARGS are spec files, folders, --devices LIST, --filter PATTERN
#   run bench [ARGS]    the benchmarks; ARGS are names and --quick
#   run moonwarp [ARGS] the command itself
set -u

here=$(cd "$(dirname "$0")" && pwd)
export PATH="$here/bin:$PATH"
export LD_LIBRARY_PATH="$here/lib:$here/build${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export LUA_PATH="$here/lua/?.lua;$here/lua/?/init.lua;./?.lua" LUA_CPATH="$here/lua/?.so"
unset LUA_PATH_5_4 LUA_CPATH_5_4 LUA_INIT LUA_INIT_5_4
moonwarp=$here/build/moonwarp

task=${1:-all}
[ $# = 0 ] || shift
[ "$task" != moonwarp ] || exec "$moonwarp" "$@"
cd "$here" || exit

case $task in
  test) exec "$moonwarp" tests/run.lua --devices cuda "$@" ;;
  bench) exec "$moonwarp" tests/bench/run.lua "$@" ;;
  all) ;;
  *) sed -n '2,6s/^# //p' run >&2; exit 2 ;;
esac

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

# step NAME COMMAND...: shows a command's output, keeps it, and notes how the command ended.
step() {
  name=$1
  shift
  echo "== $name"
  { "$@" 2>&1 && echo "$name: ok" >>"$logs/steps" || echo "$name: FAILED" >>"$logs/steps"; } |
    tee "$logs/$name"
}

step info "$moonwarp" --info
step suite ./run test
for script in saxpy matmul histogram; do step $script "$moonwarp" scripts/$script.lua; done
step benchmarks ./run bench

echo "== summary"
cat "$logs/steps"
grep -E '^(cuda: |failed: |[0-9]+ passed)' "$logs/suite"
grep "^rows: " "$logs/benchmarks"
! grep -q FAILED "$logs/steps"
