// Asking the server. The token leaves the address at once, so that no link holds it, and lasts as long as the tab.

const server = {
  token: null,

  keep(token) {
    this.token = token;
    try {
      sessionStorage.setItem("token", token);
    } catch {
      // Without storage, a reload asks for the token again.
    }
  },

  /** Calls `onToken` when one comes later. */
  start(onToken) {
    const take = () => {
      const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
      if (given === null) return;
      const rest = new URLSearchParams(location.hash.slice(1));
      rest.delete("token");
      history.replaceState(null, "", rest.size ? `#${rest}` : location.pathname);
      this.keep(given);
      onToken();
    };
    try {
      this.token = sessionStorage.getItem("token");
    } catch {
      // As above.
    }
    take();
    addEventListener("hashchange", take);
    // A link that is opened in a new tab gets the token from an open one. Only pages of this server hear that.
    const tabs = new BroadcastChannel("token");
    tabs.onmessage = ({ data }) => {
      if (!data && this.token) tabs.postMessage(this.token);
      if (!data || this.token) return;
      this.keep(data);
      onToken();
    };
    if (!this.token) tabs.postMessage("");
  },

  /** A failure has the reply's `status`, unless there was no reply. */
  async get(route, query = {}, patience = 30000) {
    const fail = (message, status) => Object.assign(new Error(message), { status });
    if (!/^[ -~]+$/.test(this.token ?? "")) throw fail("no token", 401);
    const pairs = Object.entries(query).filter(([, value]) => value || value === 0);
    const headers = { Authorization: `Bearer ${this.token}` };
    const reply = await fetch(`api/${route}?${new URLSearchParams(pairs)}`, { headers, signal: AbortSignal.timeout(patience) });
    if (reply.ok) return reply.json();
    throw fail((await reply.json().catch(() => null))?.error ?? `the server answered ${reply.status}`, reply.status);
  },
};
