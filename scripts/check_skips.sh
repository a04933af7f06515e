#!/usr/bin/env bash
# Fails if a log of GoogleTest and pytest shows a skip whose reason tests/expected_skips.txt lacks, and lists those.
set -euo pipefail
expected=$(dirname "$0")/../tests/expected_skips.txt

# GoogleTest gives the reason on the line after the place, and pytest on the same line.
unexpected=$(sed -nE '/^[^ ]+:[0-9]+: Skipped$/ { N; s/\n/: /p }; /^SKIPPED \[/p' "$1" |
  { grep -vEf <(grep -vE '^(#|$)' "$expected") || [[ $? == 1 ]]; } | sort | uniq -c)
if [[ -n $unexpected ]]; then
  printf 'Tests were skipped for reasons that are not in %s:\n%s\n' "$expected" "$unexpected" >&2
  exit 1
fi
