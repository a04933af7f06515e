#!/usr/bin/env bash
# Builds and runs a user's project outside the checkout, with isobit installed, or fetched from a git URL by CMake or pip.
set -euo pipefail
way=$1 source=$2 build=$3

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$source/tests/package/consumer" "$scratch"
cd "$scratch"
export ISOBIT_CACHE_DIR=$scratch/cache
export CCACHE_BASEDIR=$scratch # Each run has another folder, yet hits what the last one compiled.

snapshot() {
  # A new repository holds the files as they are now, committed or not.
  mkdir isobit
  cp -r "$source"/{CMakeLists.txt,README.md,pyproject.toml,cmake,include,python,src,tools} isobit
  unset "${!GIT_@}"
  export GIT_CONFIG_GLOBAL=/dev/null
  git -C isobit init --quiet --initial-branch main
  git -C isobit add .
  git -C isobit -c user.name=test -c user.email=test@example.org commit --quiet --message snapshot
}

if [[ $way == pip ]]; then
  snapshot
  "$4" -m venv venv
  # Optimising would take twice as long, and test no more of the packaging.
  venv/bin/pip install --quiet --config-settings cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 "git+file://$scratch/isobit"
  rm -rf isobit
  venv/bin/isobit cache
  [[ $(venv/bin/python -c 'import isobit as ib; print(ib.arange(3, device="cpu") + 2)') == "[2 3 4]" ]]
  grep -q 'def sum' venv/lib/python*/site-packages/isobit/_core/__init__.pyi
  exit
elif [[ $way == installed ]]; then
  cmake --install "$build" --prefix "$scratch/staged"
  mv staged prefix # Nothing may remember where it was installed.
  prefix/bin/isobit cache
  cmake -S consumer -B build -DCMAKE_PREFIX_PATH="$scratch/prefix"
else
  snapshot
  cmake -S consumer -B build -DCMAKE_UNITY_BUILD=ON -DISOBIT_URL="file://$scratch/isobit"
  grep -qx 'CMAKE_BUILD_TYPE:STRING=' build/CMakeCache.txt # The user's choice, here none, stands.
fi
cmake --build build -j 2
[[ $(build/consumer) == "[ 5 14]" ]]
