// The API key: asking for it, checking it, and keeping it for this tab.

import { $ } from "./dom.js";
import { newestOnly } from "./tasks.js";

const STORED = "streetpool-key";
const check = newestOnly({ busy: $("key-form"), alert: $("key-error") });
const waiting = [];

export const storedKey = () => sessionStorage.getItem(STORED);

// A header holds bytes, so a key goes as its UTF-8.
export const keyHeader = (key) => (key ? { "X-API-Key": String.fromCharCode(...new TextEncoder().encode(key)) } : {});

// Resolves once there is a better key than the one that was `refused`.
export async function signIn(refused) {
  if (storedKey() !== refused) return;
  sessionStorage.removeItem(STORED);
  show({ asking: true });
  $("key").focus();
  await new Promise((resolve) => waiting.push(resolve));
}

function show({ asking }) {
  $("key-form").hidden = !asking;
  $("sign-out").hidden = !storedKey();
}

$("key-form").onsubmit = (event) => {
  event.preventDefault();
  const key = $("key").value.trim();
  check(async (signal) => {
    const response = await fetch("demo/key", { headers: keyHeader(key), signal }).catch(() => null);
    if (response?.status === 401) throw new Error("That key is wrong.");
    if (!response?.ok) throw new Error("The key could not be checked. Is the server still running?");
    sessionStorage.setItem(STORED, key);
    $("key").value = "";
    show({ asking: false });
    for (const resume of waiting.splice(0)) resume();
  });
};

$("sign-out").onclick = () => {
  sessionStorage.removeItem(STORED);
  location.reload();
};

show({ asking: false });
