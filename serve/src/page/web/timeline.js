// One match: its values, and each condition of its rule with the events that met it, along one axis of time.

/** Places things by their distance from the firing. */
function scaleOf(match, parts) {
  const offset = (time) => Number(nanos(time) - nanos(match.at));
  const ends = ({ kind, events, spans }) => [
    // A fact can be years old, and is no part of the picture.
    ...events.flatMap((event) => (kind === "fact" ? [] : [event.start, event.end])),
    ...spans.flatMap((span) => [span.from, span.to]),
  ];
  const offsets = [0, ...parts.flatMap(ends).filter(Boolean).map(offset)];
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

/** An event's time, and its other fields. */
function drawEvent({ start, end, record }) {
  const when = start && [make("span", "when", start === end ? clock(start) : `${clock(start)} to ${clock(end)}`), " "];
  const fields = fieldsOf(record);
  const own = fields.findIndex(([, value]) => start && value === start);
  return make("p", "fields", when, drawFields(fields.filter((_, index) => index !== own)));
}

const drawAside = (event) => make("div", "row", make("div", "label", prose(event.name)), drawEvent(event));

function drawPart(part, match, { place }) {
  const lane = (label, spans, event) => {
    const marks = spans.map((span) => place(part.kind === "absent" ? "absence" : "bound", span.from, span.to));
    marks.push(place("fired", match.at, match.at));
    if (event) marks.push(place(event.start === event.end ? "event point" : "event", event.start, event.end));
    return make("div", "row", make("div", "label", prose(label)), make("div", "lane", marks), event && drawEvent(event));
  };
  const spans = part.spans.filter((span) => span.from || span.to);
  const lanes = part.events.map((event) =>
    part.kind === "fact" || !event.start
      ? drawAside(event)
      : lane(event.name, spans.filter((span) => span.type === event.type), event),
  );
  const unmet = spans.filter((span) => part.events.every((event) => event.type !== span.type));
  lanes.push(...unmet.map((span) => lane(span.type, [span])));
  const values = part.values.length > 0 && make("p", "fields", drawFields(part.values), match.pending && "so far");
  const said = part.says.join(" · ").replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, clock);
  const says = (values || said) && make("div", "row", values, said && make("p", "says", prose(said)));
  const code = make("code", "", make("span", "muted", `line ${part.line} `), prose(part.condition));
  return make("div", "part", code, part.events.length ? [says, lanes] : [lanes, says]);
}

function drawTimeline(match, parts) {
  const [scale, zero] = [scaleOf(match, parts), match.pending ? "due" : "fired"];
  const drawn = make("div", "timeline", parts.map((part) => drawPart(part, match, scale)));
  const keys = {
    event: "event",
    bound: "time that the rule allows",
    absence: "time of an absence",
    fired: match.pending ? "deadline" : "firing",
  };
  const used = Object.entries(keys).filter(([className]) => drawn.querySelector(`.lane .${className}`));
  if (!used.length) return drawn;
  const label = (offset) => (offset === 0 ? zero : `${offset < 0 ? "−" : "+"}${duration(offset)}`);
  const legend = used.map(([className, text]) => make("span", "", make("i", className), text));
  drawn.append(drawAxis(scale.from, scale.to, 1, label), make("div", "legend", legend));
  return drawn;
}

function drawBadges({ pending, retracted, late, episode }) {
  const words = [pending && "pending", retracted && "retracted", late && "late", episode?.state === "ended" && "resolved"];
  return words.filter(Boolean).map((word) => [" ", make("span", `badge ${word}`, word)]);
}

function describe({ id, at, pending, retracted, late, replaces, episode }) {
  if (pending) return `It fires at ${clock(at)}, unless an event prevents that.`;
  const [subject, began] = [id ? `Match ${id}` : "It", episode?.began ? ` that began at ${clock(episode.began)}` : ""];
  if (episode?.state === "ended") return `${subject} ends the episode${began}, at ${clock(at)}.`;
  const how = `${late ? ", once a late event had come" : ""}${replaces ? `, in place of match ${replaces}` : ""}`;
  return `${subject} fired at ${clock(at)}${how}${retracted ? ", and was later retracted" : ""}.`;
}

/** Fills the pane of the chosen match. Without `parts` it has no timeline, and `after` says why. `home` names its monitor. */
function drawMatch(match, parts = [], ...after) {
  const drawn = new Set(parts.flatMap((part) => part.events.map((event) => JSON.stringify(event.record))));
  const told = new Set(parts.flatMap((part) => part.values.map(([name]) => name)));
  const values = namedValues(match).filter(([name, value]) => !told.has(name) && !drawn.has(JSON.stringify(value)));
  const fields = [...values, ...Object.entries(match.metadata ?? {}).map(([name, value]) => [`@${name}`, value])];
  const alone = { rule: "", search: "", show: "", from: "", to: "", ...match.home, match: match.key };
  const link = viewLink("", alone, "Link to this match");
  fill(byId("detail"), [
    make("div", "heading", make("h2", "", isolated(match.rule), drawBadges(match)), link),
    make("p", "muted", describe(match)),
    fields.length > 0 && make("p", "fields variables", drawFields(fields)),
    parts.length > 0 && drawTimeline(match, parts),
    after,
  ]);
}

const drawRemark = (...text) => make("p", "remark", text);
