// Drawing places on a frame, by pointer or by keyboard. A place is { kind, name, points }.

import { $, picked } from "../dom.js";
import { draftShape, shape } from "./shapes.js";

// In pixels of the screen: how near a point is grabbed, and an edge snapped to, and an arrow key's step.
const REACH = { mouse: 10, other: 22 };
const SNAP = 8;
const STEP = 12;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ADVICE = {
  line: "Click both ends of the line. Drag any point to move it.",
  zone: "Click the zone's corners in order, then the first one again.",
  ignore: "Click around something that is often mistaken for an object, then the first corner again.",
};

const board = $("sketch");
let size, places, listeners;
let draft = [];
let cursor = [0, 0];
let press = null; // While a pointer is down: where it began, and the point that it holds, if any.

const kind = () => picked($("tool"));
const unit = () => size[0] / (board.getBoundingClientRect().width || 1);
const near = (a, b, pixels) => Math.hypot(a[0] - b[0], a[1] - b[1]) <= pixels * unit();
const reach = ({ pointerType }) => REACH[pointerType] ?? REACH.other;

// `onAdd` gets a new place's kind and points, and `onMove` is called after a point was dragged.
export function open({ width, height }, ownPlaces, ownListeners) {
  [size, places, listeners] = [[width, height], ownPlaces, ownListeners];
  cursor = size.map((side) => Math.round(side / 2));
  board.setAttribute("viewBox", `0 0 ${width} ${height}`);
  cancel();
}

export function render() {
  if (!size) return;
  const scale = unit();
  board.replaceChildren(...places.map((place) => shape(place, scale)), draftShape(kind(), draft, cursor, scale));
  $("finish").disabled = draft.length < 3;
  $("cancel").disabled = !draft.length;
  if ($("advice").textContent !== ADVICE[kind()]) $("advice").textContent = ADVICE[kind()];
}

function cancel() {
  draft = [];
  render();
}

function finish() {
  if (draft.length < (kind() === "line" ? 2 : 3)) return;
  listeners.onAdd(kind(), draft);
  cancel();
}

function addPoint(pixels) {
  if (draft.length > 2 && near(cursor, draft[0], pixels)) return finish();
  if (!draft.length || !near(cursor, draft.at(-1), pixels / 2)) draft.push([...cursor]);
  if (kind() === "line") finish();
  render();
}

function follow({ clientX, clientY }) {
  const frame = board.getBoundingClientRect();
  const along = (offset, length, side) => (offset < SNAP ? 0 : offset > length - SNAP ? side : Math.round((offset / length) * side));
  cursor = [along(clientX - frame.x, frame.width, size[0]), along(clientY - frame.y, frame.height, size[1])];
}

board.onpointerdown = (event) => {
  if (event.button || !event.isPrimary) return;
  follow(event);
  board.setPointerCapture(event.pointerId);
  const held = draft.length ? null : places.flatMap(({ points }) => points).findLast((point) => near(point, cursor, reach(event)));
  press = { start: cursor, held, dragged: false };
};

board.onpointermove = (event) => {
  follow(event);
  if (press && !near(press.start, cursor, reach(event) / 2)) press.dragged = true;
  if (press?.dragged && press.held) Object.assign(press.held, cursor);
  else if (press?.dragged && !draft.length) draft.push(press.start);
  render();
};

board.onpointerup = board.onpointercancel = (event) => {
  if (press?.dragged && press.held) listeners.onMove();
  else if (press && event.type === "pointerup") addPoint(reach(event));
  press = null;
};

board.onkeydown = (event) => {
  const step = event.shiftKey ? 1 : Math.ceil(STEP * unit());
  const move = (way) => (cursor = cursor.map((value, axis) => Math.max(0, Math.min(value + step * way[axis], size[axis]))));
  const action = ARROWS[event.key] ? move : { " ": () => addPoint(0), Enter: finish, Escape: cancel }[event.key];
  if (!action) return;
  event.preventDefault();
  action(ARROWS[event.key]);
  render();
};

// The second click of a pair on a line's end has begun another line.
board.ondblclick = () => (draft.length === 1 ? cancel() : finish());
$("finish").onclick = finish;
$("tool").onchange = $("cancel").onclick = cancel;
new ResizeObserver(render).observe($("board-frame"));
