// The vertical axis: it fits the points in view, less the few that would flatten the rest.
const SMOOTHED_FROM = 7;

const middle = (numbers) => [...numbers].sort((a, b) => a - b)[numbers.length >> 1];
const ends = (numbers) => numbers.reduce(([low, high], each) => [Math.min(low, each), Math.max(high, each)], [Infinity, -Infinity]);

// A running median: steps stay, and spikes go.
function smoothed(values) {
  if (values.length < SMOOTHED_FROM) return values;
  return values.map((_, at) => middle(at === 0 ? values.slice(0, 3) : at >= values.length - 2 ? values.slice(-3) : values.slice(Math.max(0, at - 2), at + 3)));
}

// `lines` hold heights, `extras` are shown if they are near, and `newest` unless they are far.
function fittingRange(lines, extras, newest, isLog) {
  const [low, high] = ends(lines.flatMap(smoothed));
  if (low > high) return [0, 1];
  const size = isLog ? 0.43 : Math.max(Math.abs(low), Math.abs(high)), reach = Math.max(high - low, 0.15 * size);
  const within = (room) => (height) => height >= low - room && height <= high + room;
  const [from, to] = ends([low, high, ...[...lines.flat(), ...extras].filter(within(reach)), ...newest.filter(within(reach + 3 * size))]);
  // A line that is flat but for rounding is drawn flat.
  const margin = to - from > 1e-9 * size ? 0.08 * (to - from) : 0.02 * size || 1;
  return [from - margin, to + margin];
}

// The values, not heights, that get a line of the grid.
function gridValues([from, to], isLog) {
  if (!isLog || to - from < 0.9) return roundNumbers(isLog ? [10 ** from, 10 ** to] : [from, to], 7);
  const powers = Array.from({ length: 10 }, (_, step) => Math.floor(from) + step * Math.ceil((to - from) / 8));
  return powers.flatMap((power) => (to - from > 3 ? [1] : [1, 2, 5]).map((step) => step * 10 ** power))
    .filter((value) => Math.log10(value) >= from && Math.log10(value) <= to);
}
