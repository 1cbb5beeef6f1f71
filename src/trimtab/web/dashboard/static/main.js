// The frame around the pages: who is looking, which page, and the stream that keeps it current.

import { allowActions } from "./actions.js";
import { LOST, RETRY_MS, ask, follow, keepKey } from "./api.js";
import { cause } from "./causes.js";
import { h, show } from "./dom.js";
import { door } from "./pages/door.js";
import { fleet } from "./pages/fleet.js";
import { graph } from "./pages/graph.js";
import { managed, rollouts } from "./pages/lists.js";
import { object } from "./pages/object.js";
import { overview } from "./pages/overview.js";
import { badge, empty, sentence } from "./parts.js";
import { addressWith, go, parameter } from "./place.js";

// Each with the parameters that the server needs. The others only change what is drawn.
const PAGES = {
  "/": { title: "Overview", view: "overview", draw: overview },
  "/graph": { title: "Graph", view: "graph", draw: graph, asks: ["focus", "namespace", "open"] },
  "/rollouts": { title: "Rollouts", view: "rollouts", draw: rollouts },
  "/managed": { title: "Managed", view: "managed", draw: managed },
  "/fleet": { title: "Fleet", view: "fleet", draw: fleet },
};
const OBJECTS = "/objects/";
const CLOCK_MS = 20000;

const [top, banner, main] = ["top", "banner", "main"].map((id) => document.getElementById(id));
let session = {};
// What is being followed, and the last that was heard of it.
let live = {};

function wanted() {
  const path = location.pathname;
  if (path.startsWith(OBJECTS)) {
    const id = decodeURIComponent(path.slice(OBJECTS.length));
    return { title: id.split("/").at(-1), view: "object", draw: object, query: { id } };
  }
  const page = PAGES[path];
  return {
    ...page,
    query: Object.fromEntries((page.asks ?? []).map((name) => [name, parameter(name)])),
  };
}

function route() {
  if (!session.viewer) return;
  const page = wanted();
  const stream = `views/${page.view}?${new URLSearchParams({ ...page.query, watch: "" })}`;
  const isSamePage = live.path === location.pathname;
  // A browser has few connections for a host, so a tab in the background gives its own back.
  if (live.stream !== stream || document.hidden) {
    live.stop?.abort();
    const kept = isSamePage ? live : {};
    live = { ...kept, page, path: location.pathname, stream: null, stop: new AbortController() };
    if (!document.hidden || !isSamePage) {
      live.stream = stream;
      follow(stream, live.stop.signal, heard);
    }
  }
  document.title = `${page.title} · Trimtab`;
  if (!isSamePage) main.replaceChildren();
  draw();
  if (!isSamePage && document.activeElement !== document.body) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
}

function heard({ data, problem, outage }) {
  if (problem?.code === "dashboard-sign-in") return start(problem.message);
  Object.assign(live, { outage }, outage === LOST ? {} : { data, problem });
  draw();
}

function draw() {
  const { page, data, problem, outage } = live;
  drawTop();
  show(
    banner,
    outage &&
      h("p", null, badge("warning", "Not live"), `${sentence(outage.message)}. Reconnecting.`),
  );
  if (problem) show(main, h("h1", null, page.title), cause(problem));
  else show(main, data ? page.draw(data) : empty("Reading the cluster…"));
}

function drawTop() {
  const { viewer, readOnly, signIn } = session;
  const tab = ([path, { title }]) =>
    h("a", { href: path, "aria-current": path === location.pathname && "page" }, title);
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  const turn = () => {
    localStorage.setItem("theme", (document.documentElement.dataset.theme = other));
    drawTop();
  };
  const signOut = async () => {
    await ask("DELETE", "session");
    keepKey("");
    start();
  };
  show(
    top,
    h(
      "a",
      { class: "brand", href: "/" },
      h("img", { src: "/static/icon.svg", alt: "" }),
      "Trimtab",
    ),
    h("nav", { "aria-label": "Pages" }, viewer && Object.entries(PAGES).map(tab)),
    h(
      "div",
      { class: "who" },
      readOnly && h("span", { class: "tag" }, "Read-only"),
      viewer && h("span", { class: "faint" }, viewer.name || viewer.server),
      h("button", { "data-key": "theme", onclick: turn }, `${sentence(other)} theme`),
      viewer && signIn && h("button", { onclick: signOut }, "Sign out"),
    ),
  );
}

// `farewell` says why the last session has ended.
async function start(farewell) {
  live.stop?.abort();
  live = {};
  session = await ask("GET", "session");
  allowActions(!session.readOnly);
  if (session.viewer) return route();
  drawTop();
  show(banner);
  main.replaceChildren(door(session, start, farewell));
  if (session.problem) setTimeout(start, RETRY_MS, farewell);
  main.querySelector("input")?.focus();
}

addEventListener("click", (event) => {
  const address = event.target.closest("a")?.getAttribute("href");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (address?.startsWith("/") && isPlain) {
    event.preventDefault();
    go(address);
  }
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, dialog")) {
    event.preventDefault();
    search.focus();
  }
});
for (const name of ["moved", "popstate"]) addEventListener(name, route);
document.addEventListener("visibilitychange", route);
addEventListener("resize", () => live.data && draw());
setInterval(() => live.data && draw(), CLOCK_MS);

if (parameter("token")) {
  keepKey(parameter("token"));
  history.replaceState(null, "", addressWith({ token: "" }));
}
start();
