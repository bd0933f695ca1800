"""The cells of Excel and OpenDocument workbooks, as text."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mdp_envs.formats import disk

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_CELLS = 50_000_000  # of the rectangle from A1 to a sheet's last cell

Rows = list[list[str]]


class Number(str):
    """The text of a cell that the workbook stores as a number, so ``float`` reads it exactly."""


def read_sheets(path: Path, name: str | None = None) -> Iterator[tuple[str, Rows]]:
    """The name and the rows, from row 1, of each visible sheet, or of the one called ``name``.

    A whole number is written without decimals, and a formula as its last computed value. A cell
    that is merged downward is repeated on each of its rows.
    """
    import python_calamine as calamine

    disk.check_size(path.stat().st_size)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                disk.check_size(sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            if name is not None and name not in book.sheet_names:
                raise ValueError(f"there is no sheet {name!r}; the sheets are {book.sheet_names}")
            visible = calamine.SheetVisibleEnum.Visible
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            shows_merges = path.suffix.lower() != ".ods"
            for title in shown if name is None else [name]:
                sheet = book.get_sheet_by_name(title, load_merged_cells=shows_merges)
                yield title, _rows(sheet, sheet.merged_cell_ranges if shows_merges else [])
    except calamine.PasswordError:
        raise ValueError("the workbook has a password: save a copy without one") from None
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"the file cannot be read as a workbook ({error})") from None


def _rows(sheet: Any, merged: Any) -> Rows:
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise ValueError(
            f"sheet {sheet.name!r} reaches row {last_row + 1:,} and column {last_column + 1:,}, "
            f"past the limit of {MAX_CELLS:,} cells: delete what lies outside the table"
        )
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [list(map(_text, row)) for row in values]
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1] if left <= last_column else []:
            row[left] = rows[top][left]
    return rows


def _text(value: Any) -> str:
    if type(value) in (int, float):
        is_whole = abs(value) < 1e15 and value == int(value)  # a spreadsheet keeps 15 digits
        return Number(int(value) if is_whole else value)
    return str(getattr(value, "value", value))  # an error, such as #DIV/0!, has a value
