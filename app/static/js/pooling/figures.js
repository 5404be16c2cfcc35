// The pooling view's small pictures: strengths as colours, and a grid's bins over a region.

import { html, svg } from "../dom.js";

// From weak to strong it grows steadily lighter, so it reads without colour vision too.
export const RAMP = ["#1b1446", "#6b2a8a", "#cf4a6c", "#fb9b4b", "#fdf3ae"];

function colour(strength) {
  const place = (strength / 100) * (RAMP.length - 1);
  const below = Math.min(Math.floor(place), RAMP.length - 2);
  return `color-mix(in oklab, ${RAMP[below]}, ${RAMP[below + 1]} ${100 * (place - below)}%)`;
}

// Returns strengths from 0 to 100 as a table of colours.
export function heat(rows, { numbered = false } = {}) {
  const cells = rows.flat().map((strength) => {
    const style = { background: colour(strength), color: strength > 55 ? "#000" : "#fff" };
    return html("span", { "data-strength": strength, style }, numbered ? strength : "");
  });
  return html("div", { class: "heat", style: { "--columns": rows[0].length } }, ...cells);
}

// Neighbouring bins share a cell where the region does not divide evenly. The line halves it.
const borders = (spans) => spans.slice(1).map(([start], i) => (spans[i][1] + start) / 2);

export const evenBins = (side, size = 1) => {
  const spans = Array.from({ length: side }, (_, i) => [i * size, (i + 1) * size]);
  return { rows: spans, columns: spans };
};

// Returns the `picture` with a grid's bins over it. Their spans count its `width` by `height` cells.
export function binned(picture, [width, height], { rows, columns }, onPoint) {
  const [across, down] = [borders(columns), borders(rows)];
  const path = [...across.map((x) => `M${x} 0V${height}`), ...down.map((y) => `M0 ${y}H${width}`)].join("");
  const outline = svg("rect", { class: "outline" });
  const lines = svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" }, svg("path", { d: path }), outline);
  const element = html("div", { class: "binned", style: { "--aspect": width / height } }, picture, lines);
  element.onpointermove = element.onpointerdown = ({ clientX, clientY }) => {
    const frame = element.getBoundingClientRect();
    const [x, y] = [((clientX - frame.x) / frame.width) * width, ((clientY - frame.y) / frame.height) * height];
    onPoint?.([down.filter((border) => border < y).length, across.filter((border) => border < x).length]);
  };
  const mark = ([row, column]) => {
    const [[top, bottom], [left, right]] = [rows[row], columns[column]];
    const sides = { x: left, y: top, width: right - left, height: bottom - top };
    for (const pair of Object.entries(sides)) outline.setAttribute(...pair);
  };
  return { element, mark };
}
