// The review view: a list of clusters and unlinked entities, with search, filters and keyboard shortcuts.

const PAGE_SIZE = 100;

/** A filter has a `title`, and a predicate on the pairs that a cluster owns or one on the cluster. */
function createFilters() {
  const unlinkedBySource = sourceNames.map((_, index) => [
    `unlinked-${index + 1}`,
    {
      title: `Unlinked in ${getShortSourceName(index)}`,
      hasCluster: ({ size, members }) => size === 1 && members[0].sourceIndex === index,
    },
  ]);
  return {
    all: { title: "All", hasCluster: () => true },
    doubtful: { title: "To review", hasPair: (pair) => pair.isDoubtful && pair.decision === null },
    linked: { title: "Linked", hasCluster: ({ size }) => size > 1 },
    anchors: { title: "From anchors and keys", hasPair: (pair) => pair.provenance === Provenance.ANCHOR },
    near: { title: "Near misses", hasPair: (pair) => pair.isNearMiss },
    unlinked: { title: "Unlinked", hasCluster: ({ size }) => size === 1 },
    ...Object.fromEntries(sourceNames.length > 1 ? unlinkedBySource : []),
    accepted: { title: "Accepted", hasPair: (pair) => pair.decision === true },
    rejected: { title: "Rejected", hasPair: (pair) => pair.decision === false },
  };
}

/** A row has a `cluster`, and the `entity` and the `pair` that it shows. Rows change only with the filter or search. */
class ReviewView {
  constructor(table, editor) {
    this.table = table;
    this.filters = createFilters();
    this.panel = new EntityPanel(table, editor, (entity, pair) => this.revealPair(entity, pair));
    this.rows = [];
    this.selectedIndex = 0;
    /** The URL parameters that `rows` was built for. */
    this.parameters = null;
    const decide = (decision) => () => this.panel.decideSelected(decision, () => this.selectNextPair());
    /** The actions by `KeyboardEvent.key`, with letters in lowercase. */
    this.shortcuts = {
      j: () => this.selectRow(this.selectedIndex + 1),
      ArrowDown: () => this.selectRow(this.selectedIndex + 1),
      k: () => this.selectRow(this.selectedIndex - 1),
      ArrowUp: () => this.selectRow(this.selectedIndex - 1),
      l: () => this.panel.moveSelection(1),
      ArrowRight: () => this.panel.moveSelection(1),
      h: () => this.panel.moveSelection(-1),
      ArrowLeft: () => this.panel.moveSelection(-1),
      Enter: () => getElement("review-view").classList.toggle("is-open"),
      a: decide(true),
      r: decide(false),
      u: () => this.panel.decideSelected(null),
      x: () => this.panel.rejectShown(),
      "/": () => getElement("search-input").select(),
    };
    this.addControls();
  }

  addControls() {
    const [input, select] = ["search-input", "filter-select"].map(getElement);
    select.append(...Object.entries(this.filters).map(([value, { title }]) => createHtmlElement("option", { value }, title)));
    for (const control of [input, select]) {
      control.addEventListener("input", () => this.navigate(select.value, input.value));
      control.addEventListener("keydown", (event) => {
        if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
        event.preventDefault();
        control.blur();
      });
    }
    const addAction = (id, action) => getElement(id).addEventListener("click", action);
    addAction("previous-button", () => this.selectRow(this.pageStart - PAGE_SIZE));
    addAction("next-button", () => this.selectRow(this.pageStart + PAGE_SIZE));
    addAction("next-entity-button", () => this.selectRow(this.selectedIndex + 1));
    addAction("list-button", () => getElement("review-view").classList.remove("is-open"));
  }

  /** Keep the filter and the search in the URL, so that Back and a reload restore the controls with the rows. */
  navigate(filter, search) {
    const parameters = new URLSearchParams({ filter, search });
    history.replaceState(null, "", `#review?${parameters}`);
    getElement("review-view").classList.remove("is-open");
    showActiveView();
  }

  show(parameters) {
    const filterKey = Object.hasOwn(this.filters, parameters.get("filter")) ? parameters.get("filter") : "all";
    const search = parameters.get("search") ?? "";
    getElement("filter-select").value = filterKey;
    if (getElement("search-input").value !== search) getElement("search-input").value = search;
    if (this.parameters === `${filterKey} ${search}`) return this.render();
    const isFirst = this.parameters === null;
    this.parameters = `${filterKey} ${search}`;
    this.rows = this.listRows(this.filters[filterKey], splitSearchTerms(search));
    this.renderNotice(filterKey, search);
    // After a reload, the review resumes at the first row without a decision.
    this.selectRow(isFirst ? this.rows.findIndex(({ pair }) => (pair?.decision ?? null) === null) : 0);
  }

  listRows({ hasCluster, hasPair }, terms) {
    return this.table.clusters.flatMap((cluster) => {
      const { members, queuedPairs } = cluster;
      const match = members.find((member) => terms.every((term) => member.searchText.includes(term)));
      if (!match || (hasCluster && !hasCluster(cluster))) return [];
      if (hasPair) {
        const isOwn = (pair) => hasPair(pair) && pair.owner === cluster;
        const pair = queuedPairs.find(hasPair) ?? members.flatMap((member) => member.pairs).find(isOwn);
        return pair ? [createRow(cluster, pair)] : [];
      }
      if (terms.length || !queuedPairs.length) return [{ cluster, entity: match }];
      return [createRow(cluster, queuedPairs[0])];
    });
  }

  get pageStart() {
    return this.selectedIndex - (this.selectedIndex % PAGE_SIZE);
  }

  /** Open the row at `index`, clamped to the valid range. */
  selectRow(index) {
    this.selectedIndex = Math.max(0, Math.min(index, this.rows.length - 1));
    const row = this.rows[this.selectedIndex];
    this.panel.openEntity(row?.entity ?? null, row?.pair);
    this.renderList();
    document.querySelector(".entity-row.selected")?.scrollIntoView({ block: "nearest" });
  }

  /** Select another undecided doubtful pair of the open cluster, or else the next row. */
  selectNextPair() {
    const { cluster } = this.rows[this.selectedIndex];
    const pair = cluster.queuedPairs.find(this.filters.doubtful.hasPair);
    if (pair) this.panel.openEntity(createRow(cluster, pair).entity, pair);
    else if (this.selectedIndex + 1 < this.rows.length) this.selectRow(this.selectedIndex + 1);
  }

  /** Show a pair, and clear the filter and the search if they hide it. */
  revealPair(entity, pair) {
    const findRow = () => this.rows.findIndex((row) => row.cluster === entity.cluster);
    if (getElement("review-view").hidden || findRow() < 0) this.navigate("all", "");
    this.selectRow(findRow());
    this.panel.openEntity(entity, pair);
    getElement("review-view").classList.add("is-open");
  }

  render() {
    this.renderList();
    this.panel.render();
  }

  renderNotice(filterKey, search) {
    const terms = splitSearchTerms(search);
    const hiddenCount = terms.length ? this.listRows(this.filters.all, terms).length - this.rows.length : 0;
    const entityCount = report.sources.reduce((sum, source) => sum + source.entities, 0);
    const listedCount = this.table.entities.filter((entity) => entity.isListed).length;
    replaceContent(
      getElement("list-notices"),
      hiddenCount > 0 &&
        createButton(`The filter hides ${formatCount(hiddenCount, "result")}. Show all`, () => this.navigate("all", search), {
          class: "link-button",
        }),
      !report.is_complete &&
        createNotice(
          `This is a sample: ${formatInteger(listedCount)} of the ${formatInteger(entityCount)} entities, mostly the ` +
            "doubtful ones. For any other, run ",
          createExplainCommand(search.trim() || "LABEL_OR_IRI"),
        ),
    );
  }

  renderList() {
    const start = this.pageStart;
    const end = Math.min(start + PAGE_SIZE, this.rows.length);
    replaceContent(getElement("entity-rows"), this.rows.slice(start, end).map((row, offset) => this.createRowElement(row, start + offset)));
    getElement("page-range").textContent = this.rows.length
      ? `${formatInteger(start + 1)} to ${formatInteger(end)} of ${formatInteger(this.rows.length)}`
      : "Nothing to show";
    getElement("previous-button").disabled = start === 0;
    getElement("next-button").disabled = end === this.rows.length;
  }

  createRowElement(row, index) {
    const { cluster, entity } = row;
    row.pair ??= entity.listCandidates()[0];
    const isSelected = index === this.selectedIndex;
    // A row shows the counterpart that the reviewer chose in place of its own.
    const pair = (row.pair?.decision === false && entity.pairs.find((other) => other.decision)) || row.pair;
    const handleClick = () => {
      this.selectRow(index);
      getElement("review-view").classList.add("is-open");
    };
    return createHtmlElement(
      "div",
      { class: `entity-row${isSelected ? " selected" : ""}`, role: "option", "aria-selected": isSelected, onclick: handleClick },
      createEntityName(entity),
      createBadge(pair),
      pair ? createEntityName(pair.getPartner(entity)) : createHtmlElement("span", {}),
      createHtmlElement("span", { class: "hint numeric" }, cluster.size > 2 && `cluster of ${formatInteger(cluster.size)}`),
    );
  }
}

function createRow(cluster, pair) {
  return { cluster, entity: pair.entities.find((entity) => entity.cluster === cluster), pair };
}
