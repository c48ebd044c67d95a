// The entities, pairs and clusters of the page, from the columns that entity_table.py and pair_table.py write.

/** The values of `LinkProvenance` and `PropertyCategory` in kgweave/records/trace.py. */
const Provenance = { NOT_LINKED: -1, MATCHER: 0, ANCHOR: 1, REVIEW: 2, BEST_CANDIDATE: 3 };
const Category = { NAME: 0, VALUE: 2, TYPE: 3, EDGE: 4 };
// The factors by which pair_table.py converts floats to integers.
const CONFIDENCE_SCALE = 1000;
const ATTRIBUTION_SCALE = 10;
const STATEMENT_STRIDE = 2;
const ATTRIBUTION_STRIDE = 3;

class Entity {
  /** `row` is its index in the columns of its source. */
  constructor(sourceIndex, row) {
    this.columns = report.entity_table.sources[sourceIndex];
    this.sourceIndex = sourceIndex;
    this.row = row;
    this.iri = this.columns.iris[row];
    this.label = this.columns.labels[row];
    /** False if the page has it only as a candidate of another entity. */
    this.isListed = Boolean(this.columns.is_listed[row]);
    this.pairs = [];
    this.cluster = null;
  }

  /** Return `{ path, category, property, text, key }` for each statement. Equal values have one nonzero `key`. */
  listStatements() {
    const { statements, statement_offsets: offsets, paths, value_texts: texts, value_keys: keys } = this.columns;
    return sliceRows(statements, offsets, this.row, STATEMENT_STRIDE).map(([path, value]) => {
      const [category, property] = paths[path];
      return { path, category, property, text: texts[value], key: keys[value] };
    });
  }

  get omittedStatementCount() {
    const { statement_counts: counts, statement_offsets: offsets } = this.columns;
    return counts[this.row] - (offsets[this.row + 1] - offsets[this.row]);
  }

  /** The sample uses of a class or a property. */
  get uses() {
    return this.columns.uses[this.row] ?? [];
  }

  /** Its names and its IRI, normalized. */
  get searchText() {
    const listNames = () => this.listStatements().filter((s) => s.category === Category.NAME).map((s) => s.text);
    return (this.cachedSearchText ??= normalizeText([this.label, this.iri, ...listNames()].join(" ")));
  }

  /**
   * Return its pairs: the links, then the likeliest. One that violates a constraint is last, unless it has its name.
   *
   * Within one source, the best pair with another cluster stands for all of them.
   */
  listCandidates() {
    const name = normalizeText(this.label);
    const getRank = (pair) => {
      if (pair.isLinked) return 2 + pair.confidence;
      if (pair.violationCause) return normalizeText(pair.getPartner(this).label) === name ? 0.5 : -1;
      return pair.confidence ?? 1.5;
    };
    const seenClusters = new Set([this.cluster]);
    return [...this.pairs]
      .sort((left, right) => getRank(right) - getRank(left))
      .filter((pair) => {
        const { cluster } = pair.getPartner(this);
        const isFirst = !seenClusters.has(cluster);
        if (report.sources.length === 1) seenClusters.add(cluster);
        return isFirst || pair.isLinked || pair.decision !== null;
      });
  }

  /** Return its pair with `other`, and create one if the run did not consider it. */
  getPair(other) {
    return this.pairs.find((pair) => pair.getPartner(this) === other) ?? new Pair([this, other]);
  }

  canPairWith(other) {
    return other.iri !== this.iri && (other.sourceIndex !== this.sourceIndex || report.sources.length === 1);
  }
}

class Pair {
  /** `row` is its index in the pair table, if it has one. The constructor adds the pair to its `entities`. */
  constructor(entities, row) {
    const { confidence, provenance, violations, violation_causes: causes } = report.pair_table;
    this.entities = entities;
    this.confidence = row === undefined ? null : confidence[row] / CONFIDENCE_SCALE;
    this.provenance = provenance[row] ?? Provenance.NOT_LINKED;
    /** One IRI in two sources is one entity, so there is nothing to decide. */
    this.isSharedIri = entities[0].iri === entities[1].iri;
    this.violationCause = this.isSharedIri ? "" : (causes[violations[row]] ?? "");
    this.isQueued = false;
    this.evidenceRow = null;
    /** The current decision, which the editor maintains. */
    this.decision = null;
    for (const entity of entities) entity.pairs.push(this);
  }

  /** Whether the run linked the pair. */
  get isLinked() {
    return this.provenance !== Provenance.NOT_LINKED && this.provenance !== Provenance.BEST_CANDIDATE;
  }

  /** Whether the pair is linked after the decisions. */
  get isEffective() {
    return this.decision ?? (this.isLinked || this.entities[0].cluster === this.entities[1].cluster);
  }

  get isDoubtful() {
    return this.isQueued && !this.wasRejected && this.confidence < report.doubtful_confidence;
  }

  get isNearMiss() {
    return this.isQueued && !this.isLinked && !this.wasRejected && this.decision === null;
  }

  /** The cluster in whose row the pair counts. */
  get owner() {
    return this.entities.find((entity) => entity.isListed)?.cluster;
  }

  getPartner(entity) {
    return this.entities[Number(this.entities[0] === entity)];
  }

  /** Return `{ logOdds, description }` for each feature group with a nonzero attribution, in descending order. */
  listAttributions() {
    const { attributions, attribution_offsets: offsets, phrases } = report.pair_table;
    return sliceRows(attributions, offsets, this.evidenceRow, ATTRIBUTION_STRIDE)
      .map(([group, weight, number]) => {
        // Support with a count of 0 is from uncertain matches or from IRIs, which are not counted.
        const template = weight > 0 && !number ? phrases[group].replace(": {}", "") : phrases[group];
        return { logOdds: weight / ATTRIBUTION_SCALE, description: template.replace("{}", formatInteger(number)) };
      })
      .sort((left, right) => right.logOdds - left.logOdds);
  }
}

/** A cluster has `members`, its `size` in the run, and the `queuedPairs` that it owns, in review order. */
class EntityTable {
  constructor() {
    const { left, right, queue, audit, explained } = report.pair_table;
    this.entities = report.entity_table.sources.flatMap(({ iris }, source) => iris.map((_, row) => new Entity(source, row)));
    const clusters = [];
    for (const entity of this.entities) {
      const { columns, row } = entity;
      entity.cluster = clusters[columns.clusters[row]] ??= { members: [], size: columns.cluster_sizes[row], queuedPairs: [] };
      entity.cluster.members.push(entity);
    }
    const pairs = left.map((index, row) => new Pair([this.entities[index], this.entities[right[row]]], row));
    explained.forEach((row, evidenceRow) => (pairs[row].evidenceRow = evidenceRow));
    const rejections = report.review.input_decisions.filter(([, , isAccepted]) => !isAccepted);
    for (const [leftIri, rightIri] of rejections) {
      for (const pair of this.findPairs(leftIri, rightIri)) pair.wasRejected = true;
    }
    this.queue = queue.map((row) => pairs[row]);
    for (const pair of this.queue) {
      pair.isQueued = true;
      pair.owner.queuedPairs.push(pair);
    }
    this.auditSample = audit.map((row) => pairs[row]);
    const listed = clusters.filter(({ members }) => members.some((member) => member.isListed));
    /** In review order, then the other linked clusters, then the other unlinked entities. */
    this.clusters = [...new Set([...this.queue.map((pair) => pair.owner), ...listed.filter((c) => c.size > 1), ...listed])];
  }

  findEntities(iri) {
    this.entitiesByIri ??= groupItems(this.entities, (entity) => entity.iri);
    return this.entitiesByIri.get(iri) ?? [];
  }

  /** Return each pair that the two IRIs denote. An IRI may be in several sources, or outside the page's sample. */
  findPairs(leftIri, rightIri) {
    return this.findEntities(leftIri).flatMap((left) =>
      this.findEntities(rightIri).filter((right) => left.canPairWith(right)).map((right) => left.getPair(right)),
    );
  }
}

/** Return the rows from `offsets[index]` up to the next offset of a matrix that is flattened in row-major order. */
function sliceRows(values, offsets, index, stride) {
  return Array.from({ length: offsets[index + 1] - offsets[index] }, (_, row) => {
    const start = (offsets[index] + row) * stride;
    return values.slice(start, start + stride);
  });
}
