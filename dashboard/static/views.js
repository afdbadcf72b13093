// Which panels each place in the page has.

import { get } from "./api.js";
import { h } from "./dom.js";
import { alertsPanel, aspectsPanel, chartPanel, quotesPanel, summaryPanel, topicsPanel } from "./figures.js";
import { LISTS, fullList, listTabs, shortList } from "./lists.js";
import { panel } from "./panel.js";
import { empty, fallRows } from "./parts.js";
import { tryPanel } from "./tryout.js";
import { count } from "./words.js";

const MOST_ALERTS = 1000;

function alertList(state, title, none) {
  return panel(
    "card",
    title,
    () => get("alerts", { state, limit: MOST_ALERTS }),
    ({ alerts, total }) => [
      alerts.length ? fallRows(alerts) : empty(none),
      total > alerts.length && h("p.small", `The newest of ${count(total, "alert")}. The API has the rest.`),
    ],
  );
}

/** A view's section of the navigation, its title and its panels. `dated` ones go by the chosen period. */
export function viewOf({ view, product }, period, status, retitle) {
  if (view === "try") return { section: view, title: "Try a review", panels: [tryPanel] };
  if (!status.products) {
    const start = empty(
      "This page fills by itself once reviews are counted. Run: reviewpulse publish FILE, and: reviewpulse consume",
    );
    return {
      section: view ?? "",
      title: "No reviews yet",
      panels: [{ node: h("section.card", start) }, tryPanel],
    };
  }
  if (view === "alerts") {
    const panels = [
      alertList("open", "Open", "No product's recent rate is clearly below its own past."),
      alertList("ended", "Ended", "No alert has ended."),
    ];
    return { section: view, title: "Alerts", panels };
  }
  if (Object.hasOwn(LISTS, view)) {
    return {
      section: "products",
      title: "Products",
      dated: true,
      panels: [listTabs(view), fullList(view, period, status)],
    };
  }
  const asked = { ...period, product };
  if (product) {
    const panels = [
      alertsPanel(product, 1),
      summaryPanel(asked, status, ({ name }) => retitle(name ?? product, name && product)),
      chartPanel("card.major", asked),
      aspectsPanel("card.minor", asked),
      quotesPanel(asked),
    ];
    return { section: "products", title: product, dated: true, panels };
  }
  const panels = [
    alertsPanel(null, 3),
    summaryPanel(asked, status),
    chartPanel("card.major", asked),
    aspectsPanel("card.minor", asked),
    shortList("card.across", "falling", 3, period, status),
    shortList("card.half", "worst", 5, period, status),
    shortList("card.half", "best", 5, period, status),
    topicsPanel("card.half", asked),
    tryPanel,
  ];
  return { section: "", title: "The whole shop", dated: true, panels };
}
