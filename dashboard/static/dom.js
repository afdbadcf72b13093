// Elements are only ever built here, from text nodes, so nothing in a review can become markup.

function build(node, classes, parts) {
  node.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part?.constructor === Object) {
      const { style, ...attributes } = part;
      Object.assign(node.style, style);
      for (const [name, value] of Object.entries(attributes)) {
        if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
        else if (value != null) node.setAttribute(name, value);
      }
    } else if (part) {
      node.append(part);
    }
  }
  return node;
}

/** As in h("a.big", {href}, "text"). Parts that are false, null, 0 or empty are left out. */
export function h(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag), classes, parts);
}

export function svg(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

export const byId = (id) => document.getElementById(id);

/** Replace a node's children, and leave the keyboard on the counterpart of what it was on. */
export function fill(node, ...parts) {
  const keyOf = (element) => element.dataset.key ?? element.getAttribute("href");
  const held = node.contains(document.activeElement) && keyOf(document.activeElement);
  node.replaceChildren();
  build(node, [], parts);
  if (held) {
    const counterpart = [...node.querySelectorAll("a, [data-key]")].find((own) => keyOf(own) === held);
    counterpart?.focus({ preventScroll: true });
  }
}
