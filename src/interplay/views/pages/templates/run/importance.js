// What matters most: a table over all inputs, and a beeswarm of the sampled ones.

const FIRST_PLAYERS = 12;
const LANE_HEIGHT = 50;
const KEY_HEIGHT = 18; // of a line in a lane's key

function strengthTable(view, sets, noun) {
  const largest = largestSize(sets.map((set) => set.strength));
  const cells = (set) => [
    html("th", { scope: "row" }, link(set.name, "#dependence-section", () => goToDependence(view, set))),
    html("td", { class: "figure strength" }, set.strengthText,
      html("i", { class: "size-bar", style: `width:${largest ? (100 * set.strength) / largest : 0}%` })),
    html("td", { class: "figure wide hint" }, set.interval),
    html("td", { class: "figure plus" }, counted(set.positive)),
    html("td", { class: "figure minus" }, counted(set.negative)),
  ];
  const headings = [noun, ["mean size", "figure"], ["95 % interval", "figure wide"], [`+ ${view.noun}s`, "figure"], [`− ${view.noun}s`, "figure"]];
  const bounded = sets.some((set) => set.unlisted) && hint(view.unlistedNote);
  return [table(`The strongest ${noun}s`, headings, sets.map(cells)), bounded];
}

// Points of about the same effect stack up around the lane's middle, and a tall stack is pressed to fit.
function swarm(set, colourOf, scale, middle) {
  const rows = [...set.effects.keys()].filter((row) => set.effects[row] !== null);
  const stacks = new Map();
  const points = rows.sort((a, b) => spread(a) - spread(b)).map((row) => {
    const x = scale(set.effects[row]);
    const level = stacks.get(Math.round(x / 4)) ?? 0;
    stacks.set(Math.round(x / 4), level + 1);
    return { x, row, set, colour: colourOf(row), level: Math.ceil(level / 2) * (level % 2 ? 1 : -1) };
  });
  const step = Math.min(4, 14 / largestSize(points.map(({ level }) => level)));
  return points.map((point) => ({ ...point, y: middle + step * point.level }));
}

// A lane's own key, in as many lines as it needs. Its panel keeps its marks from passing for points.
function laneKey(legend, top, width) {
  const ruler = Object.assign(html("canvas").getContext("2d"), { font: "12px system-ui, sans-serif" });
  let [x, y] = [0, top];
  const entries = legend.map(([colour, name]) => {
    const text = clipped(name, 20);
    const length = 24 + ruler.measureText(text).width;
    if (x > 0 && x + length > width) [x, y] = [0, y + KEY_HEIGHT];
    const panel = svg("rect", { x, y, width: length, height: KEY_HEIGHT - 2, rx: 4 });
    const entry = [panel, pathsOf([{ x: x + 9, y: y + 8, colour }]), svgText(x + 18, y + 12, text, "start")];
    x += length + 4;
    return entry;
  });
  return { key: svg("g", { class: "lane-key" }, entries), height: y - top + KEY_HEIGHT + 3 };
}

function laneOf(view, set, scale, top, width) {
  const column = view.columns[set.columns[0]];
  const colours = coloursOf(column);
  const { key, height = 0 } = column?.kind === "category" ? laneKey(colours.legend, top + 18, width) : {};
  const name = svgText(2, top + 13, set.name, "start", { class: "name" });
  return { name, key, points: swarm(set, colours.of, scale, top + height + 32), bottom: top + height + LANE_HEIGHT };
}

function beeswarm(view, sets) {
  const width = widthOf("beeswarm");
  const [low, high] = extent([0, ...sets.flatMap((set) => extent(set.effects.map((effect) => effect ?? 0)))]);
  const scale = linear(low, high, 14, width - 14);
  const drawn = [];
  for (const set of sets) drawn.push(laneOf(view, set, scale, drawn.at(-1)?.bottom ?? 0, width));
  const bottom = drawn.at(-1)?.bottom ?? 0;
  const scenery = numberTicks(low, high, Math.floor(width / 60)).map(([place, text]) => [
    svgLine(scale(place), 0, scale(place), bottom, place ? "grid" : "zero"), svgText(scale(place), bottom + 16, text),
  ]);
  scenery.push(drawn.map(({ name, key }) => [name, key]));
  const lanes = drawn.map(({ points }) => points);
  const colours = new Set(drawn.flatMap(({ key, points }) => (key ? [] : points)).map(({ colour }) => colour));
  const legend = [["shade-0", "low"], ["shade-5", "high"], ["missing", "missing"]];
  const describe = ({ row, set }) => effectInWords(view, set, row);
  const label = `Effects on ${view.scale}`;
  return [
    signsKey(view),
    pointChart({ view, label, width, height: bottom + 22, scenery, lanes, describe }),
    view.columns.length > 0 && legendOf("Its value:", legend.filter(([colour]) => colours.has(colour))),
  ];
}

function drawImportance(view, n = FIRST_PLAYERS) {
  const players = view.sets.filter((set) => set.order === 1);
  const sets = players.slice(0, n);
  const showMore = () => {
    drawImportance(view, 2 * n);
    byId("importance").querySelectorAll("tbody a")[n].focus();
  };
  const more = players.length > n && html("button", { type: "button", click: showMore }, "Show more");
  const shown = sets.length < view.nPlayers && hint(`The first ${sets.length} of ${countOf(view.nPlayers, view.playerNoun)}. `, more);
  show("importance", strengthTable(view, sets, view.playerNoun), shown);
  show("beeswarm", beeswarm(view, sets));
}
