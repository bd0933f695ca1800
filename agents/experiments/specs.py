"""The agents of an experiment: names, classes and factories, all brought to one form."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from agents import checks, registry, sb3
from agents.core.horizons import training_gamma
from agents.core.learner import Learner
from agents.experiments.parameter_sweeps import Variant, label_of
from agents.experiments.training_functions import is_training_function
from agents.reading.trained import SIGNATURE
from mdp_envs import MDP

Factory = Callable[..., Any]  # factory(env, seed=seed) returns an agent with learn(steps)
Agent = str | Factory | Variant
Agents = Agent | Mapping[str, Agent] | Iterable[Agent | Mapping[str, Agent]]


class AgentSpec(NamedTuple):
    """How to make one agent. A user's own factory is neither tabular nor deep."""

    factory: Factory
    is_tabular: bool = False
    is_deep: bool = False
    runs_alone: bool = True  # no other run shares its process at the same time
    gamma: float | None = None  # for a training function, which takes the place of the factory


def specs_of(agents: Mapping[str, Agent], problem: MDP) -> dict[str, AgentSpec]:
    """Each agent under its label. Those that we know get the discount that suits ``problem``."""
    gamma = training_gamma(problem)
    specs = {label: _spec(agent, problem, gamma) for label, agent in agents.items()}
    # Any other agent uses the global generators, or is watched for draws from any generator.
    runs_alone = not all(spec.is_tabular for spec in specs.values())
    return {label: spec._replace(runs_alone=runs_alone) for label, spec in specs.items()}


def labelled(agents: Agents) -> dict[str, Agent]:
    """Each agent under its label, from one agent, a dict, or a list of those."""
    is_list = isinstance(agents, Iterable) and not isinstance(agents, str | Mapping | Variant)
    listed: Any = agents if is_list else [agents]
    pairs = []
    for item in listed:
        if isinstance(item, Mapping):
            pairs += [(str(label), agent) for label, agent in item.items()]
        else:
            pairs.append((item.algorithm if isinstance(item, Variant) else label_of(item), item))
    if not pairs:
        raise ValueError("there are no agents to compare")
    if len(dict(pairs)) < len(pairs):
        labels = [label for label, _ in pairs]
        raise ValueError(f"agents need different labels, not {labels}: pass them in a dict")
    return dict(pairs)


def _spec(agent: Agent, problem: MDP, gamma: float) -> AgentSpec:
    if isinstance(agent, Variant):
        agent = agent.factory
    if isinstance(agent, str):
        agent = partial(registry.make, agent)
    if not callable(agent):
        raise TypeError(
            f"every seed needs a new agent, so pass a name, a class or a function "
            f"factory(env, seed) or {SIGNATURE}, not {agent!r}"
        )
    factory: Any = agent if isinstance(agent, partial) else partial(agent)
    if sb3.is_algorithm(factory.func) and not factory.args:
        factory = partial(registry.make, factory.func, **factory.keywords)

    if factory.func is registry.make and factory.args:
        name = registry.name_of(factory.args[0])
        registry.check_fit(name, problem)
        learner = registry.TABULAR.get(name)
    elif isinstance(factory.func, type) and issubclass(factory.func, Learner):
        learner = factory.func
    elif is_training_function(agent):
        if problem.is_game:
            raise checks.game_refusal(label_of(agent))
        return AgentSpec(agent, gamma=gamma)
    else:
        return AgentSpec(agent)
    if "gamma" not in factory.keywords:
        evaluates = learner is not None and learner.evaluates_policy
        factory = partial(factory, gamma=problem.gamma if evaluates else gamma)
    return AgentSpec(factory, is_tabular=learner is not None, is_deep=learner is None)
