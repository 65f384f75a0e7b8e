// The server counts offsets in code points, and JavaScript in UTF-16 units.
// Users' text goes into the page only as text nodes.
const MARGIN = 1500;
const HEAT_MAP_WORDS = 66;
const $ = (id) => document.getElementById(id);
let chosenThreshold = null; // Until the slider moves, the server's own applies.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const percent = (score) => (score < 0.005 ? "<1%" : `${Math.round(100 * score)}%`);

function headline(text, detail, kind) {
  Object.assign($("answer"), { textContent: text, className: kind });
  $("detail").textContent = detail;
}

function clear(text, detail = "", kind = "none") {
  headline(text, detail, kind);
  $("candidates").replaceChildren();
  for (const id of ["passage", "candidates-title", "attention"]) $(id).hidden = true;
}

function highlight(points, { start, end }) {
  const text = (from, to) => points.slice(Math.max(0, from), to).join("");
  const mark = element("mark", {}, text(start, end));
  const passage = $("passage");
  passage.replaceChildren(
    (start > MARGIN ? "… " : "") + text(start - MARGIN, start),
    mark,
    text(end, end + MARGIN) + (end + MARGIN < points.length ? " …" : ""),
  );
  passage.hidden = false;
  passage.scrollTop = mark.offsetTop - passage.clientHeight / 2;
}

function candidateRow(points, candidate) {
  const onclick = () => {
    for (const other of $("candidates").querySelectorAll("button")) {
      other.ariaPressed = other === button;
    }
    highlight(points, candidate);
  };
  const button = element(
    "button",
    { type: "button", ariaPressed: false, onclick },
    element("bdi", {}, candidate.text),
    element("progress", { value: candidate.score, ariaHidden: true }),
    element("span", {}, percent(candidate.score)),
  );
  return element("li", {}, button);
}

function heatMap({ model, question, passage, starts, weights }, best, hasAnswer, isNamed) {
  const isInAnswer = (at) => hasAnswer && starts[at] >= best.start && starts[at] < best.end;
  const centre = starts.findIndex((start) => start >= best.start);
  const first = Math.max(0, Math.min(centre - HEAT_MAP_WORDS / 2, passage.length - HEAT_MAP_WORDS));
  const shown = [...passage.keys()].slice(first, first + HEAT_MAP_WORDS);
  const short = (word) => Array.from(word).slice(0, 16).join("");
  const cell = (row, at) => {
    const title = `${question[row]}, ${passage[at]}: ${weights[row][at]}`;
    const node = element("td", { title });
    node.style.setProperty("--weight", Math.sqrt(weights[row][at]));
    return node;
  };
  const rows = question.map((word, row) =>
    element("tr", {}, element("th", { scope: "row" }, short(word)), ...shown.map((at) => cell(row, at))),
  );
  const words = shown.map((at) =>
    element("th", { scope: "col" }, element(isInAnswer(at) ? "mark" : "span", {}, short(passage[at]))),
  );
  const caption = element("caption", { hidden: !isNamed }, model);
  const table = element("table", {}, caption, ...rows, element("tr", {}, element("td", {}), ...words));
  return element("div", { className: "heat-map", tabIndex: 0, role: "group", ariaLabel: "Heat map" }, table);
}

function show(context, { has_answer, no_answer_score, threshold, candidates, attention }) {
  if (chosenThreshold === null) $("threshold").value = threshold;
  $("threshold-shown").value = `${Math.round(100 * threshold)}%`;
  clear("No answer", `The text does not seem to say (${percent(no_answer_score)}).`);
  if (!candidates.length) return;
  const points = Array.from(context);
  const [best] = candidates;
  $("candidates").append(...candidates.map((candidate) => candidateRow(points, candidate)));
  Object.assign($("candidates-title"), {
    hidden: false,
    textContent: has_answer ? "Candidates" : "Unlikely candidates",
  });
  if (has_answer) {
    headline(best.text, `Score ${percent(best.score)}`, "");
    $("candidates").querySelector("button").click();
  }
  const maps = attention.map((map) => heatMap(map, best, has_answer, attention.length > 1));
  $("heat-maps").replaceChildren(...maps);
  $("attention").hidden = !attention.length;
  for (const map of maps) {
    map.scrollLeft = (map.querySelector("th:has(mark)")?.offsetLeft ?? 0) - map.clientWidth / 2;
  }
}

async function ask() {
  const [question, context] = ["question", "context"].map((id) => $(id).value.toWellFormed());
  if (!context.trim()) return clear("Add some text");
  if (!question.trim()) return clear("Type a question");
  const token = $("token").value.trim();
  const response = await fetch("explain", {
    method: "POST",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: JSON.stringify({ question, context, threshold: chosenThreshold }),
  });
  const body = await response.json();
  if (response.ok) return show(context, body);
  if (response.status !== 401) return clear("That did not work", body.error, "error");
  $("token-row").hidden = false;
  clear(token ? "That token is wrong" : "Enter this server's token");
}

// One request at a time, and then the latest input, so that answers never arrive out of order.
let isBusy = false;
let isStale = false;

async function refresh() {
  isStale = true;
  if (isBusy) return;
  isBusy = $("result").ariaBusy = true;
  while (isStale) {
    isStale = false;
    await ask().catch((error) => clear("The request failed", error.message, "error"));
  }
  isBusy = $("result").ariaBusy = false;
}

async function open(file) {
  try {
    $("context").value = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    return clear(`${file.name} is not UTF-8 text`, "", "error");
  }
  refresh();
}

for (const id of ["question", "context", "token"]) $(id).addEventListener("input", refresh);
$("threshold").addEventListener("input", ({ target }) => {
  chosenThreshold = target.valueAsNumber;
  refresh();
});
$("open").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", ({ target }) => {
  if (target.files.length) open(target.files[0]).then(() => (target.value = ""));
});
for (const name of ["dragover", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (name === "drop") open(event.dataTransfer.files[0]);
  });
}
refresh();
