// The browser's half of annotate/accounts/form_guard.py: a form is sent once, and what is typed in it is not lost.
{
  const PREFIX = "calibrater-form:";
  const TYPED = "textarea, input:is(:not([type]), [type=text], [type=number], [type=url])";
  const NEVER_KEPT = "[type=password], [type=file], [name=csrfmiddlewaretoken], [name=once], [autocomplete=off], button";
  const field = (form, name) => form?.querySelector(`[name=${name}]`);
  const guarded = () => [...document.forms].filter((form) => field(form, "once"));

  // A second click while the first is on its way would drop the first answer, and some answers are shown only once.
  const lastSent = new WeakMap();
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
    const last = lastSent.get(form);
    if (last?.by === event.submitter && Date.now() - last.at < 10_000) return event.preventDefault();
    lastSent.set(form, { by: event.submitter, at: Date.now() });
    if (read(keyOf(form))) keep(form);
    if ("unsaved" in form.dataset) form.dataset.unsaved = "";
    if ("logout" in form.dataset) sessionStorage.clear();
  });

  // A page that Back brings out of memory shows figures that may no longer hold.
  window.addEventListener("pageshow", (event) => event.persisted && location.reload());

  // Typed work stays in this tab's storage until the server says that it was carried out. Forms that are faces of one
  // piece of work share a data-draft.
  function keyOf(form) {
    const action = form.getAttribute("action");
    const nth = guarded().filter((other) => other.getAttribute("action") === action).indexOf(form);
    return `${PREFIX}${document.body.dataset.user} ${form.dataset.draft ?? [location.pathname, location.search, action, nth]}`;
  }
  const read = (key) => JSON.parse(sessionStorage.getItem(key));
  const keepable = (form) => [...form.elements].filter((each) => each.name && !each.matches(NEVER_KEPT));

  function contents(form) {
    const names = new Set(keepable(form).map((each) => each.name));
    return [...new FormData(form)].filter(([name]) => names.has(name));
  }

  function keep(form) {
    const draft = { once: field(form, "once").value, action: form.getAttribute("action"), fields: contents(form) };
    try {
      sessionStorage.setItem(keyOf(form), JSON.stringify(draft));
    } catch {
      sessionStorage.removeItem(keyOf(form)); // It does not fit, and an older draft must not come back in its place.
    }
  }

  const edits = new WeakMap();
  document.addEventListener("input", ({ target, target: { form } }) => {
    if (!field(form, "once") || !document.body.dataset.user) return;
    for (let part = target; form.contains(part); part = part.parentElement) edits.set(part, (edits.get(part) ?? 0) + 1);
    lastSent.delete(form);
    if ("unsaved" in form.dataset) form.dataset.unsaved = "yes";
    if ("draft" in form.dataset || keepable(form).some((each) => each.matches(TYPED))) keep(form);
  });

  function fill(form, fields) {
    const given = new URLSearchParams(fields);
    for (const control of keepable(form)) {
      const values = given.getAll(control.name);
      if (control.matches("[type=radio], [type=checkbox]")) control.checked = values.includes(control.value);
      else if (control.multiple) for (const option of control.options) option.selected = values.includes(option.value);
      // The old `seen` comes back too, so that old work cannot pass for an edit of what stands now.
      else if (values.length && (control.type !== "hidden" || control.name === "seen")) control.value = values[0];
    }
  }

  function restore(form) {
    const draft = read(keyOf(form));
    if (!draft || JSON.stringify(draft.fields) === JSON.stringify(contents(form))) return;
    if (draft.once === field(form, "once").value) return; // This page was drawn from that work, as a stale one is.
    const notice = document.getElementById("typed-work").content.firstElementChild.cloneNode(true);
    notice.querySelector("button").dataset.discard = keyOf(form);
    form.before(notice);
    if (!("redraw" in form.dataset)) return fill(form, draft.fields);
    // Its fields depend on what it holds, so the server draws it.
    const values = { ...Object.fromEntries(draft.fields), button: form.dataset.redraw };
    form.inert = true; // Typing meanwhile would be kept in place of the draft.
    htmx.ajax("POST", draft.action, { source: notice, target: form, swap: "outerHTML", values });
  }

  document.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-discard]")) return;
    sessionStorage.removeItem(target.dataset.discard || keyOf(target.closest("form")));
    for (const form of document.querySelectorAll("form[data-unsaved]")) form.dataset.unsaved = "";
    if (target.matches("button")) location.replace(location.pathname + location.search);
  });

  const holdingWork = () => document.querySelectorAll("form[data-unsaved=yes]");
  const sent = document.cookie.match(/(?:^|; )form_sent=([^;]+)/)?.[1];
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX) && read(key).once === sent) sessionStorage.removeItem(key);
  for (const form of holdingWork()) {
    keep(form);
    // A reload or Back would send the POST that drew this face again, without what has been typed since.
    if (form.dataset.opensAt) history.replaceState(null, "", form.dataset.opensAt);
  }
  document.addEventListener("DOMContentLoaded", () => guarded().forEach(restore));
  document.addEventListener("htmx:afterSettle", () => holdingWork().forEach(keep));

  // Closing the tab would end its storage.
  window.addEventListener("beforeunload", (event) => holdingWork().length && event.preventDefault());

  // A reply that redraws a form would wipe what was typed while it was on its way, so it is asked for again.
  const editsWhenAsked = new WeakMap();
  document.addEventListener("htmx:beforeRequest", ({ detail }) => editsWhenAsked.set(detail.xhr, edits.get(detail.target)));
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (!detail.shouldSwap || editsWhenAsked.get(detail.xhr) === edits.get(detail.target)) return;
    detail.shouldSwap = false;
    const { verb, path, elt } = detail.requestConfig;
    setTimeout(() => htmx.ajax(verb, path, { source: elt }));
  });

  // Controls that fetch figures keep their state in the address, so that Back and a shared link show the same.
  document.addEventListener("htmx:afterRequest", ({ detail: { successful, requestConfig, xhr } }) => {
    if (successful && requestConfig.verb === "get" && requestConfig.elt.closest("[data-in-address]")) {
      history.replaceState(null, "", xhr.responseURL + location.hash);
    }
  });
}
