"""A picture with a box for each of its arguments, into which a learner types their own values."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from ascendviz.model.run import KernelError
from ascendviz.views.explore import Explorer
from ascendviz.views.fields import Field
from ascendviz.views.notebook import Still

Example = Mapping[str, Any]
HOW_TO_TYPE = "Type your own values into the boxes, and press Enter."
OWN_VALUES = "your own values"
WHERE_TO_TYPE = "In JupyterLab you can also type your own {names}."
SHOWN_IN_FULL = ValueError, KernelError  # their messages are written for the learner
# A refusal takes the place of the hint, so the picture does not move. It fades, since it is of
# the earlier values. A menu gets the browser's arrow, because ipywidgets' is black in any theme.
_STYLE = """<style>
.ascendviz-playground .widget-html-content {line-height: 1.4; padding: 2px 0; max-width: 60em}
.ascendviz-playground .widget-html:has(> .widget-html-content:empty) {display: none}
.ascendviz-refused .ascendviz-hint {display: none}
.ascendviz-playground [role=alert] {color: var(--jp-error-color1); white-space: pre-wrap}
.ascendviz-playground .widget-dropdown > select {appearance: auto; background-image: none}
.ascendviz-refused .widget-image {opacity: 0.25}
</style>"""


class Playground(Explorer):
    """What `playground` returns: a slider over examples, which fills the boxes."""

    def __init__(
        self,
        draw: Callable[..., Figure],
        examples: dict[str, Example],
        label: str,
        first: int,
        fields: list[Field],
    ) -> None:
        self.fields = fields
        self.boxes: dict[str, Any] = {}
        self._is_filling = False
        super().__init__(draw, examples, label, first)

    def _figure(self, value: Example) -> Figure:
        return self._draw(**value)

    def _widget(self) -> Any:
        import ipywidgets

        widget = super()._widget()
        self.boxes = {field.name: field.box() for field in self.fields}
        self.message = ipywidgets.HTML()
        self._fill(self._first)
        for box in self.boxes.values():
            box.observe(self._show_typed, "value")
        row = ipywidgets.Box(list(self.boxes.values()), layout={"flex_flow": "row wrap"})
        slider, image = widget.children
        hint = ipywidgets.HTML(HOW_TO_TYPE + _STYLE).add_class("ascendviz-hint")
        widget.children = slider, row, hint, self.message, image
        return widget.add_class("ascendviz-playground")

    def _show_stop(self, index: int) -> None:
        self._fill(index)
        self._complain("")
        super()._show_stop(index)

    def _fill(self, index: int) -> None:
        self._is_filling = True  # or each box would draw a picture of values that are half set
        for field in self.fields:
            self.boxes[field.name].value = field.text(self._values[index][field.name])
        self._is_filling = False

    def _show_typed(self, _: object) -> None:
        if self._is_filling:
            return
        self.readout.value = OWN_VALUES
        try:
            values = {field.name: field.read(self.boxes[field.name].value) for field in self.fields}
            self.image.value = Still.of(self._figure(values)).png
        except SHOWN_IN_FULL as error:
            self._complain(str(error))
        except Exception as error:  # JupyterLab would hide it in its log
            self._complain(f"These values could not be drawn. {type(error).__name__}: {error}")
        else:
            self._complain("")

    def _complain(self, sentence: str) -> None:
        """Shows what is wrong, or that nothing is."""
        self.message.value = f'<div role="alert">{html.escape(sentence)}</div>' if sentence else ""
        if sentence:
            self.widget.add_class("ascendviz-refused")
        else:
            self.widget.remove_class("ascendviz-refused")

    def _page(self) -> str:
        *others, last = (field.name for field in self.fields)
        names = f"{', '.join(others)} and {last}" if others else last
        return f"{super()._page()}<p><em>{html.escape(WHERE_TO_TYPE.format(names=names))}</em></p>"

    def __repr__(self) -> str:
        return f"<control: a playground for {', '.join(field.name for field in self.fields)}>"


def playground(
    draw: Callable[..., Figure],
    examples: Iterable[Example] | Mapping[str, Example],
    allowed: Mapping[str, Sequence[Any]],
    label: str = "example",
    start: int = 0,
) -> Playground:
    """Shows ``draw(**values)``, with a slider over `examples` and a box to type each value into.

    A value that is not allowed gets a sentence in place of a picture, and so does a `ValueError`
    or a `KernelError` from `draw`. A page with no Python behind it shows only the examples.
    Like `explore`, it sees the notebook's variables as they were when it was called.

    :param examples: dictionaries of `draw`'s arguments, or a mapping from names to them.
    :param allowed: for each argument, a `range` or a list. A list makes a menu. A range makes a
        box for a whole number or, if the examples give a tuple, for as many numbers as that has.
    :param start: the place among the examples of the one to show first.
    """
    if isinstance(examples, Mapping):
        named = {str(name): example for name, example in examples.items()}
    else:
        named = {_name_of(example): example for example in examples}
    if not named:
        raise ValueError("playground needs at least one example.")
    if start not in range(len(named)):
        raise ValueError(f"start is {start!r}, but the examples are 0 to {len(named) - 1}.")
    for name, example in named.items():
        if set(example) != set(allowed):
            raise ValueError(
                f"The example {name!r} gives {', '.join(example)}, "
                f"but `allowed` names {', '.join(allowed)}."
            )
    fields = [
        Field(name, values, [example[name] for example in named.values()])
        for name, values in allowed.items()
    ]
    return Playground(draw, named, label, start, fields)


def _name_of(example: Example) -> str:
    return ", ".join(f"{name} = {value}" for name, value in example.items())
