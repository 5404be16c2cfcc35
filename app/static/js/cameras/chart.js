// Counts over time, drawn by uPlot: "in" above the axis, "out" below, and grey where nothing was seen.

import { $ } from "../dom.js";

const HEIGHT = 190;
const STEPS = [1, 10, 100, 1000, 10_000].flatMap((power) => [power, 2 * power, 5 * power]);

let plot = null;
let intervals = [];

// uPlot asks at each redraw, so the chart follows a change between light and dark.
const themed = (name) => () => getComputedStyle($("chart")).getPropertyValue(name);
const size = () => ({ width: $("chart").clientWidth, height: HEIGHT });
const clock = (seconds, parts) => new Date(1000 * seconds).toLocaleString([], { hour: "numeric", minute: "2-digit", ...parts });

// Intervals are cut where pictures stop, so each bar has a width of its own.
function bars(label, colour, share, more) {
  const disp = {
    x0: { unit: 1, values: () => intervals.map(({ start }) => start) },
    size: { unit: 1, values: () => intervals.map(({ start, end }) => share * (end - start)) },
  };
  const value = (_, count) => (count === null ? "–" : Math.abs(count));
  return { label, fill: themed(colour), width: 0, points: { show: false }, paths: uPlot.paths.bars({ disp }), value, ...more };
}

function timeTicks(_, ticks, __, ___, step) {
  return ticks.map((tick) => (step < 86_400 ? clock(tick) : new Date(1000 * tick).toLocaleDateString([], { weekday: "short" })));
}

function makePlot() {
  const axis = { stroke: themed("--quiet"), font: `11px ${getComputedStyle($("chart")).fontFamily}`, ticks: { show: false } };
  const options = {
    ...size(),
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: {
      x: { range: () => [intervals[0]?.start, intervals.at(-1)?.end] },
      y: { range: (_, low, high) => [1.1 * Math.min(low, -1), 1.1 * Math.max(high, 1)] },
      unseen: { range: [0, 1] },
    },
    axes: [
      { ...axis, size: 26, space: 70, grid: { show: false }, values: timeTicks },
      { ...axis, size: 36, incrs: STEPS, grid: { stroke: themed("--line"), width: 1 }, values: (_, ticks) => ticks.map(Math.abs) },
    ],
    series: [
      { label: "Time", value: (_, seconds) => (seconds === null ? "–" : clock(seconds, { weekday: "short" })) },
      bars("In", "--in", 0.85),
      bars("Out", "--out", 0.85),
      bars("No pictures", "--unseen", 1, { scale: "unseen", value: () => "" }),
    ],
  };
  new ResizeObserver(() => size().width && plot.setSize(size())).observe($("chart"));
  matchMedia("(prefers-color-scheme: dark)").onchange = () => plot.redraw(true, true);
  return new uPlot(options, [], $("chart"));
}

export function render(all) {
  intervals = all;
  plot ??= makePlot();
  plot.setData([
    intervals.map(({ start }) => start),
    intervals.map((each) => each.in),
    intervals.map(({ out }) => out && -out),
    intervals.map((each) => (each.in === null ? 1 : null)),
  ]);
}
