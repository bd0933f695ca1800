"""The result of an experiment: every figure of every run, with intervals over the seeds."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.experiments.runs import Run
from mdp_envs import MDP
from mdp_envs.formats.disk import replacing, write_csv
from mdp_envs.formats.names import cells_of
from mdp_envs.options import check_float
from planners import Solution

RESAMPLES = 10_000


class Interval(NamedTuple):
    """A mean over seeds with its 95% bootstrap interval: numbers, or an array of each."""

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


def interval(samples: NDArray[np.float64]) -> Interval:
    """The mean along the first axis, with its percentile bootstrap interval; NaN for one sample.

    Regrets can be infinite. SciPy's bootstrap would interpolate those into NaN.

    >>> print(interval(np.array([1.0, 1.0, 1.0, np.inf])))
    inf [1, inf]
    """
    n, mean = len(samples), samples.mean(axis=0)
    if n == 1:
        return Interval(mean, mean * np.nan, mean * np.nan)
    picks = np.random.default_rng(0).integers(n, size=(n, RESAMPLES))
    means = sum(samples[pick] for pick in picks) / n
    return Interval(mean, *np.quantile(means, [0.025, 0.975], axis=0, method="inverted_cdf"))


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What ``compare`` returns. Each figure is exact; only the seeds make them vary."""

    mdp: MDP
    optimum: Solution
    time_limit: int | None
    optimal_episode_return: float | None  # within the time limit, by a policy that sees the clock
    seeds: tuple[int, ...]
    steps: tuple[int, ...]  # the checkpoints
    runs: dict[str, tuple[Run, ...]]  # for each agent, a run for each seed

    @property
    def gamma(self) -> float:
        """The discount that regret is measured with."""
        return self.optimum.objective.gamma

    @property
    def optimal_value(self) -> float:
        return self.optimum.start_value

    @property
    def agents(self) -> tuple[str, ...]:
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
        return interval(self.values(agent, metric))

    def final(self, agent: str, metric: str | None = None) -> Interval:
        """The mean and its interval at the end."""
        return Interval(*map(float, interval(self.values(agent, metric)[:, -1])))

    def steps_to(self, agent: str, threshold: float, metric: str | None = None) -> Interval:
        """The first checkpoint that is as good as ``threshold``; inf for a run that has none."""
        values, threshold = self.values(agent, metric), check_float("threshold", threshold)
        higher_is_better = metric in ("value", "normalized", "episode_return")
        reached = values >= threshold if higher_is_better else values <= threshold
        first = np.where(reached, self.steps, np.inf).min(axis=1)
        first[np.isnan(values).all(axis=1)] = np.nan  # the metric does not apply to this agent
        return Interval(*map(float, interval(first)))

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
        if self.optimal_episode_return is not None:
            best = self.optimal_episode_return
            lines.append(f"The best episode return within {self.time_limit} steps is {best:.8g}.")
        for agent, (run, *_) in self.runs.items():
            if run.training_gamma != self.gamma and not np.isnan(run.training_gamma):
                lines.append(f"{agent} trained at gamma={run.training_gamma:.15g}.")
        if self.gamma == 1 and any(np.inf in self.values(agent)[:, -1] for agent in self.agents):
            lines.append("A policy that may never finish can lose without limit: try gamma=0.99.")
        return "\n".join(lines)
