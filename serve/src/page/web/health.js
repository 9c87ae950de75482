// How the sources, monitors and sinks are doing. Rates come from the counters of the last answers.

/** How many answers a rate is taken over, and how many are drawn. */
const RATE_OVER = 10;
const SPARKS = 40;

const samples = new Map();
const partOf = ({ partition }) => String(partition ?? "");
const titleOf = (it) => (partOf(it) ? `${it.name} · ${it.partition}` : it.name);
const seconds = (length) => duration((length < 1 ? Math.round(length * 1e3) / 1e3 : Math.round(length)) * 1e9, 2);

/** Notes a counter's value. It gives the counter's recent rate, and the rates between its samples. */
function rateOf(name, count) {
  let seen = samples.get(name) ?? [];
  // A counter starts again with the server.
  if (count < seen.at(-1)?.count) seen = [];
  seen = [...seen.slice(-SPARKS), { count, time: performance.now() / 1000 }];
  samples.set(name, seen);
  const between = (one, other) => (other.count - one.count) / (other.time - one.time);
  const steps = seen.slice(1).map((sample, index) => between(seen[index], sample));
  return { rate: steps.length ? between(seen.at(-1 - Math.min(RATE_OVER, steps.length)), seen.at(-1)) : null, steps };
}

function perSecond({ rate }) {
  return Number.isFinite(rate) ? rate.toLocaleString("en-US", { maximumFractionDigits: rate < 10 ? 1 : 0 }) : "–";
}

function drawSparks({ steps }) {
  const most = Math.max(...steps) || 1;
  const bars = [...Array(SPARKS - steps.length).fill(0), ...steps].map((step) => {
    const bar = make("i", "");
    bar.style.height = `${(100 * step) / most || 0}%`;
    return bar;
  });
  return withAttributes(make("div", "sparks", bars), { "aria-hidden": true });
}

const stateOf = ({ failure, error }) => (failure ? "stopped" : error ? "retrying" : "running");
const drawState = (it) => withAttributes(make("i", `dot ${stateOf(it)}`), { role: "img", "aria-label": stateOf(it), title: stateOf(it) });
const drawTrouble = (it) => (it.failure || it.error) && make("p", "failure", `${it.failure ? "Stopped" : "Retrying"}: `, prose(it.failure ?? it.error));
const figure = (value, name, isBad) => make("div", isBad ? "figure bad" : "figure", make("b", "", value), " ", make("span", "muted", name));

function drawEnd(it, about, figures, oddities) {
  const head = make("div", "head", make("b", "", drawState(it), isolated(titleOf(it))), make("span", "muted", prose(about)));
  const odd = oddities.filter(Boolean).join(" · ");
  return make("div", "end", head, make("div", "figures", figures), odd && make("p", "odd", odd), drawTrouble(it));
}

function drawSource(it) {
  const rate = rateOf(`source ${titleOf(it)}`, it.rows);
  const backlog = it.lag !== null && figure(number(it.lag), "backlog");
  const figures = [figure(number(it.rows), it.rows === 1 ? "row" : "rows"), figure(perSecond(rate), "a second"), backlog];
  const oddities = [it.rejected && `${number(it.rejected)} rejected`, it.skipped && `${number(it.skipped)} skipped`];
  return drawEnd(it, it.type ? `${it.kind} → ${it.type}` : it.kind, figures, oddities);
}

function drawSink(it) {
  const oldest = it.backlog > 0 && it.age_seconds > 0 && figure(seconds(it.age_seconds), "oldest", it.error);
  const figures = [figure(number(it.delivered), "delivered"), figure(number(it.backlog), "backlog", it.error), oldest];
  const oddities = [it.set_aside && `${number(it.set_aside)} set aside`, it.retries && counted(it.retries, "retry", "retries")];
  return drawEnd(it, `${it.monitor} → ${it.kind}`, figures, oddities);
}

function drawMonitor(it) {
  const [rows, lines] = ["read", "last"].map((counter) => rateOf(`${counter} ${titleOf(it)}`, it[counter]));
  const time = it.clock ? clock(it.clock).replace(/\.\d+$/, "") : "not started";
  const held = withAttributes(make("span", "muted", "clock ", make("span", "time", time)), { title: it.clock_held_by ? `Held by ${it.clock_held_by}` : "" });
  const count = (value) => (value === undefined ? "–" : number(value));
  return [
    make("div", "head", make("h2", "", drawState(it), isolated(titleOf(it))), held),
    make("div", "figures", [
      figure(Number.isFinite(it.lag_seconds) ? seconds(it.lag_seconds) : "–", it.unread ? `lag, ${number(it.unread)} unread` : "lag"),
      figure(perSecond(rows), "rows/s"),
      figure(perSecond(lines), "matches/s"),
      figure(count(it.matches), it.matches === 1 ? "match" : "matches"),
      figure(count(it.pending), "pending"),
      figure(count(it.retractions), "retracted"),
    ]),
    drawSparks(rows),
    drawTrouble(it),
  ];
}

/** Fills an element, unless someone is selecting its text. */
function refresh(element, children) {
  if (getSelection().isCollapsed || !element.contains(getSelection().anchorNode)) fill(element, children);
}

function drawHealth({ monitors, sources, sinks }) {
  const ends = (id, heading, drawn) => refresh(byId(id), [make("h2", "caption", heading), drawn.length ? drawn : drawRemark("None")]);
  ends("sources", "Sources", sources.map(drawSource));
  ends("sinks", "Sinks", sinks.map(drawSink));
  // The links stay, and with them the focus.
  const [cards, titles] = [byId("monitors"), JSON.stringify(monitors.map(titleOf))];
  if (cards.dataset.titles !== titles) {
    const card = (it) => viewLink("card", { monitor: it.name, partition: partOf(it), rule: "", match: "" });
    fill(cards, monitors.length ? monitors.map(card) : [make("p", "card muted", "No monitor runs here.")]);
    cards.dataset.titles = titles;
  }
  monitors.forEach((it, index) => refresh(cards.children[index], drawMonitor(it)));
}
