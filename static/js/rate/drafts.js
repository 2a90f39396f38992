// Every change goes to this tab's storage at once, and to the server soon after. The tab's copy lasts until the
// server has it, so it is what survives Back, a dropped connection or an ended login. A revision or a key has only
// that copy until it is saved. annotate/ratings/drafts.py is the other half.

import { noteBox, setQuote } from "./evidence.js";
import { named, refresh, setField, setValue, sheet } from "./questions.js";
import { address, post, say } from "./server.js";
import { shelf } from "./shelf.js";

const [SOON, RETRY] = [600, 5000];
const copies = shelf("sheet");
let timer;
// The sheet on screen: its fields, the stamp of their last change, and what the server was last seen to hold.
let copy;

export const report = (text) => sheet() && (document.getElementById("draft-state").textContent = text);
export const forget = copies.forget;
export const stamps = ({ stamp, seen } = copy) => ({ stamp, base: seen.stamp });
const tabOf = (stamp) => stamp.split(".")[0];
const timeOf = (stamp) => Number(stamp.split(".")[1] ?? Infinity); // What is saved has no time, and outranks any draft.

export function keep() {
  const fields = [...new FormData(sheet())].filter(([name, value]) => value && /^[anqtf]\d/.test(name));
  copy.fields = Object.fromEntries(fields);
  copy.stamp = `${tabOf(copy.stamp)}.${Math.max(Date.now(), timeOf(copy.stamp) + 1)}`;
  copies.put(address(), copy);
  report(copy.local ? "Not saved yet" : "");
  sendIn(SOON);
}

function sendIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(send, delay);
}

export async function send(options) {
  clearTimeout(timer);
  const url = sheet() && !copy.local && address();
  const sent = url && copies.get(url);
  if (!sent) return;
  const { status, problem, newer, gone } = await post(`${url}draft/`, { ...sent.fields, ...stamps(sent) }, options);
  if (!problem && copies.get(url)?.stamp === sent.stamp) forget(url);
  if (!sheet() || address() !== url) return;
  if (gone) return sheet().dispatchEvent(new CustomEvent("gone", { detail: gone, bubbles: true }));
  if (newer) return catchUp(newer), say("Newer answers from another tab are now shown here too");
  if (!problem) {
    copy.seen = { fields: sent.fields, stamp: sent.stamp };
    return report(copies.get(url) ? "" : "Draft kept");
  }
  if (!status || status >= 500) sendIn(RETRY);
  if (status === 401 || status === 403) report("Logged out: kept in this tab");
  else report(status && status < 500 ? problem : "Kept in this tab only");
}

// A draft of a conversation that is no longer on screen: once the server has it, it hands that one out again.
export async function sendLeftovers(home) {
  for (const url of copies.keys().filter((each) => each.startsWith(home) && (!sheet() || each !== address()))) {
    const left = copies.get(url);
    if (!left || left.local) continue;
    const { status, newer } = await post(`${url}draft/`, { ...left.fields, ...stamps(left) });
    if (!newer && [204, 404, 409].includes(status)) forget(url);
  }
}

// Each side's changes are kept. Where both changed an answer the later stands, and of a note both texts do.
function merged({ fields, stamp, seen }, newer) {
  if (tabOf(newer.stamp) === tabOf(stamp)) return fields;
  const result = {};
  for (const name of Object.keys({ ...fields, ...newer.fields })) {
    const [before, mine, theirs] = [seen.fields, fields, newer.fields].map((each) => each[name] ?? "");
    if (mine === before) result[name] = theirs;
    else if (theirs === before) result[name] = mine;
    else if (name[0] !== "n") result[name] = timeOf(newer.stamp) > timeOf(stamp) ? theirs : mine;
    else result[name] = mine.includes(theirs) ? mine : theirs.includes(mine) ? theirs : `${theirs}\n${mine}`;
  }
  return result;
}

function show(fields, instead = {}) {
  for (const name of Object.keys({ ...instead, ...fields })) {
    const [question, value] = [named(name.slice(1)), fields[name] ?? ""];
    if (!question || value === instead[name]) continue;
    if (name[0] === "a") setValue(question, value);
    if (name[0] === "n") noteBox(question).value = value;
    if (name[0] === "q") setQuote(question, value, fields[`t${name.slice(1)}`]);
    if (name[0] === "f") setField(question, "f", value);
  }
  refresh();
}

export function catchUp(newer) {
  show(merged(copy, newer), copy.fields);
  copy.seen = newer;
  keep();
}

// True when the sheet starts with answers in it.
export function restore() {
  const held = JSON.parse(sheet().dataset.held);
  const left = copies.get(address());
  const stamp = left?.stamp ?? `${Math.random().toString(36).slice(2)}.0`;
  copy = { fields: left ? merged(left, held) : held.fields, stamp, seen: held, local: "local" in sheet().dataset };
  show(copy.fields);
  if (left) keep();
  if (left && copy.local) say("Your changes are back. They are not saved yet");
  return Object.keys(copy.fields).length > 0;
}
