"""The tuned numbers of the matcher.

The weights of the evidence are not among them. They belong to the pretrained scorer, as do the
boundaries between the levels of a comparison.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class MatcherSettings:
    # Blocking
    max_block_pairs: int = 16
    """A key that would generate more pairs is skipped."""
    text_candidates: int = 6
    """Per entity and search, as are the next two."""
    neighbor_candidates: int = 8
    vector_candidates: int = 4
    calibration_sample_size: int = 5000
    """This many entities search for candidates even if they are resolved."""
    max_queries_per_round: int = 60_000
    """On each side, unless all would need more than `max_query_batches` rounds."""
    max_query_batches: int = 8
    resolved_probability: float = 0.95
    """An entity with a likelier match searches no further."""
    repeat_search_fraction: float = 0.6
    """The unresolved entities search among themselves whenever they shrink by this factor."""
    min_retained_log_odds: float = -7
    """Below it, a pair is dropped unless it is among an entity's `retained_candidates` best."""
    retained_candidates: int = 4
    max_entities_for_all_candidates: int = 33_000
    """If two sources are larger, the candidates per entity fall in proportion, down to half."""

    # Matching large tables by keys
    min_keyed_records: int = 20_000
    """In the smaller of two sources."""
    seed_sample_size: int = 4000
    """This many records seek a counterpart by equal values, to show which columns correspond."""
    min_seed_matches: int = 100
    max_key_fields: int = 6
    max_key_block_size: int = 8
    """A key that more records of the right source have is skipped."""
    keyed_candidates: int = 5
    """Per record of the left source."""
    field_model_rounds: int = 2
    field_model_iterations: int = 4
    """Of expectation maximization, in each round."""
    field_model_sample_size: int = 120_000
    """In pairs."""
    field_weight_std: float = 1.5
    """How far, in log-odds, the initial weight of an outcome is expected to be off."""
    max_single_key_fraction: float = 0.12
    """If more of the matches have only one equal key field, too many others have none."""
    min_redundant_fraction: float = 0.6
    """This fraction of the matches must stand without any one field."""
    max_uncertain_fraction: float = 0.03
    """The limit on the expected errors per match, and on the fraction of the anchors missed."""
    checked_match_count: int = 400
    """All comparators judge this many of the matches."""
    max_disputed_fraction: float = 0.02
    """They may reject this fraction of the confident ones."""

    # Rounds
    max_rounds: int = 15
    min_rounds: int = 3
    convergence_tolerance: float = 0.005
    """The rounds end when the expected number of matches changes by a smaller fraction."""
    momentum: float = 0.4
    """After `min_rounds`, the weight of earlier rounds in the statistics of the matches."""
    min_pairs_to_skip: int = 5000
    """A round with so many pairs does not score the settled ones again."""
    max_settled_log_odds: float = -7
    """A less likely pair is settled while both its entities are resolved."""
    rounds_with_all_anchors: int = 2
    min_evidence_probability: float = 0.1
    """A less likely pair is no evidence for its neighbors."""
    lone_property_factor: float = 0.5
    """On the confidence of properties, if no other entities of the two sources are linked."""

    # Calibration of the pretrained scorer, in log-odds
    base_offset: float = 0.7
    """Generated jobs are denser in near-twins than real ones, to give enough hard negatives."""
    max_noise_offset: float = 1.1
    """In addition, in a job whose names have errors."""
    max_near_twin_offset: float = 2.5
    """Likewise, for the log-odds against a near-twin alone."""
    noise_half_count: float = 4
    """With this many names that have errors, half of each applies."""
    max_identity_penalty: float = 8
    """For another registered identifier, life date or word of the name, if matches are few."""
    identity_half_count: float = 1.5
    max_renaming_penalty: float = 4.5
    """For unrelated names, until some matches with such names have overcome it."""
    renaming_half_count: float = 4
    translation_bonus: float = 6
    """For unrelated names that a sentence encoder finds to mean the same."""
    party_penalty: float = 14
    """For a record that only mentions the other entity's name, as an order does its customer's,
    and for parts of two different records."""

    # Self-training
    min_self_training_matches: int = 3000
    """With fewer, the decoys are too few to improve on the pretrained scorer."""
    min_self_training_log_odds: float = -11
    self_training_sample_size: int = 30_000
    """In pairs."""
    self_training_iterations: int = 4
    """In each round."""
    self_training_weight_std: float = 0.35
    """How far, in log-odds, the pretrained weight of a feature is expected to be off."""
    self_training_bias_std: float = 1.5
    decoy_ratio_range: tuple[float, float] = 0.05, 4
    """The limits on how many unmatched entities the decoys of one matched entity stand for."""

    # Duplicates within a source
    max_block_size: int = 20
    """A key that more entities of the source have is skipped."""
    implied_candidates: int = 6
    """Per entity and round, this many duplicates of its duplicates are compared with it."""
    max_duplicate_rounds: int = 5
    duplicate_convergence_tolerance: float = 0.01
    duplicate_offset: float = -0.75
    """In log-odds. Real near-twins are more alike than generated ones."""
    max_sparsity_penalty: float = 1.75
    """In a source with hardly any duplicates, two equal records are more often a coincidence."""
    sparsity_half_rate: float = 0.05
    """If this fraction of the entities seems to have a duplicate, half of that penalty applies."""
    confirmed_conflict_penalty: float = 1
    """For each conflict whose two values other records confirm."""
    exclusive_agreement_bonus: float = 2
    """For each rare value that two records of one name share. It holds in the cleanest source."""
    min_training_clusters: int = 300
    """The scorer adapts to a source that has this many clusters of three or more."""
    min_cluster_log_odds: float = 0.3
    """The mean log-odds from which two clusters count as one in that training."""
    max_unlike_log_odds: float = -2.5
    """Up to this mean, they count as different."""
    cluster_training_weight_std: float = 1
    duplicate_sample_size: int = 1000
    """With several sources, this many linked entities of each search for their duplicates."""
    copy_sample_size: int = 4000
    """If this many of far more entities are no copies of anchored ones, the rest do not search."""
    min_copy_log_odds: float = -2
    """An entity competes for a counterpart from these log-odds up."""
    copy_tolerance: float = 1
    """It also competes for those that are so much less likely than its best one."""

    # Correspondences of attributes
    max_fields: int = 24
    field_sample_size: int = 500
    min_field_information: float = 0.08
    """In nats per match."""

    # Anchors
    held_out_fraction: float = 0.3
    max_held_out: int = 1500
    max_anchor_examples: int = 1000
    """This many other anchors count in the statistics of the outcomes."""
    min_adapter_examples: int = 20
    adapter_hidden_units: int = 32
    adapter_steps: int = 400
    adapter_learning_rate: float = 0.01
    adapter_penalty: float = 10
    fold_count: int = 4
    min_missed_for_embeddings: float = 0.02
    """If a smaller fraction of the held-out anchors is missed, no round uses the embeddings."""
    contradiction_log_odds: float = 0
    """A derived anchor with lower log-odds and a conflict in an identifying value is dropped."""

    # Review decisions
    feedback_weight_std: float = 0.2
    """How far, in log-odds, the weight of a standardized feature is expected to be off."""
    feedback_bias_std: float = 0.3
    max_feedback_per_decision: float = 0.06
    """So a handful of decisions cannot overturn a confident link elsewhere."""
    min_decision_effect: float = 0.5
    """The log-odds of a pair that the decisions move by less stay as they were."""
    max_feedback_increase: float = 2
    """Only plausible pairs are reviewed, and a line through them may raise the hopeless ones."""

    # Explanations
    traced_pair_count: int = 3000
    """Besides each entity's likeliest pairs, this many keep their evidence. With 0, none does."""

    def compute_query_limit(self, entity_count: int) -> int:
        """Return how many entities of a source with `entity_count` may search in one round."""
        return max(self.max_queries_per_round, -(-entity_count // self.max_query_batches))

    def limit_candidates(
        self, entity_counts: Sequence[int], source_pair_count: int
    ) -> "MatcherSettings":
        """Return the settings for sources with `entity_counts`.

        The smaller of two sources bounds the number of matches. With many, the scorer adapts to
        the job from fewer competitors per match. The source pairs share `traced_pair_count`.
        """
        second_count = sorted([1, *entity_counts])[-2]
        factor = min(max(self.max_entities_for_all_candidates / second_count, 0.5), 1)
        return replace(
            self,
            text_candidates=round(factor * self.text_candidates),
            neighbor_candidates=round(factor * self.neighbor_candidates),
            retained_candidates=round(factor * self.retained_candidates),
            traced_pair_count=-(-self.traced_pair_count // max(source_pair_count, 1)),
        )
