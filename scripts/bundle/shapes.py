#!/usr/bin/env python3
"""Prints a CSV file of problems with shapes cut down to what a host can compute quickly."""

import argparse
import csv
import io
import math
from pathlib import Path

SMALL_TERMS = 1e6


def cut_down(text: str, most_terms: float = SMALL_TERMS) -> str:
    """Halves sizes until each problem has at most that many products, or is at its least."""
    reader = csv.DictReader(io.StringIO(text))
    out = io.StringIO()
    writer = csv.DictWriter(out, reader.fieldnames or [], lineterminator="\n")
    writer.writeheader()
    for row in reader:
        sizes = {name: int(row[name]) for name in "mnkchwrs" if row.get(name)}
        # Each step halves the largest of some sizes. Channels and k stay multiples of 8.
        steps = [("mnk", 8)] if "m" in sizes else [("n", 1), ("hw", 7), ("ck", 8)]
        for names, unit in steps:
            while math.prod(sizes.values()) > most_terms:
                largest = max(names, key=sizes.__getitem__)
                if sizes[largest] < 2 * unit:
                    break
                sizes[largest] = sizes[largest] // (2 * unit) * unit
        writer.writerow(row | sizes)
    return out.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--terms", type=float, default=SMALL_TERMS, help="products in each problem")
    arguments = parser.parse_args()
    print(cut_down(arguments.file.read_text(encoding="utf-8-sig"), arguments.terms), end="")


if __name__ == "__main__":
    main()
