// Entries reach the page only as text nodes, and only one page of them at a time.
const PAGE = 20;
const ESCAPE = /(\\u\{[0-9A-F]+\}|\\[\\snrt])/g;
const BYTE = /<0x[0-9A-F]{2}>/g;
const SHORT = { "\\": "\\", s: " ", n: "\n", r: "\r", t: "\t" };

const find = (selector) => document.querySelector(selector);
const data = (selector) => JSON.parse(find(selector).textContent);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The table

const stored = data("#entry-data");
const shown = stored.text.texts;
const ids = Array.from(shown.keys());
const columns = { id: { numbers: ids }, ...stored };
const headings = Object.keys(columns).filter((name) => !columns[name].hidden);
// Each search puts its best matches first, until the reader picks an order for it.
const view = { rows: ids, start: 0, sort: "id", descending: false, picked: false };
const orders = new Map();
const filters = [];
const meanings = new Map(
  Array.from(document.querySelectorAll("#terms dt"), (dt) => [dt.textContent, dt.nextSibling.textContent]),
);
const isPart = (name) => name === "left" || name === "right"; // of a merge, by its ID
let index;

function unescaped(text) {
  if (!text.includes("\\")) return text;
  return text.replace(
    ESCAPE,
    (found) => SHORT[found[1]] ?? String.fromCodePoint(parseInt(found.slice(3, -1), 16)),
  );
}

function ordered() {
  if (view.sort === "id" && !view.descending) return ids;
  const key = `${view.sort} ${view.descending}`;
  if (!orders.has(key)) {
    const { numbers, texts, codes, sets } = columns[view.sort];
    const values = numbers?.map(Number) ?? texts ?? codes;
    const isBlank = (id) => (numbers ? numbers[id] === null : !(texts?.[id] ?? sets[codes[id]]).length);
    const sign = view.descending ? -1 : 1;
    const compare = (a, b) => (values[a] < values[b] ? -sign : values[a] > values[b] ? sign : 0);
    orders.set(key, [...ids.filter((id) => !isBlank(id)).sort(compare), ...ids.filter(isBlank)]);
  }
  return orders.get(key);
}

function forms(text) {
  const lower = text.toLowerCase();
  return { text, lower, composed: lower.normalize() };
}

function searched(id) {
  const [text, spelling] = [shown[id], stored.spelling?.texts[id] ?? ""].map(unescaped);
  const isPartial = stored.kind.sets[stored.kind.codes[id]].includes("partial");
  const entry = { ...forms(text), spelling };
  // The letters of <0xC3> are no text of the entry's, and match only a query for a byte.
  const plain = isPartial ? forms(text.replace(BYTE, "\ud800")) : entry;
  return [entry, { ...plain, spelling: /^<0x..>$/.test(spelling) ? "" : spelling }];
}

// A query matches as it is typed or with its escapes read, in any case, composed or not.
function matching(rows, query) {
  index ??= ids.map(searched);
  const side = /0x/i.test(query) ? 0 : 1;
  const asked = [forms(query)];
  try {
    if (unescaped(query) !== query) asked.push(forms(unescaped(query)));
  } catch {
    // no such character
  }
  const [, named, digits] = /^\s*(id\s*:?\s*)?(\d[\d,]*)\s*$/i.exec(query) ?? [];
  const wanted = Number(digits?.replaceAll(",", ""));
  const composed = asked.map(({ text }) => text.normalize());
  const bare = asked.map((form) => form.composed.trim()).filter(Boolean);
  const has = (entry) =>
    asked.some((form) => entry.lower.includes(form.lower) || entry.composed.includes(form.composed));
  // The best first. A spelling comes late, since that of a raw byte looks like a letter.
  const tests = [
    (entry, id) => named && id === wanted,
    (entry) => has(entry) && composed.includes(entry.text.normalize()),
    (entry, id) => id === wanted,
    (entry) => bare.includes(entry.composed.trim()),
    (entry) => entry.spelling === query.trim() && entry.spelling,
    has,
    (entry) => entry.spelling.includes(query),
  ];
  const found = tests.map(() => []);
  for (const id of rows) found[tests.findIndex((test) => test(index[id][side], id))]?.push(id);
  const all = found.flat();
  const trimmed = query.trim();
  return all.length || !trimmed || trimmed === query ? all : matching(rows, trimmed);
}

function update() {
  let rows = ordered();
  for (const { name, value } of filters.filter((select) => select.value)) {
    const fits = columns[name].sets.map((set) => set.includes(value));
    rows = rows.filter((id) => fits[columns[name].codes[id]]);
  }
  const query = find("#search").value;
  const matches = new Set(query ? matching(rows, query) : rows);
  view.isRanked = Boolean(query) && !view.picked;
  view.rows = view.isRanked ? [...matches] : rows.filter((id) => matches.has(id));
  view.isAbsent = Boolean(query) && !matches.size && !matching(ids, query).length;
  find("th[aria-sort]")?.removeAttribute("aria-sort");
  const direction = view.descending ? "descending" : "ascending";
  if (!view.isRanked) find(`#by-${view.sort}`).setAttribute("aria-sort", direction);
  turnTo(0);
}

function written(text) {
  const parts = text.split(ESCAPE).map((part, n) => (n % 2 ? element("span", {}, part) : part));
  return element("bdi", {}, ...parts);
}

function cell(name, id) {
  const { numbers, texts, sets, codes, scores } = columns[name];
  if (numbers?.[id] === null) return element("td", { className: isPart(name) ? name : "number" });
  if (isPart(name)) {
    return element("td", { className: name }, written(shown[numbers[id]]), " ", element("small", {}, numbers[id]));
  }
  if (numbers) {
    const number = numbers[id];
    const figure = () => (scores ? number.toFixed(3) : BigInt(number).toLocaleString("en"));
    return element("td", { className: "number" }, name.endsWith("id") ? number : figure());
  }
  if (sets) {
    const set = sets[codes[id]];
    const title = set.flatMap((choice) => meanings.get(`${name}: ${choice}`) ?? []);
    return element("td", { className: name, title: title.join("\n") }, set.join(", "));
  }
  return element("td", { className: name }, written(texts[id]));
}

function row(id) {
  const cells = headings.map((name) => cell(name, id));
  cells.forEach((made, at) => (made.dataset.name = headings[at]));
  return element("tr", {}, ...cells);
}

// The layout follows the widest figures of the whole table, so that it is the same on every page.
function widest(name) {
  const { numbers, sets, codes } = columns[name];
  const size = (id) => (numbers ? Math.abs(Number(numbers[id])) : sets ? sets[codes[id]].join().length : 0);
  return ids.reduce((best, id) => (size(id) > size(best) ? id : best));
}
const probe = element("tr", {}, ...headings.map((name) => cell(name, widest(name))));

function fit() {
  const [box, body] = [find(".scroll"), find("tbody")];
  const rows = [...body.children];
  box.classList.remove("wrapped");
  body.replaceChildren(probe);
  box.classList.toggle("wrapped", box.scrollWidth > box.clientWidth);
  body.replaceChildren(...rows);
}

function turnTo(wanted) {
  const pages = Math.max(Math.ceil(view.rows.length / PAGE), 1);
  const start = (view.start = PAGE * Math.min(Math.max(Math.floor(wanted / PAGE), 0), pages - 1));
  const page = view.rows.slice(start, start + PAGE);
  find("tbody").replaceChildren(...page.map(row));
  const [from, to, all] = [start + 1, start + page.length, view.rows.length].map((number) =>
    number.toLocaleString("en"),
  );
  const status = find("#status");
  const none = view.isAbsent ? `No entry matches. ${status.dataset.absent}` : "No entry passes the filters.";
  status.textContent = page.length ? `${from}–${to} of ${all}` : none;
  Object.assign(find("#page"), { value: start / PAGE + 1, max: pages });
  find("#pages").textContent = pages.toLocaleString("en");
  find("#previous").disabled = start === 0;
  find("#next").disabled = start + PAGE >= view.rows.length;
  remember();
}

// For Back. The browser's own restoring is off, as it sets a control without telling the script.
function remember() {
  const { start, sort, descending, picked } = view;
  const chosen = Object.fromEntries(filters.map(({ name, value }) => [name, value]));
  try {
    history.replaceState({ start, sort, descending, picked, chosen, query: find("#search").value }, "");
  } catch {
    // Safari limits how often, and a notebook's frame may have no history
  }
}

function restore({ start = 0, sort, descending, picked, chosen = {}, query = "" }) {
  find("#search").value = query;
  for (const select of filters) {
    select.value = columns[select.name].choices.includes(chosen[select.name]) ? chosen[select.name] : "";
  }
  if (headings.includes(sort)) sortBy(sort, descending, picked);
  // Where IDs do not follow the counts, the first of them are single bytes, which say little.
  else if (columns.slab || columns.reasons) sortBy("count", true);
  else sortBy("id", false);
  turnTo(start);
}

function sortBy(name, descending, picked = false) {
  Object.assign(view, { sort: name, descending, picked });
  update();
}

function addHeading(name) {
  const button = element("button", { title: meanings.get(name) ?? "" }, name);
  button.onclick = () => sortBy(name, button.parentElement.getAttribute("aria-sort") === "ascending", true);
  const className = columns[name].numbers && !isPart(name) ? "number" : "";
  find("thead tr").append(element("th", { id: `by-${name}`, className }, button));
}

function addFilter(name) {
  const options = columns[name].choices.map((choice) => new Option(choice, choice));
  const any = new Option(`any ${name.replace(/s$/, "")}`, "");
  const select = element("select", { name, autocomplete: "off", onchange: update }, any, ...options);
  select.setAttribute("aria-label", name);
  filters.push(select);
  find("#search").parentElement.append(select);
}

for (const name of Object.keys(columns)) {
  if (headings.includes(name)) addHeading(name);
  if (columns[name].choices) addFilter(name);
}
find("#search").oninput = () => sortBy(view.sort, view.descending);
find("#previous").onclick = () => turnTo(view.start - PAGE);
find("#next").onclick = () => turnTo(view.start + PAGE);
find("#page").onchange = ({ target }) => turnTo(target.value ? (target.value - 1) * PAGE : view.start);
window.onresize = fit;
window.onhashchange = remember;
restore(history.state ?? {});
fit();

// The plots

const font = getComputedStyle(document.body).fontFamily;
const labels = { labelFontSize: 11, titleFontSize: 11, titleFontWeight: "normal" };
const fitted = {
  width: "container",
  height: "container",
  autosize: { type: "fit", contains: "padding" },
  background: "transparent",
  config: { font, view: { stroke: null }, axis: { ...labels, labelLimit: 130 }, legend: labels },
};
const charts = data("#chart-data").map(({ title, ...spec }) => {
  const place = element("div", { className: "chart" });
  find("#charts").append(element("div", { className: "card" }, element("h2", {}, title), place));
  return [place, { ...spec, ...fitted }];
});
find("#charts").classList.toggle("even", charts.length % 3 === 0);

// A finger does not hover, and is wider than a point or a bar.
function showNearest(place, view, event) {
  const { clientX: x, clientY: y } = event;
  const distance = (mark) => {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    return Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
  };
  const marks = [...place.querySelectorAll(".role-mark path")].filter((mark) => mark.__data__?.tooltip);
  const item = marks.map((mark) => [distance(mark), mark.__data__]).sort(([a], [b]) => a - b)[0]?.[1];
  if (!item) return;
  view.tooltip()(null, event, item, item.tooltip);
  const tip = find("#vg-tooltip-element");
  tip.style.left = `${Math.max(Math.min(tip.offsetLeft, innerWidth - tip.offsetWidth), 0)}px`;
}

// `ast` has Vega interpret its expressions, since the page forbids eval.
const options = { actions: false, defaultStyle: false, renderer: "svg", ast: true };
await Promise.all(
  charts.map(async ([place, spec]) => {
    const { view } = await vegaEmbed(place, spec, options);
    place.onclick = (event) => showNearest(place, view, event);
  }),
);
document.addEventListener("pointerdown", () => find("#vg-tooltip-element")?.classList.remove("visible"));
document.body.classList.add("ready");
