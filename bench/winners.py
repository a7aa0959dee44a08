#!/usr/bin/env python3
"""Holds the sweep and the hints to the cuBLASLt algorithms that have won on real GPUs.

The folder has the published winners, in the files that the comment below names. The real listing
runs on the rehearsal card, whose heuristics are turned off so that the sweep alone must find each
winner. For an H100 or an H200 the card has its own ids. For another GPU it is given ids that have
the tiles, stages, options and clusters of that GPU's winners, in every combination.
"""

# The published tables are all under the Apache 2.0 licence.
#
#   File                       From
#   slidesparse_winners.csv    SlideSparse, in bcacdwk/vllmbench
#   h200_bf16_sweep_top4.csv   gauravjain14/muse-okc-submissions
#   tensorrt_llm_pins.csv      NVIDIA/TensorRT-LLM
#   lightseq_igemm_GPU.cfg.xz  bytedance/lightseq
#
# These are the winners' places in the listing, with no suggestions and no hints.
#
#   GPU       Winners  Listed  Median place  90th percentile  Last
#   T4        9,708    100%    5             194              1,050
#   A100      10,777   100%    79            247              24,107
#   A30       9,708    100%    4             43               180
#   A10       9,708    100%    25            99               6,343
#   RTX 4090  1,612    100%    66            1,062            6,770
#   H100      1,484    100%    482           7,241            47,533
#   H200      96       100%    4,234         46,626           69,875
#   B200      1,626    100%    154           1,760            14,759
#   RTX 5080  1,688    100%    61            636              25,847
#   GB10      1,497    100%    51            360              50,260
#
# It then stores LightSeq's winner for one shape in 15, and asks for the hints of the other 9,061.
#
#   The true winner is among  T4     A100   A30    A10
#   The first 3 hints         97.1%  96.9%  97.8%  95.1%
#   The first 16              98.9%  99.2%  99.2%  99.1%

import argparse
import csv
import json
import lzma
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The compute capability and the SMs of each GPU.
GPUS = {
    "T4": (75, 40),
    "A100": (80, 108),
    "A30": (80, 56),
    "A10": (86, 72),
    "RTX4090": (89, 128),
    "H100": (90, 114),
    "H200": (90, 132),
    "B200": (100, 148),
    "RTX5080": (120, 84),
    "GB10": (121, 48),
}
# Our name and cudaDataType_t. fp4 is not a type that we tune.
TYPES = {"bf16": ("bf16", 14), "fp16": ("f16", 2), "fp8e4m3": ("f8e4m3", 28), "int8": ("s8", 3)}
KNOBS = {
    "tile": 1,
    "split_k": 2,
    "reduction": 3,
    "swizzle": 4,
    "custom": 5,
    "stages": 6,
    "inner": 7,
    "cluster": 8,
}
LIGHTSEQ_COLUMNS = "tokens n k order id tile split_k reduction swizzle custom stages".split()
# Id 67 is said to have a vast range of options. The card lets only the winners' be valid.
VAST_OPTIONS = {67: 1 << 28}


@dataclass(frozen=True)
class Winner:
    source: str
    gpu: str
    dtype: str
    row: dict[str, str]

    def value(self, column: str) -> int:
        # A split count of 0 means 1, as does a scheduling mode that is not given.
        value = int(self.row.get(column, 1 if column == "byte32" else 0))
        return value or int(column == "split_k")

    def line(self) -> str:
        knobs = [f"{knob}={self.value(column)}" for column, knob in KNOBS.items()]
        knobs += ["10=0"] if self.value("byte32") == 0 else []
        sizes = f"m={self.value('tokens')} n={self.value('n')} k={self.value('k')}"
        form = f"trans_b={int(self.row.get('layout') != 'nn')} dtype={TYPES[self.dtype][0]}"
        return f"{sizes} {form};{self.value('id')}:{','.join(knobs)}\n"


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def read_winners(folder: Path) -> Iterator[Winner]:
    for row in rows_of(folder / "slidesparse_winners.csv"):
        if row["dtype"] in TYPES:
            yield Winner("SlideSparse", row["gpu"], row["dtype"], row)
    for row in rows_of(folder / "h200_bf16_sweep_top4.csv"):
        yield Winner("muse", "H200", "bf16", row)
    for row in rows_of(folder / "tensorrt_llm_pins.csv"):
        gpu = "GB10" if row["table"].startswith("spark") else "B200"
        dtype = "fp8e4m3" if row["table"] == "fp8" else "bf16"
        yield Winner("TensorRT-LLM", gpu, dtype, row | {"tokens": row["tokens_up_to"]})
    for path in sorted(folder.glob("lightseq_igemm_*.cfg.xz")):
        gpu = path.name.removeprefix("lightseq_igemm_").removesuffix(".cfg.xz")
        lines = lzma.decompress(path.read_bytes()).decode().replace("|", " ").splitlines()
        for words in map(str.split, lines):
            # The other rows are for interleaved layouts, which we do not tune.
            if words[3] == "CUBLASLT_ORDER_COL":
                row = dict(zip(LIGHTSEQ_COLUMNS, words, strict=False))
                yield Winner("LightSeq", gpu, "int8", row)


def ids_of(winners: list[Winner]) -> Iterator[dict[str, Any]]:
    """Yields the card's description of each id that has won."""
    for number in sorted({winner.value("id") for winner in winners}):
        own = [winner for winner in winners if winner.value("id") == number]
        seen = {
            column: sorted({winner.value(column) for winner in own})
            for column in (*KNOBS, "byte32")
        }
        options = seen["custom"]
        yield {
            "id": number,
            "inputs": sorted({TYPES[winner.dtype][1] for winner in own}),
            "tiles": seen["tile"],
            "stages": seen["stages"],
            "custom_options": VAST_OPTIONS.get(number, max(options) + 1),
            "valid_options": options if number in VAST_OPTIONS else list(range(max(options) + 1)),
            "reduction_mask": sum(seen["reduction"]),
            "negative_splits": [count for count in seen["split_k"] if count < 0],
            "swizzles": max(seen["swizzle"]),
            "clusters": [cluster for cluster in seen["cluster"] if cluster],
            "schedulings": [0, 1] if 0 in seen["byte32"] else [],
        }


def places(program: Path, mode: str, winners: list[Winner], all_of_gpu: list[Winner]) -> list[int]:
    """Returns the places that the program prints, sorted. A 0 is a winner that it did not find."""
    capability, multiprocessors = GPUS[winners[0].gpu]
    card: dict[str, Any] = {"suggests": False, "multiprocessors": multiprocessors}
    if capability != 90:
        card["cublaslt_ids"] = list(ids_of(all_of_gpu))
    with tempfile.TemporaryDirectory() as scratch:
        settings = Path(scratch) / "card.json"
        settings.write_text(json.dumps(card))
        printed = subprocess.check_output(
            [str(program), mode, str(capability) if mode == "listing" else f"{scratch}/store.db"],
            input="".join(winner.line() for winner in winners),
            env=os.environ | {"CUDA_REHEARSAL": str(settings)},
            text=True,
        )
    return sorted(map(int, printed.split()))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--program", type=Path, default=Path(__file__).parent.parent / "build/bin/winners_bench"
    )
    given = parser.parse_args()
    by_gpu: dict[str, list[Winner]] = defaultdict(list)
    for winner in read_winners(given.folder):
        by_gpu[winner.gpu].append(winner)

    print_row("GPU", "Winners", "Listed", "Median place", "90th percentile", "Last")
    print("|---|---|---|---|---|---|")
    for gpu in filter(by_gpu.__contains__, GPUS):
        found = [p for p in places(given.program, "listing", by_gpu[gpu], by_gpu[gpu]) if p] or [0]
        share = f"{sum(map(bool, found)) / len(by_gpu[gpu]):.2%}"
        at = [f"{found[int(part * (len(found) - 1))]:,}" for part in (0.5, 0.9, 1)]
        print_row(gpu, f"{len(by_gpu[gpu]):,}", share, *at)

    print()
    print_row("GPU", "Untuned shapes", "Winner among the first 3 hints", "Among the first 16")
    print("|---|---|---|---|")
    for gpu in filter(by_gpu.__contains__, GPUS):
        swept = [winner for winner in by_gpu[gpu] if winner.source == "LightSeq"]
        swept.sort(key=lambda winner: [winner.value(size) for size in ("n", "k", "tokens")])
        if swept:
            hinted = places(given.program, "hints", swept, by_gpu[gpu])
            shares = [sum(0 < place <= most for place in hinted) / len(hinted) for most in (3, 16)]
            print_row(gpu, f"{len(hinted):,}", *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    main()
