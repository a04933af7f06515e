#!/usr/bin/env bash
# Checks that includes point down only, and lists those that do not. The argument is the checkout, by default this one.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

layers=(core ir math kernels backend tune graph ops algebra image signal nn lanes transforms ndarray io sparse distributed onnx testing tuner)
vendor_header='^(cuda|nvrtc|cublas|cudnn|cufft|cusolver|nccl|mpi\.h|CL/|OpenCL/|llvm)'

declare -A height
for index in "${!layers[@]}"; do height[${layers[index]}]=$index; done

# Prints what is wrong with `file` including `header`, if anything.
fault() {
  local file=$1 header=$2
  local own=${file#src/}
  own=${own%%/*}
  local theirs=${header%%/*}
  if [[ $header == *..* ]]; then
    echo "an include must not climb out of a folder"
  elif [[ $header =~ $vendor_header && $file != src/backend/* ]]; then
    echo "vendor headers belong in src/backend"
  elif [[ $file != src/* ]]; then
    [[ ! -e src/$header ]] || echo "only the library itself may use its private headers"
  elif [[ -z ${height[$own]:-} ]]; then
    echo "src/$own is not among the layers in $0"
  elif [[ $header == */* ]] && ((${height[$theirs]:-0} > ${height[$own]})); then
    echo "$theirs lies above $own"
  fi
}

status=0
while IFS=: read -r file line text; do
  header=${text#*[\"<]}
  message=$(fault "$file" "$header")
  if [[ -n $message ]]; then
    echo "$file:$line: $header: $message" >&2
    status=1
  fi
done < <(grep -rnoE '^ *# *include *["<][^">]+' include src tools examples python)
exit $status
