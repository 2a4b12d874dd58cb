// Which players act together: the strongest sets, and a matrix of pairs.

const FIRST_PAIRS = 10;

function pairCell(view, set, largest, place) {
  if (set.strength === null) return html("td", { class: "unknown", title: `${set.name}: not measured` }, "?");
  const label = `${set.name}: mean size ${set.strengthText}`;
  const style = `--size:${largest ? Math.sqrt(set.strength / largest) : 0}`;
  const mark = set.unlisted ? "≥" : set.strength === 0 ? "0" : "";
  const click = () => goToDependence(view, set);
  const attributes = { type: "button", title: label, "aria-label": label, tabindex: -1, "data-place": place, click };
  return html("td", { style }, html("button", attributes), html("span", { "aria-hidden": "true" }, mark));
}

// The matrix is one stop for Tab, and the arrow keys move within it, across cells that were not measured.
function moveInMatrix(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!step || !event.target.dataset.place) return;
  event.preventDefault();
  const [row, column] = event.target.dataset.place.split(",").map(Number);
  for (let k = 1; k <= event.currentTarget.rows.length; k++) {
    const next = event.currentTarget.querySelector(`[data-place="${row + k * step[0]},${column + k * step[1]}"]`);
    if (!next) continue;
    event.target.tabIndex = -1;
    next.tabIndex = 0;
    return next.focus();
  }
}

function pairMatrix(view) {
  const { players, cells } = view.matrix;
  const largest = largestSize(cells.flat().map((set) => view.sets[set].strength));
  const headings = players.slice(0, -1).map((name) => html("th", { scope: "col" }, isolated(name)));
  const rows = players.map((name, row) => row > 0 && html("tr", {},
    html("th", { scope: "row" }, isolated(name)),
    cells[row].map((set, column) => pairCell(view, view.sets[set], largest, `${row},${column}`))));
  const matrix = html("table", { class: "matrix", "aria-label": "The mean size of each pair's effect", keydown: moveInMatrix },
    html("thead", {}, html("tr", {}, html("td"), headings)), html("tbody", {}, rows));
  matrix.querySelector("button")?.setAttribute("tabindex", 0);
  const hasGaps = cells.flat().some((set) => view.sets[set].strength === null);
  return [
    html("div", { class: "scrolls", role: "group", "aria-label": "The matrix of pairs", tabindex: 0 }, matrix),
    hint("A fuller cell is a stronger pair. ",
      players.length < view.nPlayers && `These are ${players.length} of ${countOf(view.nPlayers, view.playerNoun)}. `,
      hasGaps && "? means not measured, which need not mean 0."),
  ];
}

function drawPairs(view) {
  const least = view.negligibleShare * largestSize(view.sets.map((set) => set.strength));
  const sets = view.sets.filter((set) => set.order > 1 && set.strength > least).slice(0, FIRST_PAIRS);
  const noun = sets.some((set) => set.order > 2) ? "set" : "pair";
  show("pairs-note", view.pairsNote && html("p", { class: "note" }, view.pairsNote));
  show("pairs", sets.length > 0 && strengthTable(view, sets, noun));
  show("matrix", view.matrix && pairMatrix(view));
}
