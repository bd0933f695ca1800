"""What a table was trained on, as a file keeps it, and whether it means the same elsewhere."""

import hashlib
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

from agents.core.problem import ProblemInfo
from agents.core.spaces import encoded, outline
from agents.core.wrapper_effects import BUILT_IN, WrapperRecord, layers
from mdp_envs import MDP
from mdp_envs.actions import actions_of, as_label


def describe(problem: ProblemInfo, wrappers: Sequence[WrapperRecord]) -> dict[str, Any]:
    """The spaces, wrappers and labels that give the rows and columns their meaning, as JSON."""
    env, mdp = problem.env, problem.inner_model
    bare_model = getattr(layers(env)[0], "mdp", None)
    shows_numbers = mdp is None or mdp.observations.are_state_numbers
    # An explored model numbers from 0 the actions of any space, and keeps them as its labels.
    is_numbered = bare_model is not None and env.action_space == layers(env)[0].action_space
    answers = bare_model.actions if bare_model and is_numbered else actions_of(env.action_space)
    return {
        "answers": _labels(tuple(map(as_label, answers))),
        "spaces": [outline(env.observation_space), outline(env.action_space)],
        "wrappers": [list(record) for record in wrappers],
        "explored_model": _digest(bare_model) if bare_model and bare_model.wrappers else None,
        # A model from MDP.from_env has the wrappers that it was explored through built in.
        "built_in_view": bare_model is not None and not bare_model.observations.are_state_numbers,
        "states": _labels(mdp.states if mdp else range(0)) if shows_numbers else None,
        "actions": _labels(mdp.actions if mdp else range(0)),
    }


def recorded_wrappers(saved: dict[str, Any], problem: ProblemInfo) -> tuple[WrapperRecord, ...]:
    """The wrappers that a file records, less those built into a model that is now read from a file.

    Such a model no longer lists its wrappers, but its numbers show that it is the same.
    """
    records = tuple(map(WrapperRecord._make, saved["wrappers"]))
    mdp, explored = getattr(layers(problem.env)[0], "mdp", None), saved.get("explored_model")
    if explored and mdp and mdp.is_stored and not mdp.wrappers and _digest(mdp) == explored:
        return tuple(record for record in records if record.sample != BUILT_IN)
    return records


def check(saved: dict[str, Any], here: dict[str, Any]) -> None:
    """Refuse a table that was trained on ``saved``, if it would be misread ``here``."""
    if (cause := _difference(saved, here)) is not None:
        raise ValueError(
            f"the agent was trained {cause}: pass an environment like that one, or "
            "strict=False to use its table as it is"
        )


def _difference(saved: dict[str, Any], here: dict[str, Any]) -> str | None:
    """Other rewards or dynamics are no difference: rows and columns still mean what they did."""
    ignored = {"rewards"}
    if saved["built_in_view"] or here["built_in_view"]:
        ignored |= {"observations", "anything"}
    records = (map(WrapperRecord._make, side["wrappers"]) for side in (saved, here))
    before, now = ([w for w in side if w.changes not in ignored] for side in records)
    if len(before) != len(now) or not all(map(WrapperRecord.matches, before, now)):
        return f"behind {_names(before)}, and this environment has {_names(now, unlike=before)}"
    compared = 1 if saved.get("answers") == here["answers"] else 2  # then the actions agree
    if saved["spaces"][:compared] != here["spaces"][:compared]:
        shapes = " and ".join(saved["spaces"]), " and ".join(here["spaces"])
        return "on spaces of the shapes {}, and these are {}".format(*shapes)
    for kind in ("states", "actions")[:compared]:
        if _are_renumbered(saved[kind], here[kind]):
            return f"where the {kind} are numbered in another order than here"
    return None


def _digest(mdp: MDP) -> str:
    P = mdp.sparse_P
    return hashlib.sha256(
        b"".join(a.astype(float).tobytes() for a in (P.indices, P.data, mdp.R))
    ).hexdigest()


def _names(records: list[WrapperRecord], unlike: Sequence[WrapperRecord] = ()) -> str:
    names = [name for name, _, _ in records]
    if names and names == [name for name, _, _ in unlike]:
        return "the same classes with other settings"
    return " and ".join(names) or "no wrapper that changes it"


def _labels(labels: Sequence[Hashable]) -> dict[str, Any] | None:
    """Digests of labels, in their order and as a set. Labels that a rule computes have none."""
    if isinstance(labels, range) and labels == range(len(labels)):
        return {"integers": True, "order": None, "set": None}
    if not isinstance(labels, tuple | range):
        return None
    integers = all(isinstance(label, Integral) for label in labels)
    if integers and tuple(labels) == tuple(range(len(labels))):
        return _labels(range(0))
    texts = [repr(label).encode() if isinstance(label, str) else encoded(label) for label in labels]
    order, as_set = (hashlib.sha256(b"\n".join(t)).hexdigest()[:16] for t in (texts, sorted(texts)))
    return {"integers": integers, "order": order, "set": as_set}


def _are_renumbered(saved: dict[str, Any] | None, here: dict[str, Any] | None) -> bool:
    if saved is None or here is None or saved["order"] == here["order"]:
        return False
    return saved["set"] == here["set"] or (saved["integers"] and here["integers"])
