"""The result of an experiment: every figure of every run, with intervals over the seeds."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from agents.experiments.runs import Run
from mdp_envs import MDP
from mdp_envs.formats.disk import replacing, write_csv
from mdp_envs.formats.names import cells_of
from mdp_envs.options import check_float
from planners import Solution

GAINS = "value", "normalized", "episode_return"  # the other metrics are losses, from 0 upwards
ALIASED = "Some states look alike, and that optimum is for an agent who tells them apart."


class Interval(NamedTuple):
    """A mean over seeds, with its 95% confidence interval, by Student's t.

    Attributes:
        mean: A number, or an array with one for each checkpoint.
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


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What ``compare`` returns. Each figure is exact; only the seeds make them vary.

    Its methods take an ``agent``, which is one of the labels in ``agents``, and a ``metric``,
    which is one of ``metrics`` and by default the first.

    Attributes:
        mdp: The model that the agents were scored on.
        optimum: Its solution, at the discount of the scores.
        time_limit: The number of steps after which episodes were cut off, if any.
        optimal_episode_return: The best undiscounted return within that limit, by a policy that
            sees the clock. None without a limit, and in a game.
        seeds: The seeds, in order.
        steps: The checkpoints, in order.
        runs: For each agent, a run for each seed.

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
    steps: tuple[int, ...]
    runs: dict[str, tuple[Run, ...]]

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

    def values(self, agent: str, metric: str | None = None) -> NDArray[np.float64]:
        """``(seeds, checkpoints)``: one figure of one agent; by default, the headline."""
        metric = metric or self.metrics[0]
        if metric not in self.metrics:
            raise ValueError(f"there is no metric {metric!r}; there are {', '.join(self.metrics)}")
        return np.stack([run.figures[metric] for run in self._runs(agent)])

    def curve(self, agent: str, metric: str | None = None) -> Interval:
        """The mean and its interval at each checkpoint."""
        return interval(self.values(agent, metric), -np.inf if metric in GAINS else 0)

    def final(self, agent: str, metric: str | None = None) -> Interval:
        """The mean and its interval at the end."""
        return Interval(*(float(part[-1]) for part in self.curve(agent, metric)))

    def steps_to(self, agent: str, threshold: float, metric: str | None = None) -> Interval:
        """The first checkpoint that is as good as ``threshold``; inf for a run that has none.

        For ``value``, ``normalized`` and ``episode_return`` higher is better; otherwise lower.
        """
        values, threshold = self.values(agent, metric), check_float("threshold", threshold)
        reached = values >= threshold if metric in GAINS else values <= threshold
        first = np.where(reached, self.steps, np.inf).min(axis=1)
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
        """The tidy table, with a row for each agent, seed and checkpoint. pandas reads it as is."""
        return [
            {"agent": agent, "seed": seed, "steps": steps}
            | {metric: float(values[i]) for metric, values in run.figures.items()}
            | {"gamma": self.gamma, "training_gamma": run.training_gamma}
            for agent, runs in self.runs.items()
            for seed, run in zip(self.seeds, runs, strict=True)
            for i, steps in enumerate(self.steps)
        ]

    def to_csv(self, path: str | PathLike) -> None:
        """Write ``rows``. A figure that does not apply is left empty."""
        rows = self.rows
        cells = (
            [*cells_of([label]), *("" if np.isnan(x) else x for x in figures)]
            for label, *figures in map(dict.values, rows)
        )
        with replacing(Path(path)) as file:
            write_csv(file, rows[0], cells)

    def _runs(self, agent: str) -> tuple[Run, ...]:
        if agent not in self.runs:
            raise ValueError(f"there is no agent {agent!r}; there are {', '.join(self.agents)}")
        return self.runs[agent]

    def __repr__(self) -> str:
        shown = "regret", "exploitability", "cumulative_regret", "q_error", "episode_return"
        metrics = [metric for metric in shown if metric in self.metrics]
        table = [["agent", *metrics]]
        table += [[agent, *(str(self.final(agent, m)) for m in metrics)] for agent in self.agents]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        n = len(self.seeds)
        seeds = f"means of {n} seeds, with 95% intervals" if n > 1 else "one seed"
        lines = [
            f"After {self.steps[-1]:,} steps: {seeds}",
            *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table),
            f"The optimal value at gamma={self.gamma:.15g} is {self.optimal_value:.8g}.",
        ]
        if self.mdp.is_aliased:
            lines.append(ALIASED)
        if self.optimal_episode_return is not None:
            best = self.optimal_episode_return
            lines.append(f"The best episode return within {self.time_limit} steps is {best:.8g}.")
        for agent, (run, *_) in self.runs.items():
            if run.training_gamma != self.gamma and not np.isnan(run.training_gamma):
                lines.append(f"{agent} trained at gamma={run.training_gamma:.15g}.")
        if self.gamma == 1 and any(np.inf in self.values(agent)[:, -1] for agent in self.agents):
            lines.append("A policy that may never finish can lose without limit: try gamma=0.99.")
        return "\n".join(lines)
