// Tabs, keys and links to a time. This runs last, and starts the page.

const tabs = [...document.querySelectorAll("[role=tab]")];
const sentences = [...document.querySelectorAll("#summary a")].map((link) => ({
  link,
  start: Number(link.dataset.start),
  end: Number(link.dataset.end),
}));

function showTab(chosen) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).classList.toggle("away", tab !== chosen);
  }
}

/** Seek, and bring the player into sight if the page is scrolled past it. */
function jumpTo(time) {
  seek(time);
  byId("player").scrollIntoView({ block: "nearest" });
}

function stepThrough(stretches, direction) {
  const here = state.segment?.start ?? state.time;
  const next =
    direction > 0
      ? stretches.find(({ start }) => start > state.time + TIME_TOLERANCE)
      : stretches.findLast(({ start }) => start < here);
  if (next) seek(next.start);
}

function linkedTime() {
  const time = Number.parseFloat(new URLSearchParams(location.hash.slice(1)).get("t"));
  return Number.isFinite(time) ? time : null;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}

const previous = () => stepThrough(state.matches, -1);
const next = () => stepThrough(state.matches, 1);
const toEnd = (place) => state.matches.length && seek(state.matches.at(place).start);
const stepTab = (by) => () => {
  const tab = tabs.at((tabs.indexOf(document.activeElement) + by) % tabs.length);
  showTab(tab);
  tab.focus();
};

const ENDS = { Home: () => toEnd(0), End: () => toEnd(-1) };
const KEYS_BY_ROLE = {
  listbox: { ArrowUp: previous, ArrowDown: next, ...ENDS },
  slider: { ArrowUp: next, ArrowDown: previous, ...ENDS },
  tab: { ArrowLeft: stepTab(-1), ArrowRight: stepTab(1) },
};
const KEYS = {
  ArrowLeft: previous,
  ArrowRight: next,
  "[": () => stepThrough(sentences, -1),
  "]": () => stepThrough(sentences, 1),
  " ": playOrPause,
  v: swapStage,
  V: swapStage,
  b: toggleOverlay,
  B: toggleOverlay,
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(0.5),
  "/": () => byId("words").focus(),
  "?": () => byId("keys").showModal(),
  Escape: clearFilter,
};

function isTheBrowsers(event) {
  const { key, target } = event;
  // Many keyboards type [ and ] with AltGr or Option.
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (byId("keys").open || (modified && (event.metaKey || !"[]".includes(key)))) return true;
  if (target.matches("input, select")) return key !== "Escape";
  if (key === " ") return !player.playable || target.matches("button, video");
  return target === video && key.startsWith("Arrow");
}

document.addEventListener("keydown", (event) => {
  const action = KEYS_BY_ROLE[event.target.getAttribute("role")]?.[event.key] ?? KEYS[event.key];
  if (!action || isTheBrowsers(event)) return;
  event.preventDefault();
  action();
});

for (const tab of tabs) tab.addEventListener("click", () => showTab(tab));
for (const { link, start } of sentences) link.addEventListener("click", () => jumpTo(start));
byId("previous").addEventListener("click", previous);
byId("next").addEventListener("click", next);
byId("theme").addEventListener("click", switchTheme);
byId("print").addEventListener("click", () => print());
byId("show-keys").addEventListener("click", KEYS["?"]);
byId("words").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  showTab(byId("segments-tab"));
  toEnd(0);
  list.focus();
});
addEventListener("hashchange", () => linkedTime() !== null && jumpTo(linkedTime()));

on("filter", () => state.filtered && showTab(byId("segments-tab")));
on("time", () => {
  const now = state.time + TIME_TOLERANCE;
  const current = sentences.findLast(({ start, end }) => start <= now && now < end);
  for (const { link } of sentences) link.setAttribute("aria-current", link === current?.link);
});

// The address follows the reader, so that it can be copied. Browsers limit how often it may change.
let addressTimer;
on("seek", () => {
  clearTimeout(addressTimer);
  const address = `#t=${Number(state.time.toFixed(3))}`;
  addressTimer = setTimeout(() => history.replaceState(null, "", address), 300);
});

// Every printed page repeats the notice in its margin.
const notice = document.querySelector(".notice").textContent.trim();
document.documentElement.style.setProperty("--notice", JSON.stringify(notice));

showTab(tabs[0]);
applyFilter();
setTime(linkedTime() ?? segments.find(({ described }) => described)?.start ?? 0);
openVideo(data.video);
