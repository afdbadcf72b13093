// The box to paste a review into.

import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { empty } from "./parts.js";
import { capitalised, percent } from "./words.js";

const PAUSE_MS = 250;
const EXAMPLE =
  "These headphones sound wonderful for the price. Sadly the battery died within a week. I sent them back.";
const SIGNS = { positive: "+", negative: "−", neutral: "○", unscored: "?" };

function verdict({ sentiment, probability, topic, sentences }) {
  const sure = sentiment === "positive" ? probability : 1 - probability;
  return [
    h(
      "p.verdict",
      h("strong", capitalised(sentiment)),
      h(
        "span.muted",
        probability == null
          ? " · no text in a language that the model knows"
          : ` · ${percent(sure)} sure · topic: ${topic}`,
      ),
    ),
    h(
      "ol.sentences",
      sentences.map((own) =>
        h(
          `li.${own.sentiment}`,
          h("span.sign", { role: "img", "aria-label": own.sentiment }, SIGNS[own.sentiment]),
          h(
            "span",
            h("bdi", own.text),
            own.aspects.map((aspect) => h("span.tag", aspect)),
          ),
        ),
      ),
    ),
  ];
}

const result = h("div", { "aria-live": "polite" });
const box = h("textarea", { rows: 4, maxlength: 20_000, dir: "auto", "aria-label": "A review" });
let timer;

async function score() {
  const text = box.value;
  let shown = null;
  try {
    const body = JSON.stringify({ texts: [text] });
    if (text.trim())
      shown = verdict((await (await request("score", {}, { method: "POST", body })).json()).results[0]);
  } catch (error) {
    shown = empty(error.message);
  }
  if (text === box.value) fill(result, shown);
}

function useExample() {
  box.value = EXAMPLE;
  score();
}

box.placeholder = "Paste a review to see it split into sentences and scored.";
box.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(score, PAUSE_MS);
});

/** There is one box, so what was typed survives a change of view. */
export const tryPanel = {
  node: h(
    "section.card",
    { "aria-label": "Try a review" },
    h("h2", "Try a review"),
    box,
    h(
      "p.small.foot",
      "Nothing is stored or counted.",
      h("button", { type: "button", onclick: useExample }, "Use an example"),
    ),
    result,
  ),
};
