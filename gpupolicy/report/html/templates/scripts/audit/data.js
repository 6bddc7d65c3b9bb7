// The data that hosts.py writes. Most fields of a host are indexes into `pool`.
// A host's number is its index in `hosts`, and the number of its row in the heat map.
const {hosts, pool, signs, controls} = pageData();

function verdictOf(host) {
  const [word, status, whyUnassessed] = pool[host.verdict];
  return {word, status, whyUnassessed};
}

function resultAt(index) {
  const [status, severity, rule, subject, messageIndex, detailIndexes, bulletins] = pool[index];
  return {status, severity, rule, subject, message: pool[messageIndex], detailIndexes, bulletins};
}

function isFinding(result) {
  return result.status !== "pass" && result.status !== "skipped";
}

// Returns a host's findings. Each has the number of its entry in the section Findings, and says since when it is open.
// `causeIndex` is the index of the finding that it follows from, or else its own.
function findingsOf(host) {
  const indexes = host.results.filter(index => isFinding(resultAt(index)));
  return indexes.map((index, place) => {
    const [entry, since, causeIndex, part] = pool[host.findings][place];
    return {...resultAt(index), index, entry, since, causeIndex, part};
  });
}

// Returns a map from each key to the items that have it.
function groupsOf(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function badge(status, text = status) {
  return make("span", `badge ${status}`, `${signs[status]} ${text}`);
}

function verdictBadge(host) {
  const {status, word} = verdictOf(host);
  return badge(status, word);
}

