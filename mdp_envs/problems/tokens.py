"""A language model's task as an MDP: a state is a prompt and the tokens written so far.

An action appends a token, and a policy is a language model. The response is complete at the end
token, or when it runs out of length, and only then is it rewarded. Every complete response has a
terminal state of its own, so a policy's distribution over responses is exact.

By default the prompt is a number, and a verifier pays 1 if the digits written add up to it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdp_envs import checks
from mdp_envs.labels import Labels, Picture
from mdp_envs.model import MDP
from mdp_envs.options import check_int
from mdp_envs.rounding import without_remainders

END = "<end>"
MAX_PAIRS = 50_000_000

Tokens = tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Labels):
    """The states of the token MDP, labelled by their text, as ``"6: 1 2 3 <end>"``.

    Each prompt has ``size`` states in a row, so state ``s`` is prompt ``s // size``'s. They begin
    with the ``unfinished`` prefixes, shortest first. Then come the responses that ran out of
    length, and then those with an end token. An action always leads to a higher number.
    """

    prompts: tuple[str, ...]
    vocabulary: Tokens  # without the end token, which is the last action
    length: int

    @property
    def unfinished(self) -> int:
        """The number of prefixes, for one prompt, after which another token is written."""
        V = len(self.vocabulary)
        return (V**self.length - 1) // (V - 1) if V > 1 else self.length

    @property
    def size(self) -> int:
        """The number of states for one prompt."""
        return 1 + self.unfinished * (len(self.vocabulary) + 1)

    def __len__(self) -> int:
        return len(self.prompts) * self.size

    def decode(self, state: int) -> tuple[str, Tokens]:
        """The prompt of a state, and the tokens written so far."""
        prompt, node = divmod(check_int("state", state, 0, len(self) - 1), self.size)
        backward = []
        if node >= self.size - self.unfinished:
            node -= self.size - self.unfinished
            backward.append(END)
        while node:
            node, token = divmod(node - 1, len(self.vocabulary))
            backward.append(self.vocabulary[token])
        return self.prompts[prompt], tuple(reversed(backward))

    def encode(self, prompt: str, tokens: Sequence[str] = ()) -> int:
        """The state reached by writing ``tokens`` after ``prompt``."""
        if prompt not in self.prompts:
            raise ValueError(f"{prompt!r} is not one of the prompts")
        node = 0
        for token in tokens:
            if node >= self.unfinished or token not in (*self.vocabulary, END):
                raise ValueError(f"{token!r} is not a token, or the response is complete before it")
            node = int(self.children(np.array([node]))[0, (*self.vocabulary, END).index(token)])
        return self.prompts.index(prompt) * self.size + node

    def children(self, nodes: NDArray) -> NDArray:
        """``(len(nodes), A)``: where each token leads, within one prompt's states."""
        V = len(self.vocabulary)
        written = V * nodes[:, None] + 1 + np.arange(V)
        return np.column_stack([written, self.size - self.unfinished + nodes])

    def prefixes(self, longest: int) -> Iterator[Tokens]:
        """Every sequence of up to ``longest`` tokens, in the order of their states."""
        for n in range(longest + 1):
            yield from product(self.vocabulary, repeat=n)

    def label(self, state: int) -> str:
        prompt, tokens = self.decode(state)
        return " ".join([f"{prompt}:", *tokens])

    def text(self, state: int) -> str:
        return self.label(state) + " _" * (state % self.size < self.unfinished) + "\n"

    def picture(self, state: int) -> Picture:
        from mdp_envs.pictures.tokens import tokens_picture

        complete = state % self.size >= self.unfinished
        return tokens_picture(*self.decode(state), (*self.vocabulary, END), self.length, complete)


def tokens(
    *,
    vocabulary: Sequence[str] = ("1", "2", "3"),
    length: int = 5,
    prompts: Sequence[str] = ("1", "7", "10", "12"),
    reward: Callable[[str, Tokens], float] | None = None,
    reference: Callable[[str, Tokens], ArrayLike] | ArrayLike | None = None,
    gamma: float = 1.0,
) -> MDP:
    """The full tree of responses of up to ``length`` tokens, the end token included.

    A prompt is drawn uniformly. ``reward(prompt, tokens)`` scores a complete response, given
    without its end token. ``reference`` is the policy that KL is measured from: weights for the
    vocabulary and then the end token, or a function ``(prompt, tokens)`` that returns them.
    They are scaled to sum to 1. The default is a weak model, which likes the first tokens best
    and tends to stop once the sum is reached.

    >>> mdp = tokens()
    >>> mdp.states[mdp.states.encode("7", ["3", "3", "1", "<end>"])]
    '7: 3 3 1 <end>'
    """
    length = check_int("length", length, 1, 1_000)
    tree = Tree(_words("prompts", prompts), _words("vocabulary", vocabulary), length)
    if END in tree.vocabulary:
        raise ValueError(f"leave {END!r} out of the vocabulary: it is added as the last action")
    S, A, live = len(tree.prompts) * tree.size, len(tree.vocabulary) + 1, tree.unfinished
    if S * A > MAX_PAIRS:
        raise ValueError(
            f"the tree would have {Decimal(S):.3g} states of {A} actions, and the limit is "
            f"{MAX_PAIRS:,} pairs: use a smaller length or vocabulary, or fewer prompts"
        )

    # For each prompt and each sequence of tokens: its reward, were the response to stop there.
    if reward is None:
        missing = _still_to_add(tree)
        scores, satisfied = (missing == 0).astype(float), missing[:, :live] <= 0
    else:
        scores = _tabulated("reward", reward, tree, length, ())
        satisfied = np.zeros((len(scores), live), dtype=bool)
    on_entering = np.hstack([np.zeros((len(scores), live)), scores[:, live:], scores[:, :live]])

    roots = np.arange(0, S, tree.size)[:, None, None]
    nodes = np.arange(live)
    after = roots + tree.children(nodes)
    return MDP.from_outcomes(
        (S, A),
        roots + nodes[:, None],
        np.arange(A),
        after,
        1.0,
        on_entering.ravel()[after],
        gamma=gamma,
        initial=(np.arange(S) % tree.size == 0) / len(tree.prompts),
        terminal=np.arange(S) % tree.size >= live,
        reference=_reference(reference, tree, satisfied),
        states=tree,
        actions=(*tree.vocabulary, END),
    )


def _still_to_add(tree: Tree) -> NDArray:
    """The default task: each prompt's number, less the sum of each sequence of tokens."""
    try:
        targets, digits = (np.array(words, dtype=int) for words in (tree.prompts, tree.vocabulary))
    except (ValueError, OverflowError):
        raise ValueError(
            "the default reward adds up tokens, so prompts and vocabulary must be whole numbers; "
            "for others, pass reward=lambda prompt, tokens: ..."
        ) from None
    sums = [np.zeros(1, dtype=int)]
    for _ in range(tree.length):
        sums.append(np.add.outer(sums[-1], digits).ravel())
    return targets[:, None] - np.concatenate(sums)


def _reference(given: Callable | ArrayLike | None, tree: Tree, satisfied: NDArray) -> NDArray:
    """``(S, A)`` probabilities. They are uniform once a response is complete."""
    A = len(tree.vocabulary) + 1
    if given is None:
        zipf = 1 / np.arange(1, A)
        stop = np.where(satisfied, 0.8, 0.1)[..., None]
        weights = np.concatenate([(1 - stop) * zipf / zipf.sum(), stop], axis=-1)
    elif callable(given):
        weights = _tabulated("reference", given, tree, tree.length - 1, (A,))
    else:
        weights = checks.numbers("reference, with the end token's weight last,", given, (A,))
    by_prompt = np.ones((len(tree.prompts), tree.size, A))
    by_prompt[:, : tree.unfinished] = weights
    table = by_prompt.reshape(-1, A)
    table = without_remainders(table, total=table.max(axis=1, keepdims=True))
    totals = table.sum(axis=1)
    if not (valid := (table >= 0).all(axis=1) & (totals > 0) & (totals < np.inf)).all():
        raise ValueError(
            f"after {tree[int(np.argmin(valid))]!r}, the reference's weights must be finite, "
            "not negative and not all 0"
        )
    return table / totals[:, None]


def _tabulated(name: str, function: Callable, tree: Tree, longest: int, shape: tuple) -> NDArray:
    """A user's function, for each prompt and each sequence of up to ``longest`` tokens."""
    if not callable(function):
        raise TypeError(f"{name} must be a function of (prompt, tokens), not {function!r}")

    def call(prompt: str, words: Tokens) -> Any:
        try:
            return function(prompt, words)
        except Exception as error:
            error.add_note(
                f"It came from {name}({prompt!r}, {words!r}): {name} is given one prompt and a "
                "tuple of tokens, which may be empty. A reward function in TRL's form goes to its "
                "trainer instead, which agents.language.hf.ExactMetrics(trainer) measures."
            )
            raise

    results = [[call(x, y) for y in tree.prefixes(longest)] for x in tree.prompts]
    table = checks.numbers(f"what {name} returns", results)
    if table.shape[2:] != shape:
        wanted = f"{shape[0]} weights, the end token's last" if shape else "one number"
        raise ValueError(f"{name} must return {wanted}, not shape {table.shape[2:]}")
    return table


def _words(name: str, given: Sequence[str]) -> tuple[str, ...]:
    if isinstance(given, str) or not isinstance(given, Sequence | np.ndarray):
        raise TypeError(f"{name} must be a list of strings, not {given!r}")
    words = tuple(map(str, given))
    if not words or len(set(words)) < len(words):
        raise ValueError(f"{name} must have at least one entry, and none twice")
    return words
