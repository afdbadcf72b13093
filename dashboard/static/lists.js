// Lists of products: the overview's short ones, and the full ones with pages.

import { get, link, place } from "./api.js";
import { h } from "./dom.js";
import { panel } from "./panel.js";
import { empty, fallRows, productRows } from "./parts.js";
import { count, number } from "./words.js";

const PAGE = 25;
const NO_REVIEWS = "No product has a review in this period.";

export const LISTS = {
  products: { title: "All products", path: "products", none: "No product matches." },
  falling: {
    title: "Falling fastest",
    path: "rankings/falling",
    none: "No product shows a lasting fall in this period.",
    note: "Strongest evidence first.",
  },
  worst: { title: "Worst", path: "rankings/worst", none: NO_REVIEWS, note: "By the high end of the range." },
  best: { title: "Best", path: "rankings/best", none: NO_REVIEWS, note: "By the low end of the range." },
};

function rows(view, { products, reviewed, judged, none }, status) {
  const found = view === "falling" ? fallRows(products) : productRows(products, status);
  return [
    products.length ? found : empty(none ?? LISTS[view].none),
    reviewed > judged &&
      h(
        "p.small.caveat",
        `${number(reviewed - judged)} of the ${count(reviewed, "product")} reviewed in this period had fewer than `,
        `${status.enough_reviews} scored reviews: too few to judge one by one.`,
      ),
  ];
}

/** In a shop with few products the worst five would be the best five too, so the shop's rate parts them. */
async function standouts(view, asked, limit) {
  const page = await get(LISTS[view].path, { ...asked, limit });
  if (view === "falling") return page;
  const shop = await get("rates", asked);
  const belongs = (own) => own.interval && own.positive_rate < shop.positive_rate === (view === "worst");
  return {
    ...page,
    products: page.products.filter(belongs),
    none: page.products.length ? "None stands out." : null,
  };
}

export function shortList(classes, view, limit, asked, status) {
  const { title, note } = LISTS[view];
  return panel(
    classes,
    title,
    () => standouts(view, asked, limit),
    (page) => [
      rows(view, page, status),
      page.products.length && h("p.small.foot", note, h("a", { href: link({ view }) }, "See all")),
    ],
  );
}

export function fullList(view, asked, status) {
  const { title, path, note } = LISTS[view];
  const { q } = place();
  const offset = Number(place().offset) || 0;
  const turn = (text, to) => h("a.button", { href: link({ view, q, offset: to }) }, text);
  return panel(
    "card.full",
    q ? `Matches for “${q}”` : title,
    () => get(path, { ...asked, q, offset, limit: PAGE }),
    (page) => [
      rows(view, page, status),
      h(
        "p.small.foot",
        h(
          "span",
          page.products.length && `${number(offset + 1)}–${number(offset + page.products.length)}. `,
          note,
        ),
        offset && turn("Previous", Math.max(0, offset - PAGE)),
        page.next_offset && turn("Next", page.next_offset),
      ),
    ],
  );
}

export function listTabs(current) {
  const tab = ([view, { title }]) =>
    h("a", { href: link({ view }), "aria-current": view === current }, title);
  return { node: h("nav", { "aria-label": "Lists" }, h("div.segments", Object.entries(LISTS).map(tab))) };
}
