// An axis of time, with as many labels as fit its width.

/** Round distances between ticks, in nanoseconds. */
const STEPS = [
  ...[1, 1e3, 1e6].flatMap((unit) => [1, 2, 5, 10, 20, 50, 100, 200, 500].map((count) => count * unit)),
  ...[1e9, 6e10].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * 36e11),
  ...[1, 2, 7, 14, 28, 56, 84, 182, 364, 728, 1820, 3640, 7280, 18200, 36400, 182000].map((count) => count * 864e11),
];
const ruler = make("canvas", "").getContext("2d");

/** Calls `draw` with the element's width, once that is known and whenever it changes. */
function onWidth(element, draw) {
  let drawn = 0;
  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (!element.isConnected) observer.disconnect();
    else if (contentRect.width && contentRect.width !== drawn) draw((drawn = contentRect.width));
  });
  observer.observe(element);
  return element;
}

/** Ticks at the multiples of a round step. `unit` is the nanoseconds in 1 of `from` and `to`. */
function drawAxis(from, to, unit, label) {
  const axis = withAttributes(make("div", "axis"), { "aria-hidden": true });
  onWidth(axis, (width) => {
    const { fontSize, fontFamily } = getComputedStyle(axis);
    ruler.font = `${fontSize} ${fontFamily}`;
    // On the page every digit is as wide as a zero.
    const room = (text) => ruler.measureText(text.replace(/\d/g, "0")).width + 2;
    const ticksAt = (step) => {
      const first = Math.ceil(from / step);
      const times = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
      return times.map((at) => ({ text: label(at, step), x: (width * (at - from)) / (to - from) }));
    };
    const apart = (step) => (width * step) / (to - from);
    const fits = (step) => step >= 1 && apart(step) >= Math.max(56, width / 11) && ticksAt(step).every((it) => room(it.text) + 16 <= apart(step));
    let free = 0;
    const tick = ({ text, x }) => {
      // At an end of the axis a label moves inward, and its tick stays.
      const [mark, left] = [make("i", ""), Math.max(0, Math.min(x - room(text) / 2, width - room(text)))];
      mark.style.left = `${x}px`;
      if (left < free) return mark;
      const words = make("span", "", text);
      Object.assign(words.style, { left: `${left}px`, width: `${room(text)}px` });
      free = left + room(text) + 4;
      return [mark, words];
    };
    fill(axis, ticksAt(STEPS.map((step) => step / unit).find(fits) ?? STEPS.at(-1) / unit).map(tick));
  });
  return make("div", "row", make("div", ""), axis);
}
