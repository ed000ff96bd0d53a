// Searches, filters, sorts and folds the page's table.
const table = document.querySelector("[data-listing]"), form = document.getElementById("search");
const unmatched = document.getElementById("unmatched"), later = document.getElementById("later"), { listing } = table.dataset;
// Rows that a search opens in all and per group, that a click opens, and that "Show more" adds.
const OPENED = 20, OPENED_EACH = 10, FIRST = 100, MORE = 300;

const rows = new Map([...table.querySelectorAll("[data-row]")].map((row) => [Number(row.dataset.row), row]));
const groups = [...table.tBodies].map((body) => ({ body, head: body.querySelector(".head") }));
let index, settings, words = [], newestDraw = 0, most, ordered;

async function loadIndex() {
  const loaded = await load(listing);
  if (index) return;
  // Were statuses searched, "open" would find a name's every row that is open.
  index = { ...loaded, texts: loaded.terms.map(([facet, text]) => (facet === "status" ? "" : text.toLowerCase())) };
  let start = 0;
  groups.forEach((group, number) => Object.assign(group, { start, end: (start += index.groups[number]) }));
}

// For each word and facet: by term, whether it meets it.
function conditions() {
  const { search, sort, ...facets } = settings;
  return [
    ...words.map((word) => index.texts.map((text) => text.includes(word))),
    ...Object.entries(facets).filter(([, wanted]) => wanted).map(([name, wanted]) =>
      index.terms.map(([facet, value]) => facet === name && value === wanted)),
  ];
}

// Plain loops: this runs for every row on every key.
function meetsAll(terms, tests) {
  for (let test = 0; test < tests.length; test++) {
    let term = 0;
    while (term < terms.length && !tests[test][terms[term]]) term++;
    if (term === terms.length) return false;
  }
  return true;
}

function select() {
  const tests = conditions(), ranks = index.ranks[settings.sort.replace(/^-/, "")];
  const sign = settings.sort.startsWith("-") ? -1 : 1;
  const order = Array.isArray(ranks) ? (a, b) => sign * (ranks[a] - ranks[b]) || a - b : (a, b) => a - b;
  for (const group of groups) {
    group.found = [];
    for (let row = group.start; row < group.end; row++) {
      if (meetsAll(index.rows[row], tests)) group.found.push(row);
    }
    if (ranks) group.found.sort(order);
  }
  const shown = groups.filter(({ found }) => found.length).sort((a, b) => order(a.found[0], b.found[0]));
  let room = tests.length ? OPENED : 0;
  for (const group of shown) {
    const isFew = !("folded" in table.dataset) || (!group.head && !tests.length);
    group.limit = isFew ? FIRST : !group.head || shown.length === 1 ? 2 * OPENED : room > 0 ? OPENED_EACH : 0;
    room -= Math.min(group.limit, group.found.length);
  }
  return shown;
}

function showGroups(found) {
  const shown = found.slice(0, most), bodies = new Set(shown.map(({ body }) => body));
  for (const { body } of groups) body.classList.toggle("later", !bodies.has(body));
  const visible = [...table.tBodies].filter((body) => bodies.has(body));
  if (shown.some(({ body }, place) => body !== visible[place])) table.append(...bodies);
  later.hidden = found.length <= most;
  later.firstChild.textContent = `Show the other ${found.length - most} workloads`;
  return Promise.all(shown.map(fill));
}

async function rowAt(number) {
  if (!rows.has(number)) {
    const cells = await load(`${listing}-${Math.floor(number / index.perFile)}`);
    // The site's own markup, in which users' text is escaped.
    rows.set(number, polish(element("tr", { innerHTML: cells[number % index.perFile] })));
  }
  return rows.get(number);
}

// Says why a row was found, if its cells do not show it.
function explain(row, number) {
  const cell = row.querySelector("[data-hint]");
  if (!cell) return;
  cell.querySelector(".hint")?.remove();
  const word = words.find((each) => !row.textContent.toLowerCase().includes(each));
  const term = word && index.rows[number].find((each) => index.texts[each].includes(word));
  if (word) cell.append(polish(element("small", { className: "hint" }, "Matches ", element("span", { className: "name" }, index.terms[term][1]))));
}

// A folded group speaks for its first row. Under a filter that is the first that matches.
async function lead(group) {
  const { head, found, start, end } = group, cells = [...head.querySelectorAll(".lead-only")];
  group.own ??= cells.map((cell) => [...cell.childNodes]);
  const row = found.length < end - start && await rowAt(found[0]);
  if (group.found !== found) return;
  cells.forEach((cell, at) => cell.replaceChildren(...(row ? row.cells[cell.cellIndex].cloneNode(true).childNodes : group.own[at])));
  if (row) cells.at(-1).prepend(element("small", {}, row.cells[2].firstChild.textContent));
}

async function fill(group) {
  const { body, head, found, limit, start, end } = group, numbers = found.slice(0, limit);
  if (head) {
    head.querySelector("button").ariaExpanded = limit > 0;
    head.querySelector(".count").textContent = `${found.length < end - start ? `${whole(found.length)} of ` : ""}${whole(end - start)} series`;
    body.classList.toggle("folded", !limit);
  }
  if (!limit) return head && lead(group);
  const shown = await Promise.all(numbers.map(rowAt));
  if (group.found !== found || group.limit !== limit) return;
  shown.forEach((row, place) => explain(row, numbers[place]));
  const more = async () => {
    group.limit += MORE;
    await fill(group);
    rows.get(found[limit]).querySelector("a").focus({ preventScroll: true });
  };
  // The head stays, to keep the focus.
  while (body.lastChild && body.lastChild !== head) body.lastChild.remove();
  body.append(...shown, ...moreRows(table, found.length - limit, more));
}

// `limits` are the rows that each group had open.
async function draw(limits) {
  const turn = ++newestDraw;
  await loadIndex();
  if (turn !== newestDraw) return;
  const shown = (ordered = select()), count = shown.reduce((sum, { found }) => sum + found.length, 0);
  if (limits?.length === groups.length) groups.forEach((group, number) => (group.limit = limits[number]));
  form.querySelector("output").value = `${whole(count)} of ${whole(index.rows.length)}`;
  table.hidden = !count;
  unmatched.hidden = count > 0;
  unmatched.querySelector("[data-keeps-search]")?.setAttribute("href", `findings.html#${new URLSearchParams({ search: settings.search })}`);
  await showGroups(shown);
}

async function update(fields, cause) {
  const isFirst = !settings, isFiltered = Object.values(fields).some(Boolean);
  settings = { ...fields, sort: linked().sort ?? "" };
  words = wordsOf(settings.search);
  most = Number(table.dataset.most);
  main.classList.toggle("filtered", isFiltered);
  for (const header of table.querySelectorAll("[data-sort]")) {
    const key = header.dataset.sort;
    header.ariaSort = settings.sort === key ? "ascending" : settings.sort === `-${key}` ? "descending" : null;
  }
  const isPlain = !isFiltered && !settings.sort;
  const place = cause === "link" && history.state;
  if (isFirst && isPlain && "folded" in table.dataset && !place?.limits) return;
  most = place?.most ?? most;
  await draw(place?.limits);
  if (place) scrollTo(0, place.top);
  else if (cause === "link" && !isPlain && table.getBoundingClientRect().top > innerHeight / 2) table.parentElement.scrollIntoView();
}

for (const header of table.querySelectorAll("[data-sort]")) {
  const key = header.dataset.sort, first = header.matches(".number") || key === "change" ? `-${key}` : key;
  header.replaceChildren(button(header.textContent, () => {
    remember({ sort: settings.sort !== first ? first : first === key ? `-${key}` : key });
    form.dispatchEvent(new Event("input"));
  }));
}

for (const group of groups.filter(({ head }) => head)) {
  const toggle = async () => {
    if (!ordered) await draw();
    group.limit = group.limit ? 0 : FIRST;
    await fill(group);
  };
  const [cell] = group.head.cells;
  cell.prepend(button("", null, { className: "fold", ariaLabel: `The series of ${cell.textContent}`, ariaExpanded: !group.body.matches(".folded") }));
  group.head.onclick = ({ target }) => target.closest("a") || toggle();
}

later.firstChild.onclick = async () => {
  if (!ordered) await draw();
  const next = ordered[most];
  most = Infinity;
  await showGroups(ordered);
  next.body.querySelector("button, a").focus({ preventScroll: true });
};

// A large index waits for the first sign that the page is in use.
for (const sign of ["pointermove", "pointerdown", "focusin"]) addEventListener(sign, loadIndex, { once: true });
keepPlace(() => ordered && { most, limits: groups.map(({ limit }) => limit) });
watch(form, update);
