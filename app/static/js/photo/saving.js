// Taking a result away: the full-size picture, the boxes as JSON, or the command that gives them.

import * as api from "../api.js";
import { $ } from "../dom.js";
import { save } from "../exports.js";
import { storedKey } from "../key.js";
import { newestOnly } from "../tasks.js";
import * as controls from "./controls.js";

const run = newestOnly({ busy: $("saving"), alert: $("photo-error") });

const stem = (file) => file.name.replace(/\.[^.]*$/, "");
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// The service draws it: a browser holds only a preview, and cannot read every format.
function savePicture({ file }) {
  const [query, name] = [controls.resultQuery(), `${stem(file)}-${controls.style()}.jpg`];
  run(async (signal) => void save(await api.blob("detect/image", { query, body: file, signal }), name));
}

function saveJson({ file, reply: { image, model, detections, warnings, timing_ms } }) {
  const reply = { image, model, detections: detections.filter(controls.isShown), warnings, timing_ms };
  save(new Blob([JSON.stringify(reply, null, 2)], { type: "application/json" }), `${stem(file)}.json`);
}

function curl({ file }) {
  const blurring = controls.style() === "blur";
  return [
    "curl",
    ...(storedKey() ? ['-H "X-API-Key: $STREETPOOL_API_KEY"'] : []),
    `--data-binary ${quoted(`@./${file.name}`)}`,
    quoted(api.address(blurring ? "detect/image" : "detect", controls.resultQuery())),
    ...(blurring ? ["-o blurred.jpg"] : []),
  ].join(" ");
}

export function render(shown) {
  // To the service, no classes would mean all of them.
  const nothing = !controls.labels().length;
  $("save-picture").disabled = nothing;
  $("curl").textContent = nothing ? "# Switch a class on." : curl(shown);
  $("save-picture").onclick = () => savePicture(shown);
  $("save-json").onclick = () => saveJson(shown);
}
