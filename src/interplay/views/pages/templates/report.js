"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const playerOf = (element) => Number(element.dataset.player);
const membersOf = (element) => element.dataset.members.split(" ").map(Number);
const partsAndMarks = all("[data-player]");
const lines = all("[data-members]");

// Pointing at a line lights its parts in the input, and pointing at a part lights its lines.
function light(element) {
  const line = element?.closest("[data-members]");
  const part = element?.closest(".part");
  const players = line ? membersOf(line) : part ? [playerOf(part)] : [];
  for (const each of partsAndMarks) each.classList.toggle("lit", players.includes(playerOf(each)));
  for (const each of lines) each.classList.toggle("lit", part ? membersOf(each).includes(players[0]) : each === line);
}
document.addEventListener("pointerover", (event) => light(event.target));
document.addEventListener("focusin", ({ target }) => {
  if (target.id === "parts") return; // Without switches, a tap on a part gives the focus to the box around it.
  light(target);
  if (target.matches(":focus-visible")) uncover(target);
});

// A browser takes an element under the pinned bar to be in view.
function uncover(element) {
  const pinned = byId("pinned");
  if (pinned.contains(element)) return;
  const bar = pinned.getBoundingClientRect();
  const { top, bottom, left } = element.getBoundingClientRect();
  if (left >= bar.right || top >= bar.bottom || bottom <= bar.top) return;
  const column = byId("input");
  const isOwnColumn = column.scrollHeight > column.clientHeight;
  (isOwnColumn ? column : window).scrollBy(0, top - bar.bottom - 8);
}
