// The rating page. htmx swaps one conversation for the next inside #work, so every listener here is delegated.

import { commands, dialogs, focusFirst } from "./commands.js";
import * as drafts from "./drafts.js";
import "./keys.js";
import { activate, active, answered, checkComplete, refresh, sheet, showGuide } from "./questions.js";
import { address, csrfToken, explain, say } from "./server.js";

const work = document.getElementById("work");
const on = (type, selector, listener, options) =>
  document.addEventListener(type, (event) => event.target.closest?.(selector) && listener(event, event.target.closest(selector)), options);

function begin() {
  say(work.querySelector("[data-said]")?.dataset.said ?? "");
  scrollTo({ top: 0, behavior: "instant" });
  if (sheet()) {
    if ("keying" in sheet().dataset) for (const button of work.querySelectorAll("[data-do=quote]")) button.remove();
    const resumed = drafts.restore();
    refresh();
    if (!sheet().hidden) focusFirst({ scroll: resumed });
  }
  work.querySelector("[data-start]")?.focus({ preventScroll: true });
}

on("input", "#sheet", ({ target }) => {
  if (target.matches("input")) answered(target);
  refresh();
  drafts.keep();
});
on("focusin", ".wb-question", (_, question) => activate(question));
on("pointerover", "#sheet", ({ target }) => target.closest(".wb-guide") || showGuide(target.closest(".wb-question") ?? active()));
// Pressing the button would otherwise drop the selection that it is about to quote.
on("mousedown", "[data-do=quote]", (event) => event.preventDefault());
on("click", "button[data-do]", (_, button) => {
  if (button.closest(".wb-question")) activate(button.closest(".wb-question"));
  commands[button.dataset.do]();
});

on("submit", "dialog form:not([method=dialog])", async (event, form) => {
  if (event.submitter?.formMethod === "dialog") return;
  event.preventDefault();
  const [dialog, alert] = [form.closest("dialog"), form.querySelector("[role=alert]")];
  const problem = await dialogs[dialog.id](new FormData(form));
  if (alert) Object.assign(alert, { textContent: problem, hidden: !problem });
  if (problem) return;
  form.reset();
  dialog.close();
});
// A shared browser keeps nothing of whoever logged out.
on("submit", ".topbar form", () => drafts.unsent().forEach(drafts.forget));

on("htmx:confirm", "#sheet", (event) => checkComplete() || event.preventDefault());
on("htmx:configRequest", "#work", ({ detail }) => (detail.headers["X-CSRFToken"] = csrfToken()));
// What is typed while a save is in flight would be thrown away with the sheet.
on("htmx:beforeSend", "#work", () => sheet() && (sheet().inert = true));
on("htmx:beforeOnLoad", "#work", ({ detail }) => detail.xhr.status === 200 && sheet() && drafts.forget(address()));
on("htmx:afterSwap", "#work", () => {
  history.replaceState(null, "", work.dataset.home);
  begin();
});

function refused(event) {
  const { xhr, successful } = event.detail;
  if (successful || !sheet()) return;
  event.preventDefault();
  sheet().inert = false;
  const reason = explain(xhr.status, xhr.getResponseHeader("Content-Type"), xhr.responseText);
  Object.assign(document.getElementById("refusal"), { textContent: `Not saved. ${reason}`, hidden: false });
  document.getElementById("save").focus({ preventScroll: true });
  if (sheet().hidden) say(reason);
  if (xhr.status !== 401 && xhr.status !== 403) return;
  drafts.keep();
  const expired = document.getElementById("expired");
  expired.querySelector("a").href = `${work.dataset.login}?next=${encodeURIComponent(address())}`;
  expired.showModal();
}
on("htmx:afterRequest", "#work", refused, { capture: true });

addEventListener("online", () => drafts.send());
document.addEventListener("visibilitychange", () => document.hidden && drafts.send({ keepalive: true }));
begin();
drafts.sendLeftovers(work.dataset.home);
