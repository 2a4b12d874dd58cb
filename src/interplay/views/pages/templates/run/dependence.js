// One player's or pair's effect against any column's values.

const CHART_HEIGHT = 320;
const STRONGEST_ROWS = 4;

const valueInWords = (column, row) => `${column.name} = ${column.texts[row]}`;

function effectInWords(view, set, row) {
  const values = set.columns.map((column) => valueInWords(view.columns[column], row));
  const effect = set.effects[row];
  const favours = effect ? `, ${effect > 0 ? view.up : view.down}` : "";
  return `${values.length === set.order ? values.join(" with ") : set.name}: ${signed(effect)}${favours}`;
}

// Inputs without columns, such as texts, are laid out by the model's score.
function columnsToPlot(view) {
  const places = view.rows.map((row) => row.score);
  return [...view.columns, { name: `the model's ${view.score}`, kind: "number", places, texts: places.map((place) => signed(place)) }];
}

function scatter(view, set, across, colouring) {
  const width = widthOf("dependence");
  const rows = [...set.effects.keys()].filter((row) => set.effects[row] !== null);
  const [low, high] = extent([0, ...rows.map((row) => set.effects[row])]);
  const yTicks = numberTicks(low, high, 7);
  const left = 12 + 7 * largestSize(yTicks.map(([, text]) => text.length));
  const yOf = linear(low, high, CHART_HEIGHT - 10, 10);
  const axis = axisOf(across, left, width);
  const xTick = ([x, text]) => axis.isCrowded
    ? svgText(0, 0, clipped(text, 18), "end", { transform: `translate(${x + 4} ${CHART_HEIGHT + 6}) rotate(-90)` })
    : svgText(x, CHART_HEIGHT + 16, text);
  const depth = axis.isCrowded ? 14 + 7 * Math.min(largestSize(axis.ticks.map(([, text]) => text.length)), 18) : 22;
  const scenery = [
    yTicks.map(([place, text]) => [svgLine(left, yOf(place), width, yOf(place), place ? "grid" : "zero"), svgText(left - 6, yOf(place) + 4, text, "end")]),
    axis.ticks.map(xTick),
    axis.divider && svgLine(axis.divider, 0, axis.divider, CHART_HEIGHT, "zero"),
    svgText(width / 2, CHART_HEIGHT + depth + 14, across.name, "middle", { class: "name" }),
  ];
  const colours = coloursOf(colouring);
  const points = rows.map((row) => ({ x: axis.at(row), y: yOf(set.effects[row]), colour: colours.of(row), row, set }));
  const others = [across, colouring].filter((column) => column && !set.columns.includes(view.columns.indexOf(column)));
  const describe = ({ row }) => [effectInWords(view, set, row), ...others.map((column) => valueInWords(column, row))].join("; ");
  const label = `The effect of ${set.name} against ${across.name}`;
  const nUndrawn = set.effects.length - rows.length;
  return [
    html("h3", {}, "The effect of ", isolated(set.name), " on ", isolated(view.scale)),
    html("p", { class: "signs" }, html("span", { class: "plus" }, "Above 0: ", isolated(view.up)), html("span", { class: "minus" }, "Below 0: ", isolated(view.down))),
    colouring && legendOf(`${colouring.name}:`, colours.legend),
    pointChart({ view, label, width, height: CHART_HEIGHT + depth + 20, scenery, lanes: [points], describe }),
    nUndrawn > 0 && hint(`Not drawn: ${countOf(nUndrawn, view.noun)} where it ${view.absence}.`),
  ];
}

// Both signs get their own list, so that the weaker one is not lost.
function strongestRows(view, set, sign) {
  const least = view.negligibleShare * largestSize(set.effects);
  const rows = [...set.effects.keys()].filter((row) => sign * set.effects[row] > least);
  rows.sort((a, b) => sign * (set.effects[b] - set.effects[a]));
  const columns = set.columns.map((column) => view.columns[column]);
  const cells = (row) => [
    rowHeader(view, row, set),
    html("td", { class: `figure ${signClass(sign)}` }, signed(set.effects[row])),
    columns.map((column) => html("td", { class: "value" }, isolated(column.texts[row]))),
  ];
  const title = `${sign > 0 ? "Positive" : "Negative"} on ${counted(sign > 0 ? set.positive : set.negative)} of ${countOf(view.n, view.noun)}`;
  const headings = [view.noun, ["effect", "figure"], ...columns.map((column) => column.name)];
  const strongest = rows.length > 0 && table(title, headings, rows.slice(0, STRONGEST_ROWS).map(cells));
  return html("div", {}, html("h3", {}, title), strongest && [hint(`The strongest${view.isSampled ? " in the sample" : ""}:`), strongest]);
}

function drawDependence(view) {
  const set = view.sets[byId("effect-of").value];
  if (!set) return show("dependence", hint("No effect was measured."));
  const columns = columnsToPlot(view);
  show("dependence",
    scatter(view, set, columns[byId("against").value], columns[byId("coloured-by").value]),
    html("div", { class: "halves" }, strongestRows(view, set, 1), strongestRows(view, set, -1)));
}

// A pair weaker than this share of the player's own effect would not show in the colours.
const CLEAR_SHARE = 0.05;

// A set is drawn against its first player, and coloured by its second or by the player's strongest partner.
function chooseEffect(view) {
  const [first = view.columns.length, second] = view.sets[byId("effect-of").value]?.columns ?? [];
  const least = CLEAR_SHARE * (view.sets[byId("effect-of").value]?.strength ?? 0);
  const pair = view.sets.find((set) => set.order === 2 && set.strength > least && set.columns.includes(first));
  byId("against").value = first;
  byId("coloured-by").value = second ?? pair?.columns.find((column) => column !== first) ?? -1;
  drawDependence(view);
}

function offerDependence(view) {
  const named = [...columnsToPlot(view).entries()].map(([place, column]) => [place, column.name]);
  const drawable = [...view.sets.entries()].filter(([, set]) => set.strength !== null);
  offer("effect-of", drawable.map(([place, set]) => [place, set.name]));
  offer("against", named);
  offer("coloured-by", [[-1, "nothing"], ...named]);
  chooseEffect(view);
}

function goToDependence(view, set) {
  byId("effect-of").value = view.sets.indexOf(set);
  chooseEffect(view);
  byId("dependence-section").scrollIntoView();
  byId("effect-of").focus({ preventScroll: true });
}
