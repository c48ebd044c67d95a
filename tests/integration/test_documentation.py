"""The examples in the README and in `docs/` run as shown."""

import re

import pytest
from support.helpers import ROOT, run_cli


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    for name in ("examples", "ontologies"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("index", range(2))
def test_readme_command_prints_documented_output(index):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    arguments, expected = re.findall(r"\$ kgweave align (.*)\n((?:.+\n)+?)Wrote", readme)[index]
    assert run_cli("align", *arguments.split()).stdout.startswith(expected)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("README.md", "https://shop.example/item/5789"),
        ("docs/duplicates.md", "1 https://crm.example/customer/c10"),
        ("docs/embed.md", "Nearest to"),
        ("docs/integrate.md", "by fedcoder"),
        ("docs/production.md", "Franz Kafka"),
        ("docs/pykeen.md", "0."),
    ],
)
def test_first_python_example_runs(capsys, page, expected):
    text = (ROOT / page).read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert expected in capsys.readouterr().out
