// Starts the page, and shows the view that the address names.

import * as api from "./api.js";
import * as cameras from "./cameras/view.js";
import { $ } from "./dom.js";
import { enableCopying } from "./exports.js";
import { onDropOrPaste } from "./files.js";
import { loadModel, model } from "./model.js";
import * as photo from "./photo/view.js";
import * as places from "./places/view.js";

const VIEWS = new Map(Object.entries({ photo, cameras, places }));
let visit;

const currentName = () => [...VIEWS.keys()].find((name) => location.hash === `#${name}`) ?? "photo";

// A view's `enter` gets a signal that aborts when nobody can see the view any more.
function showView() {
  const current = currentName();
  for (const name of VIEWS.keys()) $(`${name}-view`).hidden = name !== current;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  visit?.abort();
  visit = new AbortController();
  if (!document.hidden) VIEWS.get(current).enter(visit.signal);
}

try {
  await loadModel();
  $("model").textContent = `Model ${model.name}, on ${model.device.toUpperCase()}`;
  photo.start();
  enableCopying();
  onDropOrPaste((file) => {
    if (currentName() === "cameras") location.hash = "photo";
    VIEWS.get(currentName()).take(file);
  });
  addEventListener("hashchange", showView);
  document.addEventListener("visibilitychange", showView);
  showView();
  await api.call("demo/key");
} catch (error) {
  $("start-error").textContent = error.message;
}
