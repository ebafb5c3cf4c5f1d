// Builds elements. Text always goes in as text, so no label is ever parsed as markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (name, onclick, ...children) => html("button", { type: "button", class: name, part: `button ${name}`, onclick }, ...children);

// Keeps the children that are there, and so the focus, while it brings their number to that of `items`.
export function reuse(parent, items, create, update) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  items.forEach((item, place) => update(parent.children[place] ?? parent.appendChild(create(place)), item));
}
