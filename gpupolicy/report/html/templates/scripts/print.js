// A reader cannot unfold anything on paper, so everything that is folded opens for printing.
let unfoldedForPrinting = [];

addEventListener("beforeprint", () => {
  isPrinting = true;
  unfoldedForPrinting.push(...document.querySelectorAll("details:not([open])"));
  for (const element of unfoldedForPrinting) element.open = true;
  fitTables(document);
});

addEventListener("afterprint", () => {
  isPrinting = false;
  for (const element of unfoldedForPrinting) element.open = false;
  unfoldedForPrinting = [];
  fitTables(document);
});

