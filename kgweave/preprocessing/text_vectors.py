"""The text of each entity as a dense vector that means the same in every source and run."""

from collections.abc import Sequence

import numpy as np

from kgweave.preprocessing.profiles import EntityProfiles
from kgweave.preprocessing.text_features import compute_tf_idf, count_trigrams
from kgweave.records.statistics import Statistics
from kgweave.runtime.parallel import parallel_map
from kgweave.utils.arrays import FloatArray, sort_unique
from kgweave.utils.hashing import combine_hashes
from kgweave.utils.mapped_arrays import allocate_array
from kgweave.utils.sparse import multiply_and_normalize

TEXT_DIM = 128


def compute_text_vectors(
    profiles: Sequence[EntityProfiles], statistics: Statistics
) -> list[FloatArray]:
    """Return for each graph a float16 matrix of shape (entities, TEXT_DIM).

    Rows are random projections of trigram TF-IDF vectors, and so approximate their cosines, also
    across graphs.
    """
    name_counts = [p.count_tokens(p.name_incidence, count_trigrams) for p in profiles]
    name_vectors = compute_tf_idf(name_counts, statistics.create_scope("names"))
    detail_counts = [p.count_tokens(p.detail_incidence, count_trigrams) for p in profiles]
    detail_vectors = compute_tf_idf(detail_counts, statistics.create_scope("details"))
    del name_counts, detail_counts

    def project_source(index: int) -> FloatArray:
        vectors = name_vectors[index] + detail_vectors[index]
        trigrams = sort_unique(vectors.indices).astype(np.int64)
        hashes = combine_hashes(trigrams[:, None], np.arange(TEXT_DIM // 32)) >> 32
        bits = np.unpackbits(hashes.astype("<i4").view(np.uint8), axis=1)
        out = allocate_array((vectors.shape[0], TEXT_DIM), np.float16)
        return multiply_and_normalize(vectors[:, trigrams], 2 * bits.astype(np.float32) - 1, out)

    return parallel_map(project_source, range(len(profiles)))
