import { commands } from "./commands.js";
import { leaveNote } from "./evidence.js";
import { active, advance, answerByKey, asked, isQuick, isTyping, sheet, step, valueOf } from "./questions.js";
import { say } from "./server.js";

const LETTERS = { "?": "keys", g: "guidelines", l: "levels", f: "flag", s: "skip", r: "fine", b: "back", n: "note", q: "quote", t: "write" };
const STEPS = { j: 1, k: -1, backspace: -1 };
const SCROLLS = { arrowdown: 0.15, arrowup: -0.15, pagedown: 0.6, pageup: -0.6, " ": 0.6 }; // In screens.
const switchedOn = document.getElementById("use-keys");

switchedOn.checked = localStorage.getItem("calibrater-keys") !== "off";
switchedOn.addEventListener("change", () => localStorage.setItem("calibrater-keys", switchedOn.checked ? "on" : "off"));

// A key does only what some button on the page offers: no skipping a revision, no notes behind a content warning.
const isOffered = (name) => [...document.querySelectorAll(`[data-do=${name}]`)].some((each) => each.getClientRects().length);

// The action for a key press, if it has one here.
function actionFor(event) {
  const { target } = event;
  const key = /^(Digit|Numpad)\d$/.test(event.code) && event.key.length === 1 && !event.shiftKey ? event.code.at(-1) : event.key.toLowerCase();
  const rating = sheet() && !sheet().hidden && !isQuick();
  if (key === "enter" && (event.ctrlKey || event.metaKey)) return rating && (() => sheet().requestSubmit());
  if (event.ctrlKey || event.metaKey || event.altKey) return null;
  if (target.matches("textarea")) return key === "escape" && (() => leaveNote(target));
  // The browser would scroll the panel that holds the focus, or change the answer, where the rater means the conversation.
  const inNumber = target.matches("[type=number]");
  const inAnswer = inNumber || (switchedOn.checked && key !== " " && target.matches("#sheet [type=radio]"));
  if (key in SCROLLS && (inAnswer || target.matches(".wb-whole .wb-question"))) {
    return () => scrollBy({ top: SCROLLS[key] * innerHeight * (event.shiftKey ? -1 : 1), behavior: event.repeat ? "instant" : "auto" });
  }
  if (key === "enter") {
    if (target.matches("button, a, summary")) return null;
    if (!rating) return isOffered("open") && commands.open;
    const endsNumber = inNumber || (isTyping() && !asked().every(valueOf));
    return endsNumber && valueOf(active()) ? advance : () => sheet().requestSubmit();
  }
  if (!switchedOn.checked || (inNumber && /^(\d|backspace)$/.test(key))) return null;
  // By way of its button, where a double press is caught.
  if (key === "w") return isOffered("clear") && (() => document.querySelector("[data-do=clear]").click());
  if (key in LETTERS) return isOffered(LETTERS[key]) && commands[LETTERS[key]];
  if (key in STEPS) return rating && (() => step(STEPS[key]));
  return rating && /^[\dxc]$/.test(key) && (() => answer(key));
}

function answer(key) {
  const wasTyping = isTyping();
  answerByKey(key);
  if (isTyping()) say("Type the next digit, or press Enter");
  else if (wasTyping) say("");
}

// The wheel would change a number too.
document.addEventListener("wheel", ({ target }) => target.matches("[type=number]:focus") && active().focus({ preventScroll: true }), { passive: true });

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  // A key that is held down must not answer one question after another, or save one sheet after another.
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) return event.preventDefault();
  const dialog = document.querySelector("dialog[open]");
  if (dialog) {
    const sendsForm = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (sendsForm) dialog.querySelector("form").requestSubmit();
    else if (LETTERS[event.key] === dialog.id && dialog.matches("#keys, #guidelines")) dialog.close();
    return;
  }
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!sheet()?.inert && (!event.repeat || event.key.toLowerCase() in { ...STEPS, ...SCROLLS })) action();
});
