// Why a pair is linked or is not: its status, a verdict, and the weights of its evidence.

// A full-width bar stands for at least this value, so that weak evidence has short bars.
const MIN_FULL_SCALE_LOG_ODDS = 4;

/** Format a confidence with two decimals, rounded down. */
function formatConfidence(confidence) {
  return (Math.floor(Math.round(confidence * CONFIDENCE_SCALE) / (CONFIDENCE_SCALE / 100)) / 100).toFixed(2);
}

/** Return a few words on `pair`, which is undefined for an entity without candidates. */
function createBadge(pair) {
  const create = (text, className) => createHtmlElement("span", { class: `badge ${className}` }, text);
  if (!pair) return create("no candidate", "");
  if (pair.decision !== null) return pair.decision ? create("accepted", "accepted") : create("rejected", "rejected");
  if (pair.provenance === Provenance.ANCHOR) return create(pair.isSharedIri ? "same IRI" : "anchor or key", "linked");
  if (pair.isLinked) return create(`linked ${formatConfidence(pair.confidence)}`, "linked");
  if (pair.isEffective) return create("same cluster", "linked");
  if (pair.violationCause) return create("ruled out", "");
  if (pair.confidence === null || pair.wasRejected) return create("not scored", "");
  return create(`${pair.isNearMiss ? "near miss" : "not linked"} ${formatConfidence(pair.confidence)}`, "");
}

/** Return a sentence on what the run did with `pair`. */
function formatVerdict(pair) {
  const [left, right] = pair.entities;
  const confidence = formatConfidence(pair.confidence);
  if (pair.isSharedIri) return "Linked, because both sources use this IRI.";
  if (pair.provenance === Provenance.ANCHOR) return "Linked by an anchor or an equal key, and so not weighed.";
  if (pair.provenance === Provenance.REVIEW) return "Linked, because you accepted the link before this run.";
  if (pair.isLinked) return `Linked, with confidence ${confidence}.`;
  if (pair.wasRejected) return "Not linked: you rejected the link before this run.";
  if (left.cluster === right.cluster) return report.phrases.implied;
  if (pair.violationCause) return `Not linked: ${pair.violationCause}.`;
  if (pair.confidence === null) return `Not linked: ${report.phrases.unscored}.`;
  if (!report.threshold) return `Not linked: the confidence is ${confidence}.`;
  if (pair.confidence < report.threshold) return `Not linked: the confidence is ${confidence}, and ${report.threshold} is needed.`;
  return `Not linked: ${report.phrases.inconsistent}.`;
}

/** Return why the run left `entity` without a link. */
function formatUnlinkedReason(entity) {
  if (entity.columns.ambiguous.includes(entity.row)) {
    return "Not linked: anchors join it to several entities of one source, so nothing is derived.";
  }
  const best = entity.listCandidates().find((pair) => pair.confidence !== null);
  if (best) return `${formatVerdict(best).slice(0, -1)} (best candidate: ${best.getPartner(entity).label}).`;
  return report.is_complete
    ? "Not linked: no entity that is still unlinked has enough in common with it."
    : "Not linked, and this page has no candidate for it.";
}

function createEvidencePanel(pair) {
  const attributions = pair.evidenceRow === null ? [] : pair.listAttributions();
  const fullScale = Math.max(MIN_FULL_SCALE_LOG_ODDS, ...attributions.map(({ logOdds }) => Math.abs(logOdds)));
  const rows = attributions.map(({ logOdds, description }) => {
    const [sign, className] = logOdds > 0 ? ["+", "positive"] : ["−", "negative"];
    const magnitude = Math.abs(logOdds);
    return createHtmlElement(
      "div",
      { class: "attribution" },
      createHtmlElement("span", { class: `numeric ${className}` }, `${sign}${magnitude.toFixed(1)}`),
      createHtmlElement("span", { class: className }, createBarFill((100 * magnitude) / fullScale)),
      description,
    );
  });
  const distances = report.pair_table.distances[pair.evidenceRow];
  return createHtmlElement(
    "div",
    { class: "evidence" },
    createHtmlElement("h3", {}, "Evidence"),
    createHtmlElement("p", {}, formatVerdict(pair)),
    rows,
    distances && createHtmlElement("p", { class: "distances" }, createIsolatedText(distances)),
    rows.length
      ? createHint("Each number is what the evidence adds to the log-odds. Rivals lower the confidence further.")
      : createHint("For more, run ", createExplainCommand(...pair.entities.map(({ iri }) => iri))),
  );
}

/** Return a command for a POSIX shell, in which each of `terms` is quoted. */
function createExplainCommand(...terms) {
  const quoted = terms.map((term) => `'${term.replaceAll("'", "'\\''")}'`);
  return createHtmlElement("code", {}, `kgweave explain DIR ${quoted.join(" ")}`);
}
