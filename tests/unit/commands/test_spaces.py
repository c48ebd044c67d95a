"""`read_space` on the files and objects of other libraries."""

import csv
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import rdflib
import torch
from gensim.models import KeyedVectors
from pykeen.pipeline import pipeline
from pykeen.triples import TriplesFactory
from support.vector_spaces import read_vectors_by_iri

import kgweave
from kgweave import SourceError
from kgweave.commands.spaces import read_space

IRIS = ["http://a.example/Zürich,_CH", "http://a.example/a;b", "urn:x:3"]
VECTORS = np.array([[0.5, -1, 2], [3, 0.25, -4e-3], [0, 1, 2]], dtype=np.float32)
VECTORS_BY_IRI = dict(zip(IRIS, VECTORS.tolist(), strict=True))
ROWS = [[iri, *map(str, row)] for iri, row in zip(IRIS, VECTORS, strict=True)]


def format_rows(separator, rows=ROWS, end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def create_keyed_vectors():
    vectors = KeyedVectors(3)
    vectors.add_vectors(IRIS, VECTORS)
    return vectors


FRAME = pd.DataFrame(VECTORS, index=IRIS)
NAMED_FRAME = FRAME.rename(columns="d{}".format).rename_axis("iri")
WRITERS = {
    "gensim.txt": lambda path: create_keyed_vectors().save_word2vec_format(path),
    "gensim.vec.gz": lambda path: create_keyed_vectors().save_word2vec_format(path),
    "gensim.bin": lambda path: create_keyed_vectors().save_word2vec_format(path, binary=True),
    "glove.txt": lambda path: create_keyed_vectors().save_word2vec_format(path, write_header=False),
    "trailing-space.vec": lambda path: path.write_text("3 3\n" + format_rows(" ", end=" \n")),
    "biggraph.tsv": lambda path: path.write_text(format_rows("\t")),
    "wikidata.tsv": lambda path: path.write_text(
        "3 0 3\n" + format_rows("\t", [[f"<{row[0]}>", *row[1:]] for row in ROWS])
    ),
    "frame.csv": FRAME.to_csv,
    "frame.tsv": lambda path: FRAME.to_csv(path, sep="\t"),
    "named.csv": lambda path: NAMED_FRAME.to_csv(path, encoding="utf-8-sig", lineterminator="\r\n"),
    "german.csv": lambda path: NAMED_FRAME.to_csv(path, sep=";", decimal=","),
    "semicolons.CSV": lambda path: NAMED_FRAME.to_csv(path, sep=";"),
    "lists.csv": lambda path: pd.Series(VECTORS.tolist(), IRIS, name="vector").to_csv(path),
    "gaps.tsv": lambda path: path.write_text("\n" + format_rows("\t", end="\t\n\n")),
    "from-one.csv": lambda path: (
        FRAME.rename(columns=lambda n: n + 1).rename_axis("iri").to_csv(path)
    ),
    "indexed.csv": lambda path: NAMED_FRAME.reset_index().to_csv(path),
    "wrapped.csv": lambda path: path.write_text(
        "iri,v\n" + "".join(f'"{iri}","[{a} {b}\n {c}]"\n' for iri, a, b, c in ROWS)
    ),
    "german.tsv": lambda path: NAMED_FRAME.to_csv(path, sep="\t", decimal=","),
    "r.tsv": lambda path: NAMED_FRAME.to_csv(path, sep="\t", quoting=csv.QUOTE_NONNUMERIC),
    "savetxt.txt": lambda path: path.write_text("# 3 3\n" + format_rows(" ")),
    "comments.tsv": lambda path: path.write_text(
        "# From run 7\n#iri\ta\tb\tc\n" + format_rows("\t")
    ),
    "accounting.tsv": lambda path: path.write_text(
        re.sub(r"-([\d.]+)", r"(\1)", format_rows("\t"))
    ),
    "aligned.txt": lambda path: path.write_text(format_rows("   ")),
    "openke.npy": lambda path: (
        np.save(path, VECTORS),
        path.with_suffix(".txt").write_text(
            "3\n" + "".join(f"{IRIS[n]}\t{n}\n" for n in (2, 0, 1))
        ),
    ),
    "extras.parquet": pd.DataFrame(
        {"label": list("abc"), "types": [[1, 2]] * 3, "iri": IRIS, "vector": list(VECTORS)}
    ).to_parquet,
    "both.npz": lambda path: np.savez(path, names=IRIS, emb=VECTORS),
    "array.npy": lambda path: (
        np.save(path, VECTORS),
        path.with_suffix(".txt").write_text("\r\n".join(IRIS)),
    ),
    "columns.parquet": NAMED_FRAME.to_parquet,
}


@pytest.mark.parametrize("filename", WRITERS)
def test_file_formats_are_equivalent(tmp_path, filename):
    WRITERS[filename](tmp_path / filename)
    assert read_vectors_by_iri(tmp_path / filename) == VECTORS_BY_IRI


@pytest.mark.parametrize(
    "space",
    [
        (VECTORS, IRIS),
        (IRIS, VECTORS.tolist()),
        (torch.tensor(VECTORS, requires_grad=True), list(map(rdflib.URIRef, IRIS))),
        dict(zip(IRIS, VECTORS, strict=True)),
        (VECTORS, {IRIS[n]: n for n in (2, 0, 1)}),
        FRAME,
        create_keyed_vectors(),
    ],
)
def test_object_types_are_equivalent(space):
    assert read_vectors_by_iri(space) == VECTORS_BY_IRI


def test_complex_values_become_real_and_imaginary_columns(tmp_path):
    (tmp_path / "c.tsv").write_text("urn:a\t(1+2j)\t3-4j\nurn:b\t0j\t1j\n")
    in_memory = np.array([[1 + 2j, 3 - 4j], [0, 1j]]), ["urn:a", "urn:b"]
    for space in (tmp_path / "c.tsv", in_memory):
        assert read_vectors_by_iri(space) == {"urn:a": [1, 2, 3, -4], "urn:b": [0, 0, 0, 1]}


def test_pykeen_model_provides_labels_and_edges():
    factory = TriplesFactory.from_labeled_triples(
        np.array([["urn:b", "p", "urn:a"], ["urn:a", "p", "urn:c"]])
    )
    options = {"training_kwargs": {"pin_memory": False}, "evaluation_kwargs": {"batch_size": 2}}
    result = pipeline(
        training=factory, testing=factory, model="rotate", epochs=1, random_seed=0, **options
    )
    expected = torch.view_as_real(result.model.entity_representations[0]())[1].ravel().tolist()
    for space in (result, (result.model, factory)):
        assert read_vectors_by_iri(space)["urn:b"] == expected
        assert len(read_space(space, "space").edges) == 2
    with pytest.raises(kgweave.UsageError, match="triples factory"):
        read_vectors_by_iri(result.model)


def test_non_iri_keys_are_skipped_or_resolved_against_base():
    keys = ["</s>", "New York", "urn:x"]
    assert read_space((VECTORS, keys), "space").skipped_keys == ["/s", "New York"]
    iris = list(read_vectors_by_iri(kgweave.Space(VECTORS, keys, base="urn:w:")))
    assert iris[1:] == ["urn:w:New%20York", "urn:x"]


class UnpickleDetector:
    """Fails the test if it is unpickled."""

    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize(
    ("filename", "content", "message"),
    [
        ("v.tsv", "urn:a\t1\t2\nurn:b\t3\n", "line 2: .*dimension 1, but the first line sets 2"),
        ("v.tsv", "urn:a\t1\t2\nurn:b\tnan\t1\n", "urn:b has NaN"),
        ("v.tsv", "urn:a\t1\t2\nurn:b\t1e99\t1\n", "urn:b has NaN or infinity"),
        ("v.csv", "urn:a,1,2\nurn:b,,1\n", "line 2: a number is missing, or NaN"),
        ("v.csv", "urn:a,x,2\nurn:b,1,1\n", "line 1: 'x' is not a number"),
        ("v.txt", "urn:a 1 2\nurn:b 3 4\n<urn:a> 1 2\n", "duplicate IRI: <urn:a>"),
        ("v.txt", "3 2\nurn:a 1 2\nurn:b 3 4\n", "declares 3 vectors, but there are 2"),
        ("v.txt", "cat 1 2\ndog 3 4\n", "such as 'cat', are not IRIs"),
        ("v.csv", "urn:a,NA,NA\nurn:b,1,1\n", "line 1: .*NaN"),
        ("v.csv", ",x,y,z\nurn:a,1,2,\nurn:b,3,4,\n", "line 2: a number is missing"),
        ("v.txt", "2 3\nurn:a 1 2\nurn:b 3 4\n", "the first line sets 3"),
        ("v.tsv", "0.5\t1.5\n2.5\t3.5\n", "its rows have no keys"),
        ("v.txt", "urn:a\nurn:b\n", "not rows of numbers"),
        ("v.txt", "\n", "empty"),
        ("v.txt", "urn:a 1 2".encode("utf-16"), "not UTF-8"),
        ("v.bin", b"2 2\nurn:a " + bytes(9), "ends after 1"),
        ("v.npy", b"\x93NUMPY", "not a valid, complete NumPy file"),
        ("v.npy", pickle.dumps(UnpickleDetector()), "not a valid, complete NumPy file"),
        ("v.pkl", pickle.dumps(UnpickleDetector()), "never opens a pickle"),
        ("v.parquet", b"PAR1", "not a valid, complete Parquet file"),
        ("v.xlsx", b"", r"unsupported extension '\.xlsx'"),
        ("v.nt", "<urn:a> <urn:p> <urn:b> .", "embed it first"),
        ("v.nt", '<urn:a> <urn:kgweave:vocab#vector> "[1, x]" .', "not a JSON array"),
        (
            "v.ttl",
            'PREFIX : <urn:kgweave:vocab#> <urn:a> :vector "[1]" . <urn:b> :vector "[1,2]" .',
            "ragged rows",
        ),
    ],
)
def test_malformed_file_error_names_cause(tmp_path, filename, content, message):
    (tmp_path / filename).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(SourceError, match=message):
        read_vectors_by_iri(tmp_path / filename)


def test_keys_are_read_from_separate_file(tmp_path):
    np.savetxt(tmp_path / "v.tsv", VECTORS, delimiter="\t")
    (tmp_path / "keys").write_text("\n".join(IRIS))
    assert (
        read_vectors_by_iri(kgweave.Space(tmp_path / "v.tsv", tmp_path / "keys")) == VECTORS_BY_IRI
    )


def test_unordered_keys_are_rejected():
    with pytest.raises(kgweave.UsageError, match="list of IRIs"):
        read_vectors_by_iri((VECTORS, set(IRIS)))


def test_numpy_file_requires_one_string_key_per_row(tmp_path):
    np.savez(tmp_path / "v.npz", iris=np.array([UnpickleDetector()] * 3), vectors=VECTORS)
    np.save(tmp_path / "v.npy", VECTORS)
    (tmp_path / "two-keys").write_text("urn:a\nurn:b\n")
    for space, message in (
        (tmp_path / "v.npz", "dtype=str"),
        (tmp_path / "v.npy", r"in v\.iris\.txt"),
        (kgweave.Space(tmp_path / "v.npy", tmp_path / "two-keys"), "3 vectors and 2 IRIs"),
    ):
        with pytest.raises(SourceError, match=message):
            read_vectors_by_iri(space)


@pytest.mark.parametrize("filename", ["header.txt", "plain.txt", "vectors.bin"])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_keys_may_be_numbers_or_contain_spaces(tmp_path, rng, filename, is_reversed):
    keys = ["1.5", "at the end", "no\xa0break", "stage 2", *(f"urn:x:{n}" for n in range(300))]
    keys, vectors = keys[::-1] if is_reversed else keys, KeyedVectors(5)
    vectors.add_vectors(keys, rng.normal(size=(len(keys), 5)))
    path = tmp_path / filename
    vectors.save_word2vec_format(
        path, binary="bin" in filename, write_header="plain" not in filename
    )
    space = read_space(path, "space")
    assert space.skipped_keys == [key for key in keys if ":" not in key]
    np.testing.assert_allclose(space.vectors, vectors.vectors)
