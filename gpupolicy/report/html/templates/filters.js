// The search and the filters, which narrow the findings and the heat map together.
// A host's number is its index in both `hosts` and `heatRows`.
const FIRST_ROWS = 30;
// The parts of a finding that are searched. Its list of hosts and its rule's reasoning are not.
const SEARCHED_PARTS = "summary, dd:not(.meta):not(:has([data-host], [data-story]))";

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
  const hostNumbers = element.dataset.hosts.trim().split(" ").map(Number);
  return {element, text: texts.join(" ").toLowerCase(), hostNumbers, results};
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
    if (!matchesSearch(filter, number, finding.text)) return false;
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
