// What is typed into a field with a `data-draft` name outlasts any redrawing and a reload, until the server has it.
const key = (name) => `${document.body.dataset.audit} draft ${name}`;

export const noteOn = (example) => `note ${example}`;
export const keepDraft = (name, text) => sessionStorage.setItem(key(name), text);
export const dropDraft = (name) => sessionStorage.removeItem(key(name));

export function restoreDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) {
    field.value = sessionStorage.getItem(key(field.dataset.draft)) ?? field.defaultValue;
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset.draft) keepDraft(target.dataset.draft, target.value);
});
