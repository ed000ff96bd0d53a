// The charts of a workload's page.
for (const panel of document.querySelectorAll("[data-chart]")) {
  const { values, ...names } = JSON.parse(panel.dataset.content);
  const sizes = [...new Set(values.map(({ x }) => x))];
  const update = (settings) =>
    draw(panel.querySelector(".chart"), panel.dataset.chart, { values }, names, (channel, encoding) => {
      const field = { x: "x", y: "value" }[channel];
      if (settings[`log${channel}`] && values.every((row) => row[field] > 0)) useLogScale(encoding);
      if (encoding.field === "x") encoding.axis = { values: sizes, grid: false };
    });
  const form = panel.querySelector("form");
  form ? watch(form, update) : update({});
}
