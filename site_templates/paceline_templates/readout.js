// The history's points in words: under the pointer, pinned, as a table and as CSV.
const TABLE_ROWS = 200;

function reading({ value, low, high, line: { series, base, scaled } }) {
  const text = (number) => quantity(number, series.unit, series.track.ladders, 5);
  return [text(value), base && `${extent(scaled(value))} against ${base.commit.short}`, low < high && `middle half ${text(low)} to ${text(high)}`].filter(Boolean);
}

function showTip(tip, chart, point) {
  tip.hidden = !point;
  if (!point) return;
  const [value, ...more] = reading(point), { commit, line } = point, [x, y] = chart.pixelOf(point);
  tip.replaceChildren(element("strong", {}, value), ...[...more, line.label, `${commit.short} ${commit.subject}`, day(commit.date), commit.apart]
    .filter(Boolean).map((text) => element("small", {}, text)));
  const left = x + 14 + tip.offsetWidth > chart.holder.clientWidth ? x - 14 - tip.offsetWidth : x + 14;
  Object.assign(tip.style, { left: `${Math.max(0, left)}px`, top: `${Math.max(0, y - tip.offsetHeight - 8)}px` });
}

function commandsAt({ commit, line: { series } }, previous) {
  // Uncommitted edits cannot be checked out again.
  if (commit.apart === "uncommitted edits") return [];
  return Object.entries(series.commands).filter(([name]) => name !== "compare" || previous).flatMap(([name, [title, before, after]]) => [
    element("small", {}, title),
    element("div", { className: "command" },
      element("code", {}, `${before}${name === "compare" ? `${previous.quoted} ` : ""}${commit.quoted}${after}`)),
  ]);
}

// `on` has against(key) and unpin().
function showPinned(box, point, on) {
  const [said, rest] = box.children;
  box.classList.toggle("pinned", Boolean(point));
  said.replaceChildren();
  rest.replaceChildren();
  if (!point) return;
  const { commit, line } = point, [value, ...more] = reading(point);
  const previous = line.series.points.findLast((each) => !each.commit.apart && each.commit.row < commit.row)?.commit;
  said.append(
    element("p", {}, element("strong", {}, value), element("span", { className: "muted" }, [...more, line.label, day(commit.date)].filter(Boolean).map((text) => ` · ${text}`).join(""))),
    element("p", {}, ...commitLine(commit)));
  const changes = line.series.changes.filter(([key]) => key === commit.key).map(([, tone, headline, status, page]) =>
    element("a", { className: `${tone} strong`, href: root + page }, `${headline} (${status})`));
  const upgrades = line.series.upgrades.filter(([key]) => key === commit.key).map(([, text]) => `With ${text}`);
  rest.append(
    element("div", { className: "controls" }, ...changes, ...upgrades,
      previous && element("a", { href: `${root}commits.html#${new URLSearchParams({ base: previous.key, head: commit.key })}` }, "Every difference from the point before"),
      element("span", { className: "grow" }), button("Draw against this commit", () => on.against(commit.key)), button("Unpin", on.unpin)),
    ...commandsAt(point, previous));
  polish(rest);
}

function showTable(details, chart, limit = TABLE_ROWS) {
  if (!details.open) return;
  const points = chart.visible.sort((a, b) => b.x - a.x), titles = ["Commit", "Date", "Value"];
  const rows = points.slice(0, limit).map((point) => element("tr", {},
    element("td", {}, ...commitLine(point.commit), element("small", {}, point.line.label)),
    element("td", { className: "number" }, day(point.commit.date)),
    element("td", { className: "number" }, ...reading(point).map((text, at) => element(at ? "small" : "span", {}, text)))));
  details.lastChild.replaceChildren(
    element("table", { className: "listing stacked" },
      element("thead", {}, element("tr", {}, ...titles.map((title, at) => element("th", { className: at ? "number" : "" }, title)))),
      element("tbody", {}, ...rows)),
    points.length > limit ? element("p", {}, button(`Show all ${whole(points.length)}`, () => showTable(details, chart, Infinity))) : "");
}

function download(series) {
  const rows = series.flatMap(({ points, track, csv: [name, unit] }) => points.map(({ commit, value }) => [commit.csv, track.csv, name, value, unit].join()));
  const text = ["commit,date,machine,series,value,unit,better", ...rows, ""].join("\n");
  const name = series[0].name.replace(/[^\p{L}\p{N}.=-]+/gu, "_").replace(/^[_.]+|_+$/g, "").slice(0, 120) || "series";
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: `${name}.csv` }).click();
}
