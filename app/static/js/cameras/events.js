// The list of recent events. EventSource cannot send the API key, so the stream is read by hand.

import * as api from "../api.js";
import { $, html } from "../dom.js";
import { repeat } from "../tasks.js";

const KEPT = 30;
const RETRY_SECONDS = 2;

const duration = (seconds) => (seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`);

function sentence({ kind, place, label, track, direction, seconds, error }) {
  const who = `${label} ${track}`;
  const sentences = {
    crossed: `${who} crossed ${place}, going ${direction}`,
    entered: `${who} entered ${place}`,
    left: `${who} left ${place} after ${duration(seconds)}`,
    stayed: `${who} has been in ${place} for ${duration(seconds)}`,
    lost: `Camera lost: ${error}`,
    back: "Camera online",
  };
  return sentences[kind] ?? kind;
}

function add(event) {
  const when = new Date(event.time);
  const today = when.toDateString() === new Date().toDateString();
  const time = html("time", { datetime: event.time }, today ? when.toLocaleTimeString() : when.toLocaleString());
  const parts = [html("span", {}, sentence(event)), html("span", { class: "quiet" }, event.camera), time];
  $("events").prepend(html("li", { "data-mark": event.direction ?? event.kind }, ...parts));
  $("events").children[KEPT]?.remove();
  $("no-events").hidden = true;
}

// Each connection starts with the latest events, so the list starts afresh and misses none.
async function follow(signal) {
  const response = await api.call("events", { query: { recent: KEPT }, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  $("events").replaceChildren();
  $("no-events").hidden = false;
  let unfinished = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) add(JSON.parse(line.slice("data:".length)));
  }
}

// The view already says so when the service is away.
export const watch = (signal) => repeat(signal, RETRY_SECONDS, () => follow(signal).catch(() => {}));
