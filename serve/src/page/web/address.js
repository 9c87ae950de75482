// What a page shows is in its address, after the `#`. So Back, a reload and a link all restore the same view.

const address = {
  /** Any of monitor, rule, search, show, from, to and match. */
  state: {},

  read() {
    this.state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  },

  /** The link to this view with these changes. An empty value takes its key away. */
  of(changes) {
    const pairs = Object.entries({ ...this.state, ...changes }).filter(([, value]) => value);
    return `#${new URLSearchParams(pairs)}`.replaceAll("%3A", ":");
  },

  /** A small step, such as an arrow key or one more letter of a search, is not one for Back to undo. */
  go(changes, isSmall = false) {
    const link = this.of(changes);
    if (link === this.of({})) return;
    this.state = Object.fromEntries(new URLSearchParams(link.slice(1)));
    try {
      history[isSmall ? "replaceState" : "pushState"](null, "", link);
    } catch {
      // A browser refuses too many changes in a short time. The next one catches up.
    }
    this.draw();
  },

  /** Ties the controls named in `keys` to the address, and draws now and at each change. */
  start(keys, draw) {
    let [typing, hasTyped] = [null, false];
    this.draw = () => {
      for (const key of keys) if (!typing || key !== "search") setControl(byId(key), this.state[key] ?? "");
      draw(this.state);
    };
    for (const key of keys.filter((key) => key !== "search")) {
      byId(key).onchange = ({ target }) => this.go({ [key]: target.value, match: "" });
    }
    const search = () => {
      clearTimeout(typing);
      typing = null;
      if (byId("search").value === (this.state.search ?? "")) return;
      this.go({ search: byId("search").value, match: "" }, hasTyped);
      hasTyped = true;
    };
    byId("search").oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(search, 200);
    };
    byId("search").onchange = () => {
      search();
      hasTyped = false;
    };
    const restore = () => {
      clearTimeout(typing);
      [typing, hasTyped] = [null, false];
      this.read();
      this.draw();
    };
    addEventListener("hashchange", restore);
    restore();
  },
};

/** A choice that a link asks for is shown, even if it is not on offer. */
function setControl(control, value) {
  if (control.options && ![...control.options].some((it) => it.value === value)) control.add(new Option(value, value));
  if (control.value !== value) control.value = value;
}

function offerRules(names) {
  fill(byId("rule"), [new Option("All rules", ""), names.map((name) => new Option(name, name))]);
  setControl(byId("rule"), address.state.rule ?? "");
}

/** A link that changes the view. With Ctrl or the like it is left to the browser. */
function viewLink(className, changes, ...children) {
  const link = Object.assign(make("a", className, children), { href: address.of(changes) });
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    address.go(changes);
  };
  return link;
}
