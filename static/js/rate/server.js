// Requests that swap nothing in: drafts, quotes and flags.

import { sheet } from "./questions.js";

export const address = () => sheet().getAttribute("action");

// Logging in, in any tab, replaces the token that this page was rendered with.
export const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1] ?? "";

export const loginLink = (next) => `${document.getElementById("work").dataset.login}?next=${encodeURIComponent(next)}`;

// How long a request may take, in milliseconds. Sending any of them again is harmless.
export const PATIENCE = 20_000;
export const TOO_SLOW = "The server has not answered. Try again: nothing is stored twice.";

// Why a request failed. `newer` is what another tab has stored, and `gone` says whether a conversation or the project is.
export function explain(status, type, text) {
  if (!status) return { problem: "The server cannot be reached. Check your connection, then try again." };
  if (status === 401 || status === 403) return { problem: "Your login has expired. Log in again." };
  const json = type?.startsWith("application/json") && JSON.parse(text);
  if (json?.problem) return json;
  if (status === 404) return { problem: "You no longer have access to this project.", gone: "project" };
  return { problem: type?.startsWith("text/plain") ? text : `The server could not do that (error ${status}). Try again.` };
}

// Resolves to {status, text}, with what `explain` says of a failure. It never rejects: a dropped connection is status 0.
export async function post(url, fields, options = {}) {
  const headers = { "X-CSRFToken": csrfToken(), "HX-Request": "true" };
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE);
  try {
    const response = await fetch(url, { method: "POST", headers, body: new URLSearchParams(fields), signal: patience.signal, ...options });
    const [{ status, ok }, text] = [response, await response.text()];
    return { status, text, ...(ok ? { problem: "" } : explain(status, response.headers.get("Content-Type"), text)) };
  } catch {
    return { status: 0, text: "", ...(patience.signal.aborted ? { problem: TOO_SLOW } : explain(0)) };
  } finally {
    clearTimeout(timer);
  }
}

let fading;
export function say(text, milliseconds = 1500 + 50 * text.length) {
  const toast = document.getElementById("toast");
  toast.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => (toast.textContent = ""), milliseconds);
}
