#!/usr/bin/env bash
# Unpacks the arm64 builds of isobit's dependencies into FOLDER, for cmake/aarch64.cmake and for qemu. It uses the
# system's apt sources with a state of its own, so it needs no root and changes no installed package.
set -euo pipefail

if (($# != 1)); then
  echo "usage: $0 FOLDER" >&2
  exit 2
fi
packages=(libc6-dev libstdc++6 libfmt-dev libxxhash-dev nlohmann-json3-dev libcli11-dev libmpfr-dev libpng-dev
  libjpeg-dev libzip-dev libprotozero-dev libgtest-dev libllvm16 libopenblas0-pthread)

mkdir -p "$1"
root=$(realpath "$1")
[[ $(cat "$root/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/archives/partial"
touch "$state/status"
# A file, since apt reads it after the system's own, whose hooks would clean the system's caches.
cat >"$state/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update;
APT::Architecture "arm64";
APT::Architectures { "arm64"; };
APT::Sandbox::User "$(id -un)";
Debug::NoLocking "true";
Dir::Cache "$state";
Dir::State "$state";
Dir::State::status "$state/status";
END
apt=(apt-get --config-file "$state/apt.conf" --yes --quiet)
"${apt[@]}" update || true # One unreachable third-party source must not stop the rest.
"${apt[@]}" install --download-only --no-install-recommends "${packages[@]}"
for archive in "$state"/archives/*.deb; do
  dpkg-deb --extract "$archive" "$root"
done

# An absolute link would lead out of the folder.
find "$root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
  ln -sfnr "$root$(readlink "$link")" "$link"
done
# The package's installer would make this link.
ln -sf openblas-pthread/libopenblas.so.0 "$root/usr/lib/aarch64-linux-gnu/"
echo "${packages[*]}" >"$root/packages"
