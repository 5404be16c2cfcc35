// Counts over time, drawn by uPlot: "in" above the axis, "out" below, and grey where nothing was seen.

import { $ } from "../dom.js";

const HEIGHT = 190;
const COUNT_STEPS = [1, 10, 100, 1000, 10_000].flatMap((power) => [power, 2 * power, 5 * power]);
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880].map((minutes) => 60 * minutes);

let plot = null;

// uPlot asks at each redraw, so the chart follows a change between light and dark.
const themed = (name) => () => getComputedStyle($("chart")).getPropertyValue(name);
const size = () => ({ width: $("chart").clientWidth, height: HEIGHT });
const clock = (seconds, parts) => new Date(1000 * seconds).toLocaleString([], { hour: "numeric", minute: "2-digit", ...parts });

// Steps, since intervals are cut where pictures stop, and uPlot's bars are all of one width.
function steps(label, colour, more) {
  const value = (self, count, _, index) => (index === null || self.data[3][index] ? "–" : Math.abs(count));
  return { label, fill: themed(colour), width: 0, points: { show: false }, paths: uPlot.paths.stepped({ align: 1 }), value, ...more };
}

function timeTicks(_, ticks, __, ___, step) {
  return ticks.map((tick) => (step < 86_400 ? clock(tick) : new Date(1000 * tick).toLocaleDateString([], { weekday: "short" })));
}

// The pointer names the interval that it is in, not the one that starts nearest.
const intervalAt = ({ data: [times] }, _, nearest, time) => Math.max(0, Math.min(nearest - (times[nearest] > time), times.length - 2));

function makePlot() {
  const axis = { stroke: themed("--quiet"), font: `11px ${getComputedStyle($("chart")).fontFamily}`, ticks: { show: false } };
  const options = {
    ...size(),
    cursor: { y: false, drag: { x: false }, points: { show: false }, dataIdx: intervalAt },
    scales: {
      y: { range: (_, low, high) => [-1.1, 1.1].map((way) => way * Math.max(-low, high, 1)) },
      unseen: { range: [0, 1] },
    },
    axes: [
      { ...axis, size: 26, space: 64, incrs: TIME_STEPS, grid: { show: false }, values: timeTicks },
      { ...axis, size: 36, space: 24, incrs: COUNT_STEPS, grid: { stroke: themed("--line"), width: 1 }, values: (_, ticks) => ticks.map(Math.abs) },
    ],
    series: [
      { label: "Time", value: (_, seconds) => (seconds === null ? "–" : clock(seconds, { weekday: "short" })) },
      steps("In", "--in"),
      steps("Out", "--out"),
      steps("No pictures", "--unseen", { scale: "unseen", value: () => "" }),
    ],
  };
  new ResizeObserver(() => size().width && plot.setSize(size())).observe($("chart"));
  matchMedia("(prefers-color-scheme: dark)").onchange = () => plot.redraw(true, true);
  return new uPlot(options, [], $("chart"));
}

export function render(intervals) {
  const points = [...intervals, ...intervals.slice(-1).map((last) => ({ ...last, start: last.end }))];
  plot ??= makePlot();
  plot.setData([
    points.map(({ start }) => start),
    points.map((each) => each.in ?? 0),
    points.map(({ out }) => -(out ?? 0)),
    points.map((each) => Number(each.in === null)),
  ]);
}
