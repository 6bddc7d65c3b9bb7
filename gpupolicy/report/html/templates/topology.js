// Draws the trees of topology.py from left to right. Each device gets a row, and each parent is
// at the middle of its children. A mark is a pair of a status and a rule.
const ROW_HEIGHT = 42;
const BOX_HEIGHT = 34;
const BOX_WIDTHS = {numa: 74, port: 108, gpu: 230, nic: 230};
const GAP = 36;
const GAP_WITH_LINK_LABEL = 160;
const FLAG_WIDTH = 190;

// Returns an element with the drawing. Its label lists the marks for a screen reader.
function drawTopology(trees, signs) {
  const holder = document.createElement("div");
  holder.className = "scroll";
  holder.innerHTML = '<svg class="topology" role="img"></svg>';
  const svg = holder.firstChild;
  const drawing = {svg, signs, rows: 0, width: 0, marked: []};
  for (const tree of trees) drawTree(drawing, tree, 2);

  const marked = drawing.marked.join("; ") || "nothing";
  svg.setAttribute("viewBox", `0 -14 ${drawing.width} ${drawing.rows * ROW_HEIGHT + 14}`);
  svg.setAttribute("width", drawing.width);
  svg.setAttribute("aria-label", `PCIe and NUMA topology. Marked: ${marked}`);
  return holder;
}

// Draws a box and everything below it, and returns the y of the box's middle.
function drawTree(drawing, box, x) {
  const right = x + BOX_WIDTHS[box.kind];
  const gap = box.children.some(child => child.link) ? GAP_WITH_LINK_LABEL : GAP;
  const childYs = box.children.map(child => drawTree(drawing, child, right + gap));
  let y;
  if (childYs.length) {
    y = (childYs[0] + childYs.at(-1)) / 2;
  } else {
    y = drawing.rows * ROW_HEIGHT + ROW_HEIGHT / 2;
    drawing.rows += 1;
  }
  for (const [index, child] of box.children.entries()) {
    drawLink(drawing, child, {x: right, y}, {x: right + gap, y: childYs[index]});
  }
  drawBox(drawing, box, x, y);
  return y;
}

function drawLink(drawing, child, start, end) {
  let className = "hop";
  let label = child.link;
  if (child.linkMark) {
    const [status, rule] = child.linkMark;
    className += ` marked ${status}`;
    label = `${drawing.signs[status]} ${label}`;
    drawing.marked.push(`${rule} on the link to ${child.title} ${child.note}`);
  }
  const group = addShape(drawing.svg, "g", {class: className});
  addShape(group, "path", {d: `M${start.x} ${start.y}h14V${end.y}H${end.x}`});
  addShape(group, "text", {x: end.x - 6, y: end.y - 6, class: "note", "text-anchor": "end"}, label);
}

function drawBox(drawing, box, x, y) {
  const width = BOX_WIDTHS[box.kind];
  const top = y - BOX_HEIGHT / 2;
  const radius = box.kind === "nic" ? 16 : 4;
  const titleY = box.note ? y - 2 : y + 4;
  const group = addShape(drawing.svg, "g", {class: box.kind});
  addShape(group, "rect", {x, y: top, width, height: BOX_HEIGHT, rx: radius});
  addShape(group, "text", {x: x + 11, y: titleY}, shorten(box.title));
  addShape(group, "text", {x: x + 11, y: y + 12, class: "note"}, box.note);
  drawing.width = Math.max(drawing.width, x + width + 4);
  if (!box.mark) return;

  // The flag is beside a device. A parent has its links there, so its flag is above it.
  const [status, rule] = box.mark;
  const position = box.children.length ? {x, y: top - 5} : {x: x + width + 8, y: y + 4};
  group.classList.add("marked", status);
  addShape(group, "text", {...position, class: "flag"}, `${drawing.signs[status]} ${rule}`);
  drawing.marked.push(`${rule} on ${box.title} ${box.note}`);
  drawing.width = Math.max(drawing.width, x + width + FLAG_WIDTH);
}

function shorten(title) {
  if (title.length <= 30) return title;
  return `${title.slice(0, 28)}...`;
}

function addShape(parent, tag, attributes, text = "") {
  const shape = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  parent.append(shape);
  return shape;
}
