// The views of the classes and properties, and of the axiom violations.

const MAX_LISTED_LINKS = 300;

function renderVocabulary() {
  const { schema_links: links, correspondences } = report;
  replaceContent(getElement("schema-links"), createTermTables(links, "Confidence", "No new link joins two classes or two properties."));
  replaceContent(getElement("correspondences"), createTermTables(correspondences, "Cases", "The linked entities show none."));
}

/** Return a table for each two sources that `tableData` has rows of. */
function createTermTables(tableData, numberTitle, emptyMessage) {
  const createTerm = (term) => [
    createHtmlElement("b", {}, createIsolatedText(term.name)),
    createIri(term),
    createHtmlElement("ul", { class: "uses" }, term.uses.map((use) => createHtmlElement("li", {}, createUse(use)))),
  ];
  const tables = [...groupItems(tableData.rows, ({ sources }) => sources.join(" ")).values()].map((rows) =>
    createTable({
      headers: [...rows[0].sources.map(createSourceName), numberTitle],
      rows: rows.map(({ terms, number }) => [...terms.map(createTerm), number]),
      numericColumnCount: 1,
    }),
  );
  return [createRowCountHint(tableData, emptyMessage), ...tables];
}

function createRowCountHint({ rows, total_count: totalCount }, emptyMessage) {
  if (!rows.length) return createHint(emptyMessage);
  return rows.length < totalCount && createHint(`${formatInteger(rows.length)} of ${formatInteger(totalCount)} are shown.`);
}

class ViolationsView {
  constructor(table) {
    this.table = table;
    const { violations } = report;
    const rows = violations.rows.map(([sourceIndex, ...texts]) => [createSourceName(sourceIndex), ...texts]);
    replaceContent(
      getElement("axiom-violations"),
      createRowCountHint(violations, report.has_axioms ? "None." : "The inputs have no axioms to break."),
      rows.length > 0 && createTable({ headers: ["Source", "Axiom", "Triple", "Reason"], rows, numericColumnCount: 0 }),
    );
  }

  show() {
    this.render();
  }

  render() {
    const links = [...new Set(this.table.entities.flatMap((entity) => entity.pairs))].filter((pair) => pair.isEffective);
    const broken = links.filter((pair) => pair.violationCause);
    const uncheckedCount = links.filter((pair) => pair.decision && !pair.isLinked && !pair.violationCause).length;
    const rows = broken.slice(0, MAX_LISTED_LINKS).map((pair) => [
      ...pair.entities.map((entity) => [createSourceName(entity.sourceIndex), createUse(entity.label), createIri(entity)]),
      `${pair.decision ? "Accepted" : "An anchor"}, although ${pair.violationCause}.`,
    ]);
    const refutedCount = report.refuted_anchor_count;
    replaceContent(
      getElement("link-violations"),
      rows.length > 0 && createTable({ headers: ["Entity", "Counterpart", "Reason"], rows, numericColumnCount: 0 }),
      refutedCount > 0 && createHint(`The run used ${formatCount(refutedCount, "anchor")} against the axioms. An accepted link counts as one.`),
      !rows.length && !refutedCount && createHint(`No link ${report.is_complete ? "" : "on this page "}breaks a constraint that kgweave checks.`),
      uncheckedCount > 0 && createHint(`The next run checks the ${formatCount(uncheckedCount, "link")} that you have added.`),
    );
  }
}
