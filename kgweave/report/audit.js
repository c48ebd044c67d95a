// The audit view: one link of a random sample at a time, and the precision that the answers give.

class AuditView {
  constructor(table, editor) {
    this.sample = table.auditSample;
    this.editor = editor;
    this.storageKey = `kgweave-audit ${report.audit_id}`;
    /** How many links of the sample the reviewer has passed. Decisions on later ones would not be a random sample. */
    this.passedCount = editor.store.accessStorage(() => Number(localStorage.getItem(this.storageKey))) ?? 0;
    this.index = this.passedCount;
    this.shortcuts = {
      a: () => this.answer(true),
      r: () => this.answer(false),
      u: () => this.answer(null),
      k: () => this.selectLink(this.index - 1),
    };
  }

  /** Return the fields of `Audit` in review_notes.py, or null if no link has an answer. */
  computeResult() {
    const countAnswers = (decision) => this.sample.slice(0, this.passedCount).filter((pair) => pair.decision === decision).length;
    const [correct, wrong, unsure] = [true, false, null].map(countAnswers);
    if (!(correct + wrong)) return null;
    const counts = { links: report.link_count, correct, wrong, unsure };
    const precision = correct / (correct + wrong);
    return { started: report.start_time, ...counts, precision, precision_interval: computePrecisionInterval(counts) };
  }

  answer(decision) {
    const { index, passedCount } = this;
    if (index >= this.sample.length) return;
    const reveal = () => {
      if (index === passedCount && this.passedCount === index + 1) this.setPassedCount(index);
      location.hash = "#audit";
      this.selectLink(index);
    };
    this.setPassedCount(Math.max(passedCount, index + 1));
    this.index += 1;
    this.editor.applyChanges([[this.sample[index], decision]], reveal, { isAlwaysUndoable: true });
    getElement("audit-view").scrollIntoView();
  }

  setPassedCount(passedCount) {
    this.passedCount = passedCount;
    this.editor.store.accessStorage(() => localStorage.setItem(this.storageKey, passedCount));
  }

  selectLink(index) {
    this.index = Math.max(0, index);
    this.render();
  }

  show() {
    this.render();
  }

  render() {
    const result = this.computeResult();
    const pair = this.sample[this.index];
    getElement("audit-result").textContent = result ? formatAudit(result) : "No link has an answer yet.";
    if (!pair) {
      const message = this.sample.length ? "The sample is finished. Save the decisions to keep the result." : "This run has no new links.";
      return replaceContent(getElement("audit-link"), createHtmlElement("p", {}, message));
    }
    const createAnswerButton = (text, className, decision) =>
      createButton(text, () => this.answer(decision), { class: className, "aria-pressed": pair.decision === decision });
    const backButton = createButton("Back", () => this.selectLink(this.index - 1));
    backButton.disabled = this.index === 0;
    replaceContent(
      getElement("audit-link"),
      createHtmlElement("h2", {}, `Link ${this.index + 1} of up to ${this.sample.length}: are these the same?`),
      createHtmlElement(
        "div",
        { class: "toolbar" },
        createAnswerButton("Same", "accept", true),
        createAnswerButton("Different", "reject", false),
        createButton("Cannot tell", () => this.answer(null)),
        backButton,
      ),
      createHtmlElement("div", { class: "audit-names" }, pair.entities.map((entity) => createEntityName(entity))),
      createComparisonTable(pair.entities),
    );
  }
}

function formatAudit({ links, correct, wrong, unsure, precision, precision_interval: interval }) {
  const unsureClause = unsure ? `, and ${formatInteger(unsure)} could not be told` : "";
  return (
    `Precision ${formatPercentage(precision)} (95% interval ${formatInterval(interval)}). In a random sample of the ` +
    `${formatCount(links, "link")}, ${formatInteger(correct)} were right and ${formatInteger(wrong)} wrong${unsureClause}.`
  );
}
