// One object's pooling, step by step: its crop, the cells under it, and each reduction of them.

import { $, html, picked } from "../dom.js";
import { crop } from "../pictures.js";
import { binned, evenBins, heat } from "./figures.js";

const REDUCTIONS = {
  max: ["Max", "Keeps the strongest cell, so one clear clue is enough."],
  avg: ["Average", "Treats all cells alike, so a small clue fades."],
  mixed: ["Mixed", "Goes halfway between the max and the average."],
  lp: ["Lp", "An average in which strong cells count for more."],
  stochastic: ["Stochastic", "Draws a cell by lot, favouring strong ones; shown is the mean draw."],
};
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export function render({ reply, image }, reading) {
  const { reduction: used, channels } = reply.head;
  const sides = reading.grids.map(({ rows }) => rows.length);
  const level = $("levels").firstChild ? Number(picked($("levels"))) : 0;
  const radio = (i) => html("input", { type: "radio", name: "level", value: i, checked: i === level });
  $("levels").replaceChildren(...sides.map((n, i) => html("label", {}, radio(i), `${n} × ${n}`)));

  const meaning = ([name, [title, sentence]]) => [
    html("dt", {}, title),
    html("dd", {}, sentence, name === used ? html("b", {}, " This model uses it.") : ""),
  ];
  $("meanings").replaceChildren(...Object.entries(REDUCTIONS).flatMap(meaning));
  $("cells-caption").textContent = `It looks for ${channels} patterns. Here is one: the brighter a cell, the stronger.`;
  $("moral").textContent =
    `The model pools every pattern in every grid, a pyramid from fine to coarse. So an object of any size becomes ` +
    `${(channels * sides.reduce((sum, n) => sum + n * n, 0)).toLocaleString("en")} numbers, from which it is judged.`;

  const photo = crop(image, reply.image, reading.region, 480);
  $("levels").onchange = () => renderGrid(photo, reading.cells, reading.grids[picked($("levels"))], used);
  $("levels").onchange();
}

function renderGrid(photo, cells, grid, used) {
  const [size, side] = [[cells[0].length, cells.length], grid.rows.length];
  const overRegion = [photo, heat(cells)].map((picture) => binned(picture, size, grid, point));
  const reductions = Object.entries(REDUCTIONS).map(([name, [title]]) => {
    const values = grid.reduced[name];
    const { element, mark } = binned(heat(values), [side, side], evenBins(side), point);
    const number = html("output", { "aria-label": title, "aria-live": name === used ? "polite" : "off" });
    const figure = html("figure", { class: name === used ? "used" : "" }, element, html("figcaption", {}, title, number));
    return { values, mark, number, figure };
  });
  let bin;

  function point([row, column]) {
    bin = [row, column];
    for (const { mark } of [...overRegion, ...reductions]) mark(bin);
    for (const { number, values } of reductions) number.value = values[row][column];
  }

  $("crop").replaceChildren(overRegion[0].element);
  $("cells").replaceChildren(overRegion[1].element);
  $("reductions").replaceChildren(...reductions.map(({ figure }) => figure));
  $("reductions").onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    point(bin.map((place, axis) => Math.max(0, Math.min(place + ARROWS[event.key][axis], side - 1))));
  };
  point(mostTelling(grid.reduced));
}

// Returns the bin on which the reductions differ most.
function mostTelling({ max, avg }) {
  const gaps = max.flatMap((row, i) => row.map((value, j) => value - avg[i][j]));
  const index = gaps.indexOf(Math.max(...gaps));
  return [Math.floor(index / max.length), index % max.length];
}
