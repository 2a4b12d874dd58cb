// Groups of inputs side by side: cohorts, and mistakes beside correct inputs. Their means are over all inputs.

const MISTAKEN_ROWS = 8;

// A mean is its value, the reach of its 95 % interval, and the number of inputs behind it.
function meanCell([value, margin, n], nInGroup, largest, noun) {
  const notes = [margin > largest / 200 && `±${signed(margin, largest).slice(1)}`, n > 0 && n < nInGroup && `in ${countOf(n, noun)}`];
  return html("td", { class: `mean ${signClass(value)}` },
    html("span", { class: "figure" }, signed(value, largest)), " ",
    html("span", { class: "hint" }, notes.filter((note) => note).join(" ")),
    value !== null && signedBar(value, largest));
}

// Each group has a name, its number `n` of inputs, and a mean for each of the names.
function meansTable(label, names, groups, noun) {
  const largest = largestSize(groups.flatMap((group) => group.means.map(([value]) => value)));
  const heading = (group) => html("span", {}, isolated(group.name), html("span", { class: "hint count" }, countOf(group.n, noun)));
  const cells = (name, place) => [
    html("th", { scope: "row" }, isolated(name)),
    groups.map((group) => meanCell(group.means[place], group.n, largest, noun)),
  ];
  const means = table(label, ["mean effect of", ...groups.map(heading)], names.map(cells));
  return html("div", { class: "scrolls means", role: "group", "aria-label": label, tabindex: 0 }, means);
}

function drawCohorts(view) {
  const cohorts = view.cohorts[byId("cohorts-by").value];
  if (!cohorts) return;
  show("cohorts",
    html("h3", {}, "By ", isolated(cohorts.by)),
    signsKey(view),
    meansTable(`Mean effects by ${cohorts.by}`, cohorts.names, cohorts.groups, view.noun));
}

function offerCohorts(view) {
  byId("cohorts-section").hidden = !view.cohorts.length;
  offer("cohorts-by", view.cohorts.map((cohorts, place) => [place, cohorts.by]));
  drawCohorts(view);
}

// A kind of mistake has its own class, whichever is chosen above. Its inputs open in a view that has them.
function drawMistakes(page, chosen) {
  const kind = Number(byId("mistake").value);
  const { name, names, groups } = page.mistakes[kind];
  const rowsIn = (view) => [...view.rows.keys()].filter((row) => view.rows[row].mistake === kind);
  const view = [chosen, ...page.views].find((each) => rowsIn(each).length) ?? chosen;
  const links = rowsIn(view).slice(0, MISTAKEN_ROWS).map((row) => link(view.rows[row].title, "#row", () => openRow(view, row)));
  show("mistakes",
    html("h3", {}, isolated(name)),
    meansTable(name, names, groups, view.noun),
    links.length > 0 && html("p", { class: "links on-screen" }, "Open one of these mistakes: ", links));
}
