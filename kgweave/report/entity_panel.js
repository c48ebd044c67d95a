// The open entity: its cluster, its candidates, and the comparison with the selected one.

const INITIAL_CANDIDATE_COUNT = 5;
const MAX_SEARCH_RESULTS = 8;
const MAX_SHOWN_MEMBERS = 200;

class EntityPanel {
  /** `revealPair(entity, pair)` makes the review view show them. */
  constructor(table, editor, revealPair) {
    this.table = table;
    this.editor = editor;
    this.revealPair = revealPair;
    this.entity = null;
    this.pair = undefined;
  }

  /** Show `entity`, or nothing for null, with `pair` or else its best candidate selected. */
  openEntity(entity, pair) {
    if (entity?.cluster !== this.entity?.cluster) this.checkedMembers = new Set();
    if (entity !== this.entity) {
      // The order stays fixed while the entity is open, so that no row moves under the pointer.
      this.candidates = entity?.listCandidates() ?? [];
      this.shownCount = INITIAL_CANDIDATE_COUNT;
      const index = this.candidates.indexOf(pair);
      if (index >= this.shownCount) this.candidates.splice(index, 1);
      getElement("entity-panel").scrollTop = 0;
    }
    this.entity = entity;
    this.pair = pair ?? this.candidates?.[0];
    if (this.pair && !this.candidates.includes(this.pair)) this.candidates.splice(this.shownCount, 0, this.pair);
    this.shownCount = Math.max(this.shownCount, (this.candidates?.indexOf(this.pair) ?? 0) + 1);
    this.render();
  }

  moveSelection(offset) {
    const pair = this.candidates?.[this.candidates.indexOf(this.pair) + offset];
    if (pair) this.openEntity(this.entity, pair);
  }

  /** Return a function that shows the current state again. */
  captureState() {
    const { entity, pair } = this;
    return () => this.revealPair(entity, pair);
  }

  decideSelected(decision, onDecided) {
    if (this.pair) this.editor.decidePair(this.pair, decision, this.captureState(), onDecided);
  }

  rejectShown() {
    const pairs = this.candidates?.filter((pair, index) => index < this.shownCount || pair.isEffective) ?? [];
    this.editor.applyChanges(pairs.map((pair) => [pair, false]), this.captureState());
  }

  render() {
    const { entity, pair } = this;
    if (!entity) return replaceContent(getElement("entity-content"));
    const memberScrollTop = getElement("members")?.scrollTop ?? 0;
    replaceContent(
      getElement("entity-content"),
      createHtmlElement("h2", {}, createEntityName(entity)),
      entity.cluster.size === 1 && createHtmlElement("p", { class: "reason" }, createIsolatedText(formatUnlinkedReason(entity))),
      entity.cluster.size > 1 && this.createClusterSection(),
      this.createCandidateSection(),
      pair?.violationCause && pair.isEffective && createNotice(`This link breaks a constraint: ${pair.violationCause}.`),
      createHtmlElement(
        "div",
        { class: "pair-details" },
        createComparisonTable(pair ? [entity, pair.getPartner(entity)] : [entity]),
        pair && createEvidencePanel(pair),
      ),
    );
    getElement("members")?.scrollTo(0, memberScrollTop);
  }

  createClusterSection() {
    const { cluster } = this.entity;
    const { members, size } = cluster;
    if (size === 2) {
      const other = members.find((member) => member !== this.entity);
      const attributes = { class: "link-button" };
      return other && createButton(["Show the candidates of ", createEntityName(other)], () => this.openEntity(other), attributes);
    }
    const splitButton = createButton("Split off the ticked members", () => {
      this.editor.splitCluster(cluster, this.checkedMembers, this.captureState());
    });
    const updateButton = () => (splitButton.disabled = [0, members.length].includes(this.checkedMembers.size));
    updateButton();
    const rows = members.slice(0, MAX_SHOWN_MEMBERS).map((member) => {
      const checkbox = createHtmlElement("input", { type: "checkbox", "aria-label": `Split off ${member.label}` });
      checkbox.checked = this.checkedMembers.has(member);
      checkbox.addEventListener("change", () => {
        this.checkedMembers[checkbox.checked ? "add" : "delete"](member);
        updateButton();
      });
      const isSplit = member.pairs.some((pair) => pair.decision === false && pair.getPartner(member) === this.entity);
      return createHtmlElement(
        "div",
        { class: "member" },
        checkbox,
        this.createEntityButton(member, () => this.openEntity(member)),
        isSplit && createHtmlElement("span", { class: "badge rejected" }, "split off"),
        member === this.entity && createHtmlElement("span", { class: "badge" }, "open"),
      );
    });
    const title = `Cluster of ${formatInteger(size)}${rows.length < size ? `, with ${rows.length} shown` : ""}`;
    return createHtmlElement(
      "section",
      {},
      createHtmlElement("div", { class: "section-header" }, createHtmlElement("h3", {}, title), splitButton),
      createHtmlElement("div", { id: "members", class: "rows" }, rows),
    );
  }

  createCandidateSection() {
    const { candidates, shownCount } = this;
    const showAll = () => {
      this.shownCount = candidates.length;
      this.render();
    };
    return createHtmlElement(
      "section",
      {},
      createHtmlElement(
        "div",
        { class: "section-header" },
        createHtmlElement("h3", {}, "Candidates"),
        candidates.length > shownCount && createButton(`Show all ${formatInteger(candidates.length)}`, showAll),
        createButton("Find another", () => this.showCounterpartSearch()),
        candidates.length > 0 && createButton("None of these", () => this.rejectShown()),
      ),
      candidates.length > 0 &&
        createHtmlElement("div", { class: "rows" }, candidates.slice(0, shownCount).map((pair) => this.createCandidateRow(pair))),
    );
  }

  createCandidateRow(pair) {
    const partner = pair.getPartner(this.entity);
    const isJoin = report.sources.length === 1 && partner.cluster !== this.entity.cluster;
    const otherLink = partner.cluster !== this.entity.cluster && partner.pairs.find((other) => other.isLinked);
    const note = isJoin
      ? partner.cluster.size > 1 && `in a cluster of ${formatInteger(partner.cluster.size)}`
      : otherLink && `linked to ${otherLink.getPartner(partner).label}`;
    const createDecisionButton = (text, className, decision) => {
      const handleClick = () => {
        this.pair = pair;
        this.decideSelected(pair.decision === decision ? null : decision);
      };
      const button = createButton(text, handleClick, { class: className, "aria-pressed": pair.decision === decision });
      button.disabled = pair.isSharedIri;
      return button;
    };
    return createHtmlElement(
      "div",
      { class: `candidate${pair === this.pair ? " selected" : ""}` },
      this.createEntityButton(partner, () => this.openEntity(this.entity, pair), note),
      createBadge(pair),
      createDecisionButton(isJoin ? "Join" : "Accept", "accept", true),
      createDecisionButton("Reject", "reject", false),
    );
  }

  /** Return a button with the name and some values of `entity`, compared with those of the open one. */
  createEntityButton(entity, onClick, note) {
    const summary = createValueSummary(entity, this.entity);
    if (note) summary.prepend(createIsolatedText(note, { class: "note" }));
    const name = createEntityName(entity, markDifferentWords(entity.label, [this.entity.label]));
    return createButton([name, summary], onClick, { class: "entity-button", title: entity.iri });
  }

  showCounterpartSearch() {
    const input = createHtmlElement("input", { type: "search", "aria-label": "Name or IRI", placeholder: "Name or IRI" });
    const results = createHtmlElement("div", { class: "rows", id: "counterpart-results" });
    input.addEventListener("input", () => {
      const terms = splitSearchTerms(input.value);
      const isMatch = (other) => this.entity.canPairWith(other) && terms.every((term) => other.searchText.includes(term));
      const matches = terms.length ? this.table.entities.filter(isMatch).slice(0, MAX_SEARCH_RESULTS) : [];
      const choose = (other) => {
        getElement("question").close();
        this.openEntity(this.entity, this.entity.getPair(other));
      };
      replaceContent(results, matches.map((other) => this.createEntityButton(other, () => choose(other))));
    });
    const hint = !report.is_complete && createHint("This searches only the sample that the page holds.");
    showQuestion("Find another candidate", [hint, input, results], []);
  }
}
