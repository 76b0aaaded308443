// Lanes of phases and instruments along the time axis. Zooming widens them in a scrolling window.

const lanes = byId("lanes");
const laneWindow = byId("window");
const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const TICK_SPACING = 64;
const PRINTED_WIDTH = 500;
const MOST_ZOOM = clamp(2 ** Math.ceil(Math.log2(duration / 60)), 1, 128);
let zoom = 1;

const along = (time) => `${(100 * time) / duration}%`;

function placed(node, { start, end }) {
  Object.assign(node.style, { left: along(start), width: along(end - start) });
  return node;
}

/** Stretches that touch, as one. */
function joined(stretches) {
  const runs = [];
  for (const { start, end } of stretches) {
    if (runs.length && start - runs.at(-1).end < TIME_TOLERANCE) runs.at(-1).end = end;
    else runs.push({ start, end });
  }
  return runs;
}

/** One path for all the stretches: thousands of elements would be slow. */
function bars(className, stretches) {
  const d = joined(stretches)
    .map(({ start, end }) => `M${start} 0H${end}V1H${start}z`)
    .join("");
  const attributes = {
    class: className,
    viewBox: `0 0 ${duration} 1`,
    preserveAspectRatio: "none",
  };
  return shape("svg", attributes, shape("path", { d }));
}

function addLane(name, className, children) {
  const title = element("div", className, name);
  title.title = name;
  byId("lane-names").append(title);
  const lane = lanes.appendChild(element("div", `lane ${className}`));
  for (const child of children) lane.append(child);
  return lane;
}

function addToLegend(className, name) {
  return byId("legend").appendChild(element("li", `chip ${className}`, name));
}

function spansByName(role) {
  const spans = [...data.spans[role]].sort((a, b) => a.start - b.start);
  const names = [...new Set(spans.map(({ name }) => name))];
  return names.map((name) => [name, spans.filter((span) => span.name === name)]);
}

const isUnsure = ({ confidence }) => Boolean(doubtOf(confidence));

/** Solid bars for the stretches that are sure, and striped ones for the others. */
function barsByDoubt(className, stretches) {
  const sure = stretches.filter((one) => !isUnsure(one));
  return [bars(className, sure), bars(`${className} unsure`, stretches.filter(isUnsure))];
}

/** The segments in which an instrument is said to act, each with its best chance. */
function workOf(instrument) {
  return segments.flatMap(({ start, end, facts }) => {
    const own = facts.filter((fact) => fact.instrument === instrument && fact.action !== null);
    const confidence = Math.max(...own.map((fact) => fact.confidence));
    return own.length ? [{ start, end, confidence }] : [];
  });
}

/** A band too narrow for its phase's name shows the number that the legend gives it. */
function bandOf(span, number) {
  const name = element("span", "name", labelOf("phases", span.name), isUnsure(span) ? "?" : "");
  const words = element("span", "names", element("b", "", number), name);
  const band = element("div", isUnsure(span) ? "band unsure" : "band", words);
  return coloured(placed(band, span), "phases", span.name);
}

function drawLanes() {
  const [phases, instruments] = ["phases", "instruments"].map(spansByName);
  const numbers = new Map(phases.map(([name], place) => [name, place + 1]));
  const bands = data.spans.phases.map((span) => bandOf(span, numbers.get(span.name)));
  const described = segments.filter((segment) => segment.described);
  const missed = joined(segments.filter((segment) => !segment.described));
  const dotted = missed.map((run) => placed(element("div", "missed"), run));
  const base = phases.length ? bands : [bars("described", described)];
  addLane(phases.length ? "Phase" : "Frames", "overview", [...base, ...dotted]);
  addLane("Filter", "matches", []);

  for (const [name, spans] of phases) {
    const label = labelOf("phases", name);
    if (!instruments.length) coloured(addLane(label, "", barsByDoubt("", spans)), "phases", name);
    const key = instruments.length ? addToLegend("", label) : byId("lane-names").lastChild;
    coloured(key, "phases", name).dataset.number = numbers.get(name);
  }
  const works = segments.some(({ facts }) => facts.some(({ action }) => action !== null));
  for (const [name, spans] of instruments.sort(([a], [b]) => a - b)) {
    const layers = [...barsByDoubt(works ? "in-view" : "", spans), ...barsByDoubt("", workOf(name))];
    coloured(addLane(labelOf("instruments", name), "", layers), "instruments", name);
  }
  if (works) addToLegend("active", "At work");
  if (instruments.length) addToLegend(works ? "in-view" : "active", "In view");
  if (lanes.querySelector(".band.unsure, .unsure [d^=M]")) addToLegend("active unsure", "Unsure");
  if (missed.length) addToLegend("missed", "Not described");
  const covered = segments.reduce((sum, { start, end }) => sum + end - start, 0);
  if (covered < 0.999 * data.duration) addToLegend("gap", "No frames");
}

/** Ticks for the part in sight and a window's width to either side. */
function drawAxis(pixelsBetweenTicks = TICK_SPACING) {
  const perPixel = duration / Math.max(lanes.clientWidth, 1);
  const step = TICK_STEPS.find((step) => step >= pixelsBetweenTicks * perPixel) ?? duration;
  const from = Math.max(laneWindow.scrollLeft - laneWindow.clientWidth, 0) * perPixel;
  const to = Math.min(from + 3 * laneWindow.clientWidth * perPixel, duration - 44 * perPixel);
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    ticks.push(element("span", "", clock(time)));
    ticks.at(-1).style.left = along(time);
  }
  byId("axis").replaceChildren(...ticks);
}

function centrePlayhead() {
  laneWindow.scrollLeft = (lanes.clientWidth * state.time) / duration - laneWindow.clientWidth / 2;
}

function zoomBy(factor) {
  zoom = clamp(zoom * factor, 1, MOST_ZOOM);
  lanes.style.setProperty("--zoom", zoom);
  byId("zoom-out").setAttribute("aria-disabled", zoom === 1);
  byId("zoom-in").setAttribute("aria-disabled", zoom === MOST_ZOOM);
  centrePlayhead();
  drawAxis();
}

function timeUnder({ clientX }) {
  const { left, width } = lanes.getBoundingClientRect();
  return clamp((clientX - left) / width, 0, 1) * duration;
}

/** A sparse folder's segments can be thinner than the pointer, so a near miss counts. */
function timeMeant(event) {
  const time = timeUnder(event);
  if (segmentAt(time)) return time;
  const distance = ({ start, end }) => Math.max(start - time, time - end);
  const reach = (6 * duration) / lanes.clientWidth;
  const near = segments.filter((segment) => distance(segment) < reach);
  return near.sort((a, b) => distance(a) - distance(b))[0]?.start ?? time;
}

function showTip(event) {
  const time = timeMeant(event);
  const segment = segmentAt(time);
  const phase = data.phases[segment?.phase]?.label;
  const doubt = doubtOf(segment?.phaseConfidence);
  const tip = byId("tip");
  tip.replaceChildren(
    element("b", "", clock(time), phase ? ` · ${withDoubt(phase, doubt)}` : ""),
    segment?.namesPhase ? "" : withDoubt(captionOf(segment), doubtAbout(segment)),
  );
  tip.hidden = false;
  const card = byId("timeline").getBoundingClientRect();
  const left = event.clientX - card.left - tip.offsetWidth / 2;
  tip.style.left = `${clamp(left, 0, card.width - tip.offsetWidth)}px`;
}

lanes.addEventListener("click", (event) => seek(timeMeant(event)));
lanes.addEventListener("pointermove", (event) => {
  if (event.pointerType === "touch") return;
  showTip(event);
  if (event.buttons === 1) seek(timeMeant(event));
});
lanes.addEventListener("pointerleave", () => (byId("tip").hidden = true));
laneWindow.addEventListener("scroll", () => drawAxis());
new ResizeObserver(() => drawAxis()).observe(laneWindow);
addEventListener("beforeprint", () => {
  zoomBy(1 / zoom);
  drawAxis((TICK_SPACING * lanes.clientWidth) / PRINTED_WIDTH);
});
addEventListener("afterprint", () => drawAxis());
byId("zoom-in").addEventListener("click", () => zoomBy(2));
byId("zoom-out").addEventListener("click", () => zoomBy(0.5));

on("time", () => {
  byId("playhead").style.left = along(state.time);
  lanes.setAttribute("aria-valuenow", state.time);
  lanes.setAttribute("aria-valuetext", `${clock(state.time)}, ${captionOf(state.segment)}`);
  if (zoom === 1 || lanes.matches(":hover")) return;
  const x = byId("playhead").offsetLeft - laneWindow.scrollLeft;
  if (x < 0 || x > laneWindow.clientWidth) centrePlayhead();
});
on("filter", () => {
  byId("timeline").classList.toggle("filtered", state.filtered);
  lanes.querySelector(".matches").replaceChildren(bars("", state.filtered ? state.matches : []));
});

drawLanes();
zoomBy(1);
