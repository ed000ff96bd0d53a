// Mouse, touch and keyboard on the history chart.
const SLOP = 6, STEP = 1.6;

// `on` has moved(), hovered(point), pinned(point) and pin, the point that is pinned now.
function listen(plot, chart, on) {
  const fingers = new Map();
  let hold;

  const placeAt = (share) => chart.timeline.range[0] + share * chart.timeline.span;
  const spread = () => {
    const [a, b = a] = fingers.values();
    return { centre: (a.clientX + b.clientX) / 2, gap: Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) };
  };
  // What lies under the fingers stays under them.
  const grip = (isTap) => {
    hold = fingers.size ? { ...spread(), x: placeAt(chart.shareAt(spread().centre)), span: chart.timeline.span, isTap } : null;
  };
  const zoom = (x, factor) => {
    const { timeline } = chart;
    timeline.show(x, (x - timeline.range[0]) / timeline.span, timeline.span / factor);
    on.moved();
  };

  plot.onpointerdown = (event) => {
    if (event.button) return;
    plot.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, event);
    grip(fingers.size === 1);
  };
  plot.onpointermove = (event) => {
    if (!fingers.has(event.pointerId)) return on.hovered(chart.nearest(event));
    fingers.set(event.pointerId, event);
    const { centre, gap } = spread();
    if (hold.isTap && Math.abs(centre - hold.centre) < SLOP) return;
    hold.isTap = false;
    chart.timeline.show(hold.x, chart.shareAt(centre), gap && hold.gap ? (hold.span * hold.gap) / gap : hold.span);
    on.moved();
  };
  plot.onpointerup = plot.onpointercancel = (event) => {
    if (!fingers.delete(event.pointerId)) return;
    if (hold.isTap && event.type === "pointerup") on.pinned(chart.nearest(event));
    grip(false);
  };
  plot.onpointerleave = () => on.hovered(null);

  plot.addEventListener("wheel", (event) => {
    // With nothing left to zoom out of, the wheel scrolls the page.
    if (!event.deltaY || (event.deltaY > 0 && !chart.timeline.isZoomed)) return;
    event.preventDefault();
    zoom(placeAt(chart.shareAt(event.clientX)), Math.exp(-Math.sign(event.deltaY) * Math.min(0.4, Math.abs(event.deltaY) * (event.ctrlKey ? 0.01 : 0.003))));
  }, { passive: false });

  plot.onkeydown = (event) => {
    const { timeline, lines } = chart, { pin } = on, { points } = pin?.line ?? lines[0];
    const goTo = (point) => {
      if (!point) return;
      if (!timeline.holds(point.x)) timeline.show(point.x, 0.5);
      on.pinned(point);
      on.moved();
    };
    const step = (by) => goTo(pin ? points[Math.min(Math.max(points.indexOf(pin) + by, 0), points.length - 1)] : points.findLast(({ x }) => x <= timeline.range[1]));
    const across = (by) => {
      const drawn = lines.filter((line) => line.points.length), x = pin?.x ?? timeline.range[1];
      const next = drawn.at((drawn.indexOf(pin?.line) + by) % drawn.length);
      goTo(next?.points.reduce((a, b) => (Math.abs(b.x - x) < Math.abs(a.x - x) ? b : a)));
    };
    const closer = (factor) => zoom(pin && timeline.holds(pin.x) ? pin.x : placeAt(0.5), factor);
    const action = {
      ArrowLeft: () => step(-1), ArrowRight: () => step(1), PageUp: () => step(-10), PageDown: () => step(10),
      ArrowUp: () => across(-1), ArrowDown: () => across(1), Home: () => goTo(points[0]), End: () => goTo(points.at(-1)),
      "+": () => closer(STEP), "=": () => closer(STEP), "-": () => closer(1 / STEP), 0: () => closer(1e-12), Escape: () => on.pinned(null),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
}
