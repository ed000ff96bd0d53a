// Which other series of the workload are drawn with the page's own, and their legend.
const MOST_OVERLAYS = (COLOURS - 1) * DASHES.length, MOST_OFFERED = 40;

const overlaid = () => [...new Set((linked().with ?? "").split(/\W+/).filter(Boolean))].slice(0, MOST_OVERLAYS);

// The traits in which any of these differ.
function differing(traits) {
  return [...new Set(traits.flatMap(Object.keys))].filter((name) => traits.some((each) => each[name] !== traits[0][name]));
}

function labelOf(traits, names) {
  const text = (name) => (name.startsWith("parameter ") ? `${name.slice(10)}=${traits[name] ?? "–"}` : traits[name] || (name === "metric" ? "main value" : ""));
  return names.map(text).filter(Boolean).join(", ");
}

// `choose` takes the ids to overlay.
function showLegend(legend, chart, choose) {
  const { lines } = chart, names = differing(lines.map(({ series }) => series.traits));
  const labels = lines.map(({ series }) => labelOf(series.traits, names));
  lines.forEach((line, at) => {
    const isClear = labels[at] && labels.indexOf(labels[at]) === labels.lastIndexOf(labels[at]);
    line.label = lines.length === 1 ? "" : isClear ? labels[at] : `${line.series.name}, ${line.series.traits.machine}`;
  });
  const isCommon = lines.every(({ base }) => base?.commit?.key === (linked().against ?? lines[0].base?.commit?.key));
  const entry = ({ series: { id }, label, base, points }, at) => element("li", {}, swatch(lines[at]),
    element(at ? "a" : "strong", at ? { href: `${id}.html` } : {}, label),
    element("span", { className: "muted" }, !points.length ? "no value to draw" : base && !isCommon ? `against ${base.commit.short}` : ""),
    at > 0 && button("×", () => choose(overlaid().filter((other) => other !== id)), { ariaLabel: `Remove ${label}` }));
  const note = (text) => element("li", { className: "muted" }, text);
  legend.replaceChildren(
    ...(lines.length > 1 ? lines.map(entry) : []),
    ...(chart.isMixed ? [note("Their units differ, so each is drawn as its change.")] : []),
    ...(chart.isAgainstZero ? [note("A value at that commit is zero, so the values are drawn as they are.")] : []),
    ...(linked().log && !chart.isLog ? [note("A log scale needs values above zero.")] : []));
}

// Builds the switches, and returns what sets them from the link.
function offerOverlays(box, own, family, choose) {
  const others = family.filter(([id]) => id !== own.id).map(([id, name, machine, traits]) => ({ id, name, traits: { ...traits, machine } }))
    .map((other) => ({ ...other, apart: differing([own.traits, other.traits]) }));
  const check = (text, ids) => {
    const input = element("input", { type: "checkbox", ids });
    input.onchange = () => choose(input.checked ? [...overlaid(), ...ids] : overlaid().filter((id) => !ids.includes(id)));
    return element("label", {}, input, text);
  };
  const byTrait = Map.groupBy(others.filter(({ apart }) => apart.length === 1), ({ apart }) => apart[0]);
  const switches = [...byTrait].map(([name, found]) =>
    check(name.startsWith("parameter ") ? `Other ${name.slice(10)}` : `Other ${name}s`, found.map(({ id }) => id)));
  const search = element("input", { type: "search", ariaLabel: "Search this workload's series", placeholder: "Search this workload's series" });
  const list = element("div", { className: "choices" }), full = element("p", { className: "muted small" });
  const refresh = () => {
    const chosen = overlaid(), isFull = chosen.length >= MOST_OVERLAYS;
    for (const input of box.querySelectorAll("[type=checkbox]")) {
      const count = input.ids.filter((id) => chosen.includes(id)).length;
      input.checked = count === input.ids.length || (count > 0 && isFull);
    }
    full.textContent = isFull ? `No more than ${MOST_OVERLAYS + 1} lines can be told apart. Remove some to add others.` : "";
  };
  search.oninput = () => {
    const words = wordsOf(search.value);
    const found = others.map(({ id, name, traits }) => ({ id, text: `${name}, ${traits.machine}` })).filter(({ text }) => hasAll(text, words));
    list.replaceChildren(...found.slice(0, MOST_OFFERED).map(({ id, text }) => check(text, [id])),
      element("small", {}, found.length > MOST_OFFERED ? `Search to reach the other ${whole(found.length - MOST_OFFERED)}.` : found.length ? "" : "Nothing matches."));
    refresh();
  };
  box.append(
    element("div", { className: "controls" }, element("span", { className: "muted" }, "Overlay"), ...switches), full,
    element("details", { ontoggle: search.oninput }, element("summary", {}, "Overlay any other series of this workload"),
      element("div", { className: "controls" }, element("label", { className: "grow" }, search)), list));
  return refresh;
}
