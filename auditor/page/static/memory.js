// What the browser remembers: who is reviewing, their list, and what they have not saved yet.
const { audit } = document.body.dataset;
const NAME = "auditor-reviewer";
const YEAR = 365 * 24 * 3600;

function shelf(storage, name) {
  const key = `${audit} ${name}`;
  const all = () => JSON.parse(storage.getItem(key) ?? "{}");
  return {
    all,
    get: (entry) => all()[entry],
    set: (entry, value) => storage.setItem(key, JSON.stringify({ ...all(), [entry]: value })),
  };
}

export const settings = shelf(localStorage, "settings");
export const unsaved = shelf(localStorage, "unsaved");
export const drafts = shelf(sessionStorage, "drafts");
export const thisTab = shelf(sessionStorage, "tab");
export const draftKey = (reviewer, example) => JSON.stringify([reviewer, example]);

// A cookie, since it alone is shared between ports, and Python's `Audit.review()` takes a new one each time.
export function rememberedName() {
  const cookie = document.cookie.split("; ").find((each) => each.startsWith(`${NAME}=`));
  return decodeURIComponent(cookie?.slice(NAME.length + 1) ?? "");
}

export function rememberName(name) {
  thisTab.set("name", name);
  document.cookie = `${NAME}=${encodeURIComponent(name)}; max-age=${YEAR}; samesite=strict`;
}
