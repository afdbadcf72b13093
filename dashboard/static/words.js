// Numbers and dates as people read them.

const DAY_MS = 86_400_000;
const dates = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (rate) => (rate == null ? "–" : `${Math.round(rate * 100)}%`);
export const range = ([low, high]) => `${Math.round(low * 100)}–${percent(high)}`;
export const capitalised = (name) => name[0].toUpperCase() + name.slice(1);

export const scored = (figures) => figures.positive + figures.negative;
export const reviews = (figures) => scored(figures) + figures.unscored;
export const share = (figures) => `${number(figures.positive)} of ${number(scored(figures))}`;
export const basis = (figures) =>
  figures.interval ? `${share(figures)} positive · range ${range(figures.interval)}` : "No scored reviews";

export const dayNumber = (iso) => Math.floor(Date.parse(iso) / DAY_MS);
export const dateOfDay = (day) => dates.format(day * DAY_MS);
export const date = (iso) => dateOfDay(dayNumber(iso));
export const dateRange = (first, last) => dates.formatRange(first * DAY_MS, last * DAY_MS);

/** How many days a window touches; Infinity for all. */
export const daysIn = (window) => Math.ceil(parseInt(window) / (window.endsWith("h") ? 24 : 1)) || Infinity;
export const windowName = (window) =>
  window === "all" ? "All time" : count(parseInt(window), window.endsWith("h") ? "hour" : "day");
