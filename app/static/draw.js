// Painting: boxes over the picture, and the grids that the head pooled.

const colourOf = (label) => getComputedStyle(document.documentElement).getPropertyValue(`--${label}`);
// A small picture is enlarged to this, so that its lines and labels stay sharp.
const LEAST_SIDE = 1280;

// `inside` is the "how it works" view: { proposals, step }, or null.
export function paint(canvas, image, size, detections, inside) {
  const zoom = Math.max(1, LEAST_SIDE / Math.max(image.width, image.height));
  canvas.width = Math.round(image.width * zoom);
  canvas.height = Math.round(image.height * zoom);
  const pen = canvas.getContext("2d");
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);

  const scale = canvas.width / size.width;
  const unit = canvas.width / Math.max(canvas.clientWidth, 420); // About one screen pixel.
  const outline = (box, colour, width, dashes = []) => {
    const [x1, y1, x2, y2] = box.map((value) => value * scale);
    Object.assign(pen, { strokeStyle: colour, lineWidth: width * unit });
    pen.setLineDash(dashes.map((length) => length * unit));
    pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
  };

  for (const box of inside?.proposals ?? []) outline(box, "#ffffff70", 1);
  const shown = inside?.step ? [inside.step.detection] : detections;
  if (inside?.step) outline(inside.step.region, "#ff6b9d", 2, [6, 4]);
  for (const { label, box } of shown.toReversed()) outline(corners(box), colourOf(label), 2);
  const taken = [];
  for (const { label, score, box } of shown) {
    tag(pen, `${label} ${score.toFixed(2)}`, corners(box).map((v) => v * scale), colourOf(label), unit, taken);
  }
}

export const corners = (box) => (Array.isArray(box) ? box : [box.x1, box.y1, box.x2, box.y2]);

// A tag goes above its box, or else below. Where better boxes' tags hold both places, it is left out.
function tag(pen, text, [left, top, , bottom], colour, unit, taken) {
  Object.assign(pen, { font: `${12 * unit}px system-ui, sans-serif`, textBaseline: "middle", fillStyle: colour });
  const [width, height] = [pen.measureText(text).width + 6 * unit, 16 * unit];
  const x = Math.max(0, Math.min(left - unit, pen.canvas.width - width));
  const isFree = (y) => !taken.some((t) => x < t.x + t.width && t.x < x + width && Math.abs(y - t.y) < height);
  const y = [Math.max(0, top - height), Math.min(bottom, pen.canvas.height - height)].find(isFree);
  if (y === undefined) return;
  taken.push({ x, y, width });
  pen.fillRect(x, y, width, height);
  pen.fillStyle = "#000";
  pen.fillText(text, x + 3 * unit, y + height / 2);
}

export function gridFigures(grids) {
  const values = grids.flat(2);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return grids.map((rows) => {
    const grid = Object.assign(document.createElement("div"), { className: "grid", role: "img" });
    grid.ariaLabel = rows.map((row) => row.join(", ")).join("; ");
    grid.style.gridTemplateColumns = `repeat(${rows.length}, 1fr)`;
    for (const value of rows.flat()) {
      const share = (value - low) / (high - low || 1);
      const cell = Object.assign(document.createElement("span"), { title: value });
      cell.style.background = `hsl(${270 + 140 * share} 85% ${16 + 52 * share}%)`;
      grid.append(cell);
    }
    const figure = document.createElement("figure");
    const textContent = `${rows.length} × ${rows.length}`;
    figure.append(grid, Object.assign(document.createElement("figcaption"), { textContent }));
    return figure;
  });
}
