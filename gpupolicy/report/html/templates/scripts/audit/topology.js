// Draws the trees of topology.py. A mark is a pair of a status and a rule.
// Where there is room, a tree grows from left to right: each device gets a row, and each parent is at the middle of
// its children. Otherwise it is an outline, in which each box is indented below its parent.
const ROW_HEIGHT = 42;
const BOX_HEIGHT = 34;
const BOX_WIDTHS = {numa: 74, port: 108, gpu: 230, nic: 230};
const GAP = 36;
const GAP_WITH_LINK_LABEL = 160;
const FLAG_WIDTH = 190;
const INDENT = 16;
const LINE_HEIGHT = 15;
const OUTLINE_WIDTH = 310;
const SMALLEST_SCALE = 0.9;
const PAPER_WIDTH = 680;  // of A4 inside the margins, in pixels
const treesByHolder = new WeakMap();

// Returns an element with a list of the marks, and a holder that drawTopologies fills.
function topologySection(trees) {
  const holder = make("div", "topology-holder");
  treesByHolder.set(holder, trees);
  const marks = trees.flatMap(marksOf).map(mark => make("li", "", badge(mark.status), " ", mark.text, mark.detail));
  return make("div", "", marks.length > 0 && make("ul", "marks", ...marks), holder);
}

// Returns the marks of a box and of everything below it.
function marksOf(box) {
  const marks = [];
  const place = `${box.title} ${box.note}`;
  if (box.linkMark) {
    const [status, rule] = box.linkMark;
    marks.push({status, text: `${rule} on the link to ${place}`, detail: box.link && `: ${box.link}`});
  }
  if (box.mark) {
    const [status, rule] = box.mark;
    marks.push({status, text: `${rule} on ${place}`});
  }
  return [...marks, ...box.children.flatMap(marksOf)];
}

// Draws each topology on the page for the width that it has.
function drawTopologies() {
  for (const holder of document.querySelectorAll(".topology-holder")) {
    const trees = treesByHolder.get(holder);
    const room = isPrinting ? PAPER_WIDTH : holder.clientWidth;
    let drawing = drawAcross(holder, trees);
    if (drawing.width * SMALLEST_SCALE > room) drawing = drawOutlines(holder, trees, room);

    const marked = trees.flatMap(marksOf).map(mark => mark.text).join("; ") || "nothing";
    drawing.svg.setAttribute("viewBox", `0 -14 ${drawing.width} ${drawing.height + 14}`);
    drawing.svg.setAttribute("width", drawing.width);
    drawing.svg.setAttribute("aria-label", `PCIe and NUMA topology. Marked: ${marked}`);
  }
}

function newDrawing(holder) {
  holder.innerHTML = '<svg class="topology" role="img"></svg>';
  return {svg: holder.firstChild, width: 0, height: 0};
}

function drawAcross(holder, trees) {
  const drawing = newDrawing(holder);
  for (const tree of trees) drawTree(drawing, tree, 2);
  return drawing;
}

// Draws a box and everything to its right, and returns the y of the box's middle.
function drawTree(drawing, box, x) {
  const right = x + BOX_WIDTHS[box.kind];
  const gap = box.children.some(child => child.link) ? GAP_WITH_LINK_LABEL : GAP;
  const childYs = box.children.map(child => drawTree(drawing, child, right + gap));
  let y;
  if (childYs.length) {
    y = (childYs[0] + childYs.at(-1)) / 2;
  } else {
    y = drawing.height + ROW_HEIGHT / 2;
    drawing.height += ROW_HEIGHT;
  }
  for (const [index, child] of box.children.entries()) {
    const label = {x: right + gap - 6, y: childYs[index] - 6, "text-anchor": "end"};
    drawLink(drawing, child, `M${right} ${y}h14V${childYs[index]}H${right + gap}`, label);
  }
  // The flag is beside a device. A parent has its links there, so its flag is above it.
  const flag = box.children.length ? {x, y: y - BOX_HEIGHT / 2 - 5} : {x: right + 8, y: y + 4};
  drawBox(drawing, box, x, y, flag);
  return y;
}

// Draws the trees in as many columns as there is room for.
function drawOutlines(holder, trees, room) {
  const drawing = newDrawing(holder);
  const bottoms = Array(Math.max(1, Math.floor(room / OUTLINE_WIDTH))).fill(0);
  for (const tree of markedFirst(trees)) {
    const column = bottoms.indexOf(Math.min(...bottoms));
    bottoms[column] = drawOutline(drawing, tree, 2 + column * OUTLINE_WIDTH, bottoms[column]) + LINE_HEIGHT;
  }
  drawing.height = Math.max(...bottoms);
  return drawing;
}

// An outline is longer than a screen, so what is faulty comes first.
function markedFirst(boxes) {
  const marked = boxes.filter(box => marksOf(box).length);
  return [...marked, ...boxes.filter(box => !marked.includes(box))];
}

// Draws a box and everything below it, and returns the y at which the next box can start.
function drawOutline(drawing, box, x, top) {
  const bottom = top + BOX_HEIGHT;
  drawBox(drawing, box, x, top + BOX_HEIGHT / 2, {x: x + INDENT, y: bottom + LINE_HEIGHT - 1});
  let y = bottom + 5;
  if (box.mark) y += LINE_HEIGHT;
  for (const child of markedFirst(box.children)) {
    if (child.link || child.linkMark) y += LINE_HEIGHT;
    const path = `M${x + 6} ${bottom}V${y + BOX_HEIGHT / 2}H${x + INDENT}`;
    drawLink(drawing, child, path, {x: x + INDENT + 2, y: y - 5});
    y = drawOutline(drawing, child, x + INDENT, y);
  }
  return y;
}

function drawLink(drawing, child, path, labelPosition) {
  let className = "hop";
  let label = child.link;
  if (child.linkMark) {
    const [status] = child.linkMark;
    className += ` marked ${status}`;
    label = `${signs[status]} ${label}`;
  }
  const group = addShape(drawing.svg, "g", {class: className});
  addShape(group, "path", {d: path});
  addShape(group, "text", {...labelPosition, class: "note"}, label);
}

function drawBox(drawing, box, x, y, flagPosition) {
  const width = BOX_WIDTHS[box.kind];
  const radius = box.kind === "nic" ? 16 : 4;
  const titleY = box.note ? y - 2 : y + 4;
  const group = addShape(drawing.svg, "g", {class: box.kind});
  addShape(group, "rect", {x, y: y - BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx: radius});
  addShape(group, "text", {x: x + 11, y: titleY}, shorten(box.title));
  addShape(group, "text", {x: x + 11, y: y + 12, class: "note"}, box.note);
  drawing.width = Math.max(drawing.width, x + width + 4);
  if (!box.mark) return;

  const [status, rule] = box.mark;
  group.classList.add("marked", status);
  addShape(group, "text", {...flagPosition, class: "flag"}, `${signs[status]} ${rule}`);
  drawing.width = Math.max(drawing.width, flagPosition.x + FLAG_WIDTH);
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

onWidthChanged(drawTopologies);
addEventListener("beforeprint", drawTopologies);
addEventListener("afterprint", drawTopologies);

