// What matters most: a table over all inputs, and a beeswarm of the sampled ones.

const FIRST_PLAYERS = 12;
const LANE_HEIGHT = 50;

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
function swarm(view, set, scale, middle) {
  const column = view.columns[set.columns[0]];
  const colours = coloursOf(column?.kind === "category" ? null : column);
  const colourOf = (row) => (column?.kind === "category" && column.places[row] === column.missing ? "missing" : colours.of(row));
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

function beeswarm(view, sets) {
  const width = widthOf("beeswarm");
  const bottom = LANE_HEIGHT * sets.length;
  const [low, high] = extent([0, ...sets.flatMap((set) => extent(set.effects.map((effect) => effect ?? 0)))]);
  const scale = linear(low, high, 14, width - 14);
  const scenery = numberTicks(low, high, Math.floor(width / 60)).map(([place, text]) => [
    svgLine(scale(place), 0, scale(place), bottom, place ? "grid" : "zero"), svgText(scale(place), bottom + 16, text),
  ]);
  scenery.push(sets.map((set, lane) => svgText(2, LANE_HEIGHT * lane + 13, set.name, "start", { class: "name" })));
  const lanes = sets.map((set, lane) => swarm(view, set, scale, LANE_HEIGHT * lane + 32));
  const colours = new Set(lanes.flat().map(({ colour }) => colour));
  const legend = [["shade-0", "low"], ["shade-5", "high"], ["plain", "a category"], ["missing", "missing"]];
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
