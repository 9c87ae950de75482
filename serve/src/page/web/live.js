// The live page. It asks the server for news once a second, for as long as it is in view.

const EVERY = 1000;
/** Pending matches stand above the others, and must not crowd them out. */
const PENDING_SHOWN = 3;

let [overview, feed, feedName] = [null, null, null];

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** The one that the address names, or else the first. */
function chosenMonitor() {
  const { monitor, partition = "" } = address.state;
  return overview?.monitors.find((it) => !monitor || (it.name === monitor && partOf(it) === partition));
}

const queryOf = (monitor) => ({ monitor: monitor.name, partition: partOf(monitor) });

/** Starts the list afresh for another filter, or for a monitor that was made anew and gives its ids again. */
function chooseFeed() {
  const [monitor, { rule, search, show }] = [chosenMonitor(), address.state];
  const name = monitor ? JSON.stringify([titleOf(monitor), monitor.id, rule, search, show]) : null;
  if (name === feedName) return false;
  if (feed) feed.isClosed = true;
  const fresh = monitor && new Feed({ ...queryOf(monitor), rule, search, show }, () => feed === fresh && drawFeed());
  [feed, feedName, list.rows] = [fresh, name, new Map()];
  fill(byId("list"), []);
  return true;
}

function drawFeed() {
  const [{ stored, pending, before, last }, { show, match: key }] = [feed, address.state];
  const waiting = show === "pending" ? pending.matches : pending.matches.slice(0, PENDING_SHOWN);
  const standing = show === "fired" ? stored.filter((match) => !match.retracted) : stored;
  const drawn = [...waiting, ...standing];
  list.draw(drawn, drawn, key);
  drawWaiting(waiting.length);
  const isLoading = show !== "pending" && last === null;
  byId("end").textContent = isLoading ? "Loading…" : endOfList(drawn.length);
  byId("older").hidden = before === null;
  const counts = [show !== "pending" && `${before === null ? "" : "the latest "}${number(standing.length)}`];
  if (pending.count || show === "pending") counts.push(`${number(pending.count)} pending`);
  byId("count").textContent = isLoading ? "" : counts.filter(Boolean).join(", and ");
  const unseen = last === null ? 0 : chosenMonitor().last - last;
  byId("pause").textContent = feed.isPaused ? `Resume${unseen > 0 ? ` (${number(unseen)} new)` : ""}` : "Pause";
  detail.follow([...pending.matches, ...stored].find((match) => match.key === key));
}

/** Says so if more are pending than are shown. */
function drawWaiting(shown) {
  const [{ count, error }, { show }] = [feed.pending, address.state];
  const more = !show && viewLink("", { show: "pending" }, "Show more");
  const note = error ? [sentence(error)] : count > shown ? [`Of the pending, these ${shown} are due first. `, more] : [];
  if (!more || !note.length || !byId("waiting").contains(document.activeElement)) fill(byId("waiting"), note);
}

function endOfList(shown) {
  const { search, rule, show } = address.state;
  if (feed.before !== null) return feed.isSearching ? `Searching: ${number(feed.before)} lines to go…` : "";
  if (shown) return "";
  if (search) return "No match has that among its variables or their fields.";
  return rule || show ? "No match passes the filter." : "No matches yet. They appear here as they come.";
}

/** The pane of the chosen match. It asks about one at a time, since an answer can take a replay. */
const detail = {
  wanted: null,
  asked: null,
  isAsking: false,
  /** How the list last had the match. */
  state: undefined,

  choose() {
    const [monitor, key] = [chosenMonitor(), address.state.match];
    const wanted = monitor && key ? JSON.stringify({ ...queryOf(monitor), key, id: monitor.id }) : "";
    if (wanted === this.wanted) return;
    const known = list.matches.find((match) => match.key === key);
    Object.assign(this, { wanted, asked: null, state: undefined });
    if (!wanted) fill(byId("detail"), [make("p", "empty muted", "Choose a match to see its timeline, and why it fired.")]);
    else if (known) drawMatch({ ...known, home: queryOf(monitor) }, [], drawRemark("Asking why…"));
    else fill(byId("detail"), [drawRemark("Asking why…")]);
    this.ask();
  },

  /** Asks again when the match is retracted, or is no longer pending. */
  follow(match) {
    const state = match ? JSON.stringify([match.pending, match.retracted]) : null;
    if (this.state !== undefined && this.state !== state) this.asked = null;
    this.state = state;
    this.ask();
  },

  async ask() {
    const { wanted } = this;
    if (!wanted || wanted === this.asked || this.isAsking) return;
    Object.assign(this, { asked: wanted, isAsking: true });
    const answer = await server.get("match", JSON.parse(wanted), 600000).catch((failure) => ({ failure }));
    this.isAsking = false;
    if (wanted === this.wanted && chosenMonitor()) this.draw(answer);
    // What the server could not answer is asked again after the next poll.
    if (wanted === this.wanted && answer.failure && ![404, 500].includes(answer.failure.status)) this.asked = null;
    else this.ask();
  },

  draw({ failure, match, parts, notes = [], text, error }) {
    if (failure) {
      return fill(byId("detail"), [drawRemark(failure.status ? prose(sentence(failure.message)) : "Waiting for the server…")]);
    }
    const note = ({ text, events }) => make("div", "part note", make("p", "", prose(text)), events.map(drawAside));
    const printed = text && make("details", "printed", make("summary", "muted", "As whilst why prints it"), make("pre", "", prose(text)));
    const lacks = error && drawRemark("It has no timeline: ", prose(error));
    drawMatch({ ...match, home: queryOf(chosenMonitor()) }, parts ?? [], notes.map(note), lacks, printed);
    if (match.key !== address.state.match) address.go({ match: match.key }, true);
  },
};

function draw() {
  if (!overview) return;
  const monitor = chosenMonitor();
  overview.monitors.forEach((it, index) => byId("monitors").children[index].setAttribute("aria-current", it === monitor));
  document.title = monitor ? `${titleOf(monitor)} · whilst` : "whilst";
  byId("listing").hidden = byId("detail").hidden = !monitor;
  const lacking = !monitor && address.state.monitor;
  fill(byId("warnings"), [lacking && make("p", "warning", "This server runs no monitor ", isolated(lacking), ".")]);
  const rules = JSON.stringify(monitor?.rules ?? []);
  if (byId("rule").dataset.rules !== rules) offerRules(JSON.parse((byId("rule").dataset.rules = rules)));
  if (chooseFeed()) polling.wake();
  detail.choose();
  if (feed) drawFeed();
}

function showConnection(word, className) {
  if (byId("connection").textContent !== word) Object.assign(byId("connection"), { textContent: word, className: `badge ${className}` });
  byId("main").classList.toggle("stale", className === "retracted");
}

async function poll(isWoken) {
  try {
    if (!isWoken || !overview) {
      overview = await server.get("status");
      drawHealth(overview);
    }
    [byId("gate").hidden, byId("main").hidden] = [true, false];
    draw();
    const isReading = () => byId("scroll").scrollTop > 0 || byId("list").contains(document.activeElement);
    await feed?.update(chosenMonitor().last, isReading);
    showConnection(feed?.isPaused ? "paused" : "live", feed?.isPaused ? "pending" : "resolved");
  } catch (error) {
    if (error.status === 401) return askForToken();
    showConnection("no answer, retrying", "retracted");
    const reason = error.status ? prose(sentence(error.message)) : "The server does not answer.";
    fill(byId("warnings"), [make("p", "warning", reason, " What is shown may be out of date. The page goes on by itself.")]);
  }
}

function askForToken() {
  byId("refused").textContent = server.token ? "The server did not accept the token." : "";
  [server.token, overview] = [null, null];
  [byId("gate").hidden, byId("main").hidden] = [false, true];
  showConnection("locked", "pending");
  byId("token").focus();
}

/** One poll at a time. A change of the view cuts the wait short. */
const polling = {
  isWoken: false,
  end: () => {},

  wake() {
    this.isWoken = true;
    this.end();
  },

  async run() {
    for (let isFirst = true; ; isFirst = false) {
      const { isWoken } = this;
      this.isWoken = false;
      if (isFirst || (!document.hidden && server.token)) await poll(isWoken);
      if (!this.isWoken) await new Promise((end) => setTimeout((this.end = end), EVERY));
    }
  },
};

byId("host").textContent = location.host;
byId("older").onclick = () => feed.showOlder();
byId("pause").onclick = () => {
  feed.isPaused = !feed.isPaused;
  if (!feed.isPaused) byId("scroll").scrollTop = 0;
  drawFeed();
  polling.wake();
};
byId("gate").onsubmit = (event) => {
  event.preventDefault();
  server.keep(byId("token").value.trim());
  byId("token").value = "";
  polling.wake();
};
server.start(() => polling.wake());
list.start();
address.start(["rule", "show", "search"], draw);
polling.run();
