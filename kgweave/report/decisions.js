// Review decisions, and their persistence in localStorage.
// A decision is true (accepted), false (rejected) or null (undecided).

/**
 * The decisions that the run had as input, overlaid with the later ones of this browser.
 *
 * localStorage has one entry per pair, so two tabs cannot overwrite each other's decisions. The mapping set ID is a
 * hash of the sources, so a later report on the same sources loads the entries too. Existing entries must stay
 * readable, which fixes this format:
 *
 *     key:   the mapping set ID and the two sorted IRIs, separated by spaces
 *     value: the JSON array [decision, the input decision that it replaces, its time in milliseconds,
 *            the decisions on the pair that this browser has saved]. Format 1 reports write only the first two.
 */
class DecisionStore {
  /** `inputDecisions` has the elements [leftIri, rightIri, decision]. `onStorageError` has no parameters. */
  constructor({ mappingSetId, inputDecisions, runStartTime, onStorageError }) {
    this.storagePrefix = `${mappingSetId} `;
    this.commonPrefix = mappingSetId.slice(0, mappingSetId.lastIndexOf(":") + 1);
    this.inputDecisionsByPair = new Map(
      inputDecisions.map(([leftIri, rightIri, decision]) => [formatPairKey(leftIri, rightIri), decision]),
    );
    this.runStartTime = runStartTime;
    this.onStorageError = onStorageError;
    this.loadDecisions();
  }

  loadDecisions() {
    this.decisionsByPair = new Map(this.inputDecisionsByPair);
    this.entriesByPair = new Map();
    /** The number of decisions of this browser that a different input decision has replaced. */
    this.overruledCount = 0;
    this.accessStorage(() => {
      for (const key of Object.keys(localStorage).filter((key) => key.startsWith(this.commonPrefix))) {
        const pairKey = key.slice(key.indexOf(" ") + 1);
        // A report on another version of the sources may have changed an input decision too.
        if (!key.startsWith(this.storagePrefix) && !this.inputDecisionsByPair.has(pairKey)) continue;
        const [decision, replaced, time = 0, saved = []] = JSON.parse(localStorage.getItem(key));
        if (time >= (this.entriesByPair.get(pairKey)?.time ?? 0)) {
          this.entriesByPair.set(pairKey, { decision, replaced, time, saved });
        }
      }
    });
    for (const [pairKey, entry] of this.entriesByPair) {
      const input = this.inputDecisionsByPair.get(pairKey);
      if (input === undefined || this.isLaterThanInput(entry, input)) this.decisionsByPair.set(pairKey, entry.decision);
      else if (entry.decision === !input) this.overruledCount += 1;
    }
  }

  /** An input decision is older than the run, and older than an entry that has replaced it or a copy of it. */
  isLaterThanInput({ decision, replaced, time, saved }, input) {
    return replaced === input || saved.includes(input) || (decision !== null && time > this.runStartTime);
  }

  setDecision(leftIri, rightIri, decision) {
    const pairKey = formatPairKey(leftIri, rightIri);
    const earlier = this.entriesByPair.get(pairKey);
    const replaced = this.inputDecisionsByPair.get(pairKey) ?? earlier?.replaced ?? null;
    this.decisionsByPair.set(pairKey, decision);
    this.writeEntry(pairKey, { decision, replaced, time: Date.now(), saved: earlier?.saved ?? [] });
  }

  /** Record that a file has the current decisions, so that a run with that file cannot revert a later one. */
  markSaved() {
    for (const [pairKey, entry] of this.entriesByPair) {
      const { decision, saved } = entry;
      if (decision !== null && decision === this.decisionsByPair.get(pairKey) && !saved.includes(decision)) {
        this.writeEntry(pairKey, { ...entry, saved: [...saved, decision] });
      }
    }
  }

  /** Return `[subjectIri, objectIri, isAccepted]` for each accepted or rejected pair. */
  listDecidedPairs() {
    return [...this.decisionsByPair]
      .filter(([, decision]) => decision !== null)
      .map(([pairKey, isAccepted]) => [...pairKey.split(" "), isAccepted]);
  }

  /** Return the two IRIs of each undecided pair on which a file or an earlier run has a decision. */
  listWithdrawnPairs() {
    return [...this.entriesByPair]
      .filter(([key, entry]) => this.decisionsByPair.get(key) === null && (entry.replaced !== null || entry.saved.length))
      .map(([pairKey]) => pairKey.split(" "));
  }

  writeEntry(pairKey, entry) {
    const { decision, replaced, time, saved } = entry;
    this.entriesByPair.set(pairKey, entry);
    const value = JSON.stringify([decision, replaced, time, saved]);
    this.accessStorage(() => localStorage.setItem(this.storagePrefix + pairKey, value));
  }

  /** Return the result of `operation`, or undefined if localStorage is unavailable or full. */
  accessStorage(operation) {
    try {
      return operation();
    } catch {
      this.onStorageError();
    }
  }
}

/** Return a key that does not depend on the order of the two IRIs. */
function formatPairKey(leftIri, rightIri) {
  return [leftIri, rightIri].sort().join(" ");
}
