"""Properties of the command line that only a new process shows."""

import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support.commands import KGWEAVE_COMMAND, list_imported_packages
from support.helpers import EXAMPLE, ROOT, SyntheticDataset

STORED_RESULTS = ROOT / "tests/regression/fixtures/format-1"


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_terminal_shows_live_progress_bar():
    reader_fd, terminal_fd = pty.openpty()
    command = [*KGWEAVE_COMMAND, "align", *EXAMPLE, "--links-only"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "PYTHONUTF8": "1"}
    output = b""
    with subprocess.Popen(command, stderr=terminal_fd, env=environment) as process:
        os.close(terminal_fd)
        with suppress(OSError):  # Linux reports a closed terminal as EIO
            while chunk := os.read(reader_fd, 4096):
                output += chunk
    os.close(reader_fd)
    assert process.returncode == 0
    assert re.search(r"Matching.*━.*%.* s left", output.decode())


@pytest.mark.parametrize(
    ("arguments", "forbidden_packages"),
    [
        (["--help"], {"numpy", "sklearn", "torch"}),
        (["align", *EXAMPLE, "--links-only"], {"networkx", "pykeen", "sklearn", "torch"}),
        (["inspect", EXAMPLE[0]], {"numba", "sklearn", "torch"}),
        (["similar", STORED_RESULTS / "embed", ":a09"], {"numba", "sklearn", "torch"}),
        (["explain", STORED_RESULTS / "align", ":a09"], {"numba", "sklearn", "torch"}),
    ],
)
def test_command_avoids_unneeded_imports(arguments, forbidden_packages):
    packages = list_imported_packages(*arguments)
    assert "click" in packages and not packages & forbidden_packages


def test_align_is_independent_of_line_order_hash_seed_and_home_directory(turtle):
    dataset = SyntheticDataset(80)
    documents = (
        dataset.generate_view("a"),
        dataset.generate_view("b") + "\n" + dataset.format_anchors(range(60)),
    )
    for output, line_step, hash_seed in (("forward", 1, "3"), ("reversed", -1, "1")):
        sources = [turtle("\n".join(text.splitlines()[::line_step])) for text in documents]
        command = [*KGWEAVE_COMMAND, "align", *sources, "--min-confidence", "0", "-o", output]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed, "HOME": os.devnull}
        subprocess.run(command, env=environment, check=True)
    for filename in ("links.nt", "model.safetensors"):
        assert Path("forward", filename).read_bytes() == Path("reversed", filename).read_bytes()
