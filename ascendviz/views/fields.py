"""One box of a playground: what it shows, and how the text in it becomes a value."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")  # the lessons print 75,003
_BETWEEN_NUMBERS = re.compile(r"[\s,×*]+|(?<!\b0)x")  # but not the x of 0xFF


class Field:
    """An argument of a playground's picture.

    >>> Field("shape", range(1, 65), examples=[(20, 40)]).read("16 x 32")
    (16, 32)
    >>> Field("cores", range(1, 49), examples=[4]).read("50")
    Traceback (most recent call last):
    ValueError: cores is 50, but here it must be from 1 to 48.
    """

    def __init__(self, name: str, allowed: Sequence[Any], examples: Sequence[Any]) -> None:
        self.name, self.allowed, self.example = name, allowed, examples[0]
        self.counts = sorted({len(value) for value in examples if isinstance(value, tuple)})
        self._width = max(len(self.text(value)) for value in examples)
        for value in examples:
            self.read(self.text(value))  # so that an example can also be typed

    def text(self, value: Any) -> str:
        """`value`, as the box shows it."""
        if isinstance(value, tuple) and isinstance(self.allowed, range):
            return ", ".join(map(str, value))
        return str(value)

    def read(self, text: str) -> Any:
        """The value that `text` stands for. If it is not allowed, a ValueError says why."""
        if not isinstance(self.allowed, range):
            return self._choice(text)
        text = unicodedata.normalize("NFKC", text).strip()  # for full-width commas and digits
        if self.counts:
            return self._numbers(text, self.allowed)
        digits = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text
        number = _whole_number(digits)
        if number is None:
            raise self._not_understood(text, "a whole number")
        if number not in self.allowed:
            raise ValueError(f"{self.name} is {number:,}, but here it must be {_in(self.allowed)}.")
        return number

    def _choice(self, text: str) -> Any:
        choices = {self.text(value): value for value in self.allowed}
        if text not in choices:
            raise ValueError(f"{self.name} is {text}, which is not one of {', '.join(choices)}.")
        return choices[text]

    def _numbers(self, text: str, allowed: range) -> tuple[int, ...]:
        parts = [part for part in _BETWEEN_NUMBERS.split(text.strip("()[]")) if part]
        numbers = [number for part in parts if (number := _whole_number(part)) is not None]
        if len(numbers) != len(parts) or len(numbers) not in self.counts:
            raise self._not_understood(text, f"{' or '.join(map(str, self.counts))} whole numbers")
        for number in numbers:
            if number not in allowed:
                raise ValueError(
                    f"{self.name} has a {number:,}, but here each number must be {_in(allowed)}."
                )
        return tuple(numbers)

    def _not_understood(self, text: str, wanted: str) -> ValueError:
        given = f'"{text}"' if text else "empty"
        example = self.text(self.example)
        return ValueError(f"{self.name} is {given}, but it must be {wanted}, such as {example}.")

    def box(self) -> Any:
        """The widget: a menu for a list, and a line of text for a range."""
        import ipywidgets

        look = {"description": self.name, "style": {"description_width": "initial"}}
        layout = {"margin": "2px 16px 2px 2px"}
        if not isinstance(self.allowed, range):
            options = [self.text(value) for value in self.allowed]
            return ipywidgets.Dropdown(options=options, layout={**layout, "width": "auto"}, **look)
        characters = len(self.name) + max(self._width, 5) + 6
        layout["width"] = f"{characters}ch"
        return ipywidgets.Text(continuous_update=False, layout=layout, **look)


def _whole_number(text: str) -> int | None:
    is_decimal = not text.lower().startswith(("0x", "0b"))
    try:
        return int(text, 10 if is_decimal else 0)
    except ValueError:
        return None


def _in(allowed: range) -> str:
    limits = f"from {allowed[0]:,} to {allowed[-1]:,}"
    return limits if allowed.step == 1 else f"{limits}, in steps of {allowed.step:,}"
