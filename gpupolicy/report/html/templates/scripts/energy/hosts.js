// Searches and opens the hosts of the energy page. energy.py writes each host's name, its verdict and the text that finds it.
// A host's number is its index in `hosts` and in `hostBoxes`.
const {hosts} = pageData();
const hostBoxes = [...document.querySelectorAll("#hosts details")];
const searchedNames = hosts.map(host => searchForm(host.name));
const searchedTexts = hosts.map(host => searchForm(host.text));
let openBox = null;
let isUnfolding = false;  // by a click on a folded host

function hostHasWord(number, word) {
  if (VERDICT_WORDS.includes(word.text)) return hosts[number].verdict === word.text;
  return textHasWord(searchedTexts[number], word);
}

function applyFilter() {
  const values = filterValues();
  const query = parseQuery(values.text ?? "", searchedNames);
  const listed = new Set();
  for (const number of hosts.keys()) {
    if (query.hostNumbers && !query.hostNumbers.has(number)) continue;
    if (query.choices.every(choice => choice.some(word => hostHasWord(number, word)))) listed.add(number);
  }
  for (const [number, box] of hostBoxes.entries()) box.hidden = !listed.has(number);
  for (const button of document.querySelectorAll("#hosts th [data-host]")) {
    button.closest("tr").hidden = !listed.has(Number(button.dataset.host));
  }
  fitTables(document.getElementById("hosts"));

  const found = [...listed].map(number => ({number, name: hosts[number].name}));
  const counts = `${found.length} of ${hosts.length} hosts in "Hosts and devices"`;
  showOutcome(describeFilter(values), counts, queryNotes(query, found.length), found);
}

function openHost(number) {
  openBox = hostBoxes[number];
  openBox.hidden = false;
  openBox.open = true;
  fitTables(openBox);
  openBox.scrollIntoView({block: "nearest"});
  openBox.querySelector("summary").focus({preventScroll: true});
}

// A host that was opened before this one stays unfolded, so that the two can be compared.
function closeHost() {
  if (!isUnfolding) openBox.open = false;
}

for (const [number, box] of hostBoxes.entries()) {
  box.querySelector("summary").addEventListener("click", event => {
    if (box.open && number !== openNumber) return;
    event.preventDefault();
    if (box.open) {
      leaveHost();
    } else {
      isUnfolding = true;
      goToHost(number);
      isUnfolding = false;
    }
  });
}

startNavigation({hostNames: hosts.map(host => host.name), applyFilter, openHost, closeHost});
