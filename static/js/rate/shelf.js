// Typed work in this tab's storage, one user's at a time. forms.js clears it when they log out.

export function shelf(name) {
  const prefix = `calibrater-${name}:${document.body.dataset.user} `;
  return {
    get: (key) => JSON.parse(sessionStorage.getItem(prefix + key)),
    put: (key, value) => sessionStorage.setItem(prefix + key, JSON.stringify(value)),
    forget: (key) => sessionStorage.removeItem(prefix + key),
    keys: () => Object.keys(sessionStorage).flatMap((key) => (key.startsWith(prefix) ? [key.slice(prefix.length)] : [])),
  };
}
