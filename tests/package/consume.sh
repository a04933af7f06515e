#!/usr/bin/env bash
# Builds and runs a user's project outside the checkout, with isobit installed, unpacked from its Debian package, or
# fetched from a git URL by CMake or pip. `bare` checks what a machine without the dependencies is told.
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
  grep -q 'Tag: .*manylinux' venv/lib/python*/site-packages/isobit-*.dist-info/WHEEL
  # Only the C and C++ runtimes and zlib may come from the system.
  ldd venv/lib/python*/site-packages/isobit/{isobit,*.so} >linked
  if grep -vE "$scratch|:$|vdso|ld-linux|lib(c|m|z|stdc\+\+|gcc_s)\.so" linked; then exit 1; fi
  venv/bin/isobit selftest --device cpu --cases 20 --programs 2
  ISOBIT_JIT=always venv/bin/python -c 'import isobit as ib
assert ib.linalg.svdvals(ib.eye(2, device="cpu") * 2).tolist() == [2, 2]
print(open("/proc/self/maps").read())' >maps
  grep -q libisobit-LLVM maps
  grep -q libscipy_openblas maps
  [[ $(venv/bin/python -c 'import isobit as ib; print(ib.arange(3, device="cpu") + 2)') == "[2 3 4]" ]]
  grep -q 'def sum' venv/lib/python*/site-packages/isobit/_core/__init__.pyi
  exit
elif [[ $way == bare ]]; then
  # With an empty root, CMake finds no header and no library.
  cmake -S "$source" -B build -DCMAKE_FIND_ROOT_PATH="$scratch" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
    2>said && exit 1
  grep -q 'apt-get install libfmt-dev .*libzip-dev .*libmpfr-dev' said
  exit
elif [[ $way == debian ]]; then
  cpack --config "$build/CPackConfig.cmake" -B .
  dpkg-deb --field isobit_*.deb Depends | grep -q 'libllvm.*libzip'
  dpkg-deb --extract isobit_*.deb root
  root/usr/bin/isobit cache
  cmake -S consumer -B build -DCMAKE_PREFIX_PATH="$scratch/root/usr"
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
