"""Links with their labels and confidences as an SSSOM table."""

import hashlib
import json
import re
from collections.abc import Set
from importlib.metadata import version
from itertools import chain
from typing import IO

import numpy as np

from kgweave.rdf.iris import IriPair
from kgweave.rdf.vocabulary import OWL, SEMAPV, SKOS
from kgweave.records.alignment import AlignmentArtifact
from kgweave.records.link_table import LinkTable
from kgweave.serializers.cells import format_tsv_cells
from kgweave.serializers.sssom_metadata import SssomMetadata
from kgweave.utils.arrays import LARGE_BLOCK_SIZE, IntArray, encode_ids, split_into_blocks
from kgweave.utils.packed_strings import PackedStrings
from kgweave.utils.string_columns import (
    group_by_stem,
    join_columns,
    mark_members,
    match_strings,
    select_strings,
    slice_strings,
)

SSSOM_LICENSE = "https://w3id.org/sssom/license/unspecified"
MATCHER_JUSTIFICATION = "CompositeMatching"
REVIEW_JUSTIFICATION = "ManualMappingCuration"
_JUSTIFICATIONS = MATCHER_JUSTIFICATION, "LogicalReasoning", REVIEW_JUSTIFICATION
_COLUMNS = (
    "subject_id",
    "subject_label",
    "predicate_id",
    "object_id",
    "object_label",
    "mapping_justification",
    "confidence",
)
_NAMESPACE = re.compile(r".*[/#](?=.)|[^/#]*:")
_NAMESPACE_WITH_NON_ASCII = re.compile(r".*(?:[/#](?=.)|[^\x00-\x7f])|[^/#]*:")
_MAX_NON_ASCII_PREFIXES = 2000
_CONFIDENCE_STEPS = 10_000


def write_sssom(
    stream: IO[bytes], alignment: AlignmentArtifact, user_metadata: SssomMetadata | None = None
) -> None:
    table = alignment.link_table
    namespaces = _Namespaces(table)
    header_row = PackedStrings.from_strings(["\t".join(_COLUMNS) + "\n"])
    blocks = [header_row]
    for rows in split_into_blocks(len(table), LARGE_BLOCK_SIZE):
        blocks.append(_format_rows(table[rows], alignment.accepted_links, namespaces))
    digest = hashlib.sha256(repr(namespaces.prefixes).encode())
    for block in blocks:
        digest.update(block.data.data)
    metadata: SssomMetadata = {
        "mapping_set_id": f"urn:kgweave:links:{digest.hexdigest()[:32]}",
        "license": SSSOM_LICENSE,
        "mapping_tool": "kgweave",
        "mapping_tool_version": version("kgweave"),
        "mapping_date": alignment.run.started[:10],
    }
    for key, value in (user_metadata or {}).items():
        if key == "creator_id":
            value = list(*namespaces.format_curies(PackedStrings.from_strings(value)))
        metadata[key] = value
    # JSON is also YAML.
    header = ["#curie_map:"]
    for namespace, prefix in namespaces.prefixes.items():
        header.append(f"#  {prefix}: {json.dumps(namespace, ensure_ascii=False)}")
    header += [f"#{key}: {json.dumps(value)}" for key, value in metadata.items()]
    stream.write("\n".join([*header, ""]).encode())
    for block in blocks:
        stream.write(block.data.data)


def justify_links(table: LinkTable, accepted_links: Set[IriPair]) -> PackedStrings:
    """Return the local name of each link's SEMAPV justification."""
    indices = table.is_entailed.astype(np.int8)
    rows = np.flatnonzero(mark_members(table.subjects, [iri for iri, _ in accepted_links]))
    pairs = zip(table.subjects.take(rows), table.objects.take(rows), strict=True)
    is_accepted = np.array([pair in accepted_links for pair in pairs], dtype=bool)
    indices[rows[is_accepted]] = _JUSTIFICATIONS.index(REVIEW_JUSTIFICATION)
    return select_strings(_JUSTIFICATIONS, indices)


class _Namespaces:
    """Attributes:
    prefixes: By namespace, for all IRIs that were formatted so far.
    """

    def __init__(self, table: LinkTable) -> None:
        self.prefixes = {OWL: "owl", SEMAPV: "semapv"}
        # The sssom package drops a row with a CURIE that is not ASCII, but each prefix slows it.
        non_ascii_count = sum(
            match_strings(iris, r"[^\x00-\x7f]").sum()
            for iris in (table.subjects, table.objects)
            if iris.data.max(initial=0) > 127
        )
        needs_ascii_curies = 0 < non_ascii_count <= _MAX_NON_ASCII_PREFIXES
        self._pattern = _NAMESPACE_WITH_NON_ASCII if needs_ascii_curies else _NAMESPACE

    def format_curies(self, *columns: PackedStrings) -> list[PackedStrings]:
        """New prefixes are numbered in the order in which the rows mention them."""
        groupings = [group_by_stem(iris) for iris in columns]
        namespaces = [
            [self._pattern.findall(iri)[0] for iri in iris.take(rows)]
            for iris, (rows, _) in zip(columns, groupings, strict=True)
        ]
        first_rows = np.concatenate([rows for rows, _ in groupings])
        for namespace in np.array([*chain(*namespaces)], object)[first_rows.argsort(stable=True)]:
            default_prefix = "skos" if namespace == SKOS else f"ns{len(self.prefixes) - 1}"
            self.prefixes.setdefault(namespace, default_prefix)
        return [
            self._replace_namespaces(iris, names, groups)
            for iris, names, (_, groups) in zip(columns, namespaces, groupings, strict=True)
        ]

    def _replace_namespaces(
        self, iris: PackedStrings, namespaces: list[str], groups: IntArray
    ) -> PackedStrings:
        prefixes = select_strings([f"{self.prefixes[name]}:" for name in namespaces], groups)
        lengths = PackedStrings.from_strings(namespaces).lengths
        return join_columns(prefixes, slice_strings(iris, lengths[groups], iris.lengths))


def _format_rows(
    table: LinkTable, accepted_links: Set[IriPair], namespaces: _Namespaces
) -> PackedStrings:
    steps = np.rint(table.confidence * _CONFIDENCE_STEPS).astype(np.int32)
    steps, step_indices = encode_ids(steps, _CONFIDENCE_STEPS + 1)
    confidences = [f"\t{step / _CONFIDENCE_STEPS:.4f}\n" for step in steps.tolist()]
    subjects, predicates, objects = namespaces.format_curies(
        table.subjects, table.predicates, table.objects
    )
    return join_columns(
        *(subjects, "\t", format_tsv_cells(table.subject_labels), "\t", predicates, "\t"),
        *(objects, "\t", format_tsv_cells(table.object_labels)),
        *("\tsemapv:", justify_links(table, accepted_links)),
        select_strings(confidences, step_indices),
    )
