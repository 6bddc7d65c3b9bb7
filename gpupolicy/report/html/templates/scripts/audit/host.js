// Shows the details of a host: in the dialog, and in a report of one host also on the page itself.
const DEVICE_HEADINGS = ["Address", "Model", "Firmware", "Memory", "Power limit", "IOMMU"];
const PART_HEADINGS = ["Address", "Slot", "Serial number", "UUID"];
const RESULT_HEADINGS = ["Status", "Rule", "Result"];
const hostDialog = document.getElementById("host");

// Returns the parts of a text, with each command between backticks as code.
function prose(text) {
  const parts = text.split("`");
  for (let index = 1; index < parts.length; index += 2) {
    parts[index] = make("code", "", parts[index]);
  }
  return parts;
}

function foldedList(names) {
  return make("details", "more", make("summary", "", `Show ${names.length}`), names.join(", "));
}

// Returns a description list for pairs of a label and a text. A list in place of the text is folded.
function factList(pairs) {
  const list = make("dl", "facts");
  for (const [label, text] of pairs) {
    let parts = [text];
    if (label === "fix") parts = prose(text);
    if (Array.isArray(text)) parts = [foldedList(text)];
    list.append(make("dt", "", label[0].toUpperCase() + label.slice(1)));
    list.append(make("dd", "", ...parts));
  }
  return list;
}

function table(headings, rows, className = "") {
  const headingCells = headings.map(text => make("th", "", text));
  const head = make("thead", "", make("tr", "", ...headingCells));
  return make("div", "scroll", make("table", className, head, make("tbody", "", ...rows)));
}

function deviceRow(texts) {
  return make("tr", "", ...texts.map(text => make("td", "", text)));
}

// A finding has a list of its details. A passed or skipped result has them in one short line.
function resultRow(result) {
  const details = result.detailIndexes.map(index => pool[index]);
  const ruleCell = make("td", "", make("code", "", result.rule));
  const resultCell = make("td", "", make("div", "", result.message));
  if (isFinding(result)) {
    if (result.since) details.unshift(["since", result.since]);
    if (result.subject) details.unshift(["on", result.subject]);
    ruleCell.append(make("div", "meta", result.severity));
    resultCell.append(factList(details));
  } else {
    resultCell.append(make("div", "meta", briefDetails(result.subject, details)));
  }
  return make("tr", "", make("td", "", badge(result.status)), ruleCell, resultCell);
}

function briefDetails(subject, details) {
  const texts = [];
  for (const [label, text] of details) {
    if (label !== "reason") texts.push(text);
  }
  const brief = texts.join("; from ");
  return subject ? `${subject}: ${brief}` : brief;
}

function resultTable(results) {
  return table(RESULT_HEADINGS, results.map(resultRow), "results");
}

// Returns a folded list with a line for each rule and message, and the devices that have it.
function foldedUnknowns(unknowns) {
  const lines = [];
  for (const alike of groupsOf(unknowns, one => `${one.rule} ${one.message}`).values()) {
    const subjects = alike.map(one => one.subject).filter(Boolean).join(", ");
    lines.push(make("div", "", make("code", "", alike[0].rule), ` ${alike[0].message} `, make("span", "meta", subjects)));
  }
  return make("details", "more", make("summary", "", `${unknowns.length} unknown as a result`), ...lines);
}

// One failure can leave a hundred results unknown, so these are folded under their cause.
function findingTable(findings) {
  const isFolded = finding => finding.status === "unknown" && finding.causeIndex !== finding.index;
  const foldedByCause = groupsOf(findings.filter(isFolded), finding => finding.causeIndex);
  const rows = [];
  for (const finding of findings.filter(one => !isFolded(one))) {
    const row = resultRow(finding);
    if (foldedByCause.has(finding.index)) row.lastChild.append(foldedUnknowns(foldedByCause.get(finding.index)));
    rows.push(row);
  }
  return table(RESULT_HEADINGS, rows, "results");
}

function hostHeading(host) {
  const heading = make("h2", "", make("span", "name", host.name), " ", verdictBadge(host));
  heading.id = "host-name";
  return heading;
}

function hostFacts(host) {
  const pairs = Object.entries(pool[host.facts]);
  const {whyUnassessed} = verdictOf(host);
  if (whyUnassessed) pairs.unshift(["Why", whyUnassessed]);
  if (pool[host.chassis]) pairs.push(["Chassis serial", pool[host.chassis]]);
  if (host.read) pairs.push(["Read", host.read]);
  return factList(pairs);
}

// On the page itself the findings are folded, since the page already lists them.
function hostDetails(host, inDialog) {
  const details = make("div", "details");
  const addSection = (title, content) => details.append(make("h3", "", title), content);
  const findings = findingsOf(host);
  if (inDialog) details.append(hostHeading(host));
  if (inDialog && findings.length) {
    addSection("Findings", findingTable(findings));
    addSection("Host", hostFacts(host));
  } else {
    details.append(hostFacts(host));
  }
  if (!inDialog && findings.length) {
    const summary = make("summary", "", `Each finding on its own (${findings.length})`);
    details.append(make("details", "control", summary, resultTable(findings)));
  }

  const trees = pool[host.topology];
  if (trees.length) addSection("Topology", topologySection(trees));
  const devices = pool[host.devices];
  if (devices.length) addSection("Accelerators", table(DEVICE_HEADINGS, devices.map(deviceRow)));
  const parts = pool[host.parts];
  if (parts.length) addSection("Serial numbers", table(PART_HEADINGS, parts.map(deviceRow)));
  const others = host.results.map(resultAt).filter(result => !isFinding(result));
  if (others.length) addSection("Passed and skipped", resultTable(others));
  return details;
}

function openHost(number) {
  hostDialog.lastChild.replaceChildren(hostDetails(hosts[number], true));
  if (!hostDialog.open) hostDialog.showModal();
  fitTables(hostDialog);
  drawTopologies();
  hostDialog.scrollTop = 0;
}

function closeHost() {
  hostDialog.close();
}

// Escape and the button Close. The event "close" comes too late: another host may be open by then.
hostDialog.addEventListener("cancel", leaveHost);
hostDialog.addEventListener("submit", event => {
  event.preventDefault();
  leaveHost();
});
// A browser may also close the dialog without asking.
hostDialog.addEventListener("close", () => {
  if (!hostDialog.open) leaveHost();
});

const onlyHost = document.getElementById("only-host");
if (onlyHost) {
  onlyHost.append(hostDetails(hosts[0], false));
  fitTables(onlyHost);
  drawTopologies();
}

