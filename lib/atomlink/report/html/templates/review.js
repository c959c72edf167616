"use strict";
const element = id => document.getElementById(id);
const { command, rows: given, cards, earlier } = JSON.parse(element("data").textContent);
const { key, none } = document.querySelector("main").dataset;
const NEW = "NEW", ROW_HEIGHT = 32, STORAGE_KEY = `atomlink-${key}`;
const rows = given.map(([source, code, card, answer, confidence, status, reason, candidates], id) => {
  if (answer && answer !== NEW && !candidates.some(([concept]) => concept === answer)) candidates.unshift([answer, confidence]);
  return { id, source, code, card, term: card[0][0], answer, confidence, status, reason, candidates };
});
const list = element("list"), undone = [];
let work = {};  // by row: [verdict, concept, comment]
let listed = rows, place = 0;

function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The work

function keep(action) {
  try {
    action();
  } catch {
    element("unkept").hidden = false;
  }
}

function change(changes) {
  const before = changes.map(([row]) => [row, work[row.id]]);
  for (const [row, state] of changes) work[row.id] = state;
  keep(() => localStorage.setItem(STORAGE_KEY, JSON.stringify(work)));
  return before;
}

const verdictOf = row => work[row.id]?.[0] ?? "";
const identity = (source, code, term) => JSON.stringify(command === "link" ? term.toLowerCase().split(/\s+/) : [source, code]);
const earlierOf = new Map(earlier.map(line => [identity(...line), line]));
const earlierLine = row => earlierOf.size && earlierOf.get(identity(row.source, row.code, row.term)) || [];
const commentOf = row => work[row.id]?.[2] ?? earlierLine(row)[6] ?? "";
const isOpen = row => !verdictOf(row) && (row.wasSettled ??= ["accept", "ignore"].includes(earlierLine(row)[4])) === false;

function decide(some, verdict, concept) {
  const states = some.map(row => [row, [
    verdict === "new" ? "accept" : verdict,
    concept ?? { new: NEW, ignore: "" }[verdict] ?? row.answer,
    commentOf(row),
  ]]).filter(([, [word, chosen]]) => chosen || word === "ignore");
  if (states.length) undone.push(change(states));
  return states.length > 0;
}

function decideHere(verdict, concept) {
  move(listed.length && decide([listed[place]], verdict, concept) ? 1 : 0);
}

function undo() {
  if (!undone.length) return;
  const [[row]] = change(undone.pop());
  if (!listed.includes(row)) filter();
  move(listed.includes(row) ? listed.indexOf(row) - place : 0);
}

function save() {
  const mine = rows.filter(row => work[row.id]).map(row => {
    const [verdict, concept, comment] = work[row.id];
    return [row.source, row.code, row.term, concept, verdict, concept === NEW && earlierLine(row)[5] || "", comment];
  });
  const decided = new Map(mine.filter(line => line[4]).map(line => [identity(...line), line]));
  const stands = line => {
    const later = decided.get(identity(...line));
    return !later || (later[3] !== line[3] && (line[4] === "reject" || later[4] === "reject"));
  };
  let header = ["source", "code", "term", "concept", "verdict", "new_concept", "comment"];
  let lines = [...earlier.filter(stands), ...mine];
  if (command === "link") {
    header = ["term", "link_concept", "link_status", "comment"];
    lines = lines.map(([, , term, concept, verdict, , comment]) =>
      concept === NEW ? [term, "", verdict === "accept" ? "new" : "", comment] : [term, concept, verdict, comment]);
  }
  const cell = text => {
    const guarded = /^([=\t\r]|[-+@].)/.test(text) ? `'${text}` : text;
    return /["\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
  };
  const text = [header, ...lines].map(line => line.map(cell).join("\t") + "\n");
  const href = URL.createObjectURL(new Blob(text, { type: "text/tab-separated-values" }));
  make("a", { href, download: "verdicts.tsv" }).click();
}

// The view

const nameOf = concept => concept === NEW ? none : concept ? cards[concept][0][0] : "";
const wordsOf = text => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

function marked(text, others) {
  const known = new Set(wordsOf(others.join(" ")));
  return text.split(/([\p{L}\p{N}]+)/u).map((part, at) =>
    at % 2 && others.length && !known.has(part.toLowerCase()) ? make("mark", {}, part) : part);
}

function side(heading, [names, codes, parents], others, properties) {
  const lines = [["Codes", codes], ["Synonyms", names.slice(1)], ["Parents", parents]].filter(([, items]) => items.length);
  return make("div", properties, make("small", {}, ...heading), make("h3", {}, ...marked(names[0], others)),
    ...lines.map(([title, items]) => make("p", {}, make("small", {}, `${title} `), items.join("; "))));
}

function drawDetail() {
  const row = listed[place];
  element("detail").hidden = !row;
  element("nothing").hidden = Boolean(row);
  if (!row) return;
  const [verdict, chosen] = work[row.id] ?? [];
  const compared = cards[chosen] ?? cards[row.answer] ?? cards[row.candidates[0]?.[0]];
  element("reason").textContent = `${nameOf(row.answer) || "Undecided"} (${row.status}): ${row.reason}`;
  element("comment").value = commentOf(row);
  element("sides").replaceChildren(
    side(["Your term"], row.card, compared?.[0] ?? [], { className: "side term" }),
    ...row.candidates.map(([concept, probability], at) => side(
      [make("kbd", {}, String(at + 1)), ` ${concept} · ${probability.toFixed(2)}`], cards[concept], row.card[0], {
        className: `side ${concept === chosen ? verdict : concept === row.answer ? "proposed" : ""}`,
        role: "button",
        onclick: () => decideHere("accept", concept),
      })));
}

function drawList() {
  element("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
  const first = Math.floor(list.scrollTop / ROW_HEIGHT), count = Math.ceil(list.clientHeight / ROW_HEIGHT) + 1;
  element("rows").replaceChildren(...listed.slice(first, first + count).map((row, at) => {
    const verdict = verdictOf(row);
    return make("div", {
      className: "row", role: "option", ariaSelected: String(first + at === place), style: `top: ${(first + at) * ROW_HEIGHT}px`,
      onmousedown: () => { element("comment").blur(); move(first + at - place); },
    },
      make("span", {}, row.term),
      make("span", { className: "quiet" }, nameOf(verdict ? work[row.id][1] : row.answer)),
      make("small", {}, row.confidence.toFixed(2)),
      make("small", { className: verdict && "verdict" }, verdict || row.status));
  }));
}

function drawProgress() {
  const toReview = rows.filter(row => row.status === "review"), due = toReview.length ? toReview : rows;
  const done = due.filter(verdictOf).length, open = listed.filter(isOpen).length;
  Object.assign(element("progress"), { max: due.length || 1, value: done });
  element("done").textContent = `${done.toLocaleString("en")} of ${due.length.toLocaleString("en")} reviewed`;
  element("bulk").replaceChildren(`all ${open.toLocaleString("en")} open in the list `, make("kbd", {}, "B"));
  element("bulk").disabled = !open;
  element("undo").disabled = !undone.length;
}

function move(by) {
  place = Math.max(0, Math.min(listed.length - 1, place + by));
  element("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
  list.scrollTop = Math.min(place * ROW_HEIGHT, Math.max(list.scrollTop, (place + 1) * ROW_HEIGHT - list.clientHeight));
  drawList();
  drawDetail();
  drawProgress();
}

function filter() {
  const wanted = element("search").value.toLowerCase(), kind = element("filter").value;
  const fits = row => !kind || kind === `status:${row.status}` || kind === (isOpen(row) ? "open" : "decided");
  const textOf = row => row.text ??= [row.code, ...row.card[0], row.answer, nameOf(row.answer), row.reason].join("\n").toLowerCase();
  listed = rows.filter(row => fits(row) && (!wanted || textOf(row).includes(wanted)));
  move(-place);
}

// The controls

const pageRows = () => Math.floor(list.clientHeight / ROW_HEIGHT);
const ACTIONS = {
  j: () => move(1), arrowdown: () => move(1), k: () => move(-1), arrowup: () => move(-1),
  pagedown: () => move(pageRows()), pageup: () => move(-pageRows()), home: () => move(-place), end: () => move(listed.length),
  a: () => decideHere("accept"), r: () => decideHere("reject"), n: () => decideHere("new"), i: () => decideHere("ignore"),
  b: () => { decide(listed.filter(isOpen), element("bulk-verdict").value); move(0); },
  c: () => element("comment").focus(), f: () => element("filter").focus(), "/": () => element("search").select(),
  u: undo, s: save,
};

document.onkeydown = event => {
  const pressed = event.key.toLowerCase();
  if (event.target.matches("input, select")) {
    if (pressed === "escape" || pressed === "enter") { event.preventDefault(); list.focus(); }
    return;
  }
  const picked = /^[1-9]$/.test(pressed) && listed[place]?.candidates[pressed - 1];
  const action = event.ctrlKey || event.metaKey || event.altKey ? { z: undo, s: save }[pressed]
    : picked ? () => decideHere("accept", picked[0]) : ACTIONS[pressed];
  if (action) { event.preventDefault(); action(); }
};
for (const button of document.querySelectorAll("button[data-key]")) button.onclick = ACTIONS[button.dataset.key];
element("comment").oninput = ({ target }) => {
  const row = listed[place];
  change([[row, [verdictOf(row), work[row.id]?.[1] ?? "", target.value]]]);
};
element("search").oninput = element("filter").onchange = filter;
list.onscroll = window.onresize = drawList;

keep(() => { work = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? {}; });
move(Math.max(0, rows.findIndex(row => !verdictOf(row))));
list.focus({ preventScroll: true });
