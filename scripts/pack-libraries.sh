#!/usr/bin/env bash
# Copies the shared libraries that the programs need into FOLDER, and makes them load those copies
# whatever LD_LIBRARY_PATH says. It leaves out the C library and NVIDIA's, which the host has.
#
#   scripts/pack-libraries.sh FOLDER PROGRAM...
#
# The libraries come from the folder that LIBRARIES names, or else from where the loader finds them.
# Without LIBRARIES the C++ runtime is left out too, since the host's may be newer.
set -euo pipefail
folder=$(realpath -m "$1")
shift
mkdir -p "$folder"
runtime=
[[ -n ${LIBRARIES:-} ]] || runtime='|stdc\+\+|gcc_s'
host_has="^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util|cudart|cudnn.*|cublas.*$runtime))\.so"

copy_needs_of() {
  local name path
  for name in $(patchelf --print-needed "$1"); do
    [[ ! $name =~ $host_has && ! -e $folder/$name ]] || continue
    path=${LIBRARIES:+$LIBRARIES/$name}
    path=${path:-$(ldd "$1" | awk -v name="$name" '$1 == name { print $3 }')}
    install -s -m 755 "$path" "$folder/$name"
    copy_needs_of "$path"
    # shellcheck disable=SC2016  # The loader expands it.
    [[ $(patchelf --print-rpath "$path") =~ ^(\$ORIGIN/?\.?)?$ ]] || patchelf --force-rpath --set-rpath '$ORIGIN' "$folder/$name"
  done
}

for program in "$@"; do
  copy_needs_of "$program"
  strip "$program"
  patchelf --force-rpath --set-rpath "\$ORIGIN/$(realpath --relative-to "$(dirname "$program")" "$folder")" "$program"
done
