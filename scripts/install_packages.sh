#!/usr/bin/env bash
# Installs the system packages that are missing for a job: run, wheel, test, ci, aarch64 or roots. Where it cannot, it
# lists them and lets the build try with what is there.
set -euo pipefail

packages=(g++ cmake ninja-build ccache libfmt-dev libxxhash-dev nlohmann-json3-dev libcli11-dev libmpfr-dev python3-dev
  libpng-dev libjpeg-dev libzip-dev libprotozero-dev
  opencl-c-headers ocl-icd-libopencl1 pocl-opencl-icd libllvm16 libopenblas0-pthread)
for_wheel=(llvm-15-dev python3-venv)
for_tests=("${for_wheel[@]}" dpkg-dev file git libgtest-dev oclgrind locales openmpi-bin mpich dataset-fashion-mnist)
for_ci=(make clang-format-16 clang-tidy-16 shellcheck)
case "${1:-}" in
  run) ;;
  wheel) packages+=("${for_wheel[@]}") ;;
  test) packages+=("${for_tests[@]}") ;;
  ci) packages+=("${for_tests[@]}" "${for_ci[@]}") ;;
  aarch64) packages+=(g++-aarch64-linux-gnu qemu-user locales) ;;
  roots) packages+=(debootstrap) ;;
  *)
    echo "usage: $0 run|wheel|test|ci|aarch64|roots" >&2
    exit 2
    ;;
esac

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
  echo "This system has no apt. The build needs what Debian calls: ${packages[*]}" >&2
  exit 0
fi

# One a line: the names of the installed packages, and of all that they provide.
installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides}\n' |
  sed -n 's/^installed //p' | tr -s ' ,' '\n')

# Prints a regular expression for the packages that serve in place of one.
pattern_of() {
  case "$1" in
    libllvm16) echo '^libllvm(1[5-9]|[2-9][0-9])(t64)?$' ;;
    llvm-15-dev) echo '^llvm-(1[5-9]|[2-9][0-9])-dev$' ;;
    libopenblas0-pthread) echo '^libopenblas0-' ;;
    ocl-icd-libopencl1) echo '^libopencl1$' ;; # A GPU vendor's loader serves too.
    *) echo "^${1//+/[+]}$" ;;
  esac
}

missing=()
for package in "${packages[@]}"; do
  grep -qE "$(pattern_of "$package")" <<<"$installed" || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get --yes --quiet -o DPkg::Lock::Timeout=120)
((EUID == 0)) || apt=(sudo "${apt[@]}")

echo "Installing ${missing[*]}" >&2
"${apt[@]}" update || true # One unreachable third-party source must not stop the rest.

# Each release of Debian or Ubuntu has other versions of LLVM, and one unknown name would stop apt altogether.
for index in "${!missing[@]}"; do
  [[ ${missing[index]} == *llvm* ]] || continue
  offered=$(apt-cache pkgnames | grep -E "$(pattern_of "${missing[index]}")" | sort --version-sort) || continue
  grep -qxF -- "${missing[index]}" <<<"$offered" || missing[index]=$(head -n 1 <<<"$offered")
done
if ! "${apt[@]}" install --no-install-recommends --no-remove "${missing[@]}"; then
  echo "Could not install. Should the build fail, run as root: apt-get install ${missing[*]}" >&2
fi
