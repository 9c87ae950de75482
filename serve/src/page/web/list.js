// The list of matches. It is one stop for the Tab key, and the arrow keys move within it.

const MOVES = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

const list = {
  /** By the match's key. A row is kept while it stays the same, and with it the focus. */
  rows: new Map(),
  /** All that the keys can reach, of which only some may be drawn. */
  matches: [],
  chosen: null,

  draw(matches, drawn, chosen) {
    const [element, search, rows] = [byId("list"), address.state.search ?? "", new Map()];
    const focused = document.activeElement?.closest("#list a")?.dataset.key;
    for (const match of drawn) {
      const old = this.rows.get(match.key);
      const isSame = old?.search === search && old.retracted === match.retracted;
      rows.set(match.key, isSame ? old : { search, retracted: match.retracted, item: drawRow(match, search) });
    }
    for (const [key, row] of this.rows) if (rows.get(key) !== row) row.item.remove();
    const stop = [focused, chosen, drawn[0]?.key].find((key) => rows.has(key));
    let next = element.firstChild;
    for (const [key, { item }] of rows) {
      if (item === next) next = next.nextSibling;
      else element.insertBefore(item, next);
      const link = Object.assign(item.firstChild, { href: address.of({ match: key }), tabIndex: key === stop ? 0 : -1 });
      link.setAttribute("aria-current", key === chosen);
    }
    const isNew = chosen !== this.chosen || !this.rows.has(chosen);
    Object.assign(this, { rows, matches, chosen });
    if (isNew) this.reveal(chosen);
    if (focused) rows.get(isNew && rows.has(chosen) ? chosen : stop)?.item.firstChild.focus({ preventScroll: true });
  },

  /** Scrolls the list, but not the page. */
  reveal(key) {
    const [box, item] = [byId("scroll"), this.rows.get(key)?.item];
    if (item) box.scrollTop = clamp(box.scrollTop, item.offsetTop + item.offsetHeight - box.clientHeight, item.offsetTop);
  },

  start() {
    byId("list").onkeydown = (event) => {
      if (!(event.key in MOVES) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      const from = this.matches.findIndex((match) => match.key === event.target.dataset.key);
      address.go({ match: this.matches[clamp(from + MOVES[event.key], 0, this.matches.length - 1)].key }, true);
    };
    addEventListener("keydown", (event) => {
      const isTyping = event.target.matches("input, select");
      if (event.key === "Escape" && !isTyping) byId("list").querySelector('[tabindex="0"]')?.focus();
      if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      byId("search").focus();
    });
  },
};

function drawRow(match, search) {
  const name = make("b", "", match.id && make("span", "muted", `#${match.id} `), isolated(match.rule), drawBadges(match));
  const time = clock(match.at).replace(/(\.\d{3})\d+/, "$1");
  const head = make("div", "head", name, make("span", "when", match.pending && "due ", time));
  const link = viewLink("", { match: match.key }, head, make("div", "fields brief", drawBrief(match, search)));
  link.dataset.key = match.key;
  link.addEventListener("click", ({ defaultPrevented }) => {
    // On a narrow screen the match is drawn below the list, out of sight.
    const isBelow = byId("detail").offsetTop > byId("listing").offsetTop;
    if (defaultPrevented && isBelow) byId("detail").scrollIntoView();
  });
  return make("li", match.retracted ? "struck" : "", link);
}
