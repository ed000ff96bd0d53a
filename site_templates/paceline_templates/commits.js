// The page that sets two commits side by side.
const form = document.getElementById("pick"), outcome = document.getElementById("outcome");
const table = document.getElementById("differences"), ROWS = 200, MOST_NOTES = 2;
let found = [], comparedLast, newestTurn = 0;

function rowOf({ id, name, unit, track, old, now, tier, text, why, page, base, head, isNear }, several) {
  const side = ({ value, trouble }) => (value === null ? TROUBLES[trouble] : quantity(value, unit, track.ladders));
  const tone = TIERS[tier][1], className = tone === "calm" ? tone : `${tone} strong`;
  return polish(element("tr", {},
    element("td", {}, element("a", { href: `series/${id}.html#${new URLSearchParams({ at: head.key })}`, className: "name" }, name), several && element("small", {}, track.machine)),
    element("td", { className: "number" }, `${side(old)} → ${side(now)}`, isNear && element("small", {}, `${base.short} to ${head.short}`)),
    element("td", { className: "number" }, element(page ? "a" : "span", { className, ...(page && { href: page }) }, text), why && element("small", {}, why))));
}

function showRows({ rows, several }, { search, show }, limit = ROWS) {
  const words = wordsOf(search);
  const kept = rows.filter(({ tier, name, track }) => (!show || TIERS[tier][0] === show) && hasAll(`${name} ${track.machine}`, words));
  const more = () => showRows({ rows, several }, { search, show }, limit * 5);
  table.hidden = !kept.length;
  form.querySelector("output").value = !rows.length ? "" : kept.length ? `${whole(kept.length)} of ${whole(rows.length)}` : "Nothing matches";
  table.tBodies[0].replaceChildren(...kept.slice(0, limit).map((row) => rowOf(row, several)), ...moreRows(table, kept.length - limit, more));
}

function tally(rows) {
  const count = (test) => rows.filter(test).length, under = (show) => count(({ tier }) => TIERS[tier][0] === show);
  const [fail, wrong] = [FAILED, WRONG].map((trouble) => count(({ tier, now }) => tier === "broken" && now.trouble === trouble));
  const broken = [fail && `${whole(fail)} failing`, wrong && `${whole(wrong)} with wrong output`].filter(Boolean).join(", ");
  const wasTried = ({ value, trouble }) => value !== null || trouble >= FAILED, unsure = under("no verdict"), ended = under("ended");
  const both = rows.filter(({ parent, tier, old, now }) => !parent && tier !== "ended" && wasTried(old) && wasTried(now));
  return [
    element("strong", {}, `${whole(under("worse"))} worse${broken && ` (${broken})`} and ${whole(under("better"))} better`),
    `, of ${whole(both.length)} series measured at${both.some(({ isNear }) => isNear) ? " or near" : ""} both.`,
    unsure ? ` ${whole(unsure)} more ${unsure > 1 ? "differ" : "differs"} without a verdict.` : "",
    ended ? ` ${whole(ended)} more ended on the way.` : "",
  ];
}

// The commits of a track that stand for two others: the nearest that have them between, as far as it goes.
// And whether it stops short of the later one.
function around(track, order, pair) {
  const measured = [...track.commits.values()].filter(({ apart }) => !apart);
  if (pair.every(({ key }) => track.commits.has(key))) return pair.map(({ key }) => track.commits.get(key));
  if (pair.some(({ apart }) => apart) || order !== track.order) return null;
  const place = ({ x, date }) => (order ? x : date), isBackwards = place(pair[0]) > place(pair[1]);
  const [from, to] = isBackwards ? pair.toReversed() : pair;
  const first = track.commits.get(from.key) ?? measured.findLast((each) => place(each) <= place(from)) ?? measured[0];
  const last = track.commits.get(to.key) ?? measured.find((each) => place(each) >= place(to)) ?? measured.at(-1);
  if (!first || first.row >= last.row || from.key === to.key) return null;
  return [...(isBackwards ? [last, first] : [first, last]), place(last) < place(to)];
}

// The rows, and the lines that sum them up.
async function compare(tracks, refs, { base: from, head: to }) {
  const unknown = (text) => ({ rows: [], lines: [[`No commit, tag or branch that this site knows matches “${text}”.`]] });
  const head = resolve(to.trim() || (from.trim() ? "HEAD" : form.dataset.head), tracks, refs)
    ?? (to.trim() ? null : resolve(form.dataset.head, tracks, refs));
  if (!head) return unknown(to);
  const having = tracks.filter(({ commits }) => commits.has(head.commit.key));
  const before = (track) => [...track.commits.values()].findLast(({ row, apart }) => !apart && row < track.commits.get(head.commit.key).row);
  const base = resolve(from.trim() || (to.trim() ? (having.map(before).find(Boolean) ?? head.commit).key : form.dataset.base), tracks, refs);
  if (!base) return unknown(from);
  [form.base.placeholder, form.head.placeholder] = [base.commit.short, head.commit.short];
  const shared = tracks.map((track) => [track, around(track, having[0].order, [base.commit, head.commit])]).filter(([, pair]) => pair);
  const isNear = (first, last) => first.key !== base.commit.key || last.key !== head.commit.key;
  const rows = (await Promise.all(shared.map(([track, pair]) => differencesOn(track, ...pair)))).flat().sort(gravestFirst);
  for (const row of rows) row.isNear = isNear(row.base, row.head);
  const side = (word, { commit, note }) => [`${word} `, ...commitLine(commit), element("span", { className: "muted" }, ` ${day(commit.date)}`), note && element("small", { className: "warn" }, note)];
  const lines = [shared.length ? tally(rows) : ["No machine has measured both, or commits around them."], side("From", base), side("To", head)];
  if (base.commit.key === head.commit.key) return { rows: [], lines: [["Both lead to the same measured commit, so there is nothing to compare."], ...lines.slice(1)] };
  const near = shared.filter(([, [first, last]]) => isNear(first, last)).map(([{ machine }, [first, last]]) =>
    element("small", { className: "warn" }, `${machine} did not measure both. Its rows are from the nearest that it did, ${first.short} to ${last.short}.`));
  lines.push(near.length > MOST_NOTES ? [element("details", {}, element("summary", {}, `${near.length} machines did not measure both`), ...near)] : near);
  for (const [track, [first, last]] of shared) {
    const { pages } = await load(`${track.name}-series`), href = pages[`${first.key} ${last.key}`] ?? pages[`${last.key} ${first.key}`];
    if (href) lines.push([element("a", { href }, `Their paired comparison${tracks.length > 1 ? ` on ${track.machine}` : ""}`)]);
  }
  return { rows, lines, several: tracks.length > 1 };
}

keepPlace(() => ({ limit: table.querySelectorAll("tbody tr:not(.more)").length }));
Promise.all([load("refs"), ...form.dataset.tracks.split(" ").map(loadTrack)]).then(([refs, ...tracks]) => {
  const commits = [...new Map(tracks.flatMap((track) => [...track.commits])).values()].sort((a, b) => b.date - a.date);
  const offer = () => document.getElementById("known").append(
    ...Object.keys(refs.named).map((name) => new Option("", name)),
    ...commits.map(({ key, short, subject, apart }) => new Option(subject, apart ? key : short)));
  form.addEventListener("focusin", offer, { once: true });
  return watch(form, async (settings, cause) => {
    const turn = ++newestTurn, pair = JSON.stringify([settings.base, settings.head]);
    const result = pair === comparedLast ? found : await compare(tracks, refs, settings);
    if (turn !== newestTurn) return;
    if (result !== found) outcome.replaceChildren(...result.lines.filter((parts) => parts.length).map((parts) => element("p", {}, ...parts)));
    [found, comparedLast] = [result, pair];
    const place = cause === "link" && history.state;
    showRows(found, settings, Math.max(ROWS, place?.limit ?? 0));
    if (place) scrollTo(0, place.top);
  });
});
