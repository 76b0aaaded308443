// The list of segments. Only the rows in sight exist, so its length costs nothing.

const list = byId("rows");
const ROW_HEIGHT = 92;
const SPARE_ROWS = 4;
const MOST_PRINTED_PICTURES = 200;
const sheet = list.appendChild(element("div", "sheet"));
let rowsInSight = new Map();

function wordsFor({ instrument, action, target, start, end }) {
  const name = labelOf("instruments", instrument);
  if (start !== undefined) return `${name} in view ${stretch({ start, end })}`;
  const work = action === null ? "in view" : `→ ${labelOf("actions", action)}`;
  return target === null ? `${name} ${work}` : `${name} ${work} → ${labelOf("targets", target)}`;
}

/** Why the segment passes the filter, or else its phase. */
function footOf(segment) {
  const { statements = [], phase } = state.reasons.get(segment) ?? {};
  const reasons = new Set(statements.map(wordsFor));
  if (phase) reasons.add(`phase: ${labelOf("phases", segment.phase)}`);
  if (reasons.size) return element("mark", "reason", [...reasons].join(", "));
  return segment.phase === null || segment.namesPhase ? "" : phaseChip(segment);
}

function rowOf(segment, pictured = true) {
  const thumbnail = element("span", "thumbnail");
  if (pictured && segment.picture !== null) {
    thumbnail.append(showPicture(Object.assign(new Image(), { alt: "" }), segment.picture));
  }
  const time = element("span", "time", stretch(segment));
  // A row has no room to say which instrument the doubt is about.
  const doubt = doubtAbout(segment).replace(/.* about .*/s, "partly unsure");
  const details = element("span", "details", time, badge(doubt));
  const caption = element("span", "caption", captionOf(segment));
  const row = element("div", `row ${segment.status}`, thumbnail, details, caption, footOf(segment));
  row.id = `row-${segment.index}`;
  row.setAttribute("role", "option");
  const glimpsed = state.reasons.get(segment)?.statements[0]?.start;
  row.addEventListener("click", () => jumpTo(glimpsed ?? segment.start));
  return row;
}

function drawRows() {
  const { matches } = state;
  sheet.style.height = `${matches.length * ROW_HEIGHT}px`;
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
  const count = Math.ceil(list.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const rows = matches.slice(first, first + count).map((segment, offset) => {
    const row = rowsInSight.get(segment) ?? rowOf(segment);
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    row.setAttribute("aria-posinset", first + offset + 1);
    row.setAttribute("aria-setsize", matches.length);
    row.setAttribute("aria-selected", segment === state.segment);
    return [segment, row];
  });
  rowsInSight = new Map(rows);
  sheet.replaceChildren(...rowsInSight.values());
  list.setAttribute("aria-activedescendant", rowsInSight.get(state.segment)?.id ?? "");
}

function revealRow() {
  const top = state.matches.indexOf(state.segment) * ROW_HEIGHT;
  const height = clamp(
    innerHeight - list.getBoundingClientRect().top,
    2 * ROW_HEIGHT,
    list.clientHeight,
  );
  const inSight =
    top + ROW_HEIGHT > list.scrollTop && top + ROW_HEIGHT / 2 < list.scrollTop + height;
  if (top >= 0 && !inSight) list.scrollTop = top - ROW_HEIGHT;
  drawRows();
}

list.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
list.addEventListener("scroll", drawRows);
new ResizeObserver(revealRow).observe(list);
// Playing does not move the list from under the pointer.
on("segment", () => (list.matches(":hover") ? drawRows() : revealRow()));
on("seek", revealRow);
on("filter", () => {
  list.scrollTop = 0;
  rowsInSight.clear();
  drawRows();
});

addEventListener("beforeprint", () => {
  const pictured = state.matches.length <= MOST_PRINTED_PICTURES;
  const printed = element("div", pictured ? "printed" : "printed compact");
  for (const segment of state.matches) printed.append(rowOf(segment, pictured));
  document.querySelector(".printed")?.remove();
  list.after(printed);
});
addEventListener("afterprint", () => document.querySelector(".printed")?.remove());
