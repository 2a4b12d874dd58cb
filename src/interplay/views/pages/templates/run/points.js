// A chart of points that a pointer or the keyboard can pick. A colour is one path, which keeps thousands of points fast.

const PICKING_DISTANCE = 24;
const FEW_POINTS = 50; // So few are drawn larger.
const KEYS_HINT = "Click a point to open it. With the keyboard, go to the chart, move with the arrow keys and press Enter.";

// A category has a shape as well as a colour. All else is a dot.
const SHAPES = {
  missing: "m-3-3l6 6m0-6l-6 6",
  "hue-1": "m0-3.5l3.3 6h-6.6z",
  "hue-2": "m-2.3-2.3h4.6v4.6h-4.6z",
  "hue-3": "m0-3.6l2.6 3.6-2.6 3.6-2.6-3.6z",
  "hue-4": "m0 3.5l3.3-6h-6.6z",
  "hue-5": "m-3.5 0h7m-3.5-3.5v7",
};

function pathsOf(points) {
  const marks = new Map();
  for (const { x, y, colour } of points) {
    const start = `M${x.toFixed(1)} ${y.toFixed(1)}`;
    const mark = start + (SHAPES[colour] ?? "h.01");
    marks.set(colour, (marks.get(colour) ?? "") + mark);
  }
  return [...marks].map(([colour, d]) => svg("path", { d, class: `points ${colour}${colour in SHAPES ? " shape" : ""}` }));
}

function nearest(points, distanceTo) {
  return points.reduce((best, point) => (distanceTo(point) < distanceTo(best) ? point : best));
}

// The point that a key leads to. Left and right go along a lane. Up and down change lanes, or go by height in a lone one.
function afterKey(key, point, lanes) {
  const lane = lanes.find((each) => each.includes(point));
  const step = (list, by) => list[list.indexOf(point) + by] ?? point;
  const vertical = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (vertical && lanes.length === 1) return step([...lane].sort((a, b) => a.y - b.y), vertical);
  if (vertical) {
    const next = lanes[lanes.indexOf(lane) + vertical] ?? lane;
    return next.find(({ row }) => row === point.row) ?? nearest(next, ({ x }) => Math.abs(x - point.x));
  }
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const leap = { PageUp: -1, PageDown: 1 }[key] * Math.ceil(lane.length / 10);
  if (leap) return lane[Math.min(Math.max(lane.indexOf(point) + leap, 0), lane.length - 1)];
  return by ? step(lane, by) : { Home: lane[0], End: lane.at(-1) }[key];
}

// A point has x, y, colour, and the row and the set whose effect it shows.
function pointChart({ view, label, width, height, scenery, lanes, describe }) {
  lanes = lanes.filter((lane) => lane.length).map((lane) => lane.sort((a, b) => a.x - b.x));
  const points = lanes.flat();
  if (!points.length) return hint("There is no measured effect to draw.");
  const ring = svg("circle", { class: "ring", r: 7, visibility: "hidden" });
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" }, scenery, pathsOf(points), ring);
  const readout = html("p", { class: "readout on-screen", "aria-live": "polite" });
  let current = null;

  function pick(point) {
    if (!point || point === current) return point;
    current = point;
    fill(ring, { cx: point.x, cy: point.y, visibility: "visible" }, []);
    readout.replaceChildren(isolated(view.rows[point.row].title), ": ", isolated(describe(point)));
    // It stands above the point, and slides along so that it stays within the chart.
    const share = (100 * point.x) / width;
    readout.style.cssText = `left:${share}%;top:${(100 * point.y) / height}%;translate:-${share}% calc(-100% - 12px)`;
    return point;
  }

  function under(event) {
    const box = picture.getBoundingClientRect();
    const zoom = width / box.width;
    const distanceTo = ({ x, y }) => Math.hypot(x - (event.clientX - box.left) * zoom, y - (event.clientY - box.top) * zoom);
    const point = nearest(points, distanceTo);
    return distanceTo(point) <= PICKING_DISTANCE ? point : null;
  }

  function keydown(event) {
    const point = current ?? lanes[0].at(-1);
    if (event.key === "Enter" || event.key === " ") openRow(view, point.row, point.set);
    else if (!pick(afterKey(event.key, point, lanes))) return;
    event.preventDefault();
    ring.scrollIntoView({ block: "nearest" });
  }

  const chart = html("div", {
    class: "chart", role: "application", tabindex: 0, "aria-label": `${label}. ${KEYS_HINT}`, keydown,
    focus: () => pick(current ?? lanes[0].at(-1)),
    pointermove: (event) => pick(under(event)),
    click: (event) => pick(under(event)) && openRow(view, current.row, current.set),
  }, picture, readout);
  chart.classList.toggle("sparse", lanes.every((lane) => lane.length <= FEW_POINTS));
  return [chart, html("p", { class: "hint on-screen" }, KEYS_HINT)];
}

const svgText = (x, y, text, anchor = "middle", more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, text);
const svgLine = (x1, y1, x2, y2, kind = "grid") => svg("line", { x1, y1, x2, y2, class: kind });
const widthOf = (id) => Math.max(byId(id).clientWidth, 280);

// What the two signs favour, at the two ends of an axis.
function signsKey(view) {
  const side = (kind, mark, text) => html("span", { class: kind }, `${mark} `, isolated(text));
  return html("p", { class: "signs" }, side("minus", "−", view.down), side("plus", "+", view.up));
}
