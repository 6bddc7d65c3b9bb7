"""Runs a program that calls the node's NVML, on the Python of the container that the probe has left.

This is a program of its own, and cannot import other modules of the probe. It starts with the container's root as its
root, and the node's root as its working directory. Its arguments are the path or name of NVML's library, the other
program's source, and that program's arguments.
"""

import contextlib
import ctypes
import importlib
import importlib.machinery
import json
import os
import sys

# What pynvml, nvml_child.py and sampler.py import.
_IMPORTS = ("ctypes.util", "functools", "string", "threading", "time", "types", "typing")
# NVML links to these parts of glibc. The node's own copies may not fit the container's C library.
_PARTS_OF_GLIBC = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1")


def main() -> None:
    """Load what is needed from the container, move to the node's root, load NVML and run the program."""
    library, source, *arguments = sys.argv[1:]
    for name in _IMPORTS:
        importlib.import_module(name)
    for name in _PARTS_OF_GLIBC:
        with contextlib.suppress(OSError):
            ctypes.CDLL(name)
    sys.meta_path.remove(importlib.machinery.PathFinder)
    os.chroot(".")
    try:
        ctypes.CDLL(library)  # pynvml then finds it by its name
    except OSError as error:
        print(json.dumps({"error": "absent", "detail": f"the container's Python cannot load NVML: {error}"}))
        return
    sys.argv[1:] = arguments
    exec(compile(source, "program", "exec"), {"__name__": "__main__"})


if __name__ == "__main__":
    main()
