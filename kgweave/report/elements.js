// Constructors for DOM elements.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const LISTENER_PREFIX = "on";

function getElement(id) {
  return document.getElementById(id);
}

/** Set `attributes` on `element`. An entry such as `onclick` adds an event listener instead. */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith(LISTENER_PREFIX)) element.addEventListener(name.slice(LISTENER_PREFIX.length), value);
    else element.setAttribute(name, value);
  }
}

/**
 * Append `children`, which may be arrays of children, to `element`. Falsy children other than 0 are skipped.
 *
 * Strings become text nodes, so a label from a source is never parsed as markup.
 */
function appendChildren(element, children) {
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
}

function replaceContent(element, ...children) {
  const fragment = document.createDocumentFragment();
  appendChildren(fragment, children);
  element.replaceChildren(fragment);
}

function createHtmlElement(tagName, attributes, ...children) {
  const element = document.createElement(tagName);
  setAttributes(element, attributes);
  appendChildren(element, children);
  return element;
}

function createSvgElement(tagName, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tagName);
  setAttributes(element, attributes);
  appendChildren(element, children);
  return element;
}

/** Create an element whose `text` cannot change the writing direction of the adjacent text. */
function createIsolatedText(text, attributes = {}) {
  return createHtmlElement("bdi", attributes, text);
}

function createHint(...children) {
  return createHtmlElement("p", { class: "hint" }, ...children);
}

function createNotice(...children) {
  return createHtmlElement("p", { class: "notice" }, ...children);
}

function createButton(content, onclick, attributes = {}) {
  return createHtmlElement("button", { type: "button", onclick, ...attributes }, content);
}

function createSourceName(sourceIndex) {
  return createLegendItem(getSourceColor(sourceIndex), getShortSourceName(sourceIndex));
}

/** Create the label of `entity`, or `content` in its place, after a dot in the color of its source. */
function createEntityName(entity, content = entity.label) {
  const item = createLegendItem(getSourceColor(entity.sourceIndex), createIsolatedText(content));
  setAttributes(item, { class: "legend-item entity-name", title: getShortSourceName(entity.sourceIndex) });
  return item;
}

function createIri({ iri }) {
  return createIsolatedText(iri, { class: "iri" });
}

function createLegendItem(color, text) {
  const swatch = createHtmlElement("i", { style: `background:${color}` });
  return createHtmlElement("span", { class: "legend-item" }, swatch, text);
}

/** Create the inner element of a horizontal bar, with `percentage` of its parent's width. */
function createBarFill(percentage) {
  return createHtmlElement("i", { style: `width:${percentage}%` });
}

/** Create a table whose last `numericColumnCount` columns are right-aligned. On a narrow screen, its rows are stacked. */
function createTable({ headers, rows, numericColumnCount }) {
  const firstNumericColumn = headers.length - numericColumnCount;

  function createRow(cellTagName, values) {
    const cells = values.map((value, column) => {
      const header = headers[column].textContent ?? headers[column];
      return createHtmlElement(cellTagName, { class: column >= firstNumericColumn ? "numeric" : "", "data-header": header }, value);
    });
    return createHtmlElement("tr", {}, cells);
  }

  return createHtmlElement("table", { class: "data-table" }, createRow("th", headers), rows.map((values) => createRow("td", values)));
}
