// Taking things away from the page: as a file, or by the clipboard.

import { $, html } from "./dom.js";
import { pause } from "./tasks.js";

export async function save(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  await pause(60);
  URL.revokeObjectURL(href);
}

export function enableCopying() {
  for (const button of document.querySelectorAll("[data-copy]")) {
    button.ariaLive = "polite";
    button.onclick = async () => {
      // Unlike navigator.clipboard, this also works over plain HTTP, as on a home network.
      getSelection().selectAllChildren($(button.dataset.copy));
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
      await pause(2);
      button.textContent = "Copy";
    };
  }
}
