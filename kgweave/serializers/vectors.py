"""Embeddings as RDF, word2vec, NumPy and Parquet files."""

import hashlib
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import orjson
import pyoxigraph as ox
from xopen import xopen

from kgweave.rdf.vocabulary import KGWEAVE, TYPE, VOID
from kgweave.records.embeddings import RDF_DECIMALS, Embeddings
from kgweave.records.run import Run
from kgweave.serializers.provenance import build_provenance, build_triples
from kgweave.utils.arrays import FloatArray, split_into_blocks


def write_ntriples(stream: IO[bytes], embeddings: Embeddings, run: Run) -> None:
    """Write a description of the space and of `run`, then one triple per vector."""
    metadata = build_space_metadata(embeddings.vectors, run)
    stream.write(ox.serialize(metadata, format=ox.RdfFormat.N_TRIPLES) or b"")
    stream.writelines(embeddings.format_triples())


def write_gzipped_ntriples(stream: IO[bytes], embeddings: Embeddings, run: Run) -> None:
    with xopen(stream, "wb", threads=0, format="gz") as compressed:
        write_ntriples(compressed, embeddings, run)


def write_word2vec_text(stream: IO[bytes], embeddings: Embeddings, run: Run) -> None:
    stream.write(b"%d %d\n" % embeddings.vectors.shape)
    for iri, vector in zip(embeddings.iris, np.ascontiguousarray(embeddings.vectors), strict=True):
        values = orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b",", b" ")
        stream.write(b"%b %b\n" % (iri.encode(), values))


def write_word2vec_binary(stream: IO[bytes], embeddings: Embeddings, run: Run) -> None:
    stream.write(b"%d %d\n" % embeddings.vectors.shape)
    for iri, vector in zip(embeddings.iris, embeddings.vectors.astype("<f4"), strict=True):
        stream.write(b"%b %b\n" % (iri.encode(), vector.tobytes()))


def write_npy(stream: IO[bytes], embeddings: Embeddings, run: Run) -> None:
    """Write the matrix alone. `write_iri_list` writes the file that names its rows."""
    np.save(stream, embeddings.vectors)


def write_iri_list(stream: IO[bytes], embeddings: Embeddings, run: Run) -> None:
    stream.writelines(iri.encode() + b"\n" for iri in embeddings.iris)


def write_npz(stream: IO[bytes], embeddings: Embeddings, run: Run) -> None:
    np.savez(stream, iris=np.array(embeddings.iris), vectors=embeddings.vectors)


def write_parquet(stream: IO[bytes], embeddings: Embeddings, run: Run) -> None:
    import pyarrow.parquet

    matrix = embeddings.vectors
    vectors = pyarrow.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
    pyarrow.parquet.write_table(pyarrow.table({"iri": embeddings.iris, "vector": vectors}), stream)


VectorWriter = Callable[[IO[bytes], Embeddings, Run], None]
VECTOR_WRITERS: dict[str, VectorWriter] = {
    ".nt": write_ntriples,
    ".nt.gz": write_gzipped_ntriples,
    ".txt": write_word2vec_text,
    ".vec": write_word2vec_text,
    ".bin": write_word2vec_binary,
    ".npy": write_npy,
    ".npz": write_npz,
    ".parquet": write_parquet,
}
"""By file extension."""


def build_space_metadata(vectors: FloatArray, run: Run) -> Iterator[ox.Triple]:
    """Describe the embedding space, which is named by the digest of its vectors."""
    digest = hashlib.sha256()
    for block in split_into_blocks(len(vectors)):
        digest.update(vectors[block].round(RDF_DECIMALS).tobytes())
    space = ox.NamedNode(f"urn:kgweave:space:{digest.hexdigest()[:32]}")
    yield from build_triples(
        space,
        [
            (TYPE, ox.NamedNode(KGWEAVE + "EmbeddingSpace")),
            (TYPE, ox.NamedNode(VOID + "Dataset")),
            (VOID + "entities", ox.Literal(len(vectors))),
            (KGWEAVE + "dimension", ox.Literal(vectors.shape[1])),
            (KGWEAVE + "similarity", ox.Literal(run.settings.get("distance", "cosine"))),
            (KGWEAVE + "model", ox.Literal(run.settings.get("model") or run.settings["method"])),
        ],
    )
    yield from build_provenance(space, run)
