// A flag that is being written belongs to one conversation, and comes back on screen until it is sent or cancelled.

import { sheet } from "./questions.js";
import { address, loginLink, post, say } from "./server.js";
import { shelf } from "./shelf.js";

const dialog = document.getElementById("flag");
const form = dialog.querySelector("form");
const { home } = document.getElementById("work").dataset;
const unsent = shelf("flag");
let about;

export function openFlag() {
  const left = unsent.get(home);
  about = left?.about ?? address();
  form.elements.note.value = left?.note ?? "";
  form.elements.urgent.checked = left?.urgent ?? false;
  document.getElementById("flag-earlier").hidden = Boolean(sheet()) && about === address();
  document.getElementById("flag-login").hidden = true;
  dialog.showModal();
}

export function reopenFlag() {
  if (!unsent.get(home)) return;
  openFlag();
  Object.assign(form.querySelector("[role=alert]"), { textContent: "This flag has not been sent yet.", hidden: false });
}

export async function sendFlag(fields) {
  const { status, problem } = await post(`${about}flag/`, fields);
  Object.assign(document.getElementById("flag-login"), { href: loginLink(about), hidden: status !== 401 && status !== 403 });
  if (problem) return `Not sent. ${problem}`;
  say("Flagged for the lead");
}

form.addEventListener("input", () => unsent.put(home, { about, note: form.elements.note.value, urgent: form.elements.urgent.checked }));
form.addEventListener("reset", () => unsent.forget(home));
