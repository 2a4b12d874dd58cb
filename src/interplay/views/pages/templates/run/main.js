// Unpacks the run and ties the controls to the sections. A view holds one class, so classes never mix.

async function start() {
  const page = await unpack("charts");
  const chosen = () => page.views[byId("class")?.value ?? 0];
  const on = (id, event, draw) => byId(id)?.addEventListener(event, () => draw(chosen()));
  const mistakes = (view) => page.mistakes.length && drawMistakes(page, view);

  function draw(view) {
    for (const part of document.querySelectorAll("[data-view]")) part.hidden = Number(part.dataset.view) !== view.place;
    drawImportance(view);
    drawPairs(view);
    offerDependence(view);
    offerCohorts(view);
    mistakes(view);
    offerRows(view);
  }

  on("class", "change", draw);
  on("effect-of", "change", chooseEffect);
  on("against", "change", drawDependence);
  on("coloured-by", "change", drawDependence);
  on("cohorts-by", "change", drawCohorts);
  on("mistake", "change", mistakes);
  on("row-order", "change", drawRows);
  on("row-search", "input", drawRows);
  byId("close").addEventListener("click", () => byId("row").close());
  byId("row").addEventListener("close", () => byId("row").open || show("row-story"));

  // Charts are drawn to the pixel, so that their text keeps its size on a phone.
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth === width) return;
    width = innerWidth;
    drawImportance(chosen(), byId("importance").querySelectorAll("tbody tr").length);
    drawDependence(chosen());
  });

  byId("explorer").hidden = false;
  draw(chosen());
  byId("plain").hidden = true;
  document.body.dataset.ready = "";
}

start();
