"use strict";
// A reader cannot unfold anything on paper, so everything that is folded opens for printing.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  const setOpen = isOpen => {
    for (const element of folded) element.open = isOpen;
  };
  setOpen(true);
  addEventListener("afterprint", () => setOpen(false), {once: true});
});
