"""Telling a real name that the model lacks from a mistake, with a list of pyasc's names."""

import difflib
import re
from functools import cache

from ascendviz.model.findings import BadArgument, NotModelled
from ascendviz.resources import read_data


@cache
def _keywords_by_name() -> dict[str, list[str]]:
    """Each public name of pyasc, such as "TQue.enque", with the keywords that it takes."""
    names: dict[str, list[str]] = read_data("pyasc_names.json")["names"]
    return {name.removeprefix("adv."): keywords for name, keywords in names.items()}


def methods() -> list[tuple[str, str]]:
    """Each class of pyasc with each of its public attributes, such as ("TQue", "enque")."""
    names = (name.partition(".") for name in _keywords_by_name())
    return [(owner, method) for owner, _, method in names if method]


def missing_attribute(owner: str, name: str) -> NotModelled | BadArgument:
    """What to raise for ``owner.name``. The owner is ``asc``, ``asc.adv`` or a class."""
    prefix = "" if owner.startswith("asc") else f"{owner}."
    if prefix + name in _keywords_by_name():
        return NotModelled(f"{owner}.{name} is not modelled.", name=name)
    inside = (
        known.removeprefix(prefix) for known in _keywords_by_name() if known.startswith(prefix)
    )
    siblings = [known for known in inside if "." not in known]
    return BadArgument(f"There is no such name as {owner}.{name}.", _suggestion(name, siblings))


def wrong_keyword(error: TypeError) -> NotModelled | BadArgument | None:
    """What to raise if `error` is Python's complaint about a keyword of one of our calls."""
    found = re.match(r"([\w.]+)\(\) got an unexpected keyword argument '(\w+)'", str(error))
    if found is None:
        return None
    call = found[1].replace(".__new__", ".__init__")
    return unknown_keyword(call, found[2]) if call in _keywords_by_name() else None


def unknown_keyword(call: str, keyword: str) -> NotModelled | BadArgument:
    """What to raise for a keyword that our form of a call does not take."""
    keywords, name = _keywords_by_name().get(call, []), call.removesuffix(".__init__")
    if keyword in keywords:
        return NotModelled(f"The argument {keyword} of {name} is not modelled.")
    return BadArgument(f"`{name}` has no argument `{keyword}`.", _suggestion(keyword, keywords))


def _suggestion(name: str, known: list[str]) -> str:
    return "".join(f"Did you mean {near}?" for near in difflib.get_close_matches(name, known, 1))
