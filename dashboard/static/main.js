// The frame of the page: navigation, the period, the state of counting, and the live updates.

import { get, link, place, request } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { viewOf } from "./views.js";
import { count, date, dateRange, dayNumber, daysIn, windowName } from "./words.js";

const POLL_MS = 3000;
const TYPING_MS = 200;
// A running consumer writes every second, even when it has nothing to count.
const SILENT_MS = 120_000;
const WINDOWS = ["24h", "7d", "30d", "90d", "365d", "all"];
const SECTIONS = { "": "Overview", products: "Products", alerts: "Alerts", try: "Try a review" };

let status, drawn, polling, typing;
let panels = [];

function period() {
  const { window, as_of } = place();
  return window ? { window, as_of } : { window: status.opening.window, as_of: as_of ?? status.opening.as_of };
}

const periodLink = (changes) => link({ ...place(), offset: null, ...period(), ...changes });

function retitle(title, id) {
  fill(byId("title"), h("bdi", title));
  fill(byId("product-id"), id && [h("bdi", id), " · "]);
  document.title = `${title} · reviewpulse`;
}

function drawPeriod() {
  const { window, as_of } = period();
  const offered = [...new Set([...WINDOWS, ...status.windows])].filter(
    (own) => !as_of || !own.endsWith("h") || parseInt(own) % 24 === 0,
  );
  offered.sort((a, b) => daysIn(a) - daysIn(b) || parseInt(a) - parseInt(b));
  fill(
    byId("windows"),
    offered.map((own) =>
      h(
        "a",
        { href: periodLink({ window: own }), title: windowName(own), "aria-current": own === window },
        own === "all" ? "All" : own,
      ),
    ),
  );
  const [input, end] = [byId("as-of"), as_of ?? status.today];
  if (document.activeElement !== input) input.value = end;
  input.max = status.today;

  const last = dayNumber(end);
  if (Number.isNaN(last)) return fill(byId("dates"));
  const days = daysIn(window);
  const isRolling = window.endsWith("h") && !as_of;
  fill(
    byId("dates"),
    isRolling
      ? `The last ${windowName(window)}`
      : days === Infinity
        ? `Up to ${date(end)}`
        : dateRange(last - days + 1, last),
    as_of && as_of === status.last_day && ", the day of the newest review",
    as_of && [" · ", h("a", { href: periodLink({ as_of: null }) }, "Go to today")],
    !as_of &&
      status.opening.as_of && [
        " · ",
        h("a", { href: periodLink(status.opening) }, "Go to the newest reviews"),
      ],
  );
}

function drawView() {
  const here = place();
  const state = JSON.stringify([here, period(), status.today, status.products > 0]);
  if (state === drawn) return;
  drawn = state;
  const view = viewOf(here, period(), status, retitle);
  retitle(view.title);
  fill(
    byId("nav"),
    Object.entries(SECTIONS).map(([own, name]) =>
      h("a", { href: link({ view: own }), "aria-current": own === view.section }, name),
    ),
  );
  byId("period").hidden = byId("subtitle").hidden = !view.dated;
  if (document.activeElement !== byId("query")) byId("query").value = here.q ?? "";
  drawPeriod();
  panels = view.panels;
  fill(
    byId("view"),
    panels.map((own) => own.node),
  );
}

function drawState() {
  const { lag, dead_letters, consumed_at, incomplete_before, undated } = status;
  const moment = (iso) => `${date(iso)}, ${iso.slice(11, 16)} UTC`;
  const silent = consumed_at && Date.now() - Date.parse(consumed_at) > SILENT_MS;
  const models = Object.entries(status.models).map(([model, own]) => `${model} (${count(own, "review")})`);
  const cure = status.rescoring ? "A rescore is under way." : "To use one for all, run: reviewpulse rescore";
  const notices = [
    incomplete_before &&
      `The counts are incomplete: Kafka no longer held some records. They are whole for what was published from ${moment(incomplete_before)} on.`,
    models.length > 1 &&
      `The counts mix models: ${models.join(", ")}. That alone can move a rate. ${cure}`,
    silent && `No consumer has run since ${moment(consumed_at)}, so newer reviews are not counted.`,
    lag >= 1000 && `Counting is under way, with about ${count(lag, "record")} to go.`,
    undated && period().window !== "all" && `“All” also has ${count(undated, "review")} without a date.`,
  ].filter(Boolean);
  if (byId("notices").textContent !== notices.join(""))
    fill(
      byId("notices"),
      notices.map((text) => h("p.notice", text)),
    );
  byId("state").textContent =
    `${count(status.reviews, "review")} of ${count(status.products, "product")} · Consumer lag: ${count(lag, "record")} · ` +
    `${count(dead_letters, "dead letter")}${dead_letters ? " (see: reviewpulse dead-letters)" : ""}`;
}

function report(problem) {
  byId("problem").hidden = !problem;
  if (byId("problem").textContent !== problem) byId("problem").textContent = problem;
}

function draw() {
  drawView();
  drawState();
  for (const own of panels) own.update?.();
}

async function poll() {
  if (polling || (document.hidden && status)) return;
  polling = true;
  try {
    status = await get("status");
    byId("sign-in").hidden = true;
    report("");
    draw();
  } catch (error) {
    byId("sign-in").hidden = error.status !== 401;
    if (error.status === 401)
      report(sessionStorage.getItem("token") ? "That token is not the server's." : "");
    else report(`${error.message} ${status ? "These figures may be out of date." : "Trying again."}`);
    if (!status) retitle(error.status === 401 ? "Sign in" : "No figures yet");
  } finally {
    polling = false;
  }
}

function search(event) {
  event.preventDefault();
  clearTimeout(typing);
  const go = () =>
    location[place().q ? "replace" : "assign"](link({ view: "products", q: byId("query").value.trim() }));
  typing = setTimeout(go, event.type === "submit" ? 0 : TYPING_MS);
}

async function download() {
  const { window, as_of } = period();
  byId("export").disabled = true;
  try {
    // A plain link couldn't carry the token.
    const href = URL.createObjectURL(await (await request("export.csv", period())).blob());
    h("a", { href, download: `products-${window}-${as_of ?? status.today}.csv` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    report(error.message);
  } finally {
    byId("export").disabled = false;
  }
}

byId("search").addEventListener("input", search);
byId("search").addEventListener("submit", search);
byId("export").addEventListener("click", download);
byId("as-of").addEventListener("change", ({ target }) => {
  if (target.validity.valid)
    location.replace(periodLink({ as_of: target.value === status.today ? null : target.value }));
});
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  poll();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  byId("query").focus();
});
addEventListener("hashchange", () => {
  if (!status) return;
  const staysPut = document.activeElement.closest("#period, #search");
  draw();
  if (staysPut) return;
  scrollTo(0, 0);
  byId("title").focus({ preventScroll: true });
});
addEventListener("resize", poll);
document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL_MS);
poll();
