// The matches of one monitor that pass one filter: the newest as they come, and older ones on request.

/** So many are kept while new ones come, and a search reads on by itself until it has so many. */
const MOST_KEPT = 500;
const ENOUGH = 50;

class Feed {
  /** Newest line first. A match that is retracted takes the place of its retraction. */
  stored = [];
  pending = { count: 0, matches: [] };
  /** The newest line that has been looked at, and the line below which none has. */
  last = null;
  before = null;
  wanted = ENOUGH;
  isPaused = false;
  isSearching = false;

  constructor(query, onChange) {
    Object.assign(this, { query, onChange });
  }

  /** `isReading` says that someone is in the middle of the list, which must then not be swept away. */
  async update(last, isReading) {
    if (this.isPaused) return;
    const { show } = this.query;
    if (show !== "pending" && last !== this.last) {
      const news = await server.get("matches", { ...this.query, after: this.last });
      const hasGap = news.before !== null || this.last === null;
      const isFull = news.matches.length > 0 && this.stored.length > Math.max(MOST_KEPT, this.wanted) * 2;
      this.isPaused ||= (hasGap || isFull) && this.stored.length > 0 && isReading();
      if (this.isPaused) return this.onChange();
      if (hasGap) Object.assign(this, { stored: [], before: news.before, wanted: ENOUGH });
      this.last = news.last;
      this.keep([...news.matches, ...this.stored]);
      if (!isReading()) this.forget(Math.max(MOST_KEPT, this.wanted));
      this.onChange();
      this.readOn();
    }
    if (show && show !== "pending") return;
    this.pending = await server.get("pending", this.query).catch((error) => {
      if (error.status !== 503) throw error;
      return { count: 0, matches: [], error: error.message };
    });
    this.onChange();
  }

  /** Of a match and its retraction, the newer comes first, and stays. */
  keep(matches) {
    const keys = new Set();
    this.stored = matches.filter(({ key }) => !keys.has(key) && keys.add(key));
  }

  forget(most) {
    if (this.stored.length <= most) return;
    this.before = this.stored[most].line + 1;
    this.stored.length = most;
  }

  showOlder() {
    this.wanted = this.stored.length + ENOUGH;
    this.readOn();
  }

  /** The server reads only so many lines for one request, so a rare value takes several. */
  async readOn() {
    if (this.isSearching) return;
    this.isSearching = true;
    try {
      while (this.before !== null && this.stored.length < this.wanted && !this.isClosed) {
        const { before } = this;
        this.onChange();
        const older = await server.get("matches", { ...this.query, before });
        if (before !== this.before) continue;
        this.before = older.before;
        this.keep([...this.stored, ...older.matches]);
      }
    } catch {
      // The next poll says that the server is gone, and the button offers the rest.
    }
    this.isSearching = false;
    this.onChange();
  }
}
