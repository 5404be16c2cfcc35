// The served model, and its classes' colours, which are those of the pictures that the service draws.

import * as api from "./api.js";

const COLOURS = new Map([["pedestrian", "#ffd23f"], ["car", "#3bceff"]]);
const GOLDEN_ANGLE = 137.5;

export const model = { classes: [] };

export const loadModel = async () => Object.assign(model, await api.json("model"));

export const colourOf = (label) =>
  COLOURS.get(label) ?? `hsl(${(330 + GOLDEN_ANGLE * model.classes.indexOf(label)) % 360} 100% 65%)`;

export const percent = (score) => `${Math.round(100 * score)}%`;
