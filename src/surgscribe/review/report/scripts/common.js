// The timeline's data, the current time, and small helpers. The scripts share one scope.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const duration = data.duration || 1;
const segments = data.segments.map((segment, index) => ({
  ...{ index, phase: null, picture: null, keyFrame: null, confidence: null, phaseConfidence: null },
  ...{ facts: [], alternatives: [], sightings: [], regions: [], glimpses: [], evidence: [] },
  ...segment,
  described: segment.status === "described",
}));
const hasEvidence = segments.some(({ evidence }) => evidence.length);

const NOT_DESCRIBED = {
  blank: "Not described: the picture is black or censored",
  unfamiliar: "Not described: the picture is unlike the surgery that the model knows",
};
const COLOURS = 8;
// A browser reports the time of a seek a little off.
const TIME_TOLERANCE = 0.002;

/** `segment` is null where there are no frames. `matches` passed the filter, for `reasons`. */
const state = { time: 0, segment: undefined, matches: segments, reasons: new Map(), filtered: false };

/** Events: "seek" by the reader, and any change of "time", "segment" or "filter". */
const events = new EventTarget();
const on = (name, listener) => events.addEventListener(name, listener);
const emit = (name) => events.dispatchEvent(new Event(name));

function segmentAt(time) {
  const segment = segments.findLast(({ start }) => start <= time + TIME_TOLERANCE);
  const lasts = segment && (time < segment.end || segment.end >= duration);
  return lasts ? segment : null;
}

function setTime(time) {
  state.time = clamp(time, 0, data.duration);
  const segment = segmentAt(state.time);
  if (segment !== state.segment) {
    state.segment = segment;
    emit("segment");
  }
  emit("time");
}

function seek(time) {
  setTime(time);
  emit("seek");
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

function clock(seconds) {
  const [hour, minute, second] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(
    Math.floor,
  );
  const padded = (number) => String(number).padStart(2, "0");
  return `${hour ? `${hour}:${padded(minute)}` : minute}:${padded(second)}`;
}

const stretch = ({ start, end }) => `${clock(start)} – ${clock(end)}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const labelOf = (role, number) => data[role][number].label;

/** The words for a low chance, or "". */
const doubtOf = (confidence) => data.doubts.find(([limit]) => (confidence ?? 1) < limit)?.[1] ?? "";
const doubtAbout = (segment) => data.texts[segment?.doubt] ?? "";
const withDoubt = (text, doubt) => (doubt ? `${text} (${doubt})` : text);

function captionOf(segment) {
  if (!segment) return "No frames at this time";
  return segment.described ? data.texts[segment.caption] : NOT_DESCRIBED[segment.status];
}

/** Strings among the children become text, never markup. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function coloured(node, role, number) {
  if (number !== null) node.style.setProperty("--colour", `var(--${role}-${number % COLOURS})`);
  return node;
}

/** A badge with the words of a doubt, if there is one. */
const badge = (doubt) => (doubt ? element("span", "doubt", doubt) : "");

function phaseChip({ phase, phaseConfidence }) {
  const chip = element("span", "chip", labelOf("phases", phase));
  const doubt = doubtOf(phaseConfidence);
  chip.classList.toggle("unsure", Boolean(doubt));
  return element("span", "phase", coloured(chip, "phases", phase), badge(doubt));
}

function showPicture(image, number) {
  const show = () => {
    if (image.dataset.picture !== String(number)) return;
    image.src = `data:image/jpeg;base64,${byId(`picture-${number}`).textContent}`;
  };
  image.dataset.picture = number;
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", show);
  else show();
  return image;
}

for (const role of ["phases", "instruments"]) {
  for (const node of document.querySelectorAll(`[data-${role}]`)) {
    coloured(node, role, Number(node.dataset[role]));
  }
}
