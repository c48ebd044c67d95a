"""Measure how often the interval of the report's audit covers the true precision, and how often
the report offers the right counterpart for a wrong link. The gold standard gives the answers, and
the report's own script computes the intervals in Chromium.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from benchmark_data import LinkDataset
from harness import create_parser, print_header, print_row
from playwright.sync_api import Page, sync_playwright

import kgweave
from kgweave.review.audit import draw_audit_sample

AUDIT_COUNT = 2000
ANSWER_COUNTS = (25, 100, 300)
LIST_CANDIDATES = """iris => iris.map(iri => entityTable.findEntities(iri).flatMap(
    entity => entity.listCandidates().map(pair => pair.getPartner(entity).iri)))"""


def measure_dataset(dataset: LinkDataset, page: Page, directory: Path) -> None:
    result = kgweave.align(*dataset.graphs, links_only=True, output=directory)
    page.goto((directory / "report.html").as_uri())
    gold = {frozenset(p) for split in ("train", "test") for p in dataset.read_gold_links(split)}
    pairs = [(link.subject, link.object) for link in result.links]
    is_correct = np.array([frozenset(pair) in gold for pair in pairs])
    confidence, rng = np.array([link.confidence for link in result.links]), np.random.default_rng(0)
    answers = np.array([is_correct[draw_audit_sample(confidence, rng)] for _ in range(AUDIT_COUNT)])
    cells = []
    for count in ANSWER_COUNTS:
        audits = [
            {"links": len(pairs), "correct": n, "wrong": count - n, "unsure": 0}
            for n in range(count + 1)
        ]
        intervals = np.array(
            page.evaluate("audits => audits.map(computePrecisionInterval)", audits)
        )
        lower, upper = intervals[answers[:, :count].sum(axis=1)].T
        is_covered = (lower - 1e-12 <= is_correct.mean()) & (is_correct.mean() <= upper + 1e-12)
        cells.append(f"{is_covered.mean():.1%} (±{50 * np.mean(upper - lower):.1f})")
    known = frozenset().union(*gold)
    wrong = [p for p in pairs if frozenset(p) not in gold and known.intersection(p)]
    offered_count = sum(
        any(
            frozenset((iri, other)) in gold
            for iri, others in zip(pair, page.evaluate(LIST_CANDIDATES, list(pair)), strict=True)
            for other in others
        )
        for pair in wrong
    )
    print_row(dataset.name, f"{is_correct.mean():.1%}", *cells, f"{offered_count} of {len(wrong)}")


def main() -> None:
    arguments = create_parser(__doc__, ["amazon_google", "abt_buy", "dblp_acm"]).parse_args()
    titles = (f"Covered with {count} answers" for count in ANSWER_COUNTS)
    print_header("Set", "Precision", *titles, "Right counterpart offered")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name in arguments.sets:
            measure_dataset(LinkDataset(arguments.data / name), page, Path(directory, name))


if __name__ == "__main__":
    main()
