// Mounts one of the Altair charts. Its colours are the style sheet's, so it follows the theme.
const COLOURS = 9, DASHES = [[1, 0], [6, 3], [2, 3]];

// How the line or bar of a given number looks.
const look = (number) => ({ colour: `var(--c${number % COLOURS})`, dash: DASHES[Math.floor(number / COLOURS) % DASHES.length] });

function swatch({ colour, dash }) {
  const line = element("span", { className: "swatch" });
  line.style.borderTop = `3px ${["solid", "dashed", "dotted"][DASHES.indexOf(dash)]} ${colour}`;
  return line;
}

// `titles` fills the chart's $placeholders, and `logs` names the scales that are logarithmic.
function mount(holder, kind, titles = {}, logs = []) {
  const spec = JSON.parse(JSON.stringify(chartSpecs[kind]), (key, value) =>
    key === "title" && value?.[0] === "$" ? titles[value.slice(1)] : value);
  for (const scale of spec.scales.filter(({ name }) => logs.includes(name))) {
    Object.assign(scale, { type: "log", zero: false, nice: false, padding: 14 });
  }
  holder.view?.finalize();
  holder.view = new vega.View(vega.parse(spec), { renderer: "svg", container: holder, hover: true });
  return holder.view;
}

async function paint(holder, datasets, signals = {}) {
  const { view } = holder, { left = 0, right = 0 } = view.autosize().type === "none" ? view.padding() : {};
  view.width(Math.max(100, holder.clientWidth - left - right));
  for (const [name, rows] of Object.entries(datasets)) view.data(name, rows);
  for (const [name, value] of Object.entries(signals)) view.signal(name, value);
  await view.runAsync();
  // The holder has the label, and the tables have the numbers.
  holder.firstElementChild.ariaHidden = true;
  holder.dataset.drawn = "";
}

function onResize(holder, redraw) {
  let width = holder.clientWidth;
  new ResizeObserver(() => width !== (width = holder.clientWidth) && redraw()).observe(holder);
}
