// The confidence interval of an audit.

const TAIL_PROBABILITY = 0.025;

/**
 * Return the bounds of an exact 95% interval for the fraction of correct links.
 *
 * It inverts the hypergeometric distribution. Strata of equal size can only narrow that distribution, so the interval
 * holds for them too. The lower bound counts the `unsure` links as wrong, and the upper bound as correct.
 */
function computePrecisionInterval({ links, correct, wrong, unsure }) {
  const sampleSize = correct + wrong + unsure;
  return [findLowestCount(links, sampleSize, correct) / links, 1 - findLowestCount(links, sampleSize, wrong) / links];
}

/** Return the fewest hits in the population with which `hitCount` or more in the sample are not improbable. */
function findLowestCount(populationSize, sampleSize, hitCount) {
  const logSampleCount = listLogBinomials(populationSize, sampleSize)[sampleSize];
  let [lower, upper] = [hitCount, populationSize - sampleSize + hitCount];
  while (lower < upper) {
    const middle = Math.floor((lower + upper) / 2);
    const [hits, misses] = [middle, populationSize - middle].map((count) => listLogBinomials(count, sampleSize));
    let probability = 0;
    for (let k = hitCount; k <= sampleSize; k++) probability += Math.exp(hits[k] + misses[sampleSize - k] - logSampleCount);
    if (probability > TAIL_PROBABILITY) upper = middle;
    else lower = middle + 1;
  }
  return lower;
}

/** Return the logarithm of "`n` choose k" for each k from 0 to `maxK`. */
function listLogBinomials(n, maxK) {
  const values = [0];
  for (let k = 1; k <= maxK; k++) values.push(values[k - 1] + Math.log(Math.max(n - k + 1, 0) / k));
  return values;
}
