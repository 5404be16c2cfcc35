// A card for each camera, with its live picture and its state.

import * as api from "../api.js";
import { $, html } from "../dom.js";
import { paint } from "../pictures.js";
import { pause, repeat } from "../tasks.js";

// Cameras take turns, so a wall of many costs the service no more than one does.
const PICTURE_SECONDS = 0.15;

const cards = new Map();
// Asking more often than the cameras deliver would only bring the same pictures again.
let turnSeconds = PICTURE_SECONDS;

function makeCard(name) {
  const canvas = html("canvas", { role: "img", "aria-label": `The live picture of ${name}, with its tracks` });
  const state = html("span", { class: "state" });
  const [pace, inside, error] = ["quiet", "inside", "quiet"].map((kind) => html("p", { class: kind }));
  const heading = html("div", { class: "row" }, html("h2", {}, name), state, pace);
  const stage = html("div", { class: "stage" }, html("div", { class: "frame" }, canvas));
  return { element: html("article", { class: "card camera" }, heading, stage, inside, error), canvas, state, pace, inside, error };
}

function setState(card, state) {
  card.element.dataset.state = card.state.textContent = state;
}

function occupants([zone, counts]) {
  const present = Object.entries(counts).filter(([, count]) => count);
  return `In ${zone}: ${present.map(([label, count]) => `${count} × ${label}`).join(", ") || "empty"}`;
}

export function render(cameras) {
  if (cameras.map(({ name }) => name).join() !== [...cards.keys()].join()) {
    cards.clear();
    for (const { name } of cameras) cards.set(name, makeCard(name));
    $("wall").replaceChildren(...[...cards.values()].map(({ element }) => element));
  }
  turnSeconds = Math.max(PICTURE_SECONDS, 1 / cameras.reduce((sum, { fps }) => sum + fps, 1));
  for (const { name, online, fps, lag_seconds: lag, error, inside } of cameras) {
    const card = cards.get(name);
    setState(card, online ? "Live" : error ? "Offline" : "Connecting");
    card.pace.textContent = online ? `${fps.toFixed(1)} frames a second · ${(lag ?? 0).toFixed(1)} s behind` : "";
    card.inside.textContent = Object.entries(inside).map(occupants).join(" · ");
    card.error.textContent = online ? "" : (error ?? "");
  }
}

// Without the service, an old picture must not go on looking live.
export function markUnknown() {
  for (const card of cards.values()) {
    setState(card, "Unknown");
    card.pace.textContent = card.inside.textContent = "";
  }
}

async function refresh(name, canvas, signal) {
  const jpeg = await api.blob(`cameras/${name}/picture`, { query: { style: "tracks" }, signal });
  const image = await createImageBitmap(jpeg);
  if (!signal.aborted) paint(canvas, image);
  image.close();
}

export function watch(signal) {
  repeat(signal, 0, async () => {
    const live = [...cards].filter(([, { element }]) => element.dataset.state === "Live");
    if (!live.length) await pause(PICTURE_SECONDS);
    for (const [name, { canvas }] of live) {
      // The camera's state will soon say why a picture failed.
      await Promise.allSettled([refresh(name, canvas, signal), pause(turnSeconds)]);
    }
  });
}
