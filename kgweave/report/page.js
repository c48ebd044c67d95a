// The header, the navigation between views, and the entry point.

// Auto-repeat is ignored for these keys, so that holding one cannot decide pairs that the user has not seen.
const NON_REPEATING_KEYS = ["a", "r", "u", "x", "z", "s"];

const entityTable = new EntityTable();
const decisionStore = new DecisionStore({
  mappingSetId: report.review.mapping_set_id,
  inputDecisions: report.review.input_decisions,
  runStartTime: Date.parse(report.start_time),
  onStorageError: showStorageWarning,
});
const decisionEditor = new DecisionEditor(entityTable, decisionStore);
const auditView = new AuditView(entityTable, decisionEditor);
/** By the name in the URL fragment. The view NAME has the element NAME-view. */
const views = {
  overview: new OverviewView(entityTable, auditView),
  review: new ReviewView(entityTable, decisionEditor),
  audit: auditView,
  vocabulary: { show: renderVocabulary },
  violations: new ViolationsView(entityTable),
};
let activeView = views.overview;

/** Warn that localStorage is unavailable, and make the browser ask for confirmation before the page unloads. */
function showStorageWarning() {
  getElement("storage-warning").hidden = false;
  window.onbeforeunload = (event) => event.preventDefault();
}

/** Show the view that the URL fragment names, or else the overview. */
function showActiveView() {
  const [fragment, query] = location.hash.slice(1).split("?");
  const activeName = Object.hasOwn(views, fragment) ? fragment : "overview";
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1);
    getElement(`${name}-view`).hidden = name !== activeName;
    if (name === activeName) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  activeView = views[activeName];
  activeView.show(new URLSearchParams(query));
}

function renderDecisionCounts() {
  const decidedPairs = decisionStore.listDecidedPairs();
  const acceptedCount = decidedPairs.filter(([, , isAccepted]) => isAccepted).length;
  getElement("decision-counts").textContent =
    `${formatInteger(acceptedCount)} accepted, ${formatInteger(decidedPairs.length - acceptedCount)} rejected`;
  getElement("undo-button").disabled = !decisionEditor.undoStack.length;
}

function downloadDecisions() {
  const notes = { withdrawn: decisionStore.listWithdrawnPairs(), audit: auditView.computeResult() ?? report.input_audit };
  const getLabel = (iri) => entityTable.findEntities(iri)[0]?.label ?? "";
  const blob = new Blob([serializeSssom(decisionStore.listDecidedPairs(), notes, getLabel)], { type: "text/tab-separated-values" });
  createHtmlElement("a", { href: URL.createObjectURL(blob), download: "decisions.sssom.tsv" }).click();
  decisionStore.markSaved();
}

function handleKeyDown(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), select") || getElement("question").open;
  if (isTyping || !activeView.shortcuts || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const runAction = { z: () => decisionEditor.undo(), s: downloadDecisions, ...activeView.shortcuts }[key];
  if (!runAction || (event.repeat && NON_REPEATING_KEYS.includes(key))) return;
  if (key === "Enter" && event.target.matches("a, button, summary")) return;
  event.preventDefault();
  runAction();
}

function main() {
  const title = sourceNames.map((_, sourceIndex) => getShortSourceName(sourceIndex)).join(" · ");
  document.title = `kgweave: ${title}`;
  getElement("subtitle").append(title);
  getElement("footer").append(`kgweave ${report.version}, run of ${formatTime(report.start_time)}`);
  getElement("source-legend").append(...sourceNames.map((_, sourceIndex) => createSourceName(sourceIndex)));
  if (decisionStore.overruledCount) {
    const message = `This run was given the opposite of ${formatCount(decisionStore.overruledCount, "earlier decision")} of this browser. The run's version is shown.`;
    getElement("storage-warning").after(createNotice(message));
  }
  decisionEditor.listeners.push(renderDecisionCounts, () => activeView.render?.());
  getElement("undo-button").addEventListener("click", () => decisionEditor.undo());
  getElement("save-button").addEventListener("click", downloadDecisions);
  window.addEventListener("keydown", handleKeyDown);
  window.addEventListener("hashchange", () => {
    showActiveView();
    // A focused navigation link would receive the Enter shortcut.
    document.activeElement.blur();
  });
  // This event reports a decision from another tab.
  window.addEventListener("storage", () => {
    decisionStore.loadDecisions();
    decisionEditor.synchronize();
  });
  renderDecisionCounts();
  showActiveView();
}

main();
