"""End-to-end tests of report.html in Chromium."""

import re
import shlex
import shutil
from collections import Counter
from functools import partial

import pytest
import rdflib
from playwright.sync_api import expect, sync_playwright
from scipy.stats import hypergeom
from support.commands import align_links
from support.firefox import run_firefox
from support.helpers import (
    EXAMPLE,
    EXAMPLE_ONTOLOGY,
    ROOT,
    SyntheticDataset,
    format_labels,
    get_link_pairs,
    read_sssom_triples,
    run_cli,
)
from support.people import format_people, format_person, generate_people, get_clusters
from support.servers import wait_until

import kgweave
from kgweave.rdf.vocabulary import DIFFERENT_FROM

MARKUP_LABEL = "</script><img src=x onerror=document.title='injected'>{data}<!--"
FORMULA_LABEL = '=HYPERLINK(\\"x\\")\\tcell\\nrow'
ROUTED_URL = "http://localhost/report.html"
"""For tests that load stored decisions. Under load, Chromium can lose those of a file:// page."""
LOCAL_URL_SCHEMES = ("file:", "data:", "blob:", ROUTED_URL)
FORMAT_1_RESULT = ROOT / "tests" / "regression" / "fixtures" / "format-1" / "align-links-only"
# Captures the arguments of a command in the tutorial, and the output that is shown below it.
TUTORIAL_COMMAND_PATTERN = re.compile(
    r"^\$ kgweave (.*)\n((?:[^$`\n].*\n|\n(?!```))*)", re.MULTILINE
)


@pytest.fixture(scope="module")
def browser():
    if not (executable_path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed; .ci/run installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def open_report(browser, tmp_path):
    """Yield a function that saves `result`, if given, and opens the saved report in a new tab.

    Any script error, console message or network request fails the test.
    """
    errors, context = [], browser.new_context(offline=True)
    output_directory = tmp_path / "kgweave-out"

    def record_network_request(request):
        if not request.url.startswith(LOCAL_URL_SCHEMES):
            errors.append(request.url)

    context.route(ROUTED_URL, lambda route: route.fulfill(path=output_directory / "report.html"))

    def open_page(result=None, *, fragment="", url=None):
        if result is not None:
            result.save(output_directory)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", record_network_request)
        page.goto((url or (output_directory / "report.html").as_uri()) + fragment)
        return page

    yield open_page
    context.close()
    assert errors == []


def download_decisions(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    return path


def get_selected_pair(page):
    return tuple(page.locator(".comparison th .iri").all_inner_texts())


def test_report_shows_overview_and_correspondences(open_report, example):
    page = open_report(example)
    expect(page.locator("#metric-cards")).to_contain_text(f"{len(example.links)}new links")
    expect(page.locator("#source-summary tr").nth(1)).to_contain_text("catalogue.ttl13949")
    expect(page.locator("#quality")).to_contain_text("Not measured")
    assert "%" not in page.locator("#overview-view").inner_text()
    markers = page.locator("#embedding-projection circle")
    assert markers.count() == len(example.embeddings)
    assert len({marker.get_attribute("fill") for marker in markers.all()}) == 2
    page.get_by_text("Classes and properties").click()
    row = page.locator("#correspondences tr", has_text="book:bornIn")
    expect(row).to_contain_text(re.compile("schema:birthPlace.* → "))
    expect(page.locator("#correspondences th")).to_contain_text(["catalogue.ttl", "shop.jsonld"])


def test_report_shows_estimate_and_violations(open_report, turtle):
    dataset = SyntheticDataset(300)
    violating_triples = "a:x :age 1, 2 ; rdfs:label 'Xaver' . :age a owl:FunctionalProperty ."
    left = turtle(dataset.generate_view("a") + violating_triples)
    right = turtle(dataset.generate_view("b"))
    anchors = turtle(dataset.format_anchors(range(100)))
    result = kgweave.align(left, right, anchors=anchors, links_only=True)
    page = open_report(result)
    expected_text = f"recall {result.run.estimate.recall:.1%}"
    expect(page.locator("#quality")).to_contain_text(expected_text)
    expect(page.locator("#embedding-projection")).to_contain_text("no embeddings")
    page.get_by_text("axiom violations").click()
    rows = page.locator("#axiom-violations tr", has_text=":age a owl:FunctionalProperty")
    expect(rows).to_contain_text(['a:x "Xaver"'] * 2)


def test_review_view_matches_review_order_and_explanation(open_report, example):
    page = open_report(example, fragment="#review")
    assert get_selected_pair(page) == example.doubtful()[0][:2]
    page.keyboard.press("/")
    page.keyboard.type("franz KÁFKA")
    expect(page.locator(".entity-row")).to_have_count(1)
    expect(page.locator(".comparison td")).to_contain_text(["Kafka, Franz", "Franz Kafka"])
    expect(page.locator(".comparison tr", has_text="birthDate").locator(".same")).to_have_text(
        ["1883"] * 2
    )
    for reason in kgweave.explain(example, "a09")[0].reasons:
        expect(page.locator(".attribution", has_text=reason.phrase)).to_contain_text(
            f"{abs(reason.weight):.1f}"[:-1]
        )
    expect(page.locator("#decision-counts")).to_have_text("0 accepted, 0 rejected")


def test_decisions_persist_across_reloads_and_apply_to_next_run(open_report, tmp_path):
    open_report = partial(open_report, url=ROUTED_URL)
    page = open_report(kgweave.align(*EXAMPLE, links_only=True), fragment="#review")
    selected_pairs = []
    for key in "araz":  # accept, reject, accept, undo
        selected_pairs.append(get_selected_pair(page))
        page.keyboard.press(key)
    accepted_pair, rejected_pair, undecided_pair, _ = selected_pairs
    page.reload()
    expect(page.locator("#decision-counts")).to_have_text("1 accepted, 1 rejected")
    assert get_selected_pair(page) == undecided_pair
    other_tab = open_report(fragment="#review")
    other_tab.locator(".entity-row").nth(8).click()
    other_tab.locator(".candidate.selected .reject").click()
    expect(page.locator("#decision-counts")).to_have_text("1 accepted, 2 rejected")

    decisions_path = download_decisions(page, tmp_path / "decisions.sssom.tsv")
    assert len(read_sssom_triples(decisions_path)) == 3
    for parameter in ("decisions", "anchors"):
        result = kgweave.align(*EXAMPLE, links_only=True, **{parameter: decisions_path})
        links = {(link.subject, link.object) for link in result.links}
        assert accepted_pair in links
        assert not {rejected_pair, get_selected_pair(other_tab)} & links

    # An input decision of the run overrides an older one in localStorage, and can be cleared.
    left_iri, right_iri = accepted_pair
    decisions = [decisions_path, [(left_iri, DIFFERENT_FROM, right_iri)]]
    result = kgweave.align(*EXAMPLE, links_only=True, decisions=decisions)
    page = open_report(result, fragment="#review")
    page.select_option("#filter-select", "rejected")
    expect(page.locator(".entity-row")).to_have_count(3)
    expect(page.locator("header")).to_contain_text("the opposite of 1 earlier decision")
    page.keyboard.press("u")
    page.reload()
    expect(page.locator("#decision-counts")).to_have_text("0 accepted, 2 rejected")


def test_report_loads_decision_stored_by_format_1_report(open_report, tmp_path):
    shutil.copytree(FORMAT_1_RESULT, tmp_path / "kgweave-out")
    page = open_report(fragment="#review")
    rejected_pair = tuple(page.locator("tbody tr").first.locator(".iri").all_inner_texts())
    page.locator("tbody tr").first.get_by_text("Reject").click()
    expect(page.locator("#tally")).to_have_text("0 accepted, 1 rejected")
    # Under load, Chromium does not always pass a file:// page's entries to a new tab.
    entries = page.evaluate("JSON.stringify(localStorage)")
    page.context.add_init_script(f"Object.assign(localStorage, {entries})")
    page = open_report(kgweave.load(FORMAT_1_RESULT), fragment="#review")
    expect(page.locator("#decision-counts")).to_have_text("0 accepted, 1 rejected")
    page.select_option("#filter-select", "rejected")
    assert get_selected_pair(page) == rejected_pair


def test_labels_are_escaped_in_page_and_sssom_file(open_report, turtle, tmp_path):
    sources = (turtle(format_labels(prefix, MARKUP_LABEL, FORMULA_LABEL)) for prefix in "ab")
    result = kgweave.align(*sources)
    page = open_report(result, fragment="#review")
    expect(page.locator("#entity-rows")).to_contain_text(MARKUP_LABEL)
    assert page.locator("img").count() == 0
    assert "injected" not in page.title()
    page.locator(".entity-row").first.click()
    page.keyboard.type("aa")
    decisions_path = download_decisions(page, tmp_path / "decisions.sssom.tsv")
    assert '\t"\'=HYPERLINK(""x"") cell row"\t' in decisions_path.read_text()
    assert len(read_sssom_triples(decisions_path)) == len(get_link_pairs(result)) == 2


def test_sample_says_so_and_gives_a_quoted_command(open_report, example, monkeypatch):
    monkeypatch.setattr("kgweave.report.selection.MAX_ENTITIES", 50)
    page = open_report(example, fragment="#review")
    assert get_selected_pair(page) == example.doubtful()[0][:2]
    expect(page.locator("#list-notices")).to_contain_text(re.compile(r"sample: \d+ of the 98"))
    page.fill("#search-input", "O'Neil $(id)")
    command = page.locator("#list-notices code").inner_text()
    assert shlex.split(command) == ["kgweave", "explain", "DIR", "O'Neil $(id)"]


def test_overview_shows_cause_of_empty_result(open_report, turtle):
    left, right = turtle(format_labels("a", "Ulm")), turtle(format_labels("b", "Rio"))
    page = open_report(kgweave.align(left, right, links_only=True))
    expected_text = "No new links: no two unlinked entities"
    expect(page.locator("#source-summary")).to_contain_text(expected_text)


def test_tutorial_commands_print_documented_output(open_report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "ontologies"):
        (tmp_path / name).symlink_to(ROOT / name)
    decisions_path = tmp_path / "decisions.sssom.tsv"
    tutorial = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    commands = TUTORIAL_COMMAND_PATTERN.findall(tutorial)
    assert len(commands) >= 5
    for arguments, expected_output in commands:
        if "--decisions" in arguments and not decisions_path.exists():
            page = open_report(fragment="#review")
            page.keyboard.type("/moscow\na")  # search, return to the table, accept
            download_decisions(page, decisions_path)
        result = run_cli(*shlex.split(arguments))
        assert result.exit_code == 0
        expected_lines = [line for line in expected_output.splitlines() if line.strip("… ")]
        assert [line for line in expected_lines if line not in result.stdout] == []
    merged_graph = rdflib.Graph().parse("merged.ttl")
    moscow = rdflib.URIRef("https://library.example/record/t06")
    assert merged_graph.value(moscow, rdflib.OWL.sameAs).endswith("9052")


def test_dedupe_report_saves_decision_for_next_run(open_report, tmp_path):
    source = ROOT / "examples" / "customers.ttl"
    result = kgweave.dedupe(source)
    page = open_report(result)
    expect(page.locator("#metric-cards")).to_contain_text(f"{len(result.links)}new links")
    page = open_report(fragment="#review")
    pair = set(get_selected_pair(page))
    page.keyboard.press("r")
    rerun = kgweave.dedupe(source, decisions=download_decisions(page, tmp_path / "decisions.tsv"))
    assert len(pair) == 2 and rerun.run.rejected == 1


@pytest.fixture(scope="module")
def example_links():
    return align_links(*EXAMPLE, ontology=EXAMPLE_ONTOLOGY)


def rerun_example(page, path, **options):
    return align_links(
        *EXAMPLE, ontology=EXAMPLE_ONTOLOGY, decisions=download_decisions(page, path), **options
    )


def test_unlinked_entity_has_a_reason_and_an_accepted_violation_is_listed(
    open_report, example_links, tmp_path
):
    page = open_report(example_links)
    sizes = Counter(member.cluster for member in example_links.clusters)
    page.get_by_text(f"{list(sizes.values()).count(1)}unlinked entities").click()
    expect(page.locator(".entity-row")).to_have_count(list(sizes.values()).count(1))
    page.keyboard.type("/wuthering\n")
    expect(page.locator(".reason")).to_contain_text("they are in disjoint classes")
    page.keyboard.press("a")
    result = rerun_example(page, tmp_path / "decisions.tsv")
    page.get_by_role("link", name="Violations", exact=True).click()
    for report_page in (page, open_report(result, fragment="#violations")):
        violations = report_page.locator("#link-violations")
        expect(violations).to_contain_text("Accepted, although they are in disjoint classes")
        expect(violations).not_to_contain_text("No link")


@pytest.mark.parametrize("search", ["pride and prejudice", "austen, jane"])
def test_link_from_a_key_or_an_anchor_can_be_rejected(open_report, example_links, tmp_path, search):
    page = open_report(example_links, fragment="#review")
    page.keyboard.type(f"/{search}\n")
    expect(page.locator(".candidate.selected")).to_contain_text("anchor or key")
    pair = get_selected_pair(page)
    page.keyboard.press("r")
    result = rerun_example(page, tmp_path / "decisions.tsv")
    assert len({member.cluster for member in result.clusters if member.entity in pair}) == 2


def test_second_counterpart_asks_which_holds_and_undo_reveals_it(
    open_report, example_links, tmp_path
):
    page = open_report(example_links, fragment="#review")
    page.keyboard.type("/kafka, franz\n")
    old_pair = get_selected_pair(page)
    page.get_by_text("Find another").click()
    page.keyboard.type("london, ")  # none of these keys is a shortcut here
    page.fill("dialog input", "Jack London")
    page.locator("#counterpart-results button").click()
    new_pair = get_selected_pair(page)
    expect(page.locator(".comparison mark")).to_contain_text(["Kafka", "Jack", "1883", "1876"])
    page.keyboard.press("a")
    expect(page.locator("#decision-counts")).to_have_text("0 accepted, 0 rejected")
    page.get_by_text("The new link").click()
    links = {(k.subject, k.object) for k in rerun_example(page, tmp_path / "decisions.tsv").links}
    assert (new_pair in links, old_pair in links) == (True, False)
    page.fill("#search-input", "austen")
    page.get_by_role("button", name="Undo", exact=True).click()
    expect(page.locator("#decision-counts")).to_have_text("0 accepted, 0 rejected")
    assert get_selected_pair(page) == new_pair


@pytest.mark.parametrize("is_changed_before_the_run", [False, True])
def test_later_decision_in_the_old_report_wins(
    open_report, example_links, tmp_path, is_changed_before_the_run
):
    path = tmp_path / "decisions.tsv"
    old_page = open_report(example_links, fragment="#review", url=ROUTED_URL)
    old_page.keyboard.type("ak")
    download_decisions(old_page, path)
    old_page.keyboard.type("r" * is_changed_before_the_run)
    result = align_links(*EXAMPLE, decisions=path)
    old_page.keyboard.type("r" * (not is_changed_before_the_run))
    result.save(tmp_path / "kgweave-out")
    old_page.reload()
    expect(old_page.locator("#decision-counts")).to_have_text("0 accepted, 1 rejected")


@pytest.mark.parametrize("search", ["vocab/heading", "record/a09"])
def test_withdrawal_of_the_only_decision_is_saved(open_report, example_links, tmp_path, search):
    page = open_report(example_links, fragment=f"#review?search={search}")
    page.keyboard.press("r")
    first = rerun_example(page, tmp_path / "first.tsv")
    page = open_report(first, fragment="#review?filter=near")
    expect(page.locator(".entity-row .rejected")).to_have_count(0)
    page.select_option("#filter-select", "rejected")
    page.keyboard.press("u")
    second = rerun_example(page, tmp_path / "second.tsv", previous=first)
    assert (first.run.rejected, second.run.rejected) == (1, 0)
    assert get_link_pairs(second) == get_link_pairs(example_links)


def test_controls_keep_their_keys_and_match_the_rows_after_back(open_report, example_links):
    page = open_report(example_links, fragment="#review")
    page.focus("#filter-select")
    page.keyboard.type("near")
    expect(page.locator("#filter-select")).to_have_value("near")
    expect(page.locator("#decision-counts")).to_have_text("0 accepted, 0 rejected")
    page.select_option("#filter-select", "anchors")
    page.goto("data:text/html,elsewhere")
    page.go_back()
    expect(page.locator("#filter-select")).to_have_value("anchors")
    expect(page.locator(".entity-row .badge")).to_have_text(["anchor or key"] * 7)


def test_decision_lowers_the_count_and_moves_no_row(open_report, example_links):
    page = open_report(example_links)
    card = page.locator(".metric-card", has_text="left to review")
    doubtful_count = sum(confidence < 0.9 for *_, confidence in example_links.doubtful())
    expect(card.locator("b")).to_have_text(str(doubtful_count))
    card.click()
    expect(page.locator(".entity-row")).to_have_count(doubtful_count)
    boxes = [row.bounding_box() for row in page.locator(".entity-row, .candidate").all()]
    page.locator(".candidate .reject").first.click()
    assert [row.bounding_box() for row in page.locator(".entity-row, .candidate").all()] == boxes
    page.get_by_text("Overview").click()
    expect(card.locator("b")).to_have_text(str(doubtful_count - 1))


def test_threshold_control_counts_the_links(open_report, example_links):
    page = open_report(example_links)
    page.fill("#threshold-input", "96")
    link_count = sum(link.confidence >= 0.96 for link in example_links.links)
    assert 0 < link_count < len(example_links.links)
    expect(page.locator("#threshold-result")).to_contain_text(
        f"--min-confidence 0.96 gives about {link_count} links"
    )


def test_audit_gives_an_exact_interval_that_the_next_run_reports(
    open_report, example_links, tmp_path
):
    page = open_report(example_links, fragment="#audit")
    page.keyboard.type("aaaraaauaarz")  # the last answer is undone
    result = rerun_example(page, tmp_path / "decisions.tsv")
    result.save(tmp_path / "next")
    audit, total = kgweave.load(tmp_path / "next").run.audit, len(example_links.links)
    assert (audit.links, audit.correct, audit.wrong, audit.unsure) == (total, 8, 1, 1)
    lower = min(n for n in range(total + 1) if hypergeom.sf(8 - 1, total, n, 10) > 0.025)
    upper = max(n for n in range(total + 1) if hypergeom.cdf(9, total, n, 10) > 0.025)
    assert audit.precision_interval == pytest.approx((lower / total, upper / total))
    interval = f"{lower / total:.1%} to {upper / total:.1%}"
    expect(page.locator("#audit-result")).to_contain_text(interval)
    assert f"Audited precision 88.9% ({interval}), from 10 of the {total} links" in result.summary()


def test_cluster_is_split_and_joined(open_report, turtle, tmp_path):
    people = generate_people(40)
    copies = "".join(format_person(f"b:e{n}", people[0]) for n in range(3))
    source = turtle(format_people("a", people) + copies)
    page = open_report(kgweave.dedupe(source), fragment="#review?search=a.example/e0")
    for curie in ("b.example/e1", "b.example/e2"):
        page.locator(f".member:has([title$='{curie}']) input").check()
    page.get_by_text("Split off the ticked members").click()
    page.fill("#search-input", people[5]["name"])
    page.get_by_text("Find another").click()
    page.fill("dialog input", people[6]["name"])
    page.locator("#counterpart-results button").click()
    page.locator(".candidate.selected").get_by_text("Join").click()
    result = kgweave.dedupe(source, decisions=download_decisions(page, tmp_path / "decisions.tsv"))
    assert get_clusters(result) == [{"a:e0", "b:e0"}, {"a:e5", "a:e6"}, {"b:e1", "b:e2"}]


def test_long_text_expands(open_report, turtle):
    text = "lorem ipsum " * 100 + "finis"
    sources = (
        turtle(f'{format_labels(p, "Ada Lovelace")} {p}:e1 rdfs:comment "{text}" .') for p in "ab"
    )
    page = open_report(align_links(*sources), fragment="#review")
    value = page.locator(".comparison .value", has_text="finis").first
    height = value.bounding_box()["height"]
    page.get_by_text("Show all").first.click()
    assert value.bounding_box()["height"] > 3 * height


@pytest.mark.parametrize("width", [390, 600])
def test_nothing_overflows_and_save_stays_in_view(open_report, example, width):
    page = open_report(example)
    page.set_viewport_size({"width": width, "height": 700})
    for link in page.locator("nav a").all():
        link.click()
        if "Review" in link.inner_text():
            page.locator(".entity-row").last.click()
            expect(page.locator("#search-input")).to_be_in_viewport()
        page.locator("main").evaluate("main => main.scrollTo(0, 1e6)")
        expect(page.locator("#save-button")).to_be_in_viewport()
        widths = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.outerHTML)"
        assert page.eval_on_selector_all("header, main, article, th, td", widths) == []


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="Firefox is not installed")
def test_firefox_keeps_and_saves_decisions(example_links, tmp_path):
    example_links.save(tmp_path / "out")
    (profile := tmp_path / "profile").mkdir()

    def press_keys(keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        send_command(
            "PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}]
        )

    path = profile / "decisions.sssom.tsv"
    with run_firefox(profile) as send_command:
        send_command("Navigate", url=(tmp_path / "out" / "report.html").as_uri() + "#review")
        press_keys("ar")
        send_command("Refresh")
        press_keys("s")
        wait_until(lambda: path.exists() and path.stat().st_size)
    run = align_links(*EXAMPLE, decisions=path).run
    assert (run.accepted, run.rejected) == (1, 1)
