"""Where snapshots come from: this machine, a fleet, an image or saved files. No host is left out in silence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from threading import Event
from typing import TYPE_CHECKING, Any, TypeVar

from gpupolicy.collector import inventory, schedulers
from gpupolicy.collector.inventory import Host
from gpupolicy.collector.request import request_for
from gpupolicy.collector.transports import fleet, local, payload
from gpupolicy.knowledge import exposure, vendors
from gpupolicy.model import kubernetes_syntax
from gpupolicy.model.errors import InputError

if TYPE_CHECKING:  # so that a head start need not wait for these
    from gpupolicy.model.policy import Policy, Smoke
    from gpupolicy.model.report import NotRead
    from gpupolicy.model.snapshot import Snapshot

T = TypeVar("T")
Progress = Callable[[Iterable[Any], int], Iterable[Any]]
_SMOKE_STOP_S = 2  # the time that it takes to stop one smoke command that runs too long
_LONGEST_SELECTOR = 4096


def _no_progress(items: Iterable[Any], total: int) -> Iterable[Any]:
    return items


def _do_nothing() -> None:
    pass


def _check_selector(text: str) -> str:
    """Refuse a label selector that is empty, and so would select every Node. The API server checks the rest."""
    if not text.strip() or not text.isprintable() or len(text) > _LONGEST_SELECTOR:
        raise ValueError(f"'{text}' is not a label selector, such as pool=gpu")
    return text


@dataclass(frozen=True)
class Source:
    """What to read, as the SOURCE options of a command give it.

    With `snapshots`, an inventory or a host list says which hosts must be among them. No host is contacted.
    With the Kubernetes transport and neither of them, the hosts are the cluster's Nodes.
    """

    inventories: tuple[str, ...] = ()
    limit: str | None = None
    hosts: str | None = None
    image: str | None = None
    kernel: str | None = None  # the release that a provisioner boots the image with
    kernel_args: str | None = None  # the command line that it gives that kernel
    snapshots: tuple[str, ...] = ()
    transport: str | None = None
    forks: int | None = None
    become: bool = False
    timeout: float | None = None
    rack_variable: str | None = None
    measure: float | None = None  # seconds for which to sample power. 0 reads the energy counters once
    bill: bool = False  # also get what only a bill of materials needs. An image always gives that
    earlier_modules: tuple[str, ...] = ()  # out-of-tree modules that count as loaded, even if they were unloaded since
    chosen: tuple[Host, ...] | None = None  # only these hosts of the fleet, which is not listed again
    stop: Event = field(default_factory=Event)  # set it to end the run and keep what was gathered
    progress: Progress = _no_progress
    not_read: list[NotRead] = field(default_factory=list, compare=False)  # a replay adds what it leaves out
    node_selector: str | None = None
    namespace: str | None = None
    container_image: str | None = None
    note: Callable[[str], None] = fleet.print_note  # tells the user of trouble that is not one host's
    early_listing: inventory.Listing | None = None  # see `head_start`
    early_probe: local.EarlyProbe | None = None
    warm_up: Callable[[], None] = _do_nothing  # loads what judging needs, before the first host arrives

    def __post_init__(self) -> None:
        problems = []
        if self.inventories and self.hosts is not None:
            problems.append("give either -i or --hosts")
        if self.image is not None and (self.inventories or self.hosts is not None or self.snapshots):
            problems.append("--image goes with no other source")
        if self.image is None and (self.kernel is not None or self.kernel_args is not None):
            problems.append("--kernel and --kernel-args need --image")
        if self.limit is not None and not self.inventories:
            problems.append("--limit needs -i")
        if self.rack_variable is not None and not self.inventories:
            problems.append("--rack-var needs -i")
        if self.limit is not None and not self.limit.strip():
            problems.append("--limit is empty, and so selects no host")
        if self.transport == "kubernetes" and not self.over:
            problems.append("--transport kubernetes does not go with --snapshots or --image")
        elif self.transport and not self.over:
            problems.append("--transport needs -i or --hosts, and does not go with --snapshots")
        problems += self._kubernetes_problems()
        if problems:
            raise InputError(*problems)

    def _kubernetes_problems(self) -> Iterator[str]:
        options = (
            ("--node-selector", self.node_selector, _check_selector),
            ("--namespace", self.namespace, kubernetes_syntax.namespace),
            ("--container-image", self.container_image, kubernetes_syntax.image),
        )
        for option, value, check in options:
            if value is None:
                continue
            if self.transport != "kubernetes":
                yield f"{option} needs --transport kubernetes"
                continue
            try:
                check(value)
            except ValueError as error:
                yield f"{option}: {error}"

    @property
    def kind(self) -> str:
        """One of image, snapshots, inventory, hosts, cluster and local."""
        if self.image is not None:
            return "image"
        if self.snapshots:
            return "snapshots"
        if self.inventories:
            return "inventory"
        if self.hosts is not None:
            return "hosts"
        if self.transport == "kubernetes":
            return "cluster"
        return "local"

    @property
    def target(self) -> str | None:
        """The paths or the host list as the user gave them, for a report's scope."""
        return self.image or ", ".join(self.snapshots or self.inventories) or self.hosts

    @property
    def limited_to(self) -> str | None:
        """The Ansible pattern and the label selector that leave hosts out, for a report's scope."""
        return " and ".join(text for text in (self.limit, self.node_selector) if text) or None

    @property
    def over(self) -> str | None:
        """The transport that reaches the hosts, or None if no remote host is contacted."""
        if self.kind not in ("inventory", "hosts", "cluster"):
            return None
        return self.transport or "ansible"


@contextmanager
def head_start(source: Source) -> Iterator[Source]:
    """Start to read the inventory or this machine now, while the caller loads the rules and the policies.

    No node of a fleet is contacted yet, and this machine's servers get no request. Give the yielded source to
    `each_host` once.
    """
    with ExitStack() as running:
        if source.inventories:
            listing = inventory.Listing(source.inventories, source.limit, source.rack_variable)
            source = replace(source, early_listing=running.enter_context(closing(listing)))
        elif source.kind == "local" and source.measure is None and not local.needs_sudo(source.become):
            with suppress(OSError):  # the usual probe then says why no process can start
                probe = local.EarlyProbe(vendors.for_the_probe(), source.timeout)
                source = replace(source, early_probe=running.enter_context(closing(probe)))
        yield source


def _warm_up(source: Source) -> None:
    """Load what the run will need: while Ansible reads the inventory, or before a replay forks its workers."""
    source.warm_up()
    if source.early_listing and source.over == "ansible":
        from gpupolicy.collector.transports import ansible

        ansible.warm_up()


def each_host(source: Source, policies: Sequence[Policy], work: Callable[[Snapshot], T]) -> Iterator[T]:
    """Yield `work(snapshot)` for each host, in no set order. For saved files, `work` runs in several processes."""
    if not source.early_probe:  # an early probe gets its request first, and `_live` warms up after that
        _warm_up(source)
    hosts = named_hosts(source)
    request = request_for(policies)
    if source.kind == "snapshots":
        from gpupolicy.collector.replay import Replay  # a live audit starts sooner without the file readers

        replay = Replay(source.snapshots, hosts, request, source.forks, source.stop, source.not_read)
        yield from replay.each_host(work, source.progress)
        return

    request["timeout"] = source.timeout
    if source.bill:
        request["bill"] = True
    if source.earlier_modules:
        request["earlier_modules"] = source.earlier_modules
    if source.measure is not None:
        request["measure"] = source.measure
        request["timeout"] = payload.timeout_of(request) + source.measure
    if source.image is not None:
        from gpupolicy.collector.given_boot import given_boot
        from gpupolicy.collector.transports import image

        request["credentials"] = exposure.keyed("credentials")
        request["given_boot"] = given_boot(source.kernel, source.kernel_args)
        yield work(image.collect(source.image, request))
        return

    scheduler_names: set[str] = set()
    if source.over == "kubernetes":  # always, so that a replay can check a policy that asks for it
        scheduler_names.add("kubernetes")
    for policy in policies:
        scheduler_names.update(policy.scheduler)
    for snapshot in schedulers.annotate(_live(source, hosts, request), sorted(scheduler_names)):
        yield work(snapshot)


def run_smoke(source: Source, smokes: Sequence[Smoke]) -> Iterator[Snapshot]:
    """Run smoke commands on each host. The snapshots contain only how the commands ended."""
    commands = []
    for smoke in smokes:
        pattern = None
        if smoke.metric:
            pattern = smoke.metric.pattern
        commands.append({"id": smoke.id, "run": smoke.run, "timeout": smoke.timeout, "pattern": pattern})
    request = {
        "smoke": commands,
        "timeout": sum(smoke.timeout + _SMOKE_STOP_S for smoke in smokes),
    }
    return _live(replace(source, early_probe=None), named_hosts(source), request)


def numbering() -> Callable[[str], str]:
    """Return a function that makes host names unique: gpu01, then "gpu01 (2)" when the name comes again."""
    seen: Counter[str] = Counter()

    def unique_name(name: str) -> str:
        seen[name] += 1
        if seen[name] == 1:
            return name
        return f"{name} ({seen[name]})"

    return unique_name


def named_hosts(source: Source) -> list[Host]:
    """Return the hosts that the inventory, the host list or the cluster names. Any other source has none."""
    if source.chosen is not None:
        return list(source.chosen)
    if source.over != "kubernetes":
        return _listed_hosts(source)
    from gpupolicy.collector.transports.kubernetes import nodes

    if source.kind == "cluster":
        return nodes.all_hosts(source.node_selector, source.stop)
    if source.node_selector:
        return nodes.selected_hosts(_listed_hosts(source), source.node_selector, source.stop)
    return _listed_hosts(source)


def _listed_hosts(source: Source) -> list[Host]:
    """Return the hosts of the inventory or of the host list."""
    if source.early_listing:
        return list(source.early_listing.hosts)
    if source.inventories:
        return inventory.from_inventory(source.inventories, source.limit, source.rack_variable)
    if source.hosts is not None:
        return inventory.expand(source.hosts)
    return []


def _live(source: Source, hosts: list[Host], request: dict[str, Any]) -> Iterator[Snapshot]:
    """Run the probe on this machine or on the hosts."""
    if source.early_probe:
        yield source.early_probe.collect(request, meanwhile=source.warm_up)
        return
    if not source.over:
        yield local.collect(request, become=source.become)
        return
    forks = source.forks or fleet.DEFAULT_FORKS
    run = fleet.Fleet(
        hosts,
        request,
        source.inventories,
        forks,
        source.become,
        source.stop,
        namespace=source.namespace,
        container_image=source.container_image or fleet.DEFAULT_CONTAINER_IMAGE,
        note=source.note,
    )
    transport = import_module(f"gpupolicy.collector.transports.{source.over}").run
    yield from source.progress(fleet.collect(run, transport), len(hosts))
