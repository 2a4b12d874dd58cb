"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const cards = all(".card[tabindex]");
const prompt = document.getElementById("prompt");

// Each use ties a piece of the prompt to a claim of the answer.
const ties = all(".use").map((use) => ({
  use,
  piece: use.closest(".card"),
  claim: document.getElementById(`claim-${use.dataset.claim}`),
  direction: use.classList.contains("against") ? "against" : "for",
}));

function light(chosen) {
  for (const card of cards) {
    card.classList.remove("for", "against");
    card.classList.toggle("chosen", card === chosen);
  }
  for (const { use, piece, claim, direction } of ties) {
    const isLit = chosen === piece || chosen === claim;
    use.classList.toggle("lit", isLit);
    if (isLit) (chosen === piece ? claim : piece).classList.add(direction);
  }
}

// Only the prompt's own column scrolls, so that the sentence stays under the pointer.
function revealStrongest(card) {
  const link = card.querySelector(".link a");
  const piece = link && document.querySelector(link.getAttribute("href"));
  if (!piece) return;
  const { top, bottom } = piece.getBoundingClientRect();
  const column = prompt.getBoundingClientRect();
  const visibleTop = Math.max(column.top, 0);
  const roomForName = parseFloat(getComputedStyle(piece).scrollMarginTop);
  if (top < visibleTop || bottom > Math.min(column.bottom, innerHeight)) prompt.scrollTop += top - visibleTop - roomForName;
}

// A focus or a tap keeps a card lit. The mouse lights another for as long as it is there.
let kept = null;
function keep(card) {
  kept = card;
  light(card);
}
for (const card of cards) {
  card.addEventListener("focusin", () => {
    keep(card);
    revealStrongest(card);
  });
  // A card that scrolls under a resting mouse is not pointed at, so this waits for a move.
  card.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "mouse" || card.classList.contains("chosen")) return;
    light(card);
    revealStrongest(card);
  });
  card.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && light(kept));
}
document.addEventListener("keydown", (event) => event.key === "Escape" && keep(null));
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link) {
    // In a notebook's frame, following the address would load the notebook instead.
    event.preventDefault();
    const goal = document.querySelector(link.getAttribute("href"));
    goal?.focus({ preventScroll: true });
    goal?.scrollIntoView({ block: "nearest" });
  }
  // After a link, the card that it came from stays chosen, so that the goal is lit on arrival.
  keep(event.target.closest(".card[tabindex]"));
});

// The script does the folding, so that a viewer without scripts shows all of the text.
for (const text of all(".long")) {
  const button = document.createElement("button");
  const toggle = () => {
    const isFolded = text.classList.toggle("folded");
    button.textContent = isFolded ? "Show all" : "Show less";
    button.setAttribute("aria-expanded", !isFolded);
  };
  button.addEventListener("click", toggle);
  text.after(button);
  toggle();
}
