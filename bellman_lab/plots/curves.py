"""Learning curves: at checkpoints, by episode, and against a setting."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from agents import Comparison, History, Interval
from agents.experiments.comparison import GAINS, interval_of
from agents.experiments.evaluator import EPISODE_METRICS, episode_figure
from bellman_lab.boards import are_numbers
from bellman_lab.plots.axes import MOST_LEGEND_ROWS, entry_width, legend, literal, panels
from mdp_envs.options import check_int
from mdp_envs.pictures.canvas import MUTED, RULE

LABELS = {
    "q_error": "max |Q − Q*|",
    "mean_q_error": "mean |Q − Q*|",
    "episode_reward": "reward per episode",
    "episode_length": "steps per episode",
    "value_error": "RMS error of the values",
    "episodic_regret": "regret per episode",
    "cumulative_episodic_regret": "cumulative regret",
}
MARKERS = {np.inf: "^", -np.inf: "v"}
LINE_STYLES = "-", "-.", ":"  # for when the ten colours have been used
MOST_MARKED = 40  # points on a curve

Histories = History | Mapping[str, History | Sequence[History]]


def regret_curves(
    results: Comparison, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each agent's mean over the seeds as it learns, within its 95% interval.

    An infinite mean is a triangle on the edge of the plot.

    Args:
        results: What ``agents.compare`` returned.
        metric: One of ``results.metrics``; by default regret, or in a game exploitability.
            One of ``results.episode_metrics`` is drawn as by ``episode_curves``.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Example:
        >>> import agents, gymnasium as gym
        >>> results = agents.compare(gym.make("BellmanShop-v0"), steps=100, seeds=2, n_jobs=1)
        >>> regret_curves(results).get_ylabel()
        'exact regret'
    """
    metric, at = metric or results.metrics[0], results.positions()
    if metric in results.episode_metrics:
        return episode_curves(results, metric, ax=ax)
    curves = {agent: results.curve(agent, metric) for agent in results.agents}
    ax = ax or _new_axes(curves)
    ax.set(xlabel=f"{results.unit} of training", ylabel=_label(metric))
    _draw(ax, {name: (at, curve) for name, curve in curves.items()}, _optimum(results, metric))
    if metric not in GAINS:
        means = np.array([curve.mean for curve in curves.values()])
        _logarithmic_for_losses(ax, means)
        _from_zero(ax, means)
    if _spread_out(at):
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    return ax


def episode_curves(
    results: Comparison | Histories,
    metric: str = "episode_reward",
    *,
    smooth: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """Draw a figure of each episode on linear axes: the mean of the runs, within its 95% interval.

    Args:
        results: What ``agents.compare(..., episodes=N)`` returned. Or a learner's ``history``, or
            a dict from a label to one history or a list of them.
        metric: ``"episode_reward"``, ``"episode_length"``, ``"value_error"``,
            ``"episodic_regret"`` or ``"cumulative_episodic_regret"``.
        smooth: Each point is the mean of so many episodes, of which it is the last.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes. A comparison's reward has the optimum drawn in.

    Raises:
        ValueError: If the metric was not recorded for each episode.

    Example:
        >>> import agents, gymnasium as gym
        >>> learner = agents.QLearning(gym.make("BellmanCliff-v0"), seed=0).learn(episodes=50)
        >>> episode_curves(learner.history, "episode_length").get_ylabel()
        'steps per episode'
    """
    runs = _by_episode(results, metric)
    smooth = check_int("smooth", smooth, 1, min(each.shape[1] for each in runs.values()))
    curves = {}
    for name, each in runs.items():
        smoothed = sliding_window_view(each, smooth, axis=1).mean(axis=2)
        episodes = np.arange(smooth, each.shape[1] + 1)
        curves[name] = episodes, interval_of(metric, smoothed)
    ax = ax or _new_axes(curves)
    note = f", mean of the last {smooth:,}" if smooth > 1 else ""
    ax.set(xlabel="episode", ylabel=_label(metric) + note)
    _draw(ax, curves, _optimum(results, metric) if isinstance(results, Comparison) else None)
    if metric not in GAINS:
        _from_zero(ax, np.concatenate([curve.mean for _, curve in curves.values()]))
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return ax


def parameter_study(
    results: Comparison, setting: str, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a sweep's results against one setting, with a line for each choice of the others.

    A figure of each episode is averaged over the episodes, as in Sutton and Barto's parameter
    studies. Any other, and a cumulative one, is taken at the end. To put several settings on one
    axis, as their Figure 2.6 does, draw each on the same ``ax``.

    Args:
        results: What ``agents.compare`` returned for an ``agents.sweep``.
        setting: The name of a setting whose values are numbers. Agents without it are left out.
        metric: One of ``results.metrics`` or ``results.episode_metrics``; by default the first.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.

    Raises:
        ValueError: If no agent has a number for the setting.

    Example:
        >>> import agents, gymnasium as gym
        >>> sweep = agents.sweep("q_learning", alpha=[0.1, 0.5])
        >>> results = agents.compare(gym.make("BellmanShop-v0"), sweep, steps=99, seeds=2, n_jobs=1)
        >>> parameter_study(results, "alpha").lines[0].get_xdata().tolist()
        [0.1, 0.5]
    """
    metric = metric or results.metrics[0]
    is_averaged = metric in results.episode_metrics and not metric.startswith("cumulative")
    swept = {a: own for a, own in results.settings.items() if are_numbers([own.get(setting)])}
    if not swept:
        known = {key for own in results.settings.values() for key in own} - {"algorithm"}
        raise ValueError(
            f"no agent has a number for {setting!r}; the settings of agents.sweep here are "
            f"{', '.join(sorted(known)) or 'none'}"
        )
    lines: dict[str, dict[float, NDArray]] = {}
    for agent, name in _line_names(swept, setting).items():
        values = results.values(agent, metric)
        by_seed = values.mean(axis=1) if is_averaged else values[:, -1]
        lines.setdefault(name, {})[swept[agent][setting]] = by_seed
    curves = {}
    for name, line in lines.items():
        samples = np.column_stack([line[x] for x in sorted(line)])
        curves[name] = np.array(sorted(line)), interval_of(metric, samples)

    ax = ax or _new_axes(curves)
    when = f"{'mean of' if is_averaged else 'after'} {results.checkpoints[-1]:,} {results.unit}"
    earlier = ax.get_xlabel().split(", ") if ax.get_legend() else []
    settings = ", ".join(dict.fromkeys([*earlier, literal(setting)]))
    ax.set(xlabel=settings, ylabel=f"{_label(metric)}\n{when}")
    _draw(ax, curves, _optimum(results, metric))
    tried = np.unique([own[setting] for own in swept.values()])
    if earlier:
        drawn = [line for line in ax.lines if line.get_transform() == ax.transData]
        tried = np.unique(np.concatenate([tried, *(line.get_xdata() for line in drawn)]))
        ax.set_xscale("linear")
    if _spread_out(tried):
        ax.set_xscale("log")
        ticks = tried[:: 1 + len(tried) // 8]
        ax.set_xticks(ticks, [f"{x:.3g}" for x in ticks])
        ax.minorticks_off()
    return ax


def _line_names(swept: dict[str, dict], setting: str) -> dict[str, str]:
    """For each agent, the settings other than ``setting`` in which some agents differ."""
    names = {}
    for agent, own in swept.items():
        differing = [
            str(value) if key == "algorithm" else f"{key} = {value}"
            for key, value in own.items()
            if key != setting and any(str(other.get(key)) != str(value) for other in swept.values())
        ]
        names[agent] = ", ".join(differing) or own["algorithm"]
    return names


def _by_episode(results: Comparison | Histories, metric: str) -> dict[str, NDArray]:
    """``(runs, episodes)`` for each label."""
    if isinstance(results, Comparison):
        if metric not in results.episode_metrics:
            known = ", ".join(results.episode_metrics) or "none without compare(episodes=...)"
            raise ValueError(f"{metric!r} is no figure of each episode; there are {known}")
        return {agent: results.values(agent, metric) for agent in results.agents}
    runs = {}
    for name, given in results.items() if isinstance(results, Mapping) else [("", results)]:
        histories = given if isinstance(given, Sequence) else [given]
        if not histories or not all(isinstance(history, History) for history in histories):
            raise TypeError("expected a comparison, or the history of agent.learn(episodes=...)")
        if len({len(history) for history in histories}) > 1:
            raise ValueError("histories can be averaged only if they have as many episodes")
        runs[name] = np.array([_recorded(history, metric) for history in histories])
    return runs


def _recorded(history: History, metric: str) -> NDArray:
    if metric not in EPISODE_METRICS:
        known = ", ".join(EPISODE_METRICS)
        raise ValueError(f"{metric!r} is no figure of each episode; there are {known}")
    if len(history) == 0:
        raise ValueError("this history has no episode: call learn(episodes=...)")
    values = episode_figure(history, metric)
    if np.isnan(values).all():
        keyword = "exact" if metric == "value_error" else "optimum"
        raise ValueError(f"this history has no {metric}: give learn() its `{keyword}`")
    return values


def _label(metric: str) -> str:
    return LABELS.get(metric, f"exact {metric.replace('_', ' ')}")


def _optimum(results: Comparison, metric: str) -> float | None:
    """The best that a metric can be on average, where that is not 0."""
    if metric == "episode_reward" and results.time_limit is None and results.gamma == 1:
        metric = "value"
    if metric in ("episode_reward", "episode_return"):
        return results.optimal_episode_return
    return results.optimal_value if metric == "value" else None


def _new_axes(names: Collection[str]) -> Axes:
    """Axes with room for a legend of these names."""
    width, height = 5.6, 4.8
    if len(names) >= MOST_LEGEND_ROWS:
        width += min(entry_width(names) / 72, 4)
    return panels(size=(width, height))[1]


def _draw(ax: Axes, curves: dict[str, tuple[NDArray, Interval]], optimum: float | None) -> None:
    """Draw each curve at its positions, the optimum, and a legend, which keeps earlier entries."""
    key: dict[str, Artist] = {}
    if (old := ax.get_legend()) is not None:
        entries = zip(old.get_texts(), old.legend_handles, strict=True)
        key = {text.get_text(): handle for text, handle in entries if handle is not None}
    for rank, (name, (at, curve)) in enumerate(curves.items()):
        line = _curve(ax, at, curve, rank)
        if name:
            label = literal(name, 60)
            key[f"{label} ({len(key) + 1})" if label in key else label] = line
    means = np.concatenate([curve.mean for _, curve in curves.values()])
    for infinity, marker in MARKERS.items():
        if infinity in means:
            key[f"{infinity:+}"] = Line2D([], [], color=MUTED, marker=marker, linestyle="none")
            ax.margins(y=0.1 + 0.06 * len(curves))  # to keep the marks clear of the curves
    if optimum is not None and np.isfinite(optimum):
        key.pop("optimum", None)  # so that it comes last
        key["optimum"] = ax.axhline(optimum, color=MUTED, linestyle="--")
    elif not np.isfinite(means).any():
        ax.set_yticks([])  # a scale would lend the infinite marks a size
    ax.grid(color=RULE, linewidth=0.5)
    if key:
        legend(ax, key)


def _curve(ax: Axes, at: NDArray, curve: Interval, rank: int) -> Line2D:
    """A mean within its band. Infinite means are marked on the edge, in a row for each rank."""
    mean, low, high = np.where(np.isfinite(curve), curve, np.nan)
    look: dict = {"marker": "o", "markersize": 3, "linewidth": 1.8}
    if len(at) > MOST_MARKED:
        look = {"linewidth": 1.3}
    (line,) = ax.plot(at, mean, linestyle=LINE_STYLES[rank // 10 % len(LINE_STYLES)], **look)
    ax.fill_between(at, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    inset = 0.02 + 0.03 * rank  # as a share of the height
    for infinity, marker in MARKERS.items():
        if len(x := at[curve.mean == infinity]):
            height = np.full(len(x), 1 - inset if infinity > 0 else inset)
            ax.plot(x, height, marker, color=line.get_color(), transform=ax.get_xaxis_transform())
    return line


def _spread_out(at: NDArray) -> bool:
    """Whether positions lie ever further apart, so that they call for a logarithmic axis."""
    gaps = np.diff(at)
    return bool(at[0] > 0 and len(gaps) > 1 and gaps[-1] > 10 * gaps[0])


def _logarithmic_for_losses(ax: Axes, means: NDArray) -> None:
    """Logarithmic where the losses span decades, but linear near 0, which they may reach."""
    losses = means[np.isfinite(means) & (means > 0)]
    if losses.size and losses.max() > 20 * losses.min():
        least = max(losses.min(), 1e-5 * losses.max())
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.4)
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.autoscale_view()


def _from_zero(ax: Axes, means: NDArray) -> None:
    if not (means < 0).any():
        ax.set_ylim(0, None if (np.isfinite(means) & (means > 0)).any() else 1)
        wider = TransformedBbox(Bbox.unit().padded(0.012), ax.transAxes)
        for line in ax.lines:
            line.set(clip_box=wider, in_layout=False)  # or a curve at 0 would be half hidden
