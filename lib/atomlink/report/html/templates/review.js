"use strict";
const element = id => document.getElementById(id);
const { release, columns, rows: given, cards, earlier } = JSON.parse(element("data").textContent);
const { key, none } = document.querySelector("main").dataset;
const NEW = "NEW", ROW_HEIGHT = 32, STORAGE_KEY = `atomlink-${key}`;
const rows = given.map(([id, source, code, card, answer, confidence, status, reason, candidates]) => {
  if (answer && answer !== NEW && !candidates.some(([concept]) => concept === answer)) candidates.unshift([answer, confidence]);
  return { id, source, code, card, term: card[0][0], answer, confidence, status, reason, candidates };
});
const standing = new Map();  // by row id: the verdicts that this page was made with
for (const line of earlier) {
  const verdict = Object.fromEntries(columns.map((name, at) => [name, line[at]]));
  standing.set(verdict.row, [...standing.get(verdict.row) ?? [], verdict]);
}
const list = element("list"), undone = [];
let work = {};  // by row id: a `decision` and a `note`, each with the fields of a verdict that are its own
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

const standingOn = (row, isNote) => (standing.get(row.id) ?? []).filter(({ verdict }) => !verdict === isNote);
const nextRound = (row, isNote) => 1 + Math.max(0, ...standingOn(row, isNote).map(({ round }) => round));
const keyOf = own => own.round + own.verdict.slice(0, 1) + (own.target_code || own.concept).split(":").at(-1).replaceAll(" ", "");
const seenOn = row => [...new Set((standing.get(row.id) ?? []).flatMap(own => [...own.seen.split(" "), keyOf(own)]))].join(" ").trim();
const now = () => new Date().toISOString().replace(/\.\d+/, "");

// A browser keeps about five million characters, so what many rows have in common is stored once.
function packed() {
  const shared = new Map(), cells = [];
  for (const [id, parts] of Object.entries(work)) {
    for (const { concept = "", target_code = "", ...rest } of Object.values(parts).filter(Boolean)) {
      const common = JSON.stringify(rest);
      if (!shared.has(common)) shared.set(common, shared.size);
      cells.push(id, shared.get(common), concept, target_code);
    }
  }
  return JSON.stringify([[...shared.keys()].map(common => JSON.parse(common)), cells]);
}

function unpacked(text) {
  const [shared, cells] = JSON.parse(text) ?? [[], []], found = {};
  for (let at = 0; at < cells.length; at += 4) {
    const [id, common, concept, target_code] = cells.slice(at, at + 4), own = { ...shared[common], concept, target_code };
    (found[id] ??= {})[own.verdict ? "decision" : "note"] = own;
  }
  return found;
}

// Another tab may have added to the work. What a run has since taken up is no longer ours to keep.
function load() {
  keep(() => { work = unpacked(localStorage.getItem(STORAGE_KEY)); });
  for (const row of rows.filter(row => work[row.id])) {
    for (const [part, own] of Object.entries(work[row.id])) {
      const isTakenUp = other => other.round > own.round || (other.round === own.round && other.date === own.date);
      if (standingOn(row, part === "note").some(isTakenUp)) delete work[row.id][part];
    }
  }
}

function change(changes) {
  if (element("unkept").hidden) load();
  const before = changes.map(([row]) => [row, { decision: work[row.id]?.decision }]);
  for (const [row, parts] of changes) work[row.id] = { ...work[row.id], ...parts };
  keep(() => localStorage.setItem(STORAGE_KEY, packed()));
  return before;
}

const decisionOf = row => work[row.id]?.decision;
const verdictOf = row => decisionOf(row)?.verdict ?? "";
const commentsOn = (row, isNote) => standingOn(row, isNote).map(({ comment }) => comment);
const commentOf = row => work[row.id]?.note?.comment ?? [...commentsOn(row, true), ...commentsOn(row, false), ""][0];
const wasSettled = row => row.status !== "review" && standingOn(row, false).some(({ verdict }) => verdict !== "reject");
const isOpen = row => !verdictOf(row) && !wasSettled(row);
const offerOf = (row, concept) => row.candidates.find(([offered]) => offered === concept) ?? [];

function decide(some, word, picked) {
  const date = now(), changes = [];
  for (const row of some) {
    const concept = picked ?? { new: NEW, ignore: "" }[word] ?? row.answer;
    const [, , target_source, target_code] = offerOf(row, concept), round = nextRound(row, false);
    const decision = { verdict: word === "new" ? "accept" : word, concept, target_source, target_code, date, round, seen: seenOn(row) };
    if (concept || word === "ignore") changes.push([row, { decision }]);
  }
  if (changes.length) undone.push(change(changes));
  return changes.length > 0;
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
  if (element("unkept").hidden) load();
  const mine = [...new Map(rows.map(row => [row.id, row])).values()].flatMap(row =>
    Object.values(work[row.id] ?? {}).filter(Boolean).map(own => {
      const new_concept = (!own.verdict || own.concept === NEW) && standing.get(row.id)?.findLast(other => other.new_concept)?.new_concept || "";
      const verdict = { source: row.source, code: row.code, term: row.term, row: row.id, release, new_concept, ...own };
      return columns.map(name => verdict[name] ?? "");
    }));
  const lines = [columns, ...earlier, ...mine].map(line => line.map(String));
  const cell = text => {
    const guarded = /^([=\t\r]|[-+@].)/.test(text) ? `'${text}` : text;
    return /["\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
  };
  const text = lines.map(line => line.map(cell).join("\t") + "\n");
  const href = URL.createObjectURL(new Blob(text, { type: "text/tab-separated-values" }));
  make("a", { href, download: "verdicts.tsv" }).click();
}

// The view

const nameOf = (row, concept) => concept === NEW ? none : offerOf(row, concept)[4] || (cards[concept]?.[0][0] ?? concept);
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

function cardOf(concept, shown) {
  const [names, ...rest] = cards[concept];
  return [shown ? [shown, ...names.filter(name => name !== shown)] : names, ...rest];
}

function drawDetail() {
  const row = listed[place];
  element("detail").hidden = !row;
  element("nothing").hidden = Boolean(row);
  if (!row) return;
  const { verdict, concept: chosen } = decisionOf(row) ?? {};
  const compared = cards[chosen] ?? cards[row.answer] ?? cards[row.candidates[0]?.[0]];
  element("reason").textContent = `${nameOf(row, row.answer) || "Undecided"} (${row.status}): ${row.reason}`;
  element("comment").value = commentOf(row);
  element("sides").replaceChildren(
    side(["Your term"], row.card, compared?.[0] ?? [], { className: "side term" }),
    ...row.candidates.map(([concept, probability, source, code, name], at) => side(
      [make("kbd", {}, String(at + 1)), ` ${code ? `${source} ${code}` : concept} · ${probability.toFixed(2)}`], cardOf(concept, name), row.card[0], {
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
      make("span", { className: "quiet" }, nameOf(row, decisionOf(row)?.concept ?? row.answer)),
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
  const textOf = row => row.text ??= [`${row.source}:${row.code}`, ...row.card[0], row.answer, nameOf(row, row.answer), row.reason].join("\n").toLowerCase();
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
  change([[row, { note: { verdict: "", comment: target.value, date: now(), round: nextRound(row, true), seen: seenOn(row) } }]]);
};
element("search").oninput = element("filter").onchange = filter;
list.onscroll = window.onresize = drawList;

window.onstorage = () => { load(); move(0); };

load();
move(Math.max(0, rows.findIndex(row => !verdictOf(row))));
list.focus({ preventScroll: true });
