"""Build the wheel, and run it outside the checkout.

It uses the dependencies of this environment, which would take minutes to install.
"""

import os
import shutil
import site
import subprocess
import sys
import zipfile

import pytest
from support.commands import read_tree
from support.helpers import EXAMPLE, ROOT

PIP_COMMAND = [sys.executable, "-m", "pip", "--quiet"]


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    source_directory, ignore_caches = directory / "source", shutil.ignore_patterns("__pycache__")
    for name in ("kgweave", "ontologies"):
        shutil.copytree(ROOT / name, source_directory / name, ignore=ignore_caches)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source_directory)
    command = [*PIP_COMMAND, "wheel", "--no-deps", "--no-build-isolation", source_directory]
    subprocess.run(command, cwd=directory, check=True)
    (path,) = directory.glob("*.whl")
    return path


@pytest.fixture
def unprivileged_prefix():
    """A command prefix under which file modes apply. Root ignores them by CAP_DAC_OVERRIDE."""
    if os.geteuid() != 0:
        return []
    if (setpriv := shutil.which("setpriv")) is None:
        pytest.skip("root needs setpriv, from util-linux, to drop CAP_DAC_OVERRIDE")
    return [setpriv, "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


def test_wheel_contains_modules_type_stub_and_resources(wheel_path):
    package = ROOT / "kgweave"
    resources = [path for path in (package / "report").iterdir() if path.is_file()]
    paths = [*package.rglob("*.py"), *resources]
    expected = {path.relative_to(ROOT).as_posix() for path in paths}
    expected |= {"kgweave/__init__.pyi", "kgweave/py.typed", "kgweave/ontologies/kgweave.ttl"}
    assert {".css", ".html", ".js"} <= {path.suffix for path in resources}
    with zipfile.ZipFile(wheel_path) as wheel:
        assert expected - set(wheel.namelist()) == set()


def test_align_runs_with_read_only_installation_and_home(wheel_path, unprivileged_prefix, tmp_path):
    """Python and numba write caches where they can, and must do without them here."""
    read_only_root = tmp_path / "read-only"
    site_directory, home_directory = read_only_root / "site", read_only_root / "home"
    home_directory.mkdir(parents=True)
    options = ["--no-deps", "--no-compile", "--target", site_directory]
    subprocess.run([*PIP_COMMAND, "install", *options, wheel_path], check=True)
    for path in (read_only_root, *read_only_root.rglob("*")):
        path.chmod(0o555)
    before = read_tree(read_only_root)

    # With -S, the editable install of the checkout is not on the path.
    command = [*unprivileged_prefix, sys.executable, "-S", site_directory / "bin" / "kgweave"]
    python_path = os.pathsep.join([str(site_directory), *site.getsitepackages()])
    environment = {"PYTHONPATH": python_path, "HOME": str(home_directory)}
    arguments = ["align", *EXAMPLE, "--links-only"]
    subprocess.run([*command, *arguments], cwd=tmp_path, env=environment, check=True)

    assert "Review links" in (tmp_path / "kgweave-out" / "report.html").read_text()
    changed_entries = read_tree(read_only_root).items() ^ before.items()
    assert sorted({name for name, _ in changed_entries}) == []
