// The list of places, in which each can be named, turned round, removed or given exact points.

import { $, html } from "../dom.js";

export const pairs = (numbers) => numbers.flatMap((x, i) => (i % 2 ? [] : [[x, numbers[i + 1]]]));

function row(place, { onEdit, onRemove }) {
  const field = (label, value, oninput) => html("input", { type: "text", "aria-label": label, value, oninput, spellcheck: "false" });
  const written = () => place.points.map((point) => point.join(",")).join("  ");

  const name = field("Name", place.name, () => {
    place.name = name.value.trim();
    onEdit();
  });
  const points = field("Points, as x,y", written(), () => {
    const numbers = points.value.split(/[\s,]+/).filter(Boolean).map(Number);
    const isWhole = numbers.length % 2 === 0 && numbers.every(Number.isFinite);
    points.ariaInvalid = String(!isWhole);
    if (!isWhole) return;
    place.points = pairs(numbers);
    onEdit();
  });
  points.classList.add("points");
  points.onblur = () => Object.assign(points, { value: written(), ariaInvalid: "false" });

  const flip = () => {
    place.points.reverse();
    points.value = written();
    onEdit();
  };
  return html(
    "li",
    { "data-kind": place.kind },
    place.kind === "ignore" ? html("span", {}, "Ignored area") : name,
    place.kind === "line" ? html("button", { onclick: flip, title: "Swap in and out" }, "Flip") : "",
    html("button", { onclick: () => onRemove(place) }, "Remove"),
    points,
  );
}

export function render(places, listeners) {
  $("place-list").replaceChildren(...places.map((place) => row(place, listeners)));
}
