// Decides which hosts and findings a filter selects. A host is found only by its own facts and its own findings.
const searchedNames = hosts.map(host => searchForm(host.name));
const findingTexts = new Map();  // by the result's index, since hosts share most results
const searchedHosts = hosts.map(searchedHost);

function textsOfTree(box) {
  return [box.title, box.note, ...box.ports ?? [], ...box.children.flatMap(textsOfTree)];
}

function searchedHost(host, number) {
  const {word, whyUnassessed} = verdictOf(host);
  const texts = [
    host.name,
    whyUnassessed,
    ...Object.values(pool[host.facts]),
    pool[host.chassis],
    ...pool[host.devices].flat(),
    ...pool[host.parts].flat(),
    ...pool[host.topology].flatMap(textsOfTree),
  ];
  return {
    number,
    verdict: word.replace(" ", "-"),
    isUnassessed: Boolean(whyUnassessed),
    text: searchForm(texts.join(" ")),
    findings: findingsOf(host),
  };
}

function textOfFinding(finding) {
  if (!findingTexts.has(finding.index)) {
    const {status, severity, rule, subject, message, bulletins} = finding;
    const details = finding.detailIndexes.flatMap(index => pool[index][1]);
    const texts = [status, severity, rule, subject, message, bulletins, ...details, ...controls[rule] ?? []];
    findingTexts.set(finding.index, searchForm(texts.join(" ")));
  }
  return findingTexts.get(finding.index);
}

function hostHasWord(host, word) {
  if (VERDICT_WORDS.includes(word.text)) return host.verdict === word.text;
  if (Object.hasOwn(controls, word.text)) return false;
  if (word.text === "unknown" && host.isUnassessed) return true;  // as in the list of statuses
  return textHasWord(host.text, word) || (word.text.length > 3 && host.verdict.startsWith(word.text));
}

// A rule's whole id finds only that rule, and not a longer id or a text that mentions it.
function findingHasWord(finding, word) {
  if (VERDICT_WORDS.includes(word.text)) return false;
  if (Object.hasOwn(controls, word.text)) return finding.rule === word.text;
  return textHasWord(textOfFinding(finding), word);
}

function findingHasChoice(finding, choice) {
  return choice.some(word => findingHasWord(finding, word));
}

function passesLists(finding, values) {
  if (values.status && finding.status !== values.status) return false;
  if (values.severity && finding.severity !== values.severity) return false;
  return !values.family || finding.rule.startsWith(`${values.family}.`);
}

// Returns the hosts that the names and the lists select, each with only the findings that the lists select.
function candidatesOf(query, values) {
  const usesLists = values.status || values.severity || values.family;
  // A host that was not assessed has no findings, and counts as unknown.
  const wantsUnassessed = values.status === "unknown" && !values.severity && !values.family;
  const candidates = [];
  for (const host of searchedHosts) {
    if (query.hostNumbers && !query.hostNumbers.has(host.number)) continue;
    const findings = host.findings.filter(finding => passesLists(finding, values));
    if (!usesLists || findings.length || (wantsUnassessed && host.isUnassessed)) candidates.push({...host, findings});
  }
  return candidates;
}

function isInFindings(host, choice) {
  return host.findings.some(finding => findingHasChoice(finding, choice));
}

function isInName(host, choice) {
  return choice.some(word => hostHasWord(host, word) && textHasWord(searchedNames[host.number], word));
}

// Returns the hosts that have these choices in their facts or in one finding. Only if there is no such host
// may the words be spread over several findings, as in "pcie.link jupyter".
function hostsWith(choices, candidates) {
  const inOneFinding = [];
  const inSeveral = [];
  for (const host of candidates) {
    const rest = choices.filter(choice => !choice.some(word => hostHasWord(host, word)));
    const hasRest = finding => rest.every(choice => findingHasChoice(finding, choice));
    if (!rest.length || host.findings.some(hasRest)) {
      inOneFinding.push(host);
    } else if (rest.every(choice => isInFindings(host, choice))) {
      inSeveral.push(host);
    }
  }
  return inOneFinding.length ? inOneFinding : inSeveral;
}

// Returns the findings that have all these choices. If the words are spread over several, returns each of those.
function findingsWith(choices, findings) {
  const withAll = findings.filter(finding => choices.every(choice => findingHasChoice(finding, choice)));
  if (withAll.length) return withAll;
  return findings.filter(finding => choices.some(choice => findingHasChoice(finding, choice)));
}

// Returns the numbers of the hosts that were found, the hosts of each entry that was found, and notes for the reader.
function search(values) {
  const query = parseQuery(values.text ?? "", searchedNames);
  const candidates = candidatesOf(query, values);
  let found = hostsWith(query.choices, candidates);

  // A word that no finding has, such as a serial number, selects hosts with all their findings.
  const aboutFindings = query.choices.filter(choice => found.some(host => isInFindings(host, choice)));
  const notes = queryNotes(query, found.length);
  // Hosts of one model have the same addresses, so those with a finding on the address are the ones that are meant.
  for (const choice of aboutFindings.filter(words => words.every(word => word.isAddress))) {
    const withFinding = found.filter(host => isInFindings(host, choice));
    const others = found.length - withFinding.length;
    if (!withFinding.length || !others) continue;
    notes.push(`Left out: ${others} with this address and no finding on it.`);
    found = withFinding;
  }

  const hostsByEntry = new Map();
  for (const host of found) {
    // A part of a host's name asks for that host, so it hides none of its findings.
    const narrowing = aboutFindings.filter(choice => !isInName(host, choice));
    for (const {entry} of findingsWith(narrowing, host.findings)) {
      if (!hostsByEntry.has(entry)) hostsByEntry.set(entry, new Set());
      hostsByEntry.get(entry).add(host.number);
    }
  }
  const cveIds = query.choices.flat().map(word => word.text).filter(text => text.startsWith("cve-"));
  return {hostNumbers: found.map(host => host.number), hostsByEntry, cveIds, notes};
}

