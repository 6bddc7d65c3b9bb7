"""One run of the probe: a request in, a snapshot out."""

import contextlib
import os
import signal
import sys
import threading
import time
from typing import Any, Callable, Dict, List, Mapping, Optional

from . import (
    boot,
    commands,
    containers,
    enter_host,
    exposure,
    frame,
    hardware_errors,
    host,
    kernel_log,
    mounts,
    pci,
    site_stack,
    software,
    startup,
    updates,
)
from .node import Node
from .vendor_table import VendorTable
from .vendors import readers

Request = Mapping[str, Any]

REVISION = 3  # of the evidence. model/snapshot.py says what each revision adds
# How long a thread may take after the deadline, to stop its tool and to record the timeout.
_THREAD_GRACE_S = commands.KILL_GRACE_S + 1.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_USAGE = "usage: probe.py [--enter-host | --chroot DIR] [--name NAME]"


class _LateRequest:
    """Hands the whole request to a thread that may have started before it was known."""

    def __init__(self) -> None:
        self._request: Request = {}
        self._is_set = threading.Event()

    def set(self, request: Request) -> None:
        """Hand over the request."""
        self._request = request
        self._is_set.set()

    def wait(self) -> Request:
        """Return the request, as soon as it is set."""
        self._is_set.wait()
        return self._request


def collect(request: Request, wait_for_rest: Optional[Callable[[], Request]] = None) -> Dict[str, Any]:
    """Read a running node, and return its snapshot.

    The request has `timeout` and what `request_for` makes, and may have `pynvml`, `name`, `root`,
    `earlier_modules`, `measure` and `bill`. If it has `smoke`, those commands are run and nothing is read.

    With `wait_for_rest`, the request may still lack what comes from the policies. What no policy changes is read
    first, and that function then gives the whole request.
    """
    node = Node(request.get("root", "/"), request["timeout"])
    name = request.get("name") or _host_name(node)
    if "smoke" in request:
        from . import smoke

        node.start(smoke.collect, request["smoke"])
        return _snapshot(node, name)

    if not node.root:
        mounts.drop_hung_folders_from_path(node)
    table = VendorTable(request["vendors"])
    whole_request = _LateRequest()
    node.take_turn(_read_devices, table, request, whole_request)
    node.start_extract("kernel log", kernel_log.collect)
    node.start(hardware_errors.collect)
    _start_fixed_disk_readers(node)

    if wait_for_rest:
        started = time.monotonic()
        request = wait_for_rest()
        node.resume(time.monotonic() - started)
    whole_request.set(request)
    site_stack.collect(node, request)
    node.take_turn(host.collect, table, request.get("sysctls", ()), request.get("kernel_args", ()))
    _start_requested_disk_readers(node, table, request)
    node.start(exposure.collect, table, request)
    return _snapshot(node, name)


def collect_image(node: Node, name: str, request: Request) -> Dict[str, Any]:
    """Read an unbooted image, and return its snapshot.

    An image has no bus that shows which driver matters, so every vendor's driver is looked for.
    """
    from . import credentials, first_boot, jupyter_config

    node.start_extract("credentials", credentials.collect, request.get("credentials", ()))
    node.start_extract("jupyter configuration", jupyter_config.collect)
    host.os_release(node)
    table = VendorTable(request["vendors"])
    node.start(boot.kernels, table, table.modules, [*request.get("modules", ()), "lustre"])
    readers.start_for_image(node)
    first_boot.collect(node, table, request)
    _start_fixed_disk_readers(node)
    _start_requested_disk_readers(node, table, request)
    return _snapshot(node, name)


def _host_name(node: Node) -> str:
    name = node.file("/proc/sys/kernel/hostname") or ""
    return name.strip() or os.uname().nodename


def _start_fixed_disk_readers(node: Node) -> None:
    """Start the readers that serve both a running node and an image, and that no policy changes."""
    node.take_turn(containers.collect)
    node.take_turn(updates.collect)
    if node.live:
        node.take_turn(Node.extract, "cap setters", startup.cap_setters)


def _start_requested_disk_readers(node: Node, table: VendorTable, request: Request) -> None:
    """Start the other readers that serve both a running node and an image."""
    node.start(software.collect, table, request.get("packages", ()))
    node.start(boot.read_module_options, table, request.get("module_parameters", {}))
    node.take_turn(boot.loader, request.get("kernel_args", ()))
    if request.get("bill") or not node.live:
        from . import bill

        node.start(bill.collect, table)


def _snapshot(node: Node, name: str) -> Dict[str, Any]:
    """Wait for the readers, and return what they have recorded."""
    return {
        "format": "gpupolicy.snapshot/1",
        "revision": REVISION,
        "host": name,
        "kind": "live" if node.live else "image",
        "collected_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", node.started),
        "privileged": os.geteuid() == 0,
        "evidence": node.finish(_THREAD_GRACE_S),
    }


def _read_devices(node: Node, table: VendorTable, request: Request, whole_request: _LateRequest) -> None:
    """Scan the PCI bus, and start every reader that depends on what the scan finds."""
    functions = pci.scan(node, table)
    modules = _driver_modules(node, table, functions)
    for module in set(modules):
        node.file(f"/sys/module/{module}/version")
    node.start(_read_kernels, table, modules, whole_request)

    readers.start_for_devices(node, table, functions, request)
    if request.get("measure") is not None:
        from . import power

        power.start_measuring(node, table, functions, request["measure"])

    accelerators = [function.address for function in functions]
    nics = pci.read_rdma_nics(node)
    pci.read_paths(node, accelerators + nics)
    node.extract("pci slots", pci.slot_names)


def _read_kernels(node: Node, table: VendorTable, modules: List[str], whole_request: _LateRequest) -> None:
    """Record the loaded out-of-tree modules, and what each installed kernel has of them and of these `modules`."""
    request = whole_request.wait()
    add_ons = node.extract("out-of-tree modules", boot.out_of_tree_modules, request.get("earlier_modules", ())) or ()
    boot.kernels(node, table, modules, request.get("modules", ()), add_ons)


def _driver_modules(node: Node, table: VendorTable, functions: List[pci.Function]) -> List[str]:
    """Return the kernel modules that drive these devices, and those that their vendors have."""
    modules: List[str] = []
    for function in functions:
        entry = table.by_pci_id(function.vendor)
        if entry:
            modules += entry["modules"]
        if function.module is not None:
            modules.append(function.module)
    return modules


def _apply_arguments(request: Request, arguments: List[str]) -> Request:
    """Act on the script's options, and return the request with the node's name.

    The options are for a probe in a container: `--enter-host` joins the host's namespaces,
    `--chroot DIR` enters only its file system, and `--name NAME` names the node.
    """
    options = _parse_options(arguments)
    if "--enter-host" in options:
        enter_host.enter_namespaces()
    elif "--chroot" in options:
        enter_host.enter_folder(options["--chroot"])
    return {**request, "name": options.get("--name")}


def _parse_options(arguments: List[str]) -> Dict[str, str]:
    """Return the value of each option in a list such as `--enter-host --name gpu01`. A flag's value is empty."""
    options = {}
    remaining = list(arguments)
    while remaining:
        option = remaining.pop(0)
        if option == "--enter-host":
            options[option] = ""
        elif option in ("--chroot", "--name") and remaining:
            options[option] = remaining.pop(0)
        else:
            sys.exit(_USAGE)
    if "--enter-host" in options and "--chroot" in options:
        sys.exit(_USAGE)
    return options


def _continue_in_a_child() -> int:
    """Fork, and return in the child a descriptor. The parent exits with the byte that is written to it.

    A process cannot end while one of its threads is in uninterruptible sleep, as on a dead mount, and ssh would wait
    for it. The parent reads nothing, so it always ends.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        os.close(reader)
        return writer
    os.close(writer)
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, lambda number, _: os.kill(child, number))
    status = os.read(reader, 1)
    os._exit(status[0] if status else 1)


def _exit(to_parent: Optional[int], status: int) -> None:
    """Stop the tools, let go of the caller's pipes, and exit without waiting for threads that are stuck."""
    # A signal to the process group comes a second time from the parent, and must not interrupt this.
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, lambda *_: None)
    commands.stop_all()
    os.closerange(0, 3)
    if to_parent is not None:
        with contextlib.suppress(OSError):
            os.write(to_parent, bytes([status]))
    os._exit(status)


def main(request: Request, wait_for_rest: Optional[Callable[[], Request]] = None) -> None:
    """Print the snapshot, and exit without waiting for threads that are stuck."""
    request = _apply_arguments(request, sys.argv[1:])
    to_parent = None
    if mounts.may_hang():
        to_parent = _continue_in_a_child()
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, lambda number, _: _exit(to_parent, 128 + number))
    try:
        sys.stdout.write(frame.encode(collect(request, wait_for_rest)))
        sys.stdout.flush()
    finally:
        commands.stop_all()
    _exit(to_parent, 0)
