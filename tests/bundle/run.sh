#!/bin/sh
# Tests Moonwarp on this machine's GPU. Add --standin to use the stand-in driver instead.
#   run [--logs FOLDER] [--seconds N] [PART...]  every part, in 9 minutes, and then a summary
#   run peers [--logs FOLDER]                    the kernels beside CuPy, Numba-CUDA and Triton
#   run test [ARGS]       the suite on cuda; ARGS are those of tests/run.lua
#   run bench [ARGS]      the benchmarks; ARGS are names and --quick
#   run moonwarp [ARGS]   the command itself
set -u

here=$(cd "$(dirname "$0")" && pwd)
export PATH="$here/bin:$PATH"
export LD_LIBRARY_PATH="$here/lib:$here/build${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export LUA_PATH="$here/lua/?.lua;$here/lua/?/init.lua;./?.lua" LUA_CPATH="$here/lua/?.so"
unset LUA_PATH_5_4 LUA_CPATH_5_4 LUA_INIT LUA_INIT_5_4
moonwarp=$here/build/moonwarp

task=${1:-}
case $task in moonwarp | test | bench | all) shift ;; esac
[ "$task" != moonwarp ] || exec "$moonwarp" "$@"

driver=--gpu
for word; do [ "$word" != --standin ] || driver=; done
export MOONWARP_TEST_CALLER="$PWD" # where a relative --logs starts
cd "$here" || exit
if [ -f c-tests.tar.xz ]; then
  LD_LIBRARY_PATH=$here/xz tar -I xz/xz -xf c-tests.tar.xz && rm c-tests.tar.xz || exit
fi

case $task in
  test) exec "$moonwarp" tests/run.lua $driver --devices cuda "$@" ;;
  bench) exec "$moonwarp" tests/bench/run.lua $driver "$@" ;;
  help | -h | --help) sed -n '2,7s/^# //p' run ;;
  *) exec "$moonwarp" tests/bundle/run.lua "$@" ;;
esac
