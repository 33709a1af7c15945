"""Sphinx settings. `ascendviz site` adds the executed lessons, as lessons/*.ipynb."""

from pathlib import Path

from ipython_pygments_lexers import IPython3Lexer
from pygments.lexers.c_cpp import CppLexer
from pygments.token import Comment

project = html_title = "ascendviz"
copyright = "The ascendviz contributors. Not affiliated with Huawei"
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx_copybutton",
    "sphinx-mathjax-offline",
    "ascendviz.workbook.site_search",
]
exclude_patterns = ["downloads"]
copybutton_exclude = ".linenos, .gp"  # line numbers and prompts
mathjax3_config = {"options": {"enableMenu": False}}  # its other renderers are not shipped
myst_enable_extensions = ["dollarmath", "deflist"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_number_source_lines = True  # findings cite lines
nb_render_markdown_format = "myst"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
default_role = "literal"
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["site.css", "dark.css"]
html_copy_source = False
html_show_search_summary = False  # it needs fetch(), which file:// forbids
html_search_scorer = str(Path(__file__).with_name("search_scorer.js"))


def _skip_bare_fields(app, what, name, member, skip, options):
    """The language's signatures already list their fields, and their slots are private."""
    is_field = type(member).__name__ in ("_tuplegetter", "member_descriptor")
    return skip or (is_field and bool(options.undoc_members))


class _CellLexer(IPython3Lexer):
    """A lesson's cell: Python, or C++ under the %%ascendc magic."""

    def get_tokens_unprocessed(self, text, stack=("root",)):
        if not text.startswith("%%ascendc"):
            yield from super().get_tokens_unprocessed(text, stack)
            return
        magic, newline, code = text.partition("\n")
        yield 0, Comment.Preproc, magic + newline
        for index, kind, token in CppLexer().get_tokens_unprocessed(code):
            yield len(magic + newline) + index, kind, token


def setup(app):
    app.add_lexer("ipython3", _CellLexer)
    app.connect("autodoc-skip-member", _skip_bare_fields)
