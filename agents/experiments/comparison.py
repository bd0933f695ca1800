"""The result of an experiment: every figure of every run, with intervals over the seeds."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from agents.core.horizons import LOOPING_GAMMA
from agents.experiments.runs import Run
from mdp_envs import MDP, extras
from mdp_envs.formats.disk import replacing, write_csv
from mdp_envs.formats.names import cells_of
from mdp_envs.options import check_float
from planners import Solution

if TYPE_CHECKING:
    import pandas as pd

GAINS = "value", "normalized", "episode_return", "episode_reward"  # the others are losses, from 0
COLUMNS = "agent", "seed", "steps", "episodes", "episode", "gamma", "training_gamma"  # and metrics
ALIASED = "Some states look alike, and that optimum is for an agent who tells them apart."


class Interval(NamedTuple):
    """A mean over seeds, with its 95% confidence interval, by Student's t.

    Attributes:
        mean: A number, or an array with one for each checkpoint or episode.
        low: The lower end, of the same shape; NaN if there is one seed.
        high: The upper end.

    Example:
        >>> print(Interval(0.5, 0.25, 0.75))
        0.5 [0.25, 0.75]
    """

    mean: Any
    low: Any
    high: Any

    def __str__(self) -> str:
        if np.ndim(self.mean) > 0:
            return repr(self)
        if np.isnan(self.mean):
            return "-"
        mean, low, high = (f"{x:,.0f}" if 1e3 <= abs(x) < 1e9 else f"{x:.4g}" for x in self)
        return mean if np.isnan(self.low) else f"{mean} [{low}, {high}]"


def interval(samples: NDArray[np.float64], least: float = -np.inf) -> Interval:
    """The mean along the first axis, with Student's t interval; NaN for one sample.

    ``least`` is what the mean cannot be below, if no sample is. An infinite mean has the interval
    from the least sample to the greatest.

    >>> print(interval(np.array([1.0, 2.0, 3.0])), interval(np.array([1.0, 1.0, np.inf])))
    2 [-0.4841, 4.484] inf [1, inf]
    """
    n, mean = len(samples), samples.mean(axis=0)
    if n == 1:
        return Interval(mean, mean * np.nan, mean * np.nan)
    finite = np.where(np.isfinite(samples), samples, 0)
    margin = stdtrit(n - 1, 0.975) * (finite - finite[0]).std(axis=0, ddof=1) / np.sqrt(n)
    low = np.maximum(mean - margin, np.where(samples.min(axis=0) < least, -np.inf, least))
    is_infinite = np.isinf(mean)
    low = np.where(is_infinite, samples.min(axis=0), low)
    return Interval(mean, low[()], np.where(is_infinite, samples.max(axis=0), mean + margin)[()])


def interval_of(metric: str | None, samples: NDArray[np.float64]) -> Interval:
    """`interval` for samples of a metric. That of a loss stops at 0."""
    return interval(samples, -np.inf if metric in GAINS else 0)


def discount_notes(results: "Comparison") -> Iterator[str]:
    """A sentence for each discount that agents trained at, other than that of their scores."""
    trained_at: dict[float, list[str]] = {}
    for agent, (run, *_) in results.runs.items():
        if run.training_gamma != results.gamma and not np.isnan(run.training_gamma):
            trained_at.setdefault(run.training_gamma, []).append(agent)
    for gamma, agents in trained_at.items():
        is_default = results.gamma == 1 and gamma == LOOPING_GAMMA
        why = ", the default where episodes can loop" if is_default else ""
        yield f"{', '.join(agents)} trained at gamma={gamma:.15g}{why}."


def _cell(value: Any) -> Any:
    """A value as a spreadsheet should get it: text stays text, and what is missing is empty."""
    if isinstance(value, str):
        return cells_of([value])[0]
    return "" if value is None or np.isnan(value) else value


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What ``compare`` returns. Each figure is exact; only the seeds make them vary.

    Its methods take an ``agent``, which is one of the labels in ``agents``, and a ``metric``,
    which is one of ``metrics`` or ``episode_metrics``, and by default the first.

    Attributes:
        mdp: The model that the agents were scored on.
        optimum: Its solution, at the discount of the scores.
        time_limit: The number of steps after which episodes were cut off, if any.
        optimal_episode_return: The best undiscounted return within that limit, by a policy that
            sees the clock. None without a limit, and in a game.
        seeds: The seeds, in order.
        unit: What the checkpoints count: "steps" or "episodes".
        checkpoints: When the runs were scored, in order.
        runs: For each agent, a run for each seed.
        settings: For each agent of a `sweep`, its "algorithm" and each setting. Others have none.

    Example:
        >>> import agents, gymnasium as gym
        >>> result = agents.compare(gym.make("BellmanForest-v0"), steps=20_000, seeds=2, n_jobs=1)
        >>> result.agents, result.metrics[0], result.final("q_learning").mean
        (('q_learning',), 'regret', 0.0)
    """

    mdp: MDP
    optimum: Solution
    time_limit: int | None
    optimal_episode_return: float | None
    seeds: tuple[int, ...]
    unit: str
    checkpoints: tuple[int, ...]
    runs: dict[str, tuple[Run, ...]]
    settings: dict[str, dict[str, Any]]

    @property
    def steps(self) -> tuple[int, ...]:
        """The checkpoints of a comparison by steps."""
        if self.unit != "steps":
            raise AttributeError("runs by episodes differ in their steps: use checkpoints")
        return self.checkpoints

    @property
    def gamma(self) -> float:
        """The discount that regret is measured with."""
        return self.optimum.objective.gamma

    @property
    def optimal_value(self) -> float:
        """The best expected return from the start, by a policy that sees the state."""
        return self.optimum.start_value

    @property
    def agents(self) -> tuple[str, ...]:
        """The agents' labels, in the order in which they were given."""
        return tuple(self.runs)

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the figures. The first is the headline: regret, or exploitability."""
        return tuple(self.runs[self.agents[0]][0].figures)

    @property
    def episode_metrics(self) -> tuple[str, ...]:
        """The names of the figures that a comparison by episodes has for every episode."""
        return tuple(self.runs[self.agents[0]][0].episode_figures)

    def positions(self, metric: str | None = None) -> NDArray[np.int64]:
        """Where a metric's points lie, in ``unit``: at the checkpoints, or at each episode."""
        if metric in self.episode_metrics:
            return np.arange(1, self.checkpoints[-1] + 1)
        return np.array(self.checkpoints)

    def values(self, agent: str, metric: str | None = None) -> NDArray[np.float64]:
        """``(seeds, positions)``: one figure of one agent; by default, the headline."""
        metric, known = metric or self.metrics[0], self.metrics + self.episode_metrics
        if metric not in known:
            raise ValueError(f"there is no metric {metric!r}; there are {', '.join(known)}")
        return np.stack([(run.figures | run.episode_figures)[metric] for run in self._runs(agent)])

    def curve(self, agent: str, metric: str | None = None) -> Interval:
        """The mean and its interval at each checkpoint, or episode."""
        return interval_of(metric, self.values(agent, metric))

    def final(self, agent: str, metric: str | None = None) -> Interval:
        """The mean and its interval at the end."""
        return Interval(*(float(part[-1]) for part in self.curve(agent, metric)))

    def steps_to(self, agent: str, threshold: float, metric: str | None = None) -> Interval:
        """The steps to the first checkpoint as good as ``threshold``; inf for a run that has none.

        For ``value``, ``normalized`` and ``episode_return`` higher is better; otherwise lower.
        """
        if metric in self.episode_metrics:
            raise ValueError(f"{metric} is a figure of each episode: use episodes_to")
        steps = np.stack([run.steps for run in self._runs(agent)])
        return self._first(agent, threshold, metric, steps)

    def episodes_to(self, agent: str, threshold: float, metric: str | None = None) -> Interval:
        """``steps_to``, counted in episodes. For ``episode_reward`` too, higher is better."""
        if self.unit != "episodes":
            raise ValueError("this comparison is by steps: use steps_to, or compare(episodes=...)")
        return self._first(agent, threshold, metric, self.positions(metric))

    def _first(self, agent: str, threshold: float, metric: str | None, when: NDArray) -> Interval:
        values, threshold = self.values(agent, metric), check_float("threshold", threshold)
        reached = values >= threshold if metric in GAINS else values <= threshold
        first = np.where(reached, when, np.inf).min(axis=1)
        first[np.isnan(values).all(axis=1)] = np.nan  # the metric does not apply to this agent
        return Interval(*map(float, interval(first, 0)))

    def policies(self, agent: str) -> NDArray[np.float64]:
        """``(seeds, S, A)``: the final policies."""
        return np.stack([run.policy for run in self._runs(agent)])

    def regret_by_state(self, agent: str) -> NDArray[np.float64]:
        """``(seeds, S)``: where each final policy loses. A row sums to that policy's regret."""
        if self.mdp.is_game:
            raise ValueError("a game is scored by exploitability, which has no share by state")
        return np.stack([run.regret_by_state for run in self._runs(agent)])

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The tidy table, with a row for each agent, seed and checkpoint."""
        return list(self._rows(per_episode=False))

    def to_pandas(self, per_episode: bool = False) -> "pd.DataFrame":
        """``rows`` as a data frame. ``per_episode`` gives episodes in place of checkpoints."""
        extras.require("pandas", "to_pandas")
        import pandas as pd

        return pd.DataFrame(self._rows(per_episode))

    def to_csv(self, path: str | PathLike, per_episode: bool = False) -> None:
        """Write the table of ``to_pandas``. A figure that does not apply is left empty."""
        header = next(self._rows(per_episode))
        with replacing(Path(path)) as file:
            write_csv(file, header, (map(_cell, row.values()) for row in self._rows(per_episode)))

    def _rows(self, per_episode: bool) -> Iterator[dict[str, Any]]:
        if per_episode and self.unit != "episodes":
            raise ValueError("only compare(episodes=...) records each episode")
        for agent, runs in self.runs.items():
            who = self._columns(agent)
            for seed, run in zip(self.seeds, runs, strict=True):
                if per_episode:
                    columns = {"episode": np.arange(self.checkpoints[-1]) + 1} | run.episode_figures
                else:
                    columns = {self.unit: self.positions(), "steps": run.steps} | run.figures
                discounts = {"gamma": self.gamma, "training_gamma": run.training_gamma}
                for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
                    yield who | {"seed": seed} | dict(zip(columns, cells, strict=True)) | discounts

    def _columns(self, agent: str) -> dict[str, Any]:
        """The cells that say which agent a row is of: its label, and a cell for every setting."""
        taken = {*COLUMNS, *self.metrics, *self.episode_metrics}
        keywords = dict.fromkeys(keyword for each in self.settings.values() for keyword in each)
        own = {"algorithm": agent} | self.settings[agent]
        return {"agent": agent} | {f"agent_{k}" if k in taken else k: own.get(k) for k in keywords}

    def _runs(self, agent: str) -> tuple[Run, ...]:
        if agent not in self.runs:
            raise ValueError(f"there is no agent {agent!r}; there are {', '.join(self.agents)}")
        return self.runs[agent]

    def __repr__(self) -> str:
        shown = "regret", "exploitability", "cumulative_regret", "q_error", "episode_return"
        metrics = [metric for metric in shown if metric in self.metrics]
        by_episode = "value_error", "cumulative_episodic_regret"
        metrics += [metric for metric in by_episode if metric in self.episode_metrics]
        table = []
        for agent in self.agents:
            cells = self._columns(agent)
            if self.settings[agent] and agent.startswith(cells["algorithm"]):
                cells["agent"] = cells["algorithm"]  # the rest of its label has columns
            cells.pop("algorithm", None)
            cells |= {metric: self.final(agent, metric) for metric in metrics}
            table.append(["-" if cell is None else str(cell) for cell in cells.values()])
        table.insert(0, list(cells))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        n = len(self.seeds)
        seeds = f"means of {n} seeds, with 95% intervals" if n > 1 else "one seed"
        lines = [
            f"After {self.checkpoints[-1]:,} {self.unit}: {seeds}",
            *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table),
            f"The optimal value at gamma={self.gamma:.15g} is {self.optimal_value:.8g}.",
        ]
        if self.mdp.is_aliased:
            lines.append(ALIASED)
        if self.optimal_episode_return is not None:
            best = self.optimal_episode_return
            lines.append(f"The best episode return within {self.time_limit} steps is {best:.8g}.")
        lines += discount_notes(self)
        if self.gamma == 1 and any(np.inf in self.values(agent)[:, -1] for agent in self.agents):
            lines.append("A policy that may never finish can lose without limit: try gamma=0.99.")
        return "\n".join(lines)
