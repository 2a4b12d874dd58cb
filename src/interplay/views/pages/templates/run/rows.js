// The list of inputs, and one input's whole explanation.

const FIRST_ROWS = 10;
// Each order puts the inputs with the lowest key first. Those without one are left out.
const ORDERS = {
  "as given": (_, position) => position,
  "highest score": (row) => -row.score,
  "lowest score": (row) => row.score,
  "explained worst": (row) => row.fidelity,
  "mistakes only": (row) => row.mistake,
};

let stories = null; // They are unpacked when the first one is opened.

function rowHeader(view, position, set) {
  const { label, excerpt } = view.rows[position];
  return html("th", { scope: "row" }, link(label, "#row", () => openRow(view, position, set)),
    excerpt && html("span", { class: "excerpt", dir: "auto" }, excerpt));
}

function drawRows(view, n = FIRST_ROWS) {
  const keys = view.rows.map(ORDERS[byId("row-order").value]);
  const wanted = byId("row-search").value.trim().toLowerCase();
  const matches = ({ label, excerpt }) => `${label} ${excerpt}`.toLowerCase().includes(wanted);
  const rows = [...keys.keys()].filter((row) => keys[row] !== null && matches(view.rows[row]));
  rows.sort((a, b) => keys[a] - keys[b]);
  const hasFidelity = view.rows.some((row) => row.fidelity !== null);
  const cells = (position) => {
    const row = view.rows[position];
    const outcome = html("td", {}, isolated(row.heading), row.mistakeName && html("span", { class: "excerpt note" }, row.mistakeName));
    return [rowHeader(view, position), outcome, hasFidelity && figure(row.fidelityText)];
  };
  const showMore = () => {
    drawRows(view, 4 * n);
    byId("rows").querySelectorAll("tbody a")[n].focus();
  };
  const headings = [view.noun, "what the model says", ...(hasFidelity ? [["variation reproduced", "figure"]] : [])];
  show("rows",
    rows.length > 0 && table(`The ${view.noun}s`, headings, rows.slice(0, n).map(cells)),
    hint(`${counted(Math.min(n, rows.length))} of ${counted(rows.length)}${view.isSampled ? " in the sample" : ""}. `,
      hasFidelity && "The variation reproduced says how closely an explanation follows the model. ",
      rows.length > n && html("button", { type: "button", click: showMore }, "Show more")));
}

function offerRows(view) {
  const orders = Object.keys(ORDERS).filter((name) => view.rows.some((row, position) => ORDERS[name](row, position) !== null));
  offer("row-order", orders.map((name) => [name, name]));
  drawRows(view);
}

// A line is its text, its figure and its value.
function effectLine([text, figureText, value], largest) {
  return html("span", { class: `line ${signClass(value)}` },
    html("b", { class: "figure" }, figureText), signedBar(value, largest), isolated(text));
}

function totalsList(totals) {
  const largest = largestSize(totals.flatMap(([line, pieces]) => [line, ...pieces].map(([, , value]) => value)));
  const item = ([line, pieces]) => pieces.length
    ? html("details", {}, html("summary", {}, effectLine(line, largest)), pieces.map((piece) => effectLine(piece, largest)))
    : effectLine(line, largest);
  return html("ol", {}, totals.map((total) => html("li", {}, item(total))));
}

function pictureOf({ source, regions }) {
  const number = ([text, left, top]) => html("span", { style: `left:${left}%;top:${top}%` }, text);
  return html("div", { class: "picture" }, html("img", { src: source, alt: "The picture, with its regions numbered" }), regions.map(number));
}

async function openRow(view, position, set) {
  stories ??= unpack("stories");
  const story = (await stories)[view.place][position];
  const row = view.rows[position];
  const largest = largestSize(story.interactions.map(([, , value]) => value));
  show("row-title", isolated(row.title), ": ", isolated(row.heading));
  show("row-story",
    row.mistakeName && html("p", { class: "note" }, `A mistake: ${row.mistakeName}.`),
    story.texts.map((text) => html("blockquote", { class: "prose" }, text)),
    story.picture && pictureOf(story.picture),
    story.sentences.map((sentence) => html("p", {}, isolated(sentence))),
    set && html("p", { class: "chosen" }, "You chose ", isolated(effectInWords(view, set, position)), ". ", set.order > 1 && view.pairMeaning),
    html("h3", {}, `Each ${view.playerNoun}'s total`),
    signsKey(view),
    hint(story.legend, story.totals.some(([, pieces]) => pieces.length) && " Open a total to see what it is made of."),
    totalsList(story.totals),
    story.interactions.length > 0 && [html("h3", {}, "What acts together"), html("ol", {}, story.interactions.map((line) => html("li", {}, effectLine(line, largest))))],
    story.notes.map((note) => hint(note)));
  if (!byId("row").open) byId("row").showModal();
  byId("row").scrollTop = 0;
}
