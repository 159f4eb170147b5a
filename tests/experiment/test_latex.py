"""The tables in LaTeX: what they show, that they compile, and that they overwrite nobody's files."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import STAND_IN, command, finished, project
from summaries import summary, with_values

from occtext.core.errors import InputError
from occtext.experiment.ownership import check_out
from occtext.experiment.reporting import latex
from occtext.experiment.reporting.formats import Table
from occtext.experiment.reporting.tables import NAMES, further_tables, overview, paper_tables

SWEEP = {"sweep": {"detector.threshold": [0.4, 0.7]}, "compare_to": f"{STAND_IN} (detector.threshold=0.7)"}
AWKWARD = r"""[a]*_b & 5% #1 $x^2 {~} \end <|> "q" 'r' !` é --"""


def bold(table):
    return {(table.cells.at[row, "method"], column) for row, column in table.best}


def test_the_best_is_the_highest_score_or_the_lowest_cost():
    slow = with_values(summary([1, 2], 0.9001, "slow"), seconds=10)
    quick = with_values(summary([7, 8], 0.9, "quick"), seconds=9)
    poor = with_values(summary([1, 1], 0.5, "poor"), seconds=30)
    memory, comparison = paper_tables([slow, quick, poor], published=False)
    assert bold(memory) == {("quick", "seconds")}
    assert bold(comparison) == {("quick", "success"), ("quick", "text_sim"), ("slow", "text_sim")}
    assert bold(overview([slow, quick])) == {("quick", "success")}


def test_a_paired_table_has_headings_stars_and_no_bold_loss():
    base = summary([3, 4, 5], 0.9, "base")
    rows = [summary([6, 8, 8], 0.8, "gains"), summary([1, 5, 4], 0.7, "noise")]
    paired = further_tables([base, *rows], {"gains": base, "noise": base})[0]
    header, _, gains, noise = latex.tabular(paired).splitlines()[2:6]
    assert re.search(r"Method & Reference & .*Text\\\\similarity.* & Success & Pairs", header)
    assert gains.split(" & ")[2:6] == [
        r"$-$0.100{\scriptsize\,$\pm$\,0.000}$^*$",
        "--",
        "--",
        r"\textbf{\boldmath $+$0.333}{\scriptsize\,$\pm$\,0.143}$^*$",
    ]
    assert noise.split(" & ")[5] == r"$-$0.067{\scriptsize\,$\pm$\,0.379}"


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("[ours]", "{[}ours]"),
        ("*new", "{*}new"),
        ("a_b & 5% #1 $", r"a\_b \& 5\% \#1 \$"),
        ("a|b", r"a\textbar{}b"),
        ("--set", "-{}-set"),
        ("-1", "-1"),
        ("!`a'", r"!\textasciigrave{}a\textquotesingle{}"),
        ("two\n\nlines", "two lines"),
    ],
)
def test_text_stays_text(text, written):
    table = Table("name", text, pd.DataFrame({"method": [text]}), text)
    comment, *body = latex.as_bare_tabular(table).splitlines()
    assert comment.startswith("% ")
    assert body[3:6] == [r"\midrule", rf"{written} \\", r"\bottomrule"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_every_table_compiles(packages):
    project(**SWEEP, published=True)
    Path("scenarios.yaml").write_text(Path("scenarios.yaml").read_text().replace('"a"', json.dumps(AWKWARD)))
    finished()
    files = sorted(Path("results/latex").iterdir())
    assert {file.stem for file in files} == set(NAMES) - {"ablation"}
    fits = "graphicx" in packages
    body = "".join(rf"\input{{{file}}}" for file in (files if fits else [*files, "results/tables.tex"]))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    )
    printed = command("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex")
    assert ("Overfull" not in printed) == fits
    assert "tab:occtext-paired" in Path("paper.aux").read_text()


def test_a_table_that_no_longer_applies_goes_and_the_users_files_stay():
    project(**SWEEP)
    finished()
    Path("results/latex/mine.tex").write_text("mine")
    check_out(Path("results"), for_score=False)
    project()
    finished()
    assert not Path("results/latex/paired.tex").exists()
    assert Path("results/latex/mine.tex").read_text() == "mine"


@pytest.mark.parametrize("name", ["latex/paired.tex", "latex", "plots.json"])
def test_a_users_file_in_the_way_is_refused(name):
    path = Path("results", name)
    path.parent.mkdir(parents=True)
    path.write_text("Weights and judges, in my own words")
    with pytest.raises(InputError, match=f"{path} would be overwritten"):
        check_out(Path("results"), for_score=False)
