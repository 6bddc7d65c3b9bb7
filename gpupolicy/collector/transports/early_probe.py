"""The program of `local.EarlyProbe`. It imports the probe from this installation, where it is already compiled.

Its standard input has two lines of JSON: what is known of the request at the start, and later the whole request.
"""

import base64
import gc
import json
import os
import sys
import zlib
from typing import Any


def read_request() -> Any:
    """Wait for the next line of standard input, and return its value."""
    return json.loads(sys.stdin.buffer.readline())


def main() -> None:
    """Run the probe, which prints its snapshot and exits."""
    gc.disable()  # it is short-lived, and drops little
    sys.path.append(os.path.normpath(os.path.join(__file__, "../../../..")))  # the folder that contains gpupolicy
    from gpupolicy.probe import main as probe

    start = read_request()
    if start["pynvml_path"]:
        with open(start["pynvml_path"], "rb") as file:
            start["pynvml"] = base64.b64encode(zlib.compress(file.read(), zlib.Z_NO_COMPRESSION))
    probe.main(start, read_request)


if __name__ == "__main__":
    main()
