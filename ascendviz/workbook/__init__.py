"""What the lessons use besides the model: computed prose, source listings and exercises."""

from ascendviz._support.words import plural
from ascendviz.workbook.course import course_map
from ascendviz.workbook.devices import mismatches_drawn
from ascendviz.workbook.exercises import check
from ascendviz.workbook.peek import peek
from ascendviz.workbook.prose import say, source, table

__all__ = ["check", "course_map", "mismatches_drawn", "peek", "plural", "say", "source", "table"]
