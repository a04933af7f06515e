#!/bin/sh
# The profile's installer, with the words between at signs filled in by make_profile.py. The suite runs it in the
# test's own folder, which is also its home.
set -eu
trap 'echo $? >"$HOME/install-exit-status"' EXIT
cd "$HOME"
archive=@ARCHIVE@
checksum=@CHECKSUM@

rm -rf isobit tool source build installed
if [ -n "$archive" ]; then
  # The suite trusts a file that it finds in its download cache.
  printf '%s  ./%s\n' "$checksum" "$archive" | sha256sum --check
  mkdir source
  tar -xzf "./$archive" -C source --strip-components=1
  cmake -S source -B build -DCMAKE_BUILD_TYPE=Release -DISOBIT_BUILD_EXAMPLES=OFF
  cmake --build build -j "${NUM_CPU_CORES:-1}"
  cmake --install build --prefix "$HOME/installed"
  rm -rf source build
  ln -s installed/bin/isobit tool
elif found=$(command -v isobit); then
  ln -s "$found" tool
else
  echo "ERROR: isobit is not on the PATH; install it, or make the profile with --archive" >&2
  exit 1
fi
./tool --version

cat >isobit <<'END_OF_RUNNER'
@RUNNER@
END_OF_RUNNER
chmod +x isobit
