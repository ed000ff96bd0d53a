// The page of one series: its history, its samples and its CSV.
const panel = document.getElementById("history");
const day = (date) => new Date(date).toISOString().slice(0, 10);

async function loadSeries(id) {
  const data = await load(id), track = await loadCommits(data.track);
  const points = data.commits.map((key, index) => ({
    commit: track.commits.get(key), value: data.value[index], low: (data.low ?? data.value)[index], high: (data.high ?? data.value)[index],
  }));
  return { ...data, ...track, points: points.filter(({ commit }) => commit) };
}

function describe({ commit, value, low, high }, unit) {
  const spread = low < high ? ` (${figure(low)} to ${figure(high)})` : "";
  const lines = [figure(value, unit) + spread, `${commit.name} ${commit.subject}`, day(commit.date), commit.apart];
  return lines.filter(Boolean).join("\n");
}

async function otherMachines(series, place) {
  const others = await Promise.all(panel.dataset.others.split(" ").map(loadSeries));
  return others.flatMap((other) => other.points.filter(({ commit }) => !commit.apart).map((point) => ({
    x: place(series.commits.get(point.commit.key), point.commit, other.git),
    value: (point.value * other.size) / series.size,
    machine: other.machine,
    tip: `${other.machine}\n${describe(point, other.unit)}`,
  }))).filter(({ x }) => x !== undefined);
}

async function drawHistory(series, settings) {
  const holder = panel.querySelector(".chart"), byDate = settings.axis === "date";
  const x = (commit) => (byDate ? commit.date : commit.x), at = (key) => x(series.commits.get(key));
  // Another machine's commit has a place here if this one measured it too, or git placed both.
  const place = (own, theirs, git) => (own ? x(own) : byDate || (git && series.git) ? x(theirs) : undefined);
  const size = Math.max(9, Math.min(55, (holder.clientWidth / series.points.length) * 4));
  const rows = series.points.map((point) => ({
    ...point, x: x(point.commit), size, tip: describe(point, series.unit),
  }));
  const line = [...series.commits.values()].filter((commit) => !commit.apart);
  const tagged = line.filter(({ tags, x }) => tags.length && x >= rows[0].commit.x);
  const datasets = {
    points: rows.filter(({ commit }) => !commit.apart),
    apart: rows.filter(({ commit }) => commit.apart),
    levels: series.levels.map(([key, value], order) => ({ x: at(key), value, order })),
    changes: series.changes.map(([key, worse, label, tip]) => ({ x: at(key), worse, label, tip })),
    notes: [
      ...tagged.map((commit) => ({ x: x(commit), label: commit.tags[0], tip: commit.tags.join(", ") })),
      ...series.upgrades.map(([key, label]) => ({ x: at(key), label, tip: label })),
    ],
    others: settings.others ? await otherMachines(series, place) : [],
  };
  const ends = rows.map((row) => row.x).sort((a, b) => a - b), width = ends.at(-1) - ends[0];
  for (const marks of [datasets.changes, datasets.notes]) dropCrowdedLabels(marks, (95 * width) / holder.clientWidth);
  const names = Object.fromEntries([...series.commits.values()].map((commit) => [commit.x, commit.name]));
  const { view } = await draw(holder, "history", datasets, { unit: series.unit, commits: names }, (channel, encoding) => {
    if (channel === "y" && settings.log && rows.every(({ low }) => low > 0)) useLogScale(encoding);
    if (channel !== "x") return;
    if (byDate) encoding.type = "temporal";
    else Object.assign(encoding.axis, { tickMinStep: 1, labelExpr: "commits[datum.value] || ''" });
  });
  view.addEventListener("click", (event, item) => item?.datum?.size && choose(item.datum.commit));
}

// Regressions keep their labels first, and the newest before older ones.
function dropCrowdedLabels(marks, room) {
  const kept = [];
  for (const mark of marks.sort((a, b) => Boolean(b.worse) - Boolean(a.worse) || b.x - a.x)) {
    if (kept.some((x) => Math.abs(x - mark.x) < room)) mark.label = "";
    else kept.push(mark.x);
  }
}

function choose(commit) {
  const box = document.getElementById("reproduce"), isHash = /^[0-9a-f]{7,}$/.test(commit.key);
  if (box && isHash) box.querySelector("code").textContent = `${box.dataset.command} ${commit.name}`;
  const link = repository && isHash ? `${repository}/commit/${commit.key}` : null;
  if (link) open(link, "_blank", "noopener");
  else location.href = `${root}commits.html#${new URLSearchParams({ head: commit.key })}`;
}

function download(series) {
  const [before, after] = series.csv;
  const rows = series.points.map(({ commit, value }) =>
    [commit.csv, before, Number((value * series.size).toPrecision(12)), after].join());
  const text = ["commit,date,machine,series,value,unit,better", ...rows, ""].join("\n");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: `${panel.dataset.series}.csv` }).click();
}

function watchSamples(series) {
  const form = document.querySelector("#samples form"), holder = document.querySelector("#samples .chart");
  form.around.append(...series.samples.map(({ label }) => new Option(label, label)));
  watch(form, () => {
    const samples = Object.entries(series.samples[form.around.selectedIndex].sides).flatMap(([side, values]) =>
      values.map((value, index) => ({ side, value, jitter: (index * 0.618) % 1 })));
    draw(holder, "samples", { samples }, { unit: series.unit });
  });
}

loadSeries(panel.dataset.series).then((series) => {
  watch(panel.querySelector("form"), (settings) => drawHistory(series, settings));
  document.getElementById("unzoom").onclick = () => panel.querySelector("form").dispatchEvent(new Event("input"));
  document.getElementById("download").onclick = () => download(series);
  watchSamples(series);
});
