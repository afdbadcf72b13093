// The rate over time with its interval, above the volume. Pointer and arrow keys read off a period.

import { get } from "./api.js";
import { h, svg } from "./dom.js";
import { basis, count, dateOfDay, dateRange, dayNumber, daysIn, number, percent, reviews } from "./words.js";

const STEPS = [1, 2, 3, 7, 14, 30, 91, 182, 365];
const SHORTEST_DAYS = 30;
const MOST_POINTS = 60;
const FEWEST_POINTS = 14;
const REVIEWS_PER_POINT = 15;
const [LEFT, RIGHT, RATE_TOP, RATE_BOTTOM, VOLUME_TOP, VOLUME_BOTTOM, HEIGHT] = [
  44, 6, 10, 170, 188, 226, 248,
];

/** History in periods that are long enough for a rate to mean something. */
export async function loadHistory({ product, window, as_of }) {
  const asked = { product, as_of, window: daysIn(window) < SHORTEST_DAYS ? `${SHORTEST_DAYS}d` : window };
  const trial = window === "all" ? 7 : 1;
  const rough = await get("history", { ...asked, days: trial });
  if (!rough.periods.length) return rough;
  const end = dayNumber(window === "all" ? rough.periods.at(-1).last_day : rough.as_of);
  const length = window === "all" ? end - dayNumber(rough.periods[0].first_day) + 1 : daysIn(asked.window);
  const total = rough.periods.reduce((sum, period) => sum + reviews(period), 0);
  const points = Math.min(MOST_POINTS, Math.max(FEWEST_POINTS, total / REVIEWS_PER_POINT));
  const days = STEPS.find((step) => length / step <= points) ?? STEPS.at(-1);
  const history = days === trial ? rough : await get("history", { ...asked, days });
  return { ...history, days, first: end - length + 1, last: end };
}

/** `memory` outlives the drawing, so that a live update keeps the reader's place. */
export function chart(history, width, memory) {
  const periods = history.periods.map((period) => ({
    ...period,
    first: dayNumber(period.first_day),
    last: dayNumber(period.last_day),
  }));
  const first = Math.min(history.first, periods[0].first);
  const last = Math.max(history.last, periods.at(-1).last);
  const x = (day) => LEFT + ((day - first) / (last + 1 - first)) * (width - LEFT - RIGHT);
  const y = (rate) => RATE_BOTTOM - rate * (RATE_BOTTOM - RATE_TOP);
  const middle = (period) => (x(period.first) + x(period.last + 1)) / 2;
  const column = (period) => ({ x: x(period.first), width: x(period.last + 1) - x(period.first) });
  const most = Math.max(...periods.map(reviews));
  const rated = periods.filter((period) => period.interval);

  // A line across periods without reviews would show rates that nobody gave.
  const runs = [];
  rated.forEach((period, i) =>
    rated[i - 1]?.last + 1 === period.first ? runs.at(-1).push(period) : runs.push([period]),
  );
  const trace = (run, value) => run.map((period) => `${middle(period)},${y(value(period))}`);
  const band = (run) => [...trace(run, (p) => p.interval[1]), ...trace(run, (p) => p.interval[0]).reverse()];
  const label = (text, at, level, anchor) => svg("text", { x: at, y: level, "text-anchor": anchor }, text);
  const ticks = Math.min(width < 480 ? 2 : 4, last - first);

  const cursor = svg("rect.cursor", { y: RATE_TOP, height: VOLUME_BOTTOM - RATE_TOP });
  const readout = h("p.readout");
  let selected;
  const select = (index) => {
    selected = Math.max(0, Math.min(periods.length - 1, index));
    memory.chosen = selected < periods.length - 1 ? selected : null;
    const period = periods[selected];
    for (const [name, value] of Object.entries(column(period))) cursor.setAttribute(name, value);
    const stars = period.mean_stars ? ` · ${period.mean_stars.toFixed(1)} stars` : "";
    readout.replaceChildren(
      h("strong", `${dateRange(period.first, period.last)}: ${percent(period.positive_rate)} `),
      h("span.muted", basis(period), stars),
    );
  };
  const point = (event) => {
    const at = event.clientX - event.currentTarget.getBoundingClientRect().left;
    const distances = periods.map((period) => Math.abs(middle(period) - at));
    select(distances.indexOf(Math.min(...distances)));
  };
  const step = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!move) return;
    event.preventDefault();
    readout.setAttribute("aria-live", "polite");
    select(selected + move);
  };

  const drawing = svg(
    "svg.chart",
    { width, height: HEIGHT, tabindex: 0, role: "img", "data-key": "chart" },
    { "aria-label": "Positive rate and reviews over time. The arrow keys read off each period." },
    { onpointermove: point, onpointerdown: point, onkeydown: step },
    cursor,
    [0, 0.25, 0.5, 0.75, 1].map((rate) => [
      svg("line.grid", { x1: LEFT, x2: width - RIGHT, y1: y(rate), y2: y(rate) }),
      label(percent(rate), LEFT - 8, y(rate) + 4, "end"),
    ]),
    runs.map((run) => [
      svg(run.length > 1 ? "polygon.band" : "polygon.whisker", { points: band(run).join(" ") }),
      svg("polyline.line", { points: trace(run, (period) => period.positive_rate).join(" ") }),
    ]),
    rated.map((period) => svg("circle.point", { cx: middle(period), cy: y(period.positive_rate), r: 2.5 })),
    periods.map((period) => {
      const height = Math.max(1, (reviews(period) / most) * (VOLUME_BOTTOM - VOLUME_TOP));
      const { x: left, width: room } = column(period);
      return svg("rect.volume", {
        x: left + room * 0.1,
        width: room * 0.8,
        y: VOLUME_BOTTOM - height,
        height,
      });
    }),
    label(number(most), LEFT - 8, VOLUME_TOP + 9, "end"),
    Array.from({ length: ticks + 1 }, (_, i) => {
      const part = i / (ticks || 1);
      const anchor = i === 0 ? "start" : i === ticks ? "end" : "middle";
      const day = Math.round(first + part * (last - first));
      return label(dateOfDay(day), LEFT + part * (width - LEFT - RIGHT), HEIGHT - 4, anchor);
    }),
  );
  select(memory.chosen ?? Infinity);
  const each = history.days === 1 ? "day" : count(history.days, "day");
  return [
    readout,
    drawing,
    h("p.small", `Line: positive rate for each ${each}. Band: its range. Bars: reviews.`),
  ];
}
