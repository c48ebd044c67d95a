// The overview: the counts, what is known about the quality of the links, and the threshold control.

class OverviewView {
  constructor(table, auditView) {
    this.table = table;
    this.auditView = auditView;
    renderSourceSummary();
    addThresholdControl();
    getElement("embedding-projection").append(...createProjectionFigure());
  }

  show() {
    this.render();
  }

  render() {
    const { threshold, violations } = report;
    const decidedCount = this.table.queue.filter((pair) => pair.isDoubtful && pair.decision !== null).length;
    const unlinkedCount = report.sources.reduce((sum, source) => sum + source.unlinked, 0);
    const linkCaption = threshold ? `new links, from confidence ${threshold}` : "best candidates";
    replaceContent(
      getElement("metric-cards"),
      createMetricCard(report.link_count, linkCaption, "#review?filter=linked"),
      createMetricCard(report.doubtful_count - decidedCount, "doubtful pairs left to review", "#review?filter=doubtful"),
      createMetricCard(unlinkedCount, "unlinked entities", "#review?filter=unlinked"),
      report.has_axioms && createMetricCard(violations.total_count, "axiom violations", "#violations"),
    );
    replaceContent(getElement("quality"), listQualityParagraphs(this.auditView.computeResult()));
  }
}

function createMetricCard(count, caption, href) {
  return createHtmlElement("a", { class: "metric-card", href }, createHtmlElement("b", {}, formatInteger(count)), caption);
}

function listQualityParagraphs(audit) {
  const { estimate, input_audit: earlierAudit } = report;
  const createParagraph = (title, ...text) => createHtmlElement("p", {}, createHtmlElement("b", {}, `${title} `), ...text);
  const formatRate = (metric) => {
    const interval = estimate[`${metric}_interval`];
    return `${metric} ${formatPercentage(estimate[metric])}${interval ? ` (${formatInterval(interval)})` : ""}`;
  };
  return [
    audit && createParagraph("Your audit.", formatAudit(audit)),
    earlierAudit && createParagraph(`The audit of the run of ${formatTime(earlierAudit.started)}.`, formatAudit(earlierAudit)),
    estimate &&
      createParagraph(
        "Estimated from anchors.",
        `The matcher was tested on ${formatInteger(estimate.held_out)} anchors that it was not shown: ` +
          `${formatRate("precision")} and ${formatRate("recall")}. This holds for the other links only if they are ` +
          "as easy as the anchors.",
      ),
    !audit &&
      !estimate &&
      createParagraph(
        "Not measured.",
        "There were too few anchors to test on, so neither the share of wrong links nor that of missed ones is known. " +
          "A confidence is only the matcher's own belief.",
      ),
    !audit &&
      report.link_count > 0 &&
      createHtmlElement(
        "p",
        {},
        createHtmlElement("a", { href: "#audit" }, "Audit a random sample"),
        " to measure the precision. 100 answers give it to within about 10 points.",
      ),
  ];
}

function addThresholdControl() {
  const slider = getElement("threshold-input");
  const sumFrom = (counts, percent) => counts.slice(percent).reduce((sum, count) => sum + count, 0);

  function renderThreshold() {
    const percent = slider.valueAsNumber;
    const threshold = percent / 100;
    const linkCount = sumFrom(report.link_histogram, percent);
    const isLower = threshold < report.threshold;
    const count = linkCount + (isLower ? sumFrom(report.near_miss_histogram, percent) : 0);
    const difference = count - report.link_count;
    const change = difference ? `, ${formatInteger(Math.abs(difference))} ${difference > 0 ? "more" : "fewer"} than now` : "";
    const point = report.precision_recall_curve.findLast(([pointThreshold]) => pointThreshold <= threshold);
    replaceContent(
      getElement("threshold-result"),
      createHtmlElement("code", {}, `--min-confidence ${threshold}`),
      ` gives ${threshold === report.threshold ? "" : "about "}${formatCount(count, "link")}${change}.`,
      point && ` On the held-out anchors: precision ${formatPercentage(point[1])}, recall ${formatPercentage(point[2])}.`,
    );
    replaceContent(getElement("confidence-histogram"), createHistogramFigure(threshold));
    replaceContent(getElement("precision-recall-chart"), point && createPrecisionRecallFigure(threshold));
  }

  slider.value = Math.round(100 * report.threshold);
  slider.addEventListener("input", renderThreshold);
  renderThreshold();
}

function renderSourceSummary() {
  const rows = report.sources.map(({ name, triples, entities, unlinked }, sourceIndex) => [
    createLegendItem(getSourceColor(sourceIndex), name),
    ...[triples, entities, unlinked].map(formatInteger),
  ]);
  getElement("source-summary").append(
    createTable({ headers: ["Source", "Triples", "Entities", "Unlinked"], rows, numericColumnCount: 3 }),
    createHint(report.anchor_usage),
    ...report.diagnostics.map((message) => createNotice(message)),
  );
}
