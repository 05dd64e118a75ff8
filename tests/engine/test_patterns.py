"""Debian 12 has Python 3.11.2, where `(?:ab?c)*+` keeps what its last, failed try consumed.

That hid every `$$` formula. `(?>ab?c)*+` means the same, and is right in every version.
"""

import pkgutil
import re
from importlib import import_module
from re import _parser

import pytest

import pagemill.engine

SAFE = {"ATOMIC_GROUP", "LITERAL", "NOT_LITERAL", "IN", "ANY"}


def is_safe(node):
    if isinstance(node, tuple) and node and str(node[0]) == "POSSESSIVE_REPEAT":
        body = node[1][2]
        return len(body) == 1 and str(body[0][0]) in SAFE and is_safe(body)
    return not isinstance(node, tuple | list | _parser.SubPattern) or all(map(is_safe, node))


@pytest.mark.parametrize(
    ("pattern", "safe"), [("(?>ab?c)*+", True), ("x|([ab]++)", True), ("x|((?:ab?c)*+)", False)]
)
def test_the_check_tells_them_apart(pattern, safe):
    assert is_safe(_parser.parse(pattern)) == safe


def test_a_possessive_repeat_holds_one_character_or_an_atomic_group():
    modules = pkgutil.walk_packages(pagemill.engine.__path__, "pagemill.engine.")
    values = (value for each in modules for value in vars(import_module(each.name)).values())
    patterns = {each for each in values if isinstance(each, re.Pattern)}
    assert len(patterns) > 100
    assert [each for each in patterns if not is_safe(_parser.parse(each.pattern, each.flags))] == []
