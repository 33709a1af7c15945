"""The workbook's defaults for JupyterLab. A user's own settings still come first."""

import os
from pathlib import Path

# It turns line numbers on, since findings cite lines, and the question about news off.
CONFIG = Path(__file__).with_name("jupyter")


def lab_environment() -> dict[str, str]:
    """The environment in which JupyterLab finds the workbook's defaults."""
    folders = [os.environ.get("JUPYTER_CONFIG_PATH"), str(CONFIG)]
    return os.environ | {"JUPYTER_CONFIG_PATH": os.pathsep.join(filter(None, folders))}
