"""Fixtures for the checks against real programs.

WEFT_BUILD names the build folder (default: build), and WEFT_CORPUS the optional folder of real files.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# PyTorch's optimizers would load Triton, whose copy of LLVM aborts a process that has TensorFlow's.
sys.modules["triton"] = None

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def program():
    """program(name, *arguments) runs a built program, which must succeed, and returns what it printed."""

    def run(name, *arguments):
        result = subprocess.run(
            [BUILD / name, *map(str, arguments)], capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def pictures(program, tmp_path_factory):
    """The folder that pictures_probe writes."""
    folder = tmp_path_factory.mktemp("pictures")
    program("pictures_probe", folder)
    return folder


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("WEFT_CORPUS"):
        pytest.skip("WEFT_CORPUS is not set")
    return Path(os.environ["WEFT_CORPUS"])


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these checks need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A browser tab that can reach only loopback."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.set_default_timeout(45_000)
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    yield page
    page.close()


def tensorboard_starter(tmp_path_factory):
    with contextlib.ExitStack() as cleanup:

        def start(logdir):
            log = tmp_path_factory.mktemp("tensorboard") / "output"
            command = [sys.executable, "-m", "tensorboard.main", "--logdir", logdir]
            command += ["--host", "127.0.0.1", "--port", "0", "--load_fast", "false"]
            with log.open("w") as output:
                server = cleanup.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
            cleanup.callback(server.terminate)
            deadline = time.monotonic() + 120
            while not (url := re.search(r"http://127\.0\.0\.1:\d+/", log.read_text())):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            return url[0]

        yield start


@pytest.fixture
def tensorboard(tmp_path_factory):
    """tensorboard(logdir) serves a log directory on loopback until the test ends, and returns the URL."""
    yield from tensorboard_starter(tmp_path_factory)


@pytest.fixture(scope="module")
def module_tensorboard(tmp_path_factory):
    """The same, until the last test of the file ends."""
    yield from tensorboard_starter(tmp_path_factory)


@pytest.fixture
def draw_in_tensorboard(tensorboard, page):
    """draw_in_tensorboard(logdir, expand=()) opens the graph page.

    It unfolds the scopes in `expand`, in order, and returns the names of the nodes and scopes that are drawn.
    """

    def draw(logdir, expand=()):
        url = tensorboard(logdir)
        deadline = time.monotonic() + 120
        while not page.request.get(url + "data/plugin/graphs/info").json():
            assert time.monotonic() < deadline, "TensorBoard found no graph"
            time.sleep(0.2)
        page.goto(url + "#graphs")
        nodes = page.locator("tf-graph-scene g.node")
        nodes.first.wait_for(state="attached")
        animation_ms = 1000
        for scope in expand:
            page.wait_for_timeout(animation_ms)
            page.locator(f'tf-graph-scene g.node[data-name="{scope}"] > .nodeshape').dispatch_event(
                "dblclick"
            )
        page.wait_for_timeout(animation_ms)
        names = nodes.evaluate_all("nodes => nodes.map(node => node.dataset.name)")
        return {name for name in names if "~~" not in name}  # not the anchors of edges that cross a scope

    return draw
