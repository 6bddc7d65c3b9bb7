// The form of search.html, and what is shown below it: a sentence about the filter, and the hosts that were found.
const MAX_FOUND = 12;
const filterForm = document.getElementById("filters");
const foundList = document.getElementById("found");
let foundHosts = [];

// Returns the value of each field that is set, by the field's name.
function filterValues() {
  return Object.fromEntries([...new FormData(filterForm)].filter(([, value]) => value.trim()));
}

// Returns text such as: search "gpu03", status fail.
function describeFilter(values) {
  const parts = [];
  for (const [name, value] of Object.entries(values)) {
    parts.push(name === "text" ? `search "${value.trim()}"` : `${name} ${value}`);
  }
  return parts.join(", ");
}

// Returns sentences about the parts of a search that found nothing, or may not mean what they seem to.
function queryNotes(query, foundCount) {
  const notes = [];
  if (query.missing.length) notes.push(`No host matches ${query.missing.join(", ")}.`);
  if (query.notHosts.length) notes.push(`The hosts that are named must also have ${query.notHosts.join(" or ")}.`);
  if (!foundCount) notes.push(...query.problems.map(problem => `${problem}.`));
  return notes;
}

// Shows the outcome of a filter. Each of `found` has a host's number and name, and may have a badge.
function showOutcome(description, counts, notes, found) {
  const sentence = description ? [`Filtered by ${description}: ${counts}.`, ...notes].join(" ") : "";
  document.getElementById("shown").textContent = sentence;
  document.getElementById("printed-filter").textContent = sentence && `${sentence} The other sections are whole.`;

  foundHosts = description ? found : [];
  foundList.replaceChildren(...foundHosts.slice(0, MAX_FOUND).map(foundItem));
  if (foundHosts.length > MAX_FOUND) {
    const link = make("a", "", `and ${foundHosts.length - MAX_FOUND} more`);
    link.href = "#hosts";
    foundList.append(make("li", "", link));
  }
}

function foundItem(host) {
  const button = make("button", "link", host.name);
  button.dataset.host = host.number;
  return make("li", "", button, " ", host.badge);
}

// Enter opens a lone host, and otherwise moves to the first of the hosts.
filterForm.addEventListener("keydown", event => {
  if (event.key !== "Enter" || event.isComposing || event.target.name !== "text") return;
  event.preventDefault();
  const firstButton = foundList.querySelector("button");
  if (foundHosts.length === 1) {
    firstButton.click();
  } else {
    firstButton?.focus();
  }
});
filterForm.addEventListener("submit", event => event.preventDefault());
filterForm.hidden = false;

