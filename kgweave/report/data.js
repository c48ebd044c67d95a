// The embedded data, and the formatting that all views share.
// page.py concatenates the scripts with this one first, so the directive applies to all of them.
"use strict";

/** The JSON data from page.py. */
const report = JSON.parse(document.getElementById("report-data").textContent);
const sourceNames = report.sources.map(({ name }) => name);

const PALETTE = ["#2f74d0", "#e8842c", "#2ca58d", "#c2509e", "#7d6bd1", "#a3892a"];
// Multiples of the golden angle give distinct hues to the sources beyond the palette.
const GOLDEN_ANGLE_DEGREES = 137;

function getSourceColor(sourceIndex) {
  return PALETTE[sourceIndex] ?? `hsl(${(sourceIndex * GOLDEN_ANGLE_DEGREES) % 360} 55% 50%)`;
}

/** Return the base name of a source, or its full name if another source has the same base name. */
function getShortSourceName(sourceIndex) {
  const name = sourceNames[sourceIndex];
  const baseName = getBaseName(name);
  const isAmbiguous = sourceNames.filter((otherName) => getBaseName(otherName) === baseName).length > 1;
  return isAmbiguous ? name : baseName;
}

/** Return the last component of a file path. A URL is returned unchanged. */
function getBaseName(path) {
  if (path.includes("://")) return path;
  return path.split(/[\\/]/).filter(Boolean).pop() ?? path;
}

function formatInteger(value) {
  return value.toLocaleString("en");
}

/** Format a fraction in [0, 1] as a percentage, and null as a dash. */
function formatPercentage(fraction) {
  return fraction === null ? "–" : `${(100 * fraction).toFixed(1)}%`;
}

function formatInterval(bounds) {
  return bounds.map(formatPercentage).join(" to ");
}

function formatCount(count, noun) {
  return `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Shorten a time in ISO 8601 and UTC to minutes. */
function formatTime(time) {
  return `${time.slice(0, "YYYY-MM-DDThh:mm".length).replace("T", " ")} UTC`;
}

/** Return `text` in lowercase and without diacritics. */
function normalizeText(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

function splitSearchTerms(text) {
  return normalizeText(text).split(/\s+/).filter(Boolean);
}

/** Return a map from each key to its `items`. */
function groupItems(items, getKey) {
  const groups = new Map();
  for (const item of items) {
    const key = getKey(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
