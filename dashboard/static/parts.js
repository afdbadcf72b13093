// Small pieces that several panels share.

import { link } from "./api.js";
import { h } from "./dom.js";
import { basis, capitalised, count, date, number, percent, range, scored, share } from "./words.js";

const NOTABLE_SHARE = 0.1;

/** As in `report`, an aspect that draws more praise than blame is not what is wrong. */
export const mainComplaint = ({ aspects }) =>
  Object.entries(aspects)
    .map(([name, own]) => ({ name, ...own }))
    .filter((own) => own.negative > own.positive)
    .sort((a, b) => b.negative - a.negative)[0];

export const empty = (...text) => h("p.empty", text);

export const productLink = ({ product_id, name }) =>
  h(
    "a.name",
    { href: link({ product: product_id }), title: product_id, dir: "auto" },
    name ?? product_id ?? "The shop",
  );

/** The interval as a bar on a scale of 0 to 100%, with a dot at the rate. */
export function rangeBar({ interval, positive_rate }) {
  const [low, high] = interval ?? [];
  return h(
    "span.range",
    { "aria-hidden": "true" },
    interval && [
      h("span.span", { style: { left: `${100 * low}%`, width: `${100 * (high - low)}%` } }),
      h("span.dot", { style: { left: `${100 * positive_rate}%` } }),
    ],
  );
}

export function productRows(products, status) {
  return h(
    "ul.rows",
    products.map((product) => {
      const few = scored(product) < status.enough_reviews;
      const complaint = mainComplaint(product);
      const notable = complaint?.negative >= Math.max(2, NOTABLE_SHARE * scored(product));
      return h(
        few ? "li.product.few" : "li.product",
        productLink(product),
        h("strong.rate", percent(product.positive_rate)),
        h(
          "span.small",
          basis(product),
          few && product.interval && h("span.tag", "too few to judge"),
          notable && h("span.tag.bad", `${complaint.name}: ${count(complaint.negative, "complaint")}`),
        ),
        rangeBar(product),
      );
    }),
  );
}

export const quotation = ({ text, day, sentiment }) =>
  h(`blockquote.${sentiment}`, h("q", { dir: "auto" }, text), day && h("span.small", date(day)));

export const fallCause = (fall) =>
  fall.aspect &&
  `Complaints about ${fall.aspect} rose most: ${number(fall.complaints_after)} in ` +
    `${count(scored(fall.after), "review")}, against ${number(fall.complaints_before)} in ` +
    `${number(scored(fall.before))} before.`;

export const fallBasis = ({ before, after }) =>
  `${share(after)} positive (${range(after.interval)}); before, ${share(before)} (${range(before.interval)}).`;

export function fallRows(products) {
  return h(
    "ul.rows",
    products.map(({ fall, quote, opened_at, ended_at, ...product }) =>
      h(
        "li.fall",
        productLink(product),
        h(
          "strong.rate",
          h("span.muted", `${percent(fall.before.positive_rate)} → `),
          percent(fall.after.positive_rate),
        ),
        h(
          "p.small",
          `Since ${date(fall.since)}: ${fallBasis(fall)}`,
          opened_at
            ? h("span.tag", ended_at ? `ended ${date(ended_at)}` : `raised ${date(opened_at)}`)
            : !fall.clear && h("span.tag", "may be chance"),
        ),
        fall.aspect && h("p.cause", fallCause(fall)),
        quote && quotation(quote),
      ),
    ),
  );
}

/** Negative counts to the left of a shared axis and positive ones to the right. */
export function balanceTable(rows, headings) {
  const most = Math.max(...rows.flatMap((row) => [row.positive, row.negative]));
  const side = (kind, value) =>
    h(
      `td.${kind}`,
      h(
        "div.side",
        h("span.bar", { style: { width: `calc((100% - ${number(most).length + 2}ch) * ${value / most})` } }),
        number(value),
      ),
    );
  return h(
    "table.balance",
    h(
      "thead",
      h(
        "tr",
        headings.map((heading) => h("th", { scope: "col" }, heading)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) =>
        h(
          "tr",
          h("th", { scope: "row" }, capitalised(row.name)),
          side("negative", row.negative),
          side("positive", row.positive),
          h("td.share", percent(row.positive_rate), h("span.small", range(row.interval))),
        ),
      ),
    ),
  );
}
