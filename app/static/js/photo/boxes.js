// The boxes and tags that lie over the photo.

import { $, html } from "../dom.js";
import { colourOf, percent } from "../model.js";
import { placeTags, spotsBy } from "./tags.js";

const TAG_HEIGHT = 18;
const TAG_PADDING = 3;
// A finger may miss a small box by this many pixels.
const REACH = 16;

const ruler = html("canvas").getContext("2d");
let drawn = [];

export const corners = ({ box }) => [box.x1, box.y1, box.x2, box.y2];

const measure = (text) => [ruler.measureText(text).width + 2 * TAG_PADDING, TAG_HEIGHT];
const placed = ([x1, y1, x2, y2]) => ({ left: `${x1}px`, top: `${y1}px`, width: `${x2 - x1}px`, height: `${y2 - y1}px` });

export function render(detections, size, chosen) {
  const { width, height } = $("boxes").getBoundingClientRect();
  const { fontWeight, fontSize, fontFamily } = getComputedStyle($("boxes"));
  ruler.font = `${fontWeight} ${fontSize} ${fontFamily}`;
  const items = detections.map((detection) => ({
    detection,
    box: corners(detection).map((value) => (value * width) / size.width),
    full: `${detection.label} ${percent(detection.score)}`,
    shorter: [percent(detection.score), percent(detection.score).slice(0, -1)],
  }));
  const tags = placeTags(items, [width, height], measure);
  drawn = items.map(({ detection, box, full }, i) => {
    const fullSpot = tags[i]?.text === full ? tags[i].spot : spotsBy(box, measure(full), [width, height])[0];
    const element = html(
      "div",
      { class: detection === chosen ? "chosen" : "", style: { "--colour": colourOf(detection.label) } },
      html("div", { class: "box", style: placed(box) }),
      tags[i] ? html("div", { class: "tag", style: placed(tags[i].spot) }, tags[i].text) : "",
      html("div", { class: "tag full", style: placed(fullSpot) }, full),
    );
    return { detection, box, element };
  });
  $("boxes").replaceChildren(...drawn.map(({ element }) => element).reverse());
}

// Returns the smallest box under the pointer, or else the nearest within reach.
function under({ clientX, clientY }) {
  const frame = $("boxes").getBoundingClientRect();
  const [x, y] = [clientX - frame.x, clientY - frame.y];
  const distance = ({ box: [x1, y1, x2, y2] }) => Math.max(0, x1 - x, x - x2, y1 - y, y - y2);
  const area = ({ box: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);
  return drawn.filter((each) => distance(each) <= REACH).sort((a, b) => distance(a) - distance(b) || area(a) - area(b))[0];
}

export function onPick(pick) {
  const point = (at) => drawn.forEach((each) => each.element.classList.toggle("pointed", each === at));
  $("boxes").onclick = (event) => pick(under(event)?.detection);
  $("boxes").onpointermove = (event) => point(under(event));
  $("boxes").onpointerleave = () => point(null);
}
