// Tabs, the summary and the buttons. This starts the page.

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

function switchTheme() {
  const { dataset } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}

const previous = () => stepThrough(state.matches, -1);
const next = () => stepThrough(state.matches, 1);

for (const tab of tabs) tab.addEventListener("click", () => showTab(tab));
for (const { link, start } of sentences) link.addEventListener("click", () => jumpTo(start));
byId("previous").addEventListener("click", previous);
byId("next").addEventListener("click", next);
byId("theme").addEventListener("click", switchTheme);
byId("print").addEventListener("click", () => print());
addEventListener("hashchange", () => linkedTime() !== null && jumpTo(linkedTime()));

on("filter", () => state.filtered && showTab(byId("segments-tab")));
on("time", () => {
  const now = state.time + TIME_TOLERANCE;
  const current = sentences.findLast(({ start, end }) => start <= now && now < end);
  for (const { link } of sentences) link.setAttribute("aria-current", link === current?.link);
});

// Every printed page repeats the notice in its margin.
const notice = document.querySelector(".notice").textContent.trim();
document.documentElement.style.setProperty("--notice", JSON.stringify(notice));

showTab(tabs[0]);
applyFilter();
setTime(linkedTime() ?? segments.find(({ described }) => described)?.start ?? 0);
openVideo(data.video);
followInAddress();
// On a phone the summary comes first.
if (linkedTime() !== null) byId("player").scrollIntoView({ block: "nearest" });
