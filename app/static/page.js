// The page's state and controls. Text from files and replies is only ever set as textContent.

import * as api from "./api.js";
import { corners, gridFigures, paint } from "./draw.js";
import { openWebcam } from "./webcam.js";

const $ = (id) => document.getElementById(id);

let shown = null; // { file, image, reply, milliseconds, explanation }
let turn = 0; // Each new photo or webcam run takes a turn, and older ones drop their results.
let live = false;
let retry = null; // What a missing API key interrupted.

const threshold = () => Number($("threshold").value);
const kept = () => shown.reply.detections.filter(({ score }) => score >= threshold());
const steps = () => shown.explanation?.steps.filter(({ detection }) => detection.score >= threshold()) ?? [];

function render() {
  $("threshold-value").textContent = threshold().toFixed(2);
  $("hint").hidden = Boolean(shown);
  $("picture").hidden = $("results").hidden = !shown;
  if (!shown) return void ($("status").textContent = "");

  const { file, image, reply, milliseconds, explanation } = shown;
  for (const label of ["pedestrian", "car"]) {
    $(`count-${label}`).textContent = kept().filter((each) => each.label === label).length;
  }
  $("status").ariaLive = live ? "off" : "polite";
  $("status").textContent = [
    file.name,
    `${reply.image.width} × ${reply.image.height}`,
    `${Math.round(reply.timing_ms.detect)} ms in the model, ${Math.round(milliseconds)} ms in all`,
    ...reply.warnings,
  ].join(" · ");
  $("curl").textContent = api.curl(file.name, threshold(), !$("key-form").hidden);
  $("how").hidden = !explanation;
  const inside = explanation && $("how").open ? { proposals: explanation.proposals, step: renderStep() } : null;
  paint($("picture"), image, reply.image, kept(), inside);
}

function renderStep() {
  const chosen = Math.max(0, Math.min($("chosen").selectedIndex, steps().length - 1));
  $("chosen").replaceChildren(
    ...steps().map(({ detection }, i) => new Option(`${i + 1}. ${detection.label} ${detection.score.toFixed(2)}`)),
  );
  $("chosen").selectedIndex = chosen;
  const step = steps()[chosen];
  $("proposal-count").textContent = shown.explanation.proposals.length;
  $("grids").replaceChildren(...gridFigures(step?.grids ?? []));
  $("story").textContent = step
    ? `The dashed region was pooled from the map with ${step.stride}-pixel cells into these grids, shown as the ` +
      `mean of their channels: brighter is higher. From them the head took the proposal's score of ` +
      `${step.proposal_score.toFixed(2)} to ${step.detection.score.toFixed(2)}.`
    : "No box reaches the least score. Lower it to look inside one.";
  return step;
}

// Runs a task as the newest turn. The task asks `current()` whether it still is.
async function begin(task, isLive = false) {
  const own = ++turn;
  const current = () => own === turn;
  const setLive = (value) => ($("webcam").ariaPressed = String((live = value)));
  setLive(isLive);
  $("error").hidden = true;
  $("stage").ariaBusy = String(!isLive);
  try {
    await task(current);
  } catch (error) {
    if (!current()) return;
    shown = null;
    render();
    Object.assign($("error"), { textContent: error.message, hidden: false });
    if (error.status === 401) {
      $("error").textContent = $("key").value ? "That API key is wrong." : "Enter the API key first.";
      retry = () => begin(task, isLive);
      $("key-form").hidden = false;
      $("key").focus();
    }
  } finally {
    if (current()) {
      setLive(false);
      $("stage").ariaBusy = "false";
    }
  }
}

async function timedDetect(file) {
  const began = performance.now();
  const reply = await api.detect(file, $("key").value);
  return { file, reply, milliseconds: performance.now() - began };
}

function showPhoto(photo) {
  return begin(async (current) => {
    $("status").textContent = "Looking…";
    const found = await timedDetect(await photo);
    const explanation = await api.explain(found.file, $("key").value);
    const image = Object.assign(new Image(), { src: explanation.preview });
    await image.decode();
    if (!current()) return;
    shown = { ...found, image, explanation };
    $("chosen").selectedIndex = -1;
    render();
  });
}

async function watchWebcam(current) {
  const webcam = await openWebcam();
  try {
    while (current()) {
      const { image, file } = await webcam.take();
      try {
        const found = await timedDetect(file);
        if (current()) shown = { ...found, image };
        render();
      } catch (error) {
        if (error.status !== 503) throw error;
        $("status").textContent = error.message;
        await new Promise((resolve) => setTimeout(resolve, 1000));
      }
    }
  } finally {
    webcam.close();
  }
}

function chooseAt({ offsetX, offsetY }) {
  const scale = shown.reply.image.width / $("picture").clientWidth;
  const [x, y] = [offsetX * scale, offsetY * scale];
  const areas = steps().map(({ detection }) => {
    const [x1, y1, x2, y2] = corners(detection.box);
    return x1 <= x && x <= x2 && y1 <= y && y <= y2 ? (x2 - x1) * (y2 - y1) : Infinity;
  });
  if (!areas.some(Number.isFinite)) return;
  $("how").open = true;
  renderStep();
  $("chosen").selectedIndex = areas.indexOf(Math.min(...areas));
  render();
}

function download(blob, suffix) {
  const href = URL.createObjectURL(blob);
  const name = shown.file.name.replace(/\.[^.]*$/, "") + suffix;
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

function takeFirst(files) {
  if (files.length) showPhoto(files[0]);
}

$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  takeFirst($("file").files);
  $("file").value = "";
};
$("sample").onclick = () => showPhoto(api.sample());
$("webcam").onclick = () => (live ? begin(() => shown && showPhoto(shown.file)) : begin(watchWebcam, true));
$("threshold").oninput = $("chosen").onchange = $("how").ontoggle = window.onresize = render;
$("picture").onclick = chooseAt;
$("save-picture").onclick = () => $("picture").toBlob((blob) => download(blob, "-boxes.png"));
$("save-json").onclick = () => {
  const text = JSON.stringify({ ...shown.reply, detections: kept() }, null, 2);
  download(new Blob([text], { type: "application/json" }), ".json");
};
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  if (retry) retry();
  else $("status").textContent = "The key will go with each photo.";
  retry = null;
};
document.onpaste = (event) => takeFirst(event.clipboardData.files);
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  takeFirst(event.dataTransfer.files);
};

begin(async () => {
  const { threshold: usual, needs_key: needsKey } = await api.config();
  $("threshold").value = usual;
  $("key-form").hidden = !needsKey;
  render();
});
