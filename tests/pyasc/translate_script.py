"""Run under the real pyasc: ``translate_script.py SCRIPT`` prints the Ascend C of its first launch.

Only what needs CANN is replaced. The script's imports and host code meet the real package.
"""

import runpy
import sys
from inspect import signature
from pathlib import Path
from unittest.mock import MagicMock

from translate import translate


def launch(kernel, *args, **kwargs):
    parameters = signature(kernel.fn)
    own = {name: kwargs.pop(name) for name in parameters.parameters if name in kwargs}
    kernel.default_options |= kwargs
    print(translate(kernel, parameters.bind(*args, **own).arguments), file=sys.__stdout__)
    sys.exit()


if __name__ == "__main__":
    from asc import lib
    from asc.lib import runtime
    from asc.runtime.jit import JITFunction

    JITFunction._run = launch
    runtime.is_available = runtime.current_stream = runtime.device_info = lambda *_: 1
    sys.modules["asc.lib.host"] = lib.host = MagicMock()
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    runpy.run_path(sys.argv[0], run_name="__main__")
