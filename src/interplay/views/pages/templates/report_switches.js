
// Switching parts off and on.
const parts = all(".part");
const boxes = all(".entry > input");
const wholeHeading = [...byId("heading").childNodes];

function update() {
  byId("heading").replaceChildren(...(off.size ? headline() : wholeHeading));
  byId("whole-input").hidden = !off.size;
  byId("now").replaceChildren(...(off.size ? headline() : ["Nothing is switched off."]));
  byId("source").textContent = source();
  Object.assign(byId("readout").dataset, { own: ownScore(lead) ?? "", implied: impliedScore(lead) ?? "" });
  byId("reset").disabled = !off.size;
  for (const part of parts) part.setAttribute("aria-pressed", isKept(playerOf(part)));
  for (const mark of all(".mark")) mark.classList.toggle("off", !isKept(playerOf(mark)));
  for (const box of boxes) box.checked = isKept(Number(box.value));
  for (const line of lines) line.classList.toggle("off", !isOn(line.dataset.kind, membersOf(line)));
  const row = byId("scores-now");
  if (!row) return;
  row.hidden = !off.size;
  data.targets.forEach((target, column) => {
    const score = bestScore(target);
    const hedge = ownScore(target) === undefined ? "about " : "";
    row.cells[column + 1].textContent = score === undefined ? "not known" : hedge + signed(score, target);
  });
}

// The heading may grow or shrink, and what was clicked must not move from under the pointer.
function updateAround(element) {
  const before = element.getBoundingClientRect().top;
  update();
  scrollBy(0, element.getBoundingClientRect().top - before);
}

function toggle(player, element) {
  if (!off.delete(player)) off.add(player);
  updateAround(element);
}

// The input is one stop for the Tab key, however many parts it has.
function makeStop(chosen) {
  for (const part of parts) part.tabIndex = part === chosen ? 0 : -1;
}
parts.forEach((part, place) => {
  part.addEventListener("click", () => toggle(playerOf(part), part));
  part.addEventListener("focus", () => makeStop(part));
  part.addEventListener("keydown", (event) => {
    const forward = part.matches(":dir(rtl)") ? -1 : 1;
    const steps = { ArrowRight: forward, ArrowLeft: -forward, ArrowDown: 1, ArrowUp: -1 };
    const goal = parts[{ Home: 0, End: parts.length - 1 }[event.key] ?? place + steps[event.key]];
    if (event.key === "Enter" || event.key === " ") toggle(playerOf(part), part);
    else if (goal) goal.focus();
    else return;
    event.preventDefault();
  });
});
for (const box of boxes) box.addEventListener("change", () => toggle(Number(box.value), box));
byId("reset").addEventListener("click", (event) => {
  off.clear();
  updateAround(event.target);
  // A disabled button would drop the keyboard's focus.
  parts.find((part) => part.tabIndex === 0)?.focus({ preventScroll: true });
});

makeStop(parts[0]);
update();
