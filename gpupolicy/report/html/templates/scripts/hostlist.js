// Matches host names with ranges and wildcards, as gpupolicy/model/hostlist.py does. A test compares the two.
// A range is never expanded. Its numbers are BigInts, since they may have 18 digits.
const DIGIT_LIMIT = 18;
const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const SLURM_SPAN = /^(?<first>\d{1,18})(?:-(?<last>\d{1,18}))?$/;  // 7 or 001-064
const ANSIBLE_NUMBERS = /^(?<first>\d{1,18})?:(?<last>\d{1,18})(?::(?<step>\d{1,18}))?$/;  // 01:10:2 or :5
const ANSIBLE_LETTERS = /^(?<first>[A-Za-z]):(?<last>[A-Za-z])(?::(?<step>\d{1,18}))?$/;  // a:c
// A bracket, which as in the shell may start with "]"; a wildcard; or plain text.
const PATTERN_TOKEN = /^(?:\[!?\]?[^\]]*\]|\*+|\?|[^[*?]+)/;
// Inside a bracket, signs of a range or a mistyped one: ^0, 1..5, a:c, or a character that is not printable ASCII.
const SIGN_OF_A_RANGE = /^\^|\.\.|[\p{L}\p{N}_]:|:[\p{L}\p{N}_]|[^\p{L}\p{N} -~]/u;
const CHARACTER_SET = /^[\p{L}\p{N}_.,-]+$/u;
const RANGE_OF_CHARACTERS = /\d-\d|[A-Za-z]-[A-Za-z]/g;

class PatternError extends Error {}

// Returns the span of one entry of a bracket: 7, 001-064, 01:10:2 or a:c.
function parseSpan(text) {
  const slurm = SLURM_SPAN.exec(text)?.groups;
  if (slurm) return {...rising(text, slurm.first, slurm.last ?? slurm.first), width: slurm.first.length};
  const numbers = ANSIBLE_NUMBERS.exec(text)?.groups;
  if (numbers) {
    const first = numbers.first ?? "0";
    return {...rising(text, first, numbers.last, numbers.step), width: first.length};
  }
  const letters = ANSIBLE_LETTERS.exec(text)?.groups;
  if (letters) {
    const places = rising(text, LETTERS.indexOf(letters.first), LETTERS.indexOf(letters.last), letters.step);
    return {...places, isLetters: true};
  }
  throw new PatternError(`[${text}] is not a rising range, such as [001-064,100], [01:10:2] or [a:c]`);
}

function rising(text, first, last, step = 1) {
  const span = {first: BigInt(first), last: BigInt(last), step: BigInt(step)};
  if (span.last < span.first) throw new PatternError(`[${text}] runs backwards`);
  if (span.step === 0n) throw new PatternError(`[${text}] has a step of 0`);
  return span;
}

function spanHasValue(span, value) {
  return span.first <= value && value <= span.last && (value - span.first) % span.step === 0n;
}

// Says whether a lower-case text is one of a span's values.
function spanContains(span, text) {
  if (span.isLetters) {
    if (!/^[a-z]$/.test(text)) return false;
    return [text, text.toUpperCase()].some(letter => spanHasValue(span, BigInt(LETTERS.indexOf(letter))));
  }
  if (!/^\d+$/.test(text)) return false;
  const value = BigInt(text);
  return spanHasValue(span, value) && String(value).padStart(span.width, "0") === text;
}

// Says whether a bracket is the shell's, as [a-f0-9] and [!0] are, and not a range or a mistyped one.
function isCharacterSet(inside) {
  if (inside.startsWith("!")) return true;
  if (!inside.trim() || SIGN_OF_A_RANGE.test(inside)) return false;
  if (!/\d/.test(inside)) return true;
  if (/^[\d\s,-]+$/.test(inside)) return /^(-\d-\d|\d-\d-)$/.test(inside);  // a digit or a hyphen
  if (/\d\d-|-\d\d/.test(inside)) return false;  // a set has single characters around a hyphen
  const withoutRanges = inside.replace(RANGE_OF_CHARACTERS, "x").replace(/^-|-$/g, "");
  return CHARACTER_SET.test(inside) && !withoutRanges.includes("-");
}

// Returns the shell's set of characters, such as a-f or !0, as pairs of a first and a last character.
function parseCharacterSet(inside) {
  const lower = inside.toLowerCase();
  for (const [, first, last] of lower.matchAll(/([\p{L}\p{N}_])-([\p{L}\p{N}_])/gu)) {
    if (last < first) throw new PatternError(`[${inside}] runs backwards`);
  }
  const isNegated = lower.startsWith("!");
  const ranges = [];
  for (const [, first, last] of lower.slice(Number(isNegated)).matchAll(/(.)(?:-(.))?/gsu)) {
    ranges.push([first, last ?? first]);
  }
  if (!ranges.length) return {kind: "set", ranges, isNegated: false};  // [!] matches nothing
  return {kind: "set", ranges, isNegated};
}

function parseBracket(inside) {
  if (isCharacterSet(inside)) return parseCharacterSet(inside);
  return {kind: "spans", spans: inside.split(",").map(entry => parseSpan(entry.trim()))};
}

// Returns the parts of a pattern such as r[1-2]n[01:10:2]*, or throws a PatternError.
function parsePattern(pattern) {
  const parts = [];
  let rest = pattern;
  while (rest) {
    const token = PATTERN_TOKEN.exec(rest)?.[0];
    if (!token) throw new PatternError(`${pattern} has a [ that is not closed`);
    rest = rest.slice(token.length);
    if (token.startsWith("[")) {
      parts.push(parseBracket(token.slice(1, -1)));
    } else if (token.startsWith("*")) {
      parts.push({kind: "star"});
    } else if (token === "?") {
      parts.push({kind: "set", ranges: [], isNegated: true});
    } else if (token.includes("]") && !pattern.includes("[[]")) {  // the shell writes a plain [ as [[]
      throw new PatternError(`${pattern} has a ] that closes nothing`);
    } else {
      parts.push({kind: "text", characters: [...token.toLowerCase()]});
    }
  }
  return parts;
}

// Returns the places in a name, which is an array of characters, at which a part can end if it begins at `start`.
function endsOfPart(part, name, start) {
  const ends = [];
  if (part.kind === "text") {
    const fits = part.characters.every((character, offset) => name[start + offset] === character);
    if (fits) ends.push(start + part.characters.length);
  } else if (part.kind === "star") {
    for (let end = start; end <= name.length; end += 1) ends.push(end);
  } else if (part.kind === "set") {
    const isInSet = part.ranges.some(([first, last]) => first <= name[start] && name[start] <= last);
    if (start < name.length && isInSet !== part.isNegated) ends.push(start + 1);
  } else {
    for (let end = start + 1; end <= Math.min(start + DIGIT_LIMIT, name.length); end += 1) {
      const text = name.slice(start, end).join("");
      if (part.spans.some(span => spanContains(span, text))) ends.push(end);
      if (!/^\d+$/.test(text)) break;
    }
  }
  return ends;
}

// Says whether a host fits the parts of a pattern, in any letter case, with or without its domain.
function matchesPattern(host, parts) {
  const name = [...host.toLowerCase()];
  let ends = [0];  // the places in the name up to which the parts so far can match
  for (const part of parts) {
    if (part.kind === "star") ends = [Math.min(...ends)];
    ends = [...new Set(ends.flatMap(start => endsOfPart(part, name, start)))];
    if (!ends.length) return false;
  }
  return ends.includes(name.length) || ends.includes(name.indexOf("."));
}

