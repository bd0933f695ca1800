"""Tables in other words, workbooks, maps with a legend, and what pandas writes."""

import datetime
from itertools import pairwise, product

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mdp_envs import MDP, Cell, files, load, load_policy
from mdp_envs.errors import MissingColumns, OptionNeeded
from mdp_envs.problems.grid import grid
from tests.mdp_envs.model_samples import DATA, values

COMMUTE = (DATA / "commute.csv").read_text("utf-8")
HEADER, BODY = COMMUTE.split("\n", 1)
NAMES = HEADER.split(",")


@pytest.fixture
def written(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(merged=(), **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


@pytest.fixture(scope="module")
def commute():
    return load(DATA / "commute.csv", gamma=0.5)


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.txt", COMMUTE.replace(",", "\t"), None),
        ("a.txt", COMMUTE.replace("bus stop", '"bus stop"').replace(",", "   "), None),
        (
            "a.csv",
            "S,a,s',p,r,end\n" + BODY,
            dict(zip(["s", "a", "s'", "p", "r", "end"], NAMES, strict=False)),
        ),
        ("a.csv", "0,1,2,3,4,5\n" + BODY, dict(enumerate(NAMES))),
        ("a.csv", HEADER + ",cost\n" + BODY, {"cost": None}),
        ("a.csv", BODY, NAMES),
        ("a.txt", "# a note\n" + BODY.replace(",", ";").replace(".", ","), NAMES),
        ("a.csv", "".join(f"7,{line}\n" for line in BODY.splitlines()), [None, *NAMES]),
    ],
)
def test_a_table_in_other_words(name, text, columns, written, commute):
    assert load(written(text, name), gamma=0.5, columns=columns).same_as(commute)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (BODY, None, "list the names in `columns`"),
        (COMMUTE, {"state": "src"}, "maps the file's own titles"),
        (COMMUTE, {"over": "terminated"}, "names 'over', but the header has"),
        (COMMUTE, NAMES, "line 1: probability is 'probability'"),
        (BODY, NAMES[:5], "line 1 has more cells"),
        (BODY, NAMES[1:], "`columns` lacks state"),
    ],
)
def test_wrong_column_names_are_refused(text, columns, message, written):
    with pytest.raises(ValueError, match=message):
        load(written(text), gamma=0.5, columns=columns)


def test_errors_carry_the_option_that_settles_them(written):
    doubtful = HEADER.replace(",", ";") + "\na;go;b;1;1,234"
    for text, encoding, gamma, option in [
        (COMMUTE, "cp1252", 1, "encoding"),
        (COMMUTE, "utf-8", None, "gamma"),
        (doubtful, "utf-8", 1, "decimal"),
    ]:
        with pytest.raises(OptionNeeded, match=r"table\.csv") as caught:
            load(path := written(text, encoding=encoding), gamma=gamma)
        assert caught.value.option == option
        load(path, **{"gamma": gamma, option: caught.value.example})
    with pytest.raises(MissingColumns) as caught:
        load(written(COMMUTE.replace("reward", "r")), gamma=1)
    assert caught.value.missing == ["reward"]


def test_listed_states_set_the_order_and_catch_any_other_name():
    order = ["office", "bus stop", "home", "café"]
    plain, ordered = (load(DATA / "commute.csv", gamma=0.5, states=s) for s in (None, order))
    assert values(ordered) == pytest.approx(values(plain)[[3, 2, 0, 1]])
    with pytest.raises(ValueError, match="'office', which is not in `states`"):
        load(DATA / "commute.csv", gamma=0.5, states=["work", *order[1:]])


def chain(*names):
    """Each state leads on to the next, and the last has no rows."""
    return HEADER + "".join(f"\n{a},go,{b},1,1" for a, b in pairwise(names))


@pytest.mark.parametrize(
    "names",
    [
        ("good", "worn", "goood"),
        ("good", "worn", "wron"),
        ("good", "worn", "warn"),
        ("low", "high", "lwo"),
        ("level 1", "level 2", "levl 1"),
        ("in_use", "idle", "in use"),
        ("maintenance", "idle", "maintainance"),
        ("s1", "s2", "s3", "s22"),
        (0, 1, 2, 11),
    ],
)
def test_a_misspelt_state_is_not_taken_for_an_ending(names, written):
    path = written(chain(*names))
    with pytest.raises(OptionNeeded, match=f"line {len(names)}: is {names[-1]!r} the") as caught:
        load(path, gamma=1)
    meant = load(path, gamma=1, **{caught.value.option: caught.value.example})
    assert meant.terminal.tolist() == [False] * (len(names) - 1) + [True]
    assert meant.same_as(load(path, gamma=1, check_spelling=False))
    assert meant.same_as(load(written(chain(*names) + ",true"), gamma=1))


@pytest.mark.parametrize(
    "names",
    [
        ("good", "worn", "scrap"),
        ("s1", "s2", "s3", "s4"),
        ("A", "B", "C"),
        ("room a", "room b", "room c"),
        ("stateA", "stateB", "stateC"),
        ("healthy", "unhealthy"),
        ("in", "win"),
        (*range(10), 99),
        (10, 20, 30, 45),
        tuple(map("".join, product("HT", repeat=3))),
    ],
)
def test_an_ending_with_a_name_of_its_own_needs_no_declaring(names, written):
    assert files.read(written(chain(*names)), gamma=1).without_rows == names[-1:]


def test_a_misspelt_state_does_not_lose_its_action(written):
    with pytest.raises(ValueError, match="line 4: is 'hme' the state 'home'"):
        load(written(COMMUTE.replace("home,taxi", "hme,taxi")), gamma=0.5)


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "csv"])
def test_what_pandas_writes_is_the_same_model(suffix, tmp_path, commute):
    frame, path = pd.read_csv(DATA / "commute.csv"), tmp_path / f"model.{suffix}"
    frame.to_csv(path) if suffix == "csv" else frame.to_excel(path, startrow=2, startcol=1)
    assert load(path, gamma=0.5).same_as(commute)


def test_an_old_excel_file(commute):
    assert load(DATA / "commute.xls", gamma=0.5).same_as(commute)


def test_a_workbook_as_people_lay_it_out(workbook):
    rows = [
        ["Machine, by state"],
        [],
        ["State", "Action", "Next state", "Prob.", "Reward", None, None],
        [1.0, "run", 1, 0.75, 1.234, None, "a note beside the table"],
        [None, None, "2", "0,25", "1/2"],
    ]
    path = workbook(merged=["A1:E1", "A4:A5", "B4:B5"], notes=[["Read me"]], model=rows)
    mdp = load(path, gamma=1)
    assert (mdp.states, mdp.table.reward[:2].tolist()) == ((1, 2), [1.234, 0.5])
    with pytest.raises(ValueError, match="row 5: State is blank"):
        load(workbook(model=rows), gamma=1)


def test_a_workbook_that_is_in_doubt_is_refused(workbook, written):
    path = workbook(old=[NAMES, [0, 0, 1, 1, 5]], new=[NAMES, [0, 0, 1, 1, 6]])
    with pytest.raises(OptionNeeded, match="'old', 'new' each hold"):
        load(path, gamma=1)
    assert load(path, gamma=1, sheet="new").R[0, 0] == 6
    with pytest.raises(ValueError, match="no sheet 'newer'"):
        load(path, gamma=1, sheet="newer")
    for cell, message in (datetime.date(2024, 1, 4), "date"), ("#DIV/0!", "#DIV/0!"):
        with pytest.raises(ValueError, match=f"row 2: probability is .*{message}"):
            load(workbook(model=[NAMES, [0, 0, 1, cell, 5]]), gamma=1)
    with pytest.raises(ValueError, match="row 2 has more cells"):
        load(workbook(model=[NAMES[:5], [0, 0, 0, 1, 5, True]]), gamma=1)
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        load(written(COMMUTE, "renamed.xlsx"), gamma=1)


@pytest.mark.parametrize(
    ("name", "text", "legend"),
    [
        ("a.txt", "2 0 1\n0 -1 3\n", {0: ".", 1: "#", 2: "S", 3: "G", -1: "H"}),
        ("a.txt", "[[2, 0, 1],\n [0, 4, 3]]", dict(zip("01234", ".#SGH", strict=False))),
        ("a.csv", "2.0,0.0,1.0\n0.0,4.0,3.0", dict(zip("01234", ".#SGH", strict=False))),
        ("a.map", "P %\n x.", {" ": ".", "%": "wall", "P": Cell.START, ".": "G", "X": "H"}),
        ("a.csv", "go,,wall\n,pit,G", {"": ".", "go": "S", "wall": "#", "pit": "H"}),
    ],
)
def test_a_map_in_its_own_symbols(name, text, legend, written):
    mdp = load(written(text, name), legend=legend)
    assert mdp.same_as(grid(layout=["S.#", ".HG"]))


def test_a_map_in_a_workbook_and_its_mistakes(workbook, written):
    path = workbook(maze=[[2, 0], [1, 3]])
    mdp = load(path, legend={0: ".", 1: -0.5, 2: "S", 3: 2})
    assert mdp.same_as(grid(layout="S .\n-0.5 +2"))
    with pytest.raises(ValueError, match=r"line 2: cell 2 is '3'.*`legend`"):
        load(path, legend={0: ".", 1: "#", 2: "S"})
    with pytest.raises(ValueError, match="the legend says that '#' is '1'"):
        load(written("1", "a.txt"), legend={"#": "1"})


TAKEN = {"café": "rest", "home": "taxi", "office": None, "bus stop": "wait"}
NUMBERS = [1, 2, 3, 0]
ACTIONS = ["walk", "taxi", "rest", "wait"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (pd.Series(TAKEN), {}),
        (pd.Series(TAKEN, name="policy").rename_axis("state"), {}),
        (pd.Series(NUMBERS), {}),
        (pd.Series([1, 2, 3, -1], name="action"), {"index": False}),
        (pd.DataFrame({"state": list(TAKEN), "action": list(TAKEN.values())}), {}),
        (pd.DataFrame(np.eye(4)[NUMBERS]), {}),
        (pd.DataFrame(np.eye(4)[NUMBERS]), {"index": False}),
        (pd.DataFrame(np.eye(4)[NUMBERS], columns=ACTIONS).iloc[:, ::-1], {"index": False}),
        (pd.get_dummies(pd.Series(TAKEN), dtype=float).replace(0, np.nan), {}),
    ],
)
def test_a_policy_as_pandas_saves_it(table, options, suffix, tmp_path, commute):
    path = tmp_path / f"policy.{suffix}"
    (table.to_csv if suffix == "csv" else table.to_excel)(path, **options)
    policy = load_policy(path, commute)
    assert (policy if policy.ndim == 1 else policy.argmax(axis=1)).tolist() == NUMBERS


def test_a_policy_in_other_words(written, commute):
    text = "home,taxi\ncafé,rest"
    path = written(text, encoding="cp1252")
    with pytest.raises(ValueError, match=r"no header, give columns=\["):
        load_policy(path, commute, encoding="cp1252")
    policy = load_policy(path, commute, encoding="cp1252", columns=["state", "action"])
    renamed = {"where": "state", "move": "action"}
    assert policy.tolist() == NUMBERS
    assert load_policy(written("where,move\n" + text), commute, columns=renamed).tolist() == NUMBERS


def test_a_series_whose_states_are_tuples(tmp_path):
    corridor = grid(layout="S.G", goal_ends=True)
    pd.Series({(0, 1): "right", (0, 0): "left"}).to_csv(tmp_path / "policy.csv")
    assert load_policy(tmp_path / "policy.csv", corridor)[:2].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("labels", "text", "message"),
    [
        ({"states": [1, 0]}, ",0\n0,1\n1,0", "states' numbers or their labels"),
        ({"actions": [1, 2]}, ",0\n0,1\n1,1", "actions' numbers or their labels"),
        ({"actions": [1, 2]}, ",action\n0,1\n1,1", "actions' numbers or their labels"),
        ({"actions": [1, 0]}, ",0,1\n0,1,0\n1,1,0", "actions' numbers or their labels"),
        ({}, "0\n1\n1", "header=False"),
        ({}, "state,0,1\n0,4.5,6\n1,2,3", "argmax"),
    ],
)
def test_a_saved_policy_with_two_readings_is_refused(labels, text, message, written):
    mdp = MDP.from_arrays(np.ones((2, 2, 2)) / 2, [0, 0], gamma=1, **labels)
    with pytest.raises(ValueError, match=message):
        load_policy(written(text), mdp)


def test_what_numpy_writes_keeps_its_numbers(tmp_path):
    rows = [[2, 0, 1, 1, -1], [1, 0, 0, 1, -1.5]]
    np.savetxt(tmp_path / "model.txt", rows, header=" ".join(NAMES[:5]))
    mdp = load(tmp_path / "model.txt", gamma=1)
    assert (mdp.states, values(mdp).tolist()) == (range(3), [0, -1.5, -2.5])


def test_a_title_above_a_series_and_a_workbook_of_bare_numbers(written, workbook, commute):
    titled = written("My policy\n\n,0\nhome,taxi\ncafé,rest")
    for path in titled, workbook(policy=[[number] for number in NUMBERS]):
        assert load_policy(path, commute).tolist() == NUMBERS
