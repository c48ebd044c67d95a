"""The inputs of the pretrained scorer: each feature's direction, and its group in explanations.

The scorer is monotone. A feature with direction 1 can only raise the log-odds, and one with -1 can
only lower them. Direction 0 marks context, which says how much the others mean.
"""

from typing import NamedTuple


class Feature(NamedTuple):
    direction: int
    group: str | None
    """A key of `FEATURE_GROUPS`, or None if the feature describes the job and not the pair."""


def _define_features(
    group: str | None, positive: str = "", negative: str = "", free: str = ""
) -> dict[str, Feature]:
    names_by_direction = {1: positive, -1: negative, 0: free}
    return {
        name: Feature(direction, group)
        for direction, names in names_by_direction.items()
        for name in names.split()
    }


def _define_shared_targets(prefix: str, shared_group: str, other_group: str) -> dict[str, Feature]:
    features = {
        **_define_features(
            shared_group, positive="shared rare agreeing identifying overlap contained"
        ),
        **_define_features(other_group, negative="missing_min missing_max conflict"),
        **_define_features(None, free="matched_min degree_min degree_max scarcity"),
    }
    return {f"{prefix}_{name}": feature for name, feature in features.items()}


MARGIN_FEATURES = (
    "name_cosine",
    "code_cosine",
    "text_words",
    "edge_overlap",
    "edge_identifying",
    "meaning_cosine",
)
"""For each of these, the lead over the best competing pair is a feature too, on either side."""

FEATURES = {
    **_define_features(
        "names",
        positive="code_cosine name_cosine name_spelling name_coverage_min name_coverage_max"
        " name_information name_equal name_equal_count preferred_best preferred_mean"
        " name_shared_codes_min name_shared_codes_max name_shared_numbers_min",
        free="name_known name_tokens_min name_length_min name_acronym name_initials name_synonyms"
        " name_inferred name_local preferred_known name_explained_min name_explained_max",
    ),
    **_define_features(
        "spelling",
        negative="name_typos name_variants name_prefixes name_infixes name_edit_fraction"
        " edit_token_frequency edit_tokens_in_both edit_tokens_separate",
    ),
    **_define_features(
        "other words",
        negative="unmatched_words_min unmatched_words_max unmatched_weight_min unmatched_weight_max"
        " unmatched_numbers_max unmatched_codes_min unmatched_codes_max unmatched_qualifiers_min"
        " unmatched_qualifiers_max unmatched_separation_min unmatched_separation_max"
        " unmatched_in_use_min unmatched_in_use_max omission_cost_min omission_cost_max"
        " omission_count_min omission_count_max",
    ),
    **_define_features("numbers", negative="unmatched_numbers_min"),
    **_define_features("synonyms", negative="name_alternative name_related name_abbreviation"),
    **_define_features("languages", free="name_foreign"),
    **_define_features("homophones", negative="homophone"),
    **_define_features(
        "namesakes", negative="namesakes_min namesakes_max namesakes_expected name_has_twin"
    ),
    **_define_features("party", negative="name_qualified name_of_party"),
    **_define_features("meaning", positive="meaning_cosine", free="meaning_known"),
    **_define_features(
        "text",
        positive="text_cosine text_words text_contained text_information details_cosine",
        free="text_known text_foreign text_size_min text_size_max details_known",
    ),
    **_define_features("conflicts", negative="surprise_total surprise_joint"),
    **_define_shared_targets("value", "shared values", "unshared values"),
    **_define_shared_targets("edge", "neighbours", "other neighbours"),
    **_define_features("neighbours", free="edge_dependent"),
    **_define_features("external links", negative="external_conflict"),
    **_define_features(
        "types",
        positive="class_related class_name_cosine class_support",
        negative="class_misfit_min class_misfit_max class_same_vocabulary class_used_by_other",
        free="class_known is_concept",
    ),
    **_define_features("usage", positive="usage_overlap", free="usage_support"),
    **_define_features("signatures", negative="signature_mismatch"),
    **_define_features("surroundings", positive="two_hops role_profile"),
    **_define_features("third graphs", positive="third_support", negative="third_conflict"),
    **_define_features(
        None,
        positive="match_rate_min match_rate_max group_match_rate_min group_match_rate_max",
        free="is_class is_property is_first_round size_min size_max group_size_min anchor_rate"
        " leader_rate namesake_rate twin_rate attributes_min attributes_max attributes_compared"
        " leader_typo_rate leader_addition_rate leader_substitution_rate",
    ),
}
FEATURES |= {
    f"{name}_margin_{side}": FEATURES[name] for name in MARGIN_FEATURES for side in ("min", "max")
}

DUPLICATE_FEATURES = {
    **_define_features("edge between", negative="edge_direct"),
    **_define_features("confirmed conflicts", negative="confirmed_conflicts"),
    **_define_features("namesakes", negative="namesakes_unlike", free="namesakes_alike"),
}
"""Only the scorer for pairs within one source reads these."""

ADAPTER_FEATURES = {
    **_define_features("embeddings", positive="latent_cosine"),
    **_define_features("owners", negative="owner_conflict"),
}
"""The pretrained scorer does not read these. The corrections of it do."""

ALL_FEATURES = FEATURES | DUPLICATE_FEATURES | ADAPTER_FEATURES
