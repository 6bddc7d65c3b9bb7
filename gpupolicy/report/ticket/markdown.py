"""The repair ticket as Markdown. It has lists and no tables, so that it also reads well in a plain text field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from gpupolicy.model.host_summary import typed_summary
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import FINDING_STATUSES, HostReport, Report, Result
from gpupolicy.model.units import count_of
from gpupolicy.report import evidence, hardware, results, summary
from gpupolicy.report.finding_groups import root_cause
from gpupolicy.report.markdown_text import code, escape, escape_around_commands
from gpupolicy.report.phrases import distinct, join_present
from gpupolicy.report.screen import fold_names
from gpupolicy.report.ticket import attachments, identity
from gpupolicy.report.ticket.identity import Part
from gpupolicy.report.ticket.triage import Fault, Outcome, Triage, is_software_event, why_not_checked

_OUTCOME_WORDS: dict[Outcome, str] = {
    "faulty": "with a hardware fault",
    "warning": "with a hardware warning",
    "unchecked": "not fully checked",
    "sound": "with nothing to repair",
}
_NOT_READ = "not read"


def render(report: Report, hosts: Sequence[Triage], previous: Report | None = None) -> Iterator[str]:
    """Yield the ticket in blocks. `previous` is an earlier report, which may know the serial numbers of lost boards."""
    for lines in _blocks(report, hosts, previous):
        text = "\n".join(lines)
        if text:
            yield f"{text}\n\n"
    yield f"Written by gpupolicy {escape(report.tool_version)} at {report.started_at}.\n"


def _blocks(report: Report, hosts: Sequence[Triage], previous: Report | None) -> Iterator[Iterable[str]]:
    yield ["# Hardware repair ticket"]
    yield [f"**{_headline(hosts)}**"]
    yield [f"Scope: {escape(summary.scope(report))}."]

    to_repair = sorted((entry for entry in hosts if entry.faults), key=lambda entry: entry.outcome != "faulty")
    if len(hosts) > 1:
        yield [f"- {code(entry.host.host)}: {_fault_summary(entry)}" for entry in to_repair]
    earlier_hosts = {}
    if previous:
        earlier_hosts = {host.host: host for host in previous.hosts}
    for entry in to_repair:
        yield from _host(entry, report, earlier_hosts.get(entry.host.host))

    yield from _unchecked_hosts([entry for entry in hosts if entry.outcome == "unchecked"])
    yield from _sound_hosts([entry for entry in hosts if entry.outcome == "sound"])
    if report.not_read:
        yield ["## Files not read"]
        yield [f"- Left out {escape(line)}" for line in evidence.not_read_lines(report, max_reasons=20, max_paths=10)]


def _headline(hosts: Sequence[Triage]) -> str:
    counts = Counter(entry.outcome for entry in hosts)
    parts = [
        f"{count_of(counts[outcome], 'host')} {words}" for outcome, words in _OUTCOME_WORDS.items() if counts[outcome]
    ]
    return f"{', '.join(parts) or 'No host was read'}."


def _fault_summary(entry: Triage) -> str:
    """Return a host's worst fault, and how many more it has."""
    faults = [fault for part in entry.faults.values() for fault in part]
    worst = faults[0].result
    text = escape(worst.message)
    if worst.subject:  # as code, because `escape` would put an invisible character into 0000:bb:00.0
        text = f"{code(worst.subject)}: {text}"
    if len(faults) > 1:
        text += f" (and {len(faults) - 1} more)"
    return text


def _host(entry: Triage, report: Report, earlier: HostReport | None) -> Iterator[Iterable[str]]:
    """Yield the section of one host. It is complete in itself, since a vendor opens one case for each server."""
    host = entry.host
    yield [f"## Host {code(host.host)}"]
    yield _server(host, report)

    kinds = set()
    lost_subjects = set()
    for subject, faults in entry.faults.items():
        part = identity.identify(host, [fault.result for fault in faults], earlier)
        kinds.add(part.kind)
        if part.list_others:
            lost_subjects.add(subject)
        if subject and part.fields:
            yield [f"### {part.name} {code(subject)}"]
        else:
            yield [f"### {part.name}"]
        yield _part(part, earlier)
        for fault in faults:
            yield from _fault(fault, report)

    if lost_subjects:
        yield from _other_accelerators(host, lost_subjects)
    if entry.doubts or entry.not_offered:
        yield ["### Not checked"]
        yield [*_doubts(entry), *_not_offered(entry)]
    yield ["### Versions"]
    yield _versions(host)
    yield ["### Logs to attach"]
    yield ["Collect them before a reset or a reboot, which clears the evidence."]
    yield [f"- {text}" for text in attachments.logs_for(kinds)]
    yield ["### To fill in"]
    yield [f"- {question}" for question in attachments.QUESTIONS]


def _field(label: str, value: str | None, otherwise: str = _NOT_READ) -> str:
    if value:
        return f"- **{label}:** {code(value)}"
    return f"- **{label}:** {otherwise}"


def _server(host: HostReport, report: Report) -> Iterator[str]:
    inventory = host.inventory or {}
    chassis = inventory.get("chassis", {})
    no_serial = _NOT_READ
    if host.privileged is False:
        no_serial += ". Only root can read it: use `sudo` or `--become`"
    yield _field("Chassis maker", chassis.get("vendor"))
    yield _field("Chassis model", chassis.get("model"))
    yield _field("Chassis serial number", chassis.get("serial"), no_serial)
    if inventory.get("guest"):
        yield "- **Virtual machine:** yes. These values are the hypervisor's, so the ticket is for its operator"
    if evidence.is_replay(report):
        yield f"- **Evidence:** {escape(evidence.of_host(host, report))}"
    else:
        yield _field("Read at", host.collected_at)


def _part(part: Part, earlier: HostReport | None) -> Iterator[str]:
    if part.no_serial:
        yield f"- **Serial number:** {_NOT_READ}. {part.no_serial}"
    for label, value in part.fields.items():
        if value:
            yield _field(label, value)
    if part.earlier and earlier:
        when = escape(earlier.collected_at or "an unknown date")
        yield (
            f"- **Note:** the board cannot be identified now. These are the values at this address in the earlier "
            f"report, as of {when}. Check that the board was not swapped since."
        )


def _fault(fault: Fault, report: Report) -> Iterator[Iterable[str]]:
    result = fault.result
    word = "Fault" if hardware.is_fault(result) else "Warning"
    yield [f"#### {word}: {escape(result.message)}"]

    lines = [f"- **Rule:** {code(result.rule)}, severity {result.severity}"]
    if result.expected:
        lines.append(f"- **Expected:** {escape(result.expected)}")
    lines += _evidence(result)
    lines.append(f"- **Next step:** {escape_around_commands(results.fix_of(result, report))}")
    if fault.shared_with:
        lines.append(f"- **Also behind this link:** {', '.join(code(subject) for subject in fault.shared_with)}")
    if result.waiver and result.status == "waived":  # its owner and its reason are not for the vendor
        lines.append(f"- **Waived** until {result.waiver.expires}")

    unknown = []
    for other in fault.consequences:
        if other.status in FINDING_STATUSES:
            lines.append(f"- **As a result:** {escape(other.message)} ({code(other.rule)})")
            lines += [f"  {line}" for line in _evidence(other)]
        else:
            unknown.append(other.rule)
    if unknown:
        lines.append(f"- **Could not be checked as a result:** {_rule_list(unknown)}")
    yield lines


def _evidence(result: Result) -> Iterator[str]:
    """Yield what was observed and where it was read. A value that `observed` already has is not repeated."""
    if result.observed:
        yield _field("Observed", result.observed)
    for item in result.evidence:
        line = _field("Read from", item.source)
        if item.value and item.value not in (result.observed or ""):
            line += f": {code(item.value)}"
        yield line


def _other_accelerators(host: HostReport, lost_subjects: Collection[str | None]) -> Iterator[Iterable[str]]:
    """Yield the boards that a technician can rule out. A lost board is not one, even if its UUID is known."""
    yield ["### Accelerators that can be identified"]
    gpus = [gpu for gpu in identity.identified_accelerators(host) if gpu["address"] not in lost_subjects]
    advice = "`gpupolicy ticket --previous REPORT.json` takes a lost board's serial number from an earlier audit."
    if not gpus:
        yield [f"None. {advice}"]
        return
    yield [f"A board that has no serial number above is none of these. {advice}"]
    lines = []
    for gpu in gpus:
        values = {"serial": gpu.get("serial"), "UUID": gpu.get("uuid"), "slot": gpu.get("slot")}
        values["module"] = gpu.get("module_id")
        texts = [f"{name} {code(value)}" for name, value in values.items() if value]
        lines.append(f"- At {code(gpu['address'] or 'an unknown address')}: {', '.join(texts)}")
    yield lines


def _versions(host: HostReport) -> Iterator[str]:
    inventory = typed_summary(host.inventory)
    if not inventory:
        yield "They could not be read."
        return
    driver = inventory["driver"]
    version = driver["version"] or driver["release"]
    yield _field("Driver", version and join_present(" ", driver["name"], driver["version"], driver["flavour"]))
    if driver["release"]:
        yield _field("Driver release", driver["release"])
    yield _field("VBIOS or firmware", ", ".join(distinct(gpu["firmware"] for gpu in inventory["gpus"])))
    yield _field("Kernel", inventory["kernel"]["release"])
    yield _field("Operating system", join_present(" ", inventory["os"]["id"], inventory["os"]["version"]))
    yield _field("BIOS", inventory["bios"])
    yield _field("BMC", inventory.get("bmc"))
    runtimes = [f"{name} {' and '.join(versions)}" for name, versions in inventory["runtime"].items()]
    yield _field("Runtimes", ", ".join(runtimes), "none, or not read")


def _rule_list(rules: Iterable[str]) -> str:
    return ", ".join(code(rule) for rule in distinct(rules))


def _doubts(entry: Triage) -> tuple[str, ...]:
    """Return a line for each reason why a fault could be hidden, with the rules that it affects."""
    rules_by_reason: dict[str, list[str]] = {}
    for result in entry.doubts:
        reason = _why_doubtful(result, entry.host)
        rules_by_reason.setdefault(reason, []).append(result.rule)
    lines = [f"- {_rule_list(rules)}: {reason}" for reason, rules in rules_by_reason.items()]
    if not lines and not entry.faults:
        lines.append(f"- Not checked: {escape(why_not_checked(entry.host) or '')}")
    return tuple(lines)


def _why_doubtful(result: Result, host: HostReport) -> str:
    if result.reason is Reason.DENIED and not host.privileged:
        return "only root can read the evidence. Use `sudo` or `--become`"
    cause = root_cause(result, host)
    if cause is not result:
        return f"{escape(cause.message)} ({code(cause.rule)})"
    if is_software_event(result):
        return f"{escape(result.message)}. {escape_around_commands(result.fix or '')}"
    if result.status in FINDING_STATUSES:
        return f"{escape(result.message)}. Either software or hardware can cause this"
    return escape(result.message)


def _not_offered(entry: Triage) -> tuple[str, ...]:
    if not entry.not_offered:
        return ()
    return (f"- {_rule_list(entry.not_offered)}: the evidence does not show this, or shows only a part",)


def _unchecked_hosts(hosts: Sequence[Triage]) -> Iterator[Iterable[str]]:
    if not hosts:
        return
    yield ["## Not fully checked"]
    yield ["These hosts show no fault, and may have one."]
    yield _hosts_with_notes({entry.host.host: _doubts(entry) for entry in hosts})


def _sound_hosts(hosts: Sequence[Triage]) -> Iterator[Iterable[str]]:
    if not hosts:
        return
    yield ["## Nothing to repair"]
    if any(entry.not_offered for entry in hosts):
        yield ["These hosts have no hardware fault or warning, as far as their evidence shows."]
    else:
        yield ["These hosts have no hardware fault or warning."]
    yield _hosts_with_notes({entry.host.host: _not_offered(entry) for entry in hosts})


def _hosts_with_notes(notes: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
    """Yield a list item for the hosts that have the same notes, with the notes below it."""
    hosts_by_notes: dict[tuple[str, ...], list[str]] = {}
    for host, lines in notes.items():
        hosts_by_notes.setdefault(lines, []).append(host)
    for lines, hosts in hosts_by_notes.items():
        yield f"- {code(fold_names(hosts))}"
        for line in lines:
            yield f"  {line}"
