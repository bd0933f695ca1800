"""Whose work a file is, and which of a student's files is graded."""

import zipfile
from io import BytesIO
from pathlib import Path

import pytest

from bellman_lab.assignments import archives, submissions
from bellman_lab.assignments.matching import match
from bellman_lab.assignments.roster import Student, read_roster
from tests.bellman_lab.course_sites import imitations as site
from tests.bellman_lab.course_sites.imitations import SUBMITTED, notebook, write, zipped

STARTER = 'def f(x):\n    """Return x."""\n    raise NotImplementedError\n'
OLD, NEW = "def f(x):\n    return 1\n", "def f(\n    x,\n):\n    return 2\n"
CANVAS = site.canvas_gradebook(
    [
        ("Núñez, Zoë", 12, "123", "z", ""),
        ("Doe, Jane", 123, "12", "j", ""),
        ("王, 伟", 5, "", "w", ""),
    ]
)
MOODLE = site.moodle_worksheet(
    [(12, "Zoë Núñez", SUBMITTED), (123, "Jane Doe", SUBMITTED)], group="Team A"
)
PLAIN = "id,name\ns10,\ns100,\n1,\n555,Jane Doe\n777,Rita Roe\n"
SURE, DOUBTFUL = False, True


def matched(roster, source="in"):
    write({"r.csv": roster})
    return match(Path(source), *read_roster(Path("r.csv")))


@pytest.mark.parametrize(
    ("roster", "name", "row", "doubt"),
    [
        (PLAIN, "S10.PY", 0, SURE),
        (PLAIN, "around/it/all/s10.zip", 0, SURE),
        (PLAIN, "s10/s100.py", 0, SURE),
        (PLAIN, "hw1_s100_attempt_2026-01-05-10-00-00_work.py", 1, DOUBTFUL),
        (PLAIN, "Some Name_s10_assignsubmission_file_/work.ipynb", 0, DOUBTFUL),
        (PLAIN, "s10 (1).py", 0, DOUBTFUL),
        (PLAIN, "s10-1.py", 0, DOUBTFUL),
        (PLAIN, "doejane_555_777_work.py", 3, SURE),
        (PLAIN, "poeed_42_777_s10.py", 0, DOUBTFUL),
        (CANVAS, "núñezzoë_12_123_123.py", 0, SURE),
        (CANVAS, "nunezzoe_LATE_12_9_a.py", 0, SURE),
        (CANVAS, "núñezzoë_12_9_a.py".encode().decode("cp437"), 0, SURE),
        (CANVAS, "núñezzoë_12_9_Jane Doe_123_assignsubmission_file_.py", 0, SURE),
        (CANVAS, "doe_jane_late_123_12_a.py", 1, SURE),
        (CANVAS, "submissions/doejane_123_text.html", 1, SURE),
        (CANVAS, "王伟_5_9_a.py", 2, SURE),
        (CANVAS, "teamone_123_9_a.py", 1, DOUBTFUL),
        (CANVAS, "123.py", 1, SURE),
        (MOODLE, "Doe Jane_123_assignsubmission_file/Zoë Núñez_12_assignsubmission_file", 1, SURE),
        (MOODLE, "Team A-Jane Doe_123_assignsubmission_file_/a.py", 1, SURE),
    ],
    ids=lambda value: value if len(str(value)) < 40 else "",
)
def test_whose_work_a_name_is(roster, name, row, doubt):
    write({f"in/{name}": ""})
    found = [(n, bool(e.doubts)) for n, e in enumerate(matched(roster)) if e.student and e.files]
    assert found == [(row, doubt)]


@pytest.mark.parametrize(
    ("roster", "name", "why"),
    [
        (PLAIN, "s1000.py", "no id"),
        (PLAIN, "s10.b.py", "no id"),
        (PLAIN, "s10_s100.py", "s10 and s100"),
        (PLAIN, "homework_1.py", "no id"),
        (PLAIN, "poeed_42_777_work.py", "no id"),
        (PLAIN, "roerita_42_9_555.py", "another student's name"),
        (PLAIN, "roerita_555_9_work.py", "another student's name"),
        (CANVAS, "doejane_1234_123_123.py", "the number 1234"),
        (CANVAS, "doejane_12_9_a.py", "another student's name"),
        (MOODLE, "Team A_12_assignsubmission_file/a.py", "group"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_work_that_may_be_another_students_is_nobodys(roster, name, why):
    write({f"in/{name}": "", "in/zzz.txt": ""})
    entries = matched(roster)
    assert not any(entry.student and entry.files for entry in entries)
    assert why in entries[-2].remarks[0]


def test_one_number_that_happens_to_be_an_id_matches_nobody():
    write(dict.fromkeys(["in/poeed_555_1_a.py", "in/loeal_556_2_a.py", "in/moejo_557_3_a.py"], ""))
    with pytest.raises(ValueError, match="--roster"):
        matched("id\n555\n90001\n90002\n")


def test_a_draft_on_moodle_is_listed():
    write({"in/Jane Doe_1_assignsubmission_file/a.py": ""})
    [entry] = matched(site.moodle_worksheet([(1, "Jane Doe", "Draft (not submitted) -  - ")]))
    assert entry.files
    assert "draft" in entry.remarks[0]


def test_without_a_roster_each_student_still_has_one_entry():
    names = "s1.py", "s1.pdf", "doejane_1_7_a.py", "doejane_1_8_a.pdf", "../../s2.py", "/s3/a.py"
    write({"in.zip": zipped(dict.fromkeys(names, ""))})
    entries = match(Path("in.zip"), None, None)
    assert {e.student.id: len(e.files) for e in entries} == {
        "s1": 2,
        "doejane_1": 2,
        "s2": 1,
        "s3": 1,
    }
    assert list(Path().iterdir()) == [Path("in.zip")]


def chosen(files, helpers=()):
    write({f"in/s1/{name}": text for name, text in files.items()})
    return submissions.choose(match(Path("in"), [Student("s1")], None)[0].files, helpers, ["f"])


@pytest.mark.parametrize(
    ("files", "main", "passed_over"),
    [
        ({"submission.py": STARTER, "work.ipynb": notebook(NEW)}, "work.ipynb", 0),
        ({"plots.py": "def g():\n    return 1\n", "work.py": NEW}, "work.py", 0),
        ({"a.ipynb": notebook("%time", NEW), "a.py": f"# In[1]:\n\n{NEW}"}, "a.ipynb", 0),
        ({"a.py": NEW, ".ipynb_checkpoints/a-checkpoint.py": OLD}, "a.py", 0),
        ({"a.py": NEW, "a.zip": zipped({"a.py": NEW})}, "a.py", 0),
        ({"a.zip": zipped({"b.ZIP": zipped({"hw\\c.py": NEW})})}, "a.zip/b.ZIP/hw/c.py", 0),
        ({"work.py": OLD, "work-2.py": OLD, "work-10.py": NEW}, "work-10.py", 2),
        ({"work.py": OLD, "work (1).py": NEW}, "work (1).py", 1),
        ({"first_try.py": OLD, "submission-1.py": NEW}, "submission-1.py", 1),
        ({"a.py": f"\ufeff{NEW}".replace("\n", "\r\n")}, "a.py", 0),
    ],
)
def test_which_file_is_graded(files, main, passed_over):
    submission, others = chosen(files)
    assert (submission.name, len(others)) == (f"s1/{main}", passed_over)
    assert NEW in "".join(submission.cells.values())


def test_helpers_get_their_own_names_back():
    submission, _ = chosen({"work-1.py": NEW, "Utils-1.py": OLD, "other.py": ""}, ["utils.py"])
    assert (submission.name, submission.helpers) == ("s1/work-1.py", {"utils.py": OLD})
    write({"work.py": NEW, "utils.py": OLD, "other.py": OLD})
    expected = submissions.Submission("work.py", {"file": NEW}, {"utils.py": OLD})
    assert submissions.read(Path("work.py"), ["utils.py", "absent.py"]) == expected


def claiming(size):
    """A zip whose directory says that its one file has this size."""
    with zipfile.ZipFile(content := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.py", NEW)
        archive.filelist[0].file_size = size
    return content.getvalue()


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"a.py": OLD, "b.py": NEW}, "several"),
        ({"old/a.py": OLD, "a.py": NEW}, "several"),
        ({"a.pdf": "", "a.rar": ""}, "only a.pdf, a.rar"),
        ({"a.zip": zipped({"a.py": NEW})[:-30]}, "cut short"),
        ({"a.zip": claiming(3)}, "cannot be unzipped"),
        ({"a.zip": claiming(2**25)}, "over 20 MB"),
        ({"a.zip": claiming(2**40)}, "over 200 MB"),
        ({"a.py": "# é".encode("cp1252")}, "UTF-8"),
        ({"a.ipynb": "[]"}, "notebook"),
    ],
)
def test_why_no_file_is_graded(files, why):
    with pytest.raises(ValueError, match=why):
        chosen(files)


def test_a_link_is_not_followed():
    write({"solution.py": NEW, "in/s1/a.pdf": ""})
    Path("in/s1/a.py").symlink_to("../../solution.py")
    with pytest.raises(ValueError, match="link"):
        chosen({})


def test_a_download_past_the_limits_is_refused(monkeypatch):
    write({"large.zip": claiming(2**33), "many.zip": zipped(dict.fromkeys("abc", ""))})
    with pytest.raises(ValueError, match="over 4,096 MB"):
        match(Path("large.zip"), None, None)
    monkeypatch.setattr(archives, "MAX_FILES", 2)
    with pytest.raises(ValueError, match="2 files"):
        match(Path("many.zip"), None, None)
