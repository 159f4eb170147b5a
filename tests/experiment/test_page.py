"""report.html: its verdict, its chart, and the page in a browser."""

from pathlib import Path

import pytest
from browser import browser_page
from helpers import STAND_IN, finished, project
from summaries import summary, with_values

from occtext.evaluation.scores import SUCCESS_MEANS
from occtext.experiment.reporting import charts, verdict
from occtext.experiment.reporting.statistics import Estimate

LOW = summary([1, 2, 3], label="low")
HIGH = summary([7, 8, 8], label="high")
CLOSE = summary([8, 6, 8], label="close")
LEADS = {
    "high leads in success, with 0.767 ± 0.143. Its lead over every other method is more than noise.": [LOW, HIGH],
    "high leads in success, with 0.767 ± 0.143. Its lead over close is within noise.": [LOW, CLOSE, HIGH],
    "high and twin tie for the lead in success, at 0.767.": [LOW, HIGH, summary([8, 8, 7], label="twin")],
    "Only low has a score for success: 0.200 ± 0.248.": [LOW, with_values(HIGH, success=None)],
    "Only low has a score for text similarity: 0.900 ± 0.000.": [with_values(LOW, success=None)],
    "No sample has a score.": [with_values(LOW, status="error")],
}


@pytest.mark.parametrize(("sentence", "summaries"), LEADS.items())
def test_the_lead(sentence, summaries):
    assert verdict.lead(summaries) == sentence


def test_the_verdict_says_which_differences_exclude_zero():
    summaries = [LOW, CLOSE, HIGH, summary([10, 10, 10], label="top")]
    assert list(verdict.differences(summaries, dict.fromkeys(["low", "close", "top"], HIGH))) == [
        "Success, against high: higher for top; lower for low; within noise for close.",
        "Text similarity, against high: within noise for low, close and top.",
    ]


@pytest.mark.parametrize(
    ("estimates", "ends"),
    [
        ([Estimate(0.905, 0.02), Estimate(0.95, 0.015)], (0.86, 0.98)),
        ([Estimate(0.1, 0.3), Estimate(0.9, 0.3)], (0, 1)),
        ([Estimate(1, None)], (0.99, 1)),
        ([Estimate(0, 0)], (0, 0.01)),
    ],
)
def test_an_axis_fits_its_points(estimates, ends):
    ticks = charts.Axis.around(estimates).ticks
    assert (ticks[0], ticks[-1]) == ends


def test_the_plots_intervals_end_where_their_range_does():
    rows = [row for row in charts.intervals([LOW, HIGH], {"low": HIGH}) if row["metric"] == "Success"]
    assert [(row["method"], row["reference"], row["low"], row["mean"], row["high"]) for row in rows] == [
        ("low", None, 0, 0.2, 0.4484),
        ("low", "high", -0.7101, -0.5667, -0.4232),
        ("high", None, 0.6232, 0.7667, 0.9101),
    ]


@pytest.mark.slow
def test_the_page_in_a_browser():
    labels = [f"{STAND_IN} (Painter.blue={blue})" for blue in range(9)]
    project(3, sweep={"Painter.blue": list(range(9))}, compare_to=labels[0])
    finished()
    with browser_page() as page:
        page.set_viewport_size({"width": 800, "height": 600})
        page.goto(Path("results/report.html").resolve().as_uri())
        assert page.locator("h2").all_inner_texts()[:2] == ["Verdict", "Paired differences"]
        assert SUCCESS_MEANS in page.inner_text("#verdict")
        assert "blue=0 | 1 | 2" in page.inner_text("#settings")
        assert_labels_stay_in_view(page)
        assert_back_keeps_controls_and_grid_in_step(page, labels)
        assert_a_click_enlarges(page, labels)


def assert_labels_stay_in_view(page):
    page.evaluate("scrollTo(1e4, 1e5)")
    assert page.evaluate("scrollX > 0 && document.getElementById('pictures').getBoundingClientRect().top < 0")
    on_top = """label => {
        const box = label.getBoundingClientRect();
        return label.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
    }"""
    for labels in ("[name=seed]", "#pictures thead th", "#pictures tbody th"):
        assert page.locator(labels).last.evaluate(on_top), labels


def assert_back_keeps_controls_and_grid_in_step(page, labels):
    def assert_shows(methods, seed):
        page.wait_for_function("seed => document.forms[0].seed.value == seed", arg=seed)
        assert page.locator("[name=method]:checked").evaluate_all("boxes => boxes.map(box => box.value)") == methods
        assert page.locator("#pictures thead th").all_inner_texts()[1:] == methods
        assert page.locator("#pictures tbody th").first.inner_text().startswith(f"s0, seed {seed}")
        assert page.locator("#pictures figure").count() == 3 * len(methods)

    page.get_by_label(labels[0]).uncheck()
    page.select_option("[name=seed]", "1")
    page.goto("about:blank")
    page.go_back()
    assert_shows(labels[1:], "1")
    page.go_back()
    assert_shows(labels[1:], "0")


def assert_a_click_enlarges(page, labels):
    page.locator("#pictures img").first.click()
    assert page.locator("#viewer .frame img").bounding_box()["width"] > 400
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#viewer h2") == f"{labels[2]}: s0, seed 0"
    page.go_back()
    page.locator("#viewer").wait_for(state="hidden")

    page.locator("#pictures img").first.click()
    page.keyboard.press("Escape")
    page.wait_for_function("!location.hash.includes('picture')")
    assert not page.get_by_label(labels[0]).is_checked()
