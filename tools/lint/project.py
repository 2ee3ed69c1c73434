"""The project's C++ files, and the flags that compile them."""

import json
import re
import shlex
from functools import cache
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ROOT / "include/weft"
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def cpp_files() -> list[Path]:
    folders = ("include", "src", "tests", "tools", "bench", "examples")
    return sorted(file for folder in folders for file in (ROOT / folder).rglob("*.[ch]pp"))


@cache
def includes_of(file: Path) -> list[str]:
    return INCLUDE.findall(file.read_text(encoding="utf-8"))


def compiler_flags(build: Path) -> list[str]:
    """Flags that suit every file: the include folders and definitions of all of a build's targets."""
    flags = ["-std=c++20", "-march=native", "-fopenmp"]
    definitions: dict[str, str] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for previous, word in pairwise(shlex.split(entry["command"])):
            if previous == "-isystem":
                flags.append(previous + word)
            elif word.startswith("-I"):
                flags.append(word)
            elif word.startswith("-D") and word != "-DNDEBUG":
                definitions.setdefault(word.partition("=")[0], word)
    return [*dict.fromkeys(flags), *definitions.values()]
