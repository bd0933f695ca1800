"""A state that has no picture of its own, as a card with words on it."""

import textwrap

from mdp_envs.labels import Picture
from mdp_envs.pictures.canvas import Canvas

WIDTH, HEIGHT, LINE = 480, 240, 30  # pixels


def picture_of_words(words: str) -> Picture:
    canvas, lines = Canvas(WIDTH, HEIGHT), textwrap.wrap(words, 40, max_lines=7)
    for i, line in enumerate(lines):
        y = HEIGHT / 2 + LINE * (i - (len(lines) - 1) / 2)
        canvas.write((WIDTH / 2, y), line, 20, room=WIDTH - 10)
    return canvas.pixels()
