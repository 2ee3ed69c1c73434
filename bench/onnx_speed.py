"""Run ONNX models in weft and in ONNX Runtime, on one thread and on two, each in a process of its own.

Usage: onnx_speed.py PROGRAM, where PROGRAM is built from onnx_speed.cpp. Prints a JSON object per case, and
the peak memory of both to standard error. WEFT_ONNX_MODELS may name a folder of further models, each as
NAME/model.onnx with its feeds in x0.npy, x1.npy and so on.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/interop"))

ROUNDS = 8
TURN_SECONDS = 0.015
SPINNING_SECONDS = 0.15  # for which a contender's threads may stay busy after its turn

Case = tuple[Path, list[np.ndarray]]


def own_cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    import onnx_models

    def case(make: Callable[..., onnx_models.Model], *arguments: object) -> Case:
        model = make(*arguments)
        return model.path, list(model.feeds.values())

    for tokens in (4, 16, 128, 512):
        yield f"MiniLM, {tokens} tokens", partial(case, onnx_models.minilm, tokens)
    for tokens in (16, 128):
        yield f"quantized MiniLM, {tokens} tokens", partial(case, onnx_models.minilm, tokens, True)
    exports = Path(os.environ.get("WEFT_BUILD", ROOT / "build"), "onnx_models")
    yield "ResNet-18", partial(case, onnx_models.resnet18, exports)
    yield "ViT-Tiny", partial(case, onnx_models.vit, exports)
    yield "distilgpt2, one token", partial(case, onnx_models.distilgpt2, exports)


def further_cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    def case(model: Path) -> Case:
        count = len(list(model.parent.glob("x*.npy")))
        return model, [np.load(model.parent / f"x{i}.npy") for i in range(count)]

    if folder := os.environ.get("WEFT_ONNX_MODELS"):
        for model in sorted(Path(folder).glob("*/model.onnx")):
            yield model.parent.name, partial(case, model)


def memory_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def serve_as_peer(model: str, threads: str, folder: str) -> None:
    """Does what the program does. Its peak memory leaves out that of Python and NumPy."""
    before = memory_bytes("VmRSS")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feeds = {each.name: np.load(f"{folder}/in{i}.npy") for i, each in enumerate(session.get_inputs())}
    for i, result in enumerate(session.run(None, feeds)):
        np.save(f"{folder}/peer{i}.npy", result)
    # With its arrays bound once, a call spends next to no time in Python.
    binding = session.io_binding()
    for name, feed in feeds.items():
        binding.bind_cpu_input(name, feed)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    for _ in sys.stdin:
        times: list[float] = []
        while len(times) < 3 or sum(times) < TURN_SECONDS:
            times.append(timeit.timeit(lambda: session.run_with_iobinding(binding), number=1))
        print(min(times), memory_bytes("VmHWM") - before, flush=True)


def compare(program: str, name: str, case: Case, threads: int, folder: Path) -> dict[str, float]:
    """The best seconds by contender. They take turns, so that both meet the same load."""
    model, feeds = case
    for i, feed in enumerate(feeds):
        np.save(folder / f"in{i}.npy", feed)
    commands = {"weft": [program], "onnxruntime": [sys.executable, __file__, "--peer"]}
    best, peaks = dict.fromkeys(commands, float("inf")), dict.fromkeys(commands, 0.0)
    with ExitStack() as stack:
        start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        processes = {
            contender: stack.enter_context(start([*command, str(model), str(threads), str(folder)]))
            for contender, command in commands.items()
        }
        for _ in range(ROUNDS):
            for contender, process in processes.items():
                assert process.stdin and process.stdout
                print(file=process.stdin, flush=True)
                seconds, peaks[contender] = map(float, process.stdout.readline().split())
                best[contender] = min(best[contender], seconds)
                time.sleep(SPINNING_SECONDS if threads > 1 else 0)
    # A rounding that goes the other way moves a quantized value by a whole step.
    tolerance = 0.1 if "quantized" in name else 1e-4
    for path in folder.glob("peer*.npy"):
        theirs, ours = np.load(path), np.load(folder / path.name.replace("peer", "out"))
        if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max():
            sys.exit(f"{name}: the results of weft and ONNX Runtime differ")
    if threads == 1:
        shown = ", ".join(f"{contender} {peak / 1e6:.1f} MB" for contender, peak in peaks.items())
        print(f"{name}: peak memory: {shown}", file=sys.stderr)
    return best


def main() -> None:
    if sys.argv[1:2] == ["--peer"]:
        serve_as_peer(*sys.argv[2:])
        return
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for threads, count in ((1, "one thread"), (2, "two threads")):
        for kind, cases in (("onnx", own_cases), ("further onnx", further_cases)):
            group = f"{kind}, {count}"
            for name, make in cases():
                if os.environ.get("WEFT_BENCH_FILTER", "") in f"{group}/{name}":
                    with tempfile.TemporaryDirectory() as folder:
                        seconds = compare(sys.argv[1], name, make(), threads, Path(folder))
                    print(json.dumps({"group": group, "case": name, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
