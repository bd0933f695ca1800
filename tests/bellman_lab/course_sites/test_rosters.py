"""Rosters, as sites and spreadsheets save them."""

from datetime import date
from pathlib import Path

import pandas
import pytest

from bellman_lab.assignments import course
from bellman_lab.assignments.roster import Student, read_roster
from tests.bellman_lab.assignments import samples
from tests.bellman_lab.course_sites import imitations as site
from tests.bellman_lab.course_sites.imitations import write

CANVAS = site.canvas_gradebook(
    [("O'Hara, Jo", 11, "12", "o'hara@example.edu", ""), ("Student, Test", 12, "13", "real", "")]
)
MOODLE = site.moodle_worksheet([(11, "Jo O'Hara", ""), (12, "Al Roe", "")])


def ids(text, column=None, issued=None):
    write({"r.csv": text})
    return [student.id for student in read_roster(Path("r.csv"), column, issued=issued)[0]]


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        (CANVAS, None, ["11", "12"]),
        (CANVAS, "SIS Login ID", ["o'hara@example.edu", "real"]),
        (site.canvas_gradebook([("Guest, Al", 7, "", "al", "")]), "SIS User ID", ["7"]),
        (MOODLE, None, ["018", "019"]),
        (MOODLE.replace(",019,", ",,"), None, ["018", "u12@example.edu"]),
        ("Identifier,Status,Grade\nParticipant 5,,\n", None, ["5"]),
        ("First name,Last name,ID number,Email address\nJo,Roe,7,j@x.edu\n", None, ["7"]),
        (
            "Name,SID,Email,Role\nA,7,a@x.edu,Student\nB,,b@x.edu,Instructor\nC,,c@x.edu,TA",
            None,
            ["7"],
        ),
    ],
    ids=range(8),
)
def test_the_sites_own_rosters(text, column, expected):
    assert ids(text, column) == expected


def test_students_keep_the_ids_that_they_were_issued_with():
    assert ids(CANVAS, issued=[Student("12"), Student("13")]) == ["12", "13"]
    assert ids(CANVAS, issued=[Student("jo", "O'Hara@example.edu")]) == ["jo", "real"]
    assert ids(MOODLE, issued=[Student("a", "u12@example.edu"), Student("018")]) == ["018", "a"]
    assert ids(CANVAS, "ID", issued=[Student("12"), Student("13")]) == ["11", "12"]
    with pytest.raises(ValueError, match=r"two columns .* --column"):
        ids(CANVAS, issued=[Student("12")])


@pytest.mark.parametrize(
    "text",
    [
        "id\n007\ns2\n",
        "\ufeffClass list\r\n\r\nGroup;ID\r\nA; 007\r\n;\r\nB;s2\r\n",
        '"ID"\n007\ns2',
        "id,total\n'007,1\ns2,1",
    ],
)
def test_rosters_as_they_are_saved(run, text):
    write({"r.csv": text})
    assert read_roster(Path("r.csv")) == ([Student("007"), Student("s2")], None)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_roster_in_another_encoding_is_read_once_that_is_named(run, encoding):
    samples.new("beyond")
    text = 'Student,ID,Email address\r\n    Points Possible,,\r\n"Núñez, Zoë",41,z@x.edu\r\n'
    Path("r.csv").write_bytes(text.encode(encoding))
    with pytest.raises(ValueError, match=r"r\.csv: line \d is not utf-8.*--encoding cp1252"):
        run("issue hw --roster r.csv")
    run(f"issue hw --roster r.csv --encoding {encoding}")
    assert [(s.id, s.email) for s in course.load(Path("hw")).roster()] == [("41", "z@x.edu")]


@pytest.mark.parametrize("name", ["r.xlsx", "r.ods"])
def test_a_roster_in_a_workbook(run, name):
    def save(**sheets):
        with pandas.ExcelWriter(name) as book:
            for title, ids in sheets.items():
                table = pandas.DataFrame({"Name": "x", "ID": pandas.Series(ids, dtype=object)})
                table.to_excel(book, sheet_name=title, index=False, startrow=2)

    samples.new("beyond")
    save(autumn=[41, "007", "1234567890123456789"], spring=["s1"])
    with pytest.raises(ValueError, match="--sheet autumn"):
        run(f"issue hw --roster {name}")
    assert "41, 007, 1234567890123456789" in run(f"issue hw --roster {name} --sheet autumn")
    for respelt in 1234567890123456789, date(2027, 3, 1):
        save(autumn=[respelt])
        with pytest.raises(ValueError, match=r"row 4: .*took it for a number or a date"):
            run(f"issue hw --roster {name}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id\ns1\nS1\n", "lines 2, 3"),
        ("id\n1.2E+07\n", "took it for a number"),
        (CANVAS.replace(",11,", ",1.1E+11,"), "line 4 is not as the site wrote it"),
        ("id\n01-Mar\n", "or a date"),
        ("id\n../s1\n", "line 2"),
        ("id,group\n,A\n", "blank"),
        ("login,group\ns1,A\n", "--column"),
    ],
)
def test_doubtful_rosters_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        ids(text)
