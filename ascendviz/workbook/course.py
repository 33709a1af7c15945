"""The map of the course, read from the lessons themselves."""

import re

from ascendviz import ops
from ascendviz.workbook import lessons
from ascendviz.workbook.prose import Prose, table

# The operators' lessons read upstream's C++, so these two come sooner than their numbers say.
READ_AFTER = {"14": "03", "15": "09"}


def course_map() -> Prose:
    """A table of every lesson and its opening question, in the order in which to read them."""
    rows = []
    for name in sorted(lessons.shipped(), key=_place):
        number, _, subject = name.partition("_")
        opening = lessons.read(lessons.shipped()[name]).cells[0].source
        if not (found := re.match(r"# (.*?)\n+\*\*(.*?)\*\*", opening, re.S)):
            raise ValueError(f"{name} must open with its title, and then its question in bold.")
        title, question = found.groups()
        title = f"**{title}**" if hasattr(ops, subject) else title
        rows.append([number, f"[{title}]({name}.ipynb)", " ".join(question.split())])
    return table(["", "Lesson", "The question it answers"], rows)


def _place(name: str) -> tuple[str, str]:
    number = name[:2]
    return READ_AFTER.get(number, number), number
