"""A folder of the library includes only those before it, and third parties stay where they belong."""

import re
from collections.abc import Iterator
from pathlib import Path

from .project import LIBRARY, ROOT, includes_of

# The headers directly in include/weft come last.
LAYERS = ["core", "simd", "kernels", "expr", "ops", "eval", "graph", "formats", "convert", "nn", ""]
FILE_CODE = re.compile(r"weft/(formats|convert|nn)/|nlohmann/|(filesystem|fstream|cstdio)$")
MACRO_GUARD = re.compile(
    r'\s*#pragma once\s+#pragma push_macro\("min"\)\s+#pragma push_macro\("max"\)\s+#undef min\s+#undef max\n'
    r'.*#pragma pop_macro\("max"\)\s+#pragma pop_macro\("min"\)\s*',
    re.DOTALL,
)


def layer_of(header: Path) -> str:
    parts = header.relative_to(LIBRARY).parts
    return parts[0] if len(parts) > 1 else ""


def problems_in(header: Path) -> Iterator[str]:
    layer = layer_of(header)
    if layer not in LAYERS:
        yield f"{layer}/ is not a layer; give it a place in tools/lint/layers.py"
        return
    allowed = ["core", layer] if layer == "formats" else LAYERS[: LAYERS.index(layer) + 1]
    code = re.sub(r"//.*", "", header.read_text(encoding="utf-8"))
    for name in includes_of(header):
        if name.startswith("weft/") and layer_of(LIBRARY.parent / name) not in allowed:
            yield f"{layer}/ may not include <{name}>"
    if re.search(r'#\s*include\s*"', code):
        yield "includes must have the form <weft/...>"
    if layer == "" and not MACRO_GUARD.fullmatch(code):
        yield "a public header must set the macros min and max aside, as eval.hpp does"
    if layer != "simd" and re.search(r"\bxsimd(::|/)", code):
        yield "only simd/ may use xsimd"
    if LAYERS.index(layer) < LAYERS.index("formats") and re.search(r"\bnlohmann(::|/)", code):
        yield "nlohmann_json is for formats/ and the folders after it"


def file_code_in_eval() -> Iterator[str]:
    reached = ["weft/eval.hpp"]
    for header in reached:
        for name in includes_of(LIBRARY.parent / header):
            if FILE_CODE.match(name):
                yield f"include/{header}: <{name}> brings JSON or file code into <weft/eval.hpp>"
            elif name.startswith("weft/") and name not in reached:
                reached.append(name)


def check_layers() -> Iterator[str]:
    for header in sorted(LIBRARY.rglob("*.hpp")):
        yield from (f"{header.relative_to(ROOT)}: {problem}" for problem in problems_in(header))
    yield from file_code_in_eval()
