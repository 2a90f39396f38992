// The rating page. htmx swaps one conversation for the next inside #work, so every listener here is delegated.

import { commands, dialogs, focusFirst } from "./commands.js";
import * as drafts from "./drafts.js";
import { reopenFlag } from "./flag.js";
import "./keys.js";
import { activate, active, answered, checkComplete, refresh, sheet, showGuide } from "./questions.js";
import { PATIENCE, TOO_SLOW, address, csrfToken, explain, loginLink, say } from "./server.js";

const work = document.getElementById("work");
const on = (type, selector, listener, options) =>
  document.addEventListener(type, (event) => event.target.closest?.(selector) && listener(event, event.target.closest(selector)), options);

function begin() {
  say(work.querySelector("[data-said]")?.dataset.said ?? "");
  scrollTo({ top: 0, behavior: "instant" });
  if (sheet()) {
    if ("keying" in sheet().dataset) for (const button of work.querySelectorAll("[data-do=quote]")) button.remove();
    const resumed = drafts.restore();
    if (resumed) sheet().classList.remove("quick");
    if (!sheet().hidden) focusFirst({ scroll: resumed });
  }
  work.querySelector("[data-start]")?.focus({ preventScroll: true });
}

on("input", "#sheet", ({ target }) => {
  if (target.matches("input")) answered(target);
  // Once the key or click that gave this answer has done its own focusing.
  if (target.matches("[data-explain]")) queueMicrotask(commands.note);
  refresh();
  drafts.keep();
});
on("focusin", ".wb-question", (_, question) => activate(question));
on("pointerover", "#sheet", ({ target }) => target.closest(".wb-guide") || showGuide(target.closest(".wb-question") ?? active()));
// Pressing the button would otherwise drop the selection that it is about to quote.
on("mousedown", "[data-do=quote]", (event) => event.preventDefault());
on("click", "button[data-do], [data-do=cancel]", (_, button) => {
  if (button.closest(".wb-question")) activate(button.closest(".wb-question"));
  commands[button.dataset.do]();
});

on("submit", "dialog form:not([method=dialog])", async (event, form) => {
  if (event.submitter?.formMethod === "dialog") return;
  event.preventDefault();
  const [dialog, alert] = [form.closest("dialog"), form.querySelector("[role=alert]")];
  if (form.inert) return;
  const fields = new FormData(form);
  form.inert = true;
  const done = whileWaiting("Still sending…");
  const problem = await dialogs[dialog.id](fields);
  done();
  form.inert = false;
  if (!problem) return form.reset(), dialog.close();
  Object.assign(alert, { textContent: problem, hidden: false });
  form.querySelector(".primary").focus();
});
// Sent or cancelled, nothing of it is there the next time. One that is on its way waits for its answer.
on("close", "dialog", (_, dialog) => {
  const form = dialog.querySelector("form");
  if (form.inert) return dialog.showModal();
  if (dialog.open) return;
  form.reset();
  form.querySelector("[role=alert]")?.setAttribute("hidden", "");
}, { capture: true });

// Says so if an answer is slow to come. Returns what to call when it has.
function whileWaiting(text) {
  const timer = setTimeout(() => say(text, PATIENCE), 1500);
  return () => {
    clearTimeout(timer);
    if (document.getElementById("toast").textContent === text) say("");
  };
}

// The second half of a double press or click would land on what the first brought, and pass over feedback, a warning or a conversation.
let swappedAt = -Infinity;
on("click", "[data-start], [data-do=clear]", (event) => {
  if (Date.now() - swappedAt > 700) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

on("htmx:confirm", "#sheet", (event) => checkComplete() || event.preventDefault());
on("htmx:configRequest", "#work", ({ detail }) => {
  detail.headers["X-CSRFToken"] = csrfToken();
  if (detail.elt === sheet()) Object.assign(detail.parameters, drafts.stamps());
});

let gaveUp = false;
on("htmx:beforeSend", "#work", ({ detail: { xhr } }) => {
  gaveUp = false;
  const timer = setTimeout(() => ((gaveUp = true), xhr.abort()), PATIENCE);
  xhr.addEventListener("loadend", () => clearTimeout(timer));
  if (!sheet()) return;
  // What is typed while a save is in flight would be thrown away with the sheet.
  sheet().inert = true;
  xhr.addEventListener("loadend", whileWaiting("Still saving…"));
});
on("htmx:beforeOnLoad", "#work", ({ detail }) => detail.xhr.status === 200 && sheet() && drafts.forget(address()));
on("htmx:afterSwap", "#work", () => {
  swappedAt = Date.now();
  history.replaceState(null, "", work.dataset.home);
  begin();
});

function showGone(what) {
  if (sheet() && what === "conversation") drafts.forget(address());
  for (const dialog of document.querySelectorAll("#skip, #quote")) dialog.close();
  work.replaceChildren(document.getElementById(`${what}-gone`).content.cloneNode(true));
  swappedAt = Date.now();
  begin();
}
on("gone", "#sheet", ({ detail }) => showGone(detail));

function refused(event) {
  const { xhr, successful } = event.detail;
  if (successful) return;
  const { problem, newer, gone } = explain(xhr.status, xhr.getResponseHeader("Content-Type"), xhr.responseText);
  if (gone || sheet()) event.preventDefault();
  if (gone) return showGone(gone);
  if (!sheet()) return;
  sheet().inert = false;
  if (newer) drafts.catchUp(newer);
  // With no answer at all, it may be only the answer that was lost.
  const reason = xhr.status ? `Not saved. ${problem}` : `This may not be saved. ${gaveUp ? TOO_SLOW : problem}`;
  Object.assign(document.getElementById("refusal"), { textContent: reason, hidden: false });
  document.getElementById("onward").hidden = xhr.status !== 409 || Boolean(newer); // Trying again would not help.
  document.getElementById("save").focus({ preventScroll: true });
  if (document.getElementById("save").getBoundingClientRect().bottom > innerHeight) document.querySelector(".wb-finish").scrollIntoView({ block: "end" });
  if (sheet().hidden) say(problem);
  if (xhr.status !== 401 && xhr.status !== 403) return;
  const expired = document.getElementById("expired");
  expired.querySelector("a").href = loginLink(address());
  expired.showModal();
}
on("htmx:afterRequest", "#work", refused, { capture: true });

addEventListener("online", () => drafts.send());
document.addEventListener("visibilitychange", () => document.hidden && drafts.send({ keepalive: true }));
history.scrollRestoration = "manual"; // Or a reload could scroll away from the question that the keys answer.
begin();
reopenFlag();
drafts.sendLeftovers(work.dataset.home);
