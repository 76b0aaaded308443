// The address names the present moment, so that it can be copied.

// Browsers limit how often the address may change.
const ADDRESS_PAUSE = 400;
let addressTimer = null;

/** The address's time, written as 90, 1:30, 0:01:30 or 1m30s. Otherwise null. */
function linkedTime() {
  const text = new URLSearchParams(location.hash.slice(1)).get("t") ?? "";
  const withColons = /^(?:(?:(\d+):)?(\d+):)?(\d*\.?\d+)$/;
  const withUnits = /^(?=.)(?:(\d+)h)?(?:(\d+)m)?(?:(\d*\.?\d+)s?)?$/;
  const found = text.match(withColons) ?? text.match(withUnits);
  return found && found.slice(1).reduce((sum, count) => 60 * sum + Number(count ?? 0), 0);
}

function writeAddress() {
  clearTimeout(addressTimer);
  addressTimer = null;
  history.replaceState(null, "", `#t=${Number(state.time.toFixed(3))}`);
}

function followInAddress() {
  on("time", () => (addressTimer ??= setTimeout(writeAddress, ADDRESS_PAUSE)));
}

async function copyLink() {
  writeAddress();
  const note = byId("copied");
  try {
    await navigator.clipboard.writeText(location.href);
    note.textContent = `Copied the link to ${clock(state.time)}`;
  } catch {
    // A page that is served without HTTPS has no clipboard.
    note.textContent = "Copy the link from the address bar";
  }
  setTimeout(() => note.replaceChildren(), 3000);
}

byId("copy").addEventListener("click", copyLink);
