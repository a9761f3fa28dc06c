"""The code of docs/linguistics.md runs, and on the real addresses it prints what is shown.

The addresses are not part of the project. Set VSM_STATE_UNION to their folder to check the output.
"""

import doctest
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

PAGE = Path(__file__).parents[1] / "docs" / "linguistics.md"
EARLY = ["general welfare", "public welfare", "we shall report", "social security"]
LATE = ["off welfare", "welfare reform", "thank you (Applause.)", "social security"]

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def page():
    text = PAGE.read_text("utf-8").replace("\n```\n", "\n\n")
    return doctest.DocTestParser().get_doctest(text, {}, PAGE.name, str(PAGE), 0)


def test_the_study_runs_on_invented_addresses():
    random, names = np.random.default_rng(0), {}
    Path("state_union").mkdir()
    for year in range(1950, 2006, 4):
        clauses = random.choice(EARLY if year < 1977 else LATE, (10, 3))
        lines = (" and ".join(row) + f", {year}.\n" for row in clauses)
        Path(f"state_union/{year}-Name.txt").write_text("".join(lines))
    for example in page().examples:
        exec(example.source, names)
    assert names["result"].p_value("welfare") < 0.01
    assert "applause" not in names["corpus"].vocabulary
    assert Path("welfare.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif("VSM_STATE_UNION" not in os.environ, reason="needs the addresses")
def test_the_study_prints_what_the_page_shows():
    shutil.copytree(os.environ["VSM_STATE_UNION"], "state_union")
    assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(page()).failed
