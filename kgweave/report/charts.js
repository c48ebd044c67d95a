// The SVG charts of the overview. Coordinates are in the units of the view box.

const CHART_WIDTH = 380;
const CHART_HEIGHT = 250;
const PLOT_AREA = { left: 46, top: 16, right: 368, bottom: 224 };
const PLOT_WIDTH = PLOT_AREA.right - PLOT_AREA.left;
const PLOT_HEIGHT = PLOT_AREA.bottom - PLOT_AREA.top;
const CONFIDENCE_TICKS = [0, 0.2, 0.4, 0.6, 0.8, 1];
const NEUTRAL_COLOR = "var(--color-neutral)";

const [PRECISION_COLOR, RECALL_COLOR] = PALETTE;
// The y-axis covers the curve up to this threshold. Above it, lower values are clipped to the axis.
const MAX_UNCLIPPED_THRESHOLD = 0.9;
const MAX_Y_AXIS_MINIMUM = 0.9;

const [LINKED_COLOR] = PALETTE;
const BAR_MARGIN = 1;
const PERCENT_PER_BAR = 5;

const SCATTER_PADDING = 10;
const MAX_LARGE_MARKER_COUNT = 500;
const LARGE_MARKER_RADIUS = 3.2;
const SMALL_MARKER_RADIUS = 1.5;

/** Convert a fraction of the plot width to an x coordinate. */
function scaleX(fraction) {
  return PLOT_AREA.left + fraction * PLOT_WIDTH;
}

/** Convert a fraction of the plot height, measured from the bottom, to a y coordinate. */
function scaleY(fraction) {
  return PLOT_AREA.bottom - fraction * PLOT_HEIGHT;
}

function createChart(title, ...children) {
  const attributes = { viewBox: `0 0 ${CHART_WIDTH} ${CHART_HEIGHT}`, role: "img", "aria-label": title };
  return createSvgElement("svg", attributes, ...children);
}

/**
 * Create a chart of `marks` with confidence on the x-axis and a dashed line at `threshold`.
 *
 * Each of `yTicks` has a `label` and a `fraction` of the plot height.
 */
function createConfidenceChart(title, yTicks, marks, threshold) {
  const { left, top, right, bottom } = PLOT_AREA;
  const yAxis = yTicks.flatMap(({ fraction, label }) => {
    const y = scaleY(fraction);
    return [
      createSvgElement("line", { x1: left, x2: right, y1: y, y2: y, stroke: "var(--color-border)" }),
      createSvgElement("text", { x: left - 6, y: y + 4, "text-anchor": "end" }, label),
    ];
  });
  const xAxis = CONFIDENCE_TICKS.map((confidence) =>
    createSvgElement("text", { x: scaleX(confidence), y: bottom + 17, "text-anchor": "middle" }, `${confidence}`),
  );
  const thresholdX = scaleX(threshold);
  const thresholdLine = createSvgElement("line", {
    x1: thresholdX,
    x2: thresholdX,
    y1: top - 2,
    y2: bottom,
    stroke: "var(--color-text-muted)",
    "stroke-dasharray": "3 3",
  });
  return createChart(title, yAxis, xAxis, marks, thresholdLine);
}

/** Return the elements of the chart of precision and recall on the held-out anchors. */
function createPrecisionRecallFigure(selectedThreshold) {
  const curve = report.precision_recall_curve.map(([threshold, precision, recall]) => ({
    threshold,
    precision,
    recall,
  }));
  const unclippedValues = curve
    .filter((point) => point.threshold <= MAX_UNCLIPPED_THRESHOLD)
    .flatMap((point) => [point.precision ?? 1, point.recall]);
  const yMinimum = Math.floor(Math.min(MAX_Y_AXIS_MINIMUM, ...unclippedValues) * 10) / 10;

  function createPolyline(metric, color) {
    const vertices = curve
      .filter((point) => point[metric] !== null)
      .map((point) => [scaleX(point.threshold), scaleY(Math.max(point[metric] - yMinimum, 0) / (1 - yMinimum))]);
    return createSvgElement("polyline", { points: vertices.join(" "), fill: "none", stroke: color, "stroke-width": 2 });
  }

  const yTicks = [0, 0.5, 1].map((fraction) => ({
    fraction,
    label: `${Math.round(100 * (yMinimum + fraction * (1 - yMinimum)))}%`,
  }));
  const marks = [createPolyline("precision", PRECISION_COLOR), createPolyline("recall", RECALL_COLOR)];
  return [
    createConfidenceChart("Precision and recall by threshold", yTicks, marks, selectedThreshold),
    createHtmlElement("p", {}, createLegendItem(PRECISION_COLOR, "precision"), createLegendItem(RECALL_COLOR, "recall")),
    createHint("On the held-out anchors, by threshold."),
  ];
}

/** Return the elements of the stacked histogram of confidence, which has a logarithmic y-axis. */
function createHistogramFigure(threshold) {
  const [linkedCounts, unlinkedCounts] = [report.link_histogram, report.near_miss_histogram].map((counts) =>
    Array.from({ length: counts.length / PERCENT_PER_BAR }, (_, bar) =>
      counts.slice(bar * PERCENT_PER_BAR, (bar + 1) * PERCENT_PER_BAR).reduce((sum, count) => sum + count),
    ),
  );
  const binCount = linkedCounts.length;
  const totalCounts = linkedCounts.map((linkedCount, bin) => linkedCount + unlinkedCounts[bin]);
  const maxExponent = Math.ceil(Math.log10(Math.max(2, ...totalCounts)));

  /** Convert a count to a fraction of the plot height. The factor 2 gives a count of 1 a visible bar. */
  function scaleCount(pairCount) {
    return pairCount ? Math.log10(2 * pairCount) / Math.log10(2 * 10 ** maxExponent) : 0;
  }

  function createBar(bin, pairCount, color) {
    const range = `${(bin / binCount).toFixed(2)} to ${((bin + 1) / binCount).toFixed(2)}`;
    const tooltip = `${range}: ${formatInteger(linkedCounts[bin])} linked, ${formatInteger(unlinkedCounts[bin])} not`;
    const y = scaleY(scaleCount(pairCount));
    const attributes = {
      x: scaleX(bin / binCount) + BAR_MARGIN,
      y,
      width: PLOT_WIDTH / binCount - 2 * BAR_MARGIN,
      height: PLOT_AREA.bottom - y,
      fill: color,
    };
    return createSvgElement("rect", attributes, createSvgElement("title", {}, tooltip));
  }

  const bars = linkedCounts.flatMap((linkedCount, bin) => [
    createBar(bin, totalCounts[bin], NEUTRAL_COLOR),
    createBar(bin, linkedCount, LINKED_COLOR),
  ]);
  const compactFormat = new Intl.NumberFormat("en", { notation: "compact" });
  const yTicks = Array.from({ length: maxExponent + 1 }, (_, exponent) => ({
    fraction: scaleCount(10 ** exponent),
    label: compactFormat.format(10 ** exponent),
  }));
  const legendItems = [createLegendItem(LINKED_COLOR, "linked"), createLegendItem(NEUTRAL_COLOR, "near misses")];
  return [
    createConfidenceChart("Spread of confidence", yTicks, bars, threshold),
    createHtmlElement("p", {}, legendItems),
    createHint("Pairs by confidence, on a logarithmic scale."),
  ];
}

/** Return the elements of the scatter plot of the projected embeddings. */
function createProjectionFigure() {
  if (!report.projection) {
    return [createHint("This run made no embeddings. Align without --links-only to get the map.")];
  }
  const points = report.projection.points.map(([x, y, sourceIndex, label]) => ({ x, y, sourceIndex, label }));
  const scaleProjectedX = createLinearScale(points.map((point) => point.x), CHART_WIDTH);
  const scaleProjectedY = createLinearScale(points.map((point) => point.y), CHART_HEIGHT);
  const radius = points.length > MAX_LARGE_MARKER_COUNT ? SMALL_MARKER_RADIUS : LARGE_MARKER_RADIUS;
  const markers = points.map(({ x, y, sourceIndex, label }) => {
    const color = getSourceColor(sourceIndex);
    // Linked entities overlap, so sources with an odd index get hollow markers, which do not hide the filled ones.
    const shape =
      sourceIndex % 2
        ? { r: radius * 1.5, fill: "transparent", stroke: color, "stroke-width": radius / 3 }
        : { r: radius, fill: color };
    const attributes = { cx: scaleProjectedX(x), cy: scaleProjectedY(y), opacity: 0.7, ...shape };
    return createSvgElement("circle", attributes, createSvgElement("title", {}, label));
  });
  const legendItems = sourceNames.map((_, index) => createLegendItem(getSourceColor(index), getShortSourceName(index)));
  const entityCount = report.projection.total_count;
  const sampleDescription =
    points.length < entityCount
      ? `A sample of ${formatInteger(points.length)} of the ${formatInteger(entityCount)} entities`
      : "All entities";
  return [
    createChart("Map of the aligned space", markers),
    createHtmlElement("p", {}, legendItems),
    createHint(`${sampleDescription}, by the first two principal components. Point at one for its name.`),
  ];
}

/** Return a function that maps the range of `values` to [0, `length`], inset by `SCATTER_PADDING`. */
function createLinearScale(values, length) {
  const minimum = Math.min(...values);
  const range = Math.max(...values) - minimum || 1;
  return (value) => SCATTER_PADDING + ((value - minimum) / range) * (length - 2 * SCATTER_PADDING);
}
