// Notes and quotes, which belong to one question.

import { active, focusOn, setField, sheet } from "./questions.js";
import { address, post } from "./server.js";

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function noteBox(question) {
  if (!question.querySelector("textarea")) {
    const name = `n${question.dataset.name}`;
    question.append(make("textarea", { name, rows: 2, maxLength: 10000, dir: "auto", placeholder: "Note", ariaLabel: "Note" }));
  }
  return question.querySelector("textarea");
}

export function leaveNote(box) {
  if (box.closest(".wb-text")) return document.getElementById("save").focus();
  focusOn(box.closest(".wb-question"), { scroll: false });
  if (!box.value) box.remove();
}

export function setQuote(question, quote, text) {
  setField(question, "q", quote);
  setField(question, "t", text);
  question.querySelector(".wb-quote")?.remove();
  if (!quote) return;
  const remove = make("button", { type: "button", className: "link", textContent: "Remove", ariaLabel: "Remove the quote" });
  remove.dataset.do = "unquote";
  const shown = make("p", { className: "wb-quote" });
  shown.append(make("q", { textContent: text, dir: "auto" }), ` turn ${quote.split(":")[0]} `, remove);
  question.append(shown);
}

// The selected words of a message, and how often they come before that in it. The server finds them in the source.
export function selectedPassage() {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const start = range.startContainer;
  const body = (start.nodeType === Node.TEXT_NODE ? start.parentElement : start).closest(".message .prose, .message pre");
  if (!body) return null;
  const [inside, before] = [range.cloneRange(), range.cloneRange()];
  if (!body.contains(range.endContainer)) inside.setEnd(body, body.childNodes.length);
  before.collapse(true);
  before.setStart(body, 0);
  const text = inside.toString().trim();
  const turn = body.closest(".message").id.replace("turn-", "");
  return text ? { turn, text, occurrence: before.toString().split(text).length - 1 } : null;
}

// Resolves to what went wrong, or to "" once the quote is on the question in focus.
export async function quote(passage) {
  const question = active();
  const { text, problem } = await post(`${address()}quote/`, passage);
  if (problem || !question.isConnected) return problem;
  const found = JSON.parse(text);
  setQuote(question, found.quote, found.text);
  getSelection().removeAllRanges();
  sheet().dispatchEvent(new Event("input", { bubbles: true }));
  return "";
}

export async function quoteTyped(text) {
  const turn = active().dataset.name.split("-")[1];
  return (await quote({ turn, text })) && quote({ turn: 0, text });
}
