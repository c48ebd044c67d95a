// The statements of two entities side by side, with their differences marked.

const WORD_PATTERN = /([\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]|[\p{L}\p{M}\p{N}]+)/u;
const COLLAPSED_TEXT_LENGTH = 160;
const SUMMARY_VALUE_COUNT = 5;

/** Return `{ category, sides }` for each group of corresponding properties. `sides` has each entity's statements. */
function alignStatements(entities) {
  const statements = entities.map((entity) => entity.listStatements());
  const [first, second] = entities.map((entity) => entity.sourceIndex);
  const present = statements.map((side) => new Set(side.map(({ path }) => path)));
  const groupKeys = [new Map(), new Map()];
  const sourcePair = `${Math.min(first, second)} ${Math.max(first, second)}`;
  for (const paths of entities.length > 1 ? (report.entity_table.aligned_paths[sourcePair] ?? []) : []) {
    const [left, right] = first < second ? paths : [paths[1], paths[0]];
    if (!present[0].has(left) || !present[1].has(right)) continue;
    const key = groupKeys[0].get(left) ?? groupKeys[1].get(right) ?? left;
    [left, right].forEach((path, side) => groupKeys[side].has(path) || groupKeys[side].set(path, key));
  }
  const groups = new Map();
  statements.forEach((sideStatements, side) => {
    for (const statement of sideStatements) {
      const { category, path, property } = statement;
      const key = category === Category.NAME ? "" : (groupKeys[side].get(path) ?? property);
      if (!groups.has(key)) groups.set(key, { category, sides: entities.map(() => []) });
      groups.get(key).sides[side].push(statement);
    }
  });
  const getRank = ({ category, sides }) => category + (category && sides.some((side) => !side.length) ? 10 : 0);
  return [...groups.values()].sort((left, right) => getRank(left) - getRank(right));
}

/** Return a table with a column for each of one or two `entities`. */
function createComparisonTable(entities) {
  const createRow = (cells) => createHtmlElement("tr", {}, cells.map((cell) => createHtmlElement("td", {}, cell)));
  const createProperty = (text) => createIsolatedText(text, { class: "property" });
  const rows = alignStatements(entities).map(({ sides }) =>
    createRow(
      sides.map((statements, side) => {
        const isComplete = !entities[1 - side]?.omittedStatementCount;
        return [...groupItems(statements, ({ property }) => property)].flatMap(([property, values]) => [
          createProperty(property),
          ...values.map((value) => createValue(value, sides[1 - side] ?? [], isComplete)),
        ]);
      }),
    ),
  );
  if (entities.some((entity) => entity.uses.length)) {
    rows.push(createRow(entities.map(({ uses }) => [createProperty("Sample uses"), ...uses.map(createUse)])));
  }
  const omittedCounts = entities.map((entity) => entity.omittedStatementCount);
  if (omittedCounts.some(Boolean)) {
    rows.push(createRow(omittedCounts.map((count) => count > 0 && createHint(`${formatCount(count, "further value")}`))));
  }
  const headers = entities.map((entity) =>
    createHtmlElement("th", { scope: "col" }, createSourceName(entity.sourceIndex), createIri(entity)),
  );
  return createHtmlElement("table", { class: "comparison" }, createHtmlElement("tr", {}, headers), rows);
}

function createUse(text) {
  return createIsolatedText(text, { class: "value" });
}

/** Compare `statement` with the `others` of its group. Unless they are complete, a neighbour may only be omitted. */
function createValue(statement, others, isComplete) {
  const { category, text, key } = statement;
  const isLiteral = category <= Category.VALUE;
  const isSame = others.some((other) => (key && other.key === key) || (isLiteral && other.text === text));
  const isCompared = !isSame && others.length > 0 && (isLiteral || (isComplete && category !== Category.TYPE));
  const content = isCompared ? markDifferentWords(text, others.map((other) => other.text)) : text;
  const attributes = { class: `value${isSame ? " same" : ""}`, title: isSame ? "Both have this value" : "" };
  const value = createHtmlElement("bdi", attributes, content);
  if (text.length <= COLLAPSED_TEXT_LENGTH) return value;
  value.classList.add("collapsed");
  const button = createButton(
    "Show all",
    () => (button.textContent = value.classList.toggle("collapsed") ? "Show all" : "Show less"),
    { class: "link-button" },
  );
  return createHtmlElement("div", {}, value, button);
}

/** Return the nodes of `text`, with a mark around each word that none of `otherTexts` has. */
function markDifferentWords(text, otherTexts) {
  const otherWords = new Set(otherTexts.flatMap((other) => other.split(WORD_PATTERN)).map(normalizeText));
  return text
    .split(WORD_PATTERN)
    .map((part, index) => (index % 2 && !otherWords.has(normalizeText(part)) ? createHtmlElement("mark", {}, part) : part));
}

/** Return one line with some values of `entity`, in which the words that `reference` lacks are marked. */
function createValueSummary(entity, reference) {
  const values = alignStatements([reference, entity])
    .filter(({ category, sides }) => category !== Category.NAME && category !== Category.TYPE && sides[1].length)
    .map(({ sides: [others, [statement]] }) => ({ others, ...statement }))
    .sort((left, right) => (left.text.length > 40) - (right.text.length > 40))
    .slice(0, SUMMARY_VALUE_COUNT)
    .map(({ others, text, key }) => {
      const isPlain = !others.length || others.some((other) => key && other.key === key);
      const head = text.slice(0, COLLAPSED_TEXT_LENGTH);
      return createHtmlElement("bdi", {}, isPlain ? head : markDifferentWords(head, others.map((other) => other.text)));
    });
  return createHtmlElement("div", { class: "summary" }, values.length ? values : entity.uses.map((use) => createIsolatedText(use)));
}
