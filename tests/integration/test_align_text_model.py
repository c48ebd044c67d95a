"""The options `text` and `text_model` of `align`, which use a sentence encoder."""

import sys

import pytest
from huggingface_hub import snapshot_download
from support.helpers import align_to_pairs, format_labels

import kgweave
from kgweave.commands.arguments import DEFAULT_TEXT_MODEL


@pytest.fixture(scope="module")
def model_directory():
    try:
        return snapshot_download(
            DEFAULT_TEXT_MODEL, allow_patterns=["*.json", "*.safetensors", "*.model"]
        )
    except Exception as error:
        pytest.skip(f"the text model cannot be downloaded: {error}")


@pytest.fixture
def sources(turtle):
    left = format_labels("a", "Pacific Ocean", "United Nations", "Second World War", "Apple pie")
    return turtle(left), turtle(format_labels("b", "第二次世界大战", "太平洋", "联合国", "自行车"))


def test_translations_are_linked_only_with_text_model(sources, model_directory):
    translations = {("a:e1", "b:e2"), ("a:e2", "b:e3"), ("a:e3", "b:e1")}
    assert align_to_pairs(*sources) == set()
    assert align_to_pairs(*sources, text=True) == translations
    assert align_to_pairs(*sources, text_model=model_directory) == translations


def test_invalid_model_directory_raises_source_error(sources, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(kgweave.SourceError, match="empty: cannot load it as a text model"):
        align_to_pairs(*sources, text_model=tmp_path / "empty")


def test_missing_dependency_error_names_extra(sources, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(kgweave.UsageError, match=r"kgweave\[text\]"):
        align_to_pairs(*sources, text=True)
