// Asking the service about a photo. A result is { file, reply, image }, and perhaps `blurred`.

import * as api from "../api.js";
import { upload } from "../files.js";
import { decode } from "../pictures.js";
import * as controls from "./controls.js";

// What an `earlier` result already knows is not asked again.
export async function search(file, earlier, signal) {
  const query = controls.searchQuery();
  if (earlier?.file === file && earlier.tile === query.tile) return withBlur(earlier, signal);
  const reply = await upload("demo/explain", file, { query, signal });
  return withBlur({ file, reply, image: await decode(reply.preview), tile: query.tile }, signal);
}

// A webcam's frame needs no preview, and is gone before anyone could look into it.
export async function glance({ file, image }, signal) {
  const reply = await api.json("detect", { query: controls.searchQuery(), body: file, signal });
  return withBlur({ file, reply, image }, signal);
}

async function withBlur(result, signal) {
  if (controls.style() !== "blur") return { ...result, blurred: null };
  if (!controls.labels().length) return { ...result, blurred: result.image };
  const jpeg = await api.blob("detect/image", { query: controls.resultQuery(), body: result.file, signal });
  return { ...result, blurred: await createImageBitmap(jpeg) };
}
