// Adding and removing a scenario's messages. The texts move and the boxes stay, so that forms.js can put them back.
document.querySelector(".engine-turns").addEventListener("click", ({ target, currentTarget }) => {
  if (!target.matches("button")) return;
  const boxes = [...currentTarget.querySelectorAll("textarea")];
  const texts = boxes.map((box) => box.value);
  const at = boxes.indexOf(target.closest("li").querySelector("textarea"));
  const adding = target.value === "insert";
  if (adding && texts.at(-1)) return;
  if (adding) texts.splice(at, 0, "");
  else texts.splice(at, 1);
  boxes.forEach((box, place) => (box.value = texts[place] ?? ""));

  const risk = target.form.elements.risk_at;
  if (!adding && risk.valueAsNumber === at + 1) risk.value = "";
  else if (risk.valueAsNumber > at) risk.valueAsNumber += adding ? 1 : -1;
  boxes[at].focus();
  boxes[at].dispatchEvent(new Event("input", { bubbles: true }));
});
