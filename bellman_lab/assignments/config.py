"""What an instructor can set in ``assignment.toml``."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

FORMAT = 2  # of the folders. Format 1 had no files of questions: see migration.py
FunctionName = Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")]


class Section(BaseModel):
    """A table of the file. An unknown name, or a value of another type, is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Limits(Section):
    """``[limits]``: what a submission may use."""

    seconds: float = Field(default=20, gt=0, le=3600)  # for each call
    memory_mb: int = Field(default=512, ge=256)
    output_kb: int = Field(default=20_000, ge=1)


class Problems(Section):
    """``[problems]``: what a question's ``draw`` may ask for. The stock files describe each."""

    instances: int = Field(default=3, ge=2, le=20)
    states: int = Field(default=8, ge=5, le=100)
    actions: int = Field(default=3, ge=3, le=10)
    tol: float = Field(default=1e-6, ge=1e-9, le=1e-3)
    steps: int = Field(default=10_000, ge=1)
    episode_steps: int = Field(default=30, ge=1)
    regret: float = Field(default=0.1, gt=0, le=0.5)
    model: str | None = Field(default=None, pattern=r"^[^/\\]+$")  # a file beside the settings
    model_options: dict[str, Any] = {}
    jitter: float = Field(default=0.05, ge=0, le=0.5)


class QuestionSettings(Section):
    """``[questions.NAME]``."""

    points: float = Field(gt=0)
    arguments: list[str] | None = None  # for a question on random models, which needs no file
    tolerance: float | None = Field(default=None, gt=0)


class Settings(Section):
    """The whole file."""

    format: int
    title: str
    visibility: Literal["visible", "hidden", "after_due_date", "after_published"] = "after_due_date"
    install: str = "pip install ./bellman-lab"
    helpers: list[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*\.py$")]] = []
    limits: Limits = Limits()
    problems: Problems = Problems()
    questions: dict[FunctionName, QuestionSettings] = Field(min_length=1)


def validated(data: dict[str, Any]) -> Settings:
    """The settings in ``data``, or a one-line error about the first that is wrong."""
    if data.get("format") not in range(1, FORMAT + 1):
        raise ValueError(
            f"format is {data.get('format')!r}, and this version of Bellman Lab reads formats "
            f"1 to {FORMAT}: install the version that made the assignment"
        )
    try:
        return Settings.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {cause}") from None
