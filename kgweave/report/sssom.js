// The export of the decisions as an SSSOM file.

const SKOS_NAMESPACE = "http://www.w3.org/2004/02/skos/core#";
const SSSOM_COLUMNS = [
  "subject_id",
  "subject_label",
  "predicate_id",
  "predicate_modifier",
  "object_id",
  "object_label",
  "mapping_justification",
];
// The namespace includes the last non-ASCII character, because the sssom package drops rows with non-ASCII CURIEs.
const NAMESPACE_PATTERN = /.*(?:[/#](?=.)|[^\x00-\x7f])|[^/#]*:/s;
// Whitespace, control characters and bidirectional formatting characters.
const UNPRINTABLE_PATTERN = /[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+/g;
const FORMULA_PREFIX_PATTERN = /^[=+@-]/;

/** Return the text of an SSSOM TSV file. `notes` is what review_notes.py reads, and `getLabel` takes an IRI. */
function serializeSssom(decidedPairs, notes, getLabel) {
  const prefixesByNamespace = new Map([
    [SKOS_NAMESPACE, "skos"],
    [report.review.semapv_namespace, "semapv"],
  ]);

  /** Return the CURIE of `iri`, and register the prefix ns1, ns2, ... for a new namespace. */
  function compactIri(iri) {
    const [namespace] = iri.match(NAMESPACE_PATTERN);
    if (!prefixesByNamespace.has(namespace)) prefixesByNamespace.set(namespace, `ns${prefixesByNamespace.size - 1}`);
    return `${prefixesByNamespace.get(namespace)}:${iri.slice(namespace.length)}`;
  }

  const rows = decidedPairs.map(([subjectIri, objectIri, isAccepted]) => [
    compactIri(subjectIri),
    escapeTsvField(getLabel(subjectIri)),
    "skos:exactMatch",
    isAccepted ? "" : "Not",
    compactIri(objectIri),
    escapeTsvField(getLabel(objectIri)),
    "semapv:ManualMappingCuration",
  ]);
  const [date] = new Date().toISOString().split("T");
  return [
    `#mapping_set_id: ${JSON.stringify(report.review.mapping_set_id)}`,
    `#license: ${JSON.stringify(report.review.license)}`,
    `#mapping_date: "${date}"`,
    `#other: kgweave=${encodeURIComponent(JSON.stringify(notes))}`,
    "#curie_map:",
    ...[...prefixesByNamespace].map(([namespace, prefix]) => `#  ${prefix}: ${JSON.stringify(namespace)}`),
    ...[SSSOM_COLUMNS, ...rows].map((fields) => fields.join("\t")),
    "",
  ].join("\n");
}

/** Return `text` as a single-line TSV field that a spreadsheet does not evaluate as a formula. */
function escapeTsvField(text) {
  const field = text.replace(UNPRINTABLE_PATTERN, " ").trim().replace(FORMULA_PREFIX_PATTERN, "'$&");
  return field.includes('"') ? `"${field.replaceAll('"', '""')}"` : field;
}
