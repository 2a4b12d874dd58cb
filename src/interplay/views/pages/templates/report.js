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

  // The curve is straight between its points, and flat beyond them.
  const bend = ({ weights, sums, scores }) => {
    const sum = weights.reduce((total, weight, player) => total + (kept(player) ? weight : 0), 0);
    const above = sums.findIndex((point) => point > sum);
    if (above <= 0) return scores.at(above) - sum;
    const share = (sum - sums[above - 1]) / (sums[above] - sums[above - 1]);
    return scores[above - 1] + share * (scores[above] - scores[above - 1]) - sum;
  };

  // A row that is neither on nor off shows its present value. Its interval holds for the input only.
  const showRow = (row, value) => {
    const bar = row.querySelector("i"), interval = row.querySelector(".interval");
    row.firstElementChild.textContent = signed(value);
    bar.className = value < 0 ? "minus" : "plus";
    bar.style.width = `${Math.min((100 * Math.abs(value)) / row.parentElement.dataset.longest, 100)}%`;
    if (interval) interval.style.visibility = off.size ? "hidden" : "";
  };

  const update = () => {
    const [indices, kinds, effects] = data.terms, [singles, small] = data.others;
    const on = indices.map((members, i) => (kinds[i] === "or" ? members.some(kept) : members.every(kept)));
    const sumFrom = (start) => effects.reduce((sum, effect, i) => sum + (i >= start && on[i] ? effect : 0), 0);
    const [firstStep, lastStep] = data.steps ?? [0, 0];
    const values = {
      others: small.reduce((sum, effect, i) => sum + (kept(singles[i][0]) ? effect : 0), 0),
      curve: data.curve ? bend(data.curve) : 0,
      residual: (off.size < count ? firstStep : 0) + (off.size ? 0 : lastStep),
    };
    rows.forEach((row, i) => {
      const kind = row.dataset.kind;
      if (kind === "and" || kind === "or") row.classList.toggle("off", !on[i]);
      else if (!off.size) showRow(row, Number(row.dataset.effect));
      else showRow(row, kind === "smaller" ? sumFrom(i) : values[kind]);
    });
    parts.forEach((part) => part.setAttribute("aria-pressed", kept(playerOf(part))));
    const bytes = new Uint8Array(width);
    for (let player = 0; player < count; player++) bytes[player >> 3] |= kept(player) << (player & 7);
    show("implied", data.baseline + sumFrom(0) + values.others + values.curve + values.residual);
    show("own", off.size === 0 ? data.prediction : off.size === count ? data.baseline : scored.get(String.fromCharCode(...bytes)));
    document.getElementById("reset").disabled = !off.size;
  };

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
