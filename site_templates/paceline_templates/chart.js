// Draws one of the Altair specifications with a page's data, in the page's colours.
const dark = matchMedia("(prefers-color-scheme: dark)");
const drawn = new Map();
// Okabe and Ito's colours, which stay apart for colour-blind readers.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999", "#b5a800"];
const MANY_POINTS = 1500, ERRORS_ONLY = 1;

// `names` fills the specification's $placeholders; `adjust` may edit each channel's encoding.
function draw(holder, kind, datasets, names, adjust = () => {}) {
  const previous = drawn.get(holder)?.done;
  const done = Promise.resolve(previous).then(async (old) => {
    old?.finalize();
    const style = getComputedStyle(holder), colour = (name) => style.getPropertyValue(`--${name}`).trim();
    const spec = JSON.parse(JSON.stringify(chartSpecs[kind]), (key, value) =>
      typeof value === "string" && value[0] === "$" ? names[value.slice(1)] ?? colour(value.slice(1)) : value);
    // A legend with no entries would break the layout.
    spec.layer &&= spec.layer.filter(({ data }) => data?.name !== "others" || datasets.others.length);
    spec.autosize = { type: "fit-x", contains: "padding" };
    for (const layer of spec.layer ?? [spec]) {
      for (const [channel, encoding] of Object.entries(layer.encoding)) {
        if (encoding.field) adjust(channel, encoding);
      }
    }
    const label = holder.ariaLabel, narrow = holder.clientWidth < 500;
    const text = { labelColor: colour("muted"), titleColor: colour("muted"), labelFontSize: 12, titleFontSize: 12 };
    spec.config = {
      aria: false, background: "transparent", font: style.fontFamily, view: { stroke: null },
      range: { category: PALETTE }, text: { fontSize: 12 },
      legend: { ...text, labelLimit: narrow ? 210 : 800, symbolLimit: 24 },
      axis: { ...text, titleFontWeight: 400, gridColor: colour("line"), domain: false, ticks: false, labelPadding: 8, labelLimit: narrow ? 110 : 260 },
      axisX: { tickCount: narrow ? 3 : 8, labelOverlap: true, labelSeparation: 12 }, axisY: { tickCount: 6 },
    };
    const result = await vegaEmbed(holder, { ...spec, datasets }, {
      actions: false, logLevel: ERRORS_ONLY, tooltip: { theme: dark.matches ? "dark" : "light" },
      renderer: Object.values(datasets).some((rows) => rows.length > MANY_POINTS) ? "canvas" : "svg",
    });
    // The holder has the label, and the tables have the numbers.
    Object.assign(holder, { role: "img", ariaLabel: label }).firstElementChild.ariaHidden = true;
    holder.dataset.drawn = "";
    return result;
  });
  drawn.set(holder, { done, again: () => draw(holder, kind, datasets, names, adjust) });
  return done;
}

function useLogScale(encoding) {
  encoding.scale = { ...encoding.scale, type: "log", zero: undefined, nice: false, padding: 14 };
}

dark.addEventListener("change", () => [...drawn.values()].forEach(({ again }) => again()));
