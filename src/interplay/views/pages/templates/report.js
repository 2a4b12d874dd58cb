"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const parts = all("[data-player]"), rows = all("li");
const playerOf = (part) => Number(part.dataset.player);
const membersOf = (row) => row.dataset.members.split(" ").filter(Boolean).map(Number);

function lightsUp(element, others, isRelated) {
  const set = (on) => others.forEach((other) => other.classList.toggle("lit", on && isRelated(other)));
  for (const event of ["pointerenter", "focus"]) element.addEventListener(event, () => set(true));
  for (const event of ["pointerleave", "blur"]) element.addEventListener(event, () => set(false));
}
rows.forEach((row) => lightsUp(row, parts, (part) => membersOf(row).includes(playerOf(part))));
parts.forEach((part) => lightsUp(part, rows, (row) => membersOf(row).includes(playerOf(part))));

const data = JSON.parse(document.getElementById("arithmetic").textContent);
if (data) {
  const off = new Set(), kept = (player) => !off.has(player);
  const count = Math.max(...parts.map(playerOf)) + 1, width = Math.ceil(count / 8), packed = atob(data.scored.packed);
  const scored = new Map(data.scored.scores.map((score, i) => [packed.slice(i * width, (i + 1) * width), score]));

  const signed = (value) => {
    const digits = { minimumFractionDigits: data.decimals, maximumFractionDigits: data.decimals };
    const size = data.decimals === null ? Math.abs(value).toExponential(2) : Math.abs(value).toLocaleString("en", digits);
    return (value < 0 && /[1-9]/.test(size) ? "−" : "+") + size;
  };
  const show = (id, value) => {
    const output = document.getElementById(id);
    output.textContent = value === undefined ? "(not scored)" : signed(value);
    output.dataset.value = value ?? "";
  };

  const update = () => {
    const [indices, kinds, effects] = data.terms, [singles, small] = data.others;
    const on = indices.map((members, i) => (kinds[i] === "or" ? members.some(kept) : members.every(kept)));
    const sumFrom = (start) => effects.reduce((sum, effect, i) => sum + (i >= start && on[i] ? effect : 0), 0);
    const others = small.reduce((sum, effect, i) => sum + (kept(singles[i][0]) ? effect : 0), 0);
    rows.forEach((row, i) => {
      const kind = row.dataset.kind;
      if (kind === "smaller" || kind === "others") {
        if (off.size || kind === "others") row.firstElementChild.textContent = signed(kind === "others" ? others : sumFrom(i));
        else row.firstElementChild.textContent = row.dataset.whole;
      } else row.classList.toggle("off", kind === "residual" ? off.size > 0 : !on[i]);
    });
    parts.forEach((part) => part.setAttribute("aria-pressed", kept(playerOf(part))));
    const bytes = new Uint8Array(width);
    for (let player = 0; player < count; player++) bytes[player >> 3] |= kept(player) << (player & 7);
    show("implied", data.baseline + sumFrom(0) + others);
    show("own", off.size === 0 ? data.prediction : off.size === count ? data.baseline : scored.get(String.fromCharCode(...bytes)));
    document.getElementById("reset").disabled = !off.size;
  };

  rows.forEach((row) => (row.dataset.whole = row.firstElementChild.textContent));
  for (const part of parts) {
    const toggle = () => {
      if (!off.delete(playerOf(part))) off.add(playerOf(part));
      update();
    };
    part.addEventListener("click", toggle);
    part.addEventListener("keydown", (event) => {
      if (event.key === "Enter" || event.key === " ") {
        event.preventDefault();
        toggle();
      }
    });
  }
  document.getElementById("reset").addEventListener("click", () => {
    off.clear();
    update();
  });
  update();
}
