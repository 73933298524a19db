import re
from pathlib import Path

import pytest

import lorimer
from lorimer.rollout.harness import HarnessConfig
from lorimer.run.options import SearchOptions, from_file
from lorimer.tasks import read_suite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_in_process_example_runs():
    (example,) = blocks("python.md", "python")
    exec(example, scope := {})
    assert scope["result"].verdict.after == 1


def test_the_example_suite_is_sound(tmp_path):
    (suite := tmp_path / "tasks.jsonl").write_text(blocks("tasks.md", "json")[0])
    assert len(read_suite(suite)) == 2
    assert lorimer.check(suite).ok


def test_the_example_configurations_are_read(project):
    options, harness = blocks("configuration.md", "toml")
    Path("lorimer.toml").write_text(options)
    assert from_file(SearchOptions).caps.seconds == 7200
    assert HarnessConfig.of({"harness.toml": lorimer.File.of(harness)}).may_edit("prompts/system.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text()
        titles = [
            re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not heading or heading in titles
