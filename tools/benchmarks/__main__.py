"""Build and run the benchmarks, print their tables, and write them as JSON and as a chart."""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from .chart import chart
from .results import Result, by_group, speedups, table

SOURCES = Path(__file__).resolve().parents[2] / "bench"
UNTIMED = {"accuracy", "cuda"}  # ./dev gpu builds the second


def select(pattern: str) -> tuple[list[str], str]:
    """The programs that PROGRAM, PROGRAM/TEXT or TEXT asks for, and the text that their cases must hold."""
    names = {Path(source.relative_to(SOURCES).parts[0]).stem for source in SOURCES.rglob("*.cpp")} - UNTIMED
    name, _, text = pattern.partition("/")
    return ([name], text) if name in names else (sorted(names), pattern)


def run(name: str, build: Path, python: str, text: str) -> tuple[list[Result], bool]:
    """Runs a program, or the script of the same name if there is one. Also says whether it succeeded."""
    script = SOURCES / f"{name}.py"
    command = [*([python, str(script)] if script.exists() else []), str(build / "bench" / name)]
    print(f"Running {name}", file=sys.stderr)
    environment = os.environ | {"WEFT_BENCH_FILTER": text}
    environment.pop("OPENBLAS_CORETYPE", None)  # it could hold that peer to older instructions
    process = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    results = [Result(**json.loads(line)) for line in process.stdout.splitlines()]
    return [result for result in results if text in f"{result.group}/{result.case}"], process.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a build folder with the benchmarks on")
    parser.add_argument("--report", type=Path, required=True, help="where to write, less .json and .svg")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the Python peers")
    parser.add_argument("filter", nargs="?", default="", help="PROGRAM, PROGRAM/TEXT or TEXT")
    arguments = parser.parse_args()

    names, text = select(arguments.filter)
    targets = [f"bench_{name}" for name in names]
    if subprocess.call(["cmake", "--build", arguments.build, "--target", *targets]) != 0:
        sys.exit("the benchmarks did not build")
    runs = {name: run(name, arguments.build, arguments.python, text) for name in names}

    results = [result for each, _ in runs.values() for result in each]
    groups = by_group(results)
    for group, rows in groups.items():
        print(f"\n{table(group, rows)}")
    if results:
        report = {
            "cases": [asdict(result) | {"ratio": result.ratio} for result in results],
            "speedups": {group: speedups(rows) for group, rows in groups.items()},
        }
        arguments.report.with_suffix(".json").write_text(json.dumps(report, indent=2) + "\n")
        arguments.report.with_suffix(".svg").write_text(chart(results))
        print(f"\nWrote {arguments.report}.json and {arguments.report}.svg")
    if failed := [name for name, (_, succeeded) in runs.items() if not succeeded]:
        sys.exit(f"failed: {', '.join(failed)}")
    if not results:
        sys.exit(f"no case matches {arguments.filter!r}")


if __name__ == "__main__":
    main()
