// The panels that the shop and a product have in common. `asked` is their product, window and as-of day.

import { get, link } from "./api.js";
import { chart, loadHistory } from "./chart.js";
import { h } from "./dom.js";
import { panel } from "./panel.js";
import {
  balanceTable,
  empty,
  fallBasis,
  fallCause,
  mainComplaint,
  productLink,
  quotation,
  rangeBar,
} from "./parts.js";
import {
  basis,
  capitalised,
  count,
  date,
  number,
  percent,
  range,
  reviews,
  scored,
  share,
  windowName,
} from "./words.js";

const SHOWN_TOPICS = 8;

export function alertsPanel(product, limit) {
  const line = ({ fall, ...alert }) =>
    h(
      "div.notice.bad.alert",
      h(
        "p",
        h("span.flag", "Alert"),
        productLink(alert),
        ` fell from ${percent(fall.before.positive_rate)} to ${percent(fall.after.positive_rate)} positive `,
        `since ${date(fall.since)}. `,
        fallCause(fall),
      ),
      h(
        "p.small",
        fallBasis(fall),
        alert.origin === "history" &&
          " Found in reviews that were loaded in bulk, so no notification was sent.",
      ),
    );
  return panel(
    "alerts",
    null,
    () => get("alerts", { product, limit }),
    ({ alerts, total }) => [
      alerts.map(line),
      total > alerts.length &&
        h("a.more", { href: link({ view: "alerts" }) }, `See all ${number(total)} alerts`),
    ],
  );
}

const tally = (aspect) => `${count(aspect.negative, "complaint")}, ${number(aspect.positive)} in praise`;
const tile = (label, value, ...notes) => h("div.card.tile", h("h2", label), h("p.big", value), notes);

function change({ previous, interval, positive_rate, window }, status) {
  if (!previous || scored(previous) < status.enough_reviews || !interval) return null;
  const points = Math.round(100 * Math.abs(positive_rate - previous.positive_rate));
  const [up, down] = [interval[0] > previous.interval[1], interval[1] < previous.interval[0]];
  const verdict = up
    ? h("b.good", `Up ${count(points, "point")}`)
    : down && h("b.bad", `Down ${count(points, "point")}`);
  return h(
    "p.small",
    verdict || "No clear change",
    ` from ${percent(previous.positive_rate)} in the ${windowName(window)} before `,
    `(${share(previous)}, ${range(previous.interval)})`,
  );
}

/** `seen` is told of the figures. */
export function summaryPanel(asked, status, seen) {
  return panel(
    "summary",
    "Summary",
    () => get("rates", asked),
    (figures) => {
      const [{ mean_stars }, complaint] = [figures, mainComplaint(figures)];
      seen?.(figures);
      return [
        h(
          "div.tiles",
          tile(
            "Positive rate",
            percent(figures.positive_rate),
            rangeBar(figures),
            h("p.small", basis(figures)),
            change(figures, status),
          ),
          tile(
            "Reviews",
            number(reviews(figures)),
            h("p.small", `${number(figures.positive)} positive, ${number(figures.negative)} negative`),
            figures.unscored &&
              h("p.small", `${number(figures.unscored)} unscored: no text, or another language`),
          ),
          tile(
            "Mean stars",
            mean_stars?.toFixed(1) ?? "–",
            h("p.small", mean_stars ? "out of 5, as customers gave them" : "No ratings"),
          ),
          tile(
            "Main complaint",
            complaint ? capitalised(complaint.name) : "–",
            h(
              "p.small",
              complaint
                ? `More blame than praise: ${tally(complaint)}`
                : "No aspect draws more blame than praise",
            ),
          ),
        ),
        !reviews(figures) &&
          h(
            "p.notice",
            "No reviews in this period. ",
            h("a", { href: link({ ...asked, window: "all", as_of: null }) }, "Show all time"),
          ),
        reviews(figures) &&
          scored(figures) < status.enough_reviews &&
          h(
            "p.notice",
            `Only ${count(scored(figures), "scored review")} in this period: too few to judge. Try a longer window.`,
          ),
      ];
    },
  );
}

export function chartPanel(classes, asked) {
  const memory = {};
  return panel(
    classes,
    "Positive rate over time",
    () => loadHistory(asked),
    (history, width) =>
      history.periods.length ? chart(history, width, memory) : empty("No dated reviews in this period."),
  );
}

const NO_ASPECTS = "No sentence in this period praises or blames an aspect.";

export function aspectsPanel(classes, asked) {
  return panel(
    classes,
    "Praise and complaints",
    () => get("aspects", asked),
    ({ aspects }) => {
      const rows = aspects.map((own) => ({ ...own, name: own.aspect }));
      return rows.length
        ? balanceTable(rows, ["Sentences on", "Complaints", "Praise", "Positive"])
        : empty(NO_ASPECTS);
    },
  );
}

export function quotesPanel(asked) {
  const quotes = (own, sentiment) =>
    h("div", own.quotes.filter((quote) => quote.sentiment === sentiment).map(quotation));
  return panel(
    "card",
    "In their words",
    () => get("aspects", asked),
    ({ aspects }) => {
      const quoted = aspects.filter((own) => own.quotes.length);
      if (!quoted.length)
        return empty("Only a few of the newest sentences are kept, and none is from this period.");
      return quoted.map((own) =>
        h(
          "div.evidence",
          h("h3", capitalised(own.aspect), h("span.small", tally(own))),
          quotes(own, "negative"),
          quotes(own, "positive"),
        ),
      );
    },
  );
}

export function topicsPanel(classes, asked) {
  return panel(
    classes,
    "Topics",
    () => get("topics", asked),
    ({ topics }) => {
      const rows = topics.slice(0, SHOWN_TOPICS).map((own) => ({ ...own, name: own.topic }));
      const rest = topics.slice(SHOWN_TOPICS).reduce((sum, own) => sum + scored(own), 0);
      if (!rows.length) return empty("No scored reviews in this period.");
      return [
        balanceTable(rows, ["Reviews on", "Negative", "Positive", "Rate"]),
        h(
          "p.small",
          "As the model reads each review.",
          rest && ` Other topics have ${count(rest, "review")}.`,
        ),
      ];
    },
  );
}
