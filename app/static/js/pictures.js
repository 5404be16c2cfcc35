// Putting pictures on canvases.

import { html } from "./dom.js";

const LONGEST_SIDE = 1920;

export async function decode(address) {
  const image = html("img", { src: address });
  await image.decode();
  return image;
}

// The canvas's parent learns the picture's shape, so that what is laid over it fits exactly.
export function paint(canvas, image) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height));
  [canvas.width, canvas.height] = [image.width, image.height].map((side) => Math.ceil(side * scale));
  const pen = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.parentElement.style.setProperty("--aspect", image.width / image.height);
}

// Returns a canvas with a box of the image. The box is in pixels of a picture of `size`.
export function crop(image, size, [x1, y1, x2, y2], longestSide) {
  const [width, height] = [x2 - x1, y2 - y1];
  const zoom = longestSide / Math.max(width, height);
  const canvas = html("canvas", { width: Math.ceil(width * zoom), height: Math.ceil(height * zoom) });
  const source = [x1, y1, width, height].map((value) => (value * image.width) / size.width);
  canvas.getContext("2d").drawImage(image, ...source, 0, 0, canvas.width, canvas.height);
  return canvas;
}
