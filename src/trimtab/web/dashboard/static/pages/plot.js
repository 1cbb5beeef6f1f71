// A metric's measurements against its limits. One that passed is a dot, and any other a cross.

import { h, svg } from "../dom.js";
import { badge } from "../parts.js";

const [WIDTH, HEIGHT] = [520, 190];
const [LEFT, RIGHT, TOP, BOTTOM] = [52, WIDTH - 16, 16, HEIGHT - 26];
const UNPLOTTED_SHOWN = 5;

const brief = (number) => `${Number(number.toPrecision(4))}`;
const clock = (timestamp) => new Date(timestamp).toLocaleTimeString("en-GB");

export function plot({ name, measurements, limits }) {
  const ended = measurements.filter((each) => each.finishedAt);
  const numbers = ended.flatMap((each) => each.numbers);
  const line = (each) =>
    h(
      "li",
      null,
      badge(each.phase === "Successful" ? "ready" : "warning", each.phase),
      each.message ?? each.value,
    );
  const unplotted = ended.filter((each) => !each.numbers.length).slice(-UNPLOTTED_SHOWN);
  return [
    numbers.length > 0 && chart(name, ended, limits, numbers),
    h("ul", { class: "pods" }, unplotted.map(line)),
    !ended.length && h("p", { class: "faint" }, "Nothing has been measured yet."),
  ];
}

// Round numbers that take in all of `values`.
function ticksFor(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = (most - least || Math.abs(most) || 1) / 8;
  const rough = (most - least + 2 * margin) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const first = Math.floor((least >= 0 ? Math.max(least - margin, 0) : least - margin) / step);
  const count = Math.ceil((most + margin) / step) - first + 1;
  return Array.from({ length: count }, (_, index) => (first + index) * step);
}

function chart(name, measurements, limits, numbers) {
  const ticks = ticksFor([...numbers, ...limits.map((each) => each.at)]);
  const y = (value) => BOTTOM - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (BOTTOM - TOP);
  const x = (index) => LEFT + ((index + 0.5) / measurements.length) * (RIGHT - LEFT);
  const rule = (value, style) => svg("path", { class: style, d: `M${LEFT} ${y(value)}H${RIGHT}` });
  const label = (at, value, anchor, words) =>
    svg("text", { x: at, y: value, "text-anchor": anchor }, words);
  const mark = (measurement, index) => (value) => {
    const tip = svg(
      "title",
      null,
      `${brief(value)}: ${measurement.phase} at ${clock(measurement.finishedAt)}`,
    );
    if (measurement.phase === "Successful")
      return svg("circle", { cx: x(index), cy: y(value), r: 4 }, tip);
    return svg(
      "path",
      { class: "miss", d: `M${x(index) - 5} ${y(value) - 5}l10 10m0-10l-10 10` },
      tip,
    );
  };
  const course = measurements.flatMap((each, index) =>
    each.numbers.length === 1 ? [`${x(index)},${y(each.numbers[0])}`] : [],
  );
  const last = measurements.length - 1;
  const bounds = limits.map((each) => each.label).join(", ");
  const words = `${name}: ${numbers.map(brief).join(", ")}; ${bounds}`;
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": words },
    ticks.map((tick) => [rule(tick, "rule"), label(LEFT - 8, y(tick) + 4, "end", brief(tick))]),
    limits.map((each) =>
      svg("g", { class: "limit" }, rule(each.at), label(RIGHT, y(each.at) - 6, "end", each.label)),
    ),
    svg("polyline", { points: course.join(" ") }),
    measurements.map((each, index) => each.numbers.map(mark(each, index))),
    [...new Set([0, last])].map((index) =>
      label(x(index), HEIGHT - 6, "middle", clock(measurements[index].finishedAt)),
    ),
  );
}
