// The history chart: turns series and settings into the marks of Altair's chart.
const MOST_DOTS = 600;
// In pixels.
const LABEL_ROOM = 105, LEAST_MARGIN = 52, LETTER = 8;
const TONES = { bad: "var(--bad)", warn: "var(--warn)", good: "var(--good)", calm: "var(--muted)" };

async function loadSeries(id) {
  const data = await load(id), track = await loadTrack(data.track);
  const all = [...track.commits.values()], commits = data.rows[0].flatMap((first, at) => all.slice(first, data.rows[1][at] + 1));
  const [values, lows, highs] = [data.value, data.low ?? data.value, data.high ?? data.value].map(numbersOf);
  if (commits.length !== values.length || commits.at(-1).key !== data.last) complain("The site was updated while it loaded");
  const points = commits.map((commit, at) => ({ commit, value: values[at], low: lows[at], high: highs[at] }));
  return { ...data, id, track, points, traits: { ...data.traits, machine: track.machine } };
}

class HistoryChart {
  constructor(holder) {
    this.holder = holder;
    this.view = holder.view;
  }

  // The first of `series` is the page's own.
  arrange(series, { axis, against, log }) {
    const timeline = (this.timeline = new Timeline(series, axis === "date"));
    // Different units can share an axis only as ratios.
    this.isMixed = series.some(({ unit }) => unit !== series[0].unit);
    const baseOf = (points) => points.find(({ commit }) => commit.key === against)
      ?? points.findLast(({ commit }) => timeline.place(commit) <= (timeline.ofKey(against) ?? -Infinity)) ?? points[0];
    // Nothing is a share of zero.
    this.isAgainstZero = timeline.ofKey(against) !== undefined && !this.isMixed && series.some(({ points }) => baseOf(points)?.value === 0);
    this.isRelative = (timeline.ofKey(against) !== undefined && !this.isAgainstZero) || this.isMixed;
    this.lines = series.map((each, number) => {
      const line = { series: each, ...(number ? look(number - 1, 1) : look(0)) };
      const points = each.points.filter(({ commit }) => !number || !commit.apart)
        .map((point) => ({ ...point, line, x: timeline.place(point.commit) })).sort((a, b) => a.x - b.x);
      const base = this.isRelative && baseOf(points), divisor = this.isRelative ? Math.abs(base?.value) : 1;
      // The base is at 1, and a rise goes up, below zero too.
      const scaled = (value) => value / divisor + (base?.value < 0 ? 2 : 0);
      return Object.assign(line, { points: divisor ? points : [], base, divisor, scaled });
    });
    this.isLog = Boolean(log) && this.lines.every(({ points }) => points.every(({ value }) => value > 0));
    for (const line of this.lines) {
      line.height = (value) => (this.isLog ? Math.log10(Math.max(value, Number.MIN_VALUE) / line.divisor) : line.scaled(value));
      for (const point of line.points) point.y = line.height(point.value);
    }
  }

  get width() {
    return widthIn(this.holder);
  }

  get visible() {
    return this.lines.flatMap(({ points }) => points.filter(({ x }) => this.timeline.holds(x)));
  }

  // Where a point is drawn, from the holder's corner.
  pixelOf({ x, y }, width = this.width) {
    const { left, top } = this.view.padding(), [low, high] = this.heights;
    return [
      left + ((x - this.timeline.range[0]) / this.timeline.span) * width,
      top + ((high - this.clamped(y)) / (high - low)) * this.view.height(),
    ];
  }

  // The share of the width at which a pointer is.
  shareAt(clientX) {
    return (clientX - this.holder.getBoundingClientRect().left - this.view.padding().left) / this.width;
  }

  nearest({ clientX, clientY }) {
    const box = this.holder.getBoundingClientRect(), { width } = this;
    let best, least = Infinity;
    for (const point of this.visible) {
      // People aim at a commit more than at a height.
      const [x, y] = this.pixelOf(point, width), distance = Math.hypot(x + box.left - clientX, (y + box.top - clientY) / 3);
      if (distance < least) [best, least] = [point, distance];
    }
    return best;
  }

  clamped(y) {
    return Math.min(Math.max(y, this.heights[0]), this.heights[1]);
  }

  mark(points) {
    const chosen = points.filter((point) => point && this.timeline.holds(point.x)).map(({ x, y }) => ({ x, value: this.clamped(y) }));
    this.chosen = points;
    return this.view.data("chosen", chosen).runAsync();
  }

  async draw() {
    const { timeline, lines } = this, [own] = lines, visible = this.visible;
    // With a neighbour on each side, so that a line runs to the edges.
    const drawn = lines.map(({ points }) => points.filter(({ commit }) => !commit.apart).filter((point, at, all) =>
      (all[at + 1] ?? point).x >= timeline.range[0] && (all[at - 1] ?? point).x <= timeline.range[1]));
    const inside = lines.map(({ points }) => points.filter(({ x }) => timeline.holds(x)).map(({ y }) => y));
    const band = lines.length > 1 ? [] : drawn[0].map(({ x, low, high }) => ({ x, low: own.height(low), high: own.height(high) }));
    const newest = lines.map(({ points }) => points.at(-1)).filter((point) => point && timeline.holds(point.x)).map(({ y }) => y);
    const fitted = visible.length ? inside : drawn.map((points) => points.map(({ y }) => y));
    const limits = own.series.limit && own.points.length ? [{ value: own.height(own.series.limit[0]), label: own.series.limit[1] }] : [];
    this.heights = fittingRange(fitted, band.flatMap(({ low, high }) => [low, high]), [...newest, ...limits.map(({ value }) => value)], this.isLog);
    const { unit, grid } = this.grid();
    const left = Math.max(LEAST_MARGIN, ...grid.map(([, label]) => 12 + LETTER * label.length));
    if (left !== this.view.padding().left) this.view.padding({ ...this.view.padding(), left });
    const ticks = timeline.ticks(this.width);
    const levels = lines.length > 1 || !own.points.length ? [] : own.series.levels;
    // Reversed, the page's own line lies on top.
    await paint(this.holder, {
      band,
      limits: limits.map(({ value, label }) => ({ value: this.clamped(value), label: value === this.clamped(value) ? label : `${label}, beyond the axis` })),
      lines: drawn.flatMap((points, line) => points.map(({ x, y, line: { colour, dash } }) =>
        ({ x, value: this.clamped(y), line, colour, dash, opacity: lines.length > 1 || visible.length > MOST_DOTS ? 0.9 : 0.35 }))).reverse(),
      levels: levels.map(([key, value]) => ({ x: timeline.ofKey(key), value: own.height(value) })).filter(({ x, value }) => Number.isFinite(x + value)),
      dots: this.dots(visible).reverse(),
      changes: this.labelled(own.series.changes.map(([key, tone, label]) => ({ x: timeline.ofKey(key), colour: TONES[tone], label, rank: Object.keys(TONES).indexOf(tone) }))),
      notes: this.labelled([
        ...[...own.series.track.commits.values()].filter(({ tags }) => tags.length).map((commit) => ({ x: timeline.place(commit), label: commit.tags[0] })),
        ...own.series.upgrades.map(([key, label]) => ({ x: timeline.ofKey(key), label })),
      ]),
      unit: [{ label: unit }],
    }, {
      xs: timeline.range, xTicks: ticks.map(([x]) => x), xLabels: Object.fromEntries(ticks),
      ys: this.heights, yTicks: grid.map(([y]) => y), yLabels: Object.fromEntries(grid),
    });
    await this.mark(this.chosen ?? []);
  }

  grid() {
    const values = gridValues(this.heights, this.isLog), { unit, track } = this.lines[0].series;
    const [size, name] = this.isRelative ? [1, "change"] : scaleFor(middle(values.map(Math.abs)) ?? 1, unit, track.ladders);
    const label = (value) => (this.isRelative ? extent(Number(value.toPrecision(12)), 6) : figure(value / size, 9));
    return { unit: name, grid: values.map((value) => [this.isLog ? Math.log10(value) : value, label(value)]) };
  }

  // A point beyond the axis is a triangle at its edge.
  dots(visible) {
    const size = Math.max(8, Math.min(50, (4 * this.width) / (visible.length || 1)));
    return visible.flatMap(({ x, y, commit, line }) => {
      const value = this.clamped(y), shape = y > value ? "triangle-up" : y < value ? "triangle-down" : commit.apart ? "diamond" : "circle";
      if (shape === "circle" && visible.length > MOST_DOTS && line.points.length > 1) return [];
      return { x, value, shape, size: shape === "circle" ? size : 70, colour: commit.apart ? "var(--warn)" : line.colour };
    });
  }

  // The marks in view. Where labels would collide, the graver and then the newer keeps its own.
  labelled(marks) {
    const { timeline } = this, room = (LABEL_ROOM * timeline.span) / this.width, kept = [];
    return marks.filter(({ x }) => timeline.holds(x)).sort((a, b) => a.rank - b.rank || b.x - a.x).map((mark) => {
      const align = mark.x > timeline.range[1] - room / 2 ? "right" : mark.x < timeline.range[0] + room / 2 ? "left" : "center";
      const centre = mark.x + { right: -room / 2, left: room / 2, center: 0 }[align];
      const isFree = kept.every((x) => Math.abs(x - centre) >= room);
      if (isFree) kept.push(centre);
      return { ...mark, align, label: isFree ? mark.label : "" };
    });
  }
}
