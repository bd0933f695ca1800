"""Gymnasium's Blackjack, whose dealer can draw in too many ways to list them one by one.

The deck is infinite, so the dealer's hidden card may as well be drawn when it is turned over.
That also keeps it out of the state, where it would let the optimum see it. Hands that the rules
cannot tell apart are replaced by one of them. The scoring is the environment's own.
"""

from collections import defaultdict
from collections.abc import Hashable
from functools import cache
from typing import Any

from gymnasium.envs.toy_text import BlackjackEnv, blackjack

from mdp_envs.actions import NamedAction
from mdp_envs.simulators.simulator import Simulator, State

Hand = tuple[int, ...]

CHANCES = {card: blackjack.deck.count(card) / len(blackjack.deck) for card in blackjack.deck}


class Move(NamedAction):
    stick = 0
    hit = 1


def _worth(hand: Hand) -> Hashable:
    """All that the rules ask about a hand of two or more cards."""
    cards = list(hand)
    return blackjack.sum_hand(cards), blackjack.usable_ace(cards), blackjack.is_natural(cards)


@cache
def _typical_hands() -> dict[Hashable, Hand]:
    """The shortest hand of each worth."""
    typical: dict[Hashable, Hand] = {}
    hands: list[Hand] = [(first, second) for first in CHANCES for second in CHANCES]
    for hand in hands:
        if typical.setdefault(_worth(hand), hand) is hand and not blackjack.is_bust(list(hand)):
            hands += [(*hand, card) for card in CHANCES]
    return typical


@cache
def _after_drawing(hand: Hand, until: int) -> dict[Hand, float]:
    """The chance of each typical hand, once this one has two cards and is worth ``until``."""
    if len(hand) >= 2 and blackjack.sum_hand(list(hand)) >= until:
        return {hand: 1.0}
    chances: dict[Hand, float] = defaultdict(float)
    for card, chance in CHANCES.items():
        longer = _typical_hands()[_worth((*hand, card))] if hand else (card,)
        for final, share in _after_drawing(longer, until).items():
            chances[final] += chance * share
    return chances


class DeferredBlackjack(BlackjackEnv):
    """The same game, with one draw for each hand."""

    dealer_top_card_suit = "S"

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        if seed is None:
            self.dealer = list(self._draw({(card,): chance for card, chance in CHANCES.items()}))
            self.player = list(self._draw(_after_drawing((), 0)))
        else:
            super().reset(seed=seed)  # the seed fixes the hidden card too
        self.dealer_top_card_value_str = {1: "A", 10: "K"}.get(self.dealer[0], str(self.dealer[0]))
        return self._get_obs(), {}

    def step(self, action: Any) -> tuple:
        dealt = self.dealer
        if not action:
            self.dealer = list(self._draw(_after_drawing(tuple(dealt), 17)))
        _, *rest = super().step(action)
        self.dealer, self.player = dealt, list(_typical_hands()[_worth(tuple(self.player))])
        return self._get_obs(), *rest

    def _draw(self, chances: dict[Hand, float]) -> Hand:
        return list(chances)[self.np_random.choice(len(chances), p=list(chances.values()))]


class BlackjackSimulator(Simulator):
    may_grow = False

    def prepare(self) -> None:
        self.inner.__class__ = DeferredBlackjack
        self.name_actions(Move)
        super().prepare()

    def describe(self, state: State) -> str:
        hands = dict(self.values(state.snapshot))
        player, dealer = hands["player"], hands["dealer"]
        kind = (
            "natural " if blackjack.is_natural(player) else "soft " * blackjack.usable_ace(player)
        )
        hidden = "".join(f" and {card}" for card in dealer[1:])
        return f"{kind}{blackjack.sum_hand(player)} against {dealer[0]}{hidden}"
