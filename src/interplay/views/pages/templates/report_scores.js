"use strict";
// What the model makes of the input with some players switched off, as numbers and as words.
const data = JSON.parse(document.getElementById("data").textContent);
const [lead] = data.targets;
const off = new Set();
const isKept = (player) => !off.has(player);
const isOn = (kind, members) => (kind === "or" ? members.some(isKept) : members.every(isKept));
const sum = (values) => values.reduce((total, value) => total + value, 0);

// The curve is straight between its points, and flat beyond them.
function bend({ weights, sums, scores }) {
  const input = sum(weights.filter((_, player) => isKept(player)));
  const above = sums.findIndex((point) => point > input);
  if (above <= 0) return scores.at(above) - input;
  const share = (input - sums[above - 1]) / (sums[above] - sums[above - 1]);
  return scores[above - 1] + share * (scores[above] - scores[above - 1]) - input;
}

function impliedScore({ baseline, fit }) {
  if (!fit) return undefined;
  const [indices, kinds, effects] = fit.terms;
  const [singles, small] = fit.others;
  const [firstStep, lastStep] = fit.steps;
  return sum([
    baseline,
    sum(effects.filter((_, term) => isOn(kinds[term], indices[term]))),
    sum(small.filter((_, term) => isOn("and", singles[term]))),
    fit.curve ? bend(fit.curve) : 0,
    off.size < data.names.length ? firstStep : 0,
    off.size ? 0 : lastStep,
  ]);
}

function ownScore(target) {
  if (!off.size) return target.prediction;
  if (off.size === data.names.length && target.baseline !== null) return target.baseline;
  return target.own[[...off].sort((a, b) => a - b).join(" ")];
}

const bestScore = (target) => ownScore(target) ?? impliedScore(target);

const LINKS = {
  "log-odds": (score) => (1 + Math.tanh(score / 2)) / 2,
  "log₂ probability": (score) => 2 ** Math.min(score, 0),
  "log-probability": (score) => Math.exp(Math.min(score, 0)),
  probability: (score) => Math.min(Math.max(score, 0), 1),
};

function percent(probability) {
  if (probability > 0.999) return "over 99.9 %";
  if (probability < 0.001) return "under 0.1 %";
  return `${(100 * probability).toFixed(probability < 0.095 || probability > 0.985 ? 1 : 0)} %`;
}

function signed(value, { decimals }) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const size = decimals === null ? Math.abs(value).toExponential(2) : Math.abs(value).toLocaleString("en", digits);
  return (value < 0 && /[1-9]/.test(size) ? "−" : "+") + size;
}

// Sentences are lists of strings and elements. Users' words go in as text, and keep their direction to themselves.
const isolated = (text) => Object.assign(document.createElement("bdi"), { textContent: text });

function without() {
  const quote = (name) => (data.quotesNames ? ["“", isolated(name), "”"] : [isolated(name)]);
  const [first, second] = [...off].slice(0, 2).map((player) => quote(data.names[player]));
  if (off.size > 2) return [`Without ${off.size} parts`];
  return ["Without ", ...first, ...(second ? [" and ", ...second] : [])];
}

const PROBABILITY = lead.isAveraged ? "typical probability" : "probability";
const OWN_RULE = "The model picks its class by a rule of its own, such as a tuned threshold, so this cannot tell its class now.";

function favours(name, probability) {
  return ["favours ", isolated(name), probability === undefined ? "" : ` (${PROBABILITY} ${percent(probability)})`];
}

function gives(name, probability) {
  return ["gives ", ...(name === null ? [] : [isolated(name), " "]), `a ${PROBABILITY} of ${percent(probability)}`];
}

// The score or the probability alone, with no word on which class leads.
function measure(score, probability) {
  if (probability === undefined) return ["puts ", isolated(lead.quantity), ` at ${signed(score, lead).replace("+", "")}`];
  return gives(lead.favoured, probability);
}

// A mean of logarithms does not convert to the mean of the probabilities.
function averaging() {
  const isBent = lead.isAveraged && ["log-odds", "log-probability"].includes(lead.link);
  return isBent ? "The probability is from the average score over the stand-ins." : "";
}

// What follows "the model", and what the score leaves open.
function reading() {
  const scores = data.targets.map(bestScore);
  const [score] = scores;
  const probability = LINKS[lead.link]?.(score);
  if (lead.hasOwnRule) {
    // The heading stays with the class that it opened with, so that it suggests no change.
    const isOfRival = lead.rival !== null && lead.predictsRival && probability !== undefined;
    return { words: isOfRival ? gives(lead.rival, 1 - probability) : measure(score, probability), caveat: OWN_RULE };
  }
  if (data.hasAllClasses && !scores.includes(undefined)) {
    const best = scores.indexOf(Math.max(...scores));
    const target = data.targets[best];
    return { words: favours(target.favoured, LINKS[target.link]?.(scores[best])) };
  }
  if (lead.rival !== null && probability !== undefined) {
    return { words: probability >= 0.5 ? favours(lead.favoured, probability) : favours(lead.rival, 1 - probability) };
  }
  if (lead.tellsSide && score !== 0) {
    const [first, second] = score > 0 ? [lead.favoured, lead.rival] : [lead.rival, lead.favoured];
    return { words: lead.isContrast ? ["rates ", isolated(first), " above ", isolated(second)] : favours(first) };
  }
  if (lead.isOneOfMany && probability > 0.5) return { words: favours(lead.favoured, probability) };
  const caveat = lead.isOneOfMany ? "That cannot tell which class leads now." : "";
  return { words: measure(score, probability), caveat };
}

function headline() {
  if (bestScore(lead) === undefined) return [...without(), ", the model's answer is not known."];
  const isOwn = (data.hasAllClasses ? data.targets : [lead]).every((target) => ownScore(target) !== undefined);
  return [...without(), ", the model ", ...reading().words, isOwn ? "." : ", by estimate."];
}

// Where the score comes from, and why if it is not the model's own.
function source() {
  const own = ownScore(lead);
  const implied = impliedScore(lead);
  const whole = signed(lead.prediction, lead);
  if (!off.size) return `The model's own score is ${whole}.`;
  const why = off.size === 1 ? data.whyUnscored : "The model's own is not stored for this combination.";
  if (bestScore(lead) === undefined) return off.size === 1 ? why : "Its score is not stored for this combination.";
  const sentences = [];
  if (own === undefined) {
    sentences.push(`Estimated score: from ${whole} to ${signed(implied, lead)}.`, why);
    if (lead.fit.nUncounted) sentences.push(`The ${lead.fit.nUncounted.toLocaleString("en")} smallest effects are left out.`);
  } else {
    sentences.push(`The model's own score goes from ${whole} to ${signed(own, lead)}.`);
    if (implied !== undefined) sentences.push(`The explanation expects ${signed(implied, lead)}.`);
  }
  return [...sentences, lead.remark, averaging(), reading().caveat].filter(Boolean).join(" ");
}
