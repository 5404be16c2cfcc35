// A place's counts over a period: totals, a chart and the CSV.

import * as api from "../api.js";
import { $, html, offer } from "../dom.js";
import { save } from "../exports.js";
import { newestOnly, repeat } from "../tasks.js";
import * as chart from "./chart.js";

const REFRESH_SECONDS = 5;
const PERIODS = new Map([
  ["5 minutes", { seconds: 300, every: 10 }],
  ["Hour", { seconds: 3600, every: 60 }],
  ["Day", { seconds: 86_400, every: 1800 }],
  ["Week", { seconds: 604_800, every: 14_400 }],
]);

const run = newestOnly({ busy: $("counts"), alert: $("counts-error") });
const runSaving = newestOnly({ busy: $("save-csv"), alert: $("counts-error") });
let cameras = [];

const camera = () => cameras.find(({ name }) => name === $("count-camera").value);
const asOptions = (names) => names.map((name) => [name, name]);
const sum = (rows, column) => rows.reduce((total, row) => total + row[column], 0);

export function offerCameras(all) {
  cameras = all;
  offer($("count-camera"), asOptions(cameras.map(({ name }) => name)));
  if (!cameras.length) return;
  const places = Object.keys({ ...camera().lines, ...camera().zones });
  offer($("count-place"), asOptions(places));
  offer($("count-label"), [["", "All"], ...asOptions(camera().labels)]);
  offer($("count-period"), asOptions([...PERIODS.keys()]));
  $("no-places").hidden = places.length > 0;
  $("chart").hidden = $("totals").hidden = $("save-csv").disabled = !places.length;
}

function ask(format, signal) {
  const { seconds, every } = PERIODS.get($("count-period").value);
  const from = Math.ceil((Date.now() / 1000 - seconds) / every) * every;
  return api.call(`cameras/${camera().name}/counts`, { query: { from, every, format }, signal });
}

// Sums the classes. An interval without pictures keeps null for its counts.
function byInterval(rows) {
  const groups = new Map(rows.map(({ start }) => [start, []]));
  for (const row of rows) groups.get(row.start).push(row);
  return [...groups.values()].map((group) => {
    const [start, end] = [group[0].start, group[0].end].map((time) => Date.parse(time) / 1000);
    const seen = group.some((row) => row.in !== null);
    return { start, end, in: seen ? sum(group, "in") : null, out: seen ? sum(group, "out") : null };
  });
}

function renderTotals(rows, isZone) {
  const left = sum(rows, "out");
  const stay = rows.reduce((total, row) => total + row.mean_seconds * row.out, 0) / left;
  const totals = [["in", isZone ? "Entered" : "In", sum(rows, "in")], ["out", isZone ? "Left" : "Out", left]];
  if (isZone) totals.push(["stay", "Mean stay", left ? `${stay.toFixed(1)} s` : "–"]);
  const total = ([mark, title, value]) => html("div", { "data-mark": mark }, html("dt", {}, title), html("dd", {}, value));
  $("totals").replaceChildren(...totals.map(total));
}

async function update(signal) {
  const [place, label] = [$("count-place").value, $("count-label").value];
  if (!camera() || !place) return;
  const all = await (await ask("json", signal)).json();
  const rows = all.filter((row) => row.place === place && (!label || row.label === label));
  renderTotals(rows, Object.hasOwn(camera().zones, place));
  chart.render(byInterval(rows));
}

export const watch = (signal) => repeat(signal, REFRESH_SECONDS, () => run(update, { quietly: $("totals").hasChildNodes() }));

$("count-choices").onchange = () => {
  offerCameras(cameras);
  run(update);
};

$("save-csv").onclick = () => {
  const name = `${camera().name}-counts.csv`;
  runSaving(async (signal) => void save(await (await ask("csv", signal)).blob(), name));
};
