"""A progress line for work that turns out to be long. It shows on terminals only."""

from collections.abc import Iterator
from time import monotonic
from typing import Any

QUIET_SECONDS = 2.0


class Progress:
    """``with Progress(...) as progress``, then ``progress.advance()`` after each piece of work."""

    def __init__(self, title: str, unit: str, total: int | None = None) -> None:
        self.options: dict[str, Any] = {"desc": title, "unit": f" {unit}", "total": total}
        self.show_at = monotonic() + QUIET_SECONDS
        self.done = 0
        self.bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def advance(self, amount: int = 1, **figures: float) -> None:
        self.done += amount
        if self.bar is not None:
            self.bar.set_postfix(figures, refresh=False)
            self.bar.update(amount)
        elif monotonic() > self.show_at:
            from tqdm import tqdm  # too slow to load for the many solves that never need it

            self.bar = tqdm(initial=self.done, leave=False, disable=None, **self.options)

    def __exit__(self, *exception: object) -> None:
        if self.bar is not None:
            self.bar.close()


def counted(times: int, title: str, unit: str) -> Iterator[int]:
    """``range(times)``, with a progress line. The loop may well stop sooner."""
    with Progress(title, unit) as progress:
        for k in range(times):
            yield k
            progress.advance()
