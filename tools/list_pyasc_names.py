"""Write data/pyasc_names.json. Run it with the Python of an environment that has pyasc."""

import importlib
import importlib.metadata
import json
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests" / "pyasc"))


def listing():
    describe_module = importlib.import_module("describe_api").describe_module
    names = {}
    for name, description in sorted(describe_module(importlib.import_module("asc")).items()):
        parameters = [parameter for form in description.get("forms", []) for parameter in form]
        names[name] = sorted({keyword for keyword, kind, _ in parameters if "VAR_" not in kind})
    about = f"The public names of pyasc {importlib.metadata.version('pyasc')}, with their keywords."
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(names[name])}" for name in names)
    return f'{{\n "about": {json.dumps(about)},\n "names": {{\n{lines}\n }}\n}}\n'


if __name__ == "__main__":
    path = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "data" / "pyasc_names.json"
    path.write_text(listing())
