// What the buttons and the keys do. A button names its command in data-do.

import { forget, stamps } from "./drafts.js";
import { noteBox, quote, quoteTyped, selectedPassage, setQuote } from "./evidence.js";
import { openFlag, sendFlag } from "./flag.js";
import { active, asked, focusOn, isQuick, sheet, toggleRestFine, valueOf } from "./questions.js";
import { address, say } from "./server.js";

const open = (id) => document.getElementById(id)?.showModal();

document.documentElement.classList.toggle("wb-no-guide", localStorage.getItem("calibrater-levels") === "off");

export function focusFirst({ scroll }) {
  if (isQuick()) return sheet().querySelector(".wb-reading").focus({ preventScroll: true });
  const first = asked().find((question) => !valueOf(question));
  if (first ?? asked()[0]) focusOn(first ?? asked()[0], { scroll: scroll && first !== undefined });
  else document.getElementById("save").focus();
}

export const commands = {
  keys: () => open("keys"),
  guidelines: () => open("guidelines"),
  levels() {
    const hidden = document.documentElement.classList.toggle("wb-no-guide");
    localStorage.setItem("calibrater-levels", hidden ? "off" : "on");
  },
  flag: openFlag,
  skip() {
    for (const each of document.querySelectorAll("#skip [data-round]")) each.hidden = each.dataset.round !== sheet().dataset.round;
    open("skip");
  },
  cancel: () => forget(address()),
  clear() {
    const values = { ...Object.fromEntries(new FormData(sheet())), ...stamps(), nothing_wrong: 1 };
    htmx.ajax("POST", address(), { source: "#work", target: "#work", values });
  },
  open() {
    sheet().classList.remove("quick");
    focusFirst({ scroll: true });
  },
  write: () => document.querySelector(".wb-text textarea").focus(),
  fine: toggleRestFine,
  back: () => location.assign(document.querySelector("[data-do=back]").href),
  note: () => noteBox(active()).focus(),
  reveal() {
    document.getElementById("warning").remove();
    document.querySelector(".wb-sheet").hidden = false;
    if (sheet()) focusFirst({ scroll: false });
    else document.querySelector("[data-start]").focus({ preventScroll: true });
  },
  async quote() {
    const passage = selectedPassage();
    if (!passage) return open("quote");
    say((await quote(passage)) || "Quoted");
    if (active()) focusOn(active(), { scroll: false });
  },
  unquote() {
    setQuote(active(), "", "");
    sheet().dispatchEvent(new Event("input", { bubbles: true }));
    focusOn(active(), { scroll: false });
  },
};

// What each dialog's form does. It resolves to what went wrong, or to nothing.
export const dialogs = {
  quote: (fields) => quoteTyped(fields.get("text")),
  skip: () => void htmx.ajax("POST", `${address()}skip/`, { source: "#work", target: "#work" }),
  flag: sendFlag,
};
