// The cameras view. It asks the service for nothing while nobody can see it.

import * as api from "../api.js";
import { $ } from "../dom.js";
import { newestOnly, repeat } from "../tasks.js";
import * as counts from "./counts.js";
import * as events from "./events.js";
import * as wall from "./wall.js";

const STATE_SECONDS = 2;

const run = newestOnly({ busy: $("cameras-view"), alert: $("cameras-error") });
let known = false;

export function enter(signal) {
  let watching = false;

  async function update(newest) {
    const cameras = await api.json("cameras", { signal: newest }).catch((error) => {
      if (!newest.aborted) wall.markUnknown();
      throw error;
    });
    known = true;
    $("no-cameras").hidden = cameras.length > 0;
    $("wall").hidden = $("records").hidden = !cameras.length;
    wall.render(cameras);
    counts.offerCameras(cameras);
    if (watching || !cameras.length) return;
    watching = true;
    for (const part of [wall, counts, events]) part.watch(signal);
  }

  repeat(signal, STATE_SECONDS, () => run(update, { quietly: known }));
}
