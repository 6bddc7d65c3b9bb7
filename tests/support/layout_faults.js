// The body of a function that returns a sentence for each fault of the layout. It looks only at an open dialog, if any.
const root = document.querySelector("dialog[open]") ?? document.documentElement;
const width = document.documentElement.clientWidth;
const faults = new Set();
const start = element => element.textContent.trim().slice(0, 50);
const displayed = selector => [...root.querySelectorAll(selector)].filter(element => element.checkVisibility());

for (const box of [root, ...displayed(".scroll")]) {
  if (box.scrollWidth > box.clientWidth + 1) faults.add(`scrolls sideways: ${start(box)}`);
}
for (const element of displayed("th, td, .badge, svg text, .marked")) {
  const box = element.getBoundingClientRect();
  if (box.width && (box.left < 0 || box.right > width + 1)) faults.add(`off the screen: ${start(element)}`);
}
for (const cell of displayed("td, dd")) {
  if (cell.textContent.length > 60 && cell.offsetWidth < 150) faults.add(`squeezed: ${start(cell)}`);
}

// A host's name may be on two lines only if it would fill most of a line.
const names = JSON.parse(document.getElementById("data")?.textContent ?? '{"hosts": []}').hosts.map(host => host.name);
const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  const node = walker.currentNode;
  if (node.parentElement.closest("script, style, head") || !node.parentElement.checkVisibility()) continue;
  for (const name of names.filter(one => node.data.includes(one))) {
    const range = new Range();
    range.setStart(node, node.data.indexOf(name));
    range.setEnd(node, node.data.indexOf(name) + name.length);
    const lines = [...range.getClientRects()];
    const isBroken = new Set(lines.map(line => Math.round(line.top))).size > 1;
    const length = lines.reduce((sum, line) => sum + line.width, 0);
    if (isBroken && length < width - 80) faults.add(`broken name: ${name} in ${start(node.parentElement)}`);
  }
}
return [...faults];
