// The questions on the sheet: which are asked, which are answered, and which is in focus.

export const sheet = () => document.getElementById("sheet");
export const active = () => document.querySelector(".wb-question.active");
export const asked = () => [...document.querySelectorAll(".wb-question:not([hidden])")];
export const named = (name) => document.querySelector(`#sheet [data-name="${CSS.escape(name)}"]`);
export const isQuick = () => sheet().classList.contains("quick");
const radios = (question) => [...question.querySelectorAll("[type=radio]")];
const numberBox = (question) => question.querySelector("[type=number]");

export function valueOf(question) {
  const box = numberBox(question);
  return question.querySelector("[type=radio]:checked")?.value ?? (box?.validity.valid ? box.value : "");
}

export function setValue(question, value) {
  const chosen = radios(question).find((radio) => radio.value === value);
  for (const radio of radios(question)) radio.checked = radio === chosen;
  if (numberBox(question)) numberBox(question).value = chosen ? "" : value;
}

// A hidden field that belongs to a question. views/layout.py says what each letter means.
export function setField(question, letter, value) {
  const name = letter + question.dataset.name;
  question.querySelector(`[name="${name}"]`)?.remove();
  if (value) question.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
}

const isSwept = (question) => question.querySelector('[name^="f"]') !== null;

function isAsked(question) {
  if (!question.dataset.parent) return true;
  const parent = named(question.dataset.parent);
  const value = valueOf(parent);
  const matches = (each) => each === value || (numberBox(parent) && value !== "" && Number(each) === Number(value));
  return isAsked(parent) && JSON.parse(question.dataset.opening).some(matches);
}

export function refresh() {
  for (const question of document.querySelectorAll(".wb-question[data-parent]")) {
    question.hidden = question.disabled = !isAsked(question);
  }
  const questions = asked();
  for (const question of questions) {
    question.classList.toggle("swept", isSwept(question));
    if (valueOf(question)) question.classList.remove("missing");
  }
  // "Nothing wrong" would drop whatever they have put on a question.
  const isBegun = questions.some((each) => valueOf(each) || each.querySelector("textarea, .wb-quote"));
  sheet().querySelector("[data-do=clear]")?.toggleAttribute("hidden", isBegun);
  if (isBegun) sheet().classList.remove("quick");
  const share = (some) => `${some.filter(valueOf).length} of ${some.length}`;
  document.getElementById("count").textContent = `${share(questions)} answered`;
  document.getElementById("whole-count")?.replaceChildren(share(questions.filter((each) => each.closest(".wb-whole"))));
  sheet().querySelector("[data-do=fine]")?.setAttribute("aria-pressed", questions.some(isSwept));
}

export function showGuide(question) {
  for (const guide of document.querySelectorAll("[data-guide]")) {
    guide.hidden = guide.dataset.guide !== question?.dataset.criterion;
  }
}

// The digits typed so far on the question in focus, while they could still become a longer key: 1, before 10.
let typed = "";
export const isTyping = () => typed !== "";

export function activate(question) {
  if (question !== active()) typed = "";
  active()?.closest(".wb-exchange")?.classList.remove("current");
  active()?.classList.remove("active");
  question.classList.add("active");
  question.closest(".wb-exchange")?.classList.add("current");
  showGuide(question);
}

export function focusOn(question, { scroll = true } = {}) {
  const left = active()?.closest(".wb-exchange");
  activate(question);
  (numberBox(question) ?? question).focus({ preventScroll: true });
  if (!scroll) return;
  const exchange = question.closest(".wb-exchange");
  if (!exchange) return showInPanel(question);
  if (exchange === left) return question.scrollIntoView({ block: "nearest" });
  // A new reply is read from the message that led to it, so that is what must come into view.
  const { top, bottom, height } = exchange.getBoundingClientRect();
  const viewTop = Math.max(0, document.querySelector(".wb-bar").getBoundingClientRect().bottom);
  const viewBottom = innerHeight - (document.querySelector(".wb-guide")?.offsetHeight ?? 0);
  if (top >= viewTop && bottom <= viewBottom) return;
  // Gliding far would lay out the questions on the way, which moves the goal.
  const behavior = Math.abs(top) > 3 * innerHeight ? "instant" : "auto";
  exchange.scrollIntoView({ block: height < viewBottom - viewTop ? "center" : "start", behavior });
}

// scrollIntoView would move the conversation too, and with it the rater's place.
function showInPanel(question) {
  const panel = question.parentElement;
  if (getComputedStyle(panel.parentElement).position !== "sticky") return question.scrollIntoView({ block: "nearest" });
  const [own, frame] = [question.getBoundingClientRect(), panel.getBoundingClientRect()];
  panel.scrollTop += own.top + own.height / 2 - (frame.top + frame.height / 2);
}

// To the next unanswered question, going round to the start; with none left, to the button that saves.
export function advance() {
  typed = "";
  const questions = asked();
  const from = questions.indexOf(active()) + 1;
  const next = [...questions.slice(from), ...questions.slice(0, from)].find((question) => !valueOf(question));
  if (next) focusOn(next);
  else document.getElementById("save").focus({ preventScroll: true });
}

export function step(by) {
  const questions = asked();
  const fromButton = document.activeElement.id === "save" && by < 0;
  const next = questions[questions.indexOf(active()) + (fromButton ? 0 : by)];
  if (next) focusOn(next);
}

export function answerByKey(key) {
  // With every question answered, a stray digit must not change the last one unseen.
  if (!active() || document.activeElement.id === "save") return;
  const startingWith = (text) => radios(active()).filter((each) => each.dataset.key?.startsWith(text));
  const text = [typed + key, key].find((each) => startingWith(each).length);
  if (!text) return;
  const radio = startingWith(text).find((each) => each.dataset.key === text);
  if (radio) {
    radio.checked = true;
    radio.dispatchEvent(new Event("input", { bubbles: true }));
  }
  typed = text;
  if (radio && startingWith(text).length === 1) advance();
}

// What a rater gives by hand replaces whatever else the question held.
export function answered(input) {
  const question = input.closest(".wb-question");
  if (input.type === "number") for (const radio of radios(question)) radio.checked = false;
  else setValue(question, input.value);
  setField(question, "f", "");
}

export function toggleRestFine() {
  const undoing = asked().some(isSwept);
  for (const question of document.querySelectorAll(".wb-question[data-fine]")) {
    if (undoing ? !isSwept(question) : valueOf(question) || !isAsked(question)) continue;
    setValue(question, undoing ? "" : question.dataset.fine);
    setField(question, "f", undoing ? "" : "1");
  }
  sheet().dispatchEvent(new Event("input", { bubbles: true }));
  advance();
}

// True when the sheet is complete. Otherwise it marks what is missing, and goes there.
export function checkComplete() {
  const missing = asked().filter((question) => !valueOf(question));
  for (const question of missing) question.classList.add("missing");
  if (missing.length) focusOn(missing[0]);
  return missing.length === 0;
}
