// Making and filling elements. Text only ever goes in as text nodes, so no name can become markup.

export const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (name.startsWith("on")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const picked = (group) => group.querySelector(":checked").value;

// Leaves a list that is unchanged alone, since it may be open, and keeps the choice if it can.
export function offer(select, options) {
  const { value } = select;
  const offered = [...select.options].map((each) => [each.value, each.text]);
  if (JSON.stringify(offered) === JSON.stringify(options)) return;
  select.replaceChildren(...options.map(([own, text]) => new Option(text, own, false, own === value)));
}
