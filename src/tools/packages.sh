#!/bin/sh
# Installs whichever Debian or Ubuntu packages of the named groups are missing, and says which.
set -eu

packages_of() {
  case $1 in
    build) echo gcc libc6-dev make liblua5.4-dev libxxhash-dev libedit-dev libncurses-dev \
      libbsd-dev libpng-dev libjpeg-dev libzip-dev libjansson-dev libpcre2-8-0 pkg-config ;;
    test) echo lua5.4 lua-busted python3 python3-numpy g++ libdlpack-dev cmake git luarocks \
      libopenmpi-dev openmpi-bin strace locales libluajit-5.1-2 liblua5.3-0 python3-pil \
      libopenblas0-pthread xz-utils luajit lua5.1 lua5.2 lua5.3 ;;
    love) echo love xvfb xauth libgl1-mesa-dri ;;
    lint) echo clang-format clang-tidy lua-check flake8 opencl-c-headers ;;
    bench) echo oclgrind pocl-opencl-icd ocl-icd-opencl-dev python3-numpy python3-numexpr \
      python3-venv ;;
    oracles) echo g++ python3-venv ;;
    gpt2) echo python3-venv ;;
    arm) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user python3-venv ;;
    fuzz) echo clang libclang-rt-dev ;;
    *) echo "packages.sh: no group '$1'" >&2; return 1 ;;
  esac
}

wanted=
for group; do wanted="$wanted $(packages_of "$group")"; done

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt. Moonwarp needs its equivalents of:$wanted"
  exit
fi

missing=
for package in $wanted; do
  dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing missing packages:$missing"
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
apt="$as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120"
# One broken source should not stop packages that come from the others.
$apt update || true
$apt install -y --no-install-recommends $missing >/dev/null || {
  echo "Could not install them. As root, run: apt-get install$missing" >&2
  exit 1
}
