#!/usr/bin/env bash
# Installs the wheel and the Debian package, each in a bare Debian of its own, and runs isobit selftest there. It needs
# root, for debootstrap and chroot. The last argument is a pip of the Python that the wheel is for.
set -euo pipefail
wheel=$(realpath "$1") package=$(realpath "$2") pip=$(realpath --no-symlinks "$3")
cd "$(dirname "$0")/.."

at_most() {
  echo "$1 has $(stat --format %s "$1") bytes"
  (($(stat --format %s "$1") <= $2)) || { echo "That is over $2" >&2 && exit 1; }
}

scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
at_most "$wheel" 40000000
dpkg-deb --extract "$package" "$scratch/files"
at_most "$(find "$scratch/files" -type f -name 'libisobit.so.*')" 6000000

# Each library that the wheel holds has its notice, under the start of its name. libcrypto is a part of libssl.
python3 -m zipfile --extract "$wheel" "$scratch/wheel"
for library in "$scratch"/wheel/isobit.libs/* llvm nanobind robin_map; do
  name=$(basename "$library" | sed 's/[-0-9].*//; s/libcrypto/libssl/')
  ls "$scratch"/wheel/*.dist-info/licenses/bundled/"$name" >/dev/null
done

# The machine's own release and mirror.
# shellcheck disable=SC2016
read -r release mirror < <(apt-get indextargets --format '$(RELEASE) $(REPO_URI)' 'Identifier: Packages' 'Label: Debian')
debootstrap --variant=minbase --include=python3-venv "$release" "$scratch/python" "$mirror" >/dev/null
cp -a "$scratch/python" "$scratch/apt"

# Runs a shell command in a root, with no variables of ours. Its mounts end with it.
inside() {
  # shellcheck disable=SC2016
  unshare --mount sh -c 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" &&
    exec chroot "$0" env -i HOME=/root PATH=/usr/sbin:/usr/bin bash -euo pipefail -c "$1"' "$scratch/$1" "$2"
}

mapfile -t to_build < <(python3 -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], "cmake", "ninja", sep="\n")')
"$pip" download --quiet --dest "$scratch/python/wheels" "$wheel" "${to_build[@]}"
git archive --prefix=source/ HEAD | tar --extract --directory "$scratch/python"
inside python 'python3 -m venv /venv
  if /venv/bin/pip install --no-index --find-links /wheels /source >/tmp/said 2>&1; then exit 1; fi
  grep "apt-get install g++ .* llvm-15-dev" /tmp/said || { cat /tmp/said && exit 1; }
  /venv/bin/pip install --quiet --no-index --find-links /wheels isobit
  /venv/bin/python -m isobit devices | tee /tmp/devices
  grep -q libisobit-LLVM /tmp/devices
  grep -q OpenBLAS /tmp/devices
  /venv/bin/isobit selftest --device cpu --seconds 30 2>/dev/null
  ISOBIT_JIT=always /venv/bin/python -c "
import isobit as ib
assert abs(ib.linalg.svdvals(ib.eye(3) * 2).sum().item() - 6) < 1e-5
assert ib.stats().compiles > 0"'

cp "$package" "$scratch/apt/isobit.deb"
inside apt 'apt-get update >/dev/null
  apt-get install --yes --no-install-recommends /isobit.deb >/dev/null
  isobit devices | tee /tmp/devices
  grep -q libLLVM /tmp/devices
  grep -q OpenBLAS /tmp/devices
  isobit selftest --device cpu --seconds 10 2>/dev/null'
