// Where a box's tag may go: against its own box, and on no other box or tag. Boxes are x1, y1, x2, y2.

// A tag that is longer than this many of its box could be taken for a neighbour's.
const MOST_WIDTHS = 4;

const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

// Returns the spots above, below and just inside a box, for a tag of this size.
export function spotsBy([x1, y1, x2, y2], [width, height], [frameWidth, frameHeight]) {
  const lefts = [x1, x2 - width].map((x) => Math.max(0, Math.min(x, frameWidth - width)));
  const tops = [y1 - height, y2].filter((y) => y >= 0 && y + height <= frameHeight);
  return [...tops, Math.min(y1, frameHeight - height)].flatMap((y) => lefts.map((x) => [x, y, x + width, y + height]));
}

// Each item has a `box`, a `full` text and some `shorter` ones; the first item chooses first.
// Returns { text, spot } for each, or undefined where there is no room.
export function placeTags(items, frameSize, measure) {
  const taken = items.map(({ box }) => box);
  return items.map(({ box, full, shorter }) => {
    const texts = measure(full)[0] <= MOST_WIDTHS * (box[2] - box[0]) ? [full, ...shorter] : shorter;
    const choices = texts.flatMap((text) => spotsBy(box, measure(text), frameSize).map((spot) => ({ text, spot })));
    const free = choices.find(({ spot }) => !taken.some((other) => other !== box && overlap(spot, other)));
    if (free) taken.push(free.spot);
    return free;
  });
}
