// Which segments pass the filter.

const FILLER = new Set("a an and are at by in is of on or the to with".split(" "));
const PARTS = ["instrument", "action", "target"];
const choices = Object.fromEntries([...PARTS, "phase"].map((part) => [part, byId(`by-${part}`)]));
let wordIndex;

function wordsOf(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain.match(/[\p{L}\p{N}]+/gu) ?? [];
}

/** The triplets of a segment, and its instruments that are merely in view. */
function statementsOf({ facts, sightings }) {
  return [...facts, ...sightings.map(({ instrument }) => ({ instrument }))];
}

/** For each segment, the words of each statement and of the whole, synonyms included. */
function indexWords() {
  const spaced = (texts) =>
    wordsOf(texts.join(" "))
      .map((word) => ` ${word}`)
      .join("");
  const known = {};
  for (const part of Object.keys(choices)) {
    known[part] = data[`${part}s`].map(({ label, words }) => spaced([label, ...words]));
  }
  const captions = new Map();
  const entries = segments.map((segment) => {
    const caption = captionOf(segment);
    if (!captions.has(caption)) captions.set(caption, spaced([caption]));
    const statements = statementsOf(segment).map((statement) =>
      PARTS.map((part) => known[part][statement[part]] ?? "").join(""),
    );
    statements.push(known.phase[segment.phase] ?? "");
    // A caption joins its triplets, so it is one statement only where it has no more than one.
    if (segment.facts.length < 2) statements.push(captions.get(caption));
    return { statements, whole: statements.join("") + captions.get(caption) };
  });
  return { entries, everything: [...Object.values(known).flat(), ...captions.values()].join("") };
}

/** Each word as the start of a word to find. One that is unknown loses its ending. */
function termsOf(query) {
  const words = wordsOf(query);
  const telling = words.filter((word) => !FILLER.has(word));
  return (telling.length ? telling : words).map((word) => {
    const isKnown = wordIndex.everything.includes(` ${word}`);
    return ` ${isKnown ? word : word.replace(/(?<=...)(ing|ed|e?s)$/, "")}`;
  });
}

function passesChoices() {
  const chosen = (part) => choices[part].value !== "";
  const agrees = (item, part) => item[part] === Number(choices[part].value);
  const parts = PARTS.filter(chosen);
  const isWanted = (statement) => parts.every((part) => agrees(statement, part));
  return segments.filter(
    (segment) =>
      (!chosen("phase") || agrees(segment, "phase")) &&
      (!parts.length || statementsOf(segment).some(isWanted)),
  );
}

/** "Grasper dissecting" should not find a grasper that holds while a hook dissects. */
function withWords(candidates, query) {
  if (!query) return { matches: candidates, loose: false };
  wordIndex ??= indexWords();
  const terms = termsOf(query);
  const hasAll = (text) => terms.length > 0 && terms.every((term) => text.includes(term));
  const entry = ({ index }) => wordIndex.entries[index];
  const close = candidates.filter((segment) => entry(segment).statements.some(hasAll));
  if (close.length) return { matches: close, loose: false };
  const matches = candidates.filter((segment) => hasAll(entry(segment).whole));
  return { matches, loose: matches.length > 0 };
}

function applyFilter() {
  const query = byId("words").value.trim();
  const { matches, loose } = withWords(passesChoices(), query);
  const chosen = Object.values(choices).filter(({ value }) => value);
  const wanted = [query && `“${query}”`, ...chosen.map((choice) => choice.selectedOptions[0].text)];
  Object.assign(state, { matches, filtered: wanted.some(Boolean) });

  const all = `${segments.length.toLocaleString("en")} segment${segments.length === 1 ? "" : "s"}`;
  const some = `${matches.length.toLocaleString("en")} of ${all}`;
  const how = loose ? ", in separate statements" : "";
  byId("count").textContent = state.filtered
    ? `${some}: ${wanted.filter(Boolean).join(", ")}${how}`
    : all;
  byId("clear").hidden = !state.filtered;
  for (const choice of Object.values(choices)) choice.classList.toggle("set", choice.value !== "");
  emit("filter");
}

function clearFilter() {
  byId("filter").reset();
  applyFilter();
}

for (const [part, choice] of Object.entries(choices)) {
  const items = part === "phase" ? segments : segments.flatMap(statementsOf);
  const used = [...new Set(items.map((item) => item[part]))].filter(Number.isInteger);
  for (const number of used.sort((a, b) => a - b)) {
    choice.add(new Option(labelOf(`${part}s`, number), number));
  }
  choice.hidden = !used.length;
}
byId("filter").addEventListener("input", applyFilter);
byId("clear").addEventListener("click", clearFilter);
