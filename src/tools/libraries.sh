#!/bin/sh
# libraries.sh BUILD: finds Lua 5.4 and the other libraries, and writes BUILD/libraries.mk.
#
# pkg-config only proposes flags, as do the usual places where it has no answer. They are taken if
# the compiler can use them, so a library of another version or processor is passed over. The search
# is made again only if something was missing, or if one of SETTINGS has changed.
set -eu

build=$1
result=$build/libraries.mk
SETTINGS='CC CPPFLAGS LDFLAGS PKG_CONFIG PKG_CONFIG_PATH PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR
  CONDA_PREFIX LUA_CFLAGS LUA_LIBS LUA_STATIC_LIBS EDIT_LIBS'
PACKAGES='libxxhash libedit libpng libjpeg libzip jansson libpcre2-8'
LUA_NAMES='lua5.4 lua-5.4 lua54 lua'

key=$({ cat "$0"; for name in $SETTINGS; do eval "echo \"\${$name-unset}\""; done; } | cksum)
key="# $key"
if [ -f "$result" ] && [ "$(head -n 1 "$result")" = "$key" ] && ! grep -q ^MISSING "$result"; then
  exit
fi

mkdir -p "$build"
work=$(mktemp -d "$build/probe.XXXXXX")
trap 'rm -rf "$work"' EXIT
log=$build/libraries.log
: > "$log"
echo "$key" > "$work/result"
unset PREFIX # which conda's pkg-config would take for its environment

set_variable() { printf '%s\n' "$*" | sed 's/\$/$$/g; s/#/\\#/g; s/ *$//' >> "$work/result"; }

# missing PART WHAT DEBIAN FEDORA ARCH CONDA, where PART is MODULE if even moonwarp.so needs it.
missing() {
  set_variable "MISSING_FOR_$1 += '$2: $3 (Debian), $4 (Fedora), $5 (Arch), $6 (conda-forge)'"
}

# Flags are kept as the shell would read them, which is how pkg-config and make have them.
compiler() {
  printf '%s\n' "$CC $*" >> "$log"
  (eval "$CC $*") >> "$log" 2>&1
}

compiles() {
  printf '%b\n' "$1" > "$work/probe.c"
  compiler "$2 $headers ${CPPFLAGS-} -E $work/probe.c -o $work/probe.i"
}

# links FUNCTION FLAGS
links() {
  object=$work/$1.o
  echo "void $1(void); int main(void) { $1(); return 0; }" > "$work/probe.c"
  [ -f "$object" ] || compiler "-fPIC -c $work/probe.c -o $object" || return
  compiler "-pthread $object ${LDFLAGS-} $2 -ldl -lm -o $work/probe"
}

ask() { $PKG_CONFIG "$@" 2>> "$log"; }

escaped() { printf '%s\n' "$1" | sed 's/[^[:alnum:]/._+-]/\\&/g'; }

words() { printf '%s\n' "$1" | sed -E 's/^ +//; s/([^\\]) +/\1\n/g' | sed '/^$/d'; }

each_once() { awk '!seen[$0]++' | paste -sd ' '; }

# Warnings in a library's headers are not ours. The C library's own folder keeps its place, since a
# cross compiler may have another release of it that must come first.
as_system_headers() {
  own=-I$(escaped "${PKG_CONFIG_SYSROOT_DIR-}")/usr/include
  words "$1" | grep -vxF -e "$own" -e "$own/" | sed 's/^-I/-isystem /' | each_once
}

# A program must find a library again, in any folder that is not the system's.
with_run_paths() {
  words "$1" | while read -r word; do
    printf '%s\n' "$word"
    case $word in -L*) folder=${word#-L} ;; *) continue ;; esac
    folder=${folder#"${PKG_CONFIG_SYSROOT_DIR-}"}
    case ${folder#/usr} in
      /lib | /lib64 | /lib/*-linux-*) ;;
      *) printf '%s\n' "-Wl,-rpath,$folder" ;;
    esac
  done | each_once
}

# An environment with no Lua 5.4, such as `base`, was not made for this build.
conda_headers= conda_libs=
if grep -qs 'define LUA_VERSION_NUM[[:space:]]*504' "${CONDA_PREFIX:-/nonexistent}/include/lua.h"
then
  export PKG_CONFIG_PATH="${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$CONDA_PREFIX/lib/pkgconfig"
  conda_headers=-I$(escaped "$CONDA_PREFIX/include") conda_libs=-L$(escaped "$CONDA_PREFIX/lib")
fi

# flags_of OPTION PACKAGE OTHERWISE
flags_of() { ask "$1" "$2" || printf '%s\n' "$3"; }

# libs_of PACKAGE OTHERWISE
libs_of() { with_run_paths "$(flags_of --libs "$1" "$conda_libs $2")"; }

# flags_of_all OPTION OTHERWISE. One that pkg-config lacks makes it refuse the whole list.
flags_of_all() {
  ask "$1" $PACKAGES || for package in $PACKAGES; do flags_of "$1" "$package" "$2"; done
}

# The libraries of file formats are loaded when they are used, so only their run paths are linked.
find_headers() {
  headers=$(as_system_headers "$(flags_of_all --cflags "$conda_headers")")
  set_variable "LIBRARY_CFLAGS := $headers"
  paths=$(with_run_paths "$(flags_of_all --libs "$conda_libs")")
  set_variable "RUN_PATHS := $(words "$paths" | grep -e ^-Wl,-rpath, | each_once)"
  has_all_headers=
  if has_headers png.h jpeglib.h zip.h jansson.h xxhash.h histedit.h; then has_all_headers=yes; fi
  has_headers png.h || missing MODULE libpng libpng-dev libpng-devel libpng libpng
  has_headers jpeglib.h ||
    missing MODULE libjpeg-turbo libjpeg-dev libjpeg-turbo-devel libjpeg-turbo libjpeg-turbo
  has_headers zip.h || missing MODULE libzip libzip-dev libzip-devel libzip libzip
  has_headers jansson.h || missing MODULE Jansson libjansson-dev jansson-devel jansson jansson
}

has_headers() { [ -n "$has_all_headers" ] || compiles "$(printf '#include <%s>\n' "$@")" ''; }

find_xxhash() {
  libs=$(libs_of libxxhash -lxxhash)
  set_variable "XXHASH_LIBS := $libs"
  has_headers xxhash.h && links XXH3_64bits "$libs" ||
    missing MODULE xxHash libxxhash-dev xxhash-devel xxhash xxhash
}

# The system's libedit is linked in if it can be, so that a script which never shows a prompt does
# not pay to load it.
find_libedit() {
  shared=$(libs_of libedit -ledit)
  static='-l:libedit.a -l:libtinfo.a -l:libbsd.a -Wl,--exclude-libs,libedit.a:libtinfo.a:libbsd.a'
  case $shared in *-rpath,*) static=$shared ;; esac
  for libs in "${EDIT_LIBS-$static}" "${EDIT_LIBS-$shared}"; do
    if has_headers histedit.h && links el_init "$libs"; then
      set_variable "EDIT_LIBS ?= $libs"
      return
    fi
  done
  missing REST libedit libedit-dev libedit-devel libedit libedit
}

# try_lua CFLAGS LIBS succeeds if they are of Lua 5.4, and notes headers that are, even if not.
try_lua() {
  flags=${LUA_CFLAGS-$(as_system_headers "$1")} libs=${LUA_LIBS-$(with_run_paths "$2")}
  compiles '#include <lua.h>\n#if LUA_VERSION_NUM != 504\n#error not 5.4\n#endif' "$flags" ||
    return
  has_lua_headers=yes lua_cflags=$flags
  links lua_resetthread "-Wl,-t $libs" && lua_libs=$libs # which no Lua has but 5.4
}

try_lua_package() {
  case $(ask --modversion "$1") in
    5.4 | 5.4.*) try_lua "$(ask --cflags "$1")" "$(ask --libs "$1")" ;;
    *) false ;;
  esac
}

# pkg-config would take the system's lua5.4 before a lua in PKG_CONFIG_PATH, so folders come first.
search_lua() {
  folders=${PKG_CONFIG_PATH-}:
  while [ -n "$folders" ]; do
    for name in $LUA_NAMES; do
      [ -f "${folders%%:*}/$name.pc" ] && PKG_CONFIG_PATH=$folders try_lua_package "$name" && return
    done
    folders=${folders#*:}
  done
  [ -n "$conda_libs" ] && try_lua "$conda_headers" "$conda_libs -llua" && return
  for name in $LUA_NAMES; do try_lua_package "$name" && return; done
  for name in $LUA_NAMES; do
    try_lua "-I$($CC -print-sysroot 2>> "$log")/usr/include/$name" "-l$name" && return
  done
}

# Whether the flags give a static Lua whose code may lie at any address, as a library's copy must.
is_movable() {
  folders=$(words "${LDFLAGS-}" | grep -e ^-L | each_once)
  compiler "-r -nostdlib -u luaL_openlibs $folders $1 -o $work/lua.o" &&
    links lua_resetthread "-pie -Wl,-z,text $work/lua.o"
}

# The static library is taken only from beside the shared one, so that both are of one release.
# try_lua had the linker list what it read, in which a path may be in brackets or before them.
archive_of_lua() {
  file=$(tr '()' '\n\n' < "$log" | sed -En 's/^(.*lua[^/]*)\.(so|a)$/\1.a/p' | tail -n 1)
  [ -f "$file" ] && escaped "$(realpath "$file")"
}

find_static_lua() {
  if [ -n "${LUA_STATIC_LIBS-}" ]; then
    links lua_resetthread "$LUA_STATIC_LIBS" ||
      set_variable "MISSING_FOR_REST += 'a Lua 5.4 in LUA_STATIC_LIBS that can be linked'"
    if nm "$work/probe" 2>> "$log" | grep -qi ' t lua_resetthread'; then
      set_variable 'HAS_STATIC_LUA := yes'
    fi
    if is_movable "$LUA_STATIC_LIBS"; then set_variable 'HAS_MOVABLE_LUA := yes'; fi
  elif [ -z "${LUA_STATIC_LIBS+set}" ] && file=$(archive_of_lua) && is_movable "$file"; then
    set_variable "LUA_STATIC_LIBS := -Wl,--whole-archive $file -Wl,--no-whole-archive"
    set_variable 'HAS_STATIC_LUA := yes'
    set_variable 'HAS_MOVABLE_LUA := yes'
  fi
}

find_lua() {
  has_lua_headers= lua_cflags= lua_libs=
  search_lua || true
  set_variable "LUA_CFLAGS ?= $lua_cflags"
  set_variable "LUA_LIBS ?= $lua_libs"
  if [ -z "$lua_libs" ]; then
    missing "$([ -n "$has_lua_headers" ] && echo REST || echo MODULE)" 'Lua 5.4' liblua5.4-dev \
      lua-devel 'lua54 or lua' lua=5.4
  elif ! links lua_resetthread "-u luaL_openlibs -shared -Wl,-z,text $lua_libs"; then
    set_variable "MISSING_FOR_REST += 'a Lua 5.4 that a shared library can use:" \
      "build Lua with MYCFLAGS=-fPIC'"
  else
    find_static_lua
  fi
}

headers=
find_headers
find_xxhash
find_libedit
find_lua
if grep -q ^MISSING "$work/result" && ! links getpid ''; then
  echo "$key" > "$work/result"
  missing MODULE 'a C compiler that works' 'gcc libc6-dev' gcc gcc c-compiler
fi

# What was compiled against other libraries is of no use. A failed search changes nothing.
if ! grep -q ^MISSING "$work/result"; then
  sed 1d "$work/result" > "$work/used"
  [ ! -f "$build/libraries.used" ] || cmp -s "$work/used" "$build/libraries.used" ||
    rm -rf "$build/obj" "$build/whole"
  mv "$work/used" "$build/libraries.used"
fi
cmp -s "$work/result" "$result" || mv "$work/result" "$result"
