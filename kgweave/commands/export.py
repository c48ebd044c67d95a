"""The `export` command."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

from kgweave.commands.arguments import validate_predicate
from kgweave.commands.load import open_embeddings, open_result_as
from kgweave.errors import UsageError
from kgweave.records.alignment import AlignmentArtifact
from kgweave.serializers.sssom_metadata import validate_sssom_metadata
from kgweave.storage.exports import (
    choose_content,
    export_links,
    export_vectors,
    validate_vector_file,
)
from kgweave.storage.output import validate_output_file
from kgweave.utils.files import FilePath
from kgweave.utils.packed_strings import PackedStrings


def export(
    result: Any,
    file: FilePath,
    *,
    table: str | None = None,
    predicate: str | None = None,
    metadata: Mapping[str, str | Sequence[str]] | None = None,
    replace: bool = False,
) -> None:
    """Write a result's vectors, links or clusters in the format that the name of `file` selects.

    Args:
        result: Any result, or its directory.
        file: For vectors, it ends in .nt or .nt.gz; in .txt, .vec or .bin for word2vec; or in .npy,
            .npz or .parquet. For links, it ends in .csv or links.parquet; in .sssom.tsv; in .rdf
            for the Alignment format; or in .ttl for RDF with confidence and provenance. For
            clusters, it ends in clusters.csv or clusters.parquet.
        table: "links" or "clusters", for a CSV or Parquet file with another name.
        predicate: The predicate of all links, such as skos:exactMatch.
        metadata: The metadata of an SSSOM file, such as license, mapping_set_id and creator_id.
        replace: Whether an existing file may be replaced.
    """
    content, sssom_metadata = choose_content(file, table), validate_sssom_metadata(metadata or {})
    if metadata and not os.fspath(file).lower().endswith(".sssom.tsv"):
        raise UsageError(f"metadata applies only to a file that ends in .sssom.tsv, got {file}")
    if content != "vectors":
        validate_output_file(file, replace=replace)
        iri = validate_predicate(predicate)
        alignment = open_result_as(
            result,
            AlignmentArtifact,
            command="align or dedupe",
            name=f"the result for the link file {file}",
        )
        if content == "clusters" and not alignment.cluster_table.terms:
            raise UsageError("the result has neither clusters.tsv nor its evidence files")
        if iri:
            predicates = PackedStrings.from_strings([iri] * len(alignment.link_table))
            links = dataclasses.replace(alignment.link_table, predicates=predicates)
            alignment = dataclasses.replace(alignment, link_table=links)
        export_links(file, alignment, content, sssom_metadata)
        return
    validate_vector_file(file, replace=replace)
    if predicate is not None:
        raise UsageError(f"predicate applies only to a file of links, got the vector file {file}")
    view, _, run = open_embeddings(result)
    export_vectors(file, view.to_embeddings(), run, replace=replace)
