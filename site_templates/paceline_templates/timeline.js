// The horizontal axis: a place for every commit of the series that are drawn, and the part in view.
const DAY = 864e5, TICK_ROOM = 110;

// Without a common order, commits are merged by date, each machine's in its own order.
function mergedPlaces(tracks) {
  const dated = new Map();
  for (const track of tracks) {
    let date = -Infinity;
    for (const commit of track.commits.values()) {
      date = Math.max(date, commit.date);
      if (!commit.apart && !dated.has(commit.key)) dated.set(commit.key, date);
    }
  }
  const places = new Map([...dated].sort((a, b) => a[1] - b[1]).map(([key], x) => [key, x]));
  return (commit) => places.get(commit.key);
}

function dateTicks(range, count) {
  const days = (range[1] - range[0]) / DAY / count, hour = DAY / 24;
  if (days > 14) {
    const months = range.map((date) => (date / DAY / 365.2425) * 12);
    return roundNumbers(months, count, [1, 2, 3, 6, 12]).map((month) => Date.UTC(1970, month)).map((x) => [x, day(x).slice(0, 7)]);
  }
  return roundNumbers(range, count, [0.25, 1, 3, 6, 12, 24, 48, 96, 168, 336].map((hours) => hours * hour))
    .map((x) => [x, days > 0.5 ? day(x) : [day(x), `${new Date(x).toISOString().slice(11, 16)} UTC`]]);
}

class Timeline {
  // The first of the series is the page's own. It alone shows commits that are apart.
  constructor(series, byDate) {
    const tracks = [...new Map(series.map(({ track }) => [track.name, track])).values()];
    const isShared = tracks.length === 1 || tracks.every(({ order }) => order && order === tracks[0].order);
    const place = byDate ? ({ date }) => date : isShared ? ({ x }) => x : mergedPlaces(tracks);
    const commits = new Map(series.flatMap(({ points }) => points).filter(({ commit }) => !commit.apart).map(({ commit }) => [commit.key, commit]));
    let last = [...commits.values()].reduce((most, commit) => Math.max(most, place(commit)), 0);
    const apart = new Map(series[0].points.filter(({ commit }) => commit.apart).map(({ commit }) => [commit.key, commit]));
    this.byDate = byDate;
    this.stops = [
      ...[...commits.values()].map((commit) => ({ commit, x: place(commit) })),
      ...[...apart.values()].map((commit) => ({ commit, x: byDate ? commit.date : ++last })),
    ].sort((a, b) => a.x - b.x);
    const places = new Map(this.stops.map(({ commit, x }) => [commit.key, x]));
    this.ofKey = (key) => places.get(key);
    this.place = (commit) => places.get(commit.key) ?? (commit.apart ? undefined : place(commit));
    this.least = byDate ? DAY / 24 : 3;
    this.all = this.padded(this.stops[0].x, this.stops.at(-1).x);
    this.range = this.all;
  }

  padded(from, to) {
    const room = Math.max((to - from) * 0.015, (this.least - (to - from)) / 2);
    return [from - room, to + room];
  }

  get span() {
    return this.range[1] - this.range[0];
  }

  get isZoomed() {
    return this.span < (this.all[1] - this.all[0]) * 0.9999;
  }

  holds(x) {
    return x >= this.range[0] && x <= this.range[1];
  }

  // Shows `span` with `x` at the given share of the width, as far as the history reaches.
  show(x, share, span = this.span) {
    const [first, last] = this.all, width = Math.min(Math.max(span, this.least), last - first);
    const from = Math.min(Math.max(x - share * width, first), last - width);
    this.range = [from, from + width];
  }

  // The link names commits, whose places move as the history grows.
  get link() {
    const inside = this.isZoomed ? this.stops.filter(({ x }) => this.holds(x)) : [];
    return { from: inside[0]?.commit.key, to: inside.at(-1)?.commit.key };
  }

  set link({ from, to }) {
    const ends = [this.ofKey(from) ?? this.stops[0].x, this.ofKey(to) ?? this.stops.at(-1).x];
    this.range = this.padded(Math.min(...ends), Math.max(...ends));
  }

  // Places with their labels, clear of each other and of the edges.
  ticks(width) {
    const pixel = this.span / width, isClear = (x) => x > this.range[0] - 10 * pixel && x < this.range[1] - 30 * pixel;
    if (this.byDate) return dateTicks(this.range, Math.max(2, width / TICK_ROOM)).filter(([x]) => isClear(x));
    const ticks = [];
    for (const { x, commit } of this.stops) {
      const isFree = !ticks.length || x - ticks.at(-1)[0] >= TICK_ROOM * pixel;
      if (isFree && this.holds(x) && isClear(x)) ticks.push([x, [commit.short.slice(-14), day(commit.date)]]);
    }
    return ticks;
  }
}
