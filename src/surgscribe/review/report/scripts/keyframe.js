// The key frame with its anatomy, boxes and scene graph. Not every target is outlined, so targets
// stand in a strip below the picture, and an edge runs to each from its instrument's box.

const keyFrame = byId("key-frame");
let graphEdges = [];

function boxOf({ instrument, action, box: [left, top, right, bottom], confidence }) {
  const name = labelOf("instruments", instrument);
  const doubt = doubtOf(confidence);
  const tag = element("span", "tag", name, doubt && element("small", "", doubt));
  const box = element("div", "box", tag);
  box.classList.toggle("in-view", action === null);
  box.classList.toggle("unsure", Boolean(doubt));
  const sides = { left, top, width: right - left, height: bottom - top };
  for (const [side, share] of Object.entries(sides)) box.style[side] = `${100 * share}%`;
  box.title = `${name}: ${percent(confidence)} that it is there`;
  return coloured(box, "instruments", instrument);
}

/** A name gives way to others, and may end up off its structure. So the two share a colour. */
function showRegions(regions) {
  const outlines = regions.map(({ name, path, middle: [x, y], confidence }) => {
    const tag = element("span", "tag region", data.structures[name], doubtOf(confidence) && "?");
    Object.assign(tag.style, { left: `${100 * x}%`, top: `${100 * y}%` });
    tag.title = `${data.structures[name]}: ${percent(confidence)} on average inside its outline`;
    byId("boxes").append(tag);
    const outline = shape("path", { d: path });
    outline.classList.toggle("unsure", Boolean(doubtOf(confidence)));
    for (const part of [tag, outline]) part.style.setProperty("--hue", 50 + 137 * name);
    return outline;
  });
  byId("outlines").replaceChildren(...outlines);
}

/** The doubt of the statement that is made of an instrument in the picture. */
function doubtOfWork({ instrument, action, target }, { facts }) {
  const same = (fact) =>
    fact.instrument === instrument && fact.action === action && fact.target === target;
  return doubtOf(facts.find(same)?.confidence);
}

function showKeyFrame() {
  const { segment } = state;
  const pictured = Boolean(segment) && segment.picture !== null;
  keyFrame.classList.toggle("pictured", pictured);
  byId("no-picture").textContent = segment?.described ? "No key frame" : captionOf(segment);
  byId("key-time").textContent = pictured ? `Key frame at ${clock(segment.keyFrame)}` : "";
  byId("key-time").hidden = !pictured;
  byId("key-time").href = `#t=${segment?.keyFrame ?? 0}`;
  if (pictured) showPicture(byId("picture"), segment.picture);

  const centre = ({ box }) => box[0] + box[2];
  const sightings = pictured ? [...segment.sightings].sort((a, b) => centre(a) - centre(b)) : [];
  const targets = new Map();
  graphEdges = [];
  byId("boxes").replaceChildren();
  for (const sighting of sightings) {
    const box = byId("boxes").appendChild(boxOf(sighting));
    if (sighting.action === null) continue;
    if (!targets.has(sighting.target)) targets.set(sighting.target, element("div", "actions"));
    const doubt = doubtOfWork(sighting, segment);
    const action = element("span", "action", labelOf("actions", sighting.action), doubt && "?");
    targets.get(sighting.target).append(coloured(action, "instruments", sighting.instrument));
    graphEdges.push({ box, action, doubt, instrument: sighting.instrument });
  }
  showRegions(pictured ? segment.regions : []);
  const groups = [...targets].map(([target, actions]) => {
    const name =
      target === null
        ? element("span", "target unstated", "target not stated")
        : element("span", "target", labelOf("targets", target));
    return element("div", "group", actions, name);
  });
  byId("targets").replaceChildren(...groups);
  layOut();
}

function layOut() {
  const origin = keyFrame.getBoundingClientRect();
  placeTags(origin);
  drawEdges(origin);
}

/** Moves each tag into the picture, and below any other that it would cover. */
function placeTags(origin) {
  const placed = [];
  for (const tag of keyFrame.querySelectorAll(".tag")) {
    tag.style.translate = "";
    const { x, y, width, height } = tag.getBoundingClientRect();
    const left = Math.max(origin.left, Math.min(x, origin.right - width));
    let top = Math.max(y, origin.top);
    for (const other of placed.sort((a, b) => a.top - b.top)) {
      const isBeside = left >= other.right || left + width <= other.left;
      if (!isBeside && top < other.bottom && top + height > other.top) top = other.bottom + 1;
    }
    tag.style.translate = `${left - x}px ${top - y}px`;
    placed.push(new DOMRect(left, top, width, height));
  }
}

function drawEdges(origin) {
  const point = (node, side) => {
    const rectangle = node.getBoundingClientRect();
    return [(rectangle.left + rectangle.right) / 2 - origin.left, rectangle[side] - origin.top];
  };
  const edges = graphEdges.map(({ box, action, doubt, instrument }) => {
    const [[x, y], [endX, endY]] = [point(box, "bottom"), point(action, "top")];
    const middle = (y + endY) / 2;
    const path = shape("path", {
      d: `M${x} ${y}C${x} ${middle} ${endX} ${middle} ${endX} ${endY}`,
    });
    const edge = shape("g", {}, path, shape("circle", { cx: x, cy: y, r: 3.5 }));
    edge.classList.toggle("unsure", Boolean(doubt));
    return coloured(edge, "instruments", instrument);
  });
  byId("edges").replaceChildren(...edges);
}

function toggleOverlay() {
  keyFrame.classList.toggle("bare");
}

byId("picture").addEventListener("load", ({ target }) => {
  keyFrame.style.setProperty("--ratio", target.naturalWidth / target.naturalHeight);
  layOut();
});
new ResizeObserver(layOut).observe(keyFrame);
byId("key-time").addEventListener("click", () => seek(state.segment.keyFrame));
keyFrame.addEventListener("click", toggleOverlay);
keyFrame.classList.toggle(
  "with-graph",
  segments.some(({ sightings }) => sightings.some(({ action }) => action !== null)),
);
on("segment", showKeyFrame);
