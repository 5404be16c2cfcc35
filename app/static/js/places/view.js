// The lines and zones view: a frame to draw on, and the text that the drawing comes to.

import * as api from "../api.js";
import { $, html } from "../dom.js";
import { onChoose, sample, upload } from "../files.js";
import { decode, paint } from "../pictures.js";
import { newestOnly } from "../tasks.js";
import * as list from "./list.js";
import * as sketch from "./sketch.js";

const runFrame = newestOnly({ busy: $("board"), alert: $("frame-error") });
const runWriting = newestOnly({ busy: $("written"), alert: $("places-error") });
// Each camera, and each size of uploaded frame, keeps its drawing while another is looked at.
const drawings = new Map();
let size = null;
let places = [];

function open({ key, title, image, frameSize, configured = [] }) {
  if (!drawings.has(key)) drawings.set(key, configured);
  [size, places] = [frameSize, drawings.get(key)];
  $("board-hint").hidden = true;
  $("board-frame").hidden = $("tools").hidden = $("keys").hidden = false;
  $("frame-status").textContent = `${title} · ${size.width} × ${size.height}`;
  paint($("backdrop"), image);
  sketch.open(size, places, { onAdd: add, onMove: render });
  render();
}

export function take(promised) {
  runFrame(async (signal) => {
    const file = await promised;
    const { image: frameSize, preview } = await upload("demo/preview", file, { signal });
    const image = await decode(preview);
    signal.throwIfAborted();
    open({ key: JSON.stringify(frameSize), title: file.name, image, frameSize });
  });
}

function takeCamera(name) {
  runFrame(async (signal) => {
    const jpeg = await api.blob(`cameras/${name}/picture`, { query: { style: "plain" }, signal });
    const camera = (await api.json("cameras", { signal })).find((each) => each.name === name);
    const image = await createImageBitmap(jpeg);
    signal.throwIfAborted();
    const of = (kind, entries) => entries.map(([own, numbers]) => ({ kind, name: own, points: list.pairs(numbers) }));
    const configured = [
      ...of("line", Object.entries(camera.lines)),
      ...of("zone", Object.entries(camera.zones)),
      ...of("ignore", camera.ignore.map((numbers) => ["", numbers])),
    ];
    open({ key: name, title: name, image, frameSize: camera.size, configured });
  });
}

function add(kind, points) {
  let number = 1;
  while (places.some(({ name }) => name === `${kind}${number}`)) number++;
  places.push({ kind, name: `${kind}${number}`, points });
  render();
}

function remove(place) {
  places.splice(places.indexOf(place), 1);
  render();
  $("sketch").focus({ preventScroll: true });
}

function render() {
  list.render(places, { onEdit: write, onRemove: remove });
  write();
}

// The service checks the places by the rules of counting itself, so what is offered will be accepted.
function write() {
  sketch.render();
  const flat = places.map((place) => ({ ...place, points: place.points.flat() }));
  runWriting(async (signal) => {
    let text = null;
    try {
      if (flat.length) text = await api.json("demo/places", { query: { ...size, places: JSON.stringify(flat) }, signal });
    } finally {
      if (!signal.aborted) $("written").hidden = !text;
    }
    for (const [id, own] of Object.entries(text ?? {})) $(id).textContent = own;
  });
}

export async function enter(signal) {
  // Without cameras, or without their list, there is still a frame to upload.
  const cameras = await api.json("cameras", { signal }).catch(() => []);
  if (signal.aborted) return;
  const button = ({ name }) => html("button", { onclick: () => takeCamera(name) }, `Camera ${name}`);
  $("camera-frames").replaceChildren(...cameras.map(button));
  const first = cameras.find(({ online }) => online);
  if (first && !size && $("board").ariaBusy === null) takeCamera(first.name);
}

onChoose($("choose-frame"), $("frame-file"), take);
$("sample-frame").onclick = () => take(sample());
