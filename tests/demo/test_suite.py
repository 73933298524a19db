import lorimer
from lorimer.demo import SUITE
from lorimer.harnesses import cures, seed
from lorimer.tasks import read_suite

TASKS = read_suite(SUITE)


def test_has_enough_kinds_of_task():
    assert all(task.group and task.solution for task in TASKS)
    assert len({task.group for task in TASKS}) >= 60


def test_every_solution_passes_and_doing_nothing_fails():
    assert lorimer.check(SUITE, jobs=2).ok


def test_no_cure_names_a_file_of_the_suite():
    proposals = filter(None, (cure.propose(seed(), []) for cure in cures()))
    library = "\n".join(file.text for files in [seed(), *(p.files for p in proposals)] for file in files.values())
    assert [name for task in TASKS for name in task.files if name in library] == []
