"""Errors that carry fields, so that another layer can react to them without reading their text."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto


class InputError(ValueError):
    """Input that is refused. Layers above may add to its message, and it keeps its fields."""

    def __reduce__(self) -> tuple:  # a worker process sends its errors by pickle
        return type(self).__new__, (type(self), *self.args), vars(self)

    def extend(self, before: str = "", after: str = "") -> None:
        """Add text at either end of the message."""
        self.args = (f"{before}{self}{after}",)


class OptionNeeded(InputError):
    """A file that can be read once an option says how.

    Attributes:
        cause: What is in doubt, without the remedy and without the file's name.
        option: The keyword that settles it, such as ``"encoding"``.
        example: A value for the keyword, such as ``"cp1252"``.
    """

    def __init__(self, cause: str, option: str, example: object) -> None:
        shown = f'"{example}"' if isinstance(example, str) else repr(example)
        super().__init__(f"{cause}, as in {option}={shown}")
        self.cause, self.option, self.example = cause, option, example


class MissingColumns(InputError):
    """A file in which no header has all the required columns.

    Attributes:
        missing: The required columns that the best candidate for a header lacks.
    """

    def __init__(self, message: str, missing: list[str]) -> None:
        super().__init__(message)
        self.missing = missing


class ModelUnknown(InputError, TypeError):
    """An environment that declares no model, or one that its steps need not follow.

    ``MDP.from_env`` finds the model of such an environment from its steps.
    """


class Fault(Enum):
    """The faults of a model whose remedy depends on the form in which it was given."""

    NO_ACTION = auto()  # a state that is not terminal has no legal action
    NO_OUTCOME = auto()  # a legal action's probabilities are all 0
    SHORT_SUM = auto()  # they sum to less than 1
    LONG_SUM = auto()  # they sum to more
    TERMINAL_REWARD = auto()  # a terminal state pays a reward
    OTHER = auto()


class RowError(InputError):
    """A fault in the outcomes of one state and action.

    Attributes:
        row: The pair's row in the table of outcomes, ``s * A + a``.
        fault: The kind of fault.
    """

    def __init__(self, message: str, row: int, fault: Fault = Fault.OTHER) -> None:
        super().__init__(message)
        self.row, self.fault = row, fault


@contextmanager
def advising(remedies: Mapping[Fault, str]) -> Iterator[None]:
    """Add to a ``RowError`` the remedy for its fault, in the terms of the builder in use."""
    try:
        yield
    except RowError as error:
        if error.fault in remedies:
            error.extend(after=f"; {remedies[error.fault]}")
        raise
