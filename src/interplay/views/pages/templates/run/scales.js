// Numbers as text, values as places along an axis, and values as colours.

const N_SHADES = 6;
const N_HUES = 6;
const DAY = 86400000;

const counted = (n) => n.toLocaleString("en");
const countOf = (n, noun) => `${counted(n)} ${noun}${n === 1 ? "" : "s"}`;
const largestSize = (values) => values.reduce((largest, value) => Math.max(largest, Math.abs(value ?? 0)), 0);
const extent = (values) => values.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);
const clipped = (text, length) => ([...text].length > length ? [...text].slice(0, length - 1).join("") + "…" : text);

// To the decimal places that give `scale` three digits.
function signed(value, scale = Math.abs(value)) {
  if (value === null) return "not measured";
  const places = Math.max(2 - Math.floor(Math.log10(scale)), 0);
  const format = () => Math.abs(value).toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places });
  const digits = scale >= 1e-4 && scale < 1e9 ? format() : Math.abs(value).toExponential(2);
  return value === 0 ? "0" : (value < 0 ? "−" : "+") + digits;
}

function numberTicks(low, high, most) {
  if (low === high) return [[low, String(low)]];
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= most);
  const first = Math.ceil(low / step);
  const places = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
  const notation = largestSize(places) >= 1e4 && step >= largestSize(places) / 100 ? "compact" : "standard";
  const format = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: 12, useGrouping: false });
  return places.map((place) => [place, format.format(place + 0).replace("-", "−")]);
}

// Dates are milliseconds on the clock that the user wrote them in.
function dateTicks(low, high, most) {
  const [start, end] = high - low > 730 * DAY ? [0, 7] : high - low > most * DAY ? [0, 10] : [5, 16];
  const places = low === high ? [low] : Array.from({ length: most }, (_, k) => low + ((high - low) * (k + 0.5)) / most);
  return places.map((place) => [place, new Date(place).toISOString().slice(start, end).replace("T", " ")]);
}

function linear(low, high, from, to) {
  return (value) => (low === high ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from));
}

// A fixed number from −0.5 to 0.5 for each row, which spreads points that would lie on each other.
const spread = (row) => ((row * 0.6180339887) % 1) - 0.5;

// Each row's place from `left` to `right`. Categories get a band each, and so do values without a place.
function axisOf(column, left, right) {
  if (column.kind === "category") {
    const band = (right - left) / column.levels.length;
    const centre = (level) => left + band * (level + 0.5);
    const ticks = column.levels.map((text, level) => [centre(level), text]);
    const isCrowded = column.levels.some((text) => 7 * text.length > band);
    return { at: (row) => centre(column.places[row]) + 0.6 * band * spread(row), ticks, isCrowded };
  }
  const apart = [...new Set(column.texts.filter((_, row) => column.places[row] === null))].sort();
  const band = 52;
  const centre = (text) => left + band * (apart.indexOf(text) + 0.5);
  const start = left + band * apart.length;
  const known = column.places.filter((place) => place !== null);
  const [low, high] = extent(known);
  const scale = linear(low, high, start + 14, right - 14);
  const [ticksOf, room] = column.kind === "date" ? [dateTicks, 100] : [numberTicks, 60];
  const ticks = known.length ? ticksOf(low, high, Math.max(2, Math.floor((right - start) / room))) : [];
  return {
    at: (row) => (column.places[row] === null ? centre(column.texts[row]) + 28 * spread(row) : scale(column.places[row])),
    ticks: [...apart.map((text) => [centre(text), text]), ...ticks.map(([place, text]) => [scale(place), text])],
    divider: apart.length ? start : null,
  };
}

// Each row's colour as a class, and a legend of pairs of a class and a text. Shades go by rank, to withstand outliers.
function coloursOf(column) {
  if (!column) return { of: () => "plain", legend: [] };
  if (column.kind === "category") {
    const counts = column.levels.map((_, level) => column.places.filter((place) => place === level).length);
    const named = [...counts.keys()].filter((level) => level !== column.missing);
    const common = named.sort((a, b) => counts[b] - counts[a]).slice(0, N_HUES).sort((a, b) => a - b);
    const ofLevel = (level) => (level === column.missing ? "missing" : common.includes(level) ? `hue-${common.indexOf(level)}` : "plain");
    const legend = common.map((level) => [ofLevel(level), column.levels[level]]);
    if (named.length > N_HUES) legend.push(["plain", "any other"]);
    if (column.missing !== null) legend.push(["missing", "missing"]);
    return { of: (row) => ofLevel(column.places[row]), legend };
  }
  const rising = [...column.places.keys()].filter((row) => column.places[row] !== null);
  rising.sort((a, b) => column.places[a] - column.places[b]);
  const distinct = [...new Set(rising.map((row) => column.places[row]))];
  const toShade = linear(0, distinct.length - 1, 0, N_SHADES - 0.01);
  const shades = new Map(distinct.map((place, rank) => [place, `shade-${Math.floor(toShade(rank))}`]));
  const of = (row) => shades.get(column.places[row]) ?? "missing";
  const ranges = new Map();
  for (const row of rising) ranges.set(of(row), [ranges.get(of(row))?.[0] ?? column.texts[row], column.texts[row]]);
  const legend = [...ranges].map(([shade, [low, high]]) => [shade, low === high ? low : `${low} to ${high}`]);
  const apart = new Set(column.texts.filter((_, row) => column.places[row] === null));
  if (apart.size) legend.push(["missing", [...apart].join(", ")]);
  return { of, legend };
}

function legendOf(title, entries) {
  const swatch = (colour) => svg("svg", { class: "swatch sparse", viewBox: "-6 -6 12 12", "aria-hidden": "true" }, pathsOf([{ x: 0, y: 0, colour }]));
  const entry = ([colour, text]) => html("span", {}, swatch(colour), isolated(text));
  return entries.length > 0 && html("p", { class: "legend hint" }, isolated(title), entries.map(entry));
}
