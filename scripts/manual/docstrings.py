"""Griffe extensions that fit docstrings, which are written for ``help()``, to Markdown."""

import re
from typing import Any

import griffe

DOCTEST = re.compile(r"(?m)^(?P<indent> *)>>> .*(\n(?P=indent).*\S.*)*")  # up to an empty line


class FenceDoctests(griffe.Extension):
    """Shows doctests as code. Markdown would take ``>>>`` for a quotation."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            text = DOCTEST.sub(r"\n\g<indent>```pycon\n\g<0>\n\g<indent>```", obj.docstring.value)
            obj.docstring.value = re.sub(r"(?m)^(Examples?:\n)\n", r"\1", text)


class DescribeFields(griffe.Extension):
    """Takes the comment after a field or a constant as its docstring."""

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        comment = attr.lines[-1].partition("  # ")[2] if attr.lines else ""
        if comment and not attr.docstring and not comment.startswith(("type:", "noqa")):
            attr.docstring = griffe.Docstring(comment, parent=attr)
