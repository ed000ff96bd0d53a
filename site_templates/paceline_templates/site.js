// What every page shares: data files, settings kept in the link, and how names and numbers read.
const { root, repository } = document.currentScript.dataset;
const main = document.querySelector("main");
const arrived = new Map(), asked = new Map();

// Children are nodes or text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function button(text, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, text);
}

// Data comes as scripts, which call provide(): pages opened from disk may not fetch. It may be a promise.
function provide(name, value) {
  arrived.set(name, value);
}

async function load(name) {
  if (!arrived.has(name) && !asked.has(name)) {
    asked.set(name, new Promise((done) => document.head.append(
      element("script", { src: `${root}data/${encodeURIComponent(name)}.js`, onload: done, onerror: done }))));
  }
  await asked.get(name);
  asked.delete(name);
  if (arrived.has(name)) return arrived.get(name);
  complain(`data/${name}.js could not be loaded`);
}

function complain(problem) {
  document.getElementById("missing")?.remove();
  main.prepend(element("p", { id: "missing", className: "panel bad", role: "alert" },
    `${problem}, so this page is incomplete. Reload it; if that does not help, build the site again.`));
  throw new Error(problem);
}

// One machine's commits by their keys, oldest first.
async function loadTrack(name) {
  const track = await load(name);
  track.byKey ??= new Map(track.commits.map(([key, x, date, short, subject, tags, apart, pull, quoted, csv], row) =>
    [key, { key, row, x, date, short, subject, tags, apart, pull, quoted, csv }]));
  return { ...track, name, commits: track.byKey };
}

const linked = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function remember(settings) {
  const link = new URLSearchParams(Object.entries({ ...linked(), ...settings }).filter(([, value]) => value));
  try {
    history.replaceState(null, "", `#${link}`);
  } catch {
    // Safari refuses when a held key changes the link too often.
  }
}

// Keeps a form's settings in the link, and calls `update` with them now and on every change.
function watch(form, update) {
  const fields = [...form.elements].filter((field) => field.name);
  const settings = () => Object.fromEntries(fields.map((field) =>
    [field.name, field.type === "checkbox" && !field.checked ? "" : field.value]));
  const restore = () => {
    for (const field of fields) {
      const value = linked()[field.name] ?? "";
      if (field.type === "checkbox") field.checked = Boolean(value);
      else field.value = value;
      if (field.selectedIndex < 0) field.selectedIndex = 0;
    }
    return update(settings(), "link");
  };
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    remember(settings());
    update(settings(), "form");
  });
  addEventListener("hashchange", restore);
  // Someone may have typed before this script ran.
  const typed = fields.find((field) => field === document.activeElement && field.matches("input:not([type=checkbox])"));
  if (typed?.value) remember({ [typed.name]: typed.value });
  return restore();
}

// Rows that a script draws are not there yet when Back restores the scroll position. So a link that is
// followed leaves that in `history.state`, with what `describe` gives.
function keepPlace(describe) {
  addEventListener("click", ({ target }) => target.closest("a") && history.replaceState({ top: scrollY, ...describe() }, ""));
}

const day = (date) => new Date(date).toISOString().slice(0, 10);
const whole = (count) => count.toLocaleString("en");
const wordsOf = (search) => search.toLowerCase().split(/\s+/).filter(Boolean);
const hasAll = (text, words) => words.every((word) => text.toLowerCase().includes(word));
const isHash = (key) => /^[0-9a-f]{7,}$/.test(key);

// The row that ends a table's part while `count` rows are left out of it; else no row.
function moreRows(table, count, onclick) {
  const colSpan = table.tHead.rows[0].cells.length;
  return count > 0 ? [element("tr", { className: "more" }, element("td", { colSpan }, button(`Show more of the other ${whole(count)}`, onclick)))] : [];
}

// The size and name of the unit in which a value reads best.
function scaleFor(value, unit, ladders) {
  const ladder = Object.hasOwn(ladders, unit) ? ladders[unit] : [[1, unit]];
  return ladder.find(([size]) => (Math.abs(value) || 1) >= size * 0.9995) ?? ladder.at(-1);
}

function figure(value, digits = 4) {
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return Number(value.toPrecision(digits)).toExponential();
  return value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

function quantity(value, unit, ladders, digits = 4) {
  const [size, name] = scaleFor(value, unit, ladders);
  return `${figure(value / size, digits)} ${name}`.trim();
}

// A ratio as a percentage, or where that would be hard to read as a factor.
function extent(ratio, digits = 3) {
  if (ratio >= 4) return `${figure(ratio, digits)}×`;
  return `${ratio < 1 ? "−" : ratio > 1 ? "+" : ""}${figure(Math.abs(100 * (ratio - 1)), digits)}%`;
}

// A commit's name, linked to its forge, then its subject and its pull request.
function commitLine({ key, short, subject, pull, apart }) {
  const isLinked = repository && isHash(key);
  return [
    element(isLinked ? "a" : "span", { className: "sha", ...(isLinked && { href: `${repository}/commit/${key}` }) }, short),
    ` ${subject} `,
    repository && pull ? element("a", { href: `${repository}/${pull[1]}` }, pull[0]) : "",
    apart ? ` (${apart})` : "",
  ];
}

// Lets long names break after their dots, and gives commands a button.
function polish(part) {
  for (const name of part.querySelectorAll(".name")) {
    const text = name.lastChild;
    const pieces = text?.nodeType === Node.TEXT_NODE ? text.data.split(/(?<=\D\.|[/,])(?=[^\s.])|(?=\[)/) : [];
    if (pieces.length > 1) text.replaceWith(...pieces.flatMap((piece) => [element("wbr"), piece]).slice(1));
  }
  for (const code of navigator.clipboard ? part.querySelectorAll(".command code") : []) {
    code.after(button("Copy", async ({ target }) => {
      await navigator.clipboard.writeText(code.textContent);
      target.textContent = "Copied";
      setTimeout(() => (target.textContent = "Copy"), 1500);
    }));
  }
  return part;
}

// Following the link would replace the settings in the address.
document.querySelector(".skip")?.addEventListener("click", (event) => {
  event.preventDefault();
  main.focus();
});
polish(main);
