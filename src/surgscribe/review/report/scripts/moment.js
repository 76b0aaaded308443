// What is said of the current segment, how surely, and on what evidence.

function meter(share, text = percent(share)) {
  const fill = element("span", "fill");
  fill.style.width = percent(clamp(share, 0, 1));
  return element("span", "meter", element("span", "track", fill), text);
}

function tripletOf({ instrument, action, target }) {
  const parts = [element("span", "chip", labelOf("instruments", instrument))];
  if (action === null) parts.push(" in view");
  else parts.push(" ", element("span", "verb", labelOf("actions", action)));
  if (target !== null) parts.push(" ", element("span", "object", labelOf("targets", target)));
  return coloured(element("span", "triplet", ...parts), "instruments", instrument);
}

function statementOf(fact) {
  const doubt = doubtOf(fact.confidence);
  return element("li", doubt && "unsure", tripletOf(fact), badge(doubt), meter(fact.confidence));
}

const alternativeOf = (fact) => element("li", "", tripletOf(fact), meter(fact.confidence));

function showRows(id, rows) {
  byId(id).replaceChildren(...rows);
  byId(id).parentElement.hidden = !rows.length;
}

function precedentOf({ source, caption, similarity, supports, picture }) {
  const origin = element("span", "source", data.texts[source]);
  const likeness = meter(similarity, `similarity ${similarity.toFixed(2)}`);
  const item = element("li", "", element("q", "", data.texts[caption]));
  if (supports) item.append(element("p", "supports", "Supports ", tripletOf(supports)));
  item.append(element("p", "quiet", origin, likeness));
  if (picture !== null) {
    item.prepend(showPicture(Object.assign(new Image(), { alt: "Training scene" }), picture));
  }
  return item;
}

function showMoment() {
  const { segment } = state;
  const {
    phase = null,
    confidence = null,
    facts = [],
    alternatives = [],
    evidence = [],
  } = segment ?? {};
  byId("when").textContent = segment ? stretch(segment) : "";
  byId("caption").textContent = captionOf(segment);
  byId("caption").classList.toggle("quiet", !segment?.described);
  byId("doubt").replaceChildren(badge(doubtAbout(segment)));
  byId("phase").replaceChildren(phase === null ? "" : phaseChip(segment));
  // Each statement has its own chance, and their mean would hide the weakest.
  byId("confidence").hidden = confidence === null || facts.length > 0;
  byId("confidence").replaceChildren("Confidence", meter(confidence ?? 0));
  showRows("facts", facts.map(statementOf));
  showRows("alternatives", alternatives.map(alternativeOf));
  const none = element("li", "empty", "None for this segment.");
  byId("precedents").replaceChildren(...(evidence.length ? evidence.map(precedentOf) : [none]));
}

byId("evidence").hidden = !hasEvidence;
on("segment", showMoment);
