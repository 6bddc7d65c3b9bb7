// Reads the text of the search box. Names, ranges and globs select hosts, and they add up.
// Each other word must match too. Words with commas between them are a choice, of which one must match.
const LIST_ITEM = /(?:\[[^[\]]*\]|[^,\s])+/g;  // gpu[1,3] or head, in "gpu[1,3],head"
const PCI_ADDRESS = /^(?:(?<domain>[0-9a-f]{1,8}):)?(?<rest>[0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7])?)$/;
const NAME_WITH_DOMAIN = /^(?<short>[^.]+)(?:\.[a-z0-9-]+)*\.[a-z][a-z0-9-]*$/;
const RULE_ID = /^[a-z]+\.[a-z_]+$/;
const VERDICT_WORDS = ["compliant", "non-compliant", "incomplete", "not-assessed"];

// Returns a text in search form: in lower case, with one spelling of each letter.
function searchForm(text) {
  return text.normalize().toLowerCase();
}

// Makes one word of each verdict, so that "not compliant" does not search for "compliant".
function joinVerdicts(text) {
  return text.replace(/\bno[nt]\s*compliant\b/gi, "non-compliant").replace(/\bnot\s+assessed\b/gi, "not-assessed");
}

// Returns "gpu#" for gpu0007, for gpu[1-4] and for gpu00*.
function shapeOf(name) {
  return name.split(".")[0].replace(/(?:\d|\[[^\]]*\]|[*?])+/g, "#");
}

// Returns the numbers of the names that pass a test.
function numbersOf(names, test) {
  return [...names.keys()].filter(number => test(names[number]));
}

// Returns the numbers of the hosts that have a name, with or without their domain. `names` are in search form.
function hostsNamed(name, names) {
  const named = numbersOf(names, one => one === name || one.split(".")[0] === name);
  if (named.length || RULE_ID.test(name)) return named;  // gpu.ecc is not the host "gpu"
  const short = NAME_WITH_DOMAIN.exec(name)?.groups.short;
  return numbersOf(names, one => one === short);
}

// Returns a word of the search. `hostNumbers` is set if the word stands for hosts, even for none of this report.
// A number stands for the hosts whose names end in it, unless it follows other words, as in "xid 79".
function readWord(typed, names, followsWords) {
  const text = searchForm(typed);
  const named = hostsNamed(text, names);
  if (named.length) return {text, hostNumbers: named};
  if (/^\d+$/.test(text) && !followsWords) {
    const ending = numbersOf(names, name => name.endsWith(text) || name.split(".")[0].endsWith(text));
    if (ending.length) return {text, hostNumbers: ending};
  }

  const word = {text};
  const looksLikeAHost = /^[^#].*#/.test(shapeOf(text)) && names.some(name => shapeOf(name) === shapeOf(text));
  if (/[[\]*?]/.test(text)) {
    try {
      word.pattern = parsePattern(typed.normalize());
    } catch (error) {
      if (!(error instanceof PatternError)) throw error;
      return {text, problem: error.message};  // it may still be the text of a finding
    }
    const matching = numbersOf(names, name => matchesPattern(name, word.pattern));
    if (matching.length || looksLikeAHost) word.hostNumbers = matching;
  } else if (looksLikeAHost) {
    word.hostNumbers = numbersOf(names, name => name.startsWith(text));
  }

  // nvidia-smi writes 00000000:1B:00.0 and lspci 1b:00.0, where a report has 0000:1b:00.0.
  const address = PCI_ADDRESS.exec(text)?.groups;
  if (address && !word.hostNumbers) {
    word.isAddress = true;
    if (address.domain) word.text = `${address.domain.replace(/^0+/, "").padStart(4, "0")}:${address.rest}`;
  }
  return word;
}

// Returns lists of words, of which each had commas between its words.
function splitIntoChoices(text, names) {
  // A host's name may itself have a space or a comma.
  if (hostsNamed(searchForm(text), names).length) return [[text]];
  const pieces = text.split(",").map(piece => piece.trim());
  if (pieces.every(piece => hostsNamed(searchForm(piece), names).length)) return [pieces];

  const choices = [];
  let end = 0;
  for (const item of text.matchAll(LIST_ITEM)) {
    const followsComma = text.slice(end, item.index).includes(",");
    if (!followsComma || !choices.length) choices.push([]);
    choices.at(-1).push(item[0]);
    end = item.index + item[0].length;
  }
  return choices;
}

// Returns what a text asks for:
//   hostNumbers  the set of the hosts that it names, or null if it names none
//   choices      lists of its other words. One word of each list must match
//   missing      the names and patterns that fit no host
//   notHosts     the other words in its lists of hosts. Each such list adds a choice
//   problems     what is wrong with its ranges
function parseQuery(text, names) {
  const query = {hostNumbers: null, choices: [], missing: [], notHosts: [], problems: []};
  for (const typedWords of splitIntoChoices(joinVerdicts(text).trim(), names)) {
    const words = typedWords.map(typed => readWord(typed, names, query.choices.length > 0));
    query.problems.push(...words.map(word => word.problem).filter(Boolean));
    const others = words.filter(word => !word.hostNumbers);
    if (others.length) query.choices.push(others);
    if (others.length === words.length) continue;
    query.notHosts.push(...others.map(word => word.text));
    query.hostNumbers ??= new Set();
    for (const word of words.filter(one => one.hostNumbers)) {
      if (!word.hostNumbers.length) query.missing.push(word.text);
      for (const number of word.hostNumbers) query.hostNumbers.add(number);
    }
  }
  return query;
}

// Says whether a word is in a text that is in search form. A glob such as pcie.* must fit one word of the text.
function textHasWord(text, word) {
  if (text.includes(word.text)) return true;
  if (!word.pattern || !word.text.includes("*")) return false;
  word.fits ??= new Map();  // most hosts have the same words
  return text.split(/[\s,]+/).some(one => {
    if (!word.fits.has(one)) word.fits.set(one, matchesPattern(one, word.pattern));
    return word.fits.get(one);
  });
}

