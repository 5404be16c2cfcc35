// The pooling view: a row of the photo's objects, and either a primer or the chosen one's reading.

import { $, html } from "../dom.js";
import { colourOf, percent } from "../model.js";
import { corners } from "../photo/boxes.js";
import { crop } from "../pictures.js";
import { RAMP, binned, evenBins, heat } from "./figures.js";
import * as reading from "./reading.js";

const EXAMPLE = [[10, 30, 20, 5], [25, 90, 45, 10], [5, 60, 15, 20], [15, 35, 10, 0]];
const EXAMPLE_POOLED = [[90, 45], [60, 20]];

const thumbnails = new WeakMap();
let choose;
let lastChosen = null;

export function start(onChoose) {
  choose = onChoose;
  $("clear-choice").onclick = () => choose(null);
  $("pooling").style.setProperty("--ramp", RAMP.join());
  $("invitation").textContent = "Choose a photo, then click an object to see how the model looked at it.";
  const figure = (rows) => binned(heat(rows, { numbered: true }), [4, 4], evenBins(2, 2)).element;
  $("example").append(figure(EXAMPLE), "→", figure(EXAMPLE_POOLED));
}

export function render(shown, detections, chosen) {
  const { readings, detections: all } = shown.reply;
  const explained = readings?.length ? detections : [];
  const row = explained.map((detection) => thumbnail(shown, detection));
  // Putting the same elements back would take the keyboard's focus from them.
  const { children } = $("objects");
  if (row.length !== children.length || row.some((each, i) => each !== children[i])) $("objects").replaceChildren(...row);
  explained.forEach((detection, i) => (row[i].control.checked = detection === chosen));

  const own = readings?.[all.indexOf(chosen)];
  $("primer").hidden = Boolean(own);
  $("reading").hidden = $("clear-choice").hidden = !own;
  $("pooling-title").textContent = own ? `Inside the model: ${chosen.label}, ${percent(chosen.score)} sure` : "Inside the model";
  $("invitation").textContent = invitation(readings, detections);
  if (own && chosen !== lastChosen) reading.render(shown, own);
  lastChosen = chosen;
}

function invitation(readings, detections) {
  if (!readings) return "Stop the webcam to look into its last picture.";
  if (!detections.length) return "No object is shown. Try a lower score, or search for small objects.";
  if (!readings.length) return "This model does no pooling, so there is nothing to look into.";
  return "Click an object, here or in the photo, to see how the model looked at it.";
}

function thumbnail({ image, reply }, detection) {
  if (!thumbnails.has(detection)) {
    const title = `${detection.label} ${percent(detection.score)}`;
    const input = html("input", { type: "radio", name: "object", "aria-label": title, onchange: () => choose(detection) });
    const picture = crop(image, reply.image, corners(detection), 96);
    thumbnails.set(detection, html("label", { title, style: { "--colour": colourOf(detection.label) } }, input, picture));
  }
  return thumbnails.get(detection);
}
