// Building elements. Strings become text nodes, so that a user's words are never read as markup.

const SVG = "http://www.w3.org/2000/svg";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);
const byId = (id) => document.getElementById(id);
const hint = (...children) => html("p", { class: "hint" }, children);
const figure = (...children) => html("td", { class: "figure" }, children);
const signClass = (value) => (value > 0 ? "plus" : value < 0 ? "minus" : "");

// Words written from right to left are set apart, or they would pull the numbers and names beside them out of order.
const RIGHT_TO_LEFT = /([\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+(?:[ ,\u200c]+[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+)*)/;
const isolated = (text) => html("span", {}, text.split(RIGHT_TO_LEFT).map((part, k) => (k % 2 ? html("bdi", {}, part) : part)));

function link(text, href, follow) {
  const click = (event) => {
    event.preventDefault();
    follow();
  };
  return html("a", { href, class: "link", click }, isolated(text));
}

function show(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

// A heading is its text, or its text and its class.
function table(label, headings, rows) {
  const heading = ([text, kind = null]) => html("th", { scope: "col", class: kind }, text);
  const head = html("thead", {}, html("tr", {}, headings.map((each) => heading([each].flat()))));
  const body = html("tbody", {}, rows.map((cells) => html("tr", {}, cells)));
  return html("table", { "aria-label": label }, head, body);
}

// A bar to either side of a middle line.
function signedBar(value, largest) {
  const width = largest && value ? (50 * Math.abs(value)) / largest : 0;
  const style = `width:${width}%;margin-left:${value < 0 ? 50 - width : 50}%`;
  return html("span", { class: `signed-bar ${signClass(value)}` }, html("i", { style }));
}

// The options are pairs of a value and a text. The choice stays if it is still offered.
function offer(id, options) {
  const before = byId(id).selectedOptions[0]?.text;
  show(id, options.map(([value, text]) => html("option", { value, selected: text === before && "" }, text)));
}

async function unpack(id) {
  const characters = atob(byId(id).textContent);
  const bytes = new Uint8Array(characters.length).map((_, place) => characters.charCodeAt(place));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}
