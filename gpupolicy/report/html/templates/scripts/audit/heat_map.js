// Shows a choice of hosts in the heat map, and fits the map to the screen.
const FIRST_ROWS = 30;
const heatMap = document.querySelector(".heat");
const heatRows = [...heatMap.tBodies[0].rows];
const allHostsButton = document.getElementById("all-hosts");

// Shows these hosts. Rows of the class "later" are printed, but are not on screen until the button is pressed.
function showRows(hostNumbers, areOfOneFinding) {
  const listed = new Set(hostNumbers);
  let count = 0;
  for (const [number, row] of heatRows.entries()) {
    row.hidden = !listed.has(number);
    if (!row.hidden) count += 1;
    row.classList.toggle("later", !row.hidden && count > FIRST_ROWS && !areOfOneFinding);
  }
  if (areOfOneFinding) {
    allHostsButton.hidden = false;
    allHostsButton.textContent = `These ${count} have the finding. Back to all hosts`;
  } else {
    allHostsButton.hidden = count <= FIRST_ROWS;
    allHostsButton.textContent = `Show all ${count} hosts`;
  }
  fitHeatMap();
}

function showLaterRows() {
  const later = heatRows.filter(row => row.classList.contains("later"));
  for (const row of later) row.classList.remove("later");
  allHostsButton.hidden = true;
  fitHeatMap();
  later[0].querySelector("button").focus();
}

function focusFirstRow(options) {
  heatRows.find(row => !row.hidden)?.querySelector("button")?.focus(options);
}

function fitHeatMap() {
  heatMap.parentElement.classList.add("fits");
  heatMap.classList.remove("two-lines");
  heatMap.classList.toggle("two-lines", isTooWide(heatMap));
}

onWidthChanged(fitHeatMap);

