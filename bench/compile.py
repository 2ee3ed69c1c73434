"""Time the compiler on the eight fused kernels, and on a long fused function with its gradient.

Usage: compile.py PROGRAM, where PROGRAM is built from compile.cpp. Prints a JSON object per case.
"""

import json
import os
import resource
import shlex
import subprocess
import sys
from pathlib import Path

ROUNDS = 2


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compile_seconds(build: Path, source: str, *options: str) -> float:
    """The least processor time that the build's own command for a source takes."""
    entries = json.loads((build / "compile_commands.json").read_text())
    entry = next(entry for entry in entries if entry["file"].endswith(f"/bench/{source}"))
    command = shlex.split(entry["command"])
    command[command.index("-o") + 1] = os.devnull
    best = float("inf")
    for _ in range(ROUNDS):
        before = children_seconds()
        subprocess.run([*command, *options], cwd=entry["directory"], check=True)
        best = min(best, children_seconds() - before)
    return best


def main() -> None:
    build = Path(sys.argv[1]).parents[1]
    cases = {
        ("compiling", "eight fused kernels"): lambda: {
            name: compile_seconds(build, f"fused/{name}.cpp") for name in ("weft", "xtensor", "eigen")
        },
        ("compiling at length", "500 nodes and their gradient"): lambda: {
            "weft": compile_seconds(build, "compile.cpp", "-DNODES=500"),
            "250 nodes, twice": 2 * compile_seconds(build, "compile.cpp", "-DNODES=250"),
        },
    }
    for (group, case), measure in cases.items():
        if os.environ.get("WEFT_BENCH_FILTER", "") in f"{group}/{case}":
            print(json.dumps({"group": group, "case": case, "seconds": measure()}), flush=True)


if __name__ == "__main__":
    main()
