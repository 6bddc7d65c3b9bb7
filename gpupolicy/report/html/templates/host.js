// Shows the details of a host. Everything from the data is set as text, and never as markup.
// hosts.py writes the data. Most fields of a host are indexes into `pool`.
const {hosts, pool, signs} = JSON.parse(document.getElementById("data").textContent);
const DEVICE_HEADINGS = ["Address", "Model", "Firmware", "Memory", "Power limit", "IOMMU"];
const PART_HEADINGS = ["Address", "Slot", "Serial number", "UUID"];

function verdictOf(host) {
  const [word, status, whyUnassessed] = pool[host.verdict];
  return {word, status, whyUnassessed};
}

function resultAt(index) {
  const [status, severity, rule, subject, messageIndex, detailIndexes] = pool[index];
  return {status, severity, rule, subject, message: pool[messageIndex], detailIndexes};
}

function isFinding(result) {
  return result.status !== "pass" && result.status !== "skipped";
}

// Returns a new element. Each child is an element or text, and empty ones are left out.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function badge(status, text = status) {
  return make("span", `badge ${status}`, `${signs[status]} ${text}`);
}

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

function table(headings, rows) {
  const headingCells = headings.map(text => make("th", "", text));
  const head = make("thead", "", make("tr", "", ...headingCells));
  return make("div", "scroll", make("table", "", head, make("tbody", "", ...rows)));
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
  return table(["Status", "Rule", "Result"], results.map(resultRow));
}

function hostHeading(host) {
  const verdict = verdictOf(host);
  const heading = make("h2", "", host.name, " ", badge(verdict.status, verdict.word));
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

// A report of one host has the details on the page itself, which already lists the findings.
function hostDetails(host, inDialog) {
  const details = make("div", "details");
  const addSection = (title, content) => details.append(make("h3", "", title), content);
  if (inDialog) details.append(hostHeading(host));
  details.append(hostFacts(host));

  const results = host.results.map(resultAt);
  const findings = results.filter(isFinding);
  if (findings.length && inDialog) {
    addSection("Findings", resultTable(findings));
  } else if (findings.length) {
    const summary = make("summary", "", `Each finding on its own (${findings.length})`);
    details.append(make("details", "control", summary, resultTable(findings)));
  }

  const trees = pool[host.topology];
  if (trees.length) addSection("Topology", drawTopology(trees, signs));
  const devices = pool[host.devices];
  if (devices.length) addSection("Accelerators", table(DEVICE_HEADINGS, devices.map(deviceRow)));
  const parts = pool[host.parts];
  if (parts.length) addSection("Serial numbers", table(PART_HEADINGS, parts.map(deviceRow)));
  const others = results.filter(result => !isFinding(result));
  if (others.length) addSection("Passed and skipped", resultTable(others));
  return details;
}

document.getElementById("only-host")?.append(hostDetails(hosts[0], false));
document.addEventListener("click", event => {
  const button = event.target.closest("[data-host]");
  if (!button) return;
  const dialog = document.getElementById("host");
  dialog.lastChild.replaceChildren(hostDetails(hosts[button.dataset.host], true));
  dialog.showModal();
  dialog.scrollTop = 0;
});
