// Text, numbers and times. Data reaches a page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);

/** Children that are null or false are left out. */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  return fill(element, children);
}

function fill(element, children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const button = (text, onclick) => Object.assign(make("button", "", text), { type: "button", onclick });

const number = (count) => count.toLocaleString("en-US");
const counted = (count, one, many) => `${number(count)} ${count === 1 ? one : many}`;
const matches = (count) => counted(count, "match", "matches");
const sum = (counts) => counts.reduce((all, count) => all + count, 0);
const clock = (time) => time.replace("T", " ").replace("Z", "");
const isTime = (value) => typeof value === "string" && /^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value);

/** Nanoseconds, which are too many for a Date. */
function nanos(time) {
  const [seconds, fraction = ""] = time.slice(0, -1).split(".");
  return BigInt(Date.parse(`${seconds}Z`)) * 1000000n + BigInt(fraction.padEnd(9, "0"));
}

const UNITS = [["d", 864e11], ["h", 36e11], ["m", 6e10], ["s", 1e9], ["ms", 1e6], ["us", 1e3], ["ns", 1]];

/** Nanoseconds as a rule writes them, in no more than so many units. */
function duration(length, most = Infinity) {
  let [rest, text, used] = [BigInt(Math.round(Math.abs(length))), "", 0];
  for (const [name, size] of UNITS) {
    if (rest >= size && used < most) text += `${rest / BigInt(size)}${name}`;
    if (text) used += 1;
    rest %= BigInt(size);
  }
  return text || "0s";
}

/** What would hide, or reorder its neighbours. The joiners are part of words and emoji, and stay. */
const UNSEEN = /((?![\n\t])[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\u00ad\u200b\u2060-\u2064\ufeff])/u;
const RIGHT_TO_LEFT = "[\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc\\u{10800}-\\u{10fff}\\u{1e800}-\\u{1efff}]+";
const APART = new RegExp(`("[^"]*"|${RIGHT_TO_LEFT}(?: +${RIGHT_TO_LEFT})*)`, "u");

function spelled(text) {
  const code = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(UNSEEN).map((piece, index) => (index % 2 ? make("bdi", "control", code(piece)) : piece));
}

/** A user's text, in a direction of its own. */
const isolated = (text, className = "") => make("bdi", className, spelled(text));

/** A sentence or a condition, which runs from left to right whatever it quotes. */
const prose = (text) => text.split(APART).map((piece, index) => (index % 2 ? isolated(piece) : spelled(piece)));
