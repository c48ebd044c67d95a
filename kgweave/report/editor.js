// Changes to the decisions, with undo, and the question that a second counterpart raises.

/** Each method that changes decisions takes `reveal`, a function that shows the change again when it is undone. */
class DecisionEditor {
  constructor(table, store) {
    this.table = table;
    this.store = store;
    this.undoStack = [];
    this.decidedPairs = [];
    this.listeners = [];
    this.synchronize();
  }

  /** Copy the decisions of the store to the pairs, and call the listeners. */
  synchronize() {
    for (const pair of this.decidedPairs) pair.decision = null;
    this.decidedPairs = this.store.listDecidedPairs().flatMap(([leftIri, rightIri, decision]) =>
      this.table.findPairs(leftIri, rightIri).map((pair) => Object.assign(pair, { decision })),
    );
    for (const listener of this.listeners) listener();
  }

  /** Apply `changes`, whose elements are [pair, decision], as one undoable step. */
  applyChanges(changes, reveal, { isAlwaysUndoable = false } = {}) {
    const effective = changes.filter(([pair, decision]) => !pair.isSharedIri && pair.decision !== decision);
    const inverse = effective.map(([pair]) => [pair, pair.decision]);
    if (inverse.length || isAlwaysUndoable) this.undoStack.push({ changes: inverse, reveal });
    this.writeChanges(effective);
  }

  undo() {
    const step = this.undoStack.pop();
    if (!step) return;
    this.writeChanges(step.changes);
    step.reveal();
  }

  writeChanges(changes) {
    for (const [{ entities }, decision] of changes) this.store.setDecision(entities[0].iri, entities[1].iri, decision);
    this.synchronize();
  }

  /** Record `decision`, and then call `onDecided`. To accept a second counterpart, ask which one holds. */
  decidePair(pair, decision, reveal, onDecided = () => {}) {
    const apply = (changes) => {
      this.applyChanges(changes, reveal);
      onDecided();
    };
    const rivals = decision && !pair.isEffective ? listRivals(pair) : [];
    if (!rivals.length) return apply([[pair, decision]]);
    const choose = (isNew, isCurrent) => () => apply([[pair, isNew], ...rivals.map((rival) => [rival, isCurrent])]);
    showQuestion(
      "Which link holds?",
      [
        createHint("One of the two entities has a counterpart in that source already."),
        createLinkLine("New", pair),
        rivals.map((rival) => createLinkLine("Current", rival)),
      ],
      [
        ["The new link", choose(true, false)],
        ["The current link", () => apply([[pair, false]])],
        report.review.cardinality === "auto" && ["Both: they are duplicates", choose(true, true)],
      ],
    );
  }

  /** Reject enough pairs to keep the `selected` members apart from the others, without listing every two. */
  splitCluster({ members }, selected, reveal) {
    const groups = [true, false].map((flag) => members.filter((member) => selected.has(member) === flag));
    const pairs = new Set();
    for (const [own, others] of [groups, [...groups].reverse()]) {
      const otherSet = new Set(others);
      for (const member of own) {
        const first = others.find((other) => member.canPairWith(other));
        if (first) pairs.add(member.getPair(first));
        for (const pair of member.pairs) if (otherSet.has(pair.getPartner(member))) pairs.add(pair);
      }
    }
    this.applyChanges([...pairs].map((pair) => [pair, false]), reveal);
  }
}

/** Return the links that the entities of `pair` already have between their two sources. */
function listRivals(pair) {
  if (report.review.cardinality === "many-to-many") return [];
  return pair.entities.flatMap((entity) => {
    const { sourceIndex } = pair.getPartner(entity);
    return entity.pairs.filter((other) => other.isEffective && other.getPartner(entity).sourceIndex === sourceIndex);
  });
}

function createLinkLine(title, pair) {
  const entities = pair.entities.map((entity) => createHtmlElement("div", {}, createEntityName(entity), createIri(entity)));
  return createHtmlElement("div", { class: "link-line" }, createHtmlElement("h3", {}, title), entities);
}

/** Show a modal dialog. Each of `choices` is [text, action], or false. */
function showQuestion(title, content, choices) {
  const dialog = getElement("question");
  const buttons = [...choices, ["Cancel", () => {}]].filter(Boolean).map(([text, action]) =>
    createButton(text, () => {
      dialog.close();
      action();
    }),
  );
  replaceContent(dialog, createHtmlElement("h2", {}, title), ...content, createHtmlElement("div", { class: "toolbar" }, buttons));
  dialog.showModal();
}
