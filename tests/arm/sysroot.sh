#!/bin/sh
# Unpacks Debian's arm64 packages into a folder, to build against and to run with. Apt keeps its
# state beside that folder, so this machine's own packages and architectures stay as they are.
#   sh tests/arm/sysroot.sh FOLDER PACKAGE...
set -eu

root=$(realpath -m "$1")
state=$root.apt
shift

arm_apt() {
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 \
    -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
    -o APT::Sandbox::User="$(id -un)" "$@"
}

echo "Unpacking Debian's arm64 packages into $root"
rm -rf "$root" "$state"
mkdir -p "$root/usr/lib" "$state/lists/partial" "$state/archives/partial"
ln -s usr/lib "$root/lib"
: > "$state/status"
# One broken source should not stop packages that come from the others.
arm_apt update || true
arm_apt install -y --download-only --no-install-recommends "$@" >/dev/null
for package in "$state"/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink --no-same-owner -C "$root"
done
rm -rf "$state"

# An absolute link would lead out to this machine's files.
find "$root" -lname '/*' | while read -r link; do ln -sfnr "$root$(readlink "$link")" "$link"; done
