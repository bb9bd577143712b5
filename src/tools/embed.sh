#!/bin/sh
# Prints files as C initialisers.
#   embed.sh text FILE        the bytes of FILE and a NUL, to go between braces
#   embed.sh modules FILE...  a table of Lua modules, for src/bind/builtin.c
set -eu

bytes() {
  od -An -v -td1 "$1" | sed 's/  */,/g; s/^,//; s/$/,/'
  echo 0
}

mode=$1
shift
if [ "$mode" = text ]; then
  bytes "$1"
  exit
fi

n=0
rows=
for file; do
  n=$((n + 1))
  echo "static const char source_$n[] = {"
  bytes "$file"
  echo "};"
  case $file in
    lua/*) path=${file#lua/} ;;
    *) path=moonwarp/$file ;;
  esac
  name=$(echo "$path" | sed 's/\.lua$//; s,/init$,,; s,/,.,g')
  rows="$rows  {\"$name\", \"@$path\", source_$n, sizeof source_$n - 1},
"
done
printf 'static const builtin_module modules[] = {\n%s  {0}};\n' "$rows"
