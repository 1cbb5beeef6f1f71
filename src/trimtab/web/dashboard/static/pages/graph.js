// The dependency graph. The server folds it and gives each box a column and a row.

import { h, svg } from "../dom.js";
import { choice } from "../filters.js";
import { colourOf, counted, empty, icon, nameOf, unread, wordFor } from "../parts.js";
import { addressWith, pageOf, parameter } from "../place.js";

const [WIDTH, HEIGHT] = [196, 50];
const [COLUMN, ROW, MARGIN] = [WIDTH + 48, HEIGHT + 14, 18];
const NAME_LENGTH = 20;
const PADDING = 52;
// Below this the names cannot be read, so it scrolls instead.
const SMALLEST_SCALE = 0.72;

const left = (box) => MARGIN + box.column * COLUMN;
const top = (box) => MARGIN + box.row * ROW;
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

export function graph({ boxes, lines, count, namespaces, focus, unread: hidden }) {
  const folded = boxes.reduce((sum, box) => sum + (box.count ?? 0), 0);
  const summary =
    counted(count, "object") + (folded ? `, ${folded.toLocaleString("en")} of them folded` : "");
  return [
    h(
      "div",
      { class: "title" },
      h("h1", null, focus ? `Around ${nameOf(focus)}` : "Graph"),
      legend(),
    ),
    unread(hidden),
    h(
      "div",
      { class: "filters", "data-key": "filters" },
      focus
        ? h("a", { class: "button", href: "/graph" }, "Show everything")
        : choice("namespace", "All namespaces", namespaces),
      parameter("open") &&
        h("a", { class: "button", href: addressWith({ open: "" }) }, "Fold again"),
      h("span", { class: "faint" }, summary),
    ),
    boxes.length ? drawing(boxes, lines) : empty("There is nothing to draw."),
  ];
}

function legend() {
  const sample = (style, words) =>
    h(
      "span",
      null,
      svg(
        "svg",
        { width: 34, height: 10, "aria-hidden": "true" },
        svg("path", { class: `line ${style}`, d: "M0 5H34" }),
      ),
      words,
    );
  return h(
    "div",
    { class: "legend" },
    sample("", "is needed by"),
    sample("delivers", "delivers"),
    sample("blocks", "blocking path"),
  );
}

function drawing(boxes, lines) {
  const byKey = new Map(boxes.map((box) => [box.key, box]));
  const width = Math.max(...boxes.map(left)) + WIDTH + MARGIN;
  const height = Math.max(...boxes.map(top)) + HEIGHT + MARGIN;
  const room = document.getElementById("main").clientWidth - PADDING;
  const scale = Math.max(Math.min(room / width, 1), SMALLEST_SCALE);
  const size = { width: width * scale, height: height * scale, viewBox: `0 0 ${width} ${height}` };
  const head = (id) =>
    svg(
      "marker",
      {
        id,
        viewBox: "0 0 8 8",
        refX: 7,
        refY: 4,
        markerWidth: 9,
        markerHeight: 9,
        markerUnits: "userSpaceOnUse",
        orient: "auto",
      },
      svg("path", { d: "M0 0L8 4L0 8z" }),
    );
  const ordered = lines.toSorted((one, other) => one.blocks - other.blocks);
  const onPath = new Set(
    lines.filter((line) => line.blocks).flatMap((line) => [line.start, line.end]),
  );
  return h(
    "div",
    { class: "card scrolls", "data-key": "drawing" },
    svg(
      "svg",
      { class: "graph", ...size, role: "group", "aria-label": "Dependency graph" },
      svg("defs", null, head("head"), head("blocking-head")),
      svg(
        "g",
        { "aria-hidden": "true" },
        ordered.map((line) => curve(line, byKey.get(line.start), byKey.get(line.end))),
      ),
      boxes.map((box) => node(box, onPath.has(box.key))),
    ),
  );
}

// Past other columns it runs below the row that it starts in, where there is no box.
function curve({ delivers, blocks }, start, end) {
  const points = [[left(start) + WIDTH, top(start) + HEIGHT / 2]];
  if (end.column - start.column !== 1) {
    const between = top(start) + HEIGHT + (ROW - HEIGHT) / 2;
    points.push([left(start) + COLUMN, between], [left(end) - COLUMN + WIDTH, between]);
  }
  points.push([left(end) - 1, top(end) + HEIGHT / 2]);
  const bend = ([x, y], index) => {
    const [fromX, fromY] = points[index];
    return `C${(fromX + x) / 2} ${fromY} ${(fromX + x) / 2} ${y} ${x} ${y}`;
  };
  return svg("path", {
    class: `line ${blocks ? "blocks" : delivers ? "delivers" : ""}`,
    d: `M${points[0].join(" ")}${points.slice(1).map(bend).join("")}`,
    "marker-end": `url(#${blocks ? "blocking-head" : "head"})`,
  });
}

function node(box, isOnPath) {
  const [x, y, word] = [left(box), top(box), wordFor(box.state)];
  const opened = [parameter("open"), box.key].filter(Boolean).join(",");
  const [title, subtitle, address, tip] = box.count
    ? [
        `${box.count.toLocaleString("en")} × ${word}`,
        `${box.kind} · unfold`,
        addressWith({ open: opened }),
        `${box.names.join(", ")}…`,
      ]
    : [box.name, `${box.kind} · ${word}`, box.id && pageOf(box), `${nameOf(box)}\n${box.detail}`];
  const words = `${title}, ${subtitle}${isOnPath ? ", on the blocking path" : ""}`;
  const frame = (shift) =>
    svg("rect", { x: x + shift, y: y + shift, width: WIDTH, height: HEIGHT, rx: 7 });
  return svg(
    "a",
    {
      class: `node ${colourOf(box.state)}`,
      href: address,
      "aria-label": words,
      "data-key": box.key,
    },
    svg("title", null, tip),
    box.count && frame(4),
    frame(0),
    icon(box.state, { x: x + 10, y: y + 9 }),
    svg("text", { class: "name", x: x + 32, y: y + 22 }, cut(title, NAME_LENGTH)),
    svg("text", { x: x + 11, y: y + 40 }, cut(subtitle, 31)),
  );
}
