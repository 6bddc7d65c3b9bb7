// Keeps the page and its address in step. Opening a host or a section adds an entry to the browser's history, and a
// filter changes the current entry. An entry's state says whether the entry before it is the same view without the host.
//
// A page calls startNavigation with its `hostNames`, any `otherFilters` that the form has no field for, and:
//   applyFilter(values)  shows what the filter selects. It may return sentences about values that it does not know
//   openHost(number)     shows a host
//   closeHost()          stops showing it
let site = null;
let view = {section: "", filter: null, host: ""};
let openNumber = null;
let filterProblems = [];
let waitingForBack = null;  // while the browser goes back, the changes to make afterwards

// Fills in the form, and returns a sentence for each filter or value that the page does not have.
function fillForm(values) {
  const problems = [];
  for (const name of Object.keys(values)) {
    const isKnown = filterForm.elements.namedItem(name) || site.otherFilters?.includes(name);
    if (!isKnown) problems.push(`This page has no filter "${name}".`);
  }
  for (const field of filterForm.querySelectorAll("[name]")) {
    const value = values[field.name] ?? "";
    if (field.value !== value) field.value = value;
    if (field.tagName === "SELECT" && field.value !== value) {
      field.value = "";
      problems.push(`This report has no ${field.name} "${value}", so that filter is not set.`);
    }
  }
  return problems;
}

function showView(next) {
  if (JSON.stringify(next.filter) !== JSON.stringify(view.filter)) {
    filterProblems = fillForm(next.filter);
    filterProblems.push(...site.applyFilter(next.filter) ?? []);
  }
  view = next;

  const numbers = view.host ? hostsInAddress(view.host, site.hostNames) : [];
  const number = numbers.length === 1 ? numbers[0] : null;
  if (number !== openNumber) {
    if (openNumber !== null) site.closeHost();
    openNumber = number;
    if (number !== null) site.openHost(number);
  }

  const problems = [...filterProblems];
  if (view.host && !numbers.length) problems.push(`This report has no host "${view.host}".`);
  if (numbers.length > 1) problems.push(`${numbers.length} hosts are named "${view.host}". Give the whole name.`);
  document.getElementById("address-problem").textContent = problems.join(" ");
}

function scrollToSection(id) {
  const section = document.getElementById(id);
  if (!section?.matches("section")) return;
  section.tabIndex = -1;
  section.scrollIntoView();
  section.focus({preventScroll: true});
}

function afterGoingBack(change) {
  if (waitingForBack) {
    waitingForBack.push(change);
  } else {
    change();
  }
}

function goToHost(number) {
  afterGoingBack(() => {
    if (number === openNumber) {
      site.openHost(number);
      return;
    }
    const next = {...view, host: site.hostNames[number]};
    history.pushState({backClosesHost: !view.host}, "", formatAddress(next));
    showView(next);
  });
}

function leaveHost() {
  if (openNumber === null) return;
  showView({...view, host: ""});
  if (history.state?.backClosesHost) {
    waitingForBack = [];
    history.back();
  } else {
    history.replaceState({}, "", formatAddress(view));
  }
}

function goToSection(section, filter = view.filter) {
  afterGoingBack(() => {
    const next = {section, filter, host: ""};
    if (formatAddress(next) !== location.href) history.pushState({}, "", formatAddress(next));
    showView(next);
    scrollToSection(section);
  });
}

function setFilter(filter) {
  afterGoingBack(() => {
    showView({section: "", filter, host: ""});
    history.replaceState({}, "", formatAddress(view));
  });
}

// An entry without a state was typed or linked to. The browser itself restores the scrolling of the others.
function showAddress() {
  showView(parseAddress(location.hash, site.hostNames));
  if (history.state) return;
  history.replaceState({}, "");
  const problem = document.getElementById("address-problem");
  if (problem.textContent) {
    problem.scrollIntoView();
  } else if (openNumber === null && view.section) {
    scrollToSection(view.section);
  } else if (openNumber === null && Object.keys(view.filter).length) {
    filterForm.scrollIntoView();
  }
}

function onAddressChanged() {
  const changes = waitingForBack ?? [];
  waitingForBack = null;
  showAddress();
  for (const change of changes) change();
}

function onClicked(event) {
  const hostButton = event.target.closest("[data-host]");
  if (hostButton) goToHost(Number(hostButton.dataset.host));
  const link = event.target.closest('a[href^="#"]');
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    goToSection(link.hash.slice(1));
  }
}

function startNavigation(page) {
  site = page;
  const isFirstVisit = !history.state;
  showAddress();
  // After a link to a host, too, Back closes the host and stays in the report.
  if (isFirstVisit && openNumber !== null) {
    const linked = location.href;
    history.replaceState({}, "", formatAddress({...view, host: ""}));
    history.pushState({backClosesHost: true}, "", linked);
  }
  addEventListener("popstate", onAddressChanged);
  addEventListener("hashchange", showAddress);
  document.addEventListener("click", onClicked);
  filterForm.addEventListener("input", () => setFilter(filterValues()));
  filterForm.addEventListener("reset", () => setFilter({}));
}

