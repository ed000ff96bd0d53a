// Judges each series between two commits, by what `compare` and `check` found there.
const FAILED = 2, WRONG = 3, TROUBLES = ["not measured", "skipped", "fails", "wrong output"];
// In the order of the table: the filter that shows them, and their colour.
const TIERS = {
  broken: ["worse", "bad"], worse: ["worse", "bad"], maybeWorse: ["no verdict", "warn"], stillBroken: ["", "bad"],
  mended: ["better", "good"], better: ["better", "good"], maybeBetter: ["no verdict", "calm"], same: ["", "calm"], lone: ["", "calm"],
};
const TIER_ORDER = Object.keys(TIERS);

async function sideOf(track, size, { row, key }) {
  const { series, commits } = await load(`${track.name}-${Math.floor(row / size)}`), [values, troubles] = commits[key];
  const columns = new Map(series.map((id, column) => [id, column]));
  return (id) => ({ value: values[columns.get(id)] ?? null, trouble: Number(troubles[columns.get(id)] ?? 0) });
}

function troubleVerdict(old, now) {
  const [was, is] = [old, now].map(({ trouble }) => trouble >= FAILED);
  if (is && old.trouble === now.trouble) return { tier: "stillBroken", text: TROUBLES[now.trouble], why: "at both" };
  if (is) return { tier: "broken", text: TROUBLES[now.trouble] };
  if (was && now.value !== null) return { tier: "mended", text: "works again" };
  return old.value === null || now.value === null ? { tier: "lone", text: "–", why: "one side only" } : null;
}

function valueVerdict({ better, least, floor, noise, changes }, before, after, between, paired) {
  const ratio = before === after ? 1 : 1 + (after - before) / Math.abs(before), rose = after > before;
  const way = rose === (better === "lower") ? "worse" : "better";
  const told = { ratio, text: Number.isFinite(ratio) ? extent(ratio) : "–" };
  if (paired) return { ...told, tier: paired === "unchanged" ? "same" : way, why: `${paired === "unchanged" ? paired : way}, in a paired run` };
  const size = Math.abs(after - before) / (Math.min(Math.abs(before), Math.abs(after)) || Number.MIN_VALUE);
  if (size <= least || Math.abs(after - before) < floor) return { ...told, tier: "same", why: "within its threshold" };
  // Steps that undo each other are no change.
  const steps = changes.filter(([key]) => between(key)), sign = between.isBackwards ? -1 : 1;
  const net = sign * steps.reduce((sum, [, from, to]) => sum + to - from, 0);
  const cause = steps.filter(([, from, to]) => sign * (to - from) > 0 === rose).sort((a, b) => Math.abs(b[2] - b[1]) - Math.abs(a[2] - a[1]))[0];
  if (cause && net > 0 === rose && Math.abs(net) > least * Math.min(Math.abs(before), Math.abs(after))) {
    return { ...told, tier: way, why: `${way}, ${cause[3]}`, page: cause[4] };
  }
  // Three standard deviations of a difference between two points.
  if (noise !== null && size <= 3 * Math.SQRT2 * noise) return { ...told, tier: "same", why: "within noise" };
  return { ...told, tier: way === "worse" ? "maybeWorse" : "maybeBetter", why: noise === null ? `${way}, in single measurements` : `${way}, but no lasting step` };
}

// A metric gets a row only if it has something of its own to say.
function isNews(row, parent) {
  if (["same", "lone", "stillBroken"].includes(row.tier) || !parent?.ratio) return !parent && row.tier === "broken";
  const isEcho = Math.abs(Math.abs(Math.log(row.ratio)) - Math.abs(Math.log(parent.ratio))) < row.least && row.unit !== "B";
  return !row.tier.startsWith("maybe") || !isEcho;
}

async function differencesOn(track, baseKey, headKey) {
  const { size, series, pairs } = await load(`${track.name}-series`), [base, head] = [baseKey, headKey].map((key) => track.commits.get(key));
  const [oldSide, newSide] = await Promise.all([base, head].map((commit) => sideOf(track, size, commit)));
  const [first, last] = [base.row, head.row].sort((a, b) => a - b), isOnLine = !base.apart && !head.apart;
  const between = (key) => isOnLine && track.commits.get(key).row > first && track.commits.get(key).row <= last;
  between.isBackwards = base.row > head.row;
  const rows = new Map();
  for (const [id, name, unit, better, parent, least, floor, noise, changes] of series) {
    const old = oldSide(id), now = newSide(id), row = { id, name, unit, better, parent, least, floor, noise, changes, track, old, now };
    if (old.value === null && now.value === null && !old.trouble && !now.trouble) continue;
    const forwards = pairs[`${baseKey} ${headKey}`]?.[id], backwards = pairs[`${headKey} ${baseKey}`]?.[id];
    const [paired, ...values] = forwards ?? (backwards ? [backwards[0], backwards[2], backwards[1]] : []);
    if (paired && !values.includes(null)) [old.value, now.value] = values;
    rows.set(id, Object.assign(row, troubleVerdict(old, now) ?? valueVerdict(row, old.value, now.value, between, paired)));
  }
  return [...rows.values()].filter((row) => !row.parent || isNews(row, rows.get(row.parent)));
}

function gravestFirst(a, b) {
  const weight = ({ ratio = 1 }) => (ratio > 0 ? Math.min(Math.abs(Math.log(ratio)), 1e3) : 1e3);
  return TIER_ORDER.indexOf(a.tier) - TIER_ORDER.indexOf(b.tier) || weight(b) - weight(a);
}
