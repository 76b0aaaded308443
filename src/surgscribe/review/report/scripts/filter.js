// Which segments pass the filter, and why.

const FILLER = new Set("a an and are at by in is of on or the to with".split(" "));
const PARTS = ["instrument", "action", "target"];
const choices = Object.fromEntries([...PARTS, "phase"].map((part) => [part, byId(`by-${part}`)]));
const spacedTexts = new Map();

function wordsOf(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain.match(/[\p{L}\p{N}]+/gu) ?? [];
}

/** Each word after a space, so that a term finds the starts of words. */
function spaced(text) {
  if (!spacedTexts.has(text)) spacedTexts.set(text, ["", ...wordsOf(text)].join(" "));
  return spacedTexts.get(text);
}

/** For each part, the words of each class, synonyms included. */
const classWords = Object.fromEntries(
  Object.keys(choices).map((part) => [
    part,
    data[`${part}s`].map(({ label, words }) => spaced([label, ...words].join(" "))),
  ]),
);
const workWords = PARTS.flatMap((part) => classWords[part]).join("");

/** What is stated of a segment, and the instruments that only their lanes show there. */
const statementsOf = ({ facts, glimpses }) => [...facts, ...glimpses];
const wordsIn = (statement) => PARTS.map((part) => classWords[part][statement[part]]).join("");

/** Each word as the start of a word to find. Plurals and unknown words lose their endings. */
function termsOf(query) {
  const words = wordsOf(query);
  const telling = words.filter((word) => !FILLER.has(word));
  const known = [workWords, ...classWords.phase, ...data.texts.map(spaced)];
  return (telling.length ? telling : words).map((word) => {
    const isKnown = known.some((text) => text.includes(` ${word}`));
    return ` ${word.replace(isKnown ? /(?<=...)s$/ : /(?<=...)(ing|ed|e?s)$/, "")}`;
  });
}

/** "Cut" asks for cutting, not for all of "clipping and cutting". The whole name asks for that. */
function termsForPhase(terms, phase) {
  const found = terms.filter((term) => classWords.phase[phase].includes(term));
  const name = wordsOf(labelOf("phases", phase)).filter((word) => !FILLER.has(word));
  const isWhole = name.every((word) => found.some((term) => ` ${word}`.startsWith(term)));
  return isWhole || found.some((term) => !workWords.includes(term)) ? found : [];
}

/**
 * The `statements` that have the terms, and whether the `phase` has any; or null if one is missing.
 * Unless `loose`, one statement must have them all: "grasper dissecting" should not find a grasper
 * that holds while a hook dissects.
 */
function reasonInWords(segment, terms, inPhase, loose) {
  const hasAll = (text) => terms.every((term) => text.includes(term));
  const hasAny = (text) => terms.some((term) => text.includes(term));
  const statements = statementsOf(segment).filter((one) => (loose ? hasAny : hasAll)(wordsIn(one)));
  const caption = segment.namesPhase ? "" : spaced(captionOf(segment));
  const phase = loose ? inPhase.length > 0 : inPhase.length === terms.length;
  // A caption joins its statements, so it counts as one only where it has no more than one.
  const passes = loose
    ? hasAll([...statements.map(wordsIn), ...inPhase, caption].join(""))
    : statements.length || phase || (segment.facts.length < 2 && hasAll(caption));
  return passes ? { statements, phase } : null;
}

/** A map from each segment that passes the menus to its reason. */
function byChoices() {
  const chosen = (part) => choices[part].value !== "";
  const agrees = (item, part) => item[part] === Number(choices[part].value);
  const parts = PARTS.filter(chosen);
  const isWanted = (one) => parts.length && parts.every((part) => agrees(one, part));
  const reasons = new Map();
  for (const segment of segments) {
    const statements = statementsOf(segment).filter(isWanted);
    if (parts.length && !statements.length) continue;
    if (chosen("phase") && !agrees(segment, "phase")) continue;
    reasons.set(segment, { statements, phase: chosen("phase") });
  }
  return reasons;
}

function byWords(candidates, query, loose) {
  const terms = termsOf(query);
  const inPhases = data.phases.map((_, phase) => termsForPhase(terms, phase));
  const reasons = new Map();
  for (const [segment, { statements, phase }] of terms.length ? candidates : []) {
    const reason = reasonInWords(segment, terms, inPhases[segment.phase] ?? [], loose);
    if (!reason) continue;
    const both = new Set([...reason.statements, ...statements]);
    reasons.set(segment, { statements: [...both], phase: phase || reason.phase });
  }
  return reasons;
}

function applyFilter() {
  const query = byId("words").value.trim();
  const candidates = byChoices();
  const close = query ? byWords(candidates, query, false) : candidates;
  const reasons = query && !close.size ? byWords(candidates, query, true) : close;
  const chosen = Object.values(choices).filter(({ value }) => value);
  const wanted = [query && `“${query}”`, ...chosen.map((choice) => choice.selectedOptions[0].text)];
  Object.assign(state, { reasons, matches: [...reasons.keys()], filtered: wanted.some(Boolean) });

  const all = `${segments.length.toLocaleString("en")} segment${segments.length === 1 ? "" : "s"}`;
  const some = `${reasons.size.toLocaleString("en")} of ${all}`;
  const how = reasons.size > close.size ? ", in separate statements" : "";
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
