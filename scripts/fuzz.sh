#!/usr/bin/env bash
# Fuzzes the HLO, log, results and TunableOp readers with libFuzzer, ASan and UBSan. A finding is
# saved in build/fuzz/.
#
#   scripts/fuzz.sh [SECONDS_FOR_EACH]
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install-deps.sh --lint
scripts/build.sh autotune_formats
out=build/fuzz
mkdir -p "$out"

# Clang instruments the readers and the problem model. The rest comes from the plain build.
flags=(-std=c++20 -O1 -g1 -DNDEBUG -w "-fsanitize=fuzzer,address,undefined" -fno-sanitize-recover=all -I . -I include
  -isystem build/generated)
for unit in build/{autotune/{problem,frameworks/{torch,xla}},client/formats}/CMakeFiles/autotune_*.dir/Unity/*.cxx client/formats/fuzz.cc; do
  [[ $unit != *_adapter.dir/* ]] || continue
  printf '%s\0' -c "$unit" -o "$out/$(tr / - <<<"$unit").o"
done | xargs -0 -n 4 -P "$(nproc)" ccache clang++-22 "${flags[@]}"
read -ra libraries < <(pkg-config --libs absl_flat_hash_map absl_statusor absl_time libcrypto libutf8proc protobuf re2)
clang++-22 "${flags[@]}" "$out"/*.o build/autotune/base/libautotune_base.a build/protos/libautotune_protos.a \
  "${libraries[@]}" -lcsv -lfarmhash -o "$out/fuzz"

declare -A seeds=([cache]=tests/data/xla/cache [hlo]=tests/data/xla/hlo [log]=tests/data/field [results]=tests/data/results [tunableop]=tests/data/tunableop)
for reader in cache hlo log results tunableop; do
  mkdir -p "$out/$reader"
  AUTOTUNE_FUZZ_READER=$reader "$out/fuzz" -max_total_time="${1:-10}" -max_len=8192 -timeout=10 \
    -artifact_prefix="$out/$reader-" "$out/$reader" "${seeds[$reader]}" >"$out/$reader.log" 2>&1 ||
    { tail -n 60 "$out/$reader.log" && exit 1; }
  echo "$reader: $(tail -n 1 "$out/$reader.log")"
done
