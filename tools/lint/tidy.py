"""clang-tidy on batches of files, since most of its time on one file goes to the headers that all share."""

import math
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path

from .project import LIBRARY, ROOT, includes_of

BATCH_SIZE = 8  # larger batches of tests need more than 7 GB
NAMED_NAMESPACE = re.compile(r"^namespace [\w:]+ \{", re.MULTILINE)
FINDING = re.compile(r"^(?=\S+:\d+:\d+: (?:warning|error):)", re.MULTILINE)


def opens_namespace(source: Path) -> bool:
    return bool(NAMED_NAMESPACE.search(source.read_text(encoding="utf-8")))


def batches_of(files: list[Path]) -> Iterator[list[Path]]:
    """The library's headers together, and sources in even batches. Other headers come with their sources."""
    groups = defaultdict(list)
    for source in (file for file in files if file.suffix == ".cpp"):
        top = ROOT / source.relative_to(ROOT).parts[0]
        if not opens_namespace(source):
            groups[top].append(source)
        elif top.name == "bench" or source.parent.name == "targets":  # peers and fuzz targets repeat names
            yield [source]
        else:
            groups[source.parent].append(source)
    for sources in groups.values():
        size = math.ceil(len(sources) / math.ceil(len(sources) / BATCH_SIZE))
        yield from (sources[start : start + size] for start in range(0, len(sources), size))
    if headers := [file for file in files if file.is_relative_to(LIBRARY)]:
        yield headers


def joined(batch: list[Path]) -> str:
    """One translation unit. A source that opens no namespace gets one, so all headers are included first."""
    lines = [f'#include "{file}"' for file in batch if file.suffix == ".hpp"]
    sources = [file for file in batch if file.suffix == ".cpp"]
    for source in sources:
        for name in includes_of(source):
            header = f'"{source.parent / name}"' if (source.parent / name).is_file() else f"<{name}>"
            lines += [f"#if __has_include({header})", f"#include {header}", "#endif"]
    for number, source in enumerate(sources):
        include = f'#include "{source}"  // NOLINT'
        lines += [include] if opens_namespace(source) else [f"namespace source{number} {{", include, "}"]
    return "\n".join(lines) + "\n"


def check_tidy(files: list[Path], flags: list[str], scratch: Path, pool: Executor) -> Iterator[str]:
    ours = f"^{re.escape(str(ROOT))}/(include|src|tests|tools|bench|examples)/"
    command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", f"--header-filter={ours}"]

    def findings_in(batch: list[Path]) -> list[str]:
        unit = batch[0]
        if len(batch) > 1 or unit.suffix == ".hpp":
            unit = scratch / ("batch-" + "-".join(unit.relative_to(ROOT).parts) + ".cpp")
            unit.write_text(joined(batch))
        process = subprocess.run([*command, unit, "--", *flags], capture_output=True, text=True, check=False)
        if process.returncode == 0:
            return []
        broke = process.returncode < 0 or "[clang-diagnostic-error]" in process.stdout
        if len(batch) > 1 and batch[0].suffix == ".cpp" and broke:
            # These files may compile, or fit in memory, only apart.
            half = len(batch) // 2
            return findings_in(batch[:half]) + findings_in(batch[half:])
        return FINDING.split(process.stdout)[1:] or [f"{unit}: clang-tidy failed\n{process.stderr}"]

    reported = set()
    for findings in pool.map(findings_in, sorted(batches_of(files), key=len, reverse=True)):
        for finding in findings:
            if (headline := finding.partition("\n")[0]) not in reported:
                reported.add(headline)
                yield finding.rstrip()
