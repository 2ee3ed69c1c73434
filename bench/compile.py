"""Time the compiler on small programs, on the eight fused kernels, and on a long fused function.

Usage: compile.py PROGRAM, where PROGRAM is built from compile.cpp. Prints a JSON object per case.
"""

import json
import os
import resource
import shlex
import subprocess
import sys
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

ROUNDS = 2
JOBS_SOURCE = Path(__file__).resolve().with_name("compile_jobs.inc")
JOBS = {
    "a formula, eval.hpp": 1,
    "its picture, weft.hpp": 2,
    "its picture, draw.hpp": 3,
    "a model and fit, weft.hpp": 4,
    "a model and fit, nn.hpp": 5,
    "a transformer, weft.hpp": 6,
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def command_for(build: Path, source: str) -> list[str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    entry = next(entry for entry in entries if entry["file"].endswith(f"/bench/{source}"))
    command = shlex.split(entry["command"])
    command[command.index("-o") + 1] = os.devnull
    return command


def least_seconds(build: Path, command: list[str]) -> float:
    best = float("inf")
    for _ in range(ROUNDS):
        before = children_seconds()
        subprocess.run(command, cwd=build / "bench", check=True)
        best = min(best, children_seconds() - before)
    return best


def compile_seconds(build: Path, source: str, *options: str) -> float:
    """The least processor time that the build's own command for a source takes."""
    return least_seconds(build, [*command_for(build, source), *options])


def job_seconds(build: Path, job: int, *options: str) -> float:
    """The same for one of the small programs, with a user's flags."""
    command = command_for(build, "compile.cpp")
    folders = [
        word for before, word in pairwise(command) if "-isystem" in (before, word) or word.startswith("-I")
    ]
    flags = ["-std=c++20", "-O2", "-march=native", f"-DJOB={job}", *folders, *options]
    return least_seconds(build, [command[0], *flags, "-x", "c++", "-c", str(JOBS_SOURCE), "-o", os.devnull])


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
    eigen = cache(partial(job_seconds, build, 0))

    def beside_eigen(job: int, *options: str) -> dict[str, float]:
        return {"weft": job_seconds(build, job, *options), "eigen": eigen()}

    for group, options in (
        ("compiling header-only", []),
        ("compiling with weft::compiled", ["-DWEFT_COMPILED"]),
    ):
        cases |= {(group, case): partial(beside_eigen, job, *options) for case, job in JOBS.items()}
    for (group, case), measure in cases.items():
        if os.environ.get("WEFT_BENCH_FILTER", "") in f"{group}/{case}":
            print(json.dumps({"group": group, "case": case, "seconds": measure()}), flush=True)


if __name__ == "__main__":
    main()
