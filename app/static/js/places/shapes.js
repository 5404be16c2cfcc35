// How places look. Points are pixels of the frame, and `unit` is one pixel of the screen in those.

import { svg } from "../dom.js";

// Drawn from left to right, a line's "in" is downwards.
function arrow([[x1, y1], [x2, y2]], unit) {
  const turn = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
  const transform = `translate(${(x1 + x2) / 2} ${(y1 + y2) / 2}) scale(${unit}) rotate(${turn})`;
  const word = svg("text", { class: "in", transform: `translate(0 50) rotate(${-turn})` }, "in");
  return svg("g", { transform }, svg("path", { class: "arrow", d: "M-2 0V22H-9L0 36L9 22H2V0Z" }), word);
}

// A line's name stands behind it, and an area's in its middle.
function caption({ kind, name, points }, unit) {
  let [x, y] = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  if (kind === "line" && points.length === 2) {
    const [[x1, y1], [x2, y2]] = points;
    const away = unit / (Math.hypot(x2 - x1, y2 - y1) || 1);
    [x, y] = [x + (y2 - y1) * away * (12 + 4 * name.length), y - (x2 - x1) * away * 16];
  }
  return svg("text", { transform: `translate(${x} ${y}) scale(${unit})` }, kind === "ignore" ? "ignored" : name);
}

const handles = (points, unit) => points.map(([cx, cy]) => svg("circle", { cx, cy, r: 6 * unit }));

export function shape(place, unit) {
  const { kind, points } = place;
  if (!points.length) return "";
  const direction = kind === "line" && points.length === 2 ? arrow(points, unit) : "";
  const outline = svg(kind === "line" ? "polyline" : "polygon", { points: points.join(" ") });
  return svg("g", { "data-kind": kind }, outline, direction, ...handles(points, unit), caption(place, unit));
}

// A place that is still being drawn, as it would be with a point at the cursor.
export function draftShape(kind, points, cursor, unit) {
  const outline = svg("polyline", { points: [...points, cursor].join(" ") });
  const direction = kind === "line" && points.length && String(points[0]) !== String(cursor) ? arrow([points[0], cursor], unit) : "";
  const cross = svg("path", { class: "cross", d: "M-12 0H12M0-12V12", transform: `translate(${cursor}) scale(${unit})` });
  return svg("g", { "data-kind": kind, class: "draft" }, outline, direction, ...handles(points, unit), cross);
}
