"""Compare the neighbors or the values of two entities, through learned agreement between roles."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kgweave.matching.blocking.search import Query, search_sparse
from kgweave.matching.comparison.adjacency import AdjacencyIndex
from kgweave.matching.comparison.base import Comparator, Comparison, PairBatch
from kgweave.matching.products import compute_dots_by_matrix, compute_sparse_dots, get_entries
from kgweave.matching.state import MatchState
from kgweave.records.pairs import NO_PAIRS, Pairs, ScoredPairs
from kgweave.records.trace import Correspondence
from kgweave.runtime.parallel import run_parallel
from kgweave.utils.arrays import BoolArray, FloatArray, IntArray, compute_log1p, find_unsorted
from kgweave.utils.sparse import SparseMatrix, build_count_matrix, replace_data, scale_rows

_COUNTERPARTS_PER_ROLE = 3
_DISAGREEMENT_PSEUDOCOUNT = 2.0


class _RoleAgreement(NamedTuple):
    """What the matches show about each role of the source graph, which is the last axis."""

    counterparts: IntArray
    """Shape (_COUNTERPARTS_PER_ROLE, roles): roles of the other graph, the most frequent first."""
    rates: FloatArray
    """How often an arc has each of those counterparts."""
    trial_counts: FloatArray
    """The number of arcs between matched nodes."""
    preservation_rates: FloatArray
    """How often the other graph has such an arc, in any role."""
    equality_rates: FloatArray
    """How often it has the arc in the first counterpart, if the entity has that role at all."""

    @classmethod
    def fit(
        cls,
        source: AdjacencyIndex,
        other: AdjacencyIndex,
        entity_matches: ScoredPairs,
        target_matches: ScoredPairs,
    ) -> "_RoleAgreement":
        partners, entity_weights = entity_matches.to_partner_arrays(source.entity_count)
        target_partners, target_weights = target_matches.to_partner_arrays(source.target_count)

        # An arc between two matched nodes is a trial of its role: does the other graph have it?
        trial_weights = entity_weights[source.entities] * target_weights[source.targets]
        trials = np.flatnonzero(trial_weights)
        trial_weights, trial_roles = trial_weights[trials], source.role_ids[trials]
        images = Pairs(partners[source.entities[trials]], target_partners[source.targets[trials]])

        def sum_by_role(weights: FloatArray) -> FloatArray:
            return np.bincount(trial_roles, weights, len(source.roles)).astype(np.float32)

        trial_counts = sum_by_role(trial_weights)
        smoothed_counts = trial_counts + _DISAGREEMENT_PSEUDOCOUNT
        rows, other_roles = other.find_roles_between(images)
        shape = len(source.roles), len(other.roles)
        joint_counts = build_count_matrix(
            trial_roles[rows], other_roles, shape, trial_weights[rows]
        )
        agreement = scale_rows(joint_counts + _mark_same_roles(source, other), 1 / smoothed_counts)
        counterparts, rates = _select_top_columns(agreement, _COUNTERPARTS_PER_ROLE)
        is_preserved = np.bincount(rows, minlength=len(trials)) > 0
        has_role = get_entries(other.role_counts, Pairs(images.left, counterparts[0, trial_roles]))
        comparable_counts = sum_by_role(trial_weights * (has_role > 0)) + _DISAGREEMENT_PSEUDOCOUNT
        return cls(
            counterparts,
            rates,
            trial_counts,
            sum_by_role(trial_weights * is_preserved) / smoothed_counts,
            np.minimum(rates[0] * smoothed_counts / comparable_counts, 0.99),
        )


def _keep_agreement(
    source: AdjacencyIndex, other: AdjacencyIndex, fit: Callable[[], _RoleAgreement]
) -> _RoleAgreement:
    """Record or replay the result of `fit`. A counterpart that `other` lacks gets the rate 0."""
    get_fitted, keep_rows, keys = cache(fit), source.statistics.keep_rows, source.role_keys
    counterpart_keys = keep_rows("counterparts", keys, lambda: other.role_keys[get_fitted()[0].T])
    columns = keep_rows("agreement", keys, lambda: np.vstack(get_fitted()[1:]).T).T
    counterparts = find_unsorted(other.role_keys, counterpart_keys.T)
    rates, (trial_counts, preservation_rates, equality_rates) = np.split(columns, [-3])
    return _RoleAgreement(
        counterparts.clip(0),
        rates * (counterparts >= 0),
        trial_counts,
        preservation_rates,
        equality_rates * (counterparts[0] >= 0),
    )


class _Projection:
    """What each entity of the source graph predicts about its counterpart in the other graph.

    Attributes:
        neighbors: Shape (source entities, other targets): the probable images of its neighbors.
    """

    def __init__(
        self,
        source: AdjacencyIndex,
        other: AdjacencyIndex,
        entity_matches: ScoredPairs,
        target_matches: ScoredPairs,
        plausible_targets: ScoredPairs,
    ) -> None:
        """Conflicts rest on the one-to-one `target_matches`, and support on `plausible_targets`."""
        self._source, self._other = source, other
        fit = partial(_RoleAgreement.fit, source, other, entity_matches, target_matches)
        self.agreement = agreement = _keep_agreement(source, other, fit)
        self._project_arcs(plausible_targets, agreement.counterparts, agreement.rates)

        target_partners, target_weights = target_matches.to_partner_arrays(source.target_count)
        arcs = np.flatnonzero(target_weights[source.targets])
        entities, roles, targets = (
            source.entities[arcs],
            source.role_ids[arcs],
            source.targets[arcs],
        )
        images, image_weights = target_partners[targets], target_weights[targets]
        self._absence_costs = build_count_matrix(
            entities,
            images,
            (source.entity_count, other.target_count),
            -np.log1p(-agreement.preservation_rates)[roles] * image_weights,
        )

        # Another target in the same role costs more than no target.
        best_roles = agreement.counterparts[0, roles]
        costs = -np.log1p(-agreement.equality_rates)[roles] * image_weights
        self._conflict_costs = build_count_matrix(
            entities, best_roles, (source.entity_count, len(other.roles)), costs
        )
        role_targets = other.find_role_targets(best_roles, images)
        self._avoided_costs = self._sum_by_role_target(entities, role_targets, costs)

    def _project_arcs(
        self, plausible_targets: ScoredPairs, counterparts: IntArray, rates: FloatArray
    ) -> None:
        source, other = self._source, self._other
        shape = source.target_count, other.target_count
        same = build_count_matrix(*plausible_targets.pairs, shape, plausible_targets.probability)
        self.neighbors = source.neighbors @ same
        self.neighbors.sort_indices()
        arcs = same[source.targets].tocoo()
        entities, roles = source.entities[arcs.row], source.role_ids[arcs.row]
        role_targets = np.stack([other.find_role_targets(c[roles], arcs.col) for c in counterparts])
        weights = rates[:, roles] * arcs.data
        self._agreeing = self._sum_by_role_target(entities, role_targets, weights)
        frequencies = source.role_target_frequencies[source.role_target_ids[arcs.row]]
        frequencies = np.sqrt(frequencies * other.role_target_frequencies[role_targets])
        self._identifying = self._sum_by_role_target(entities, role_targets, weights / frequencies)

    def _sum_by_role_target(
        self, entities: IntArray, role_targets: IntArray, weights: FloatArray
    ) -> SparseMatrix:
        mask = (role_targets >= 0) & (weights > 0)
        entities = np.broadcast_to(entities, role_targets.shape)
        shape = self._source.entity_count, self._other.role_targets.shape[1]
        return build_count_matrix(entities[mask], role_targets[mask], shape, weights[mask])

    @cached_property
    def rare_neighbors(self) -> SparseMatrix:
        """`neighbors`, weighted so that one that few entities have counts most."""
        frequencies = np.sqrt(np.maximum(self._other.target_frequencies, 1), dtype=np.float32)
        return replace_data(
            self.neighbors, self.neighbors.data / frequencies[self.neighbors.indices]
        )

    def search(self, seekers: IntArray, targets: IntArray, top_k: int) -> Pairs:
        if not len(seekers):
            return NO_PAIRS
        role_targets = self._identifying[seekers] + 0.1 * self._agreeing[seekers]
        queries = sparse.hstack([role_targets, 0.3 * self.rare_neighbors[seekers]], format="csr")
        vectors = self._other.build_search_vectors()
        results = search_sparse(queries, vectors, np.arange(len(seekers)), targets, top_k)
        return Pairs(seekers[results.left], results.right)

    def compare(self, pairs: Pairs, **neighbor_weights: SparseMatrix) -> dict[str, FloatArray]:
        """Also return the sum of each of `neighbor_weights` over the shared neighbors. It is
        fastest if `pairs` are sorted by their left entity.
        """
        other = self._other
        agreeing, identifying, avoided_costs = compute_dots_by_matrix(
            [self._agreeing, self._identifying, self._avoided_costs], other.role_targets, pairs
        )
        present_costs, *sums = compute_dots_by_matrix(
            [self._absence_costs, *neighbor_weights.values()], other.neighbors, pairs
        )
        conflict_costs = compute_sparse_dots(self._conflict_costs, other.role_counts.sign(), pairs)
        return {
            "agreeing": agreeing,
            "identifying": identifying,
            "missing": self._absence_costs.sum(axis=1)[pairs.left] - present_costs,
            "conflict": conflict_costs - avoided_costs,
            **dict(zip(neighbor_weights, sums, strict=True)),
        }


class SharedTargetComparator(Comparator):
    depends_on_matches = True

    def __init__(
        self,
        left: AdjacencyIndex,
        right: AdjacencyIndex,
        top_k: int,
        equal_values: ScoredPairs | None = None,
        is_dependent: BoolArray | None = None,
    ) -> None:
        """The targets are values if `equal_values` is given, and else entities.

        `is_dependent` marks the right targets that belong to one record. They are matched mainly
        through that record, so they echo its match.
        """
        self._dependent_neighbors = None
        if is_dependent is not None:
            neighbors = right.neighbors
            self._dependent_neighbors = replace_data(
                neighbors, is_dependent[neighbors.indices].astype("f4")
            )
        self._left, self._right, self._top_k, self._equal_values = left, right, top_k, equal_values
        self._projections: list[_Projection] = []
        self._agreement: _RoleAgreement | None = None

    def fit(self, state: MatchState) -> None:
        values = self._equal_values
        matches = state.matches, values or state.neighbor_matches, values or state.plausible
        if self._left is self._right:
            self._projections = [_Projection(self._left, self._right, *matches)] * 2
        else:
            self._projections = run_parallel(
                partial(_Projection, self._left, self._right, *matches),
                partial(_Projection, self._right, self._left, *(m.flipped for m in matches)),
            )
        self._agreement = self._projections[0].agreement

    def search(self, query: Query) -> Pairs:
        (forward, backward), (seekers, targets) = self._projections, query
        left_results, right_results = run_parallel(
            partial(forward.search, seekers.left, targets.right, self._top_k),
            partial(backward.search, seekers.right, targets.left, self._top_k),
        )
        return Pairs.concatenate(left_results, right_results.flipped)

    def compare(self, batch: PairBatch) -> Comparison:
        pairs, (forward, backward) = batch.pairs, self._projections
        self._projections = []  # they are large, and `fit` builds them anew
        order = np.argsort(pairs.right)
        left, right = run_parallel(
            partial(forward.compare, pairs, shared=forward.neighbors, rare=forward.rare_neighbors),
            partial(backward.compare, pairs.take(order).flipped),
        )
        for column in right.values():
            column[order] = column.copy()
        shared = left["shared"]
        left_total = forward.neighbors.sum(axis=1)[pairs.left]
        right_total = backward.neighbors.sum(axis=1)[pairs.right]
        degrees = self._left.degrees[pairs.left], self._right.degrees[pairs.right]
        has_arcs = np.minimum(*degrees) > 0
        counts = {
            "shared": shared,
            "rare": 3 * left["rare"],
            "agreeing": left["agreeing"] + right["agreeing"],
            "identifying": 2 * (left["identifying"] + right["identifying"]),
            "missing_min": np.minimum(left["missing"], right["missing"]),
            "missing_max": np.maximum(left["missing"], right["missing"]),
            "conflict": np.minimum(left["conflict"], right["conflict"]),
            "matched_min": np.minimum(left_total, right_total),
            "degree_min": np.minimum(*degrees),
            "degree_max": np.maximum(*degrees),
            # Among a few subjects, every target is rare.
            "scarcity": has_arcs
            * 3
            / max(min(self._left.subject_count, self._right.subject_count), 1),
        }
        features = {name: compute_log1p(c.clip(0)) for name, c in counts.items()}
        features["overlap"] = shared / np.sqrt((left_total + 0.5) * (right_total + 0.5))
        features["contained"] = shared / (np.minimum(left_total, right_total) + 0.5)
        if self._dependent_neighbors is not None:
            dependent = compute_sparse_dots(forward.neighbors, self._dependent_neighbors, pairs)
            features["dependent"] = dependent / (shared + 0.1)
        if self._left is self._right and not self._equal_values:
            features["direct"] = get_entries(self._left.neighbors, pairs)
        prefix = "value" if self._equal_values else "edge"
        return Comparison({f"{prefix}_{n}": c.astype(np.float16) for n, c in features.items()}, {})

    def list_correspondences(self) -> list[Correspondence]:
        kind, correspondences = "attribute" if self._equal_values else "relation", []
        assert self._agreement is not None
        counterparts, rates, supports, *_ = self._agreement
        counts = rates[0] * (supports + _DISAGREEMENT_PSEUDOCOUNT)
        for role, counterpart, count, support in zip(
            self._left.roles, counterparts[0], counts, supports, strict=True
        ):
            if not role.is_inverse and min(count, support) >= _DISAGREEMENT_PSEUDOCOUNT:
                iri, is_inverse = self._right.roles[counterpart]
                rate = min(float(count / support), 1)
                correspondences.append(
                    Correspondence(kind, role.name, iri, is_inverse, rate, round(support))
                )
        return correspondences


def _mark_same_roles(source: AdjacencyIndex, other: AdjacencyIndex) -> SparseMatrix:
    """Return 1 where the two graphs use one role, or equivalent ones."""
    role_ids = {role: index for index, role in enumerate(other.roles)}
    same = np.array([role_ids.get(role, -1) for role in source.roles])
    shape = len(source.roles), len(other.roles)
    return build_count_matrix(np.flatnonzero(same >= 0), same[same >= 0], shape)


def _select_top_columns(matrix: SparseMatrix, top_k: int) -> tuple[IntArray, FloatArray]:
    """Return the columns and values of each row's largest entries, shape (top_k, rows), or 0."""
    entries = matrix.tocoo()
    order = np.lexsort((-entries.data, entries.row))
    ranks = np.arange(len(order)) - matrix.indptr[entries.row[order]]
    order, ranks = order[ranks < top_k], ranks[ranks < top_k]
    columns = np.zeros((top_k, matrix.shape[0]), dtype=np.int32)
    values = np.zeros((top_k, matrix.shape[0]), dtype=np.float32)
    columns[ranks, entries.row[order]] = entries.col[order]
    values[ranks, entries.row[order]] = entries.data[order]
    return columns, values
