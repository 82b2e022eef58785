// Entries reach the page only as text nodes, and only one page of them at a time.
const PAGE = 20;
const ESCAPE = /(\\u\{[0-9A-F]+\}|\\[\\snrt])/g;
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
const view = { rows: ids, start: 0, sort: "id", descending: false, filters: new Map() };
const orders = new Map();
let exact, lowered;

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
    const { numbers, texts, codes } = columns[view.sort];
    const values = numbers?.map((n) => Number(n ?? -Infinity)) ?? texts ?? codes;
    const sign = view.descending ? -1 : 1;
    const compare = (a, b) => (values[a] < values[b] ? -sign : values[a] > values[b] ? sign : 0);
    orders.set(key, [...ids].sort(compare));
  }
  return orders.get(key);
}

// A query matches as it is typed or with its escapes read, in any case. Exact matches go first.
function matching(rows, query) {
  exact ??= shown.map(unescaped);
  lowered ??= exact.map((text) => text.toLowerCase());
  const spellings = [query];
  try {
    if (unescaped(query) !== query) spellings.push(unescaped(query));
  } catch {
    // no such character
  }
  const parts = spellings.map((text) => text.toLowerCase());
  const wanted = Number(/^id:\s*(\d+)$/.exec(query)?.[1] ?? -1);
  const first = [];
  const rest = [];
  for (const id of rows) {
    if (id === wanted || spellings.includes(exact[id])) first.push(id);
    else if (parts.some((part) => lowered[id].includes(part))) rest.push(id);
  }
  return first.concat(rest);
}

function update() {
  let rows = ordered();
  for (const [name, code] of view.filters) {
    if (code >= 0) rows = rows.filter((id) => columns[name].codes[id] === code);
  }
  const query = find("#search").value;
  view.rows = query ? matching(rows, query) : rows;
  turnTo(0);
}

function cell(name, id) {
  const { numbers, texts, names, codes, scores } = columns[name];
  if (scores) return element("td", { className: "number" }, numbers[id]?.toFixed(3) ?? "");
  if (numbers) {
    const value = name.endsWith("id") ? numbers[id] : BigInt(numbers[id]).toLocaleString("en");
    return element("td", { className: "number" }, value);
  }
  if (name !== "text") return element("td", {}, texts ? texts[id] : names[codes[id]]);
  const parts = texts[id].split(ESCAPE).map((part, n) => (n % 2 ? element("span", {}, part) : part));
  return element("td", { className: "text" }, element("bdi", {}, ...parts));
}

function turnTo(start) {
  view.start = start;
  const page = view.rows.slice(start, start + PAGE);
  const row = (id) => element("tr", {}, ...Object.keys(columns).map((name) => cell(name, id)));
  find("tbody").replaceChildren(...page.map(row));
  const [from, to, all] = [start + 1, start + page.length, view.rows.length].map((number) =>
    number.toLocaleString("en"),
  );
  find("#status").textContent = page.length ? `${from}–${to} of ${all}` : "No entry matches.";
  find("#previous").disabled = start === 0;
  find("#next").disabled = start + PAGE >= view.rows.length;
}

function sortBy(name, descending) {
  Object.assign(view, { sort: name, descending });
  find("th[aria-sort]")?.removeAttribute("aria-sort");
  find(`#by-${name}`).setAttribute("aria-sort", descending ? "descending" : "ascending");
  update();
}

function addHeading(name) {
  const button = element("button", {}, name);
  button.onclick = () => sortBy(name, view.sort === name && !view.descending);
  const className = columns[name].numbers ? "number" : "";
  find("thead tr").append(element("th", { id: `by-${name}`, className }, button));
}

function addFilter(name) {
  const options = columns[name].names.map((label, code) => new Option(label, code));
  const any = new Option(`any ${name.replace(/s$/, "")}`, -1);
  const select = element("select", { name }, any, ...options.filter((option) => option.text));
  select.setAttribute("aria-label", name);
  select.onchange = () => {
    view.filters.set(name, Number(select.value));
    update();
  };
  find("#search").parentElement.append(select);
}

for (const name of Object.keys(columns)) {
  addHeading(name);
  if (columns[name].names) addFilter(name);
}
find("#search").oninput = update;
find("#previous").onclick = () => turnTo(view.start - PAGE);
find("#next").onclick = () => turnTo(view.start + PAGE);
// Where IDs do not follow the counts, the first of them are single bytes, which say little.
if (columns.slab || columns.old_id) sortBy("count", true);
else sortBy("id", false);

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
// `ast` has Vega interpret its expressions, since the page forbids eval.
const options = { actions: false, defaultStyle: false, renderer: "svg", ast: true };
await Promise.all(charts.map(([place, spec]) => vegaEmbed(place, spec, options)));
document.body.classList.add("ready");
