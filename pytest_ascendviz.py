"""The options of ``pytest --ascendviz``, which runs a pyasc test suite on the model.

pytest imports this module at every start, in any project. So it stands outside the package, and
imports the package only when the flag is given.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ascendviz", "running pyasc kernels on a model of the chip")
    group.addoption(
        "--ascendviz",
        action="store_true",
        help="Run pyasc kernels on the model. A finding fails the test that caused it.",
    )
    group.addoption(
        "--ascendviz-chip",
        metavar="CHIP",
        help="910B1 to 910B4. By default, the tests' own set_platform decides.",
    )
    group.addoption(
        "--ascendviz-allow",
        action="append",
        default=[],
        metavar="KIND",
        help="Count this kind of problem, but do not fail on it. Repeat it for more kinds.",
    )


@pytest.hookimpl(tryfirst=True)  # a conftest.py may import asc
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if options.ascendviz:
        from ascendviz.scripts.plugin import install

        install(early_config, options.ascendviz_chip, options.ascendviz_allow)
