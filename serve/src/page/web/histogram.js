// A report's matches over time. A bar is a button that narrows the list to its rule and its time.

/** The least width of a bar, in pixels. */
const BAR_WIDTH = 9;
/** Of more rules than this, only the busiest are drawn at first. */
const FEW_RULES = 6;

const instant = (millis) => new Date(millis).toISOString().replace(".000", "");

/** `counts` has each rule's counts in bins from `start`, of `width` milliseconds. The result's `mark` shows a filter. */
function drawHistogram({ span, start, width, rules }) {
  const element = byId("histogram");
  const end = start + width * (rules[0]?.counts.length ?? 0);
  let [series, first, size, marked] = [new Map(), start, width, null];

  const drawSeries = ({ name, counts }, bins) => {
    const merged = Array(bins).fill(0);
    counts.forEach((count, index) => (merged[Math.floor((start + index * width - first) / size)] += count));
    const peak = Math.max(0, ...merged);
    const bars = merged.map((count, index) => {
      if (!count) return make("span", "bin");
      const [from, to] = [index, index + 1].map((edge) => instant(first + edge * size));
      const isOpen = () => address.state.rule === name && address.state.from === from && address.state.to === to;
      const bar = button(make("i", "", make("i", "")), () =>
        address.go(isOpen() ? { rule: "", from: "", to: "" } : { rule: name, from, to, show: "", match: "" }),
      );
      bar.firstChild.style.height = `${(100 * count) / peak}%`;
      const title = `${matches(count)} from ${clock(from)} to ${clock(to)}`;
      return Object.assign(withAttributes(bar, { class: "bin", title, "aria-label": title }), { count, isOpen, tabIndex: -1 });
    });
    const group = withAttributes(make("div", "bars", bars), { role: "toolbar", "aria-label": name });
    const full = bars.filter((bar) => bar.count);
    if (full.length) full[0].tabIndex = 0;
    group.addEventListener("focusin", ({ target }) => full.forEach((bar) => (bar.tabIndex = bar === target ? 0 : -1)));
    group.onkeydown = (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
      if (!move || event.altKey) return;
      event.preventDefault();
      full[clamp(full.indexOf(event.target) + move, 0, full.length - 1)].focus();
    };
    // A finger is wider than a bar, so a tap beside one counts.
    group.onclick = ({ target, clientX }) => {
      const distance = (bar) => Math.abs(bar.getBoundingClientRect().left + bar.offsetWidth / 2 - clientX);
      const [nearest] = full.filter((bar) => distance(bar) < 24).sort((one, other) => distance(one) - distance(other));
      if (!target.closest("button")) nearest?.click();
    };
    series.set(name, bars);
    const about = make("span", "muted", matches(sum(counts)), peak > 1 && `, peak\u00a0${number(peak)}`);
    return make("div", "row series", make("div", "", make("b", "", isolated(name)), " ", about), group);
  };

  const mark = (found, chosen) => {
    marked = [found, chosen];
    const barOf = (match) => !match.pending && series.get(match.rule)?.[Math.floor((match.millis - first) / size)];
    const [kept, own] = [new Map(), chosen && barOf(chosen)];
    for (const match of found ?? []) kept.set(barOf(match), (kept.get(barOf(match)) ?? 0) + 1);
    for (const bar of [...series.values()].flat().filter((bar) => bar.count)) {
      const share = found ? (kept.get(bar) ?? 0) / bar.count : 1;
      bar.firstChild.firstChild.style.height = share ? `max(3px, ${100 * share}%)` : 0;
      bar.classList.toggle("chosen", bar === own);
      bar.setAttribute("aria-pressed", bar.isOpen());
    }
  };

  const isOneDay = span?.[0].slice(0, 10) === span?.[1].slice(0, 10);
  const label = (at, step) => {
    const last = step >= 864e5 ? 10 : step >= 6e4 ? 16 : step >= 1e3 ? 19 : 23;
    return clock(new Date(at).toISOString()).slice(step >= 864e5 ? 0 : isOneDay ? 11 : 5, last);
  };
  const busy = rules.filter((rule) => sum(rule.counts) > 0);
  const quiet = rules.filter((rule) => sum(rule.counts) === 0).map((rule, index) => [index > 0 && ", ", isolated(rule.name)]);
  let most = FEW_RULES;
  if (busy.length > most) busy.sort((one, other) => sum(other.counts) - sum(one.counts));
  const showAll = () => {
    most = Infinity;
    draw(drawn);
    series.get(busy[FEW_RULES].name).find((bar) => bar.count).focus();
  };
  const draw = (room) => {
    const binsOf = (size) => Math.ceil(end / size) - Math.floor(start / size);
    const sizes = [width, ...STEPS.map((step) => step / 1e6).filter((step) => step > width && step % width === 0)];
    size = sizes.find((size) => binsOf(size) * BAR_WIDTH <= room) ?? sizes.at(-1);
    [first, series] = [Math.floor(start / size) * size, new Map()];
    const axis = span && drawAxis(first, first + binsOf(size) * size, 1e6, label);
    fill(element, [
      busy.slice(0, most).map((rule) => drawSeries(rule, binsOf(size))),
      axis,
      busy.length > most && make("div", "more", button(`Show all ${number(busy.length)} rules that fired`, showAll)),
      quiet.length > FEW_RULES
        ? make("details", "muted", make("summary", "", `${number(quiet.length)} rules did not fire`), quiet)
        : quiet.length > 0 && make("p", "muted", "Did not fire: ", quiet),
    ]);
    byId("bin").textContent = span ? `each bar is ${duration(size * 1e6)}` : "";
    if (marked) mark(...marked);
  };
  // This measures the bars' column without being changed by them.
  const gauge = byId("gauge");
  let drawn = gauge.clientWidth;
  draw(drawn);
  onWidth(gauge, () => drawn !== gauge.clientWidth && requestAnimationFrame(() => draw((drawn = gauge.clientWidth))));
  return { mark };
}
