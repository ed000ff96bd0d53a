// The page of one series: its history and its samples.
const panel = document.getElementById("history"), plot = panel.querySelector(".plot");

function watchHistory(own) {
  const form = panel.querySelector("form"), chart = new HistoryChart(plot.firstElementChild);
  const tip = plot.appendChild(element("div", { className: "tip", hidden: true, ariaHidden: true }));
  const pinned = element("div", { id: "pinned" }, element("div", { role: "status" }), element("div", {}));
  const overlays = element("div", { id: "overlays" });
  const points = element("details", { id: "points", ontoggle: () => showTable(points, chart) },
    element("summary", {}, "The points in view, as a table"), element("div", {}));
  panel.append(pinned, overlays, points, element("p", { className: "muted small" },
    "Dots are medians, the band is the middle half of the samples, and the bold line is the fitted level. A triangle lies beyond the axis. "
    + "Scroll, pinch or press + and − to zoom, and drag to pan. Click, tap or use the arrow keys to pin a point."));
  let refreshOverlays, newestTurn = 0, isDue = false, resting;

  const change = (settings) => {
    remember({ ...chart.timeline.link, ...settings });
    dispatchEvent(new Event("hashchange"));
  };
  const choose = (ids) => change({ with: [...new Set(ids)].slice(0, MOST_OVERLAYS).join("-") });
  const pin = (point) => {
    on.pin = point;
    showPinned(pinned, point, { against: (against) => change({ against }), unpin: () => on.pinned(null) });
  };
  const on = {
    hovered(point) {
      showTip(tip, chart, point);
      chart.mark([on.pin, point]);
    },
    pinned(point) {
      pin(point);
      remember({ at: point?.commit.key, of: point && point.line !== chart.lines[0] ? point.line.series.id : "" });
      on.hovered(null);
      if (point && matchMedia("(pointer: coarse)").matches) pinned.firstChild.scrollIntoView({ block: "nearest" });
    },
    // A gesture draws once per frame, and writes the link when it rests.
    moved() {
      tip.hidden = true;
      clearTimeout(resting);
      resting = setTimeout(() => {
        remember(chart.timeline.link);
        showTable(points, chart);
      }, 120);
      if (isDue) return;
      isDue = true;
      requestAnimationFrame(() => {
        isDue = false;
        chart.draw();
      });
    },
  };

  async function update(settings) {
    const turn = ++newestTurn;
    const others = await Promise.all(overlaid().filter((id) => id !== own.id).map((id) => loadSeries(id).catch(() => null)));
    if (turn !== newestTurn) return;
    const { at, of, against } = linked();
    chart.arrange([own, ...others.filter(Boolean)], { ...settings, against });
    chart.timeline.link = linked();
    showLegend(panel.querySelector(".legend"), chart, choose);
    const line = chart.lines.find(({ series }) => series.id === of) ?? chart.lines[0];
    pin(line.points.find(({ commit }) => commit.key === at));
    chart.chosen = [on.pin];
    offerBases(form.against, chart.timeline, against);
    refreshOverlays?.();
    await chart.draw();
    showTable(points, chart);
  }

  document.getElementById("unzoom").onclick = () => change({ from: "", to: "" });
  document.getElementById("download").onclick = () => download(chart.lines.map(({ series }) => series));
  return watch(form, update).then(async () => {
    listen(plot, chart, on);
    onResize(chart.holder, on.moved);
    if (!panel.dataset.family) return;
    refreshOverlays = offerOverlays(overlays, own, await load(panel.dataset.family), choose);
    refreshOverlays();
  });
}

// Any other commit is chosen by pinning it.
function offerBases(select, { stops }, against) {
  const offered = stops.map(({ commit }) => commit).filter(({ key, tags }, at) => !at || at === stops.length - 1 || tags.length || key === against);
  select.replaceChildren(select.options[0], ...offered.map(({ key, short, tags, date }) =>
    new Option(`Against ${tags[0] ?? short}, ${day(date)}`, key, false, key === against)));
}

function watchSamples({ samples, unit, track, points }) {
  const form = document.querySelector("#samples form"), holder = document.querySelector("#samples .chart");
  form.around.append(...samples.map(({ label }, at) => new Option(label, at ? label : "")));
  const draw = async () => {
    const sides = Object.entries(samples[form.around.selectedIndex].sides)
      .map(([side, found]) => [side, found.values ?? points.slice(...found.points).map(({ value }) => value)]);
    const [size, name] = scaleFor(middle(sides.flatMap(([, values]) => values)) ?? 1, unit, track.ladders);
    await mount(holder, "samples", { unit: name });
    paint(holder, { samples: sides.flatMap(([side, values]) => values.map((value, at) => ({ side, value: value / size, jitter: (at * 0.618) % 1 }))) });
  };
  // The link also changes for the history, which leaves these as they are.
  let drawn;
  watch(form, ({ around }) => {
    if (around !== drawn) draw();
    drawn = around;
  });
  onResize(holder, draw);
}

Promise.all([loadSeries(panel.dataset.series), mount(plot.firstElementChild, "history")]).then(([own]) =>
  watchHistory(own).finally(() => setTimeout(watchSamples, 0, own)));
