// Stacks each table that is too wide for its box, so that no column is off the screen or off the paper.
// It measures, since the width depends on what the report holds. tables.css has the styles.
const LONG_TEXT = 40;  // characters
const labelledTables = new WeakSet();
let isPrinting = false;

// Gives each cell the heading of its column, which a stacked table shows above the cell.
function labelCells(table) {
  if (labelledTables.has(table)) return;
  labelledTables.add(table);
  const labels = [];
  for (const heading of table.tHead?.rows[0].cells ?? []) {
    labels.push(heading.textContent, ...Array(heading.colSpan - 1).fill(""));
  }
  for (const row of table.querySelectorAll("tbody > tr")) {
    let column = 0;
    for (const cell of row.cells) {
      if (labels[column]) cell.dataset.label = labels[column];
      if (cell.textContent.length > LONG_TEXT) cell.dataset.long = "";
      column += cell.colSpan;
    }
  }
}

function isTooWide(table) {
  return table.offsetWidth > table.parentElement.clientWidth;
}

function tooWideForPaper(tables) {
  document.documentElement.classList.add("measuring-paper");
  const tooWide = tables.filter(isTooWide);
  document.documentElement.classList.remove("measuring-paper");
  return tooWide;
}

// Fits the tables inside an element. All are measured before any is changed, which takes only one layout.
function fitTables(root) {
  const all = [...root.querySelectorAll(".scroll > table:not(.heat)")];
  const tables = all.filter(table => !table.closest("details:not([open]), [hidden]"));
  for (const table of tables) {
    labelCells(table);
    table.classList.remove("stacked");
  }
  const tooWide = tables.filter(isTooWide);
  if (isPrinting) tooWide.push(...tooWideForPaper(tables));
  for (const table of tooWide) table.classList.add("stacked");
}

// Calls a function when the window gets another width. A phone changes the height at every scroll.
function onWidthChanged(listener) {
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth === width || isPrinting) return;
    width = innerWidth;
    listener();
  });
}

// What unfolds may have tables, or may be a list of hosts that widens its own table.
function onToggled(event) {
  if (event.target.open && !isPrinting) fitTables(event.target.closest(".scroll") ?? event.target);
}

fitTables(document);
onWidthChanged(() => fitTables(document));
document.addEventListener("toggle", onToggled, {capture: true});

