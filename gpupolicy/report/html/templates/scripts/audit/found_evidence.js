// If a filter finds only some of an entry's hosts, their own evidence takes the place of that of all its hosts.
// finding.html gives the class "of-all" to the rows that make way.
const UNFOLDED_LINES = 8;
const NAMED_HOSTS = 12;

function detailOf(finding, label) {
  return finding.detailIndexes.map(index => pool[index]).find(pair => pair[0] === label)?.[1];
}

function joinPresent(separator, ...texts) {
  return texts.filter(Boolean).join(separator);
}

// Returns a line for each text that the findings have, after the names of the hosts that have it.
function linesByHost(findings, textOf) {
  const lines = [];
  for (const [text, alike] of groupsOf(findings.filter(textOf), textOf)) {
    const names = [...new Set(alike.map(finding => finding.hostName))];
    const line = make("div", "");
    for (const name of names.slice(0, NAMED_HOSTS)) line.append(make("b", "name", name), " ");
    if (names.length > NAMED_HOSTS) line.append(`and ${names.length - NAMED_HOSTS} more: `);
    line.append(text);
    lines.push(line);
  }
  return lines;
}

function evidenceRow(label, lines) {
  if (!lines.length) return [];
  const content = make("dd", "of-found", ...lines.slice(0, UNFOLDED_LINES));
  const rest = lines.slice(UNFOLDED_LINES);
  if (rest.length) content.append(make("details", "more", make("summary", "", `${rest.length} more`), ...rest));
  return [make("dt", "of-found", label), content];
}

// Shows the evidence of these hosts in an entry. With no hosts, the entry is again as it was written.
function showEvidenceOf(hostNumbers, element, entry) {
  for (const row of element.querySelectorAll(".of-found")) row.remove();
  for (const row of element.querySelectorAll(".of-all")) row.hidden = hostNumbers.length > 0;

  const findings = [];
  for (const number of hostNumbers) {
    const own = searchedHosts[number].findings.filter(finding => finding.entry === entry);
    findings.push(...own.map(finding => ({...finding, hostName: hosts[number].name})));
  }
  const causes = findings.filter(finding => finding.causeIndex === finding.index);
  const following = findings.filter(finding => finding.causeIndex !== finding.index);

  const title = element.querySelector("summary b").textContent;
  const observed = one => joinPresent(": ", one.subject, one.message !== title && one.message, detailOf(one, "observed"));
  const part = one => one.part && `${one.subject}: ${one.part}`;
  const result = one => one.status === "unknown" ? `unknown ${one.rule}` : `${one.status} ${one.rule} ${observed(one)}`;
  element.querySelector(".facts > dd").after(
    ...evidenceRow("Observed", linesByHost(causes, observed)),
    ...evidenceRow("Part", linesByHost(causes, part)),
    ...evidenceRow("Read from", linesByHost(causes, one => detailOf(one, "read from"))),
    ...evidenceRow("As a result", linesByHost(following, result)),
  );
}
