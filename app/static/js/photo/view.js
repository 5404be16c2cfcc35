// The photo view: which photo is shown, and which of its objects is chosen.

import { $ } from "../dom.js";
import { onChoose, sample } from "../files.js";
import { model } from "../model.js";
import { paint } from "../pictures.js";
import * as pooling from "../pooling/view.js";
import { newestOnly, pause } from "../tasks.js";
import * as boxes from "./boxes.js";
import * as controls from "./controls.js";
import * as saving from "./saving.js";
import { glance, search } from "./search.js";
import { openWebcam } from "./webcam.js";

const run = newestOnly({ busy: $("stage"), alert: $("photo-error") });
let wanted = null; // The newest file, or the promise of it, which may not be shown yet.
let shown = null;
let chosen = null;
let live = false;

export function take(file) {
  wanted = file;
  setLive(false);
  run(async (signal) => {
    try {
      show(await search(await file, shown, signal), signal);
    } catch (error) {
      if (!signal.aborted) wanted = shown?.file;
      throw error;
    }
  });
}

function show(result, signal) {
  signal.throwIfAborted();
  shown = result;
  paint($("picture"), shown.blurred ?? shown.image);
  render();
}

function setLive(value) {
  live = value;
  $("webcam").ariaPressed = String(live);
  $("status").ariaLive = live ? "off" : "polite";
}

async function watchWebcam(signal) {
  let webcam;
  try {
    webcam = await openWebcam();
    while (!signal.aborted) {
      try {
        show(await glance(await webcam.take(), signal), signal);
        $("stage").ariaBusy = "false";
      } catch (error) {
        if (error.status !== 503) throw error;
        $("status").textContent = error.message;
        await pause(1);
      }
    }
  } finally {
    webcam?.close();
    if (!signal.aborted) setLive(false);
  }
}

function toggleWebcam() {
  if (live && shown) return take(shown.file);
  wanted = null;
  setLive(!live);
  run(live ? watchWebcam : async () => {});
}

function searchAgain() {
  render();
  if (!live) take(wanted ?? shown.file);
}

function choose(detection) {
  chosen = detection;
  render();
  // On a narrow screen the pooling view lies below the photo, out of sight.
  const isBelow = $("pooling").offsetTop > $("stage").offsetTop;
  if (isBelow) (chosen ? $("pooling") : $("stage")).scrollIntoView({ block: "nearest" });
}

function render() {
  if (!shown) return;
  const { file, reply, blurred } = shown;
  const blurring = controls.style() === "blur";
  const detections = blurring ? [] : reply.detections.filter(controls.isShown);
  if (!detections.includes(chosen)) chosen = null;

  $("hint").hidden = true;
  $("frame").hidden = $("results").hidden = false;
  // Until the picture in the chosen style has come, the one in the other must not pass for it.
  $("frame").classList.toggle("stale", blurring !== Boolean(blurred));
  const facts = [file.name, `${reply.image.width} × ${reply.image.height}`, `${Math.round(reply.timing_ms.detect)} ms`];
  if ($("status").textContent !== facts.join(" · ")) $("status").textContent = facts.join(" · ");
  $("warnings").textContent = reply.warnings.join(" ");
  controls.render(reply.detections);
  boxes.render(detections, reply.image, chosen);
  pooling.render(shown, detections, chosen);
  saving.render(shown);
}

export function start() {
  const names = model.classes.length > 6 ? [`${model.classes.length} kinds of object`] : model.classes;
  $("finds").textContent = `This model finds: ${names.join(", ")}.`;
  controls.start({ onFilter: render, onSearch: searchAgain });
  pooling.start(choose);
  boxes.onPick((detection) => choose(detection === chosen ? null : detection));
  onChoose($("choose"), $("file"), take);
  $("sample").onclick = () => take(sample());
  $("webcam").onclick = toggleWebcam;
  new ResizeObserver(render).observe($("boxes"));
}

export function enter(signal) {
  addEventListener("keydown", ({ key }) => key === "Escape" && chosen && choose(null), { signal });
  signal.addEventListener("abort", () => live && toggleWebcam());
}
