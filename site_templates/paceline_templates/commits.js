// Every difference between two measured commits.
const form = document.getElementById("pick"), outcome = document.getElementById("outcome");
const table = document.getElementById("differences");
let newestRequest = 0;

function find(commits, text) {
  const wanted = text.trim();
  const exact = commits.find(({ key, name, tags }) => [key, name, ...tags].includes(wanted));
  const near = commits.filter(({ key, apart }) => wanted.length > 3 && (key.startsWith(wanted) || (!apart && key.length > 6 && wanted.startsWith(key))));
  return commits.find(({ key }) => key === wanted) ?? exact ?? near[0];
}

async function valuesAt(track, key) {
  const commit = track.commits.get(key);
  if (!commit) return () => null;
  const { commits, values } = await load(`${track.name}-${commit.file}`), row = commits.indexOf(key);
  return (id) => values[id]?.[row] ?? null;
}

async function differences(track, base, head) {
  const [series, old, now] = await Promise.all([load(`${track.name}-series`), valuesAt(track, base.key), valuesAt(track, head.key)]);
  return series.map(([id, name, size, unit, better, noise, least, floor]) => {
    const before = old(id), after = now(id), both = before !== null && after !== null;
    const share = !both || before === after ? 0 : (after - before) / Math.abs(before || after);
    const worse = share > 0 === (better === "lower");
    // Three standard deviations of a difference between two points.
    const stands = Math.abs(share) > Math.max(least ?? 0.01, 3 * Math.SQRT2 * noise) && Math.abs(after - before) >= (floor ?? 0);
    const text = (value) => (value === null ? "not measured" : figure(value / size, unit));
    const rank = !both ? -Infinity : stands ? (worse ? 1e6 : 1e3) + Math.min(Math.abs(share), 999) : Math.abs(share) / 1e3;
    return { id, name, machine: track.machine, before, after, both, share, worse, stands, rank, metric: least !== undefined, values: `${text(before)} → ${text(after)}` };
  }).filter(({ before, after, metric, stands }) => (metric ? stands : before !== null || after !== null));
}

function row({ id, name, machine, values, both, before, share, worse, stands }, several) {
  const size = `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}%`;
  const verdict = !both ? "one side only" : stands ? (worse ? "worse" : "better") : "within noise";
  const tone = stands ? (worse ? "bad strong" : "good strong") : "muted";
  return element("tr", {},
    element("td", {}, element("a", { href: `series/${id}.html`, className: "name" }, name), element("small", {}, several ? machine : "")),
    element("td", { className: "number" }, values),
    element("td", { className: "number" }, element("span", { className: tone }, both && before ? size : "–"), element("small", {}, verdict)));
}

async function show(tracks, commits, settings) {
  const request = ++newestRequest, head = find(commits, settings.head);
  if (head && !settings.base) {
    const line = [...tracks.find((track) => track.commits.has(head.key)).commits.values()];
    settings.base = line.findLast(({ x, apart }) => x < head.x && !apart)?.key ?? head.key;
    form.base.placeholder = find(commits, settings.base).name;
  }
  const base = find(commits, settings.base);
  table.hidden = !base || !head;
  if (table.hidden) {
    outcome.textContent = `No measured commit or tag matches “${head ? settings.base : settings.head}”.`;
    return;
  }
  const found = (await Promise.all(tracks.map((track) => differences(track, base, head)))).flat();
  if (request !== newestRequest) return;
  found.sort((a, b) => b.rank - a.rank || 0);
  const count = (worse) => found.filter((entry) => entry.stands && entry.worse === worse).length;
  const title = ({ name, subject, apart }) => [name, subject && `“${subject}”`, apart && `(${apart})`].filter(Boolean).join(" ");
  outcome.textContent = `From ${title(base)} to ${title(head)}: ${count(true)} worse and ${count(false)} better, `
    + `of ${found.filter(({ both }) => both).length} series measured at both.`;
  table.tBodies[0].replaceChildren(...found.map((entry) => row(entry, tracks.length > 1)));
}

Promise.all(form.dataset.tracks.split(" ").map(async (name) => ({ name, ...(await loadCommits(name)) }))).then((tracks) => {
  const commits = [...new Map(tracks.flatMap((track) => [...track.commits]).reverse()).values()];
  document.getElementById("known").append(...commits.flatMap(({ key, name, subject, tags, apart }) =>
    [...tags, apart ? key : name].map((value) => new Option(subject, value))));
  const longest = tracks.reduce((a, b) => (b.commits.size > a.commits.size ? b : a));
  const newest = [...longest.commits.values()].findLast(({ apart }) => !apart) ?? commits[0];
  form.head.defaultValue = newest.apart ? newest.key : newest.name;
  watch(form, (settings) => show(tracks, commits, settings));
});
