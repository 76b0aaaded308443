// The keyboard.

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
  c: copyLink,
  C: copyLink,
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(0.5),
  "/": () => byId("words").focus(),
  "?": () => byId("keys").showModal(),
  Escape: clearFilter,
};

/** A control that the reader has tabbed to keeps its own keys. One that was clicked does not. */
let tabbed = false;

function isTheBrowsers(event) {
  const { key, target } = event;
  // Many keyboards type [ and ] with AltGr or Option.
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (byId("keys").open || (modified && (event.metaKey || !"[]".includes(key)))) return true;
  if (target === byId("words") || (tabbed && target.matches("select"))) return key !== "Escape";
  if (key !== " ") return false;
  return target.matches("button, select") ? tabbed : video.hidden && !player.playable;
}

function onKey(event) {
  if (event.key === "Tab") tabbed = true;
  const role = event.target.getAttribute("role");
  const own = role === "tab" && !tabbed ? null : KEYS_BY_ROLE[role];
  const action = own?.[event.key] ?? KEYS[event.key];
  if (!action || isTheBrowsers(event)) return;
  event.preventDefault();
  action();
}

document.addEventListener("keydown", onKey, { capture: true });
document.addEventListener("pointerdown", () => (tabbed = false), { capture: true });
// The video's own controls would keep the keys from the page.
for (const name of ["focus", "seeking"]) video.addEventListener(name, () => tabbed || video.blur());
byId("show-keys").addEventListener("click", KEYS["?"]);
byId("words").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  showTab(byId("segments-tab"));
  toEnd(0);
  list.focus();
});
