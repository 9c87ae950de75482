// The page of `whilst report`. All that it knows is in its `data` element.

/** How many rows are drawn at first, and at each request for more. */
const ROWS = 100;

const data = JSON.parse(byId("data").textContent);
const all = data.matches;
for (const match of all) match.millis = Date.parse(match.at);
const totals = new Map(data.histogram.rules.map((rule) => [rule.name, sum(rule.counts)]));
const total = sum([...totals.values()]);
const unlisted = total + data.pending - all.length;
const NARROWER = "make the report again with --key NAME=VALUE, or with --from and --to";

/** Of what the command said as it read. The skipped rows have a list of their own. */
const isWarning = (line) => /^warning: (?!skipped )/.test(line);

function drawHeader() {
  document.title = `${data.title} · whilst report`;
  fill(byId("title"), [isolated(data.title)]);
  const ends = [...new Set(data.histogram.span ?? [])].map(clock);
  const span = ends.length > 1 ? ` from ${ends.join(" to ")}` : ` at ${ends[0]}`;
  const onlyPending = { show: "pending", rule: "", search: "", from: "", to: "", match: "" };
  fill(byId("summary"), [
    total ? matches(total) + span : "No matches",
    data.pending > 0 && [", and ", viewLink("", onlyPending, `${number(data.pending)} pending`)],
    total + data.pending ? ". Times are UTC." : '. Give the same rules and events to "whilst why" to see where they fall away.',
  ]);
  const facts = data.asked.map(([name, text]) => make("div", "", make("dt", "", name), make("dd", "", prose(text))));
  fill(byId("asked"), facts);
  const read = data.said.filter((line) => !isWarning(line));
  byId("reading").hidden = !read.length;
  byId("reading").append(make("pre", "", prose(read.join("\n"))));
}

function drawSkipped({ count, file, rows }) {
  const where = ({ file, line }) => [isolated(file ?? ""), line && `, line ${textOf(line)}`];
  const fault = ({ field, value }) => field && [": ", drawField(field, drawValue(value))];
  const item = (it) =>
    make("li", "", make("p", "", where(it), fault(it), " — ", prose(it.reason ?? "")), make("p", "fields", drawValue(it.row ?? "")));
  const first = rows.length < count ? `These are the first ${number(rows.length)}. ` : "";
  return make(
    "details",
    "warning",
    make("summary", "", `${counted(count, "row was", "rows were")} skipped as bad, so matches may be missing or wrong.`),
    make("p", "muted", `${first}All are in `, isolated(file), "."),
    make("ol", "", rows.map(item)),
  );
}

function drawWarnings() {
  const warning = (...text) => make("p", "warning", text);
  const bare = all.filter((match) => !match.parts).length;
  fill(byId("warnings"), [
    data.skipped && drawSkipped(data.skipped),
    unlisted > 0 && warning(`${counted(unlisted, "match is", "matches are")} counted but not listed, and a search does not find them. To see those, ${NARROWER}.`),
    bare > 0 && warning(`${counted(bare, "listed match has", "listed matches have")} values but no timeline, to keep the page small. To see those, ${NARROWER}.`),
    [...data.said.filter(isWarning), ...data.warnings].map((text) =>
      warning("Warning: ", prose(text.replace(/^warning: /, ""))),
    ),
  ]);
}

function filter({ rule, search = "", show, from, to }) {
  const seeks = search.trim() && seeker(search);
  const [start, end] = [from ? Date.parse(from) : -Infinity, to ? Date.parse(to) : Infinity];
  return all.filter(
    (match) =>
      (!rule || match.rule === rule) &&
      (!show || (show === "pending") === Boolean(match.pending)) &&
      (!(from || to) || (!match.pending && start <= match.millis && match.millis < end)) &&
      (!seeks || findLeaf(match, seeks)),
  );
}

/** The matches that pass the filter, and which of them are drawn. */
let view = { filter: null, found: [], first: 0, end: 0 };
let shown;

function drawList(chosen) {
  const { found, first, end } = view;
  const extend = (more) => () => {
    const edge = list.rows.get(found["first" in more ? first : end - 1].key).item;
    const place = edge.offsetTop - byId("scroll").scrollTop;
    Object.assign(view, more);
    drawList(chosen);
    byId("scroll").scrollTop = edge.offsetTop - place;
    edge.firstChild.focus({ preventScroll: true });
  };
  const later = found.length - end;
  fill(byId("above"), [first > 0 && button(`Show earlier (${number(first)})`, extend({ first: Math.max(0, first - ROWS) }))]);
  fill(byId("below"), [later > 0 && button(`Show later (${number(later)})`, extend({ end: end + ROWS }))]);
  list.draw(found, found.slice(first, end), chosen?.key);
}

function drawChosen(chosen, { match: key, from, to }) {
  if (!chosen) {
    const range = from && to ? `make the report again with --from ${from} --to ${to}` : NARROWER;
    const lacks = key ? "This report does not have the match that the link names." : "No listed match passes the filter.";
    return fill(byId("detail"), [drawRemark(lacks, unlisted > 0 && ` To see those that are not listed, ${range}.`)]);
  }
  const again = chosen.id ? `--id ${chosen.id}` : chosen.pending ? "--key NAME=VALUE" : `--at ${chosen.at}`;
  const lacks = chosen.parts
    ? "No events can be shown: the rule has no pattern, or the log no longer gives this match."
    : `For its timeline, make the report again with ${again}.`;
  drawMatch(chosen, chosen.parts, !chosen.parts?.length && chosen.episode?.state !== "ended" && drawRemark(lacks));
}

function draw(state) {
  const wanted = address.of({ match: "" });
  if (view.filter !== wanted) view = { filter: wanted, found: filter(state), first: 0, end: 0 };
  const { found } = view;
  const named = (matches, key) => matches.find((match) => match.key === key);
  const chosen = state.match ? named(all, state.match) : (named(found, data.chosen) ?? found[0]);
  const place = Math.max(0, found.indexOf(chosen));
  if (place < view.first || place >= view.end) {
    view.first = found.length <= 2 * ROWS ? 0 : Math.max(0, place - ROWS / 2);
    view.end = found.length <= 2 * ROWS ? found.length : view.first + ROWS;
    byId("scroll").scrollTop = 0;
  }
  const isNarrowed = found.length < all.length;
  const listed = unlisted > 0 ? `${number(all.length)} listed` : number(all.length);
  byId("count").textContent = isNarrowed ? `${number(found.length)} of ${listed}` : listed;
  const range = `${state.from ? clock(state.from) : "the start"} to ${state.to ? clock(state.to) : "the end"}`;
  fill(byId("range"), [(state.from || state.to) && [`From ${range} `, viewLink("", { from: "", to: "" }, "All times")]]);
  drawList(chosen);
  histogram.mark(isNarrowed ? found : null, chosen);
  if (shown !== chosen || !chosen) drawChosen(chosen, state);
  shown = chosen;
}

address.read();
drawHeader();
drawWarnings();
byId("overview").hidden = !totals.size;
byId("listing").hidden = byId("detail").hidden = !all.length;
byId("show").hidden = !data.pending;
offerRules([...new Set([...totals.keys(), ...all.map((match) => match.rule)])]);
const histogram = drawHistogram(data.histogram);
list.start();
address.start(["rule", "show", "search"], draw);
