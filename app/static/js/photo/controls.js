// What the user asks of a photo: boxes or blur, which classes, the least score, and tiles.

import { $, html, picked } from "../dom.js";
import { colourOf, model, percent } from "../model.js";

// The page asks for everything from this score up, and its slider filters without another call.
const LEAST_SCORE = 0.05;
const MOST_DETECTIONS = 500;
// A model with more classes than this gets switches only for those that the photo may hold.
const FEW_CLASSES = 8;

// Each style has its own switches: a class whose boxes were in the way must still be blurred.
const switchedOff = { boxes: new Set(), blur: new Set() };
const switches = new Map();

export const style = () => picked($("style"));
export const labels = () => model.classes.filter((label) => !switchedOff[style()].has(label));
const threshold = () => Number($("threshold").value);

export const isShown = ({ label, score }) => score >= threshold() && !switchedOff.boxes.has(label);

// The query for all that the controls can show.
export const searchQuery = () => ({ min_score: LEAST_SCORE, max_detections: MOST_DETECTIONS, tile: $("tile").checked });

// The query for just what they do show. Blurring keeps the service's own cautious search.
export function resultQuery() {
  const some = switchedOff[style()].size ? { labels: labels() } : {};
  return style() === "blur" ? { style: "blur", ...some } : { ...searchQuery(), min_score: threshold(), ...some };
}

export function start({ onFilter, onSearch }) {
  for (const label of model.classes) {
    const onchange = () => {
      switchedOff[style()][input.checked ? "delete" : "add"](label);
      (style() === "blur" ? onSearch : onFilter)();
    };
    const input = html("input", { type: "checkbox", role: "switch", onchange });
    const count = html("b", { class: "for-boxes" });
    const chip = html("label", { class: "switch chip", style: { "--on": colourOf(label) } }, input, label, count);
    switches.set(label, { chip, input, count });
    $("classes").append(chip);
  }
  $("threshold").value = model.threshold;
  $("threshold").oninput = onFilter;
  $("style").onchange = $("tile").onchange = onSearch;
}

export function render(detections) {
  $("photo-view").dataset.style = style();
  $("threshold-value").textContent = $("threshold").ariaValueText = percent(threshold());
  for (const [label, { chip, input, count }] of switches) {
    const own = detections.filter((each) => each.label === label);
    chip.hidden = switches.size > FEW_CLASSES && !own.length && style() === "boxes";
    input.checked = !switchedOff[style()].has(label);
    count.textContent = own.filter(({ score }) => score >= threshold()).length;
  }
}
