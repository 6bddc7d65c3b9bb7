// The search and the filters, which narrow the findings and the heat map together.
// A host's number is its index in both `hosts` and `heatRows`.
const FIRST_ROWS = 30;
// The parts of a finding that are searched. Its list of hosts and its rule's reasoning are not.
// Its tables of CVEs are searched apart, since each has hosts of its own.
const SEARCHED_PARTS = ":scope > summary, dd:not(.meta, .cves):not(:has([data-host], [data-story]))";

const form = document.getElementById("filters");
const allHostsButton = document.getElementById("all-hosts");
const heatRows = [...document.querySelector(".heat tbody").rows];
const hostNames = hosts.map(host => host.name.toLowerCase());
const hostTexts = hosts.map(searchTextOf);
const findings = [...document.querySelectorAll(".finding")].map(readFinding);

let showsAllRows = false;
let chosenFinding = null;  // if set, the heat map lists only the hosts of this finding

function searchTextOf(host) {
  const {word, whyUnassessed} = verdictOf(host);
  return [...Object.values(pool[host.facts]), word, whyUnassessed].join(" ").toLowerCase();
}

// Reads the attributes that audit/finding.html writes.
function readFinding(element) {
  const texts = [...element.querySelectorAll(SEARCHED_PARTS)].map(part => part.textContent);
  texts.push(element.dataset.controls);
  const results = [];
  for (const text of element.dataset.results.trim().split(" ")) {
    const [status, severity, rule] = text.split(",");
    results.push({status, severity, rule});
  }
  const cveTables = [...element.querySelectorAll(".cves details")].map(readCveTable);
  return {element, text: texts.join(" ").toLowerCase(), hostNumbers: hostNumbersOf(element), results, cveTables};
}

function hostNumbersOf(element) {
  return element.dataset.hosts.trim().split(" ").map(Number);
}

function readCveTable(element) {
  const rows = [...element.querySelectorAll("tbody tr")];
  const text = rows.map(searchTextOfCve).join(" ");
  return {element, rows, text, hostNumbers: new Set(hostNumbersOf(element))};
}

// Returns the id and the bulletin of a row.
function searchTextOfCve(row) {
  return `${row.cells[0].textContent} ${row.cells[3].textContent}`.toLowerCase();
}

function isCveId(word) {
  return word.startsWith("cve-");
}

function readFilter() {
  const {text, status, severity, family} = Object.fromEntries(new FormData(form));
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return {words, status, severity, family, selectsResults: Boolean(status || severity || family)};
}

// Each word of the search must be in the host's name or in the text.
function matchesSearch(filter, hostNumber, text) {
  return filter.words.every(word => hostNames[hostNumber].includes(word) || text.includes(word));
}

// A finding's text may name a CVE that only some of its hosts have. So only a host's own tables can match an id.
function matchesFinding(filter, hostNumber, finding) {
  if (!finding.cveTables.length) return matchesSearch(filter, hostNumber, finding.text);
  const tables = finding.cveTables.filter(table => table.hostNumbers.has(hostNumber));
  return filter.words.every(word => {
    if (tables.some(table => table.text.includes(word))) return true;
    return !isCveId(word) && (hostNames[hostNumber].includes(word) || finding.text.includes(word));
  });
}

// Narrows a finding's tables to the CVEs that are searched for, and unfolds them.
function showCves(finding, filter) {
  const ids = filter.words.filter(isCveId);
  for (const table of finding.cveTables) {
    for (const row of table.rows) {
      row.hidden = ids.length > 0 && !ids.some(id => searchTextOfCve(row).includes(id));
    }
    table.element.hidden = table.rows.every(row => row.hidden);
    const isFound = ids.length > 0 && !table.element.hidden;
    if (isFound !== Boolean(table.wasFound)) table.element.open = isFound;
    table.wasFound = isFound;
  }
}

function matchesResult(filter, result) {
  if (!isFinding(result)) return false;
  if (filter.status && result.status !== filter.status) return false;
  if (filter.severity && result.severity !== filter.severity) return false;
  return !filter.family || result.rule.startsWith(`${filter.family}.`);
}

// Returns the numbers of the hosts on which a finding matches the filter.
function matchingHostsOf(finding, filter) {
  if (!finding.results.some(result => matchesResult(filter, result))) return [];
  return finding.hostNumbers.filter(number => {
    if (!matchesFinding(filter, number, finding)) return false;
    if (!filter.selectsResults) return true;
    return hosts[number].results.some(index => matchesResult(filter, resultAt(index)));
  });
}

// Says whether a host matches without any finding. A host that was not assessed counts as unknown.
function matchesByItself(filter, number) {
  if (!matchesSearch(filter, number, hostTexts[number])) return false;
  if (!filter.selectsResults) return true;
  if (filter.status !== "unknown" || filter.severity || filter.family) return false;
  return Boolean(verdictOf(hosts[number]).whyUnassessed);
}

function applyFilters() {
  const filter = readFilter();
  let listed = new Set([...hosts.keys()].filter(number => matchesByItself(filter, number)));
  let findingCount = 0;
  for (const finding of findings) {
    const matching = matchingHostsOf(finding, filter);
    finding.element.hidden = matching.length === 0;
    showCves(finding, filter);
    if (matching.length) findingCount += 1;
    for (const number of matching) listed.add(number);
  }
  if (chosenFinding) listed = new Set(chosenFinding.hostNumbers);
  showRows(listed);

  let note = "";
  if (filter.selectsResults || filter.words.length || chosenFinding) {
    const shownFindings = `${findingCount} of ${findings.length} findings`;
    note = `Filtered: ${shownFindings}, and ${listed.size} of ${hosts.length} hosts.`;
  }
  document.getElementById("shown").textContent = note;
}

// Shows these hosts in the heat map. Rows of the class "later" are printed, but not on screen.
function showRows(listed) {
  let count = 0;
  for (const [number, row] of heatRows.entries()) {
    row.hidden = !listed.has(number);
    if (!row.hidden) count += 1;
    row.classList.toggle("later", !row.hidden && count > FIRST_ROWS && !showsAllRows);
  }
  if (chosenFinding) {
    allHostsButton.hidden = false;
    allHostsButton.textContent = `These ${count} have the finding. Back to all hosts`;
  } else {
    allHostsButton.hidden = showsAllRows || count <= FIRST_ROWS;
    allHostsButton.textContent = `Show all ${count} hosts`;
  }
}

function onFilterChanged() {
  chosenFinding = null;
  showsAllRows = false;
  applyFilters();
}

// The button either leaves the hosts of a chosen finding, or shows the rows after the first few.
function onAllHostsClicked() {
  const firstNewHost = document.querySelector(".heat tr.later button");
  showsAllRows = !chosenFinding;
  chosenFinding = null;
  applyFilters();
  const firstHost = document.querySelector(".heat tbody tr:not([hidden]) button");
  (firstNewHost ?? firstHost)?.focus();
}

function listHostsOf(finding) {
  chosenFinding = finding;
  showsAllRows = true;
  applyFilters();
  document.getElementById("hosts").scrollIntoView();
  const firstRow = heatRows[Math.min(...finding.hostNumbers)];
  firstRow.querySelector("button").focus({preventScroll: true});
}

form.hidden = false;
form.addEventListener("input", onFilterChanged);
// The fields are cleared only after the event.
form.addEventListener("reset", () => setTimeout(onFilterChanged));
form.addEventListener("submit", event => event.preventDefault());
allHostsButton.addEventListener("click", onAllHostsClicked);
for (const finding of findings) {
  const button = finding.element.querySelector("[data-story]");
  button?.addEventListener("click", () => listHostsOf(finding));
}
applyFilters();
