#pragma once

#include <string_view>

// The fixed text of a page, before and after its JSON. The script puts names only into `textContent`, and the
// only markup that it takes from the JSON is Graphviz's.
namespace weft::detail::pictures {

inline constexpr std::string_view page_start = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>weft</title>
<style>
body { margin: 0; height: 100vh; display: grid; grid: auto minmax(0, 1fr) / minmax(0, 1fr) auto;
       font: 14px Helvetica, Arial, sans-serif; color: #1c2530; }
header { grid-column: 1 / 3; display: flex; flex-wrap: wrap; gap: 6px 14px; align-items: center;
         padding: 8px 12px; background: #f1f4f7; border-bottom: 1px solid #ccd4dc; }
button, input { font: inherit; color: inherit; padding: 4px 10px; background: white;
                border: 1px solid #aab4be; border-radius: 4px; }
button:enabled { cursor: pointer; }
button:disabled { opacity: 0.45; }
button[aria-pressed=true] { background: #2f6db0; color: white; }
button.link { padding: 0; border: 0; background: none; color: #1f5fa8; text-align: left; }
#trail { flex: 1; min-width: 12em; }
#trail button + button::before { content: "\203a"; margin: 0 6px; color: #66717c; }
#sheet { overflow: auto; display: grid; cursor: grab; user-select: none; }
#sheet svg { margin: auto; }
#sheet .node, #sheet .cluster { cursor: pointer; }
#sheet .node:hover > :is(path, polygon) { stroke-width: 2; }
#sheet .chosen > :is(path, polygon):first-of-type { stroke: #e08600; stroke-width: 3; }
aside { width: 22em; padding: 0 14px; overflow: auto; overflow-wrap: anywhere; border-left: 1px solid #ccd4dc; }
aside h2 { font-size: 16px; }
aside h3 { margin: 12px 0 2px; font-size: 12px; color: #66717c; }
aside p, aside button { display: block; margin: 3px 0; }
#found:not(:empty) { max-height: 45%; overflow: auto; padding-bottom: 8px; border-bottom: 1px solid #ccd4dc; }
</style>
<header>
  <span id="views"></span>
  <nav id="trail"></nav>
  <input id="search" type="search" placeholder="Search names and ops" aria-label="Search">
  <span>
    <button id="zoom-out" aria-label="Zoom out">&minus;</button>
    <button id="zoom-in" aria-label="Zoom in">+</button>
    <button id="fit">Fit</button>
  </span>
</header>
<main id="sheet"></main>
<aside><div id="found"></div><div id="details"></div></aside>
<script id="data" type="application/json">)html";

inline constexpr std::string_view page_end = R"html(</script>
<script>
"use strict";
const element = id => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const sheet = element("sheet");
const mostListed = 100;
let view = data.views[0], scope = null, zoom = 1;

function add(parent, tag, words, onclick) {
  const made = parent.appendChild(document.createElement(tag));
  made.textContent = words;
  if (onclick) Object.assign(made, {onclick, className: "link"});
  return made;
}

const headingOf = id => id == 0 ? data.title : view.boxes[id].title || view.boxes[id].name;
const fullNameOf = id => view.boxes[id].path || headingOf(id);

function setZoom(wanted, x = sheet.clientWidth / 2, y = sheet.clientHeight / 2) {
  const svg = sheet.firstElementChild, size = svg.viewBox.baseVal, before = zoom;
  const left = sheet.scrollLeft + x, top = sheet.scrollTop + y;
  zoom = Math.min(Math.max(wanted, 0.05), 8);
  svg.style.width = size.width * zoom + "px";
  svg.style.height = size.height * zoom + "px";
  sheet.scrollTo(left * zoom / before - x, top * zoom / before - y);
}

function fittingZoom() {
  const size = sheet.firstElementChild.viewBox.baseVal;
  return Math.min((sheet.clientWidth - 24) / size.width, (sheet.clientHeight - 24) / size.height, 1.6);
}

function show(id) {
  scope = id;
  sheet.innerHTML = view.boxes[id].sheet;
  // A large sheet scrolls, so that its words stay legible.
  const fillingWidth = (sheet.clientWidth - 24) / sheet.firstElementChild.viewBox.baseVal.width;
  setZoom(Math.max(fittingZoom(), Math.min(fillingWidth, 1.2), 0.8));
  sheet.scrollTo((sheet.scrollWidth - sheet.clientWidth) / 2, 0);
  const boxes = [...sheet.querySelectorAll(".node")];
  const topOf = box => box.getBoundingClientRect().top;
  boxes.sort((a, b) => topOf(a) - topOf(b))[0]?.scrollIntoView({block: "nearest", inline: "nearest"});
  const trail = element("trail");
  trail.replaceChildren();
  for (let each = id; each >= 0; each = view.boxes[each].parent) {
    const outer = each;
    trail.prepend(add(trail, "button", view.boxes[outer].name || headingOf(outer), () => go(view, outer)));
  }
  for (const button of element("views").children) button.ariaPressed = button.textContent == view.name;
  describe(id);
}

// The address holds the view and the scope, so that the browser's Back goes up again.
function go(toView, id) {
  view = toView;
  history.pushState(null, "", `#${data.views.indexOf(view)}-${id}`);
  show(id);
  search();
}

function followAddress() {
  const [position, id] = location.hash.slice(1).split("-").map(Number);
  view = data.views[position] ?? data.views[0];
  show(view.boxes[id]?.sheet ? id : 0);
  search();
}

function describe(id) {
  const box = view.boxes[id], details = element("details");
  const list = (heading, items, addItem) => {
    if (items.length) add(details, "h3", heading);
    items.slice(0, mostListed).forEach(addItem);
    if (items.length > mostListed) add(details, "p", `and ${items.length - mostListed} more`);
  };
  const addLink = other => add(details, "button", fullNameOf(other), () => reveal(other));
  details.replaceChildren();
  add(details, "h2", headingOf(id));
  if (box.path != headingOf(id)) add(details, "p", box.path);
  for (const line of box.lines) add(details, "p", line);
  for (const [key, value] of box.details) list(key, [value], words => add(details, "p", words));
  list("reads", box.reads, addLink);
  list("read by", Object.keys(view.boxes).filter(other => view.boxes[other].reads.includes(+id)), addLink);
  list("also stands for", box.twins, words => add(details, "p", words));
  if (id == 0) {
    add(details, "p", "Click a scope to open it, or an op to see its attributes.");
    add(details, "p", "Drag to move. Hold Ctrl and turn the wheel to zoom.");
    add(details, "p", data.note);
  }
  sheet.querySelector(".chosen")?.classList.remove("chosen");
  element("b" + id)?.classList.add("chosen");
}

function reveal(id) {
  if (view.boxes[id].parent != scope) go(view, view.boxes[id].parent);
  describe(id);
  element("b" + id).scrollIntoView({block: "center", inline: "center"});
}

function search() {
  const wanted = element("search").value.trim().toLowerCase(), found = element("found");
  const matches = words => words.toLowerCase().includes(wanted);
  found.replaceChildren();
  if (!wanted) return;
  const hits = [];
  for (const [id, box] of Object.entries(view.boxes).slice(1)) {
    const name = [box.path, ...box.twins].find(matches);
    const others = [box.title, box.name, ...box.lines, ...box.details.flat()];
    if (name || others.some(matches)) hits.push({id, name: name || fullNameOf(id), isNamed: !!name});
  }
  hits.sort((a, b) => b.isNamed - a.isNamed || a.name.length - b.name.length);
  add(found, "h3", `${hits.length} found`);
  for (const hit of hits.slice(0, mostListed)) add(found, "button", hit.name, () => reveal(hit.id));
}

let dragged = 0;
sheet.onpointerdown = () => { dragged = 0; };
sheet.onpointermove = event => {
  if (event.buttons != 1 || event.pointerType != "mouse" || event.target == sheet && !dragged &&
      (event.offsetX > sheet.clientWidth || event.offsetY > sheet.clientHeight)) return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  sheet.scrollBy(-event.movementX, -event.movementY);
};
sheet.onclick = event => {
  const id = event.target.closest(".node, .cluster")?.id.slice(1);
  if (id && dragged < 5) view.boxes[id].sheet ? go(view, +id) : describe(id);
};
sheet.addEventListener("wheel", event => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const corner = sheet.getBoundingClientRect();
  setZoom(zoom * Math.exp(-event.deltaY / 400), event.clientX - corner.left, event.clientY - corner.top);
}, {passive: false});
element("zoom-in").onclick = () => setZoom(zoom * 1.25);
element("zoom-out").onclick = () => setZoom(zoom / 1.25);
element("fit").onclick = () => setZoom(fittingZoom());
element("search").oninput = search;
element("search").onkeydown = event => {
  if (event.key == "Enter") element("found").querySelector("button")?.click();
};
for (const name of ["Scopes", "Passes"]) {
  const named = data.views.find(each => each.name == name);
  Object.assign(add(element("views"), "button", name), {onclick: () => go(named, 0), disabled: !named});
}
document.title = data.title;
onpopstate = followAddress;
followAddress();
</script>
</html>
)html";

}  // namespace weft::detail::pictures
