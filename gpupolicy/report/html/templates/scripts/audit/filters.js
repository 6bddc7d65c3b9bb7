// Narrows the findings and the heat map together. Beside the form's fields, a filter can have `finding`: the number,
// counted from 1, of the entry whose hosts the heat map lists.
const entries = [...document.querySelectorAll(".finding")];
const allHostsByEntry = search({}).hostsByEntry;

// Narrows a table to the CVEs that are searched for, and unfolds it. It is hidden if none of its hosts was found.
function showCves(table, cveIds, hostNumbers) {
  const rows = [...table.querySelectorAll("tbody tr")];
  for (const row of rows) {
    const id = row.cells[0].textContent.toLowerCase();
    row.hidden = cveIds.length > 0 && !cveIds.some(searched => id.startsWith(searched.replace(/\*$/, "")));
  }
  const hasHost = table.dataset.hosts.trim().split(" ").some(number => hostNumbers.has(Number(number)));
  table.hidden = !hasHost || rows.every(row => row.hidden);
  const isFound = cveIds.length > 0 && !table.hidden;
  if (isFound !== Boolean(table.wasFound)) table.open = isFound;
  table.wasFound = isFound;
}

// An entry lists all its hosts whatever the filter, so its title says which of them were found.
function showEntry(element, entry, outcome) {
  const matching = outcome.hostsByEntry.get(entry);
  element.hidden = !matching;
  if (!matching) return;
  let note = "";
  const isNarrowed = matching.size < allHostsByEntry.get(entry).size;
  showEvidenceOf(isNarrowed ? [...matching] : [], element, entry);
  if (isNarrowed) {
    note = matching.size === 1 ? hosts[[...matching][0]].name : String(matching.size);
  }
  element.querySelector(".matching").replaceChildren(...note ? [", found: ", make("b", "name", note)] : []);
  for (const table of element.querySelectorAll(".cves details")) showCves(table, outcome.cveIds, matching);
}

function applyFilter(filter) {
  const values = filterValues();
  const outcome = search(values);
  for (const [entry, element] of entries.entries()) showEntry(element, entry, outcome);

  let listed = outcome.hostNumbers;
  const chosen = entries[filter.finding - 1];
  if (chosen) {
    const ofEntry = allHostsByEntry.get(filter.finding - 1);
    listed = listed.filter(number => ofEntry.has(number));
    values.finding = `"${chosen.querySelector("summary b").textContent}"`;
  }
  showRows(listed, Boolean(chosen));
  fitTables(document.getElementById("findings"));

  const counts = `${outcome.hostsByEntry.size} of ${entries.length} findings, and ${listed.length} of ${hosts.length} hosts`;
  const found = listed.map(number => ({number, name: hosts[number].name, badge: verdictBadge(hosts[number])}));
  showOutcome(describeFilter(values), counts, outcome.notes, found);
  if (filter.finding && !chosen) return [`This report has no finding ${filter.finding}, so that filter is not set.`];
  return [];
}

// The button either leaves the hosts of a chosen finding, or shows the rows after the first few.
allHostsButton.addEventListener("click", () => {
  if (entries[view.filter.finding - 1]) {
    setFilter(filterValues());
    focusFirstRow();
  } else {
    showLaterRows();
  }
});

for (const [entry, element] of entries.entries()) {
  element.querySelector("[data-story]")?.addEventListener("click", () => {
    goToSection("hosts", {...filterValues(), finding: String(entry + 1)});
    focusFirstRow({preventScroll: true});
  });
}

startNavigation({hostNames: hosts.map(host => host.name), otherFilters: ["finding"], applyFilter, openHost, closeHost});
