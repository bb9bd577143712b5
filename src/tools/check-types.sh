#!/bin/sh
# check-types.sh SERVER FOLDER: lua-language-server's check of lua/ and kernels/, working in FOLDER.
set -eu
mkdir -p "$2"
set -- "$1" "$(cd "$2" && pwd)"
"$1" --check . --checklevel=Warning --logpath="$2/log" --metapath="$2/meta" >"$2/types.txt" 2>&1 &&
  grep -q 'no problems found' "$2/types.txt" && exit
tr '\r' '\n' <"$2/types.txt" | grep -v -e '^ *$' -e '^[>=]* [0-9]*/[0-9]*'
exit 1
