"use strict";
// The data reaches the page only as text nodes and attribute values, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { histogram } = data;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const number = (count) => count.toLocaleString("en-US");
const counted = (count, one, many) => `${number(count)} ${count === 1 ? one : many}`;
const sum = (counts) => counts.reduce((all, count) => all + count, 0);
const clock = (time) => time.replace("T", " ").replace("Z", "");

/** Nanoseconds, which are too many for a Date. */
function nanos(time) {
  const [seconds, fraction = ""] = time.slice(0, -1).split(".");
  return BigInt(Date.parse(`${seconds}Z`)) * 1000000n + BigInt(fraction.padEnd(9, "0"));
}

const UNITS = [["d", 864e11], ["h", 36e11], ["m", 6e10], ["s", 1e9], ["ms", 1e6], ["us", 1e3], ["ns", 1]];

function duration(length) {
  let [rest, text] = [BigInt(Math.round(Math.abs(length))), ""];
  for (const [name, size] of UNITS) {
    if (rest >= size) text += `${rest / BigInt(size)}${name}`;
    rest %= BigInt(size);
  }
  return text || "0s";
}

/** Round distances between ticks, in nanoseconds. */
const STEPS = [
  ...[1, 1e3, 1e6].flatMap((unit) => [1, 2, 5, 10, 20, 50, 100, 200, 500].map((count) => count * unit)),
  ...[1e9, 6e10].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * 36e11),
  ...[1, 2, 7, 14, 28, 91, 182, 364, 1820, 7280, 36400].map((count) => count * 864e11),
];

/** Ticks at the multiples of a round step. `unit` is the nanoseconds in 1 of `from` and `to`. */
function axis(from, to, unit, label) {
  const step = Math.max(1, (STEPS.find((step) => step * 7 >= (to - from) * unit) ?? STEPS.at(-1)) / unit);
  const ticks = make("div", "axis");
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) {
    const [tick, place] = [make("span", "", label(at, step)), (at - from) / (to - from)];
    tick.style.left = `${100 * place}%`;
    if (place < (tick.textContent.length > 8 ? 0.96 : 0.98)) ticks.append(tick);
  }
  return make("div", "row", make("div", ""), ticks);
}

const stories = data.why.rules.flatMap((rule) => rule.matches);
stories.forEach((story) => (story.time = nanos(story.match.at)));
stories.sort((one, other) => Number(one.time - other.time) || one.match.id - other.match.id);
const binOf = (story) => Number((story.time - BigInt(histogram.start) * 1000000n) / BigInt(histogram.width * 1e6));
const bins = new Map();
let chosen = null;

function drawSeries({ name, counts }) {
  const [most, bars] = [Math.max(0, ...counts), make("div", "bars")];
  const about = counted(sum(counts), "match", "matches");
  const own = stories.filter((story) => story.match.rule === name);
  counts.forEach((count, index) => {
    const bin = bars.appendChild(make("div", count ? "bin full" : "bin"));
    if (!count) return;
    const inside = own.find((story) => binOf(story) === index);
    const start = new Date(histogram.start + index * histogram.width).toISOString().replace(".000", "");
    bin.appendChild(make("i", "")).style.height = `${(100 * count) / most}%`;
    bin.title = `${counted(count, "match", "matches")} from ${clock(start)}`;
    if (!inside) bin.title += `\nNone is listed. To list them, make the report with --at ${start}`;
    bin.classList.toggle("full", Boolean(inside));
    if (inside) bin.onclick = () => choose(inside);
  });
  bins.set(name, bars.children);
  bars.setAttribute("role", "img");
  bars.setAttribute("aria-label", `${name}: ${about}, at most ${number(most)} in one bar`);
  const peak = most > 1 ? `, peak\u00a0${number(most)}` : "";
  return make("div", "row series", make("div", "", make("b", "", name), make("span", "muted", about + peak)), bars);
}

function drawHistogram() {
  byId("histogram").append(...histogram.rules.map(drawSeries));
  if (!histogram.span) return;
  const end = histogram.start + histogram.rules[0].counts.length * histogram.width;
  const isOneDay = histogram.span[0].slice(0, 10) === histogram.span[1].slice(0, 10);
  const label = (at, step) => {
    const last = step >= 864e5 ? 10 : step >= 6e4 ? 16 : step >= 1e3 ? 19 : 23;
    return clock(new Date(at).toISOString()).slice(step >= 864e5 ? 0 : isOneDay ? 11 : 5, last);
  };
  byId("histogram").append(axis(histogram.start, end, 1e6, label));
  byId("bin").textContent = `each bar is ${duration(histogram.width * 1e6)}`;
}

function drawList() {
  stories.forEach((story, index) => {
    const { id, rule, at, brief } = story.match;
    const head = make("div", "head", make("b", "", id ? `#${id} ${rule}` : rule), make("span", "muted", clock(at)));
    story.item = byId("list").appendChild(make("li", "", head, make("div", "mono muted", brief)));
    Object.assign(story.item, { id: `match-${index}`, title: `${rule}\n${brief}`, onclick: () => choose(story) });
    story.item.setAttribute("role", "option");
    story.item.setAttribute("aria-selected", "false");
  });
  const names = [...new Set(stories.map((story) => story.match.rule))];
  byId("filter").append(new Option("All rules"), ...names.map((name) => new Option(name)));
  byId("filter").hidden = names.length < 2;
  byId("filter").onchange = ({ target: { selectedIndex } }) => {
    stories.forEach(({ item, match }) => (item.hidden = selectedIndex > 0 && match.rule !== names[selectedIndex - 1]));
    choose(chosen.item.hidden ? stories.find((story) => !story.item.hidden) : chosen);
  };
  byId("list").onkeydown = (event) => {
    const moves = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
    if (!(event.key in moves)) return;
    const shown = stories.filter((story) => !story.item.hidden);
    choose(shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(chosen) + moves[event.key]))]);
    event.preventDefault();
  };
}

function choose(story) {
  if (story.item.hidden) {
    byId("filter").selectedIndex = 0;
    stories.forEach(({ item }) => (item.hidden = false));
  }
  for (const [marked, isChosen] of [[chosen, false], [story, true]]) {
    marked?.item.setAttribute("aria-selected", isChosen);
    if (marked) bins.get(marked.match.rule)[binOf(marked)].classList.toggle("chosen", isChosen);
  }
  chosen = story;
  const [list, { offsetTop, offsetHeight }] = [byId("list"), story.item];
  list.setAttribute("aria-activedescendant", story.item.id);
  list.scrollTop = Math.min(offsetTop, Math.max(list.scrollTop, offsetTop + offsetHeight - list.clientHeight));
  drawStory(story);
}

/** Places things by their distance from the firing. */
function scaleOf(story) {
  const offset = (time) => Number(nanos(time) - story.time);
  const ends = ({ kind, events, spans }) => [
    // A fact can be years old, and is no part of the picture.
    ...events.flatMap((event) => (kind === "fact" ? [] : [event.start, event.end])),
    ...spans.flatMap((span) => [span.from, span.to]),
  ];
  const offsets = [0, ...story.parts.flatMap(ends).filter(Boolean).map(offset)];
  const [first, last] = [Math.min(...offsets), Math.max(...offsets)];
  const margin = (last - first) * 0.04 || 1e9;
  const [from, to] = [first - margin, last + margin];
  const percent = (time, open) => (time ? (100 * (offset(time) - from)) / (to - from) : open);
  const place = (className, start, end) => {
    const open = `${start ? "" : " open-start"}${end ? "" : " open-end"}`;
    const [mark, left] = [make("div", className + open), percent(start, 0)];
    mark.style.left = `${left}%`;
    if (start !== end || !start) mark.style.width = `${Math.max(0, percent(end, 100) - left)}%`;
    return mark;
  };
  return { from, to, place };
}

function drawPart(part, story, { place }) {
  const lane = (label, spans, event, text) => {
    const shading = part.kind === "absent" ? "absence" : "bound";
    const marks = spans.map((span) => place(shading, span.from, span.to));
    marks.push(place("fired", story.match.at, story.match.at));
    if (event?.start) marks.push(place(event.start === event.end ? "event point" : "event", event.start, event.end));
    const name = Object.assign(make("div", "label", label), { title: label });
    return make("div", "row", name, make("div", "lane", ...marks), ...(text ? [make("p", "mono muted", text)] : []));
  };
  const aside = (label, text) => make("div", "row", make("div", "label", label), make("p", "mono muted", text));
  const when = ({ start, end }) => (start === end ? clock(start) : `${clock(start)} to ${clock(end)}`);
  const spans = part.spans.filter((span) => span.from || span.to);
  const lanes = part.events.map((event) => {
    const text = `${event.start ? `${when(event)} · ` : ""}${event.fields}`;
    if (part.kind === "fact" || !event.start) return aside(event.name, text);
    return lane(event.name, spans.filter((span) => span.type === event.type), event, text);
  });
  const unmet = spans.filter((span) => part.events.every((event) => event.type !== span.type));
  lanes.push(...unmet.map((span) => lane(span.type, [span])));
  const says = part.says.length ? [make("div", "row", make("p", "", part.says.join(" · ")))] : [];
  const code = make("code", "", make("span", "muted", `line ${part.line}`), part.condition);
  return make("div", "part", code, ...(part.events.length ? [...says, ...lanes] : [...lanes, ...says]));
}

function drawStory(story) {
  const [{ id, rule, at, late, brief }, scale] = [story.match, scaleOf(story)];
  const about = `${id ? `match ${id}, ` : ""}fired at ${clock(at)}${late ? ", for a late event" : ""}`;
  const heading = make("h2", "", `${rule} `, make("span", "muted", about));
  if (story.match.metadata) heading.append(" ", make("span", "mono muted", story.match.metadata));
  if (!story.parts.length) {
    const reason = "No events can be shown: the rule has no pattern, or the log no longer gives this match.";
    return byId("detail").replaceChildren(heading, make("p", "mono", brief), make("p", "muted", reason));
  }
  const keys = { event: "event", bound: "time that the rule allows", absence: "time of an absence", fired: "firing" };
  const legend = Object.entries(keys).map(([className, text]) => make("span", "", make("i", className), text));
  const label = (offset) => (offset === 0 ? "fired" : `${offset < 0 ? "−" : "+"}${duration(offset)}`);
  const parts = story.parts.map((part) => drawPart(part, story, scale));
  const ticks = axis(scale.from, scale.to, 1, label);
  byId("detail").replaceChildren(heading, make("div", "legend", ...legend), ...parts, ticks);
}

const total = sum(histogram.rules.map((rule) => sum(rule.counts)));
const ends = [...new Set(histogram.span ?? [])].map(clock);
const span = ends.length > 1 ? ` from ${ends.join(" to ")}` : ` at ${ends[0]}`;
const pending = data.pending ? `, and ${number(data.pending)} pending` : "";
document.title = `${data.title} · whilst report`;
byId("title").textContent = data.title;
byId("summary").textContent = total
  ? `${counted(total, "match", "matches")}${span}${pending}. Times are UTC.`
  : `No matches${pending}. Give the same rules and events to "whilst why" to see where they fall away.`;
byId("warnings").append(...data.warnings.map((warning) => make("p", "warning", `Warning: ${warning}.`)));
byId("listed").textContent = stories.length < total ? `${number(stories.length)} of ${number(total)} are listed` : "";
byId("overview").hidden = !histogram.rules.length;
byId("listing").hidden = byId("detail").hidden = !stories.length;
drawHistogram();
drawList();
const isFirst = ({ match }) => ["id", "rule", "at"].every((key) => match[key] === data.chosen[key]);
if (stories.length) choose(stories.find(isFirst) ?? stories[0]);
