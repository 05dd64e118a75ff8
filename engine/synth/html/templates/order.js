// Reading order is the source's, except where CSS plainly prints one thing before another.

const inkOf = (block) => {
  const rects = block.matches(DRAWN) ? [] : textNodes(block, `${SILENT}, ${DRAWN}`).flatMap(rectsOf);
  return rects.length ? hull(rects) : boxOf(block);
};

// Above it, or before it in the same row. Things that lie diagonally may be in either order.
const precedes = (a, b, rightToLeft) => {
  const shared = (i) => Math.min(a[i + 2], b[i + 2]) - Math.max(a[i], b[i]);
  const least = (i) => Math.min(a[i + 2] - a[i], b[i + 2] - b[i]);
  if (shared(0) > 2) return shared(1) < 0.3 * least(1) && a[1] < b[1];
  return shared(1) > 0.5 * least(1) && (rightToLeft ? a[0] > b[0] : a[0] < b[0]);
};

// Takes, again and again, the first group that no other precedes.
const arranged = (groups, parent) => {
  const rightToLeft = styleOf(parent).direction === "rtl";
  const [rest, taken] = [[...groups], []];
  while (rest.length) {
    const free = rest.findIndex((b) => !rest.some((a) => precedes(a.box, b.box, rightToLeft)));
    if (free < 0) fault(rest[0].members[0], "reordered", "CSS leaves no clear reading order");
    taken.push(...rest.splice(Math.max(free, 0), 1));
  }
  return taken;
};

// Siblings are ordered as wholes, so that columns are not interleaved.
const readingOrder = (element) => {
  if (blocks.has(element)) return { box: inkOf(element), members: [element] };
  const groups = seenChildren(element).map(readingOrder).filter(Boolean);
  if (!groups.length) return null;
  // In a stack, a short line at the right is above the next one although they share no column.
  const wide = groups.map((group) => ({ ...group, box: widened(group, groups) }));
  const members = arranged(wide, element).flatMap((group) => group.members);
  return { box: hull(groups.map((group) => group.box)), members };
};

// A group with nothing beside it takes the whole width.
const widened = ({ box }, groups) => {
  const beside = (other) => other.box !== box && other.box[1] < box[3] - 2 && other.box[3] > box[1] + 2;
  return groups.some(beside) ? box : [-1e6, box[1], 1e6, box[3]];
};

// Mends what is positioned far from its parent, such as a footer in the middle of the source.
const settled = (members) => {
  const groups = members.map((block) => ({ box: inkOf(block), members: [block] }));
  const above = (a, b) => a[3] <= b[1] && Math.min(a[2], b[2]) - Math.max(a[0], b[0]) > 2;
  const wrong = groups.some((b, i) => groups.slice(i + 1).some((a) => above(a.box, b.box)));
  return wrong ? arranged(groups, document.body).flatMap((group) => group.members) : members;
};
