// What every page shares: data files, settings kept in the link, tables and copy buttons.
const { root, repository } = document.currentScript.dataset;
const waiting = new Map(), loaded = new Map();

// Data comes as scripts, which call provide(): pages opened from disk may not fetch.
function provide(name, value) {
  waiting.get(name)(value);
}

function load(name) {
  if (!loaded.has(name)) {
    loaded.set(name, new Promise((resolve, reject) => {
      waiting.set(name, resolve);
      document.head.append(element("script", { src: `${root}data/${name}.js`, onerror: reject }));
    }));
  }
  return loaded.get(name);
}

async function loadCommits(track) {
  const { machine, git, commits } = await load(track);
  const entries = Object.entries(commits).map(([key, [x, date, name, subject, tags, apart, file, csv]]) =>
    [key, { key, x, date, name, subject, tags, apart, file, csv }]);
  return { machine, git, commits: new Map(entries.sort((a, b) => a[1].x - b[1].x)) };
}

// Children are nodes or text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function figure(value, unit = "") {
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return `${value.toLocaleString("en", digits)} ${unit}`.trim();
}

// Keeps a form's settings in the link, and calls `update` with them now and on every change.
function watch(form, update) {
  const fields = [...form.elements].filter((field) => field.name);
  const linked = () => new URLSearchParams(location.hash.slice(1));
  const settings = () => Object.fromEntries(new FormData(form));
  const restore = () => {
    for (const field of fields) {
      const value = linked().get(field.name);
      if (field.type === "checkbox") field.checked = value !== null;
      else field.value = value ?? field.defaultValue ?? "";
      if (field.selectedIndex < 0) field.selectedIndex = 0;
    }
    update(settings());
  };
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    const link = linked(), now = settings();
    for (const { name } of fields) now[name] ? link.set(name, now[name]) : link.delete(name);
    history.replaceState(null, "", `#${link}`);
    update(now);
  });
  addEventListener("hashchange", restore);
  form.hidden = false;
  restore();
}

for (const form of document.querySelectorAll("[data-filters]")) {
  const rows = [...document.getElementById(form.dataset.filters).tBodies[0].rows];
  const texts = rows.map((row) => row.textContent.toLowerCase());
  for (const select of form.querySelectorAll("select")) {
    const values = [...new Set(rows.map((row) => row.dataset[select.name]))].filter(Boolean).sort();
    select.append(...values.map((value) => new Option(value, value)));
    select.parentElement.hidden = values.length < 2;
  }
  watch(form, ({ search, ...facets }) => {
    const words = search.toLowerCase().split(/\s+/);
    rows.forEach((row, index) => {
      row.hidden = !words.every((word) => texts[index].includes(word))
        || Object.entries(facets).some(([name, value]) => value && row.dataset[name] !== value);
    });
    form.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  });
}

for (const header of document.querySelectorAll("[data-sortable] th:not([data-unsorted])")) {
  const sort = () => {
    const body = header.closest("table").tBodies[0], cell = (row) => row.cells[header.cellIndex];
    const numeric = "value" in cell(body.rows[0]).dataset;
    const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric;
    const collator = new Intl.Collator("en", { numeric: true });
    const order = (a, b) => numeric
      ? cell(a).dataset.value - cell(b).dataset.value
      : collator.compare(cell(a).textContent, cell(b).textContent);
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = descending ? "descending" : "ascending";
    body.append(...[...body.rows].sort((a, b) => (descending ? order(b, a) : order(a, b))));
  };
  header.replaceChildren(element("button", { type: "button", onclick: sort }, header.textContent));
}

for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.onclick = async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
}
