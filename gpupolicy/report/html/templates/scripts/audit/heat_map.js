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
  countTotals(heatRows.filter(row => !row.hidden));
  if (areOfOneFinding) {
    allHostsButton.hidden = false;
    allHostsButton.textContent = `These ${count} have the finding. Back to all hosts`;
  } else {
    allHostsButton.hidden = count <= FIRST_ROWS;
    allHostsButton.textContent = `Show all ${count} hosts`;
  }
  fitHeatMap();
}

// Counts the statuses of these rows in each family. A row of totals has one heading for the name and the verdict.
function countTotals(rows) {
  for (const totals of heatMap.querySelectorAll(".total")) {
    const {status} = totals.dataset;
    for (const cell of totals.querySelectorAll("td")) {
      const count = rows.filter(row => row.cells[cell.cellIndex + 1]?.className === status).length;
      cell.textContent = count;
      if (count) {
        cell.className = status;
      } else {
        cell.removeAttribute("class");
      }
    }
  }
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

