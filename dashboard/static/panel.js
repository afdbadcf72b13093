// A panel loads and draws itself, so a slow one holds up no other.

import { fill, h } from "./dom.js";
import { empty } from "./parts.js";

/** `draw` gets what `load` gave and the width. It runs only when either changed; nothing drawn hides the panel. */
export function panel(classes, title, load, draw) {
  const body = h("div", title && empty("Loading…"));
  const node = h(`section.${classes}`, { "aria-label": title }, title && h("h2", title), body);
  let shown, loading;

  function show(data) {
    const state = JSON.stringify([data, node.parentNode?.clientWidth], (key, own) =>
      key === "computed_at" ? 0 : own,
    );
    if (state === shown) return;
    shown = state;
    node.hidden = false;
    fill(body, draw(data, body.clientWidth));
    node.hidden = !body.hasChildNodes();
  }

  async function update() {
    if (loading) return;
    loading = true;
    try {
      show(await load());
    } catch (error) {
      // An outage is reported once, for the whole page, which keeps the last figures.
      if (shown && (error.status === 0 || error.status >= 500)) return;
      shown = null;
      node.hidden = !title;
      fill(body, empty(error.status === 202 ? "Going through every product…" : error.message));
    } finally {
      loading = false;
    }
  }

  return { node, update };
}
