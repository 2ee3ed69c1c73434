"""A folder of the library includes only those that it stands on, and third parties stay where they belong."""

import re
from collections.abc import Iterator
from pathlib import Path

from .project import LIBRARY, ROOT, includes_of

# What each folder stands on, and with that all that those stand on. The headers at the top may include any.
STANDS_ON = {
    "core": [],
    "expr": ["core"],
    "ops": ["expr"],
    "transforms": ["ops"],
    "plan": ["expr"],
    "explain": ["plan"],
    "graph": ["transforms"],
    "passes": ["graph"],
    "cpu": ["transforms", "explain"],
    "eval": ["cpu"],
    "session": ["cpu", "passes"],
    "io": ["core"],
    "format": ["io"],  # the file formats within interchange/, which know nothing of ops
    "interchange": ["format", "session"],
    "draw": ["interchange"],
    "cuda": ["eval", "session", "io"],
    "nn": ["eval", "interchange"],
}
# What these headers must not bring in, even through others.
FILE_CODE = r"weft/(io|interchange|draw|nn)/|nlohmann/|(filesystem|fstream|cstdio)$"
KEPT_OUT = {
    "eval.hpp": FILE_CODE + "|weft/(graph|passes|session)/",
    "session.hpp": FILE_CODE,
    "draw.hpp": r"weft/(cpu|eval|session|nn)/|xsimd/",
}
MACRO_GUARD = re.compile(
    r'\s*#pragma once\s+#pragma push_macro\("min"\)\s+#pragma push_macro\("max"\)\s+#undef min\s+#undef max\n'
    r'.*#pragma pop_macro\("max"\)\s+#pragma pop_macro\("min"\)\s*',
    re.DOTALL,
)


def layer_of(header: Path) -> str:
    parts = header.relative_to(LIBRARY).parts
    return "format" if "format" in parts else parts[0] if len(parts) > 1 else ""


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, STANDS_ON[layer]))


def problems_in(header: Path) -> Iterator[str]:
    layer = layer_of(header)
    code = re.sub(r"//.*", "", header.read_text(encoding="utf-8"))
    if re.search(r'#\s*include\s*"', code):
        yield "includes must have the form <weft/...>"
    if not header.is_relative_to(LIBRARY / "cpu/simd") and re.search(r"\bxsimd(::|/)", code):
        yield "only cpu/simd/ may use xsimd"
    if layer == "":
        if not MACRO_GUARD.fullmatch(code):
            yield "a public header must set the macros min and max aside, as eval.hpp does"
        return
    if layer not in STANDS_ON:
        yield f"{layer}/ is not a layer; give it a place in tools/lint/layers.py"
        return
    allowed = reachable(layer)
    for name in includes_of(header):
        if name.startswith("weft/") and layer_of(LIBRARY.parent / name) not in allowed:
            yield f"{layer}/ may not include <{name}>"
    if "cpu" not in allowed and re.search(r"\b(WEFT_ISA|simd::|asm)\b", code):
        yield f"{layer}/ must know no back end"
    if "io" not in allowed and re.search(r"\bnlohmann(::|/)", code):
        yield "nlohmann_json is for io/ and the folders that stand on it"


def unwanted_includes(top: str, unwanted: str) -> Iterator[str]:
    reached = [f"weft/{top}"]
    for header in reached:
        for name in includes_of(LIBRARY.parent / header):
            if re.match(unwanted, name):
                yield f"include/{header}: <{name}> does not belong in <weft/{top}>"
            elif name.startswith("weft/") and name not in reached:
                reached.append(name)


def misspelt_hooks() -> Iterator[str]:
    """An op's optional members have defaults, so the compiler cannot tell. Nothing reads a misspelt one."""
    declaration = re.compile(r"\bstatic (?:[\w:<>,]+[ &*]+)+?(\w+)(?=\(| =|\[)")
    texts = {header: header.read_text(encoding="utf-8") for header in sorted(LIBRARY.rglob("*.hpp"))}
    used = set(re.findall(r"\w+", declaration.sub("", re.sub(r"//.*", "", "".join(texts.values())))))
    for header, text in texts.items():
        for name in declaration.findall(text) if layer_of(header) == "ops" else []:
            if name not in used:
                yield f"{header.relative_to(ROOT)}: nothing reads `{name}`; is it a misspelt hook?"


def check_layers() -> Iterator[str]:
    for header in sorted(LIBRARY.rglob("*.hpp")):
        yield from (f"{header.relative_to(ROOT)}: {problem}" for problem in problems_in(header))
    for top, unwanted in KEPT_OUT.items():
        yield from unwanted_includes(top, unwanted)
    yield from misspelt_hooks()
