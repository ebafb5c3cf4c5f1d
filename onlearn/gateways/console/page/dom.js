// Builds elements. Whatever is not an element becomes a text node, so no name or sample is ever parsed as markup.

import { unlessPressed } from "./pointer.js";

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") element.style.cssText = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(rest));
  return element;
}

// h("a.card", {href}, children...). The map of properties may be left out.
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);
export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

export const fill = (parent, ...children) => parent.replaceChildren(...present(children));

// As `fill`, but keeps the elements that are there, so that a live update breaks no click, focus or scrolling.
export const patch = (parent, ...children) => unlessPressed(parent, () => merge(parent, children));

function merge(parent, children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof Element) update(old, fresh);
    else if (old.data !== fresh.data) old.data = fresh.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, fresh) {
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  merge(old, [...fresh.childNodes]);
}
