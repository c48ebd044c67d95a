"""The `align` job that the tests of checkpoints, locking and clusters run."""

from pathlib import Path

import kgweave
from support.helpers import PREFIXES, SyntheticDataset

ENTITY_COUNT = 200


def write_job_inputs():
    """Write `a.ttl`, `b.ttl` and `anchors.ttl` to the current directory."""
    dataset = SyntheticDataset(ENTITY_COUNT)
    for prefix in "ab":
        Path(f"{prefix}.ttl").write_text(PREFIXES + dataset.generate_view(prefix))
    Path("anchors.ttl").write_text(PREFIXES + dataset.format_anchors(range(60)))


def run_align_job(*, output="out", **options):
    return kgweave.align("a.ttl", "b.ttl", anchors="anchors.ttl", output=output, **options)
