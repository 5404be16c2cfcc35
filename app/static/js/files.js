// Photos that the user hands over, and plain words for what is no photo.

import * as api from "./api.js";

const WANTED = "Choose or drop one photo, such as a JPEG, PNG or HEIC file.";
// Every picture format has one of these near its start, and text has none.
const isControl = (byte) => byte < 9 || (byte > 13 && byte < 32);

const refuse = (what) => new Error(`${what} ${WANTED}`);

export const sample = async () => new File([await api.blob("demo/static/street.jpg")], "street.jpg");

// Returns the route's JSON for the photo.
export async function upload(route, file, options) {
  const start = await file.slice(0, 256).arrayBuffer().catch(() => {
    throw refuse(`“${file.name}” cannot be read.`);
  });
  if (!start.byteLength) throw refuse(`“${file.name}” is empty.`);
  if (file.type.startsWith("video/")) throw refuse(`“${file.name}” is a video, which “streetpool detect” can read.`);
  const bytes = new Uint8Array(start);
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
  if (isUtf16 || !bytes.some(isControl)) throw refuse(`“${file.name}” is text, not a photo.`);
  return api.json(route, { ...options, body: file }).catch((error) => {
    throw error.status === 415 ? refuse(`“${file.name}” is not a photo in a format that can be read.`) : error;
  });
}

async function dropped({ items, files }) {
  const entry = [...items].find(({ kind }) => kind === "file")?.webkitGetAsEntry();
  if (entry?.isDirectory) throw refuse(`“${entry.name}” is a folder.`);
  if (!files.length) throw refuse("That was a link or some text, not a file.");
  return files[0];
}

// `take` gets the promise of a file.
export function onDropOrPaste(take) {
  const mark = (dragging) => document.body.classList.toggle("dragging", dragging);
  document.onpaste = ({ clipboardData }) => {
    if (clipboardData.files.length) take(dropped(clipboardData));
  };
  document.ondragleave = () => void mark(false);
  document.ondragover = (event) => {
    event.preventDefault();
    mark(true);
  };
  document.ondrop = (event) => {
    event.preventDefault();
    mark(false);
    take(dropped(event.dataTransfer));
  };
}

export function onChoose(button, input, take) {
  button.onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length) take(input.files[0]);
    input.value = ""; // Or choosing the same file again would be no change.
  };
}
