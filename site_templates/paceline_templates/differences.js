// The row of each series between two commits. Its verdict is looked up in what `compare` and `check` found.
const FAILED = 2, WRONG = 3, TROUBLES = ["not measured", "skipped", "fails", "wrong output"];
// In the order of the table: the filter that shows them, and their colour.
const TIERS = {
  broken: ["worse", "bad"], worse: ["worse", "bad"], maybeWorse: ["no verdict", "warn"], stillBroken: ["", "bad"],
  mended: ["better", "good"], better: ["better", "good"], maybeBetter: ["no verdict", "calm"], ended: ["ended", "calm"],
  same: ["", "calm"], lone: ["", "calm"],
};
const TIER_ORDER = Object.keys(TIERS);

async function sideOf(track, size, { row, key }) {
  const { series, commits } = await load(`${track.name}-${Math.floor(row / size)}`), [values, troubles] = commits[key];
  const columns = new Map(series.map((id, column) => [id, column]));
  return (id) => ({ value: values[columns.get(id)] ?? null, trouble: Number(troubles[columns.get(id)] ?? 0) });
}

function troubleRow(old, now) {
  const [was, is] = [old, now].map(({ trouble }) => trouble >= FAILED);
  if (is && old.trouble === now.trouble) return { tier: "stillBroken", text: TROUBLES[now.trouble], why: "at both" };
  if (is) return { tier: "broken", text: TROUBLES[now.trouble] };
  if (was && now.value !== null) return { tier: "mended", text: "works again" };
  return old.value === null || now.value === null ? { tier: "lone", text: "–", why: "one side only" } : null;
}

const OPPOSITE = { worse: "better", better: "worse", same: "same" };

// What the history says from one row of a track to another, if anything.
function fromHistory({ starts, nets, causes }, [from, to]) {
  const [first, last] = [from, to].map((row) => starts.filter((start) => start <= row).length).sort((a, b) => a - b);
  const [cause, isPartial, ratio] = nets[last][first] ?? [], [way, status, page] = causes[cause] ?? [];
  return way && { status, page, isPartial, ...(from < to ? { way, ratio } : { way: OPPOSITE[way], ratio: ratio && 1 / ratio }) };
}

function valueRow({ better, least, floor, noise, old, now }, paired, said) {
  const difference = now.value - old.value, scale = Math.min(Math.abs(old.value), Math.abs(now.value));
  const way = difference > 0 === (better === "lower") ? "worse" : "better";
  const differs = Math.abs(difference) > least * scale && Math.abs(difference) >= floor;
  const row = (tier, why, page, ratio = difference ? 1 + difference / Math.abs(old.value) : 1) =>
    ({ tier, why, page, ratio, text: Number.isFinite(ratio) ? extent(ratio) : "–" });
  if (paired) return row(paired, `${paired === "same" ? "unchanged" : paired}, in a paired run`);
  const isNoise = noise !== null && Math.abs(difference) <= noise * scale;
  if (differs && said?.way === way && !(said.isPartial && isNoise)) return row(way, `${way}${said.isPartial ? " in part of a drift" : ""}, ${said.status}`, said.page);
  if (said?.ratio) return row(said.way, `${said.way} by the history, ${said.status}`, said.page, said.ratio);
  if (!differs || isNoise) return row("same", differs ? "within noise" : "within its threshold");
  return row(way === "worse" ? "maybeWorse" : "maybeBetter", `${way}, ${noise === null ? "in single measurements" : "but no lasting step"}`);
}

// A metric gets a row only if it has something of its own to say.
function isNews(row, parent) {
  if (!row.ratio && row.ratio !== 0) return false;
  if (!row.tier.startsWith("maybe")) return !["same", "ended"].includes(row.tier);
  // With no verdict, a time that only follows its case's is no news.
  const size = ({ ratio }) => Math.abs(Math.log(ratio));
  return row.unit === "B" || !parent?.ratio || Math.abs(size(row) - size(parent)) > row.least;
}

// `isShort` says that the track stops before the later of the commits that were asked for.
async function differencesOn(track, base, head, isShort) {
  const { size, series, pairs } = await load(`${track.name}-series`), [baseKey, headKey] = [base.key, head.key];
  const [oldSide, newSide] = await Promise.all([base, head].map((commit) => sideOf(track, size, commit)));
  // A commit that is apart has no history between it and another.
  const between = base.apart || head.apart ? [0, 0] : [base.row, head.row];
  const rows = new Map();
  for (const [id, name, unit, better, parent, least, floor, noise, hasEnded, starts, nets, causes] of series) {
    const old = oldSide(id), now = newSide(id), row = { id, name, unit, better, parent, least, floor, noise, track, old, now, base, head };
    if (old.value === null && now.value === null && !old.trouble && !now.trouble) continue;
    const forwards = pairs[`${baseKey} ${headKey}`]?.[id], backwards = pairs[`${headKey} ${baseKey}`]?.[id];
    const [paired, from, to, isOther] = forwards ?? backwards ?? [];
    if (paired && from !== null && to !== null) [old.value, now.value] = forwards ? [from, to] : [to, from];
    const said = fromHistory({ starts, nets, causes }, between);
    rows.set(id, Object.assign(row, troubleRow(old, now) ?? valueRow(row, forwards ? paired : OPPOSITE[paired], said)));
    if (isShort && hasEnded) Object.assign(row, { tier: "ended", why: "ended on the way" });
    if (isOther && row.why) row.why += ", other output";
  }
  return [...rows.values()].filter((row) => !row.parent || isNews(row, rows.get(row.parent)));
}

function gravestFirst(a, b) {
  const weight = ({ ratio = 1 }) => (ratio > 0 ? Math.min(Math.abs(Math.log(ratio)), 1e3) : 1e3);
  return TIER_ORDER.indexOf(a.tier) - TIER_ORDER.indexOf(b.tier) || weight(b) - weight(a);
}
