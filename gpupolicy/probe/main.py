"""One run of the probe: a request in, a snapshot out."""

import contextlib
import datetime
import os
import signal
import sys
from typing import Any, Dict, List, Mapping

from . import boot, commands, containers, exposure, frame, host, kernel_log, nvidia, pci, software, startup, vendors
from .node import Node
from .vendor_table import VendorTable

GRACE = commands.KILL_GRACE + 1.0
# Vendors that need more than the `reads` of their table entry. NVIDIA is read even without a driver.
_READERS = {"amd": vendors.amd, "intel": vendors.intel, "neuron": vendors.neuron}


def collect(request: Mapping[str, Any]) -> Dict[str, Any]:
    """The request gives `timeout`, and maybe `pynvml`, `name`, `root`, `measure` and what `request_for` makes.

    With `smoke` those commands are run, and nothing is read.
    """
    node = Node(request.get("root", "/"), request["timeout"])
    name = request.get("name") or (node.file("/proc/sys/kernel/hostname") or "").strip() or os.uname().nodename
    if "smoke" in request:
        from . import smoke

        node.start(smoke.collect, request["smoke"])
        return _snapshot(node, name)
    table = VendorTable(request["vendors"])
    node.start(_devices, table, request)
    node.start(host.collect, table, request.get("sysctls", ()), request.get("kernel_args", ()))
    node.start(_kernel_log)
    node.start(exposure.collect, table, request)
    return _finish(node, name, table, request)


def collect_image(node: Node, name: str, request: Mapping[str, Any]) -> Dict[str, Any]:
    """There is no bus to say which driver matters, so every vendor's is looked at."""
    from . import credentials, jupyter_config

    node.start(Node.extract, "credentials", credentials.collect, request.get("credentials", ()))
    node.start(Node.extract, "jupyter configuration", jupyter_config.collect)
    host.os_release(node)
    table = VendorTable(request["vendors"])
    node.start(boot.kernels, table, table.modules, request.get("modules", ()))
    node.start(nvidia.libraries)
    return _finish(node, name, table, request)


def _finish(node: Node, name: str, table: VendorTable, request: Mapping[str, Any]) -> Dict[str, Any]:
    node.start(software.collect, table, request.get("packages", ()))
    node.start(boot.loader, request.get("kernel_args", ()))
    node.start(containers.collect)
    node.start(startup.collect)
    return _snapshot(node, name)


def _snapshot(node: Node, name: str) -> Dict[str, Any]:
    started = datetime.datetime.now(datetime.timezone.utc)
    return {
        "format": "gpupolicy.snapshot/1",
        "host": name,
        "kind": "live" if node.live else "image",
        "collected_at": started.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "privileged": os.geteuid() == 0,
        "evidence": node.finish(GRACE),
    }


def _kernel_log(node: Node) -> None:
    node.extract("kernel log", kernel_log.collect)


def _devices(node: Node, table: VendorTable, request: Mapping[str, Any]) -> None:
    functions = pci.scan(node, table)
    modules: List[str] = []
    for function in functions:
        entry = table.by_pci_id(function.vendor)
        if entry:
            modules += entry["modules"]
        module = node.evidence["link"]["{}/{}/driver/module".format(pci.DEVICES, function.address)]
        modules += [os.path.basename(module)] if isinstance(module, str) else []
    for module in set(modules):
        node.file("/sys/module/{}/version".format(module))
    node.start(boot.kernels, table, modules, request.get("modules", ()))
    ours = [function for function in functions if function.vendor == "0x10de"]
    if ours or node.exists("/proc/driver/nvidia"):
        node.start(nvidia.collect, ours, request.get("pynvml"), request.get("measure"))
    if request.get("measure") is not None:
        from . import power

        node.extract("power clock", power.clock, request["measure"])
        node.start(Node.extract, "power sysfs", power.devices, functions, request["measure"])
        node.start(Node.extract, "power packages", power.packages, request["measure"])
    for entry in table.entries:
        bound = [function for function in functions if function.driver in entry["pci_drivers"]]
        if bound:
            node.start(vendors.read_as_declared, bound, entry["reads"])
            if entry["key"] in _READERS:
                node.start(_READERS[entry["key"]], bound)
    pci.paths(node, [function.address for function in functions] + pci.rdma(node))


def _with_arguments(request: Mapping[str, Any], arguments: List[str]) -> Mapping[str, Any]:
    """From a container: `--chroot DIR` enters the host's file system, and `--name NAME` names the node."""
    options = dict(zip(arguments[::2], arguments[1::2]))
    if len(arguments) % 2 or set(options) - {"--chroot", "--name"}:
        sys.exit("usage: probe.py [--chroot DIR] [--name NAME]")
    if "--chroot" in options:
        for name in ("ctypes", "ssl", "encodings.utf_8_sig"):  # the container's Python is out of reach afterwards
            with contextlib.suppress(ImportError):
                __import__(name)
        os.chroot(options["--chroot"])
        os.chdir("/")
    return {**request, "name": options.get("--name")}


def main(request: Mapping[str, Any]) -> None:
    """Prints the snapshot, and leaves without waiting for threads that are stuck."""

    request = _with_arguments(request, sys.argv[1:])

    def leave(number: int, frame: Any) -> None:
        commands.stop_all()
        os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, leave)
    try:
        sys.stdout.write(frame.encode(collect(request)))
        sys.stdout.flush()
    finally:
        commands.stop_all()
    os._exit(0)
