"""``bellman list``"""

from difflib import get_close_matches

from rich.text import Text

from bellman_lab.cli import reports, terminal
from mdp_envs import CATALOGUE


def run(name: str | None, as_json: bool) -> None:
    if name is not None and name not in CATALOGUE:
        close = get_close_matches(name, CATALOGUE, n=1)
        hint = f"did you mean {close[0]}?" if close else "`bellman list` shows the ids that are"
        raise ValueError(f"{name!r} is not built in: {hint}")
    if as_json:
        reports.show(
            [
                {"id": key, "summary": e.summary, "time_limit": e.time_limit, "options": e.options}
                for key, e in CATALOGUE.items()
                if name in (None, key)
            ]
        )
    elif name is None:
        _show_catalogue()
    else:
        _show_options(name)


def _show_catalogue() -> None:
    table = terminal.table("id", "problem")
    table.columns[0].no_wrap = True
    for name, entry in CATALOGUE.items():
        table.add_row(Text(name, "bold"), entry.summary)
    terminal.show(table, "", "Gymnasium's FrozenLake-v1, CliffWalking-v1 and Taxi-v4 work too.")
    terminal.show("`bellman list ID` shows the options that --set can change.")


def _show_options(name: str) -> None:
    entry, table = CATALOGUE[name], terminal.table("option for --set", "default")
    for option, default in entry.options.items():
        table.add_row(option, getattr(default, "__name__", repr(default)))
    terminal.show(f"{name}: {entry.summary}", style="bold")
    terminal.show("", table if entry.options else "It has no options.")
    if entry.time_limit is not None:
        terminal.show("", f"Its time limit is {entry.time_limit}.")
