import gc
import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from support.helpers import EXAMPLE, EXAMPLE_ONTOLOGY, PREFIXES, ROOT

import kgweave

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Idle OpenMP threads would spin on the core that the other test process needs.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(autouse=True, scope="module")
def frozen_heap():
    """PyKEEN often collects garbage, which must not scan all the imported modules each time."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def seeded_libraries():
    """Seed the global generators, which PyKEEN and other oracles use by default."""
    random.seed(0)
    np.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture(scope="session")
def data():
    """The directory of the public datasets, which are not in the repository."""
    directory = Path(os.environ.get("KGWEAVE_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("the public datasets are missing; set KGWEAVE_DATA to their directory")
    return directory


@pytest.fixture
def turtle(tmp_path):
    """A function that writes `PREFIXES` and its argument to a new file, and returns the path."""

    def write_turtle(text):
        path = tmp_path / f"graph{len(list(tmp_path.iterdir()))}.ttl"
        path.write_text(PREFIXES + text, encoding="utf-8")
        return path

    return write_turtle


@pytest.fixture(scope="session")
def example():
    """The result of `align` on the example, with embeddings."""
    return kgweave.align(*EXAMPLE, ontology=EXAMPLE_ONTOLOGY)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
