// Who is reviewing. The page asks once, and never assumes.
import { byId } from "./dom.js";
import { rememberedName, rememberName, thisTab } from "./memory.js";

const dialog = byId("name-dialog");

// A name given with --reviewer is taken, unless this browser has been someone else's.
export async function settleName() {
  const { offeredName } = document.body.dataset;
  const known = thisTab.get("name") || rememberedName();
  const isOther = known && offeredName && known.toLowerCase() !== offeredName.toLowerCase();
  if (isOther && thisTab.get("declined") !== offeredName) {
    await askName(known, true);
    thisTab.set("declined", offeredName);
  } else if (known || offeredName) use(known || offeredName);
  else await askName("", true);
}

export async function askName(suggested = thisTab.get("name"), insist = false) {
  do {
    byId("name").value = suggested;
    dialog.returnValue = "";
    dialog.showModal();
    byId("name").select();
    await new Promise((resolve) => (dialog.onclose = resolve));
  } while (insist && !dialog.returnValue);
  if (dialog.returnValue) use(byId("name").value.trim());
}

function use(name) {
  rememberName(name);
  byId("reviewer").textContent = name;
}
