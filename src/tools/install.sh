#!/bin/sh
# install.sh install|uninstall, for install.mk. Both walk one list of files.
set -eu
umask 022

action=$1
case $PREFIX in
  /*) prefix=$PREFIX ;;
  '~' | '~/'*) prefix=$HOME${PREFIX#'~'} ;;
  *) prefix=$PWD/$PREFIX ;;
esac
prefix=${prefix%/}
root=${DESTDIR:-}$prefix
lib=${LIBDIR#"$prefix"/}
lib=${lib%/}
case /$lib/ in
  *//* | */./* | */../*) echo "LIBDIR must be a folder under PREFIX, such as lib64" >&2; exit 1 ;;
esac

# place PATH COMMAND...: has the command make that file, given its name as a last argument. The old
# one is removed first, so that a program which is running from it is not harmed.
place() {
  target=$root/$1
  shift
  rm -f "$target"
  [ "$action" = install ] || return 0
  mkdir -p "${target%/*}"
  "$@" "$target"
}

copy() { place "$3" install -m "$1" "$2"; }

write_pkg_config() {
  cat > "$1" <<PC
prefix=$(printf '%s\n' "$prefix" | sed 's/[ \\#"'"'"']/\\&/g')
libdir=\${prefix}/$lib
includedir=\${prefix}/include

Name: Moonwarp
Description: GPU programming in plain Lua
Version: $VERSION
Cflags: -I\${includedir}
Libs: -L\${libdir} -lmoonwarp
Libs.private: $LUA_LIBS $OTHER_LIBS -pthread
PC
}

# fill_in TEMPLATE PATH: puts each variable's value for its @NAME@.
fill_in() {
  TO_PREFIX=$(printf '%s\n' "$lib" | sed 's|[^/][^/]*|..|g') awk '{
    for (rest = $0; match(rest, /@[A-Z_]+@/); rest = substr(rest, RSTART + RLENGTH))
      printf "%s%s", substr(rest, 1, RSTART - 1), ENVIRON[substr(rest, RSTART + 1, RLENGTH - 2)]
    print rest
  }' "$1" > "$2"
}

copy 755 "$BUILD/moonwarp" bin/moonwarp
copy 644 include/moonwarp.h include/moonwarp.h
copy 755 "$BUILD/$SONAME" "$lib/libmoonwarp.so.$VERSION"
place "$lib/$SONAME" ln -s "libmoonwarp.so.$VERSION"
place "$lib/libmoonwarp.so" ln -s "$SONAME"
copy 644 "$BUILD/public/libmoonwarp.a" "$lib/libmoonwarp.a"
place "$lib/pkgconfig/moonwarp.pc" write_pkg_config
for file in MoonwarpConfig.cmake MoonwarpConfigVersion.cmake; do
  place "$lib/cmake/Moonwarp/$file" fill_in "src/tools/$file.in"
done
copy 755 "$BUILD/moonwarp.so" "$lib/lua/5.4/moonwarp.so"
if [ "$action" = uninstall ] || [ -e "$BUILD/moonwarp_mpi.so" ]; then
  copy 755 "$BUILD/moonwarp_mpi.so" "$lib/lua/5.4/moonwarp_mpi.so"
fi
copy 644 scripts/hosts/moonwarp_ffi.lua share/lua/5.1/moonwarp_ffi.lua
place share/man/man1/moonwarp.1 fill_in docs/moonwarp.1
for file in $(cd lua && find annotations -name '*.lua'); do
  copy 644 "lua/$file" "share/moonwarp/$file"
done
for file in docs/*.md; do copy 644 "$file" "share/doc/moonwarp/${file#docs/}"; done

if [ "$action" = uninstall ]; then
  for folder in "$root/share/moonwarp" "$root/share/doc/moonwarp" "$root/$lib/cmake/Moonwarp"; do
    [ ! -d "$folder" ] || find "$folder" -depth -type d -empty -delete
  done
fi

# The dynamic linker finds the system's libraries through a cache.
case $root in
  /usr | /usr/local) [ "$(id -u)" != 0 ] || ldconfig || true ;;
esac
echo "Moonwarp $VERSION is ${action}ed: ${root:-/}"
